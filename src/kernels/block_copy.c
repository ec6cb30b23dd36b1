#include "kernels/block_copy.h"

#include "kernels/value.h"

enum { SIZE = sizeof(value), PER_VECTOR = VEC_BYTES / SIZE };

/* ---- Finding non-zeros. Integer tests see subnormals even where the host has them flushed. ----
 */

/* All ones in each element that is zero. */
INLINE vu32 zeros_in(vu32 v)
{
    if (SIZE == 2)
        return (vu32)((vu16)v + (vu16)v == 0);
    return SIZE == 4 ? (vu32)(v + v == 0) : (vu32)((vu64)v + (vu64)v == 0);
}

INLINE vu32 load_up_to(const value *p, int64_t count)
{
    return count >= PER_VECTOR ? raw_load(p) : raw_load_part(p, count * SIZE, SIZE);
}

/* Each lane counts down by the zeros that it sees; a double is seen by two lanes. */
INLINE vu32 tally_zeros(vu32 v)
{
    const vu32 zeros = zeros_in(v);
    return SIZE == 2 ? -((zeros & 1) + (zeros >> 31)) : zeros;
}

static void count_nonzeros(const void *values, int64_t ld, int64_t rows, int64_t width,
                           int32_t *counts)
{
    enum { PER_LINE = XS_CACHE_LINE / SIZE, AHEAD_BYTES = 2048 };
    for (int64_t i = 0; i < rows; i++) {
        const value *row = xs_at(values, i * ld * SIZE);
        vu32 tally = {0};
        int64_t j = 0, zeros = 0;
        for (; j + PER_LINE <= width; j += PER_LINE) {
            __builtin_prefetch((void *)((uintptr_t)(row + j) + AHEAD_BYTES));
            UNROLL
            for (int v = 0; v < PER_LINE; v += PER_VECTOR)
                tally += tally_zeros(raw_load(row + j + v));
        }
        for (; j < width; j += PER_VECTOR)
            tally += tally_zeros(load_up_to(row + j, width - j));
        tally = -tally;
        for (int lane = 0; lane < LANES32; lane++)
            zeros += tally[lane];
        counts[i] = (int32_t)(j - (SIZE == 8 ? zeros / 2 : zeros));
    }
}

/* A bit at the first byte of each non-zero. */
INLINE uint64_t nonzero_starts(vu32 v)
{
    const uint64_t first_bytes = UINT64_MAX / ((1U << SIZE) - 1);
    return raw_nonzero_bytes(~zeros_in(v)) & first_bytes;
}

static void scatter(const struct xs_block_view *view, const void *full, int64_t count,
                    int64_t position)
{
    enum { VECTORS = 64, STRETCH = VECTORS * PER_VECTOR };
    const struct xs_block_view t = *view;
    const value *row = full;
    const int64_t end = position + count;
    for (int64_t lo = 0; lo < t.width && position < end; lo += STRETCH) {
        /* Listing the vectors that hold something saves an unpredictable branch on each. */
        const int64_t hi = xs_min(lo + STRETCH, t.width);
        uint64_t starts[VECTORS];
        int64_t columns[VECTORS], found = 0;
        for (int64_t j = lo; j < hi; j += PER_VECTOR) {
            starts[found] = nonzero_starts(load_up_to(row + j, hi - j));
            columns[found] = j;
            found += starts[found] != 0;
        }
        for (int64_t i = 0; i < found; i++)
            for (uint64_t bits = starts[i]; bits && position < end; bits &= bits - 1) {
                const int64_t column = columns[i] + __builtin_ctzll(bits) / SIZE;
                memcpy((value *)t.scattered + position, row + column, SIZE);
                xs_set_column(&t, position++, (uint32_t)column);
            }
    }
}

/* ---- Expanding ---- */

/* to[lo:hi] = from[lo:hi], or zeros, in bytes. */
INLINE void move_bytes(char *to, const char *from, bool zeros, int64_t lo, int64_t hi)
{
    for (; lo + VEC_BYTES <= hi; lo += VEC_BYTES)
        raw_store(to + lo, zeros ? (vu32){0} : raw_load(from + lo));
    if (lo < hi)
        raw_store_part(to + lo, zeros ? (vu32){0} : raw_load_part(from + lo, hi - lo, SIZE),
                       hi - lo, SIZE);
}

/* One row, while a later one is fetched: a line for each line. */
INLINE void move_row(char *to, const char *from, bool zeros, int64_t bytes, bool streaming,
                     uintptr_t next, uintptr_t next_mask)
{
    int64_t j = streaming ? xs_min((int64_t)(-(uintptr_t)to % XS_CACHE_LINE), bytes) : 0;
    move_bytes(to, from, zeros, 0, j);
    for (; j + XS_CACHE_LINE <= bytes; j += XS_CACHE_LINE) {
        __builtin_prefetch((void *)(next + ((uintptr_t)j & next_mask)));
        UNROLL
        for (int v = 0; v < XS_CACHE_LINE; v += VEC_BYTES) {
            const vu32 x = zeros ? (vu32){0} : raw_load(from + j + v);
            if (streaming)
                raw_stream(to + j + v, x);
            else
                raw_store(to + j + v, x);
        }
    }
    __builtin_prefetch((void *)(next + ((uintptr_t)(bytes - 1) & next_mask)));
    move_bytes(to, from, zeros, j, bytes);
}

INLINE void place_scattered(const struct xs_block_view *t, struct xs_block_row row, value *out)
{
    const int64_t first = xs_position_of(t, row);
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        if (column < t->width)
            memcpy(out + column, (const value *)row.values + p, SIZE);
    }
}

INLINE void expand_rows(const struct xs_block_view *t, const struct xs_block_row *rows,
                        int64_t count, value *out, int64_t ld, bool streaming)
{
    const int64_t bytes = t->width * SIZE, ahead = xs_rows_ahead(bytes);
    for (int64_t q = 0; q < count; q++) {
        const struct xs_block_row row = rows[q], later = rows[xs_min(q + ahead, count - 1)];
        const uintptr_t next = (uintptr_t)later.values, mask = xs_prefetch_mask(later);
        char *to = (char *)(out + q * ld);
        if (row.count == XS_DENSE_ROW) {
            move_row(to, row.values, false, bytes, streaming, next, mask);
        } else if (row.count == 0) {
            move_row(to, NULL, true, bytes, streaming, next, mask);
        } else {
            move_row(to, NULL, true, bytes, false, next, mask);
            place_scattered(t, row, (value *)to);
        }
    }
}

static void expand(const struct xs_block_view *t, const struct xs_block_row *rows, int64_t count,
                   void *out, int64_t ld, bool streaming)
{
    if (t->width == 0)
        return;
    if (streaming) {
        expand_rows(t, rows, count, out, ld, true);
        raw_stream_fence();
    } else {
        expand_rows(t, rows, count, out, ld, false);
    }
}

static void pick(const struct xs_block_view *t, struct xs_block_row row, const void *full,
                 void *out)
{
    const int64_t first = xs_position_of(t, row);
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        ((value *)out)[p] = column < t->width ? ((const value *)full)[column] : 0;
    }
}

const struct xs_block_copy_kernels TABLE = {
    .count_nonzeros = count_nonzeros, .scatter = scatter, .expand = expand, .pick = pick};
