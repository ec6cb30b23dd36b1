/* How every function that makes a xishu_matrix begins. */
#ifndef XS_API_XISHU_MAKING_H
#define XS_API_XISHU_MAKING_H

#include "api/status.h"
#include "core/checks.h"
#include "core/matrix.h"
#include "formats/blocked_ell.h"
#include "runtime/settings.h"

static inline xishu_status xs_begin_making(xishu_matrix **out)
{
    XS_TRY(xs_check_not_null(out, "out"));
    *out = NULL;
    return xs_check_environment();
}

static inline xishu_status xs_begin_deriving(const xishu_matrix *matrix, xishu_matrix **out)
{
    XS_TRY(xs_begin_making(out));
    return xs_check_not_null(matrix, "matrix");
}

static inline xishu_status xs_check_format(xishu_format format)
{
    if (xs_format_name(format) && format != XS_FORMAT_BLOCKED_ELL)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "format is %d, which is not a storage format", (int)format);
}

#endif
