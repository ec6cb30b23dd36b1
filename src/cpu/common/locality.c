#include "cpu/common/locality.h"

#include <stdlib.h>

#include "runtime/memory.h"
#include "runtime/tuning.h"

/* The other operands take a quarter of each cache. */
struct xs_cache_room xs_room_for_rows(int64_t row_bytes)
{
    const int64_t bytes = xs_max(8, row_bytes);
    return (struct xs_cache_room){xs_max(1, xs_cpu()->l1_bytes * 3 / 4 / bytes),
                                  xs_max(1, xs_cpu()->l2_bytes * 3 / 4 / bytes)};
}

int64_t xs_usable_l3_bytes(void)
{
    return xs_min(xs_cpu()->l3_bytes, 32 << 20);
}

/* A cache is modelled by a clock that ticks at each miss: a row of B is still there if fewer
 * misses than the cache has room for have come since it was fetched. */
struct last_use {
    uint32_t l1, l2;
    uint32_t window; /* Counting from 1. */
};

enum { STRETCHES = 8, STRETCH_ENTRIES = 1 << 14 };

xishu_status xs_measure(const struct xs_rows *a, struct xs_cache_room room,
                        struct xs_traits *traits)
{
    /* Columns share a place when there are far more of them than entries. */
    int64_t places = 64;
    const int64_t stretch = xs_max(STRETCH_ENTRIES, room.l2);
    while (places < xs_min(a->cols, 2 * xs_min(a->nnz, STRETCHES * stretch)))
        places *= 2;
    struct last_use *uses = xs_alloc_zeroed(places, sizeof *uses);
    if (!uses)
        return XISHU_ERROR_MEMORY;

    const uint32_t l1_room = (uint32_t)room.l1, l2_room = (uint32_t)room.l2;
    const struct xs_indices columns = a->columns;
    int64_t l1_clock = l1_room, l2_clock = l2_room, reads = 0, shared = 0, longest = 0;
    bool sorted = true;
    for (int64_t i = 0, p = 0, next_start = 0, stop = 0; i < a->rows; i++) {
        const int64_t end = xs_index(a->offsets, i + 1);
        const uint32_t window = (uint32_t)(i / XS_SHARING_ROWS + 1);
        longest = xs_max(longest, end - p);
        if (p >= next_start) {
            stop = p + stretch;
            next_start = p + xs_max(stretch, a->nnz / STRETCHES);
        }
        p = p < stop ? p : end;
        reads += end - p;
        for (int64_t previous = 0; p < end; p++) {
            const int64_t col = xs_index(columns, p);
            struct last_use *use = &uses[col & (places - 1)];
            sorted &= col >= previous;
            previous = col;
            shared += use->window == window;
            const bool l1_miss = (uint32_t)l1_clock - use->l1 >= l1_room,
                       l2_miss = (uint32_t)l2_clock - use->l2 >= l2_room;
            l1_clock += l1_miss;
            l2_clock += l2_miss;
            /* Masks, since a branch here could not be foreseen. */
            use->l1 += ((uint32_t)l1_clock - use->l1) & -(uint32_t)l1_miss;
            use->l2 += ((uint32_t)l2_clock - use->l2) & -(uint32_t)l2_miss;
            use->window = window;
        }
    }
    xs_free(uses);
    const double each = 1 / (double)xs_max(reads, 1);
    *traits = (struct xs_traits){a->nnz,
                                 longest,
                                 sorted,
                                 (double)shared * each,
                                 (double)(l1_clock - l1_room) * each,
                                 (double)(l2_clock - l2_room) * each,
                                 -1};
    return XISHU_OK;
}

struct xs_traits xs_guess_traits(const struct xs_rows *a, struct xs_cache_room room)
{
    enum { SAMPLES = 16 };
    struct xs_traits traits = {.entries = a->nnz};
    int pairs = 0, scattered = 0;
    if (a->cols <= room.l1 || a->rows < (int64_t)SAMPLES * 4)
        return traits;

    /* In a banded matrix, neighbouring rows end close together. */
    for (int64_t i = 1; i < a->rows; i += a->rows / SAMPLES) {
        if (xs_row_length(a, i - 1) == 0 || xs_row_length(a, i) == 0)
            continue;
        const int64_t above = xs_index(a->columns, xs_index(a->offsets, i) - 1),
                      own = xs_index(a->columns, xs_index(a->offsets, i + 1) - 1);
        scattered += llabs(own - above) > 8;
        pairs++;
    }
    if (2 * scattered >= pairs) {
        traits.l1_misses = 1 - (double)room.l1 / (double)a->cols;
        traits.l2_misses = a->cols > room.l2 ? 1 - (double)room.l2 / (double)a->cols : 0;
    }
    return traits;
}

/* ---- Prefetching ---- */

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
