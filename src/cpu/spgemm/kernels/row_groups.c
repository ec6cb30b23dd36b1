#include "cpu/spgemm/kernels/row_groups.h"

#include <math.h>
#include <stdalign.h>

#include "cpu/simd/value.h"

enum { WINDOW = 64, GROUP = 4 };

/* The group's rows, side by side, within a window of A's columns that moves to the right. */
struct window {
    alignas(VEC_BYTES) sum factors[WINDOW][LANES];
    uint32_t present[WINDOW][LANES32]; /* All ones in the lanes that have an entry. */
    int64_t next[LANES], end[LANES];   /* Each lane's entries beyond the window. */
    int64_t first;                     /* The column where it starts. */
    int64_t upcoming;                  /* Where the next will; INT32_MAX if there is none. */
};

static void start_windows(const struct xs_row_group *group, struct window *w)
{
    const int64_t *offsets = group->a->offsets + group->first;
    memset(w->present, 0, sizeof w->present);
    w->upcoming = INT32_MAX;
    for (int64_t lane = 0; lane < LANES; lane++) {
        w->next[lane] = offsets[xs_min(lane, group->count)];
        w->end[lane] = offsets[xs_min(lane + 1, group->count)];
        if (w->next[lane] < w->end[lane])
            w->upcoming = xs_min(w->upcoming, group->a->columns[w->next[lane]]);
    }
}

/* A bit for each column of the next window that some lane has; none after the last. The caller
 * clears `present` as it goes. */
static uint64_t move_window(const struct xs_csr *a, struct window *w)
{
    const int32_t *columns = a->columns;
    const sum *values = a->values;
    const int64_t first = w->first = w->upcoming;
    int64_t upcoming = INT32_MAX;
    uint64_t used = 0;
    for (int64_t lane = 0; lane < LANES; lane++) {
        int64_t p = w->next[lane];
        for (const int64_t end = w->end[lane]; p < end; p++) {
            const int64_t at = columns[p] - first;
            if (at >= WINDOW) {
                upcoming = xs_min(upcoming, columns[p]);
                break;
            }
            w->factors[at][lane] = values[p];
            memset(&w->present[at][lane * (LANES32 / LANES)], 0xFF, sizeof(sum));
            used |= (uint64_t)1 << at;
        }
        w->next[lane] = p;
    }
    w->upcoming = upcoming;
    return used;
}

static int64_t weigh(const struct xs_row_group *group, int64_t cache_bytes)
{
    struct window w;
    int64_t cycles = 0;
    start_windows(group, &w);
    for (uint64_t used; (used = move_window(group->a, &w)) != 0; cycles += (int64_t)12 * LANES)
        for (; used; used &= used - 1) {
            const struct xs_row row = xs_csr_row(group->b, w.first + __builtin_ctzll(used));
            const int64_t span = row.count ? row.columns[row.count - 1] - row.columns[0] : 0;
            cycles += 24 + row.count * (span * VEC_BYTES <= cache_bytes ? 2 : 5);
        }
    return cycles;
}

INLINE sum identity(xishu_semiring_kind kind)
{
    return kind == XISHU_PLUS_TIMES ? 0 : kind == XISHU_MIN_PLUS ? (sum)INFINITY : (sum)-INFINITY;
}

/* y where `better` is set or y is NaN, else x. */
INLINE vec choose(vec x, vec y, vu32 better)
{
    const vu32 takes_y = better | (vu32)(y != y); /* NOLINT(misc-redundant-expression) */
    return (vec)(((vu32)y & takes_y) | ((vu32)x & ~takes_y));
}

INLINE vec add(xishu_semiring_kind kind, vec total, vec term)
{
    if (kind == XISHU_PLUS_TIMES)
        return total + term;
    return choose(total, term,
                  kind == XISHU_MIN_PLUS ? (vu32)(term < total) : (vu32)(term > total));
}

INLINE vec multiply(xishu_semiring_kind kind, vec x, vec y)
{
    if (kind == XISHU_MAX_MIN)
        return choose(x, y, (vu32)(y < x));
    return kind == XISHU_MIN_PLUS || kind == XISHU_MAX_PLUS ? x + y : x * y;
}

/* A lane without an entry gets the identity for a term, whatever B holds. */
INLINE void scatter_some(xishu_semiring_kind kind, vec *sums, vec factors, vu32 present,
                         const int32_t *columns, const sum *values, int count)
{
    const vu32 nothing = (vu32)vec_splat(identity(kind)) & ~present;
    int64_t places[GROUP];
    vec updated[GROUP];
    UNROLL
    for (int g = 0; g < count; g++) {
        const vu32 term = (vu32)multiply(kind, factors, vec_splat(values[g]));
        places[g] = columns[g];
        updated[g] = add(kind, sums[places[g]], (vec)((term & present) | nothing));
    }
    UNROLL
    for (int g = 0; g < count; g++)
        sums[places[g]] = updated[g];
}

INLINE void scatter_window(xishu_semiring_kind kind, const struct xs_row_group *group,
                           struct window *w, uint64_t used)
{
    const struct xs_csr b = *group->b;
    const int64_t *offsets = b.offsets + w->first;
    const sum *values = b.values;
    vec *sums = group->sums;
    for (; used; used &= used - 1) {
        const int at = __builtin_ctzll(used);
        const vu32 present = raw_load(w->present[at]);
        /* What an absent lane was left with might be slow to multiply. */
        const vec factors = (vec)(raw_load(w->factors[at]) & present);
        const int64_t end = offsets[at + 1];
        int64_t q = offsets[at];
        raw_store(w->present[at], (vu32){0});
        for (; q + GROUP <= end; q += GROUP)
            scatter_some(kind, sums, factors, present, b.columns + q, values + q, GROUP);
        for (; q < end; q++)
            scatter_some(kind, sums, factors, present, b.columns + q, values + q, 1);
    }
}

static void scatter(const struct xs_row_group *group)
{
    struct window w;
    start_windows(group, &w);
    for (uint64_t used; (used = move_window(group->a, &w)) != 0;)
        switch (group->kind) {
        case XISHU_PLUS_TIMES:
            scatter_window(XISHU_PLUS_TIMES, group, &w, used);
            break;
        case XISHU_MIN_PLUS:
            scatter_window(XISHU_MIN_PLUS, group, &w, used);
            break;
        case XISHU_MAX_PLUS:
            scatter_window(XISHU_MAX_PLUS, group, &w, used);
            break;
        case XISHU_MAX_TIMES:
            scatter_window(XISHU_MAX_TIMES, group, &w, used);
            break;
        default:
            scatter_window(XISHU_MAX_MIN, group, &w, used);
        }
}

static void collect(const struct xs_row_group *group, int64_t lane, const int32_t *columns,
                    int64_t count, void *out)
{
    const sum start = identity(group->kind);
    sum *sums = (sum *)group->sums + lane;
    for (int64_t i = 0; i < count; i++) {
        sum *place = sums + (int64_t)columns[i] * LANES;
        ((sum *)out)[i] = *place;
        *place = start;
    }
}

const struct xs_row_groups_kernels TABLE = {LANES, weigh, scatter, collect};
