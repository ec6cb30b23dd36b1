#include "runtime/partition.h"

#include <math.h>

void xs_share_sliced_k(struct xs_partition *p)
{
    p->kind = XISHU_SCHEDULE_SLICED_K;
    p->splits = 1;
    p->shares = p->wave = xs_tiles_of(p);
    p->slots_per_share = 0;
}

void xs_share_split_k(struct xs_partition *p, int64_t workers)
{
    p->kind = XISHU_SCHEDULE_SPLIT_K;
    p->splits = xs_min(xs_max(workers / xs_tiles_of(p), 2), p->steps);
    p->shares = xs_tiles_of(p) * p->splits;
    p->wave = xs_min(xs_max(workers / p->splits, 1) * p->splits, p->shares);
    p->slots_per_share = 1;
}

void xs_share_stream_k(struct xs_partition *p, int64_t workers)
{
    p->kind = XISHU_SCHEDULE_STREAM_K;
    p->shares = p->wave = xs_min(workers, xs_tiles_of(p) * p->steps);
    p->slots_per_share = 2; /* It may start inside one tile and end inside another. */
}

/* total * part / parts, without overflow. */
static int64_t portion(int64_t total, int64_t part, int64_t parts)
{
    if (part == 0 || part == parts)
        return part ? total : 0;
    __extension__ typedef __int128 wide;
    return (int64_t)((wide)total * part / parts);
}

static int64_t edge(int64_t length, int64_t unit, int64_t part, int64_t parts)
{
    if (part == 0 || part == parts)
        return part ? length : 0;
    return portion(xs_ceil_div(length, unit), part, parts) * unit;
}

struct xs_tile xs_tile_of(const struct xs_partition *p, int64_t tile)
{
    const int64_t r = tile / p->grid_cols, c = tile % p->grid_cols;
    const int64_t i = edge(p->m, p->row_unit, r, p->grid_rows);
    const int64_t j = edge(p->n, p->col_unit, c, p->grid_cols);
    return (struct xs_tile){i, j, edge(p->m, p->row_unit, r + 1, p->grid_rows) - i,
                            edge(p->n, p->col_unit, c + 1, p->grid_cols) - j};
}

/* The fraction of all the arithmetic that lies before an iteration. */
static double work_before(const struct xs_partition *p, int64_t iteration)
{
    const int64_t tile = iteration / p->steps;
    if (tile == xs_tiles_of(p))
        return 1;
    const struct xs_tile w = xs_tile_of(p, tile);
    const double depth = (double)(iteration % p->steps * p->step) / (double)xs_max(p->k, 1);
    const double area =
        (double)w.i * (double)p->n + (double)w.rows * ((double)w.j + (double)w.cols * depth);
    return area / ((double)p->m * (double)p->n);
}

/* Tiles differ a little in size, so Stream-K weighs their iterations. */
static int64_t stream_start(const struct xs_partition *p, int64_t share)
{
    const double wanted = (double)share / (double)p->shares;
    int64_t lo = 0, hi = xs_tiles_of(p) * p->steps;
    if (share == p->shares || p->even)
        return portion(hi, share, p->shares);
    while (lo < hi) {
        const int64_t middle = lo + (hi - lo) / 2;
        if (work_before(p, middle) < wanted)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

int64_t xs_share_start(const struct xs_partition *p, int64_t share)
{
    if (p->kind == XISHU_SCHEDULE_STREAM_K)
        return stream_start(p, share);
    return share / p->splits * p->steps + portion(p->steps, share % p->splits, p->splits);
}

double xs_longest_path(const struct xs_partition *p, int64_t workers)
{
    double elapsed = 0;
    for (int64_t first = 0; first < p->shares; first += p->wave) {
        const int64_t count = xs_min(p->wave, p->shares - first);
        const int64_t busy = xs_min(workers, count);
        double busiest = 0, done = work_before(p, xs_share_start(p, first));
        for (int64_t w = 1; w <= busy; w++) {
            const double before = done;
            done = work_before(p, xs_share_start(p, first + portion(count, w, busy)));
            busiest = fmax(busiest, done - before);
        }
        elapsed += busiest;
    }
    return elapsed;
}
