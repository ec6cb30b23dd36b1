#include "cpu/spgemm/match.h"

enum { BATCH = 256 };

/* Each entry of `walk` names a row of b, whose columns are looked up in `set`. */
struct matcher {
    const struct xs_accumulator *acc;
    const struct xs_match *match;
    struct xs_row walk, set;
    uint32_t stamp_base;
    int64_t count;
    struct xs_term terms[2 * BATCH];
};

static struct xs_row walk_of(const struct xs_match *match)
{
    return match->by_dots ? match->wanted : match->a;
}

static struct xs_row set_of(const struct xs_match *match)
{
    return match->by_dots ? match->a : match->wanted;
}

int64_t xs_match_cost(const struct xs_match *match)
{
    const struct xs_row walk = walk_of(match), set = set_of(match);
    int64_t cost = 2 * set.count + 12 * walk.count;
    for (int64_t p = 0; p < walk.count; p++)
        cost += xs_min(xs_csr_length(match->b, walk.columns[p]), XS_SEARCH_COST * set.count);
    return cost;
}

/* The terms were noted with the place in `set` as their slot, and that in `walk` as left_at. */
static void flush(struct matcher *m)
{
    const struct xs_match *match = m->match;
    const struct xs_algebra *algebra = m->acc->algebra;
    struct xs_term *terms = m->terms;
    const int64_t count = m->count;
    uint8_t *found = match->found;

    if (match->by_dots)
        for (int64_t i = 0; i < count; i++)
            terms[i] = (struct xs_term){terms[i].left_at, terms[i].slot, terms[i].right_at};
    if (found)
        for (int64_t i = 0; i < count; i++)
            found[terms[i].slot] = 1;
    if (match->sums)
        algebra->kernels->add_terms(&algebra->custom, match->sums, terms, count, match->a.values,
                                    match->b->values);
    m->count = 0;
}

static void note(struct matcher *m, int64_t in_set, int64_t in_walk, int64_t in_b)
{
    m->terms[m->count++] = (struct xs_term){(int32_t)in_set, (int32_t)in_walk, in_b};
    if (m->count >= BATCH)
        flush(m);
}

/* For a row of b, at [q, end), that is far longer than the set. */
static void search(struct matcher *m, int64_t p, int64_t q, int64_t end)
{
    const int32_t *columns = m->match->b->columns;
    for (int64_t s = 0; s < m->set.count && q < end; s++) {
        q += xs_columns_below(columns + q, end - q, m->set.columns[s]);
        if (q < end && columns[q] == m->set.columns[s])
            note(m, s, p, q);
    }
}

static void merge(struct matcher *m, int64_t p, int64_t q, int64_t end)
{
    const int32_t *columns = m->match->b->columns;
    for (int64_t s = 0; s < m->set.count && q < end;) {
        const int32_t mine = m->set.columns[s], theirs = columns[q];
        m->terms[m->count] = (struct xs_term){(int32_t)s, (int32_t)p, q};
        m->count += mine == theirs;
        s += mine <= theirs;
        q += theirs <= mine;
        if (m->count >= BATCH)
            flush(m);
    }
}

/* Notes every term, and keeps it only if it matches: that cannot be mispredicted. */
INLINE void filter(struct matcher *m, int64_t p, int64_t q, int64_t end, enum xs_method method)
{
    const int32_t *columns = m->match->b->columns;
    const uint32_t *stamps = m->acc->stamps, first = m->stamp_base + 1;
    struct xs_hash_entry *table = m->acc->table;
    const int bits = m->acc->table_bits;

    while (q < end) {
        struct xs_term *next = m->terms + m->count;
        for (const int64_t stop = xs_min(q + BATCH, end); q < stop; q++) {
            const int64_t slot = method == XS_DENSE ? (int64_t)stamps[columns[q]] - first
                                                    : xs_probe(table, bits, columns[q])->slot;
            *next = (struct xs_term){(int32_t)slot, (int32_t)p, q};
            next += slot >= 0;
        }
        m->count = next - m->terms;
        if (m->count >= BATCH)
            flush(m);
    }
}

static void enter_set(struct xs_accumulator *acc, enum xs_method method, struct matcher *m)
{
    const struct xs_row set = m->set;
    m->stamp_base = 0;
    if (method == XS_DENSE) {
        const uint32_t base = m->stamp_base = xs_take_stamps(acc, set.count);
        for (int64_t s = 0; s < set.count; s++)
            acc->stamps[set.columns[s]] = base + 1 + (uint32_t)s;
    } else if (method == XS_HASHED) {
        xs_start_table(acc, set.count);
        for (int32_t s = 0; s < set.count; s++)
            *xs_probe(acc->table, acc->table_bits, set.columns[s]) =
                (struct xs_hash_entry){set.columns[s], s};
    }
}

void xs_add_matches(struct xs_accumulator *acc, enum xs_method method, const struct xs_match *match)
{
    struct matcher m;
    m.acc = acc;
    m.match = match;
    m.walk = walk_of(match);
    m.set = set_of(match);
    m.count = 0;
    enter_set(acc, method, &m);

    for (int64_t p = 0; p < m.walk.count; p++) {
        const int64_t *range = match->b->offsets + m.walk.columns[p];
        if (range[1] - range[0] > XS_SEARCH_COST * m.set.count)
            search(&m, p, range[0], range[1]);
        else if (method == XS_DENSE)
            filter(&m, p, range[0], range[1], XS_DENSE);
        else if (method == XS_HASHED)
            filter(&m, p, range[0], range[1], XS_HASHED);
        else
            merge(&m, p, range[0], range[1]);
    }
    flush(&m);
}
