/* Multiplies CSC, COO, BSR and DIA with no plan. Threads take bands of C's rows, so each sum stays
 * one chain in stored order, as kernels/direct.h says, however many threads there are. */
#include "cpu/spmm/kernels/direct.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/common/cutter.h"
#include "cpu/common/staging.h"
#include "cpu/spmm/spmm.h"
#include "runtime/scratch.h"
#include "runtime/threads/cancel.h"

enum {
    SCRATCH_LIMIT = 64 << 20, /* For packed B and the sums. */
    PART_TERMS = 1 << 24,     /* Between two chances to cancel. */
    MOST_BANDS = 64,
    SAMPLES_PER_BAND = 32,
    BAND_UNIT = 16, /* Rows, so that two bands share no cache line. */

    /* From bench/python_user.py, on Zen 4 and Ice Lake. */
    CYCLES_WORTH_BANDS = 60000,
    CYCLES_WORTH_A_SEARCH = 150, /* Of one band's part of a column, */
    CYCLES_WORTH_A_LOOK = 25,    /* and if the column's ends show that it has all or none. */
    CYCLES_WORTH_SELECTING = 16, /* Of an entry. */
};

struct run {
    const struct xs_spmm_product *product;
    const struct xs_direct_kernels *kernels;
    struct xs_direct_entries entries;
    struct xs_direct_band pass; /* All the rows, and the columns from j on. */
    int64_t j, sum_size;
    bool sums_in_c, selecting;
    atomic_bool unsorted;
    int64_t bands;
    struct xs_band_edge edges[MOST_BANDS + 1];
};

/* ---- Bands ---- */

static int compare_rows(const void *x, const void *y)
{
    return (*(const int64_t *)x > *(const int64_t *)y) -
           (*(const int64_t *)x < *(const int64_t *)y);
}

/* Of the entry that comes after this share of them. */
static int64_t row_after(const struct run *r, double share)
{
    return xs_index(r->entries.row, (int64_t)(share * (double)r->entries.nnz));
}

/* For COO. The kernel finds out for certain, but only once the threads have started. */
static bool seems_sorted(const struct run *r)
{
    for (int i = 1; i < SAMPLES_PER_BAND; i++)
        if (row_after(r, (i - 1.0) / SAMPLES_PER_BAND) > row_after(r, (double)i / SAMPLES_PER_BAND))
            return false;
    return true;
}

/* For CSC. Near a diagonal, few columns cross from one band to the next. */
static double cycles_worth_a_search(const struct run *r)
{
    const struct xs_direct_entries *a = &r->entries;
    double crossing = 0;
    for (int64_t i = 0; i < SAMPLES_PER_BAND; i++) {
        const int64_t j = i * a->cols / SAMPLES_PER_BAND;
        const int64_t start = xs_index(a->col, j), end = xs_index(a->col, j + 1);
        const int64_t span = start < end ? xs_index(a->row, end - 1) - xs_index(a->row, start) : 0;
        crossing += fmin(1, 4 * fabs((double)span) / (double)r->pass.hi.row) / SAMPLES_PER_BAND;
    }
    return CYCLES_WORTH_A_LOOK + crossing * (CYCLES_WORTH_A_SEARCH - CYCLES_WORTH_A_LOOK);
}

/* Up to `wanted` bands with about equally many entries. Unless those come `by_rows`, it takes a
 * sample to find them. */
static void cut_bands(struct run *r, int64_t wanted, bool by_rows)
{
    int64_t sample[MOST_BANDS * SAMPLES_PER_BAND];
    wanted = xs_min(wanted, MOST_BANDS);
    if (wanted > 1 && !by_rows) {
        /* Steps of the golden ratio fall in with no column's length. */
        for (int64_t i = 0; i < wanted * SAMPLES_PER_BAND; i++)
            sample[i] = row_after(r, (double)((uint32_t)i * 0x9E3779B9U) * 0x1p-32);
        qsort(sample, (size_t)(wanted * SAMPLES_PER_BAND), sizeof *sample, compare_rows);
    }

    r->bands = 0;
    r->edges[0] = r->pass.lo;
    for (int64_t i = 1; i < wanted; i++) {
        const double share = (double)i / (double)wanted;
        const int64_t found = by_rows ? row_after(r, share) : sample[i * SAMPLES_PER_BAND];
        const int64_t row = found / BAND_UNIT * BAND_UNIT;
        if (row > r->edges[r->bands].row)
            r->edges[++r->bands] = (struct xs_band_edge){row, share};
    }
    r->edges[++r->bands] = r->pass.hi;
}

