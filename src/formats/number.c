#include "formats/number.h"

#include <float.h>
#include <math.h>

#include "runtime/half.h"

_Static_assert(LDBL_MANT_DIG >= 64, "long double must hold any 64-bit integer");

static long double load_real(const void *from, aclDataType type)
{
    switch (type) {
    case ACL_FLOAT:
    case ACL_COMPLEX64:
        return *(const float *)from;
    case ACL_DOUBLE:
    case ACL_COMPLEX128:
        return *(const double *)from;
    case ACL_FLOAT16:
        return xs_from_f16(*(const uint16_t *)from);
    case ACL_BF16:
        return xs_from_bf16(*(const uint16_t *)from);
    case ACL_INT8:
        return *(const int8_t *)from;
    case ACL_INT16:
        return *(const int16_t *)from;
    case ACL_INT32:
        return *(const int32_t *)from;
    case ACL_INT64:
        return *(const int64_t *)from;
    case ACL_UINT8:
        return *(const uint8_t *)from;
    case ACL_UINT16:
        return *(const uint16_t *)from;
    case ACL_UINT32:
        return *(const uint32_t *)from;
    case ACL_UINT64:
        return *(const uint64_t *)from;
    default:
        return *(const uint8_t *)from != 0;
    }
}

struct xs_number xs_load_number(const void *from, aclDataType type)
{
    struct xs_number x = {load_real(from, type), 0};
    if (type == ACL_COMPLEX64)
        x.imaginary = ((const float *)from)[1];
    else if (type == ACL_COMPLEX128)
        x.imaginary = ((const double *)from)[1];
    return x;
}

/* Rounds to the neighbour with an odd last bit, so that a second rounding is still correct. */
static float round_to_odd(long double x)
{
    const float nearest = (float)x;
    if (!isfinite(nearest) || nearest == x || (xs_float_bits(nearest) & 1))
        return nearest;
    return xs_bits_float(xs_float_bits(nearest) + (fabsl(x) > fabsf(nearest) ? 1 : -1));
}

static bool store_real(long double x, void *to, aclDataType type)
{
    if (type == ACL_FLOAT)
        *(float *)to = (float)x;
    else if (type == ACL_DOUBLE)
        *(double *)to = (double)x;
    else
        *(uint16_t *)to =
            type == ACL_BF16 ? xs_to_bf16(round_to_odd(x)) : xs_to_f16(round_to_odd(x));
    return !isinf(load_real(to, type)) || isinf(x);
}

static bool store_integer(long double x, void *to, aclDataType type)
{
    if (!(x >= -0x1p63L && x < 0x1p64L))
        return false;
    const uint64_t bits = x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    switch (xs_size_of(type)) {
    case 1:
        *(uint8_t *)to = (uint8_t)bits;
        break;
    case 2:
        *(uint16_t *)to = (uint16_t)bits;
        break;
    case 4:
        *(uint32_t *)to = (uint32_t)bits;
        break;
    default:
        *(uint64_t *)to = bits;
    }
    return load_real(to, type) == x;
}

xishu_status xs_store_number(struct xs_number x, void *to, aclDataType type)
{
    const enum xs_kind kind = xs_types[type].kind;
    bool fits;
    if (kind == XS_COMPLEX) {
        const aclDataType part = type == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
        fits = store_real(x.real, to, part) &&
               store_real(x.imaginary, xs_at(to, xs_size_of(part)), part);
    } else if (x.imaginary != 0) {
        return XS_FAIL(XISHU_ERROR_TYPE, "%s cannot hold the imaginary part of %Lg%+gi",
                       xs_type_name(type), x.real, x.imaginary);
    } else {
        fits = kind == XS_REAL ? store_real(x.real, to, type) : store_integer(x.real, to, type);
    }
    return fits ? XISHU_OK
                : XS_FAIL(XISHU_ERROR_VALUE, "%s cannot hold %.17Lg", xs_type_name(type), x.real);
}

xishu_status xs_convert_scalar(double x, aclDataType type, const char *name, union xs_scalar *out)
{
    const xishu_status status = xs_store_number((struct xs_number){x, 0}, out, type);
    if (status != XISHU_OK)
        xs_prefix_message("%s", name);
    return status;
}

void xs_add_to_total(struct xs_total *total, const void *value, aclDataType type)
{
    const struct xs_number x = xs_load_number(value, type);
    const long double before = total->sum.real, after = before + x.real;
    /* 64-bit integers may outgrow even a long double, and then cancel. */
    if (xs_types[type].kind == XS_INTEGER)
        total->rounded_away +=
            fabsl(before) >= fabsl(x.real) ? x.real - (after - before) : before - (after - x.real);
    total->sum = (struct xs_number){after, total->sum.imaginary + x.imaginary};
}

xishu_status xs_store_total(struct xs_total total, void *to, aclDataType type)
{
    total.sum.real = type == ACL_BOOL ? total.sum.real != 0 : total.sum.real + total.rounded_away;
    return xs_store_number(total.sum, to, type);
}

struct xs_scaling xs_no_scaling(aclDataType value_type)
{
    struct xs_scaling scaling = {.alpha.c128 = {0, 0}, .beta.c128 = {0, 0}};
    xs_store_number((struct xs_number){1, 0}, &scaling.alpha, xs_types[value_type].sum);
    return scaling;
}
