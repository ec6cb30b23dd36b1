/* What every file needs from the compiler, and small integer helpers. */
#ifndef XS_RUNTIME_COMPILER_H
#define XS_RUNTIME_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NOINLINE static __attribute__((noinline))

/* Accumulators stay in registers only if their functions are inlined and their loops unroll fully.
 * Each compiler does badly with the other's spelling. Sanitized builds do without, and compile
 * several times faster. */
#if defined(XS_NO_UNROLL)
#define INLINE static inline
#define UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { XS_CACHE_LINE = 64 };

static inline int64_t xs_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t xs_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t xs_clamp(int64_t x, int64_t lo, int64_t hi)
{
    return xs_min(xs_max(x, lo), hi);
}

static inline int64_t xs_ceil_div(int64_t x, int64_t step)
{
    return (x + step - 1) / step;
}

static inline int64_t xs_round_up(int64_t x, int64_t step)
{
    return xs_ceil_div(x, step) * step;
}

/* base + bytes. An empty array may be NULL, to which C forbids adding even 0. */
static inline void *xs_at(const void *base, int64_t bytes)
{
    return bytes ? (char *)base + bytes : (void *)base;
}

#endif
