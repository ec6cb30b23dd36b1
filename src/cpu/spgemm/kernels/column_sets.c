#include "cpu/spgemm/kernels/column_sets.h"

#include "vec.h"

/* ---- Short rows of B ----
 *
 * A loop over each would end in a mispredicted branch. So they are queued, with copies of a fixed
 * length, and one loop then takes them all. */

enum { SHORT = 16, QUEUE = 256 };

/* False if B's entries [q, end) are too many, or too near its end to be overrun. */
INLINE bool enqueue(int32_t *queue, int64_t *count, struct xs_csr b, int64_t nnz, int64_t q,
                    int64_t end)
{
    if ((end - q > SHORT) | (q + SHORT > nnz) | (*count > QUEUE))
        return false;
    UNROLL
    for (int i = 0; i < SHORT; i += LANES32)
        raw_store(queue + *count + i, raw_load(b.columns + q + i));
    *count += end - q;
    return true;
}

/* ---- Bitmaps ---- */

INLINE void set_bit(uint64_t *words, int32_t column)
{
    words[(uint32_t)column / 64] |= (uint64_t)1 << (uint32_t)column % 64;
}

/* Neighbours often share a word, and would wait for each other. So two halves take turns. */
INLINE void set_bits(uint64_t *words, const int32_t *columns, int64_t count)
{
    const int64_t half = count / 2;
    for (int64_t i = 0; i < half; i++) {
        const int32_t first = columns[i], second = columns[half + i];
        set_bit(words, first);
        set_bit(words, second);
    }
    if (count > 0)
        set_bit(words, columns[count - 1]);
}

/* A long row of a narrow product soon has every column, and then the rest can add none. */
INLINE bool is_full_by_now(const uint64_t *words, int64_t cols, int64_t marked)
{
    enum { CHECK_EVERY = 32 };
    if (LIKELY(marked % CHECK_EVERY != CHECK_EVERY - 1))
        return false;
    for (int64_t w = 0; w < cols / 64; w++)
        if (~words[w])
            return false;
    return cols % 64 == 0 || words[cols / 64] == ((uint64_t)1 << cols % 64) - 1;
}

static void mark(uint64_t *words, const struct xs_row *row, const struct xs_csr *b,
                 const struct xs_row_bitmaps *bitmaps)
{
    const struct xs_bitmap_span *spans = bitmaps->spans;
    const struct xs_row a = *row;
    const struct xs_csr m = *b;
    const int64_t nnz = xs_csr_nnz(b);
    int32_t queue[QUEUE + SHORT];
    int64_t queued = 0;
    for (int64_t p = 0; p < a.count; p++) {
        const int64_t k = a.columns[p];
        if (is_full_by_now(words, m.cols, p))
            return;
        if (spans && spans[k].repeats && p > 0 && a.columns[p - 1] == k - 1)
            continue;
        if (spans && spans[k].start != spans[k + 1].start) {
            const uint64_t *from = bitmaps->words + (int64_t)spans[k].start * XS_STRETCH_WORDS;
            const uint64_t *end = bitmaps->words + (int64_t)spans[k + 1].start * XS_STRETCH_WORDS;
            uint64_t *to = words + (int64_t)spans[k].first * XS_STRETCH_WORDS;
            for (; from < end; from += XS_STRETCH_WORDS, to += XS_STRETCH_WORDS) {
                UNROLL
                for (int w = 0; w < XS_STRETCH_WORDS; w += LANES64)
                    raw_store(to + w, raw_load(to + w) | raw_load(from + w));
            }
        } else if (!enqueue(queue, &queued, m, nnz, m.offsets[k], m.offsets[k + 1])) {
            set_bits(words, m.columns + m.offsets[k], xs_csr_length(&m, k));
        }
    }
    set_bits(words, queue, queued);
}

/* One bit of `out` for each byte. Like every bitmap here, it is read as little-endian. */
INLINE void summarise(const uint8_t *bytes, int64_t count, uint8_t *out)
{
    for (int64_t i = 0; i < count; i += VEC_BYTES) {
        const uint64_t bits = raw_nonzero_bytes(raw_load(bytes + i));
        memcpy(out + i / 8, &bits, VEC_BYTES / 8);
    }
}

static void mark_bytes(uint64_t *words, const uint8_t *bytes, int64_t stretches)
{
    summarise(bytes, stretches * XS_STRETCH_BITS, (uint8_t *)words);
}

static int64_t count_bits(const struct xs_bitmap *bitmap)
{
    uint64_t *stretch = bitmap->words + bitmap->lo * XS_STRETCH_WORDS;
    int64_t count = 0;
    for (int64_t left = bitmap->hi - bitmap->lo; left > 0; left--, stretch += XS_STRETCH_WORDS) {
        UNROLL
        for (int w = 0; w < XS_STRETCH_WORDS; w++)
            count += __builtin_popcountll(stretch[w]);
        UNROLL
        for (int w = 0; w < XS_STRETCH_WORDS; w += LANES64)
            raw_store(stretch + w, (vu32){0});
    }
    return count;
}

/* Appends origin + the place of each set bit. It writes eight whatever their number, and so has no
 * branch. */
INLINE int32_t *append_bits(int32_t *out, uint8_t byte, uint32_t origin)
{
    typedef uint32_t eight __attribute__((vector_size(32)));
    eight places;
    memcpy(&places, xs_bit_places.places[byte], sizeof places);
    places += origin;
    memcpy(out, &places, sizeof places);
    return out + xs_bit_places.counts[byte];
}

