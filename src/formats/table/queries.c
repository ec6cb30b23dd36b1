#include "formats/table/queries.h"

static bool is_inside(const struct xs_table_view *t, const xishu_dense *x, int64_t q)
{
    return (x->cols == 1 ? 0 : (uint64_t)xs_integer_at(x, q, 0)) < (uint64_t)t->batch &&
           (uint64_t)xs_integer_at(x, q, x->cols - 1) < (uint64_t)t->rows;
}

xishu_status xs_table_name_first_outside(const struct xs_table_view *t, const xishu_dense *indices)
{
    int64_t q = 0;
    while (q < indices->rows - 1 && is_inside(t, indices, q))
        q++;
    if (indices->cols == 1)
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "indices[%" PRId64 "] is %" PRId64 ", outside the shape [%" PRId64
                       ", %" PRId64 "]",
                       q, xs_integer_at(indices, q, 0), t->rows, t->width);
    return XS_FAIL(XISHU_ERROR_INDEX,
                   "indices[%" PRId64 "] is (%" PRId64 ", %" PRId64 "), outside the shape [%" PRId64
                   ", %" PRId64 ", %" PRId64 "]",
                   q, xs_integer_at(indices, q, 0), xs_integer_at(indices, q, 1), t->batch, t->rows,
                   t->width);
}
