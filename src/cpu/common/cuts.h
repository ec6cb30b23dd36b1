/* Cuts a pattern into parts of equal work without a table: a part finds its ends by bisection. */
#ifndef XS_CPU_COMMON_CUTS_H
#define XS_CPU_COMMON_CUTS_H

#include "cpu/common/kernels/row_range.h"
#include "formats/rows.h"
#include "runtime/settings.h"

/* An entry is one unit of work, and starting a row this many. */
enum { XS_ROW_WORK = 4 };

static inline int64_t xs_work_of(int64_t rows, int64_t entries)
{
    return entries + XS_ROW_WORK * rows;
}

/* The row that is under way, or about to start, once this much work is done. */
int64_t xs_row_at_work(const struct xs_rows *a, int64_t work);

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
