#include "formats/sparse.h"

#include <string.h>

#include "formats/dense.h"
#include "formats/index_checks.h"
#include "formats/number.h"

/* What the owner calls the two index arrays. */
static const char *const *array_names(const struct xs_sparse *a)
{
    static const char *const compressed[][2] = {{"rowOffsets", "colInd"}, {"colOffsets", "rowInd"}};
    static const char *const listed[][2] = {{"rowInd", "colInd"}, {"colInd", "rowInd"}};
    if (a->format == XISHU_FORMAT_COO)
        return listed[a->transposed];
    return compressed[a->transposed != (a->format == XISHU_FORMAT_CSC)];
}

const char *xs_format_name(xishu_format format)
{
    static const char *const names[] = {
        [XISHU_FORMAT_CSR] = "CSR", [XISHU_FORMAT_CSC] = "CSC", [XISHU_FORMAT_COO] = "COO"};
    return names[format];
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
    } else {
        t.format = a.format == XISHU_FORMAT_CSR ? XISHU_FORMAT_CSC : XISHU_FORMAT_CSR;
    }
    return t;
}

int64_t xs_sparse_outer_count(const struct xs_sparse *a)
{
    if (a->format == XISHU_FORMAT_COO)
        return a->nnz;
    const int64_t lines = a->format == XISHU_FORMAT_CSR ? a->rows : a->cols;
    /* A matrix without entries may leave out its offsets. */
    return a->nnz == 0 && !a->outer.data ? 0 : lines + 1;
}

void xs_sparse_spans(const struct xs_sparse *a, struct xs_span spans[XS_SPARSE_ARRAYS])
{
    const char *const *names = array_names(a);
    spans[XS_OUTER] = xs_span_of(
        a->outer.data, xs_sparse_outer_count(a) * xs_index_size(a->outer.wide), names[XS_OUTER]);
    spans[XS_INNER] =
        xs_span_of(a->inner.data, a->nnz * xs_index_size(a->inner.wide), names[XS_INNER]);
    spans[XS_VALUES] = xs_span_of(a->values, a->nnz * xs_size_of(a->type), "the sparse values");
}

xishu_status xs_check_sparse_shape(const struct xs_sparse *a)
{
    XS_TRY(xs_check_count(a->rows, "rows"));
    XS_TRY(xs_check_count(a->cols, "cols"));
    XS_TRY(xs_check_count(a->nnz, "nnz"));
    XS_TRY(xs_check_type(a->type, "the sparse matrix"));
    if (a->nnz > 0 && (a->rows == 0 || a->cols == 0))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "nnz is %" PRId64 ", but the matrix is %" PRId64 " x %" PRId64, a->nnz,
                       a->rows, a->cols);
    if (a->format != XISHU_FORMAT_COO && !a->outer.wide && a->nnz + a->outer.base > INT32_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "nnz is %" PRId64 ", which needs 64-bit offsets", a->nnz);
    return XISHU_OK;
}

xishu_status xs_check_sparse_arrays(const struct xs_sparse *a, const struct xs_span *output)
{
    const int64_t alignments[] = {xs_index_size(a->outer.wide), xs_index_size(a->inner.wide),
                                  xs_types[a->type].alignment};
    struct xs_span spans[XS_SPARSE_ARRAYS];
    xs_sparse_spans(a, spans);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++) {
        XS_TRY(xs_check_array(spans[i], alignments[i]));
        if (output)
            XS_TRY(xs_check_apart(*output, spans[i]));
    }
    return XISHU_OK;
}

xishu_status xs_check_sparse_indices(const struct xs_sparse *a, int threads)
{
    const char *const *names = array_names(a);
    if (a->format == XISHU_FORMAT_COO)
        XS_TRY(xs_check_indices(a->outer, a->nnz, a->rows, names[XS_OUTER], threads));
    else
        XS_TRY(
            xs_check_offsets(a->outer, xs_sparse_outer_count(a), a->nnz, names[XS_OUTER], threads));
    const int64_t limit = a->format == XISHU_FORMAT_CSC ? a->rows : a->cols;
    return xs_check_indices(a->inner, a->nnz, limit, names[XS_INNER], threads);
}

xishu_status xs_sparse_visit(const struct xs_sparse *a, xs_entry_visitor *visit, void *context)
{
    const bool by_column = a->format == XISHU_FORMAT_CSC;
    for (int64_t p = 0, line = 0; p < a->nnz; p++) {
        if (a->format == XISHU_FORMAT_COO)
            line = xs_index(a->outer, p);
        else
            while (p >= xs_index(a->outer, line + 1))
                line++;
        const int64_t index = xs_index(a->inner, p);
        XS_TRY(visit(context, by_column ? index : line, by_column ? line : index, p));
    }
    return XISHU_OK;
}

struct scatter {
    const struct xs_sparse *from;
    const xishu_dense *to;
};

static xishu_status add_to_dense(void *context, int64_t row, int64_t col, int64_t position)
{
    static const union xs_scalar zero = {.c128 = {0, 0}};
    const struct scatter *s = context;
    const aclDataType type = s->from->type;
    const size_t size = (size_t)xs_size_of(type);
    const void *entry = xs_at(s->from->values, position * (int64_t)size);
    void *element = xs_dense_at(s->to, row, col);

    /* Copying the first entry, rather than adding it to zero, keeps its every bit. */
    if (memcmp(element, &zero, size) == 0) {
        memcpy(element, entry, size);
        return XISHU_OK;
    }
    const struct xs_number x = xs_load_number(element, type), y = xs_load_number(entry, type);
    const struct xs_number total = {type == ACL_BOOL ? 1 : x.real + y.real,
                                    x.imaginary + y.imaginary};
    const xishu_status status = xs_store_number(total, element, type);
    if (status != XISHU_OK)
        xs_prefix_message("the sum of the entries at (%" PRId64 ", %" PRId64 ")", row, col);
    return status;
}

xishu_status xs_sparse_to_dense(const struct xs_sparse *a, const xishu_dense *out)
{
    xs_dense_clear(out);
    return xs_sparse_visit(a, add_to_dense, &(struct scatter){a, out});
}
