/* ALGEBRA_HEADER gives `number`, and the `identity`, `add` and `multiply` of SEMIRING. */
#include "cpu/spgemm/kernels/semiring.h"

#include <string.h>

#include ALGEBRA_HEADER

enum { GROUP = 4 };

/* plus_pair is given no values. */
INLINE number operand(const struct xs_custom *ring, const void *values, int64_t i)
{
    return SEMIRING == XISHU_PLUS_PAIR ? identity(ring) : ((const number *)values)[i];
}

static void clear(const struct xs_custom *ring, void *sums, int64_t count)
{
    const number start = identity(ring);
    for (int64_t i = 0; i < count; i++)
        ((number *)sums)[i] = start;
}

static void clear_at(const struct xs_custom *ring, void *sums, const int32_t *places, int64_t count)
{
    const number start = identity(ring);
    for (int64_t i = 0; i < count; i++)
        ((number *)sums)[places[i]] = start;
}

static void add_scaled(const struct xs_custom *ring, void *sums, const void *factor,
                       const void *values, int64_t count)
{
    number *restrict s = sums;
    const number x = operand(ring, factor, 0);
    for (int64_t i = 0; i < count; i++)
        s[i] = add(ring, s[i], multiply(ring, x, operand(ring, values, i)));
}

static void add_terms(const struct xs_custom *ring, void *sums, const struct xs_term *terms,
                      int64_t count, const void *left, const void *right)
{
    number *s = sums;
    for (int64_t i = 0; i < count; i++) {
        const struct xs_term t = terms[i];
        s[t.slot] =
            add(ring, s[t.slot],
                multiply(ring, operand(ring, left, t.left_at), operand(ring, right, t.right_at)));
    }
}

/* A row's columns differ, so all of a group's loads may come before its stores. Neither the
 * compiler nor the processor knows that, and a load that waits for a store costs half as much
 * again. */
INLINE void scatter_group(const struct xs_custom *ring, number *sums, uint8_t *found, number x,
                          struct xs_csr b, int64_t q, int count)
{
    int64_t places[GROUP];
    number updated[GROUP];
    UNROLL
    for (int g = 0; g < count; g++) {
        places[g] = b.columns[q + g];
        updated[g] = add(ring, sums[places[g]], multiply(ring, x, operand(ring, b.values, q + g)));
    }
    UNROLL
    for (int g = 0; g < count; g++) {
        sums[places[g]] = updated[g];
        if (found)
            found[places[g]] = 1;
    }
}

INLINE void scatter_range(const struct xs_custom *ring, number *sums, uint8_t *found, number x,
                          struct xs_csr b, int64_t q, int64_t end)
{
    for (; q + GROUP <= end; q += GROUP)
        scatter_group(ring, sums, found, x, b, q, GROUP);
    for (; q < end; q++)
        scatter_group(ring, sums, found, x, b, q, 1);
}

INLINE void scatter_row(const struct xs_custom *ring, number *sums, uint8_t *found,
                        struct xs_row row, struct xs_csr b)
{
    for (int64_t p = 0; p < row.count; p++) {
        const int64_t *range = b.offsets + row.columns[p];
        const int64_t ahead = b.offsets[row.columns[xs_min(p + 2, row.count - 1)]];
        __builtin_prefetch(b.columns + ahead);
        if (SEMIRING != XISHU_PLUS_PAIR)
            __builtin_prefetch((const number *)b.values + ahead);
        scatter_range(ring, sums, found, operand(ring, row.values, p), b, range[0], range[1]);
    }
}

static void scatter(const struct xs_custom *ring, void *sums, uint8_t *found,
                    const struct xs_row *row, const struct xs_csr *b)
{
    if (found)
        scatter_row(ring, sums, found, *row, *b);
    else
        scatter_row(ring, sums, NULL, *row, *b);
}

static void collect(const struct xs_custom *ring, void *sums, const int32_t *places, int64_t count,
                    void *out)
{
    const number start = identity(ring);
    number *s = sums;
    for (int64_t i = 0; i < count; i++) {
        const int64_t j = places[i];
        ((number *)out)[i] = s[j];
        s[j] = start;
    }
}

