#include "cpu/table/kernels/copy.h"

#include "cpu/simd/value.h"
#include "cpu/table/kernels/fetch.h"

enum { SIZE = sizeof(value), PER_VECTOR = VEC_BYTES / SIZE, PER_LINE = XS_CACHE_LINE / SIZE };

/* ---- Finding non-zeros. Integer tests see subnormals even where the host has them flushed. ----
 */

/* All ones in each element that is zero. */
INLINE vu32 zeros_in(vu32 v)
{
    if (SIZE == 2)
        return (vu32)((vu16)v + (vu16)v == 0);
    return SIZE == 4 ? (vu32)(v + v == 0) : (vu32)((vu64)v + (vu64)v == 0);
}

/* A vector from row[j], with zeros from row[width] on. */
INLINE vu32 load_within(const value *row, int64_t j, int64_t width)
{
    if (width - j >= PER_VECTOR)
        return raw_load(row + j);
    return j < width ? raw_load_part(row + j, (width - j) * SIZE, SIZE) : (vu32){0};
}

/* Whether the line has a non-zero. Each lane of *tally counts down by the zeros that it sees. */
INLINE bool survey_line(const value *line, int64_t count, vu32 *tally)
{
    vu32 all_zero = ~(vu32){0};
    UNROLL
    for (int j = 0; j < PER_LINE; j += PER_VECTOR) {
        const vu32 zeros = zeros_in(load_within(line, j, count));
        *tally += SIZE == 2 ? -((zeros & 1) + (zeros >> 31)) : zeros;
        all_zero &= zeros;
    }
    return raw_nonzero_bytes(~all_zero) != 0;
}

static void survey(const void *values, int64_t ld, int64_t rows, int64_t width,
                   struct xs_row_survey *out)
{
    enum { AHEAD_BYTES = 4096 };
    for (int64_t i = 0; i < rows; i++) {
        const value *row = xs_at(values, i * ld * SIZE);
        vu32 tally = {0};
        uint32_t lines = 0;
        int64_t j = 0, zeros = 0;
        for (uint32_t bit = 1; j < width; j += PER_LINE, bit = bit << 1 | bit >> 31) {
            __builtin_prefetch((void *)((uintptr_t)(row + j) + AHEAD_BYTES));
            const bool found = LIKELY(width - j >= PER_LINE)
                                   ? survey_line(row + j, PER_LINE, &tally)
                                   : survey_line(row + j, width - j, &tally);
            lines |= bit & -(uint32_t)found;
        }
        tally = -tally;
        for (int lane = 0; lane < LANES32; lane++)
            zeros += tally[lane];
        /* A double is seen by two lanes. */
        out[i] = (struct xs_row_survey){(int32_t)(j - (SIZE == 8 ? zeros / 2 : zeros)), lines};
    }
}

/* A bit at the first byte of each non-zero in the line. */
INLINE uint64_t nonzero_starts(const value *line, int64_t count)
{
    uint64_t bytes = 0;
    UNROLL
    for (int j = 0; j < PER_LINE; j += PER_VECTOR)
        bytes |= raw_nonzero_bytes(~zeros_in(load_within(line, j, count))) << j * SIZE;
    return bytes & UINT64_MAX / ((1U << SIZE) - 1);
}

static void scatter(const struct xs_table_view *t, const void *full, struct xs_row_survey found,
                    int64_t position)
{
    const value *row = full;
    value *out = (value *)t->scattered;
    const int64_t width = t->width, end = position + found.nonzeros;
    for (int64_t first = 0; first < width; first += (int64_t)XS_SURVEY_LINES * PER_LINE)
        for (uint32_t lines = found.lines; lines; lines &= lines - 1) {
            const int64_t j = first + (int64_t)__builtin_ctz(lines) * PER_LINE;
            if (j >= width)
                break;
            uint64_t starts = LIKELY(width - j >= PER_LINE) ? nonzero_starts(row + j, PER_LINE)
                                                            : nonzero_starts(row + j, width - j);
            for (; starts && position < end; starts &= starts - 1) {
                const int64_t column = j + __builtin_ctzll(starts) / SIZE;
                memcpy(out + position, row + column, SIZE);
                xs_set_column(t, position++, (uint32_t)column);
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

INLINE void move_lines(char *to, const char *from, bool zeros, int64_t at, int lines,
                       bool streaming)
{
    UNROLL
    for (int v = 0; v < lines * XS_CACHE_LINE; v += VEC_BYTES) {
        const vu32 x = zeros ? (vu32){0} : raw_load(from + at + v);
        if (streaming)
            raw_stream(to + at + v, x);
        else
            raw_store(to + at + v, x);
    }
}

INLINE void move_row(char *to, const char *from, bool zeros, int64_t bytes, bool streaming,
                     struct xs_fetcher *fetcher)
{
    enum { STEP_BYTES = XS_FETCH_STEP * XS_CACHE_LINE };
    const int64_t head = streaming ? xs_min((int64_t)(-(uintptr_t)to % XS_CACHE_LINE), bytes) : 0;
    int64_t j = head;
    move_bytes(to, from, zeros, 0, head);
    for (; j + STEP_BYTES <= bytes; j += STEP_BYTES) {
        xs_fetch(fetcher, STEP_BYTES);
        move_lines(to, from, zeros, j, XS_FETCH_STEP, streaming);
    }
    xs_fetch(fetcher, head + bytes - j);
    for (; j + XS_CACHE_LINE <= bytes; j += XS_CACHE_LINE)
        move_lines(to, from, zeros, j, 1, streaming);
    move_bytes(to, from, zeros, j, bytes);
}

INLINE void place_scattered(const struct xs_table_view *t, struct xs_table_row row, value *out)
{
    const int64_t first = xs_scattered_start(t, row);
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        if (column < t->width)
            memcpy(out + column, (const value *)row.values + p, SIZE);
    }
}

INLINE void expand_rows(const struct xs_table_view *t, const struct xs_table_row *rows,
                        int64_t count, value *out, int64_t ld, bool streaming)
{
    const int64_t bytes = t->width * SIZE;
    struct xs_fetcher state, *fetcher = xs_start_fetcher(&state, t, rows, count);
    for (int64_t q = 0; q < count; q++) {
        const struct xs_table_row row = rows[q];
        char *to = (char *)(out + q * ld);
        if (row.count == XS_DENSE_ROW) {
            move_row(to, row.values, false, bytes, streaming, fetcher);
        } else if (row.count == 0) {
            move_row(to, NULL, true, bytes, streaming, NULL);
        } else {
            memset(to, 0, (size_t)bytes);
            place_scattered(t, row, (value *)to);
        }
    }
}

static void expand(const struct xs_table_view *t, const struct xs_table_row *rows, int64_t count,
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

static void pick(const struct xs_table_view *t, struct xs_table_row row, const void *full,
                 void *out)
{
    const int64_t first = xs_scattered_start(t, row);
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t column = xs_column_at(t, first + p);
        ((value *)out)[p] = column < t->width ? ((const value *)full)[column] : 0;
    }
}

const struct xs_table_copy_kernels TABLE = {
    .survey = survey, .scatter = scatter, .expand = expand, .pick = pick};
