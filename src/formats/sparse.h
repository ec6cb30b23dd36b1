/* A view of a sparse matrix in any format, over borrowed arrays. */
#ifndef XS_FORMATS_SPARSE_H
#define XS_FORMATS_SPARSE_H

#include "formats/array.h"
#include "kernels/indices.h"
#include "runtime/types.h"
#include "xishu/matrix.h"

/*        outer            inner
 * CSR    row offsets      column indices
 * CSC    column offsets   row indices
 * COO    row indices      column indices */
struct xs_sparse {
    xishu_format format;
    int64_t rows, cols;
    int64_t nnz; /* The length of `values`. */
    struct xs_indices outer, inner;
    const void *values;
    aclDataType type;
    bool transposed; /* With respect to the matrix as its owner described it. */
};

/* What a plan was made from. Addresses cannot say: they get reused. */
struct xs_plan_key {
    uint64_t pattern; /* A token for A's index arrays. */
    uint64_t values;  /* A token for its values if they are constant, else 0. */
};

enum { XS_OUTER, XS_INNER, XS_VALUES, XS_SPARSE_ARRAYS };

const char *xs_format_name(xishu_format format);
struct xs_sparse xs_sparse_transposed(struct xs_sparse a);
int64_t xs_sparse_outer_count(const struct xs_sparse *a);
void xs_sparse_spans(const struct xs_sparse *a, struct xs_span spans[XS_SPARSE_ARRAYS]);

/* The three checks, in the order that they need: the numbers; the pointers, which must also keep
 * clear of an `output` unless that is NULL; and every index. */
xishu_status xs_check_sparse_shape(const struct xs_sparse *a);
xishu_status xs_check_sparse_arrays(const struct xs_sparse *a, const struct xs_span *output);
xishu_status xs_check_sparse_indices(const struct xs_sparse *a, int threads);

/* Calls `visit` for each entry of a checked matrix, in stored order, until one fails. */
typedef xishu_status xs_entry_visitor(void *context, int64_t row, int64_t col, int64_t position);
xishu_status xs_sparse_visit(const struct xs_sparse *a, xs_entry_visitor *visit, void *context);

/* `out` is checked, and has the matrix's shape and type. */
xishu_status xs_sparse_to_dense(const struct xs_sparse *a, const xishu_dense *out);

#endif
