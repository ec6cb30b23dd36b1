/* fp16 and bf16, one value at a time. Narrowing rounds to nearest, ties to even. */
#ifndef XS_RUNTIME_HALF_H
#define XS_RUNTIME_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t xs_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float xs_bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* bits / 2^shift, rounded to nearest even. */
static inline uint32_t xs_round_off(uint32_t bits, int shift)
{
    return (bits + ((1U << (shift - 1)) - 1) + (bits >> shift & 1)) >> shift;
}

static inline float xs_from_f16(uint16_t half)
{
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFF;
    if (magnitude >= 0x7C00) /* Infinity or NaN */
        return xs_bits_float(sign | 0x7F800000 | magnitude << 13);
    if (magnitude < 0x0400) /* Zero or subnormal */
        return xs_bits_float(sign | xs_float_bits((float)magnitude * 0x1p-24F));
    return xs_bits_float(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline uint16_t xs_to_f16(float x)
{
    const uint32_t sign = xs_float_bits(x) >> 16 & 0x8000,
                   magnitude = xs_float_bits(x) & 0x7FFFFFFF;
    const int exponent = (int)(magnitude >> 23) - 127;
    uint32_t half = 0;
    if (magnitude > 0x7F800000) /* NaN */
        half = 0x7E00 | (magnitude >> 13 & 0x03FF);
    else if (exponent > 15)
        half = 0x7C00;
    else if (exponent >= -14)
        half = xs_round_off(magnitude - ((127 - 15) << 23), 13);
    else if (exponent >= -25) /* Subnormal */
        half = xs_round_off(0x800000 | (magnitude & 0x7FFFFF), -1 - exponent);
    return (uint16_t)(sign | half);
}

static inline float xs_from_bf16(uint16_t half)
{
    return xs_bits_float((uint32_t)half << 16);
}

static inline uint16_t xs_to_bf16(float x)
{
    const uint32_t bits = xs_float_bits(x);
    const int is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return (uint16_t)(is_nan ? bits >> 16 | 0x40 : xs_round_off(bits, 16));
}

#endif
