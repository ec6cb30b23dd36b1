#include "cpu/vector/kernels/sparse_vector.h"

#include "cpu/simd/value.h"

INLINE sum scalar_of(const union xs_scalar *scalar)
{
    sum x;
    memcpy(&x, scalar, sizeof x);
    return x;
}

static void widen(struct xs_vector_run x, const union xs_scalar *beta, const void *y, void *sums)
{
    const sum factor = scalar_of(beta);
    for (int64_t p = 0; p < x.count; p++) {
        const int64_t i = xs_index(x.indices, p);
        ((sum *)sums)[i] = factor == 0 ? 0 : factor * widened((const value *)y + i);
    }
}

static void add(struct xs_vector_run x, const union xs_scalar *alpha, void *sums)
{
    const sum factor = scalar_of(alpha);
    for (int64_t p = 0; p < x.count; p++)
        ((sum *)sums)[xs_index(x.indices, p)] += factor * widened((const value *)x.values + p);
}

static void narrow(struct xs_vector_run x, const void *sums, void *y)
{
    for (int64_t p = 0; p < x.count; p++) {
        const int64_t i = xs_index(x.indices, p);
        vec_store_n((value *)y + i, vec_splat(((const sum *)sums)[i]), 1);
    }
}

INLINE sum product(struct xs_vector_run x, int64_t p, vu32 signs, const void *y)
{
    const sum factor = vec_first(vec_flip(vec_factor((const value *)x.values + p), signs));
    return factor * widened((const value *)y + xs_index(x.indices, p));
}

static void dot(struct xs_vector_run x, bool conjugate, const void *y, void *total)
{
    enum { CHAINS = 4 };
    const vu32 signs = conjugating_signs(conjugate);
    sum totals[CHAINS] = {0};
    int64_t p = 0;
    for (; p + CHAINS <= x.count; p += CHAINS) {
        UNROLL
        for (int c = 0; c < CHAINS; c++)
            totals[c] += product(x, p + c, signs, y);
    }
    for (; p < x.count; p++)
        totals[0] += product(x, p, signs, y);
    *(sum *)total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

const struct xs_sparse_vector_kernels TABLE = {
    .widen = widen, .add = add, .narrow = narrow, .dot = dot};
