/* SpMM over rows, windows and slices of rows, and blocks. */
#include "cpu/spmm/kernels/spmm.h"

#include "cpu/spmm/kernels/blocks.h"
#include "cpu/spmm/kernels/slices.h"
#include "kernels/harness.h"

#define KERNELS ((const struct xs_spmm_kernels *)t->table)
#define SLICE_KERNELS ((const struct xs_spmm_slice_kernels *)t->table)
#define BLOCK_KERNELS ((const struct xs_bsr_spmm_kernels *)t->table)

enum { ROWS = 9, COLS = 7 };

static aclDataType type_of_output(const struct trial *t, const struct xs_spmm_panel *x)
{
    return x->store == XS_STORE_SUMS ? t->sum : result_type(t->type);
}

static struct xs_spmm_panel random_panel(const struct trial *t)
{
    struct xs_spmm_panel x = {.n = t->n, .ldb = t->n + coin(), .ld_out = t->n};
    x.b = small_numbers(extent(COLS, t->n, x.ldb), t->type);
    x.prefetch = coin() ? 8 : 0;
    x.prefetch_out = coin();
    x.store = coin() ? XS_STORE_SUMS : XS_STORE_SCALED;
    if (x.store == XS_STORE_SCALED)
        x.scaling = random_scaling(t->sum);
    if (x.store == XS_STORE_SCALED && !x.scaling.beta.i64 && t->n % 32 == 0)
        x.store = XS_STORE_STREAMED;
    else
        x.ld_out += coin();
    x.out = output_for(&x.scaling, extent(ROWS, t->n, x.ld_out), type_of_output(t, &x));
    return x;
}

static void observe_panel(const struct trial *t, const struct xs_spmm_panel *x)
{
    observe(x->out, type_of_output(t, x), extent(ROWS, t->n, x->ld_out));
}

static void *columns_for(const struct xs_spmm_panel *x, int64_t count, bool wide)
{
    count += x->prefetch ? XS_PREFETCH_REACH : 0;
    return index_array(random_indices(count, COLS), count, wide, 0);
}

/* They go to the output in reverse. */
static struct xs_spmm_rows random_rows(const struct trial *t, const struct xs_spmm_panel *x,
                                       bool wide, bool sorted)
{
    int32_t *start = buffer(ROWS + 1, 4), *val_start = buffer(ROWS, 4), *target = buffer(ROWS, 4);
    const bool in_order = coin();
    for (int64_t i = 0, length = 11; i < ROWS; i++) {
        length = sorted ? greater(length - 3 * (int64_t)coin(), 0) : random_between(i == 0, 11);
        start[i + 1] = start[i] + (int32_t)length;
        target[i] = (int32_t)(ROWS - 1 - i);
    }
    for (int i = 0; i < ROWS; i++)
        val_start[i] = start[ROWS] - start[i + 1];
    struct xs_spmm_rows a = {.count = ROWS,
                             .start = start,
                             .wide_columns = wide,
                             .alike = coin(),
                             .one_value = random_between(0, 2) == 0,
                             .val_start = in_order ? start : val_start,
                             .target = target};
    a.col = columns_for(x, start[ROWS], wide);
    a.val = small_numbers(start[ROWS] + 1, t->type);
    return a;
}

static void rows(const struct trial *t)
{
    struct xs_spmm_panel x = random_panel(t);
    const struct xs_spmm_rows a = random_rows(t, &x, false, coin());
    if (random_between(0, 3) == 0) {
        x.earlier = small_numbers(ROWS * t->n, t->sum);
        x.ld_earlier = t->n;
    }
    KERNELS->rows(&a, &x);
    observe_panel(t, &x);
}

static void wide_rows(const struct trial *t)
{
    const struct xs_spmm_panel x = random_panel(t);
    const struct xs_spmm_rows a = random_rows(t, &x, coin(), coin());
    KERNELS->wide_rows(&a, &x);
    observe_panel(t, &x);
}

static void compensated(const struct trial *t)
{
    struct xs_spmm_panel x = random_panel(t);
    const struct xs_spmm_rows a = random_rows(t, &x, coin(), coin());
    const int64_t errors = x.store == XS_STORE_SUMS ? extent(ROWS, t->n, x.ld_out) : 0;
    x.errors = blank(errors, t->sum);
    ((float *)a.val)[0] = 0x1p26F; /* So that something is lost. */
    KERNELS->compensated(&a, &x);
    allow_rounding(t->type);
    observe_panel(t, &x);
    observe(x.errors, t->sum, errors);
}

