#include "xishu/semiring.h"

#include "api/status.h"
#include "core/rules.h"

xishu_status xishu_semiring_from_name(const char *name, xishu_semiring *out)
{
    REQUIRE(XISHU_RESULT, name);
    REQUIRE(XISHU_RESULT, out);
    return XISHU_RESULT(xs_semiring_from_name(name, out));
}

xishu_status xishu_semiring_result_type(const xishu_semiring *semiring, aclDataType operands,
                                        aclDataType *out)
{
    struct xs_algebra algebra;
    REQUIRE(XISHU_RESULT, out);
    const xishu_status status = xs_algebra_of(semiring, operands, &algebra);
    *out = status == XISHU_OK ? algebra.result : ACL_DT_UNDEFINED;
    return XISHU_RESULT(status);
}
