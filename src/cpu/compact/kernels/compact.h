/* Products with rows whose columns are bits. Sums are fp32. */
#ifndef XS_CPU_COMPACT_KERNELS_COMPACT_H
#define XS_CPU_COMPACT_KERNELS_COMPACT_H

#include "runtime/cpu.h"
#include "runtime/types.h"

enum {
    XS_COMPACT_ROWS = 48,      /* Of a stripe: whole tiles of GEMM, and whole vectors. */
    XS_COMPACT_DOT_TOKENS = 8, /* The most that `dots` takes. */
    XS_COMPACT_VECTORS = 7,    /* The most that `entries` takes. 64 rows of them fit in L1. */
    XS_COMPACT_OVERREAD = 64,  /* Bytes past a stripe's values that may be read. */
};

/* Up to XS_COMPACT_ROWS rows of `words` 64-bit words each. */
struct xs_compact_stripe {
    int64_t rows, words;
    const uint8_t *bits;
    const int32_t *offsets;
    const void *values; /* From offsets[0] on. */
};

struct xs_compact_kernels {
    int64_t lanes;

    /* Whether each row has as many bits as its offsets say, and none past `cols`. */
    bool (*is_consistent)(const struct xs_compact_stripe *s, int64_t cols);

    /* Of whole vectors of sums. */
    bool (*are_finite)(const float *sums, int64_t count);

    /* sums[t][i] = row i . x[t], which are XS_COMPACT_ROWS and 64 * words long. It multiplies the
     * empty places too. x has zeros up to a power of two of tokens. */
    void (*dots)(const struct xs_compact_stripe *s, const float *x, int64_t tokens, float *sums);

    /* sums[i] = the sum of value * x[j] over row i's entries. Both have rows of `vectors`. */
    void (*entries)(const struct xs_compact_stripe *s, const float *x, int64_t vectors,
                    float *sums);

    /* Writes the rows out, with 64 * words values each. */
    void (*expand)(const struct xs_compact_stripe *s, void *dense);
};

extern const struct xs_compact_kernels *const xs_compact_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

#endif
