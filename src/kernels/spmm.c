#include "kernels/spmm.h"

#include "kernels/spmm_tile.h"

enum { MAX_IN_FLIGHT = 4 };

INLINE int64_t target_of(const struct xs_spmm_rows *a, int64_t i)
{
    return a->target ? a->target[i] : i;
}

/* out[rows i .. i + count, j : j + width] = A[those rows, :] * B[:, j : j + width].
 *
 * One narrow row is a single chain of dependent additions, so several advance together for as
 * long as they all last. */
INLINE void multiply_together(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x,
                              int64_t i, int count, int64_t j, struct tile t)
{
    const value *b = (const value *)x->b + j;
    const int64_t ldb = x->ldb;
    const int32_t *col[MAX_IN_FLIGHT];
    const value *val[MAX_IN_FLIGHT];
    vec total[MAX_IN_FLIGHT][MAX_VECTORS];
    int64_t common = INT32_MAX;

    UNROLL
    for (int r = 0; r < count; r++) {
        col[r] = (const int32_t *)a->col + a->start[i + r];
        val[r] = (const value *)a->val + a->val_start[i + r];
        common = xs_min(common, a->start[i + r + 1] - a->start[i + r]);
        tile_clear(total[r], t);
    }
    for (int64_t p = 0; p < common; p++) {
        UNROLL
        for (int r = 0; r < count; r++)
            tile_add(total[r], val[r] + p, b + col[r][p] * ldb, t);
    }
    if (count > 1 && a->start[i + count] - a->start[i] != count * common) {
        UNROLL
        for (int r = 0; r < count; r++)
            for (int64_t p = common; p < a->start[i + r + 1] - a->start[i + r]; p++)
                tile_add(total[r], val[r] + p, b + col[r][p] * ldb, t);
    }
    UNROLL
    for (int r = 0; r < count; r++)
        tile_store(total[r], x, target_of(a, i + r) * x->ld_out + j, t);
}

INLINE void multiply_tile(const struct xs_spmm_rows *rows, const struct xs_spmm_panel *panel,
                          int64_t j, struct tile t)
{
    /* Copies, which the stores to the output cannot be thought to change. */
    const struct xs_spmm_rows a = *rows;
    const struct xs_spmm_panel x = *panel;
    const int in_flight = t.vectors <= 2 ? 4 : t.vectors <= 4 ? 2 : 1;
    int64_t i = 0;

    if (in_flight > 1)
        for (; i + in_flight <= a.count; i += in_flight)
            multiply_together(&a, &x, i, in_flight, j, t);
    for (; i < a.count; i++)
        multiply_together(&a, &x, i, 1, j, t);
}

static void rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    for (int64_t j = 0, width; j < x->n; j += width) {
        width = next_tile_width(x->n - j, MAX_VECTORS);
        const int64_t vectors = width < LANES ? 0 : xs_ceil_div(width, LANES);
        if (vectors == 0)
            multiply_tile(a, x, j, (struct tile){1, true, width});
        UNROLL
        for (int v = 1; v <= MAX_VECTORS; v++)
            if (vectors == v)
                multiply_tile(a, x, j, (struct tile){v, false, width});
    }
}

/* One tile of one row, for the rarer cases. */
INLINE void multiply_plainly(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, int64_t i,
                             int64_t j, struct tile t, bool compensate)
{
    const value *val = (const value *)a->val + a->val_start[i];
    const int64_t position = target_of(a, i) * x->ld_out + j;
    vec total[MAX_VECTORS], error[MAX_VECTORS];

    tile_clear(total, t);
    tile_clear(error, t);
    for (int64_t p = a->start[i]; p < a->start[i + 1]; p++, val++) {
        const int64_t col =
            a->wide_columns ? ((const int64_t *)a->col)[p] : ((const int32_t *)a->col)[p];
        const value *b_row = (const value *)x->b + col * x->ldb + j;
        if (compensate) {
            UNROLL
            for (int v = 0; v < t.vectors; v++)
                add_compensated(&total[v], &error[v], vec_factor(val) * tile_load(b_row, t, v));
        } else {
            tile_add(total, val, b_row, t);
        }
    }
    if (compensate && x->errors) {
        tile_store_sums(error, (sum *)x->errors + position, t);
    } else if (compensate) {
        UNROLL
        for (int v = 0; v < t.vectors; v++)
            total[v] = settle(total[v], error[v]);
    }
    tile_store(total, x, position, t);
}

INLINE void plain_rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, bool compensate)
{
    const int64_t broad = 4 * (int64_t)LANES;
    for (int64_t i = 0; i < a->count; i++) {
        int64_t j = 0;
        for (; x->n - j >= broad; j += broad)
            multiply_plainly(a, x, i, j, (struct tile){4, false, broad}, compensate);
        for (; x->n - j >= LANES; j += LANES)
            multiply_plainly(a, x, i, j, (struct tile){1, false, LANES}, compensate);
        if (j < x->n)
            multiply_plainly(a, x, i, j, (struct tile){1, true, x->n - j}, compensate);
    }
}

static void wide_rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    plain_rows(a, x, false);
}

static void compensated(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x)
{
    plain_rows(a, x, true);
}

const struct xs_spmm_kernels TABLE = {
    .lanes = LANES,
    .rows = rows,
    .wide_rows = wide_rows,
    .compensated = _Generic((value)0, float
                            : true, default
                            : false)
                       ? compensated
                       : NULL,
};
