/* Vector types of VEC_BYTES, with the compiler's own + - * << >> & | and comparisons.
 *
 * Each <isa>/vec.h defines VEC_BYTES and VEC_REGISTERS, includes this, and adds what operators
 * cannot say. portable/vec.h documents that list. */
#ifndef XS_CPU_SIMD_VEC_TYPES_H
#define XS_CPU_SIMD_VEC_TYPES_H

#include <string.h>

#include "runtime/compiler.h"

typedef float vf32 __attribute__((vector_size(VEC_BYTES)));
typedef double vf64 __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VEC_BYTES)));
typedef int32_t vi32 __attribute__((vector_size(VEC_BYTES)));
typedef uint32_t vu32 __attribute__((vector_size(VEC_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VEC_BYTES)));

enum { LANES32 = VEC_BYTES / 4, LANES64 = VEC_BYTES / 8 };

INLINE vu32 raw_load(const void *p)
{
    vu32 v;
    memcpy(&v, p, sizeof v);
    return v;
}

INLINE void raw_store(void *p, vu32 v)
{
    memcpy(p, &v, sizeof v);
}

/* memcpy for fewer than VEC_BYTES, without the call, which would spill every vector register. */
INLINE void copy_short(void *to, const void *from, int64_t bytes)
{
    int64_t done = 0;
    UNROLL
    for (int64_t piece = VEC_BYTES / 2; piece > 0; piece /= 2)
        if (bytes & piece) {
            memcpy((char *)to + done, (const char *)from + done, (size_t)piece);
            done += piece;
        }
}

/* raw_nonzero_bytes without an instruction for it. The product gathers a word's eight top bits. */
INLINE uint64_t nonzero_bytes_by_words(vu32 v)
{
    const uint64_t low = 0x7F7F7F7F7F7F7F7F;
    const vu64 tops = ((((vu64)v & low) + low) | (vu64)v) & ~low;
    uint64_t bits = 0;
    UNROLL
    for (int i = 0; i < LANES64; i++)
        bits |= tops[i] * 0x0002040810204081 >> 56 << 8 * i;
    return bits;
}

#endif
