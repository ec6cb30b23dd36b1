/* One worker's room for one row of a product, in each of the ways that a row may be added up. */
#ifndef XS_CPU_SPGEMM_ACCUMULATOR_H
#define XS_CPU_SPGEMM_ACCUMULATOR_H

#include "cpu/spgemm/kernels/column_sets.h"
#include "cpu/spgemm/semiring/algebra.h"

enum xs_method {
    XS_MERGED, /* Walks sorted rows side by side. For a few rows of B. */
    XS_HASHED, /* A table the size of the row. */
    XS_DENSE,  /* Arrays as wide as B. */
};

/* What the rows of one pass need at most. */
struct xs_accumulator_shape {
    int64_t width;    /* Of the dense arrays; 0 for none. */
    int64_t longest;  /* Columns in a row. */
    int64_t hashed;   /* Columns in a hashed row. */
    int64_t sums;     /* Dense sums. */
    bool held_values; /* A row's values wait here, on their way to the output. */
};

struct xs_hash_entry {
    int32_t column, slot; /* Both -1 if it is empty. */
};

struct xs_accumulator {
    alignas(XS_CACHE_LINE) const struct xs_algebra *algebra;
    const struct xs_column_sets_kernels *sets;
    struct xs_accumulator_shape shape;
    int worker;

    /* Dense arrays are cleared at their first use, by the worker whose cache they will live in. */
    uint32_t *stamps, latest_stamp; /* Stamps only rise, so no row has to wipe its own. */
    struct xs_bitmap bitmap;
    void *sums;
    uint8_t *found; /* One for each column, and never cleared. */
    bool bitmap_is_clear, sums_are_clear;

    struct xs_hash_entry *table;
    int table_bits;

    int32_t *columns, *spare_columns;
    void *values, *spare_values; /* The spare ones have at least 16 bytes each. */
};

/* One for each worker, in this thread's scratch. NULL if memory ran out. */
struct xs_accumulator *xs_accumulators(const struct xs_algebra *algebra,
                                       struct xs_accumulator_shape shape, int64_t workers);

/* No stamp exceeds the result, and the next `count` numbers are the caller's. */
uint32_t xs_take_stamps(struct xs_accumulator *acc, int64_t count);

/* These are clear, and must be left so. */
struct xs_bitmap xs_take_bitmap(struct xs_accumulator *acc, int64_t lo_stretch, int64_t hi_stretch);
void *xs_take_sums(struct xs_accumulator *acc);

/* Empties the hash table, and sizes it for `count` columns. */
void xs_start_table(struct xs_accumulator *acc, int64_t count);

/* The column's entry, or the empty one where it belongs. */
INLINE struct xs_hash_entry *xs_probe(struct xs_hash_entry *table, int bits, int32_t column)
{
    uint64_t i = (uint64_t)column * 0x9E3779B97F4A7C15 >> (64 - bits);
    while ((table[i].column != column) & (table[i].column >= 0))
        i = (i + 1) & (((uint64_t)1 << bits) - 1);
    return &table[i];
}

static inline int64_t xs_stretches_for(int64_t columns)
{
    return xs_ceil_div(columns, XS_STRETCH_BITS);
}

/* `row` has more than k entries, with sums for values. The result keeps their order, and lies in
 * acc->spare_columns and acc->values, which may be the row's own. */
struct xs_row xs_keep_top(struct xs_accumulator *acc, struct xs_row row, int64_t k, bool smallest);

#endif
