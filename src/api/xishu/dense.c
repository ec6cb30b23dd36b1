#include "formats/dense.h"

#include "api/status.h"

static xishu_status copy(const xishu_dense *from, const xishu_dense *to)
{
    XS_TRY(xs_check_dense(from, "from", false));
    XS_TRY(xs_check_dense(to, "to", true));
    if (from->rows != to->rows || from->cols != to->cols)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "from is %" PRId64 " x %" PRId64 ", but to is %" PRId64 " x %" PRId64,
                       from->rows, from->cols, to->rows, to->cols);
    XS_TRY(xs_check_dense_apart(to, "to", from, "from"));
    return xs_dense_copy(from, to);
}

xishu_status xishu_dense_copy(const xishu_dense *from, const xishu_dense *to)
{
    return XISHU_RESULT(copy(from, to));
}