static void add_entries(struct run *r, const struct xs_direct_entries *entries,
                        const struct xs_direct_band *band)
{
    if (r->selecting)
        r->kernels->add_selected(entries, band);
    else if (!r->kernels->add_sorted(entries, band))
        r->unsorted = true;
}

/* Some of CSC's columns, or of COO's entries, at a time, since a band may take seconds. */
static void add_in_parts(struct run *r, struct xs_direct_band band)
{
    const struct xs_direct_entries *all = &r->entries;
    const int64_t size = xs_size_of(r->product->a.type), step = xs_ceil_div(PART_TERMS, band.n);
    struct xs_direct_entries part = *all;
    for (int64_t p = 0, j = 0; p < all->nnz && !r->unsorted && !xs_cancelled();) {
        if (all->cols < 0) {
            part.nnz = xs_min(step, all->nnz - p);
            part.row = xs_indices_from(all->row, p);
            part.col = xs_indices_from(all->col, p);
            part.values = xs_at(all->values, p * (all->narrow ? (int64_t)sizeof(float) : size));
            p += part.nnz;
        } else {
            part.col = xs_indices_from(all->col, j);
            band.b = xs_at(r->pass.b, j * band.ldb * size);
            for (part.cols = 0; j < all->cols && xs_index(all->col, j) < p + step; j++)
                part.cols++;
            p = part.nnz = xs_index(all->col, j);
        }
        add_entries(r, &part, &band);
    }
}

static void add_between(struct run *r, struct xs_band_edge lo, struct xs_band_edge hi)
{
    struct xs_direct_band band = r->pass;
    const int64_t rows = hi.row - lo.row, bytes = band.n * r->sum_size;
    band.lo = lo;
    band.hi = hi;
    band.sums = xs_at(band.sums, lo.row * band.ld * r->sum_size);
    if (band.ld == band.n)
        memset(band.sums, 0, (size_t)(rows * bytes));
    for (int64_t i = 0; band.ld != band.n && i < rows; i++)
        memset(xs_at(band.sums, i * band.ld * r->sum_size), 0, (size_t)bytes);

    if (r->entries.grouped || (double)r->entries.nnz * (double)band.n <= PART_TERMS)
        add_entries(r, &r->entries, &band);
    else
        add_in_parts(r, band);
}

static void add_band(void *context, int64_t index, int worker)
{
    struct run *r = context;
    (void)worker;
    if (!r->unsorted)
        add_between(r, r->edges[index], r->edges[index + 1]);
}

static void add_grouped_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    (void)worker;
    add_between(context, (struct xs_band_edge){.row = lo}, (struct xs_band_edge){.row = hi});
}

static void finish_rows(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct run *r = context;
    struct xs_epilogue epilogue = r->product->epilogue;
    struct xs_region region = {lo, r->j, hi - lo, r->pass.n};
    (void)worker;
    if (r->pass.n == 1 && r->pass.ld == 1) { /* As a row, it fills the vectors. */
        epilogue.c = xs_operand_transposed(epilogue.c);
        epilogue.addend = xs_operand_transposed(epilogue.addend);
        region = xs_region_transposed(region);
    }
    xs_finish(&epilogue, region, xs_at(r->pass.sums, lo * r->pass.ld * r->sum_size), r->pass.ld);
}

/* ---- Passes over the columns of B ---- */

/* Of CSC or COO. */
static void add_in_bands(struct run *r)
{
    const struct xs_sparse *a = &r->product->a;
    const bool coo = a->format == XISHU_FORMAT_COO;
    const double row_bytes = (double)(r->pass.n * r->sum_size), lines = row_bytes / XS_CACHE_LINE;
    const double caches = (double)a->rows * row_bytes / (double)xs_cpu()->l2_bytes;
    const double entry_cycles = 2 + 3 * lines + (caches > 1 ? 2 + 4 * lines : 0);
    const double cycles = (double)a->nnz * entry_cycles;
    const int threads = cycles >= CYCLES_WORTH_BANDS ? r->product->threads : 1;

    r->pass.prefetch =
        r->pass.n > 1 && caches * (double)(a->rows + (coo ? a->cols : 0)) > 2 * (double)a->rows;

    /* Sorted entries are found at little cost, so there may be enough bands for each to fit L2. */
    const int64_t ample = coo ? (threads > 1 ? 4 * (int64_t)threads : 1)
                              : xs_round_up((int64_t)(1.5 * caches) + 1, threads);
    const int64_t affordable =
        coo || ample == 1 ? ample : (int64_t)(cycles / (double)a->cols / cycles_worth_a_search(r));
    r->unsorted = threads > 1 && (coo ? !seems_sorted(r) : affordable < 2);
    if (!r->unsorted) {
        cut_bands(
            r, affordable < threads ? affordable : xs_min(ample, affordable - affordable % threads),
            coo);
        xs_cancellable_for(threads, r->bands, add_band, r);
    }
    if (r->unsorted) {
        cut_bands(r, entry_cycles >= CYCLES_WORTH_SELECTING ? threads : 1, false);
        r->unsorted = false;
        r->selecting = r->bands > 1;
        xs_cancellable_for(threads, r->bands, add_band, r);
    }
}

