/* Pruned weights that are too dense for CSR: a bit for each place, and the values alone.
 * Include xishu.h. */
#ifndef XISHU_COMPACT_H
#define XISHU_COMPACT_H

#include "xishu/activation.h"

XISHU_BEGIN_DECLS

/* CSR with sorted rows, whose columns are bits. The caller owns the arrays.
 *
 * A row has 8 * ceil(cols / 64) bytes of `bits`. Bit j % 8 of its byte j / 8 says whether column j
 * has an entry, and the bits past `cols` are 0. */
typedef struct xishu_compact {
    int64_t rows, cols, nnz;
    const int32_t *offsets; /* rows + 1 of them, from 0 to nnz. */
    const uint8_t *bits;
    const void *values;
    aclDataType type; /* ACL_FLOAT, ACL_FLOAT16 or ACL_BF16. */
} xishu_compact;

/* y = activation(x * transpose(w) + bias), summed in fp32 and rounded once. `bias` is 1 x w.rows,
 * or NULL. All have w's type. It keeps no plan and no copy of w, whatever the number of x's rows.
 *
 * A place without an entry adds nothing, even against an infinity. The bits are checked against
 * the offsets as they are read, so XISHU_ERROR_VALUE for those may leave y partly written. */
XISHU_API xishu_status xishu_compact_linear(const xishu_dense *x, const xishu_compact *w,
                                            const xishu_dense *bias, xishu_activation activation,
                                            const xishu_dense *y);

XISHU_END_DECLS

#endif
