/* Finds the columns of a row of a sparse product: the union of the rows of B that it names. */
#ifndef XS_CPU_SPGEMM_KERNELS_COLUMN_SETS_H
#define XS_CPU_SPGEMM_KERNELS_COLUMN_SETS_H

#include <stdalign.h>

#include "cpu/spgemm/kernels/csr.h"
#include "runtime/cpu.h"

enum {
    XS_STRETCH_BITS = 512, /* A bitmap is made of stretches, each a whole number of any vector. */
    XS_STRETCH_WORDS = XS_STRETCH_BITS / 64,
    XS_STRETCH_BYTES = XS_STRETCH_BITS / 8,
    XS_LIST_SLACK = 64, /* Kernels may write this many columns past the end of a list. */
};

/* The well-filled rows of a matrix as bitmaps, so that a union takes them a vector at a time. */
struct xs_row_bitmaps {
    /* Row k has the stretches from spans[k].start to spans[k + 1].start, if any. */
    const struct xs_bitmap_span {
        uint32_t start;
        uint32_t first : 31; /* The stretch of a whole row that the first of them stands for. */
        uint32_t
            repeats : 1; /* It has the columns of the row before, and no stretches of its own. */
    } * spans;
    const uint64_t *words;
    int64_t bytes;
};

/* The stretches [lo, hi) of a bitmap, which is all zero between uses. */
struct xs_bitmap {
    uint64_t *words;
    int64_t lo, hi;
    uint8_t *summary; /* Working space: xs_summary_bytes. */
};

static inline int64_t xs_summary_bytes(int64_t stretches)
{
    return stretches * (XS_STRETCH_WORDS + 1) + (int64_t)3 * XS_STRETCH_BYTES;
}

struct xs_column_sets_kernels {
    /* Sets the bit of each column of row * b. `bitmaps` may have no spans. */
    void (*mark)(uint64_t *words, const struct xs_row *row, const struct xs_csr *b,
                 const struct xs_row_bitmaps *bitmaps);

    /* Sets the bit of each byte that is not zero, for whole stretches. */
    void (*mark_bytes)(uint64_t *words, const uint8_t *bytes, int64_t stretches);

    /* These count the set bits and clear them. The second lists them too, in order; `spare` is as
     * long as the list. */
    int64_t (*count_bits)(const struct xs_bitmap *bitmap);
    int64_t (*list_bits)(const struct xs_bitmap *bitmap, int32_t *list, int32_t *spare);

    /* Sets stamps[j] to `stamp`, which exceeds them all, for each column of row * b. Counts those
     * columns, and lists them in the order met unless `list` is NULL. */
    int64_t (*stamp)(uint32_t *stamps, uint32_t stamp, const struct xs_row *row,
                     const struct xs_csr *b, int32_t *list);

    /* Sorts a list without duplicates into `out`, and spoils it. */
    void (*sort)(int32_t *list, int64_t count, int32_t *out);
};

const struct xs_column_sets_kernels *xs_column_sets(enum xs_isa isa);

/* For xs_column_sets and the kernels alone. */
extern const struct xs_column_sets_kernels *const xs_column_sets_tables[XS_ISA_COUNT];
extern struct xs_bit_places {
    alignas(XS_CACHE_LINE) int32_t places[256][8]; /* The set bits of each byte. */
    uint8_t counts[256];
} xs_bit_places;

#endif
