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

static void pack(struct xs_strided from, int64_t rows, int64_t cols, void *panel, int64_t ld)
{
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

/* ---- finish ---- */

INLINE void finish_vector(result *c, vec total, struct scaling s, int64_t n)
{
    vec_store_results(c, scale(total, s, c, n), n);
}

INLINE void finish_transposed_square(const sum *sums, int64_t ld, int64_t rows, int64_t cols,
                                     struct scaling s, result *c, int64_t col_stride)
{
    vec square[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        square[i] = i < rows ? vec_load_sums(sums + i * ld, cols) : vec_splat(0);
    vec_transpose(square);
    if (RESULT_IS_SUM && rows == LANES && cols == LANES && s.beta == 0) {
        UNROLL
        for (int j = 0; j < LANES; j++)
            finish_vector(c + j * col_stride, square[j], (struct scaling){s.alpha, 0}, LANES);
        return;
    }
    for (int j = 0; j < cols; j++)
        finish_vector(c + j * col_stride, square[j], s, rows);
}

static void finish_transposed(const sum *sums, int64_t ld, int64_t rows, int64_t cols,
                              struct scaling s, result *c, int64_t col_stride)
{
    for (int64_t j = 0; j < cols; j += LANES)
        for (int64_t i = 0; i < rows; i += LANES) {
            const sum *corner = sums + i * ld + j;
            result *to = c + j * col_stride + i;
            if (rows - i >= LANES && cols - j >= LANES)
                finish_transposed_square(corner, ld, LANES, LANES, s, to, col_stride);
            else
                finish_transposed_square(corner, ld, xs_min(rows - i, LANES),
                                         xs_min(cols - j, LANES), s, to, col_stride);
        }
}

static void finish(const void *sums, int64_t ld, int64_t rows, int64_t cols,
                   const struct xs_scaling *scaling, struct xs_strided c)
{
    const struct scaling s = scaling_of(scaling);
    if (c.col_stride != 1 && c.row_stride == 1) {
        finish_transposed(sums, ld, rows, cols, s, c.data, c.col_stride);
        return;
    }
    const int64_t step = c.col_stride == 1 ? LANES : 1;
    for (int64_t i = 0; i < rows; i++) {
        const sum *from = (const sum *)sums + i * ld;
        result *to = (result *)c.data + i * c.row_stride;
        for (int64_t j = 0; j < cols; j += step) {
            const int64_t n = xs_min(cols - j, step);
            finish_vector(to + j * c.col_stride, vec_load_sums(from + j, n), s, n);
        }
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

const struct xs_panel_kernels TABLE = {.pack = pack, .finish = finish, .reduce = reduce};