/* A count tells by itself whether it has a term. */
INLINE bool has_term(const number *sums, const uint8_t *found, int64_t j)
{
    static const number none;
    return SEMIRING == XISHU_PLUS_PAIR ? memcmp(&sums[j], &none, sizeof none) != 0 : found[j];
}

INLINE int32_t sample_row(const struct xs_masked_product *job, struct xs_row row, struct xs_csr b,
                          int64_t first, int64_t last)
{
    const int32_t *wanted = job->mask.columns;
    ASSUME(job->dense_found);
    number *sums = job->dense_sums, *out = job->sums;
    uint8_t *found = SEMIRING == XISHU_PLUS_PAIR ? NULL : job->dense_found, *out_found = job->found;
    for (int64_t w = first; w < last; w++) {
        sums[wanted[w]] = identity(NULL);
        if (found)
            found[wanted[w]] = 0;
    }
    for (int64_t p = 0; p < row.count; p++) {
        const number x = operand(NULL, row.values, p);
        const int64_t end = b.offsets[row.columns[p] + 1];
        int64_t q = b.offsets[row.columns[p]];
        if (LIKELY(end - q <= XS_SEARCH_COST * (last - first))) {
            scatter_range(NULL, sums, found, x, b, q, end);
            continue;
        }
        for (int64_t w = first; w < last; w++) {
            q += xs_columns_below(b.columns + q, end - q, wanted[w]);
            if (q < end && b.columns[q] == wanted[w])
                scatter_group(NULL, sums, found, x, b, q, 1);
        }
    }
    int32_t count = 0;
    for (int64_t w = first; w < last; w++) {
        const bool has = has_term(sums, found, wanted[w]);
        out[w] = sums[wanted[w]];
        out_found[w] = has;
        count += has;
    }
    return count;
}

static void sample(const struct xs_masked_product *job, int64_t lo, int64_t hi)
{
    const struct xs_masked_product s = *job;
    for (int64_t i = lo; i < hi; i++) {
        const int64_t first = s.mask.offsets[i], last = s.mask.offsets[i + 1];
        s.counts[i] = first < last ? sample_row(&s, xs_csr_row(&s.a, i), s.b, first, last) : 0;
    }
}

INLINE number add_entry(const struct xs_custom *ring, number sum, struct xs_row row, int64_t p,
                        const void *x)
{
    return add(ring, sum,
               multiply(ring, operand(ring, row.values, p), operand(ring, x, row.columns[p])));
}

/* Lists the entries that meet one of x before it multiplies, which takes no branch on them. */
INLINE bool pull_present(const struct xs_custom *ring, struct xs_row row, struct xs_pull v,
                         number *sum)
{
    enum { BATCH = 256 };
    int32_t met[BATCH];
    bool found = false;
    for (int64_t lo = 0; lo < row.count; lo += BATCH) {
        int64_t count = 0;
        for (int64_t p = lo, hi = xs_min(lo + BATCH, row.count); p < hi; p++) {
            met[count] = (int32_t)p;
            count += v.present[row.columns[p]];
        }
        for (int64_t i = 0; i < count; i++) /* NOLINTNEXTLINE(*CallAndMessage): bytes are 0 or 1 */
            *sum = add_entry(ring, *sum, row, met[i], v.x);
        found |= count > 0;
    }
    return found;
}

static void pull(const struct xs_custom *ring, const struct xs_csr *a, int64_t lo, int64_t hi,
                 const struct xs_pull *vector)
{
    const struct xs_pull v = *vector;
    for (int64_t i = lo; i < hi; i++) {
        if (v.mask && (v.mask[i] != 0) == v.complement)
            continue;
        const struct xs_row row = xs_csr_row(a, i);
        number sum = identity(ring);
        if (v.present)
            v.found[i] = pull_present(ring, row, v, &sum);
        else
            for (int64_t p = 0; p < row.count; p++)
                sum = add_entry(ring, sum, row, p, v.x);
        ((number *)v.y)[i] = sum;
    }
}

const struct xs_semiring_kernels TABLE = {
    .clear = clear,
    .clear_at = clear_at,
    .add_scaled = add_scaled,
    .add_terms = add_terms,
    .scatter = scatter,
    .collect = collect,
    .sample = SEMIRING == XISHU_CUSTOM_SEMIRING ? NULL : sample,
    .pull = pull,
};
