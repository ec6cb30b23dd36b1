/* The indices that a table is asked for, on the host. */
#ifndef XS_FORMATS_TABLE_QUERIES_H
#define XS_FORMATS_TABLE_QUERIES_H

#include "formats/table/table.h"

/* Element (i, j) of an ACL_INT32 or ACL_INT64 matrix. */
static inline int64_t xs_integer_at(const xishu_dense *d, int64_t i, int64_t j)
{
    const int64_t at = i * d->row_stride + j * d->col_stride;
    return d->type == ACL_INT64 ? ((const int64_t *)d->data)[at] : ((const int32_t *)d->data)[at];
}

/* The error for indices of which a back end has found one to be outside the table's shape. */
xishu_status xs_table_name_first_outside(const struct xs_table_view *t, const xishu_dense *indices);

#endif