static void run_pass(struct run *r)
{
    const struct xs_sparse *a = &r->product->a;
    const double lines = (double)(r->pass.n * r->sum_size) / XS_CACHE_LINE;
    r->kernels = xs_direct_tables[xs_isa_for_rows(r->pass.n * r->sum_size)][a->type];
    r->selecting = false;
    if (r->entries.grouped)
        xs_cancellable_ranges(r->product->threads, a->rows,
                              (1 + (double)a->nnz / (double)a->rows) * (2 + 3 * lines),
                              add_grouped_rows, r);
    else
        add_in_bands(r);
    if (!r->sums_in_c || !xs_leaves_sums(&r->product->epilogue))
        xs_parallel_ranges(r->product->threads, a->rows, 0.25 + 4 * lines, finish_rows, r);
}

xishu_status xs_spmm_direct(const struct xs_spmm_product *product)
{
    const struct xs_sparse *a = &product->a;
    const struct xs_type *type = &xs_types[a->type];
    const xishu_dense *b = &product->b, *c = &product->c;
    const bool coo = a->format == XISHU_FORMAT_COO;
    const bool reads_c = product->epilogue.addend.data == c->data &&
                         !xs_scalar_equals(&product->epilogue.scaling.beta, a->type, 0);
    struct run r; /* Its edges are too many to clear for a tiny product. */
    r.product = product;
    r.entries = (struct xs_direct_entries){
        a->nnz,    coo ? -1 : a->cols,     coo ? a->outer : a->inner, coo ? a->inner : a->outer,
        a->values, product->narrow_values, product->conjugate,        xs_is_plain(a) ? NULL : a};
    r.sum_size = xs_size_of(type->sum);
    r.sums_in_c = type->result == type->sum && xs_dense_has_contiguous_rows(c) && !reads_c;

    /* A B that is mostly unused is not worth packing. One column has contiguous rows. */
    const bool scattered_b = !xs_dense_has_contiguous_rows(b);
    const int64_t b_bytes = scattered_b ? b->rows * type->size : 0;
    const int64_t sums_bytes = r.sums_in_c ? 0 : c->rows * r.sum_size;
    int64_t width = c->cols;
    if (scattered_b && a->nnz < b->rows / 8)
        width = 1;
    else if (b_bytes + sums_bytes > 0)
        width = xs_clamp(SCRATCH_LIMIT / (b_bytes + sums_bytes), 1, width);
    const bool packs = scattered_b && width > 1;

    int64_t bytes = 0;
    xs_place(&bytes, packs ? width * b_bytes : 0);
    const int64_t sums_at = xs_place(&bytes, width * sums_bytes);
    char *scratch = bytes ? xs_scratch(bytes) : NULL;
    if (bytes && !scratch)
        return XISHU_ERROR_MEMORY;

    for (r.j = 0; r.j < c->cols && !product->rehearsal; r.j += width) {
        const int64_t n = xs_min(width, c->cols - r.j);
        const xishu_dense part = xs_dense_part(b, 0, r.j, b->rows, n);
        if (packs)
            xs_pack_rows(&part, scratch, n,
                         xs_threads_for(product->threads, (double)(n * b->rows)));
        r.pass = (struct xs_direct_band){.hi = {c->rows, 1},
                                         .n = n,
                                         .b = packs ? scratch : part.data,
                                         .ldb = packs ? n : b->row_stride,
                                         .sums = r.sums_in_c ? xs_dense_at(c, 0, r.j)
                                                             : scratch + sums_at,
                                         .ld = r.sums_in_c ? c->row_stride : n};
        run_pass(&r);
    }
    return XISHU_OK;
}

void xs_widen_values(const float *narrow, int64_t count, double *out)
{
    xs_direct_tables[xs_isa()][ACL_DOUBLE]->widen(narrow, count, out);
}