/* Lists and clears the bits of the listed bytes. */
INLINE int64_t list_bytes(uint8_t *bytes, const int32_t *which, int64_t count, uint32_t origin,
                          int32_t *out)
{
    int32_t *next = out;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t at = (uint32_t)which[i];
        next = append_bits(next, bytes[at], origin + 8 * at);
        bytes[at] = 0;
    }
    return next - out;
}

/* Descends through two summaries, so that the empty parts cost next to nothing. */
static int64_t list_bits(const struct xs_bitmap *bitmap, int32_t *list, int32_t *spare)
{
    const int64_t stretches = bitmap->hi - bitmap->lo, words = stretches * XS_STRETCH_WORDS;
    uint8_t *bytes = (uint8_t *)(bitmap->words + bitmap->lo * XS_STRETCH_WORDS);
    uint8_t *by_byte = bitmap->summary, *by_word = by_byte + words + XS_STRETCH_BYTES;

    summarise(bytes, stretches * XS_STRETCH_BYTES, by_byte);
    raw_store(by_byte + words, (vu32){0});
    summarise(by_byte, words, by_word);
    int32_t *end = list;
    for (int64_t stretch = 0; stretch < stretches; stretch++)
        end = append_bits(end, by_word[stretch], (uint32_t)(8 * stretch));
    const int64_t busy_bytes = list_bytes(by_byte, list, end - list, 0, spare);
    return list_bytes(bytes, spare, busy_bytes, (uint32_t)(bitmap->lo * XS_STRETCH_BITS), list);
}

/* ---- Lists ---- */

INLINE int64_t stamp_columns(uint32_t *stamps, uint32_t now, const int32_t *columns, int64_t length,
                             int32_t *list, int64_t count)
{
    for (int64_t q = 0; q < length; q++) {
        const int32_t j = columns[q];
        if (list)
            list[count] = j;
        count += stamps[j] < now;
        stamps[j] = now;
    }
    return count;
}

INLINE int64_t stamp_row(uint32_t *stamps, uint32_t now, struct xs_row row, struct xs_csr b,
                         int32_t *list)
{
    const int64_t nnz = xs_csr_nnz(&b);
    int32_t queue[QUEUE + SHORT];
    int64_t count = 0, queued = 0;
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t q = b.offsets[row.columns[p]], end = b.offsets[row.columns[p] + 1];
        if (!enqueue(queue, &queued, b, nnz, q, end))
            count = stamp_columns(stamps, now, b.columns + q, end - q, list, count);
    }
    return stamp_columns(stamps, now, queue, queued, list, count);
}

static int64_t stamp(uint32_t *stamps, uint32_t now, const struct xs_row *row,
                     const struct xs_csr *b, int32_t *list)
{
    return list ? stamp_row(stamps, now, *row, *b, list) : stamp_row(stamps, now, *row, *b, NULL);
}

/* Places list[first:] for `nv` vectors, each column at the number of those below it. */
INLINE void place_by_rank(const int32_t *list, int64_t count, int64_t first, int nv, int32_t *out)
{
    vi32 keys[4], ranks[4];
    int32_t places[4 * LANES32];
    UNROLL
    for (int64_t v = 0; v < nv; v++) {
        keys[v] = (vi32)raw_load(list + first + v * LANES32);
        ranks[v] = (vi32){0};
    }
    for (int64_t i = 0; i < count; i++) {
        UNROLL
        for (int v = 0; v < nv; v++)
            ranks[v] -= keys[v] > list[i];
    }
    UNROLL
    for (int64_t v = 0; v < nv; v++)
        raw_store(places + v * LANES32, (vu32)ranks[v]);
    for (int64_t i = 0; i < (int64_t)nv * LANES32; i++)
        out[places[i]] = list[first + i];
}

/* Quadratic, but without a branch on the data. The padding all lands just past the end. */
static void sort_by_rank(int32_t *list, int64_t count, int32_t *out)
{
    int64_t first = 0;
    raw_store(list + count, (vu32){0} + INT32_MAX);
    for (; count - first > (int64_t)3 * LANES32; first += (int64_t)4 * LANES32)
        place_by_rank(list, count, first, 4, out);
    if (count - first > (int64_t)2 * LANES32)
        place_by_rank(list, count, first, 3, out);
    else if (count - first > LANES32)
        place_by_rank(list, count, first, 2, out);
    else if (count > first)
        place_by_rank(list, count, first, 1, out);
}

static void sort_by_digits(int32_t *list, int64_t count, int32_t *out)
{
    int32_t *from = list, *to = out, varying = 0;
    for (int64_t i = 0; i < count; i++)
        varying |= list[i] ^ list[0];
    for (int shift = 0; shift < 32; shift += 8) {
        if (!(varying >> shift & 0xFF))
            continue;
        uint32_t next[256] = {0};
        for (int64_t i = 0; i < count; i++)
            next[from[i] >> shift & 0xFF]++;
        for (uint32_t digit = 0, total = 0; digit < 256; digit++) {
            const uint32_t here = next[digit];
            next[digit] = total;
            total += here;
        }
        for (int64_t i = 0; i < count; i++)
            to[next[from[i] >> shift & 0xFF]++] = from[i];
        int32_t *const emptied = from;
        from = to;
        to = emptied;
    }
    if (from != out)
        memcpy(out, from, (size_t)count * sizeof *out);
}

static void sort(int32_t *list, int64_t count, int32_t *out)
{
    if (count <= (int64_t)32 * LANES32)
        sort_by_rank(list, count, out);
    else
        sort_by_digits(list, count, out);
}

const struct xs_column_sets_kernels TABLE = {mark, mark_bytes, count_bits, list_bits, stamp, sort};
