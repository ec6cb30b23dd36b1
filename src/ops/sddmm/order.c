/* The thresholds were fitted to bench/sddmm.c on Zen 3. */
#include "ops/sddmm/order.h"

#include "kernels/sddmm.h"
#include "ops/spmm/locality.h"

enum { PREFETCH_BYTES = 6144, MOST_PREFETCH = 32 };

/* x and the lists take a quarter of each cache. */
static struct xs_cache_room room_for_y(int64_t row_bytes)
{
    const int64_t bytes = xs_max(8, row_bytes);
    return (struct xs_cache_room){xs_max(1, xs_cpu()->l1_bytes * 3 / 4 / bytes),
                                  xs_max(1, xs_cpu()->l2_bytes * 3 / 4 / bytes)};
}

static int prefetch_for(const struct xs_rows *a, int64_t row_bytes, const struct xs_traits *traits)
{
    /* Over short rows the core runs far enough ahead by itself, unless y leaves L3. */
    const bool leaves_l3 =
        (double)a->cols * (double)row_bytes >= 0.4 * (double)xs_min(xs_cpu()->l3_bytes, 32 << 20);
    const bool wanted = row_bytes >= 4 * (int64_t)XS_CACHE_LINE
                            ? traits->l2_misses >= 0.125
                            : leaves_l3 && traits->l2_misses >= 0.3;
    return wanted ? (int)xs_clamp(PREFETCH_BYTES / row_bytes, XS_QUAD, MOST_PREFETCH) : 0;
}

xishu_status xs_choose_sddmm_order(const struct xs_rows *a, int64_t row_bytes,
                                   struct xs_sddmm_order *out)
{
    struct xs_traits traits;
    XS_TRY(xs_measure(a, room_for_y(row_bytes), &traits));

    /* In a matrix this full, a window meets most rows of y more than once. */
    const bool full = (double)a->nnz >= 0.02 * (double)a->rows * (double)a->cols;
    *out = (struct xs_sddmm_order){.prefetch = full ? 0 : prefetch_for(a, row_bytes, &traits)};

    /* A band that L1 already holds is better left in order, which the processor can foresee. */
    if (!out->prefetch && traits.l1_misses >= 0.5)
        out->window_rows = xs_max(XS_QUAD, xs_cpu()->l1_bytes / xs_max(1, row_bytes));
    return XISHU_OK;
}

struct xs_sddmm_order xs_guess_sddmm_order(const struct xs_rows *a, int64_t row_bytes)
{
    const struct xs_traits traits = xs_guess_traits(a, room_for_y(row_bytes));
    return (struct xs_sddmm_order){.prefetch = prefetch_for(a, row_bytes, &traits)};
}
