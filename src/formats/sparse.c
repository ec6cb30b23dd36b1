#include "formats/sparse.h"

#include <string.h>

#include "formats/blocked_ell.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

/* What the owner calls the two index arrays. */
static const char *const *array_names(const struct xs_sparse *a)
{
    static const char *const compressed[][2] = {{"rowOffsets", "colInd"}, {"colOffsets", "rowInd"}};
    static const char *const listed[][2] = {{"rowInd", "colInd"}, {"colInd", "rowInd"}};
    static const char *const sliced[] = {"sliceOffsets", "colInd"};
    static const char *const diagonal[] = {"diagonals", "inner"};
    switch (a->format) {
    case XISHU_FORMAT_COO:
        return listed[a->transposed];
    case XISHU_FORMAT_ELL:
        return sliced;
    case XISHU_FORMAT_DIA:
        return diagonal;
    default:
        return compressed[xs_is_plain(a) && a->transposed != (a->format == XISHU_FORMAT_CSC)];
    }
}

const char *xs_format_name(xishu_format format)
{
    static const char *const names[] = {[XISHU_FORMAT_CSR] = "CSR",
                                        [XISHU_FORMAT_CSC] = "CSC",
                                        [XISHU_FORMAT_COO] = "COO",
                                        [XISHU_FORMAT_BSR] = "BSR",
                                        [XISHU_FORMAT_ELL] = "ELL",
                                        [XISHU_FORMAT_DIA] = "DIA",
                                        [XISHU_FORMAT_DOK] = "DOK",
                                        [XISHU_FORMAT_BITMAP] = "bitmap",
                                        [XS_FORMAT_BLOCKED_ELL] = "Blocked-ELL"};
    return (unsigned)format < COUNT_OF(names) ? names[format] : NULL;
}

struct xs_sparse xs_sparse_transposed(struct xs_sparse a)
{
    struct xs_sparse t = a;
    t.rows = a.cols;
    t.cols = a.rows;
    t.transposed = !a.transposed;
    if (a.format == XISHU_FORMAT_COO) {
        t.outer = a.inner;
        t.inner = a.outer;
    } else if (xs_is_plain(&a)) {
        t.format = a.format == XISHU_FORMAT_CSR ? XISHU_FORMAT_CSC : XISHU_FORMAT_CSR;
    }
    return t;
}

int64_t xs_sparse_lines(const struct xs_sparse *a)
{
    switch (a->format) {
    case XISHU_FORMAT_CSR:
        return a->rows;
    case XISHU_FORMAT_CSC:
        return a->cols;
    case XISHU_FORMAT_COO:
    case XISHU_FORMAT_DIA:
        return 0;
    default:
        return xs_ceil_div(a->transposed ? a->cols : a->rows, a->block_rows);
    }
}

int64_t xs_sparse_outer_count(const struct xs_sparse *a)
{
    if (a->format == XISHU_FORMAT_COO)
        return a->nnz;
    if (a->format == XISHU_FORMAT_DIA)
        return a->count;
    if (a->format == XS_FORMAT_BLOCKED_ELL)
        return 0;
    /* A matrix without entries may leave out its offsets. */
    return !a->outer.data && xs_sparse_inner_count(a) == 0 ? 0 : xs_sparse_lines(a) + 1;
}

int64_t xs_sparse_inner_count(const struct xs_sparse *a)
{
    if (a->format == XISHU_FORMAT_DIA)
        return 0;
    return xs_has_blocks(a) || a->format == XS_FORMAT_BLOCKED_ELL ? a->count : a->nnz;
}

int64_t xs_sparse_mask_count(const struct xs_sparse *a)
{
    if (a->format == XISHU_FORMAT_BITMAP)
        return a->count;
    return a->masks ? xs_ceil_div(a->nnz, 64) : 0;
}

/* An empty array stays NULL. */
static const void *moved(const void *data, int64_t bytes)
{
    return data ? xs_at(data, bytes) : NULL;
}

struct xs_sparse xs_sparse_member(const struct xs_sparse *a, int64_t i)
{
    const int64_t entries = i * a->batch.stride;
    struct xs_sparse member = *a;
    member.outer.data =
        moved(a->outer.data, i * a->batch.outer_stride * xs_index_size(a->outer.wide));
    member.inner.data = moved(a->inner.data, entries * xs_index_size(a->inner.wide));
    member.values = moved(a->values, entries * xs_size_of(a->type));
    member.batch = (struct xs_batch){0};
    return member;
}

