#include "formats/convert/canonical.h"

#include "formats/values.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

static struct xs_sparse draft_of(xishu_format format, const struct xs_sparse *a, int64_t entries,
                                 enum xs_payload payload)
{
    struct xs_sparse draft = xs_sparse_draft(format, a, entries);
    if (payload == XS_CARRY_POSITIONS)
        draft.type = a->nnz > INT32_MAX ? ACL_INT64 : ACL_INT32;
    return draft;
}

INLINE void carry(const struct xs_sparse *to, int64_t entry, const struct xs_sparse *from,
                  int64_t p, enum xs_payload payload, int64_t size)
{
    if (payload == XS_CARRY_POSITIONS)
        xs_set_index((void *)to->values, size == 8, entry, p);
    else
        xs_copy_value(to->values, entry, from->values, p, size);
}

struct listing {
    const struct xs_sparse *from, *to;
    enum xs_payload payload;
    int64_t next;
};

static xishu_status list_entry(void *context, int64_t row, int64_t col, int64_t position)
{
    struct listing *l = context;
    xs_set_index((void *)l->to->outer.data, l->to->outer.wide, l->next, row);
    xs_set_index((void *)l->to->inner.data, l->to->inner.wide, l->next, col);
    carry(l->to, l->next++, l->from, position, l->payload, xs_size_of(l->to->type));
    return XISHU_OK;
}

/* As COO, in stored order. */
static xishu_status list_entries(const struct xs_sparse *a, enum xs_payload payload,
                                 struct xs_sparse *out)
{
    *out = draft_of(XISHU_FORMAT_COO, a, xs_count_entries(a), payload);
    XS_TRY(xs_sparse_allocate(out, false));
    return xs_sparse_visit(a, list_entry, &(struct listing){a, out, payload, 0});
}

/* The entries are cut into parts, each with a cursor for every row. A stable sort has only one
 * result, so the parts may follow the threads. */
struct sort {
    struct xs_sparse from, to;
    enum xs_payload payload;
    bool narrow; /* Every index is int32 and counts from 0. */
    int64_t parts;
    void *cursors;
};

/* Entries between two looks at whether the call is cancelled. */
enum { BATCH = 1 << 18 };

/* Lets the compiler see what `narrow` says. */
INLINE struct xs_indices known(struct xs_indices x, bool narrow)
{
    return narrow ? (struct xs_indices){x.data, false, 0} : x;
}

static int64_t part_start(const struct sort *s, int64_t part)
{
    return xs_min(part * xs_ceil_div(s->from.nnz, s->parts), s->from.nnz);
}

static struct xs_indices cursors_of(const struct sort *s, int64_t part)
{
    return xs_indices_from((struct xs_indices){s->cursors, s->to.outer.wide, 0}, part * s->to.rows);
}

/* Returns the cursor as it was. */
INLINE int64_t advance(struct xs_indices cursors, int64_t row)
{
    const int64_t entry = xs_index(cursors, row);
    xs_set_index((void *)cursors.data, cursors.wide, row, entry + 1);
    return entry;
}

INLINE void count_part_as(const struct sort *s, int64_t part, bool narrow)
{
    const struct xs_indices cursors = known(cursors_of(s, part), narrow);
    const struct xs_indices rows =
        known(s->from.format == XISHU_FORMAT_COO ? s->from.outer : s->from.inner, narrow);
    memset((void *)cursors.data, 0, (size_t)(s->to.rows * xs_index_size(cursors.wide)));
    for (int64_t p = part_start(s, part), end = part_start(s, part + 1);
         p < end && !xs_cancelled();)
        for (const int64_t stop = xs_min(p + BATCH, end); p < stop; p++)
            advance(cursors, xs_index(rows, p));
}

static void count_part(void *context, int64_t part, int worker)
{
    const struct sort *s = context;
    (void)worker;
    if (s->narrow)
        count_part_as(s, part, true);
    else
        count_part_as(s, part, false);
}

