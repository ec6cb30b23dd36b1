/* Checks each kernel alone.
 *
 * A case makes random operands, calls one entry of the table that it is given, and says what came
 * out. The harness runs it from the same seed on the portable table and on each other one, and
 * compares. So a case draws the same numbers whatever the table, even if it lays them out by the
 * length of a vector. Operands are small integers, and results equal unless the case allows
 * rounding. */
#ifndef TESTS_KERNELS_HARNESS_H
#define TESTS_KERNELS_HARNESS_H

#include "formats/indices.h"
#include "runtime/types.h"
#include "support/samples.h"

struct trial {
    const void *table; /* Of its kernels, only the one on trial is set. */
    enum xs_isa isa;
    bool variant; /* The table is of the family's second build. */
    int kind;     /* Its semiring, in a family that has kinds. */
    aclDataType type, sum;
    int64_t n; /* The width or count that the harness sweeps. */
};

struct kernel_case {
    const char *name;
    size_t offset;
    void (*run)(const struct trial *t);
};

/* The tables of one xishu_add_kernels. */
struct family {
    const char *name;
    const void *tables;
    size_t table_count, table_bytes;
    const struct kernel_case *cases;
    size_t case_count;
    int64_t least, most;   /* Of n. */
    size_t constant_bytes; /* What a table holds before its first kernel. */
    int kinds;             /* If not 0, `tables` is by semiring, and all are portable. */
    bool portable_only;    /* With nothing to compare, its cases must say what they expect. */
    const struct family *variant_of;
    bool (*variant_runs)(void);
};

#define CASE(family, entry, run)                                                                   \
    {                                                                                              \
#entry, offsetof(struct xs_##family##_kernels, entry), run                                 \
    }
#define TABLES(family, kernels, list)                                                              \
    .name = #family, .tables = xs_##family##_tables,                                               \
    .table_count = sizeof xs_##family##_tables / (sizeof(void *)),                                 \
    .table_bytes = sizeof(struct xs_##kernels##_kernels), .cases = (list),                         \
    .case_count = COUNT_OF(list)
#define FAMILY(family, list) TABLES(family, family, list)

/* Compares with what the portable kernel gave. Observe a whole array, padding too. */
void observe(const void *array, aclDataType type, int64_t count);
void observe_count(int64_t count);

/* What is observed from here on may differ by a few roundings in this type. */
void allow_rounding(aclDataType type);

/* Compares with a plain loop's answer. */
void expect(double complex found, double complex wanted);

/* ---- Operands ---- */

bool coin(void);
int64_t vector_bytes(const struct trial *t);

/* All bits set, which is NaN: for an output that must not be read. */
void *blank(int64_t count, aclDataType type);

/* The values from the first element of a matrix to the last. */
int64_t extent(int64_t rows, int64_t cols, int64_t ld);

int64_t *random_indices(int64_t count, int64_t limit);
int32_t *narrowed(const int64_t *from, int64_t count);
uint64_t random_mask(int64_t bits);

/* A copy in a random width and base. */
struct xs_indices stored(const int64_t *from, int64_t count);

/* beta is 0 half of the time. */
struct xs_scaling random_scaling(aclDataType sum);

/* Blank if the scaling does not read it. */
void *output_for(const struct xs_scaling *scaling, int64_t count, aclDataType type);

/* For the list of families in test_kernels.c. */
void check_family(const struct family *family);
void report_unfinished_trial(void);

#endif
