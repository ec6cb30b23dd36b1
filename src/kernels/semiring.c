/* ALGEBRA_HEADER gives `number`, and the `identity`, `add` and `multiply` of SEMIRING. */
#include "kernels/semiring.h"

#include ALGEBRA_HEADER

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

INLINE void scatter_one(const struct xs_custom *ring, number *sums, uint8_t *found, number x,
                        struct xs_csr b, int64_t q)
{
    const int64_t j = b.columns[q];
    sums[j] = add(ring, sums[j], multiply(ring, x, operand(ring, b.values, q)));
    if (found)
        found[j] = 1;
}

INLINE void scatter_row(const struct xs_custom *ring, number *sums, uint8_t *found,
                        struct xs_row row, struct xs_csr b)
{
    for (int64_t p = 0; p < row.count; p++) {
        const number x = operand(ring, row.values, p);
        const int64_t end = b.offsets[row.columns[p] + 1];
        int64_t q = b.offsets[row.columns[p]];
        for (; q + 4 <= end; q += 4) {
            UNROLL
            for (int u = 0; u < 4; u++)
                scatter_one(ring, sums, found, x, b, q + u);
        }
        for (; q < end; q++)
            scatter_one(ring, sums, found, x, b, q);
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

const struct xs_semiring_kernels TABLE = {clear,   clear_at, add_scaled, add_terms,
                                          scatter, collect,  pull};
