/* For kernels that are built for each TYPE: how a `value` widens to a `sum`, and how that is stored
 * as a `result`. A packet is the LANES values of one wide load, which widen to QUADS `sums`. */
#ifndef XS_DEVICE_COMMON_VALUE_H
#define XS_DEVICE_COMMON_VALUE_H

#include "device/common/bits.h"

#if TYPE == F32
typedef float value, sum, result;
typedef float4 sums;
#define QUADS 1
#elif TYPE == F64
typedef double value, sum, result;
typedef double4 sums;
#define QUADS 1
#elif TYPE == I8
typedef signed char value;
typedef uint sum, result; /* Unsigned, so that it wraps. */
typedef uint4 sums;
#define QUADS 4
#else
typedef ushort value, result;
typedef float sum;
typedef float4 sums;
#define QUADS 2
#endif

#define LANES (4 * QUADS)
#define ZEROS SPLAT(sums, (sum)0)

#if TYPE == F16
#define widen widen_half
#define widen_four widen_halves
#define narrow narrow_half
#elif TYPE == BF16
#define widen widen_bf16
#define widen_four widen_bf16s
#define narrow narrow_bf16
#else
#define widen(x) ((sum)(x))
#define narrow(x) (x)
#endif

/* From the bits of a union xs_scalar. */
FUNCTION sum scalar_of(int64_t bits)
{
#if TYPE == F64
    return as_double(bits);
#elif TYPE == I8
    return (sum)bits;
#else
    return as_float((uint)bits);
#endif
}

/* `p` is aligned to a packet. */
FUNCTION void load_packet(const GLOBAL value *p, sums *out)
{
#if QUADS == 1
    out[0] = *(const GLOBAL sums *)p;
#elif QUADS == 2
    const uint4 bits = *(const GLOBAL uint4 *)p;
    out[0] = widen_four(bits.x, bits.y);
    out[1] = widen_four(bits.z, bits.w);
#else
    const uint4 bits = *(const GLOBAL uint4 *)p;
    const uint words[] = {bits.x, bits.y, bits.z, bits.w};
    UNROLL
    for (int q = 0; q < QUADS; q++)
        out[q] = QUAD(sums, widen((value)words[q]), widen((value)(words[q] >> 8)),
                      widen((value)(words[q] >> 16)), widen((value)(words[q] >> 24)));
#endif
}

/* The first `count` values of a packet with any stride, and then zeros. */
FUNCTION void load_part(const GLOBAL value *p, int64_t stride, int count, sums *out)
{
#define PART(i) (4 * q + (i) < count ? widen(p[(4 * q + (i)) * stride]) : (sum)0)
    UNROLL
    for (int q = 0; q < QUADS; q++)
        out[q] = QUAD(sums, PART(0), PART(1), PART(2), PART(3));
#undef PART
}

/* *c = alpha * total + beta * *c */
FUNCTION void finish(GLOBAL result *c, sum total, sum alpha, sum beta)
{
    sum x = alpha * total;
    if (beta != 0)
        x = beta * widen(*c) + x;
    *c = narrow(x);
}

/* The same for four results in a row, which are aligned to their total size. */
FUNCTION void finish_four(GLOBAL result *c, sums totals, sum alpha, sum beta)
{
    sums x = SPLAT(sums, alpha) * totals;
#if QUADS == 2
    GLOBAL uint2 *four = (GLOBAL uint2 *)c;
    uint2 bits;
    if (beta != 0) {
        bits = *four;
        x = SPLAT(sums, beta) * widen_four(bits.x, bits.y) + x;
    }
    bits.x = narrow(x.x) | (uint)narrow(x.y) << 16;
    bits.y = narrow(x.z) | (uint)narrow(x.w) << 16;
    *four = bits;
#else
    GLOBAL sums *four = (GLOBAL sums *)c;
    if (beta != 0)
        x = SPLAT(sums, beta) * *four + x;
    *four = x;
#endif
}

#endif
