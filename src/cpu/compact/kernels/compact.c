#include "cpu/compact/kernels/compact.h"

#include "cpu/simd/lanes.h"
#include "expand.h"

enum { WORD = 64, STEPS = WORD / LANES, FETCH_AHEAD = 2048, MOST_STREAMS = 4 };

INLINE uint64_t word_at(const uint8_t *bits, int64_t index)
{
    uint64_t word;
    memcpy(&word, bits + 8 * index, sizeof word);
    return word;
}

static bool is_consistent(const struct xs_compact_stripe *s, int64_t cols)
{
    uint64_t wrong = 0;
    for (int64_t i = 0; i < s->rows; i++) {
        int64_t count = 0;
        for (int64_t w = 0; w < s->words; w++)
            count += __builtin_popcountll(word_at(s->bits, i * s->words + w));
        wrong |= count != (int64_t)s->offsets[i + 1] - s->offsets[i];
        if (cols % WORD)
            wrong |= word_at(s->bits, (i + 1) * s->words - 1) >> cols % WORD;
    }
    return !wrong;
}

static bool are_finite(const float *sums, int64_t count)
{
    vmask found = {0};
    for (int64_t i = 0; i < count; i += LANES)
        found |= (vmask)((raw_load(sums + i) & 0x7F800000) == 0x7F800000);
    return !raw_nonzero_bytes((vu32)found);
}

/* The bits of the k-th LANES places of a word. */
INLINE unsigned mask_at(const uint8_t *word, int k)
{
    uint16_t mask = word[k * LANES / 8];
    if (LANES == 16)
        memcpy(&mask, word + k * LANES / 8, sizeof mask);
    return mask >> k * LANES % 8 & ((1 << LANES) - 1);
}

/* A word has some two lines of values, and the processor alone does not fetch far enough ahead. */
INLINE void fetch_values(const value *next, int streams)
{
    UNROLL
    for (size_t at = 0; at < WORD * sizeof(value) / 2; at += XS_CACHE_LINE)
        __builtin_prefetch((const char *)next + FETCH_AHEAD / streams + at);
}

/* Adds the k-th LANES places of a word to each token's total. Returns the values after theirs. */
INLINE const value *add_step(const uint8_t *word, int k, const value *next, const vec *x,
                             int tokens, vec *total)
{
    const unsigned mask = mask_at(word, k);
    const vec places = (vec)vu32_expand((vu32)vec_load(next), mask);
    UNROLL
    for (int t = 0; t < tokens; t++)
        total[t] = vf32_fma(places, x[t], total[t]);
    return next + __builtin_popcount(mask);
}

/* The stripe is cut into runs of rows, which advance together and share each load of x. Each run's
 * values are one stream, and four streams come from memory a fifth faster than one (Ice Lake). */
INLINE void dots_of(const struct xs_compact_stripe *s, const float *x, float *sums, int tokens)
{
    const int room = VEC_REGISTERS / 2 / tokens, runs = room < MOST_STREAMS ? room : MOST_STREAMS;
    const int64_t words = s->words, length = words * WORD, run_rows = xs_ceil_div(s->rows, runs);
    for (int64_t i = 0; i < run_rows; i++) {
        int64_t row[MOST_STREAMS];
        const uint8_t *bits[MOST_STREAMS];
        const value *next[MOST_STREAMS];
        vec total[VEC_REGISTERS / 2];
        UNROLL
        for (int r = 0; r < runs; r++) {
            row[r] = xs_min(r * run_rows + i, s->rows - 1); /* The last may be done again. */
            bits[r] = s->bits + row[r] * words * 8;
            next[r] = (const value *)s->values + (s->offsets[row[r]] - s->offsets[0]);
        }
        UNROLL
        for (int t = 0; t < runs * tokens; t++)
            total[t] = vec_splat(0);
        const uint8_t *later_bits = s->bits + (s->rows + i * runs) * words * 8;
        for (int64_t w = 0; w < words; w++) {
            __builtin_prefetch(later_bits + w * runs * 8, 0, 2);
            UNROLL
            for (int r = 0; r < runs; r++)
                fetch_values(next[r], runs);
            UNROLL
            for (int64_t k = 0; k < STEPS; k++) {
                vec inputs[XS_COMPACT_DOT_TOKENS];
                UNROLL
                for (int t = 0; t < tokens; t++)
                    inputs[t] = (vec)raw_load(x + t * length + w * WORD + k * LANES);
                UNROLL
                for (int64_t r = 0; r < runs; r++)
                    next[r] = add_step(bits[r] + 8 * w, (int)k, next[r], inputs, tokens,
                                       total + r * tokens);
            }
        }
        add_across(total, runs * tokens);
        UNROLL
        for (int64_t t = 0; t < (int64_t)runs * tokens; t++)
            sums[t % tokens * XS_COMPACT_ROWS + row[t / tokens]] = total[t / LANES][t % LANES];
    }
}

