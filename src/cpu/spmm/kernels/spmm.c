#include "cpu/spmm/kernels/spmm.h"

#include "cpu/spmm/kernels/rows.h"
#include "cpu/spmm/kernels/windows.h"

/* One tile of one row, for the rarer cases. */
INLINE void multiply_plainly(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, int64_t i,
                             int64_t j, struct tile t, bool compensate)
{
    const value *val = (const value *)a->val + a->val_start[i];
    const int64_t position = a->target[i] * x->ld_out + j;
    vec total[MAX_VECTORS], error[MAX_VECTORS];

    tile_clear(total, t);
    tile_clear(error, t);
    for (int64_t p = a->start[i]; p < a->start[i + 1]; p++, val += !a->one_value) {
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
    tile_store(total, out_rows_of(x, j), a->target[i], t);
}

INLINE void plain_rows(const struct xs_spmm_rows *a, const struct xs_spmm_panel *x, bool compensate)
{
    const int64_t broad = 4 * (int64_t)LANES;
    for (int64_t i = 0; i < a->count; i++) {
        int64_t j = 0;
        for (; x->n - j >= broad; j += broad)
            multiply_plainly(a, x, i, j, (struct tile){4, false, false, broad}, compensate);
        for (; x->n - j >= LANES; j += LANES)
            multiply_plainly(a, x, i, j, tile_of(1, LANES), compensate);
        if (j < x->n)
            multiply_plainly(a, x, i, j, tile_of(0, x->n - j), compensate);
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
    .window_vectors = WINDOW_VECTORS,
    .rows = rows,
    .windows = windows,
    .wide_rows = wide_rows,
    .compensated = _Generic((value)0, float
                            : true, default
                            : false)
                       ? compensated
                       : NULL,
};
