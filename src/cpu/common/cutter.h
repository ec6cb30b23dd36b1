/* The one row cutter. It cuts a matrix into chunks of about equal work, which threads share out.
 * An entry is one unit of work, and starting a row is a few more. */
#ifndef XS_CPU_COMMON_CUTTER_H
#define XS_CPU_COMMON_CUTTER_H

#include "cpu/common/kernels/row_range.h"
#include "formats/rows.h"
#include "runtime/settings.h"
#include "runtime/tuning.h"

/* The work of the rows before `row`, which never falls. */
typedef int64_t xs_work_before(const void *matrix, int64_t row);

/* The last row in [lo, hi] that has no more than `work` before it; or else lo. */
INLINE int64_t xs_row_at_work(xs_work_before *before, const void *matrix, int64_t lo, int64_t hi,
                              int64_t work)
{
    for (int64_t trial = hi; lo < hi; trial = lo + (hi - lo + 1) / 2) {
        if (before(matrix, trial) <= work)
            lo = trial;
        else
            hi = trial - 1;
    }
    return lo;
}

/* ---- In turn, for a table ---- */

/* Whole rows, or a piece of one row that is too long for a chunk. */
struct xs_chunk {
    int64_t row_lo, entry_lo;
    int32_t rows, entries;
    int64_t slot; /* A piece's row of partial sums; -1 for whole rows. */
};

/* Where rows are split the cuts decide the order of a sum, so `longest_whole` must follow neither
 * the threads nor the plan. */
struct xs_cutter {
    int64_t work, row_work;
    int64_t most_rows,
        unit;              /* A chunk has a multiple of `unit` rows, or half as many, if it can. */
    int64_t longest_whole; /* A longer row is split into pieces of no more. */
    int64_t row, entry, block, slots; /* How far it has come. These start at 0. */
};

/* Without a plan, CSC and COO add each entry to its row in turn. So their plans split no row. */
static inline int64_t xs_longest_whole_row(const struct xs_sparse *a, int64_t usual)
{
    return a->format == XISHU_FORMAT_CSC || a->format == XISHU_FORMAT_COO ? 1 << 29 : usual;
}

/* False at the end. */
bool xs_next_chunk(struct xs_cutter *cutter, const struct xs_rows *a, struct xs_chunk *chunk);

/* The same for the kernels that read BSR, bitmap, ELL or DIA as it is stored. No row is split, so a
 * chunk may have more work, which `entries` gives; and entry_lo counts only bitmap's values. */
bool xs_next_stored_chunk(struct xs_cutter *cutter, const struct xs_sparse *a,
                          struct xs_chunk *chunk);

/* ---- On the spot: each range of whole rows finds its own ends ---- */

static inline int64_t xs_work_of(int64_t rows, int64_t entries)
{
    return entries + XS_RANGE_ROW_WORK * rows;
}

/* The row that is under way, or about to start, once this much of xs_work_of is done. */
int64_t xs_range_start(const struct xs_rows *a, int64_t work);

typedef void xs_rows_task(const void *context, const struct xs_row_range *range);

/* Shares whole rows out among threads. A unit of work touches `bytes` of a dense operand. */
void xs_for_row_ranges(const struct xs_rows *a, double bytes, int threads, xs_rows_task *task,
                       const void *context);

/* The instruction set for rows of this many bytes of sums. */
static inline enum xs_isa xs_isa_for_rows(int64_t bytes)
{
    const enum xs_isa isa = xs_isa();
    return isa == XS_ISA_AVX512 && bytes < XS_CACHE_LINE ? XS_ISA_AVX2 : isa;
}

#endif
