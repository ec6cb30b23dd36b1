/* Which types each semiring takes, and gives. */
#include <string.h>

#include "core/rules.h"

static const char *const names[XS_BUILT_IN_SEMIRINGS] = {
    [XISHU_PLUS_TIMES] = "plus_times", [XISHU_MIN_PLUS] = "min_plus", [XISHU_MAX_PLUS] = "max_plus",
    [XISHU_MAX_TIMES] = "max_times",   [XISHU_MAX_MIN] = "max_min",   [XISHU_OR_AND] = "or_and",
    [XISHU_PLUS_PAIR] = "plus_pair",
};

xishu_status xs_semiring_from_name(const char *name, xishu_semiring *out)
{
    for (int kind = 0; kind < XS_BUILT_IN_SEMIRINGS; kind++)
        if (strcmp(name, names[kind]) == 0) {
            *out = (xishu_semiring){.kind = (xishu_semiring_kind)kind};
            return XISHU_OK;
        }
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "there is no semiring '%.100s'; there are %s, %s, %s, %s, %s, %s and %s", name,
                   names[0], names[1], names[2], names[3], names[4], names[5], names[6]);
}

static xishu_status settle_custom(const xishu_semiring *semiring, struct xs_algebra *algebra)
{
    const aclDataType type = algebra->operand;
    if (!semiring->add || !semiring->multiply || !semiring->identity)
        return XS_FAIL(XISHU_ERROR_VALUE, "the custom semiring's %s is NULL",
                       !semiring->add        ? "add"
                       : !semiring->multiply ? "multiply"
                                             : "identity");
    if (semiring->type != type)
        return XS_FAIL(XISHU_ERROR_TYPE, "the custom semiring is for %s, but the operands are %s",
                       xs_type_name(semiring->type), xs_type_name(type));

    algebra->sum = algebra->result = type;
    algebra->custom.add = semiring->add;
    algebra->custom.multiply = semiring->multiply;
    memcpy(&algebra->custom.identity, semiring->identity, (size_t)xs_size_of(type));
    return XISHU_OK;
}

static xishu_status settle_built_in(const xishu_semiring *semiring, struct xs_algebra *algebra)
{
    const aclDataType type = algebra->operand;
    const xishu_semiring_kind kind = semiring->kind;
    if ((unsigned)kind >= XS_BUILT_IN_SEMIRINGS)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the semiring's kind is %d, which is not a xishu_semiring_kind", (int)kind);
    if (semiring->add || semiring->multiply || semiring->identity)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "the semiring has functions or an identity, but its kind is %s, not "
                       "XISHU_CUSTOM_SEMIRING",
                       names[kind]);

    algebra->sum = xs_types[type].sum;
    algebra->result = xs_types[type].result;
    if (type == ACL_BOOL && kind == XISHU_PLUS_PAIR)
        algebra->sum = algebra->result = ACL_INT32;
    if ((type == ACL_BOOL && (kind == XISHU_MIN_PLUS || kind == XISHU_MAX_PLUS)) ||
        (xs_types[type].kind == XS_COMPLEX && kind != XISHU_PLUS_TIMES && kind != XISHU_PLUS_PAIR))
        return XS_FAIL(XISHU_ERROR_TYPE, "%s does not take %s", names[kind], xs_type_name(type));
    return XISHU_OK;
}

xishu_status xs_algebra_of(const xishu_semiring *semiring, aclDataType operand,
                           struct xs_algebra *out)
{
    static const xishu_semiring plus_times = {.kind = XISHU_PLUS_TIMES};
    semiring = semiring ? semiring : &plus_times;
    XS_TRY(xs_check_type(operand, "an operand"));
    *out = (struct xs_algebra){.kind = semiring->kind,
                               .operand = operand,
                               .reads_values = semiring->kind != XISHU_PLUS_PAIR};
    XS_TRY(semiring->kind == XISHU_CUSTOM_SEMIRING ? settle_custom(semiring, out)
                                                   : settle_built_in(semiring, out));
    out->sum_size = xs_size_of(out->sum);
    return XISHU_OK;
}

xishu_status xs_check_flags(uint64_t flags, uint64_t allowed, bool has_mask)
{
    if (flags & ~allowed)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "flags has the bits %#" PRIx64 ", which mean nothing here",
                       flags & ~allowed);
    if (flags & XISHU_COMPLEMENT_MASK && !has_mask)
        return XS_FAIL(XISHU_ERROR_VALUE, "flags has XISHU_COMPLEMENT_MASK, but mask is NULL");
    return XISHU_OK;
}