static struct xs_span span_of(const void *data, int64_t count, int64_t later, int64_t size,
                              const char *name)
{
    return xs_span_of(data, count ? (count + later) * size : 0, name);
}

void xs_sparse_spans(const struct xs_sparse *a, struct xs_span spans[XS_SPARSE_ARRAYS])
{
    const char *const *names = array_names(a);
    const int64_t last = xs_sparse_members(a) - 1, entries = last * a->batch.stride;
    spans[XS_OUTER] = span_of(a->outer.data, xs_sparse_outer_count(a), last * a->batch.outer_stride,
                              xs_index_size(a->outer.wide), names[XS_OUTER]);
    spans[XS_INNER] = span_of(a->inner.data, xs_sparse_inner_count(a), entries,
                              xs_index_size(a->inner.wide), names[XS_INNER]);
    spans[XS_VALUES] =
        span_of(a->values, a->nnz, entries, xs_size_of(a->type), "the sparse values");
    spans[XS_MASKS] = span_of(a->masks, xs_sparse_mask_count(a), 0, 8, "masks");
}

xishu_status xs_sparse_allocate(struct xs_sparse *a, bool with_masks)
{
    const bool has_offsets = a->format != XISHU_FORMAT_COO && a->format != XISHU_FORMAT_DIA;
    const int64_t outer_count = has_offsets ? xs_sparse_lines(a) + 1 : xs_sparse_outer_count(a);
    const int64_t mask_count = xs_has_blocks(a) ? a->count : xs_ceil_div(a->nnz, 64);
    a->outer.data = xs_alloc(outer_count, xs_index_size(a->outer.wide));
    a->inner.data = xs_alloc(xs_sparse_inner_count(a), xs_index_size(a->inner.wide));
    a->values = xs_alloc(a->nnz, xs_size_of(a->type));
    a->masks = with_masks ? xs_alloc_zeroed(mask_count, sizeof *a->masks) : NULL;
    if (a->outer.data && a->inner.data && a->values && (a->masks || !with_masks))
        return XISHU_OK;
    xs_sparse_free(a);
    return XISHU_ERROR_MEMORY;
}

struct copy {
    const char *from;
    char *to;
};

static void copy_bytes(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct copy *c = context;
    (void)worker;
    memcpy(c->to + lo, c->from + lo, (size_t)(hi - lo));
}

/* Most of the time goes into faulting in fresh pages, which threads can do side by side. */
static const void *copy_of(struct xs_span span)
{
    const int64_t bytes = (int64_t)(span.hi - span.lo), worth_threads = 1 << 20;
    struct copy c = {(const char *)span.lo, xs_alloc(bytes, 1)};
    if (c.to)
        xs_parallel_ranges(bytes >= worth_threads ? xs_threads() : 1, bytes, 0.1, copy_bytes, &c);
    return c.to;
}

xishu_status xs_sparse_copy(const struct xs_sparse *a, struct xs_sparse *out)
{
    struct xs_span from[XS_SPARSE_ARRAYS];
    const void *to[XS_SPARSE_ARRAYS] = {NULL};
    bool failed = false;
    xs_sparse_spans(a, from);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++) {
        /* Offsets and masks that were left out stay out. */
        if (!from[i].lo && (i == XS_OUTER || i == XS_MASKS))
            continue;
        to[i] = copy_of(from[i]);
        failed |= !to[i];
    }
    *out = *a;
    out->outer.data = to[XS_OUTER];
    out->inner.data = to[XS_INNER];
    out->values = to[XS_VALUES];
    out->masks = to[XS_MASKS];
    if (failed)
        xs_sparse_free(out);
    return failed ? XISHU_ERROR_MEMORY : XISHU_OK;
}

void xs_sparse_free(struct xs_sparse *a)
{
    xs_free(a->outer.data);
    xs_free(a->inner.data);
    xs_free(a->values);
    xs_free(a->masks);
    a->outer.data = a->inner.data = a->values = a->masks = NULL;
}
