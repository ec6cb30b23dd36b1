/* The thresholds were fitted to bench/sddmm.c on Zen 3. */
#include "cpu/common/prefetch.h"

enum { BYTES_AHEAD = 6144, LEAST_AHEAD = 4, MOST_AHEAD = 32, LONG_ROW = 4 * XS_CACHE_LINE };

int xs_prefetch_for(const struct xs_rows *a, int64_t row_bytes, const struct xs_traits *traits)
{
    /* Over short rows the core runs far enough ahead by itself, unless they leave L3. */
    const double l3_share = 0.4 * (double)xs_usable_l3_bytes();
    const bool leaves_l3 = (double)a->cols * (double)row_bytes > l3_share;
    const bool wanted =
        row_bytes >= LONG_ROW ? traits->l2_misses >= 0.125 : leaves_l3 && traits->l2_misses >= 0.3;
    return wanted ? (int)xs_clamp(BYTES_AHEAD / row_bytes, LEAST_AHEAD, MOST_AHEAD) : 0;
}

int xs_guess_prefetch(const struct xs_rows *a, int64_t row_bytes)
{
    const struct xs_traits traits = xs_guess_traits(a, xs_room_for_rows(row_bytes));
    return xs_prefetch_for(a, row_bytes, &traits);
}
