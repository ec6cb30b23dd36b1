/* Makes the xs_row_bitmaps of cpu/spgemm/kernels/column_sets.h. */
#ifndef XS_CPU_SPGEMM_ROW_BITMAPS_H
#define XS_CPU_SPGEMM_ROW_BITMAPS_H

#include "cpu/spgemm/kernels/column_sets.h"
#include "xishu/core.h"

/* For a product of this many terms. If they would not repay their making, or not fit, there are
 * none. */
xishu_status xs_make_row_bitmaps(const struct xs_csr *b, int64_t terms, int64_t max_bytes,
                                 int threads, struct xs_row_bitmaps *out);
void xs_row_bitmaps_free(struct xs_row_bitmaps *bitmaps);

#endif
