#include "runtime/settings.h"

#include "api/status.h"
#include "runtime/threads/cancel.h"

const char *xishu_version(void)
{
    return XISHU_VERSION;
}

const char *xishu_get_isa(void)
{
    return xs_isa_name(xs_isa());
}

xishu_status xishu_set_num_threads(int count)
{
    if (count < 0 || count > XS_MAX_THREADS)
        return XISHU_RESULT(XS_FAIL(XISHU_ERROR_VALUE, "count is %d; it must be from 0 to %d",
                                    count, XS_MAX_THREADS));
    xs_set_threads(count);
    return XISHU_OK;
}

int xishu_get_num_threads(void)
{
    return xs_threads();
}

void xishu_lend_threads(const xishu_lender *lender)
{
    xs_set_lender(lender);
}

void xishu_set_cancel_check(bool (*check)(void *context), void *context)
{
    xs_set_cancel_check(check, context);
}
