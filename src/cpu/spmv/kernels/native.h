/* SpMV straight from the arrays of BSR, bitmap blocks, ELL and DIA. Their padding may hold
 * anything, so it is never loaded, or else its product is masked. */
#ifndef XS_CPU_SPMV_KERNELS_NATIVE_H
#define XS_CPU_SPMV_KERNELS_NATIVE_H

#include "cpu/spmv/kernels/lanes.h"
#include "cpu/spmv/kernels/spmv.h"

/* The rows [lo, hi) of one block row or slice, which has the blocks or slots [start, end). */
struct stretch {
    int64_t lo, hi, start, end;
};

INLINE struct stretch stretch_at(const struct xs_spmv_native *a, int64_t line, int64_t done)
{
    const int64_t lo = a->first_row + done - line * a->block_rows;
    return (struct stretch){lo, xs_min(a->block_rows, lo + a->rows - done),
                            xs_index(a->outer, line), xs_index(a->outer, line + 1)};
}

/* ---- BSR ---- */

enum { BSR_ROWS = 4 };

/* The first n <= LANES columns from `block`, for rows at these offsets. */
INLINE void add_products(vec total[BSR_ROWS], const value *block, const int64_t offset[BSR_ROWS],
                         const sum *x, int64_t n)
{
    const vec elements = vec_load_sums(x, n);
    UNROLL
    for (int r = 0; r < BSR_ROWS; r++)
        total[r] = vec_fma(vec_load_n(block + offset[r], n), elements, total[r]);
}

/* Dot products along the rows from `lo`, which share their loads of x. Rows past the stretch
 * repeat its last. */
INLINE void dot_rows(const struct xs_spmv_native *a, struct stretch s, const sum *x, sum *out)
{
    const int64_t width = a->block_cols, area = a->block_rows * width;
    const value *block = (const value *)a->values + s.start * area;
    int64_t offset[BSR_ROWS];
    vec total[BSR_ROWS];
    UNROLL
    for (int r = 0; r < BSR_ROWS; r++) {
        offset[r] = xs_min(s.lo + r, s.hi - 1) * width;
        total[r] = vec_splat(0);
    }
    for (int64_t b = s.start, col; b < s.end; b++, block += area) {
        /* Narrow blocks have a loop of their own, in which the mask is a constant. */
        for (;
             width < LANES && b < s.end && (col = xs_index(a->inner, b) * width) + width <= a->cols;
             b++, block += area)
            add_products(total, block, offset, x + col, width);
        if (b == s.end)
            break;
        col = xs_index(a->inner, b) * width;
        const int64_t cols = xs_min(width, a->cols - col);
        int64_t j = 0;
        for (; j + LANES <= cols; j += LANES)
            add_products(total, block + j, offset, x + col + j, LANES);
        if (j < cols)
            add_products(total, block + j, offset, x + col + j, (cols - j) & (LANES - 1));
    }
    add_across(total, BSR_ROWS);
    UNROLL
    for (int r = 0; r < BSR_ROWS; r++)
        if (s.lo + r < s.hi)
            out[r] = total[r / LANES][r % LANES];
}

/* A vector of the rows from `lo` gains each column of each block. */
INLINE void add_columns(const struct xs_spmv_native *a, struct stretch s, const sum *x, sum *out)
{
    const int64_t height = a->block_rows, width = a->block_cols, rows = xs_min(s.hi - s.lo, LANES);
    vec total = vec_splat(0), other = total;
    for (int64_t b = s.start; b < s.end; b++) {
        const int64_t col = xs_index(a->inner, b) * width, cols = xs_min(width, a->cols - col);
        const value *block = (const value *)a->values + b * height * width + s.lo;
        for (int64_t j = 0; j < cols; j++) {
            const vec swapped =
                vec_fma(vec_load_n(block + j * height, rows), vec_splat(x[col + j]), total);
            total = other;
            other = swapped;
        }
    }
    vec_store_sums(out, total + other, rows);
}

static void multiply_bsr(const struct xs_spmv_native *native, const void *x, void *sums)
{
    const struct xs_spmv_native a = *native;
    const bool by_column = a.block_rows > 1 && (a.blocks_by_column || a.block_cols == 1);
    const int64_t step = by_column ? LANES : BSR_ROWS;
    for (int64_t done = 0, line = a.first_row / a.block_rows; done < a.rows; line++)
        for (struct stretch s = stretch_at(&a, line, done); s.lo < s.hi; s.lo += step) {
            if (by_column)
                add_columns(&a, s, x, (sum *)sums + done);
            else
                dot_rows(&a, s, x, (sum *)sums + done);
            done += xs_min(step, s.hi - s.lo);
        }
}

/* ---- Bitmap blocks, in whole block rows ---- */

