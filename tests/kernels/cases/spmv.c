/* SpMV over every format, and over packed slices. */
#include "cpu/spmv/kernels/spmv.h"

#include "kernels/harness.h"

#define KERNELS ((const struct xs_spmv_kernels *)t->table)

enum { COLS = 23 };

static void widen(const struct trial *t)
{
    const int64_t stride = random_between(1, 2);
    void *out = blank(t->n, t->sum);
    KERNELS->widen(small_numbers(extent(t->n, 1, stride), t->type), stride, t->n, out);
    observe(out, t->sum, t->n);
}

static void rows(const struct trial *t)
{
    const struct pattern p = lopsided_pattern(5, COLS, 20, t->n);
    struct xs_spmv_rows a = {.rows = p.rows, .long_row = coin() ? 16 : 128, .conjugate = coin()};
    a.offsets = stored(p.offsets, p.rows + 1);
    a.columns = stored(p.columns, p.nnz);
    a.values = small_numbers(p.nnz, t->type);
    uint16_t *short_columns = coin() ? buffer(p.nnz, 2) : NULL;
    for (int64_t i = 0; short_columns && i < p.nnz; i++)
        short_columns[i] = (uint16_t)p.columns[i];
    a.short_columns = short_columns;
    void *out = blank(p.rows, t->sum);
    KERNELS->rows(&a, small_numbers(COLS, t->sum), out);
    observe(out, t->sum, p.rows);
}

/* ---- Slices ---- */

/* Row i of a band has columns [i, i + BAND), and a zero there is absent. */
enum { BAND = 5, MOST_STEPS = 400, MOST_SLOTS = MOST_STEPS * XS_MAX_SLICE_ROWS };

struct packer {
    const struct trial *t;
    const void *band;
    enum xs_packing packing;
    int64_t height, count, steps;
    int32_t slices[MOST_STEPS], positions[MOST_SLOTS];
    int64_t indices[MOST_SLOTS];
    uint16_t masks[MOST_STEPS];
};

static void place(struct packer *p, int64_t lane, int64_t row, int64_t col)
{
    const int64_t slot = p->steps * p->height + lane, position = row * BAND + col - row;
    if (row >= p->t->n || col < row || col >= row + BAND || get(p->band, p->t->type, position) == 0)
        return;
    p->masks[p->steps] |= (uint16_t)(1U << lane);
    p->positions[slot] = (int32_t)position;
    if (p->packing == XS_PACK_SORTED)
        p->indices[slot] = col;
}

static void pack_first_row_lengthwise(struct packer *p)
{
    for (int64_t lane = 0; lane < BAND; lane++)
        place(p, lane, 0, lane);
    for (int64_t lane = 0; lane < BAND; lane++) /* It has no padding, so its zeros are entries. */
        p->indices[lane] = p->positions[lane] = (int32_t)lane;
    p->steps++;
    p->slices[p->count++] = BAND | XS_SLICE_LENGTHWISE;
}

static void pack_slice(struct packer *p, int64_t first)
{
    const bool by_columns = p->packing == XS_PACK_COLUMNS;
    const int64_t height = lesser(p->height, p->t->n - first),
                  steps = by_columns ? BAND + height - 1 : BAND;
    for (int64_t step = 0; step < steps; step++, p->steps++) {
        if (p->packing != XS_PACK_SORTED)
            p->indices[p->steps] = first + step;
        for (int64_t lane = 0; lane < p->height; lane++)
            place(p, lane, first + lane, first + step + (by_columns ? 0 : lane));
    }
    const bool overhangs = p->packing == XS_PACK_DIAGONALS && height < p->height;
    p->slices[p->count++] = (int32_t)steps | (overhangs ? XS_SLICE_OVERHANGS : 0);
}

static void *packed_values(const struct packer *p)
{
    const aclDataType type = p->t->type;
    void *values = buffer(p->steps * p->height, size_of(type));
    for (int64_t slot = 0; slot < p->steps * p->height; slot++)
        if (p->masks[slot / p->height] >> slot % p->height & 1)
            put(values, type, slot, get(p->band, type, p->positions[slot]));
    return values;
}

static struct xs_spmv_slices slices_of(const struct packer *p)
{
    const bool sorted = p->packing == XS_PACK_SORTED, short_indices = sorted && coin(),
               by_position = p->packing != XS_PACK_COLUMNS && coin();
    const int64_t slots = p->steps * p->height, index_count = sorted ? slots : p->steps;
    const aclDataType index_type = short_indices ? ACL_UINT16 : ACL_INT32;
    void *indices = buffer(index_count, size_of(index_type));
    for (int64_t i = 0; i < index_count; i++)
        put(indices, index_type, i, (double)p->indices[i]);
    uint16_t *ranks = buffer(p->t->n, sizeof *ranks);
    for (int64_t i = 0; i < p->t->n; i++)
        ranks[i] = (uint16_t)(p->t->n - 1 - i);
    return (struct xs_spmv_slices){.packing = p->packing,
                                   .short_indices = short_indices,
                                   .rows = (int32_t)p->t->n,
                                   .count = (int32_t)p->count,
                                   .long_row = 128,
                                   .slices = buffer_of(p->slices, p->count, 4),
                                   .indices = indices,
                                   .values = by_position ? p->band : packed_values(p),
                                   .positions =
                                       by_position ? buffer_of(p->positions, slots, 4) : NULL,
                                   .masks = buffer_of(p->masks, p->steps, 2),
                                   .ranks = ranks};
}