static void windows(const struct trial *t)
{
    const struct xs_spmm_panel x = random_panel(t);
    uint16_t runs[ROWS * (XS_WINDOW_MASKS + 1)];
    struct xs_spmm_windows a = {.rows = ROWS};
    int64_t count = 0, columns = 0, values = 0;
    for (int64_t row = 0, height; row < ROWS; row += height) {
        height =
            lesser(random_between(1, XS_WINDOW_HEIGHT + 1), lesser(XS_WINDOW_HEIGHT, ROWS - row));
        for (int64_t left = random_between(row == 0, XS_WINDOW_MASKS); left > 0; left--) {
            const int64_t mask = random_between(1, (1 << height) - 1), run = random_between(1, 3);
            runs[count++] = xs_window_run((unsigned)mask, run);
            columns += run;
            values += run * __builtin_popcount((unsigned)mask);
        }
        runs[count++] = xs_window_run(0, height);
    }
    a.runs = buffer_of(runs, count, sizeof *runs);
    a.col = columns_for(&x, columns, false);
    a.val = small_numbers(values, t->type);
    KERNELS->windows(&a, &x);
    observe_panel(t, &x);
}

static bool has_vnni(void)
{
    return xs_cpu()->avx512_vnni;
}

static const struct kernel_case cases[] = {
    CASE(spmm, rows, rows),
    CASE(spmm, wide_rows, wide_rows),
    CASE(spmm, compensated, compensated),
    CASE(spmm, windows, windows),
};
#define SPMM_SWEEP .least = 1, .most = 532, .constant_bytes = offsetof(struct xs_spmm_kernels, rows)
const struct family spmm_family = {FAMILY(spmm, cases), SPMM_SWEEP};
const struct family spmm_vnni_family = {TABLES(spmm_vnni, spmm, cases), SPMM_SWEEP,
                                        .variant_of = &spmm_family, .variant_runs = has_vnni};

/* ---- Slices ---- */

static void slices(const struct trial *t)
{
    struct xs_spmm_panel x = random_panel(t);
    struct xs_spmm_rows a = random_rows(t, &x, false, true);
    a.count -= ROWS % XS_SLICE_HEIGHT;
    a.one_value &= a.val_start != a.start;
    if (random_between(0, 3) == 0) {
        x.earlier = small_numbers(ROWS * t->n, t->sum);
        x.ld_earlier = t->n;
    }
    /* A B that may be tall takes other loops. */
    SLICE_KERNELS->slices(&a, random_between(0, 3) ? COLS : INT32_MAX, &x);
    observe_panel(t, &x);
}

static const struct kernel_case slice_cases[] = {CASE(spmm_slice, slices, slices)};
const struct family spmm_slice_family = {FAMILY(spmm_slice, slice_cases), .least = 1, .most = 276};

/* ---- Blocks ---- */

static struct xs_block_line random_line(int64_t rows, int64_t block_cols, int64_t most_blocks)
{
    struct xs_block_line a = {.rows = rows,
                              .count = random_between(0, most_blocks),
                              .cols = 3 * block_cols,
                              .block_cols = block_cols,
                              .block_area = rows * block_cols};
    a.columns = stored(random_indices(a.count, 3), a.count);
    return a;
}

static struct xs_block_panel panel_for(const struct trial *t, const struct xs_block_line *a)
{
    struct xs_block_panel x = {.n = t->n, .ldb = t->n + coin(), .ld_sums = t->n + 1};
    x.depth = random_between(1, 20);
    x.b = small_numbers(extent(a->cols, t->n, x.ldb), t->type);
    x.sums = blank(extent(a->rows, t->n, x.ld_sums), t->sum);
    return x;
}

static void bsr(const struct trial *t)
{
    const bool four_by_four = random_between(0, 2) == 0, by_rows = four_by_four || coin();
    const int64_t rows = four_by_four ? 4 : random_between(1, 11);
    struct xs_block_line a = random_line(rows, four_by_four ? 4 : random_between(1, 5), 5);
    a.cols -= four_by_four ? 0 : random_between(0, a.block_cols - 1);
    a.row_stride = by_rows ? a.block_cols : 1;
    a.col_stride = by_rows ? 1 : rows;
    a.values = small_numbers(a.count * a.block_area, t->type);
    const struct xs_block_panel x = panel_for(t, &a);
    BLOCK_KERNELS->bsr(&a, &x);
    observe(x.sums, t->sum, extent(rows, t->n, x.ld_sums));
}

static void bitmap(const struct trial *t)
{
    const int64_t rows = random_between(1, 8);
    struct xs_block_line a = random_line(rows, random_between(1, 8), 30);
    uint64_t *masks = buffer(a.count, sizeof *masks);
    int64_t values = 0;
    for (int64_t b = 0; b < a.count; b++) {
        masks[b] = random_mask(a.block_area);
        values += __builtin_popcountll(masks[b]);
    }
    a.masks = masks;
    a.values = small_numbers(values, t->type);
    const struct xs_block_panel x = panel_for(t, &a);
    expect((double)BLOCK_KERNELS->bitmap(&a, &x), (double)values);
    observe(x.sums, t->sum, extent(rows, t->n, x.ld_sums));
}

static const struct kernel_case block_cases[] = {CASE(bsr_spmm, bsr, bsr),
                                                 CASE(bsr_spmm, bitmap, bitmap)};
const struct family bsr_spmm_family = {FAMILY(bsr_spmm, block_cases), .least = 1, .most = 133};