/* Turns the counts into cursors, and writes the offsets. */
static void place_rows(const struct sort *s)
{
    const struct xs_indices cursors = cursors_of(s, 0);
    const int64_t rows = s->to.rows, parts = s->parts;
    void *offsets = (void *)s->to.outer.data;
    int64_t next = 0;
    for (int64_t row = 0; row < rows; row++) {
        xs_set_index(offsets, cursors.wide, row, next);
        for (int64_t at = row; at < parts * rows; at += rows) {
            const int64_t count = xs_index(cursors, at);
            xs_set_index((void *)cursors.data, cursors.wide, at, next);
            next += count;
        }
    }
    xs_set_index(offsets, cursors.wide, rows, next);
}

INLINE void move_batch_as(const struct sort *s, int64_t part, int64_t p, bool narrow,
                          enum xs_payload payload, int64_t size)
{
    const struct xs_sparse from = s->from, to = s->to;
    const struct xs_indices outer = known(from.outer, narrow), inner = known(from.inner, narrow);
    const struct xs_indices cursors = known(cursors_of(s, part), narrow);
    const int64_t end = xs_min(p + BATCH, part_start(s, part + 1));

    if (from.format == XISHU_FORMAT_COO) {
        for (; p < end; p++) {
            const int64_t entry = advance(cursors, xs_index(outer, p));
            xs_set_index((void *)to.inner.data, cursors.wide, entry, xs_index(inner, p));
            carry(&to, entry, &from, p, payload, size);
        }
        return;
    }
    for (int64_t col = xs_line_of(outer, from.cols, p); p < end; col++)
        for (const int64_t stop = xs_min(xs_index(outer, col + 1), end); p < stop; p++) {
            const int64_t entry = advance(cursors, xs_index(inner, p));
            xs_set_index((void *)to.inner.data, cursors.wide, entry, col);
            carry(&to, entry, &from, p, payload, size);
        }
}

static void move_batch(const struct sort *s, int64_t part, int64_t first)
{
    const int64_t size = xs_size_of(s->to.type);
    if (s->narrow && s->payload == XS_CARRY_POSITIONS)
        move_batch_as(s, part, first, true, XS_CARRY_POSITIONS, 4);
    else if (s->narrow && size == 4)
        move_batch_as(s, part, first, true, XS_CARRY_VALUES, 4);
    else if (s->narrow && size == 8)
        move_batch_as(s, part, first, true, XS_CARRY_VALUES, 8);
    else
        move_batch_as(s, part, first, false, s->payload, size);
}

static void move_part(void *context, int64_t part, int worker)
{
    const struct sort *s = context;
    (void)worker;
    for (int64_t p = part_start(s, part); p < part_start(s, part + 1) && !xs_cancelled();
         p += BATCH)
        move_batch(s, part, p);
}

static xishu_status count_and_move(struct sort *s, int threads)
{
    XS_TRY(xs_cancellable_for(threads, s->parts, count_part, s));
    place_rows(s);
    return xs_cancellable_for(threads, s->parts, move_part, s);
}

static xishu_status sort_plain(const struct xs_sparse *a, enum xs_payload payload, int threads,
                               struct xs_sparse *out)
{
    struct sort s = {
        .from = *a, .to = draft_of(XISHU_FORMAT_CSR, a, a->nnz, payload), .payload = payload};
    s.narrow = !a->outer.wide && !a->inner.wide && !a->inner.base && !s.to.outer.wide;
    /* The cursors never outnumber the entries by much. */
    s.parts = xs_clamp(a->nnz / (a->rows + 1), 1, xs_threads_for(threads, (double)a->nnz / 2));
    s.cursors = xs_alloc(s.parts * a->rows, xs_index_size(s.to.outer.wide));
    xishu_status status = s.cursors ? xs_sparse_allocate(&s.to, false) : XISHU_ERROR_MEMORY;
    if (status == XISHU_OK)
        status = count_and_move(&s, threads);
    if (status == XISHU_ERROR_CANCELLED)
        xs_sparse_free(&s.to);
    xs_free(s.cursors);
    *out = s.to;
    return status;
}

xishu_status xs_regroup(const struct xs_sparse *a, enum xs_payload payload, int threads,
                        struct xs_sparse *out)
{
    if (xs_is_plain(a))
        return sort_plain(a, payload, threads, out);
    struct xs_sparse list;
    XS_TRY(list_entries(a, payload, &list));
    const xishu_status status = sort_plain(&list, XS_CARRY_VALUES, threads, out);
    xs_sparse_free(&list);
    return status;
}
