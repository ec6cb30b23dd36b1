#include "cpu/table/kernels/layer.h"

#include "cpu/common/kernels/activation.h"

enum { ROWS = XS_LAYER_TILE_ROWS, TILE_VECTORS = VEC_REGISTERS / 8 };

struct operands {
    const sum *x;
    sum *y;
    int64_t rows, ld;
};

INLINE void apply_tile(const struct xs_tile_layer *layer, const struct operands *p, int64_t i,
                       int64_t j, int vectors, int64_t lanes)
{
    const int64_t ld = p->ld, weight_ld = layer->ld;
    const sum *x = p->x + i * ld, *const end = x + layer->inputs, *weights = layer->weights;
    vec total[ROWS][TILE_VECTORS];
    UNROLL
    for (int64_t v = 0; v < vectors; v++) {
        const vec bias = vec_load_sums((const sum *)layer->bias + j + v * LANES, lanes);
        UNROLL
        for (int r = 0; r < ROWS; r++)
            total[r][v] = bias;
    }
    for (int64_t at = j; x < end; x++, at += weight_ld) {
        vec w[TILE_VECTORS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            w[v] = vec_load_sums(weights + at + v * LANES, lanes);
        UNROLL
        for (int r = 0; r < ROWS; r++) {
            const vec factor = vec_splat(x[r * ld]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                total[r][v] = vec_fma(factor, w[v], total[r][v]);
        }
    }
    const bool is_relu = layer->activation == XISHU_ACTIVATION_RELU;
    sum *y = p->y + i * ld + j;
    UNROLL
    for (int r = 0; r < ROWS; r++) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            vec_store_sums(y + r * ld + v * LANES,
                           is_relu ? vec_activate(total[r][v], XISHU_ACTIVATION_RELU) : total[r][v],
                           lanes);
    }
}

/* All the rows pass one panel of the weights while that is close. */
INLINE void apply_panel(const struct xs_tile_layer *layer, const struct operands *p, int64_t j,
                        int vectors, int64_t lanes)
{
    for (int64_t i = 0; i < p->rows; i += ROWS)
        apply_tile(layer, p, i, j, vectors, lanes);
}

static void apply(const struct xs_tile_layer *layer, const void *x, void *y, int64_t rows,
                  int64_t ld)
{
    const struct operands p = {x, y, rows, ld};
    const int64_t n = layer->outputs;
    int64_t j = 0;
    for (; n - j >= (int64_t)TILE_VECTORS * LANES; j += (int64_t)TILE_VECTORS * LANES)
        apply_panel(layer, &p, j, TILE_VECTORS, LANES);
    for (; TILE_VECTORS > 2 && n - j >= 2 * (int64_t)LANES; j += 2 * (int64_t)LANES)
        apply_panel(layer, &p, j, 2, LANES);
    for (; n - j >= LANES; j += LANES)
        apply_panel(layer, &p, j, 1, LANES);
    if (j < n)
        apply_panel(layer, &p, j, 1, (n - j) % LANES);

    /* GELU needs more registers than a tile leaves. */
    for (int64_t i = 0; i < rows && layer->activation == XISHU_ACTIVATION_GELU; i++)
        for (j = 0; j < n; j += LANES) {
            sum *at = p.y + i * ld + j;
            const int64_t lanes = xs_min(n - j, LANES);
            vec_store_sums(at, vec_activate(vec_load_sums(at, lanes), XISHU_ACTIVATION_GELU),
                           lanes);
        }
}

const struct xs_table_layer_kernels TABLE = {.apply = apply};
