#include "cpu/common/kernels/panel.h"

#include "cpu/common/kernels/arithmetic.h"

/* ---- pack ---- */

INLINE void pack_transposed_square(const value *from, int64_t col_stride, int64_t rows,
                                   int64_t cols, value *panel, int64_t ld)
{
    vec square[LANES];
    UNROLL
    for (int j = 0; j < LANES; j++)
        square[j] = j < cols ? vec_load_n(from + j * col_stride, rows) : vec_splat(0);
    vec_transpose(square);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < rows)
            vec_store_n(panel + i * ld, square[i], cols);
}

static void pack_transposed(const value *from, int64_t col_stride, int64_t rows, int64_t cols,
                            value *panel, int64_t ld)
{
    /* Columns outermost make a few sequential streams, which the prefetchers can follow. Each step
     * takes whole cache lines, since a power-of-two stride would evict one between its halves. */
    const int64_t line = xs_max(LANES, XS_CACHE_LINE / sizeof(sum));
    for (int64_t j0 = 0; j0 < cols; j0 += line)
        for (int64_t i0 = 0; i0 < rows; i0 += line)
            for (int64_t j = j0; j < xs_min(j0 + line, cols); j += LANES)
                for (int64_t i = i0; i < xs_min(i0 + line, rows); i += LANES) {
                    const value *corner = from + j * col_stride + i;
                    value *to = panel + i * ld + j;
                    if (rows - i >= LANES && cols - j >= LANES)
                        pack_transposed_square(corner, col_stride, LANES, LANES, to, ld);
                    else
                        pack_transposed_square(corner, col_stride, xs_min(rows - i, LANES),
                                               xs_min(cols - j, LANES), to, ld);
                }
}

INLINE void copy_row(value *to, const value *from, int64_t count)
{
    const int64_t step = VEC_BYTES / sizeof(value);
    int64_t j = 0;
    for (; j + step <= count; j += step)
        raw_store(to + j, raw_load(from + j));
    if (j < count) {
        const int64_t bytes = (count - j) * (int64_t)sizeof(value);
        raw_store_part(to + j, raw_load_part(from + j, bytes, sizeof(value)), bytes, sizeof(value));
    }
}

static void pack(const xishu_dense *view, void *panel, int64_t ld)
{
    const xishu_dense from = *view;
    const int64_t rows = from.rows, cols = from.cols;
    const value *in = from.data;
    value *out = panel;
    if (from.col_stride == 1) {
        for (int64_t i = 0; i < rows; i++)
            copy_row(out + i * ld, in + i * from.row_stride, cols);
    } else if (from.row_stride == 1) {
        pack_transposed(in, from.col_stride, rows, cols, out, ld);
    } else {
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < cols; j++)
                out[i * ld + j] = in[i * from.row_stride + j * from.col_stride];
    }
}

/* ---- reduce ---- */

static void reduce(void *sums, const void *errors, int64_t ld, int64_t count, int64_t n)
{
    for (int64_t j = 0; j < n; j += LANES) {
        const int64_t lanes = xs_min(n - j, LANES);
        vec total = vec_splat(0), error = vec_splat(0);
        for (int64_t i = 0; i < count; i++) {
            const vec part = vec_load_sums((sum *)sums + i * ld + j, lanes);
            if (errors) {
                add_compensated(&total, &error, part);
                error += vec_load_sums((const sum *)errors + i * ld + j, lanes);
            } else {
                total += part;
            }
        }
        vec_store_sums((sum *)sums + j, settle(total, error), lanes);
    }
}

const struct xs_panel_kernels TABLE = {.pack = pack, .reduce = reduce};
