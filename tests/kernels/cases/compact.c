/* The kernels for weights whose columns are bits. The sweep is over the columns. */
#include "cpu/compact/kernels/compact.h"

#include "kernels/harness.h"

#define KERNELS ((const struct xs_compact_kernels *)t->table)

static struct xs_compact_stripe random_stripe(const struct trial *t)
{
    const int64_t rows = random_between(1, 5), words = xs_ceil_div(t->n, 64);
    uint64_t *bits = buffer(rows * words, sizeof *bits);
    int32_t *offsets = buffer(rows + 1, sizeof *offsets);
    offsets[0] = 7;
    for (int64_t i = 0; i < rows; i++) {
        offsets[i + 1] = offsets[i];
        for (int64_t j = 0; j < t->n; j++)
            if (coin()) {
                bits[i * words + j / 64] |= (uint64_t)1 << j % 64;
                offsets[i + 1]++;
            }
    }
    const int64_t readable = offsets[rows] - offsets[0] + XS_COMPACT_OVERREAD / size_of(t->type);
    return (struct xs_compact_stripe){rows, words, (const uint8_t *)bits, offsets,
                                      small_numbers(readable, t->type)};
}

static void is_consistent(const struct trial *t)
{
    const struct xs_compact_stripe s = random_stripe(t);
    expect(KERNELS->is_consistent(&s, t->n), true);
    ((uint8_t *)s.bits)[random_between(0, s.rows * s.words * 8 - 1)] ^= 4;
    expect(KERNELS->is_consistent(&s, t->n), false);
}

static void are_finite(const struct trial *t)
{
    float *sums = small_numbers(16 * t->n, ACL_FLOAT);
    expect(KERNELS->are_finite(sums, 16 * t->n), true);
    sums[random_between(0, 16 * t->n - 1)] = coin() ? -INFINITY : NAN;
    expect(KERNELS->are_finite(sums, 16 * t->n), false);
}

static void dots(const struct trial *t)
{
    const struct xs_compact_stripe s = random_stripe(t);
    const int64_t tokens = 1 << random_between(0, 3);
    float *sums = blank(tokens * XS_COMPACT_ROWS, ACL_FLOAT);
    KERNELS->dots(&s, small_numbers(tokens * 64 * s.words, ACL_FLOAT), tokens, sums);
    observe(sums, ACL_FLOAT, tokens * XS_COMPACT_ROWS);
}

/* Whatever the length of a vector, each has the same four numbers, over and over. */
static void entries(const struct trial *t)
{
    const struct xs_compact_stripe s = random_stripe(t);
    const int64_t vectors = random_between(1, XS_COMPACT_VECTORS), lanes = KERNELS->lanes;
    const float *numbers = small_numbers(t->n * vectors * 4, ACL_FLOAT);
    float *x = blank(t->n * vectors * lanes, ACL_FLOAT);
    float *sums = blank(s.rows * vectors * lanes, ACL_FLOAT);
    for (int64_t i = 0; i < t->n * vectors * lanes; i++)
        x[i] = numbers[i / lanes * 4 + i % 4];
    KERNELS->entries(&s, x, vectors, sums);
    for (int64_t v = 1; v <= s.rows * vectors; v++)
        observe(sums + v * lanes - 4, ACL_FLOAT, 4);
}

static void expand(const struct trial *t)
{
    const struct xs_compact_stripe s = random_stripe(t);
    void *dense = blank(s.rows * s.words * 64, t->type);
    KERNELS->expand(&s, dense);
    observe(dense, t->type, s.rows * s.words * 64);
}

static const struct kernel_case cases[] = {
    CASE(compact, is_consistent, is_consistent),
    CASE(compact, are_finite, are_finite),
    CASE(compact, dots, dots),
    CASE(compact, entries, entries),
    CASE(compact, expand, expand),
};
const struct family compact_family = {FAMILY(compact, cases), .least = 1, .most = 130,
                                      .constant_bytes = sizeof(int64_t)};
