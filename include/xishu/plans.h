/* The plans that a matrix keeps. Include xishu.h.
 *
 * A matrix makes a plan once the products that lacked it have lost about as much time as it costs.
 * It keeps about twice its own size in plans, and beyond that drops the least used. No plan changes
 * a result. These functions may be called while other threads use the matrix. */
#ifndef XISHU_PLANS_H
#define XISHU_PLANS_H

#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

typedef enum xishu_order { XISHU_ROW_MAJOR = 0, XISHU_COL_MAJOR = 1 } xishu_order;

/* Plans now for xishu_spmm with `width` columns, where b and c are stored in that order. A width of
 * 1 plans for xishu_spmv, if that takes the matrix's type. */
XISHU_API xishu_status xishu_matrix_prepare(const xishu_matrix *matrix, int64_t width,
                                            xishu_order order);

/* The bytes of its arrays and of its plans, which all matrices over one pattern share. 0 for NULL.
 */
XISHU_API int64_t xishu_matrix_bytes(const xishu_matrix *matrix);

/* Free the plans of one matrix, which may be NULL, or of every matrix. Both return the bytes. */
XISHU_API int64_t xishu_matrix_drop_plans(const xishu_matrix *matrix);
XISHU_API int64_t xishu_drop_all_plans(void);

XISHU_END_DECLS

#endif
