#include "support.h"

static const struct {
    const char *name;
    int size;
    aclDataType sum;
} types[] = {
    [ACL_FLOAT] = {"ACL_FLOAT", 4, ACL_FLOAT},
    [ACL_DOUBLE] = {"ACL_DOUBLE", 8, ACL_DOUBLE},
    [ACL_FLOAT16] = {"ACL_FLOAT16", 2, ACL_FLOAT},
    [ACL_BF16] = {"ACL_BF16", 2, ACL_FLOAT},
    [ACL_COMPLEX64] = {"ACL_COMPLEX64", 8, ACL_COMPLEX64},
    [ACL_COMPLEX128] = {"ACL_COMPLEX128", 16, ACL_COMPLEX128},
    [ACL_BOOL] = {"ACL_BOOL", 1, ACL_BOOL},
    [ACL_INT8] = {"ACL_INT8", 1, ACL_INT32},
    [ACL_INT16] = {"ACL_INT16", 2, ACL_INT32},
    [ACL_INT32] = {"ACL_INT32", 4, ACL_INT32},
    [ACL_INT64] = {"ACL_INT64", 8, ACL_INT64},
    [ACL_UINT8] = {"ACL_UINT8", 1, ACL_UINT32},
    [ACL_UINT16] = {"ACL_UINT16", 2, ACL_UINT32},
    [ACL_UINT32] = {"ACL_UINT32", 4, ACL_UINT32},
    [ACL_UINT64] = {"ACL_UINT64", 8, ACL_UINT64},
};

int64_t size_of(aclDataType type)
{
    return types[type].size;
}

const char *type_name(aclDataType type)
{
    return types[type].name;
}

bool is_integer(aclDataType type)
{
    return part_of(sum_type(type)) != ACL_FLOAT && part_of(type) != ACL_DOUBLE;
}

bool is_complex(aclDataType type)
{
    return part_of(type) != type;
}

aclDataType sum_type(aclDataType type)
{
    return types[type].sum;
}

aclDataType result_type(aclDataType type)
{
    return is_integer(type) ? sum_type(type) : type;
}

aclDataType part_of(aclDataType type)
{
    return type == ACL_COMPLEX64 ? ACL_FLOAT : type == ACL_COMPLEX128 ? ACL_DOUBLE : type;
}

union single {
    float value;
    uint32_t bits;
};

/* To the nearest, and from a tie to even. */
static uint16_t to_bf16(float x)
{
    const uint32_t bits = (union single){x}.bits;
    return (uint16_t)(isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

double get(const void *array, aclDataType type, int64_t i)
{
    switch (type) {
    case ACL_FLOAT16:
        return aclFloat16ToFloat(((const uint16_t *)array)[i]);
    case ACL_BF16:
        return (union single){.bits = (uint32_t)((const uint16_t *)array)[i] << 16}.value;
    case ACL_FLOAT:
        return ((const float *)array)[i];
    case ACL_DOUBLE:
        return ((const double *)array)[i];
    case ACL_INT8:
        return ((const int8_t *)array)[i];
    case ACL_INT16:
        return ((const int16_t *)array)[i];
    case ACL_INT32:
        return ((const int32_t *)array)[i];
    case ACL_INT64:
        return (double)((const int64_t *)array)[i];
    case ACL_BOOL:
    case ACL_UINT8:
        return ((const uint8_t *)array)[i];
    case ACL_UINT16:
        return ((const uint16_t *)array)[i];
    case ACL_UINT32:
        return ((const uint32_t *)array)[i];
    case ACL_UINT64:
        return (double)((const uint64_t *)array)[i];
    default:
        fail_msg("%s is not real", type_name(type));
        return 0;
    }
}

void put(void *array, aclDataType type, int64_t i, double x)
{
    if (type == ACL_FLOAT)
        ((float *)array)[i] = (float)x;
    else if (type == ACL_DOUBLE)
        ((double *)array)[i] = x;
    else if (type == ACL_FLOAT16)
        ((uint16_t *)array)[i] = aclFloatToFloat16((float)x);
    else if (type == ACL_BF16)
        ((uint16_t *)array)[i] = to_bf16((float)x);
    else if (size_of(type) == 1)
        ((int8_t *)array)[i] = (int8_t)(int64_t)x;
    else if (size_of(type) == 2)
        ((int16_t *)array)[i] = (int16_t)(int64_t)x;
    else
        set_index(array, size_of(type) == 8, i, (int64_t)x);
}

double element(const xishu_dense *d, int64_t i, int64_t j)
{
    return get(d->data, d->type, i * d->row_stride + j * d->col_stride);
}

void set_element(const xishu_dense *d, int64_t i, int64_t j, double x)
{
    put(d->data, d->type, i * d->row_stride + j * d->col_stride, x);
}

double complex number(const void *array, aclDataType type, int64_t i)
{
    const aclDataType part = part_of(type);
    if (part == type)
        return get(array, type, i);
    return __builtin_complex(get(array, part, 2 * i), get(array, part, 2 * i + 1));
}

void put_number(void *array, aclDataType type, int64_t i, double complex x)
{
    const aclDataType part = part_of(type);
    put(array, part, part == type ? i : 2 * i, creal(x));
    if (part != type)
        put(array, part, 2 * i + 1, cimag(x));
}

double rounded(double x, aclDataType type)
{
    void *slot = malloc(sizeof x);
    put(slot, type, 0, x);
    x = get(slot, type, 0);
    free(slot);
    return x;
}

int64_t index_size(bool wide)
{
    return wide ? 8 : 4;
}

int64_t get_index(const void *array, bool wide, int64_t i)
{
    return wide ? ((const int64_t *)array)[i] : ((const int32_t *)array)[i];
}

void set_index(void *array, bool wide, int64_t i, int64_t index)
{
    if (wide)
        ((int64_t *)array)[i] = index;
    else
        ((int32_t *)array)[i] = (int32_t)index;
}
