#include "cpu/common/prefetch.h"
#include "runtime/tuning.h"

enum { LEAST_AHEAD = 4, MOST_AHEAD = 32, LONG_ROW = 4 * XS_CACHE_LINE };

int xs_prefetch_for(const struct xs_rows *a, int64_t row_bytes, const struct xs_traits *traits)
{
    /* Over short rows the core runs far enough ahead by itself, unless they leave L3. */
    const double l3_share = XS_L3_SHARE_OF_ROWS * (double)xs_usable_l3_bytes();
    const bool leaves_l3 = (double)a->cols * (double)row_bytes > l3_share;
    const bool wanted = row_bytes >= LONG_ROW
                            ? traits->l2_misses >= XS_MISSES_FOR_LONG_ROWS
                            : leaves_l3 && traits->l2_misses >= XS_MISSES_FOR_SHORT_ROWS;
    return wanted ? (int)xs_clamp(XS_BYTES_AHEAD / row_bytes, LEAST_AHEAD, MOST_AHEAD) : 0;
}

int xs_guess_prefetch(const struct xs_rows *a, int64_t row_bytes)
{
    const struct xs_traits traits = xs_guess_traits(a, xs_room_for_rows(row_bytes));
    return xs_prefetch_for(a, row_bytes, &traits);
}