static void multiply_bitmap(const struct xs_spmv_native *native, const void *vector, void *sums)
{
    const struct xs_spmv_native a = *native;
    const value *next = a.values;
    uint8_t column_of[64];
    for (int bit = 0, col = 0; bit < 64; bit++, col = col + 1 < a.block_cols ? col + 1 : 0)
        column_of[bit] = (uint8_t)col;

    for (int64_t done = 0, line = a.first_row / a.block_rows; done < a.rows; line++) {
        /* A sum for each bit, so that a block's additions do not wait for one another. */
        const struct stretch s = stretch_at(&a, line, done);
        sum totals[64] = {0};
        for (int64_t b = s.start; b < s.end; b++) {
            const sum *x = (const sum *)vector + xs_index(a.inner, b) * a.block_cols;
            for (uint64_t mask = a.masks[b]; mask; mask &= mask - 1) {
                const int bit = __builtin_ctzll(mask);
                totals[bit] += widened(next++) * x[column_of[bit]];
            }
        }
        for (int64_t i = 0; i < s.hi; i++) {
            sum total = 0;
            for (int64_t j = 0; j < a.block_cols; j++)
                total += totals[i * a.block_cols + j];
            ((sum *)sums)[done++] = total;
        }
    }
}

/* ---- ELL ---- */

/* LANES rows from `lo`, with int32 indices. */
INLINE vec ell_rows(const struct xs_spmv_native *a, struct stretch s, const sum *x)
{
    typedef int32_t indices __attribute__((vector_size(4 * LANES)));
    vec total = vec_splat(0);
    for (int64_t p = s.start + s.lo; p < s.end; p += a->block_rows) {
        indices stored;
        memcpy(&stored, (const int32_t *)a->inner.data + p, sizeof stored);
        stored -= a->inner.base;
        const indices present = stored >= 0, safe = stored & present;
        vmask keep = {0};
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            keep[lane] = present[lane];
        int32_t columns[LANES];
        memcpy(columns, &safe, sizeof columns);
        total += vec_keep(keep, vec_load((const value *)a->values + p) *
                                    vec_gather(x, columns, INDEX_32, 0));
    }
    return total;
}

static void multiply_ell(const struct xs_spmv_native *native, const void *vector, void *sums)
{
    const struct xs_spmv_native a = *native;
    const sum *x = vector;
    sum *out = sums;
    for (int64_t done = 0, line = a.first_row / a.block_rows; done < a.rows; line++) {
        struct stretch s = stretch_at(&a, line, done);
        for (; !a.inner.wide && s.lo + LANES <= s.hi; s.lo += LANES, done += LANES)
            vec_store_sums(out + done, ell_rows(&a, s, x), LANES);
        for (; s.lo < s.hi; s.lo++) {
            sum total = 0;
            for (int64_t p = s.start + s.lo; p < s.end; p += a.block_rows)
                if (xs_index(a.inner, p) >= 0)
                    total += widened((const value *)a.values + p) * x[xs_index(a.inner, p)];
            out[done++] = total;
        }
    }
}

/* ---- DIA ---- */

/* out += values * x, over `count` elements. If `masked`, only where `bits` says, and count <= 64.
 */
INLINE void add_run(sum *out, const value *values, const sum *x, int64_t count, bool masked,
                    uint64_t bits)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES, bits >>= LANES) {
        const vec terms = vec_load(values + i) * vec_load_sums(x + i, LANES);
        vec_store_sums(out + i,
                       vec_load_sums(out + i, LANES) +
                           (masked ? keep_lanes(terms, (uint32_t)bits) : terms),
                       LANES);
    }
    for (; i < count; i++, bits >>= 1)
        if (!masked || bits & 1)
            out[i] += widened(values + i) * x[i];
}

static void multiply_dia(const struct xs_spmv_native *native, const void *vector, void *sums)
{
    const struct xs_spmv_native a = *native;
    memset(sums, 0, (size_t)a.rows * sizeof(sum));
    for (int64_t d = 0; d < a.count; d++) {
        const int64_t first_col = a.first_row + xs_index(a.outer, d);
        const int64_t end = xs_min(first_col + a.rows, xs_min(a.cols, a.block_cols));
        for (int64_t j = xs_max(first_col, 0), count; j < end; j += count) {
            const uint64_t p = (uint64_t)(d * a.block_cols + j);
            const value *values = (const value *)a.values + p;
            const sum *x = (const sum *)vector + j;
            sum *out = (sum *)sums + (j - first_col);
            count = a.masks ? xs_min(end - j, 64 - (int64_t)(p % 64)) : end - j;
            if (!a.masks || a.masks[p / 64] == UINT64_MAX)
                add_run(out, values, x, count, false, 0);
            else if (a.masks[p / 64])
                add_run(out, values, x, count, true, a.masks[p / 64] >> p % 64);
        }
    }
}

#endif
