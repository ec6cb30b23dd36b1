/* xishu_spmm for other public functions, which put their own names on a failure. */
#ifndef XS_API_XISHU_SPMM_H
#define XS_API_XISHU_SPMM_H

#include "xishu/matrix.h"

xishu_status xs_matrix_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b, double beta,
                            const xishu_dense *c);

#endif