static void slices(const struct trial *t)
{
    struct packer *p = buffer(1, sizeof *p);
    p->t = t;
    p->band = small_numbers(t->n * BAND, t->type);
    p->packing = (enum xs_packing)random_between(XS_PACK_SORTED, XS_PACK_COLUMNS);
    p->height = greater(vector_bytes(t) / size_of(t->sum), XS_MIN_SLICE_ROWS);
    if (p->packing == XS_PACK_SORTED && coin())
        pack_first_row_lengthwise(p);
    for (int64_t first = p->count; first < t->n; first += p->height)
        pack_slice(p, first);

    const struct xs_spmv_slices a = slices_of(p);
    void *x = small_numbers(t->n + BAND - 1, t->sum), *out = blank(t->n, t->sum);
    if (random_between(0, 2) == 0)
        put(x, t->sum, 0, INFINITY); /* Which padding meets. */
    KERNELS->slices(&a, x, blank(t->n + XS_MAX_SLICE_ROWS, t->sum), out);
    observe(out, t->sum, t->n);
}

/* ---- Formats as they are stored ---- */

static void run_native(const struct trial *t, xs_spmv_native_kernel *kernel,
                       const struct xs_spmv_native *a)
{
    void *out = blank(a->rows, t->sum);
    kernel(a, small_numbers(a->cols, t->sum), out);
    observe(out, t->sum, a->rows);
}

static struct xs_spmv_native blocks_at(const struct pattern *p, int64_t block_rows,
                                       int64_t block_cols)
{
    struct xs_spmv_native a = {.rows = p->rows * block_rows,
                               .cols = p->cols * block_cols,
                               .block_rows = block_rows,
                               .block_cols = block_cols,
                               .count = p->nnz};
    a.outer = stored(p->offsets, p->rows + 1);
    a.inner = stored(p->columns, p->nnz);
    return a;
}

static void bsr(const struct trial *t)
{
    const struct pattern p = lopsided_pattern(3, 3, 3, 2);
    const bool by_column = coin();
    const int64_t other = random_between(1, 6);
    struct xs_spmv_native a = blocks_at(&p, by_column ? t->n : other, by_column ? other : t->n);
    a.blocks_by_column = by_column;
    a.cols -= random_between(0, a.block_cols - 1);
    a.first_row = random_between(0, a.block_rows);
    a.rows -= a.first_row + coin();
    a.values = small_numbers(p.nnz * t->n * other, t->type);
    run_native(t, KERNELS->bsr, &a);
}

static void bitmap(const struct trial *t)
{
    const struct pattern p = random_pattern(3, 3, 3);
    const int64_t block_cols = lesser(t->n, 64);
    struct xs_spmv_native a = blocks_at(&p, random_between(1, 64 / block_cols), block_cols);
    uint64_t *masks = buffer(p.nnz, sizeof *masks);
    int64_t values = 0;
    for (int64_t b = 0; b < p.nnz; b++) {
        masks[b] = random_mask(a.block_rows * block_cols);
        values += __builtin_popcountll(masks[b]);
    }
    a.masks = masks;
    a.values = small_numbers(values, t->type);
    run_native(t, KERNELS->bitmap, &a);
}

static void ell(const struct trial *t)
{
    const int64_t offsets[] = {0, 3 * t->n, 3 * t->n, 5 * t->n}, slots = offsets[3];
    int64_t *columns = random_indices(slots, COLS);
    void *values = small_numbers(slots, t->type);
    for (int64_t p = 0; p < slots; p += random_between(1, 7)) {
        columns[p] = -1;
        put(values, t->type, p, NAN);
    }
    struct xs_spmv_native a = {
        .first_row = coin(), .cols = COLS, .block_rows = t->n, .values = values};
    a.rows = 3 * t->n - a.first_row;
    a.outer = stored(offsets, 4);
    a.inner = stored(columns, slots);
    run_native(t, KERNELS->ell, &a);
}

static void dia(const struct trial *t)
{
    const int64_t offsets[] = {-9, -1, 0, 4}, count = COUNT_OF(offsets), cols = t->n + 2,
                  words = round_up(count * cols, 64) / 64;
    uint64_t *masks = coin() ? buffer(words, sizeof *masks) : NULL;
    for (int64_t w = 0; masks && w < words; w++)
        masks[w] = random_mask(64);
    struct xs_spmv_native a = {.first_row = coin(),
                               .rows = t->n,
                               .cols = cols,
                               .block_cols = cols,
                               .count = count,
                               .outer = {buffer_of(offsets, count, 8), true, 0},
                               .masks = masks};
    a.values = small_numbers(count * cols, t->type);
    run_native(t, KERNELS->dia, &a);
}

static const struct kernel_case cases[] = {
    CASE(spmv, widen, widen), CASE(spmv, rows, rows),     CASE(spmv, slices, slices),
    CASE(spmv, bsr, bsr),     CASE(spmv, bitmap, bitmap), CASE(spmv, ell, ell),
    CASE(spmv, dia, dia),
};
const struct family spmv_family = {FAMILY(spmv, cases), .least = 1, .most = 80};