static void dots(const struct xs_compact_stripe *s, const float *x, int64_t tokens, float *sums)
{
    if (tokens > 4)
        dots_of(s, x, sums, 8);
    else if (tokens > 2)
        dots_of(s, x, sums, 4);
    else if (tokens > 1)
        dots_of(s, x, sums, 2);
    else
        dots_of(s, x, sums, 1);
}

/* Word by word, so that the 64 rows of x that a word names stay in L1 for the whole stripe. */
INLINE void entries_of(const struct xs_compact_stripe *s, const vec *x, vec *sums, int vectors)
{
    const value *cursors[XS_COMPACT_ROWS];
    for (int64_t i = 0; i < s->rows; i++)
        cursors[i] = (const value *)s->values + (s->offsets[i] - s->offsets[0]);
    memset(sums, 0, (size_t)(s->rows * vectors) * sizeof *sums);
    for (int64_t w = 0; w < s->words; w++, x += (int64_t)WORD * vectors)
        for (int64_t i = 0; i < s->rows; i++) {
            const value *next = cursors[i];
            vec total[XS_COMPACT_VECTORS];
            __builtin_prefetch(next + WORD / 2, 0, 2);
            __builtin_prefetch(next + WORD * 3 / 4, 0, 2);
            UNROLL
            for (int v = 0; v < vectors; v++)
                total[v] = sums[i * vectors + v];
            for (uint64_t bits = word_at(s->bits, i * s->words + w); bits; bits &= bits - 1) {
                const vec factor = vec_factor(next++);
                const vec *row = x + (uint64_t)(unsigned)__builtin_ctzll(bits) * (unsigned)vectors;
                UNROLL
                for (int v = 0; v < vectors; v++)
                    total[v] = vf32_fma(factor, row[v], total[v]);
            }
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[i * vectors + v] = total[v];
            cursors[i] = next;
        }
}

static void entries(const struct xs_compact_stripe *s, const float *x, int64_t vectors, float *sums)
{
    UNROLL
    for (int n = 1; n <= XS_COMPACT_VECTORS; n++)
        if (n == vectors)
            entries_of(s, (const vec *)x, (vec *)sums, n);
}

static void expand(const struct xs_compact_stripe *s, void *dense)
{
    const value *next = s->values;
    value *to = dense;
    for (int64_t w = 0; w < s->rows * s->words; w++) {
        fetch_values(next, 1);
        UNROLL
        for (int k = 0; k < STEPS; k++, to += LANES) {
            const unsigned mask = mask_at(s->bits + 8 * w, k);
            if (sizeof(value) == sizeof(uint16_t)) /* As bits, with nothing to round. */
                vu32_store_high16((void *)to,
                                  vu32_expand(vu32_load_high16((const void *)next), mask));
            else
                raw_store(to, vu32_expand(raw_load(next), mask));
            next += __builtin_popcount(mask);
        }
    }
}

const struct xs_compact_kernels TABLE = {.lanes = LANES,
                                         .is_consistent = is_consistent,
                                         .are_finite = are_finite,
                                         .dots = dots,
                                         .entries = entries,
                                         .expand = expand};
