/* For kernels: the stored forms of numbers and indices. */
#ifndef XS_DEVICE_COMMON_BITS_H
#define XS_DEVICE_COMMON_BITS_H

#include "device/common/dialect.h"

/* Those of aclDataType. */
#define F32 0
#define F16 1
#define I8 2
#define F64 11
#define BF16 27

FUNCTION float widen_bf16(ushort bits)
{
    return as_float((uint)bits << 16);
}

FUNCTION float4 widen_bf16s(uint low, uint high)
{
    return QUAD(float4, as_float(low << 16), as_float(low & 0xFFFF0000), as_float(high << 16),
                as_float(high & 0xFFFF0000));
}

/* x without its `dropped` lowest bits, to nearest and ties to even. A NaN stays one. */
FUNCTION uint rounded_bits(float x, int dropped)
{
    const uint bits = as_uint(x), mask = (1U << dropped) - 1;
    return (x != x ? bits | 0x400000 : bits + mask / 2 + (bits >> dropped & 1)) & ~mask;
}

FUNCTION ushort narrow_bf16(float x)
{
    return (ushort)(rounded_bits(x, 16) >> 16);
}

FUNCTION int64_t index_at(const GLOBAL char *indices, bool wide, int64_t i)
{
    return wide ? ((const GLOBAL int64_t *)indices)[i] : ((const GLOBAL int *)indices)[i];
}

/* Copies an element of 1, 2, 4 or 8 bytes. */
FUNCTION void move_bits(GLOBAL char *to, int64_t i, const GLOBAL char *from, int64_t j, int size)
{
    if (size == 4)
        ((GLOBAL uint *)to)[i] = ((const GLOBAL uint *)from)[j];
    else if (size == 2)
        ((GLOBAL ushort *)to)[i] = ((const GLOBAL ushort *)from)[j];
    else if (size == 8)
        ((GLOBAL ulong *)to)[i] = ((const GLOBAL ulong *)from)[j];
    else
        to[i] = from[j];
}

FUNCTION void clear_bits(GLOBAL char *to, int64_t i, int size)
{
    if (size == 4)
        ((GLOBAL uint *)to)[i] = 0;
    else if (size == 2)
        ((GLOBAL ushort *)to)[i] = 0;
    else if (size == 8)
        ((GLOBAL ulong *)to)[i] = 0;
    else
        to[i] = 0;
}

#endif
