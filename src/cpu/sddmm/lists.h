/* SDDMM's plan: a pattern's entries as lists of quads and singles, in chunks of equal work. A chunk
 * may start or end inside a row, since entries do not depend on one another. */
#ifndef XS_CPU_SDDMM_LISTS_H
#define XS_CPU_SDDMM_LISTS_H

#include "cpu/sddmm/kernels/sddmm.h"
#include "formats/rows.h"

/* Flat, so that it can lie in a caller's buffer. */
struct xs_sddmm_lists;

/* Lists hold columns, and any positions that are not in order, in 32 bits. */
static inline bool xs_can_list(const struct xs_rows *a)
{
    return a->cols <= UINT32_MAX && !(a->source.data && a->source.wide);
}

int64_t xs_sddmm_lists_bytes(int64_t rows, int64_t nnz);

/* The order suits operands whose rows have `row_bytes`. It changes no bit of a result. */
xishu_status xs_sddmm_write_lists(const struct xs_rows *a, int64_t row_bytes, int threads,
                                  struct xs_sddmm_lists *lists);

int64_t xs_sddmm_lists_used(const struct xs_sddmm_lists *lists);

typedef void xs_list_task(const void *context, const struct xs_sddmm_list *list);

/* Shares the lists out among threads. If `lists` is NULL, it makes short ones as it goes. */
void xs_for_each_list(const struct xs_rows *a, const struct xs_sddmm_lists *lists,
                      int64_t row_bytes, int threads, xs_list_task *task, const void *context);

#endif
