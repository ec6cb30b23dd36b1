/* SpMM straight from CSC, COO, BSR and DIA. */
#include "cpu/spmm/kernels/direct.h"

#include "kernels/harness.h"

#define KERNELS ((const struct xs_direct_kernels *)t->table)

enum { ROWS = 23, COLS = 150, MOST_PER_COLUMN = 12 };

/* With `sorted`, rows rise within each column of CSC, or all through COO. */
static struct xs_direct_entries entries_of(const struct trial *t, bool sorted)
{
    const bool coo = coin();
    const struct pattern p = coo && sorted ? random_pattern(ROWS, COLS, 4L * MOST_PER_COLUMN)
                                           : random_pattern(COLS, ROWS, MOST_PER_COLUMN);
    for (int64_t line = 0; sorted && !coo && line < COLS; line++)
        for (int64_t i = p.offsets[line] + 1; i < p.offsets[line + 1]; i++)
            p.columns[i] = greater(p.columns[i], p.columns[i - 1]);

    struct xs_direct_entries a = {.nnz = p.nnz, .cols = coo ? -1 : COLS, .conjugate = coin()};
    const int64_t *lines = row_indices(&p);
    a.row = stored(coo && sorted ? lines : p.columns, p.nnz);
    a.col = coo ? stored(sorted ? p.columns : lines, p.nnz) : stored(p.offsets, COLS + 1);
    a.narrow = coin() && t->type == ACL_DOUBLE;
    a.values = small_numbers(p.nnz, a.narrow ? ACL_FLOAT : t->type);
    return a;
}

/* The top of the rows, their middle, their bottom or all of them. */
static struct xs_direct_band band_of(const struct trial *t)
{
    struct xs_direct_band band = {.n = t->n, .prefetch = coin()};
    band.lo = coin() ? (struct xs_band_edge){0, 0} : (struct xs_band_edge){5, 0.4};
    band.hi = coin() ? (struct xs_band_edge){ROWS, 1} : (struct xs_band_edge){17, 0.5};
    band.ldb = t->n + coin();
    band.ld = t->n + coin();
    band.b = small_numbers(extent(COLS, t->n, band.ldb), t->type);
    band.sums = small_numbers(extent(band.hi.row - band.lo.row, t->n, band.ld), t->sum);
    return band;
}

static void observe_sums(const struct trial *t, const struct xs_direct_band *band)
{
    observe(band->sums, t->sum, extent(band->hi.row - band->lo.row, t->n, band->ld));
}

static void add_sorted(const struct trial *t)
{
    const bool sorted = random_between(0, 3) > 0;
    const struct xs_direct_entries a = entries_of(t, sorted);
    const struct xs_direct_band band = band_of(t);
    const bool added = KERNELS->add_sorted(&a, &band);
    if (sorted)
        expect(added, true);
    observe_count(added);
    if (added)
        observe_sums(t, &band);
}

/* The last block of each side may overhang. */
static struct xs_sparse blocks_of(const struct trial *t)
{
    struct xs_sparse m = {XISHU_FORMAT_BSR, ROWS, COLS, .blocks_by_column = coin()};
    m.block_rows = random_between(1, 7);
    m.block_cols = random_between(1, 7);
    const int64_t lines = xs_ceil_div(ROWS, m.block_rows);
    const struct pattern p = random_pattern(lines, xs_ceil_div(COLS, m.block_cols), 3);
    m.outer = stored(p.offsets, lines + 1);
    m.inner = stored(p.columns, p.nnz);
    m.values = small_numbers(p.nnz * m.block_rows * m.block_cols, t->type);
    return m;
}

/* They may be shorter or longer than the matrix is wide, or miss it. */
static struct xs_sparse diagonals_of(const struct trial *t)
{
    struct xs_sparse m = {XISHU_FORMAT_DIA, ROWS, COLS, .transposed = coin(), .count = 6};
    m.block_cols = random_between(1, (m.transposed ? ROWS : COLS) + 2);
    int64_t *offsets = random_indices(m.count, ROWS + COLS + 4);
    for (int64_t d = 0; d < m.count; d++)
        offsets[d] -= (m.transposed ? COLS : ROWS) + 2;
    m.outer = stored(offsets, m.count);
    m.values = small_numbers(m.count * m.block_cols, t->type);

    const int64_t words = xs_ceil_div(m.count * m.block_cols, 64);
    uint64_t *masks = buffer(words, sizeof *masks);
    for (int64_t i = 0; i < words; i++)
        masks[i] = random_mask(64);
    m.masks = coin() ? masks : NULL;
    return m;
}

static void add_grouped(const struct trial *t)
{
    const struct xs_sparse m = coin() ? blocks_of(t) : diagonals_of(t);
    const struct xs_direct_entries a = {.values = m.values, .conjugate = coin(), .grouped = &m};
    const struct xs_direct_band band = band_of(t);
    expect(KERNELS->add_sorted(&a, &band), true);
    observe_sums(t, &band);
}

static void add_selected(const struct trial *t)
{
    const struct xs_direct_entries a = entries_of(t, false);
    const struct xs_direct_band band = band_of(t);
    KERNELS->add_selected(&a, &band);
    observe_sums(t, &band);
}

static void widen(const struct trial *t)
{
    double *out = blank(t->n, ACL_DOUBLE);
    KERNELS->widen(small_numbers(t->n, ACL_FLOAT), t->n, out);
    observe(out, ACL_DOUBLE, t->n);
}

static const struct kernel_case cases[] = {
    CASE(direct, add_sorted, add_sorted),
    CASE(direct, add_sorted, add_grouped),
    CASE(direct, add_selected, add_selected),
    CASE(direct, widen, widen),
};
const struct family direct_family = {FAMILY(direct, cases), .least = 1, .most = 130};
