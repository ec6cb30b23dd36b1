/* Finds the columns that neighbouring rows share, and cuts a chunk into the cheapest windows. */
#include <string.h>

#include "cpu/spmm/fill.h"

enum { HASH_BITS = 13, NONE = -1 };

/* Entries of one column form a chain down the chunk's rows. Entries count from the chunk's first.
 */
struct chains {
    int32_t latest[1 << HASH_BITS]; /* The last entry seen with each hash. */
    /* How many entries of a row have their predecessor at most this many rows up. */
    int32_t shared[XS_CHUNK_MAX_ROWS][XS_WINDOW_HEIGHT];
    int32_t start[XS_CHUNK_MAX_ROWS + 1];
    struct link {
        int32_t col, next;
        int16_t row;
        uint8_t gap;  /* Rows up to the predecessor; XS_WINDOW_HEIGHT if there is none that near. */
        uint8_t mask; /* For the first of a window's entries in a chain: the rows that have one. */
    } links[];
};

int64_t xs_fill_scratch_bytes(const struct xs_spmm_plan *plan)
{
    const int64_t bytes =
        (int64_t)(sizeof(struct chains) + plan->summary.counts.most_entries * sizeof(struct link));
    return plan->summary.strategy.windows ? xs_round_up(bytes, XS_CACHE_LINE) : 0;
}

/* A collision or a duplicate only breaks a chain, which costs a load of B and nothing else. */
static void link_entries(const struct xs_rows *a, const struct xs_chunk *chunk, struct chains *c)
{
    const struct xs_indices columns = xs_indices_from(a->columns, chunk->entry_lo);
    memset(c->latest, NONE, sizeof c->latest);
    for (int32_t row = 0; row <= chunk->rows; row++)
        c->start[row] = (int32_t)(xs_index(a->offsets, chunk->row_lo + row) - chunk->entry_lo);

    for (int32_t row = 0; row < chunk->rows; row++) {
        int32_t by_gap[XS_WINDOW_HEIGHT + 1] = {0};
        for (int32_t e = c->start[row]; e < c->start[row + 1]; e++) {
            const int32_t col = (int32_t)xs_index(columns, e);
            int32_t *latest = &c->latest[(uint32_t)col * 0x9E3779B1U >> (32 - HASH_BITS)];
            c->links[e] = (struct link){col, NONE, (int16_t)row, XS_WINDOW_HEIGHT, 0};

            struct link *before = &c->links[*latest == NONE ? e : *latest];
            const int gap = row - before->row;
            const bool linked = (before->col == col) & (gap > 0) & (gap < XS_WINDOW_HEIGHT);
            before->next = linked ? e : before->next;
            c->links[e].gap = (uint8_t)(linked ? gap : XS_WINDOW_HEIGHT);
            by_gap[c->links[e].gap]++;
            *latest = e;
        }
        c->shared[row][0] = 0;
        for (int gap = 1; gap < XS_WINDOW_HEIGHT; gap++)
            c->shared[row][gap] = c->shared[row][gap - 1] + by_gap[gap];
    }
}

static double window_cost(const struct chains *c, int32_t row, int height,
                          const struct xs_costs *costs)
{
    const int32_t entries = c->start[row + height] - c->start[row];
    int32_t columns = entries;
    for (int r = 1; r < height; r++)
        columns -= c->shared[row + r][r];
    /* Rows that are alike make one group. Each entry that is missing may start another. */
    const int64_t groups =
        xs_min(xs_min(columns, 1 + columns * height - entries), (1 << height) - 1);
    return costs->window + costs->group * (double)groups + costs->column * columns +
           costs->entry_in_window * entries;
}

/* Sets heights[row] for the cheapest cut of the rows from each `row` on, and returns its cost. */
static double choose_heights(const struct chains *c, int32_t rows, const struct xs_costs *costs,
                             uint8_t *heights)
{
    double rest[XS_CHUNK_MAX_ROWS + 1];
    rest[rows] = 0;
    for (int32_t row = rows - 1; row >= 0; row--)
        for (int height = 1; height <= XS_WINDOW_HEIGHT && row + height <= rows; height++) {
            const double cost = window_cost(c, row, height, costs) + rest[row + height];
            if (height == 1 || cost < rest[row]) {
                rest[row] = cost;
                heights[row] = (uint8_t)height;
            }
        }
    return rest[0];
}

struct writer {
    const struct xs_rows *a;
    int64_t entry_lo;
    int32_t *col, *source;
};

static struct xs_row_window write_window(struct chains *c, int32_t row, int height,
                                         struct writer *w)
{
    const int32_t lo = c->start[row], hi = c->start[row + height];
    struct xs_row_window window = {.height = (uint16_t)height};
    int32_t *col[XS_WINDOW_MASKS], *source[XS_WINDOW_MASKS], counts[XS_WINDOW_MASKS] = {0};

    /* Backwards, each entry takes over the mask of the next in its chain. */
    for (int32_t e = hi - 1; e >= lo; e--) {
        struct link *link = &c->links[e],
                    *next = (uint32_t)link->next < (uint32_t)hi ? &c->links[link->next] : link;
        const uint8_t mask = (uint8_t)(next->mask | 1 << (link->row - row));
        next->mask = 0;
        link->mask = mask;
    }
    for (int32_t e = lo; e < hi; e++)
        counts[c->links[e].mask]++;
    for (int mask = 1; mask < XS_WINDOW_MASKS; mask++) {
        window.columns[mask - 1] = (uint16_t)counts[mask];
        col[mask] = w->col;
        source[mask] = w->source;
        w->col += counts[mask];
        w->source += counts[mask] * (int64_t)__builtin_popcount((unsigned)mask);
    }
    for (int32_t e = lo; e < hi; e++) {
        const int mask = c->links[e].mask;
        if (!mask)
            continue;
        *col[mask]++ = c->links[e].col;
        for (int32_t member = e; (uint32_t)member < (uint32_t)hi; member = c->links[member].next)
            *source[mask]++ = (int32_t)xs_source_of(w->a, w->entry_lo + member);
    }
    return window;
}

int32_t xs_fill_windows(const struct xs_rows *a, const struct xs_spmm_plan *plan, int64_t index,
                        const struct xs_costs *costs, void *scratch)
{
    const struct xs_chunk *chunk = &plan->chunks[index];
    struct chains *c = scratch;
    uint8_t heights[XS_CHUNK_MAX_ROWS];
    if (chunk->slot >= 0 || chunk->entries == 0 || chunk->entries > UINT16_MAX)
        return 0;

    link_entries(a, chunk, c);
    const double cost = choose_heights(c, chunk->rows, costs, heights);
    if (plan->summary.strategy.windows == XS_WHERE_CHEAPER &&
        cost >= costs->row * chunk->rows + costs->entry_in_row * chunk->entries)
        return 0;
    int32_t count = 0;
    for (int32_t row = 0; row < chunk->rows; row += heights[row])
        count++;
    if (count * (int64_t)(sizeof(struct xs_row_window) / sizeof(int32_t)) >
        3 * chunk->rows + 4 + chunk->entries)
        return 0;

    struct xs_row_window *windows = (struct xs_row_window *)xs_plan_tables(plan, index);
    struct writer w = {a, chunk->entry_lo, (int32_t *)plan->columns.data + chunk->entry_lo,
                       (int32_t *)plan->source.data + chunk->entry_lo};
    for (int32_t row = 0; row < chunk->rows; row += heights[row])
        *windows++ = write_window(c, row, heights[row], &w);
    return count;
}
