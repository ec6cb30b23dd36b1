/* Finds the columns that neighbouring rows share, and cuts a chunk into the cheapest windows. */
#include <string.h>

#include "cpu/spmm/fill.h"

enum { MOST_ENTRIES = 1 << 14, END = INT32_MAX };

/* Entries count from the chunk's first. */
struct draft {
    struct xs_indices columns;
    int32_t rows, start[XS_CHUNK_MAX_ROWS + 1];
    int32_t shared[XS_CHUNK_MAX_ROWS];  /* The columns that a row has in common with the last. */
    uint8_t heights[XS_CHUNK_MAX_ROWS]; /* Of the window that would start at each row. */
    uint8_t masks[MOST_ENTRIES];        /* The rows that hold each column of each window. */
    int32_t ends[XS_CHUNK_MAX_ROWS];    /* Where among those the window at each row ends. */
};

static int32_t length_of(const struct draft *d, int32_t row)
{
    return d->start[row + 1] - d->start[row];
}

static int32_t count_shared(const struct draft *d, int32_t row)
{
    const int32_t middle = d->start[row], end = d->start[row + 1];
    int32_t p = d->start[row - 1], q = middle, shared = 0;
    if (middle - p == end - q &&
        memcmp(xs_indices_from(d->columns, p).data, xs_indices_from(d->columns, q).data,
               (size_t)((end - q) * xs_index_size(d->columns.wide))) == 0)
        return end - q;
    while (p < middle && q < end) {
        const int64_t above = xs_stored_index(d->columns, p), own = xs_stored_index(d->columns, q);
        shared += above == own;
        p += above <= own;
        q += own <= above;
    }
    return shared;
}

static double guess_cost(const struct draft *d, int32_t row, int height, bool keeps_order,
                         const struct xs_costs *costs)
{
    const int32_t entries = d->start[row + height] - d->start[row];
    int32_t columns = entries;
    for (int r = 1; r < height; r++)
        columns -= d->shared[row + r];
    /* Rows that are alike make one run. Each entry that is missing may start another. */
    const int64_t runs = xs_min(xs_min(columns, 1 + columns * height - entries),
                                keeps_order ? columns : (1 << height) - 1);
    return costs->window + costs->run * (double)runs + costs->column * columns +
           costs->entry_in_window * entries;
}

/* Sets the heights for the cheapest cut of the rows from each one on, and returns its cost. */
static double choose_heights(struct draft *d, bool keeps_order, const struct xs_costs *costs)
{
    double rest[XS_CHUNK_MAX_ROWS + 1];
    rest[d->rows] = 0;
    for (int32_t row = d->rows - 1; row >= 0; row--)
        for (int height = 1; height <= XS_WINDOW_HEIGHT && row + height <= d->rows; height++) {
            const double cost = guess_cost(d, row, height, keeps_order, costs) + rest[row + height];
            if (height == 1 || cost < rest[row]) {
                rest[row] = cost;
                d->heights[row] = (uint8_t)height;
            }
        }
    return rest[0];
}

/* Writes the masks of the window at `row`, and returns their number. Each row keeps its order, so
 * unsorted rows and duplicates only share less. */
static int32_t merge_rows(const struct draft *d, int32_t row, uint8_t *masks)
{
    const int height = d->heights[row];
    int32_t next[XS_WINDOW_HEIGHT] = {0}, end[XS_WINDOW_HEIGHT] = {0}, count = 0;
    bool alike = true;
    for (int r = 0; r < height; r++) {
        next[r] = d->start[row + r];
        end[r] = d->start[row + r + 1];
        alike &= r == 0 || (d->shared[row + r] == length_of(d, row) &&
                            d->shared[row + r] == length_of(d, row + r));
    }
    if (alike) {
        memset(masks, (1 << height) - 1, (size_t)length_of(d, row));
        return length_of(d, row);
    }
    for (;; count++) {
        int64_t col[XS_WINDOW_HEIGHT], least = END;
        unsigned mask = 0;
        UNROLL
        for (int r = 0; r < XS_WINDOW_HEIGHT; r++) {
            col[r] = next[r] < end[r] ? xs_index(d->columns, next[r]) : END;
            least = xs_min(least, col[r]);
        }
        if (least == END)
            return count;
        UNROLL
        for (int r = 0; r < XS_WINDOW_HEIGHT; r++) {
            mask |= (unsigned)(col[r] == least) << r;
            next[r] += col[r] == least;
        }
        masks[count] = (uint8_t)mask;
    }
}

struct census {
    int32_t windows, columns, runs;
    int32_t unforeseen; /* Runs of windows that differ from the one before. */
};

