#include "formats/convert/canonical.h"

#include "formats/values.h"

/* Here COO is a single line. */
static int64_t line_count(const struct xs_sparse *a)
{
    return a->format == XISHU_FORMAT_COO ? 1 : a->nnz ? xs_sparse_lines(a) : 0;
}

static int64_t line_end(const struct xs_sparse *a, int64_t line)
{
    return a->format == XISHU_FORMAT_COO ? a->nnz : xs_index(a->outer, line + 1);
}

static void end_line(const struct xs_sparse *a, int64_t line, int64_t kept)
{
    if (a->format != XISHU_FORMAT_COO)
        xs_set_index((void *)a->outer.data, a->outer.wide, line + 1, kept);
}

INLINE void move_entry(const struct xs_sparse *a, int64_t to, int64_t from, int64_t size)
{
    if (to == from)
        return;
    if (a->format == XISHU_FORMAT_COO)
        xs_set_index((void *)a->outer.data, a->outer.wide, to, xs_index(a->outer, from));
    xs_set_index((void *)a->inner.data, a->inner.wide, to, xs_index(a->inner, from));
    xs_copy_value(a->values, to, a->values, from, size);
}

INLINE bool same_place(const struct xs_sparse *a, int64_t p, int64_t q)
{
    return xs_index(a->inner, p) == xs_index(a->inner, q) &&
           (a->format != XISHU_FORMAT_COO || xs_index(a->outer, p) == xs_index(a->outer, q));
}

/* Into the first of them. */
static xishu_status sum_run(void *run, int64_t count, aclDataType type, bool wraps)
{
    if (!wraps)
        return xs_sum_values(run, count, type, run);
    for (int64_t p = 1; p < count; p++)
        if (xs_size_of(type) == 4)
            *(uint32_t *)run += ((const uint32_t *)run)[p];
        else
            *(uint64_t *)run += ((const uint64_t *)run)[p];
    return XISHU_OK;
}

xishu_status xs_sum_neighbours(struct xs_sparse *a, bool wraps)
{
    const int64_t size = xs_size_of(a->type);
    int64_t kept = 0;
    for (int64_t line = 0, lines = line_count(a), p = 0; line < lines; line++) {
        for (int64_t end = line_end(a, line), next; p < end; p = next) {
            for (next = p + 1; next < end && same_place(a, p, next);)
                next++;
            void *run = xs_at(a->values, p * size);
            const xishu_status status =
                next - p > 1 ? sum_run(run, next - p, a->type, wraps) : XISHU_OK;
            if (status != XISHU_OK) {
                const int64_t i = a->format == XISHU_FORMAT_COO ? xs_index(a->outer, p) : line;
                const int64_t j = xs_index(a->inner, p);
                xs_prefix_message("the sum of the entries at (%" PRId64 ", %" PRId64 ")",
                                  a->format == XISHU_FORMAT_CSC ? j : i,
                                  a->format == XISHU_FORMAT_CSC ? i : j);
                xs_sparse_free(a);
                return status;
            }
            move_entry(a, kept++, p, size);
        }
        end_line(a, line, kept);
    }
    a->nnz = kept;
    return XISHU_OK;
}

void xs_drop_zeros(struct xs_sparse *a)
{
    const int64_t size = xs_size_of(a->type);
    const uint64_t magnitude = xs_magnitude_bits(a->type);
    int64_t kept = 0;
    for (int64_t line = 0, lines = line_count(a), p = 0; line < lines; line++) {
        for (const int64_t end = line_end(a, line); p < end; p++)
            if (!xs_is_zero(a->values, p, size, magnitude))
                move_entry(a, kept++, p, size);
        end_line(a, line, kept);
    }
    a->nnz = kept;
}