static struct census merge_windows(struct draft *d, bool keeps_order)
{
    struct census c = {0};
    for (int32_t row = 0, before = 0; row < d->rows; row += d->heights[row]) {
        uint8_t *masks = d->masks + c.columns;
        const int32_t count = merge_rows(d, row, masks);
        int32_t changes = 0;
        unsigned seen = 0;
        for (int32_t i = 0; i < count; i++) {
            changes += i == 0 || masks[i] != masks[i - 1];
            seen |= 1U << masks[i];
        }
        const int32_t runs = keeps_order ? changes : xs_count_bits(seen);
        if (keeps_order && (count != before || memcmp(masks, masks - before, (size_t)count) != 0))
            c.unforeseen += runs;
        c.windows++;
        c.runs += runs + count / XS_RUN_COLUMNS;
        d->ends[row] = c.columns += count;
        before = count;
    }
    return c;
}

struct writer {
    const struct xs_ordered_rows *a;
    const struct xs_spmm_plan *plan;
    int64_t entry_lo;
    int32_t *col;
    uint16_t *run;
};

static void write_runs(struct writer *w, unsigned mask, int32_t count)
{
    for (; count > 0; count -= XS_RUN_COLUMNS)
        *w->run++ = xs_window_run(mask, xs_min(count, XS_RUN_COLUMNS));
}

/* The window at `row` has the columns from `lo`. Unless it must keep their order, those with one
 * mask make one run. */
static void write_window(const struct draft *d, int32_t row, int32_t lo, struct writer *w)
{
    const bool keeps_order = w->plan->summary.keeps_order;
    const int32_t hi = d->ends[row];
    int32_t counts[XS_WINDOW_MASKS] = {0}, col_at[XS_WINDOW_MASKS] = {lo, lo},
            value_at[XS_WINDOW_MASKS] = {d->start[row], d->start[row]},
            next[XS_WINDOW_HEIGHT] = {0};
    for (int32_t i = lo, first = lo; i < hi; i++) {
        counts[d->masks[i]]++;
        if (keeps_order && (i + 1 == hi || d->masks[i + 1] != d->masks[i])) {
            write_runs(w, d->masks[i], i + 1 - first);
            first = i + 1;
        }
    }
    for (unsigned mask = 1; !keeps_order && mask < XS_WINDOW_MASKS; mask++) {
        col_at[mask] = col_at[mask - 1] + counts[mask - 1];
        value_at[mask] = value_at[mask - 1] + counts[mask - 1] * xs_count_bits(mask - 1);
        write_runs(w, mask, counts[mask]);
    }
    *w->run++ = xs_window_run(0, d->heights[row]);

    for (int r = 0; r < d->heights[row]; r++)
        next[r] = d->start[row + r];
    for (int32_t i = lo; i < hi; i++) {
        const unsigned mask = d->masks[i], group = keeps_order ? 0 : mask;
        w->col[col_at[group]++] = (int32_t)xs_index(d->columns, next[__builtin_ctz(mask)]);
        for (unsigned left = mask; left; left &= left - 1)
            xs_place_value(w->a, w->entry_lo + next[__builtin_ctz(left)]++, w->plan,
                           w->entry_lo + value_at[group]++);
    }
}

int32_t xs_fill_windows(const struct xs_ordered_rows *a, const struct xs_spmm_plan *plan,
                        int64_t index, const struct xs_costs *costs)
{
    const struct xs_chunk *chunk = &plan->chunks[index];
    const bool keeps_order = plan->summary.keeps_order,
               must_pay = plan->summary.strategy.windows == XS_WHERE_CHEAPER;
    const double in_rows = costs->row * chunk->rows + costs->entry_in_row * chunk->entries;
    struct draft d;
    if (chunk->slot >= 0 || chunk->entries == 0 || chunk->entries > MOST_ENTRIES)
        return 0;

    d.columns = xs_indices_from(a->rows.columns, chunk->entry_lo);
    d.rows = chunk->rows;
    for (int32_t row = 0; row <= d.rows; row++)
        d.start[row] = (int32_t)(xs_index(a->rows.offsets, chunk->row_lo + row) - chunk->entry_lo);
    for (int32_t row = 1; row < d.rows; row++)
        d.shared[row] = count_shared(&d, row);
    if (choose_heights(&d, keeps_order, costs) >= in_rows && must_pay)
        return 0;
    for (int32_t row = 0; !must_pay && row < d.rows; row++)
        d.heights[row] = (uint8_t)xs_min(XS_WINDOW_HEIGHT, d.rows - row);

    const struct census c = merge_windows(&d, keeps_order);
    const double cost = costs->window * c.windows + costs->run * c.runs +
                        costs->unforeseen_run * c.unforeseen + costs->column * c.columns +
                        costs->entry_in_window * chunk->entries;
    /* The runs take the room of the columns that are shared. */
    if ((must_pay && cost >= in_rows) || c.runs + c.windows > 2 * (chunk->entries - c.columns))
        return 0;

    int32_t *col = (int32_t *)plan->columns.data + chunk->entry_lo;
    struct writer w = {a, plan, chunk->entry_lo, col, (uint16_t *)(col + c.columns)};
    for (int32_t row = 0, lo = 0; row < d.rows; lo = d.ends[row], row += d.heights[row])
        write_window(&d, row, lo, &w);
    return c.columns;
}
