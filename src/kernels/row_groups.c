#include "kernels/row_groups.h"

#include <math.h>

#include "kernels/value.h"

enum { BATCH = 64, GROUP = 4 };

/* Walks the group's rows side by side, by rising column. */
struct merger {
    int64_t next[LANES], end[LANES];
    int32_t head[LANES]; /* The column at `next`, or INT32_MAX past the end. */
};

/* A row of B, and what each lane multiplies it by. */
struct step {
    sum factors[LANES];
    uint32_t absent[LANES32]; /* All ones in the lanes without an entry. */
    int64_t row;
};

static void start_merging(const struct xs_row_group *group, struct merger *m)
{
    const int64_t *offsets = group->a->offsets + group->first;
    for (int64_t lane = 0; lane < LANES; lane++) {
        m->next[lane] = offsets[xs_min(lane, group->count)];
        m->end[lane] = offsets[xs_min(lane + 1, group->count)];
        m->head[lane] = m->next[lane] < m->end[lane] ? group->a->columns[m->next[lane]] : INT32_MAX;
    }
}

/* Up to BATCH more steps. Which lanes advance is hard to predict, so nothing branches on it. */
static int take_steps(const struct xs_csr *a, struct merger *m, struct step *steps)
{
    const int32_t *columns = a->columns;
    const sum *values = a->values;
    const int64_t last = xs_csr_nnz(a) - 1;
    int count = 0;
    for (; count < BATCH; count++) {
        int32_t row = INT32_MAX;
        UNROLL
        for (int lane = 0; lane < LANES; lane++)
            row = m->head[lane] < row ? m->head[lane] : row;
        if (row == INT32_MAX)
            break;
        steps[count].row = row;
        for (int64_t lane = 0; lane < LANES; lane++) {
            const int64_t present = m->head[lane] == row, next = m->next[lane] + present;
            const uint64_t absent = (uint64_t)present - 1;
            steps[count].factors[lane] = values[xs_min(m->next[lane], last)];
            memcpy(&steps[count].absent[lane * (LANES32 / LANES)], &absent, sizeof(sum));
            m->next[lane] = next;
            m->head[lane] = columns[xs_min(next, last)] | (next < m->end[lane] ? 0 : INT32_MAX);
        }
    }
    return count;
}

static int64_t weigh(const struct xs_row_group *group, int64_t cache_bytes)
{
    struct merger m;
    struct step steps[BATCH];
    int64_t cycles = 0;
    start_merging(group, &m);
    for (int count; (count = take_steps(group->a, &m, steps)) > 0;)
        for (int s = 0; s < count; s++) {
            const struct xs_row row = xs_csr_row(group->b, steps[s].row);
            const int64_t span = row.count ? row.columns[row.count - 1] - row.columns[0] : 0;
            cycles += (int64_t)5 * LANES + row.count * (span * VEC_BYTES <= cache_bytes ? 2 : 5);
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
INLINE void scatter_some(xishu_semiring_kind kind, vec *sums, vec factors, vu32 absent,
                         const int32_t *columns, const sum *values, int count)
{
    const vu32 nothing = (vu32)vec_splat(identity(kind)) & absent;
    int64_t places[GROUP];
    vec updated[GROUP];
    UNROLL
    for (int g = 0; g < count; g++) {
        const vu32 term = (vu32)multiply(kind, factors, vec_splat(values[g]));
        places[g] = columns[g];
        updated[g] = add(kind, sums[places[g]], (vec)((term & ~absent) | nothing));
    }
    UNROLL
    for (int g = 0; g < count; g++)
        sums[places[g]] = updated[g];
}

INLINE void scatter_steps(xishu_semiring_kind kind, const struct xs_row_group *group,
                          const struct step *steps, int count)
{
    const struct xs_csr b = *group->b;
    const sum *values = b.values;
    vec *sums = group->sums;
    for (int s = 0; s < count; s++) {
        const vu32 absent = raw_load(steps[s].absent);
        /* Whatever was read for an absent lane might be slow to multiply. */
        const vec factors = (vec)(raw_load(steps[s].factors) & ~absent);
        const int64_t end = b.offsets[steps[s].row + 1];
        int64_t q = b.offsets[steps[s].row];
        for (; q + GROUP <= end; q += GROUP)
            scatter_some(kind, sums, factors, absent, b.columns + q, values + q, GROUP);
        for (; q < end; q++)
            scatter_some(kind, sums, factors, absent, b.columns + q, values + q, 1);
    }
}

static void scatter(const struct xs_row_group *group)
{
    struct merger m;
    struct step steps[BATCH];
    start_merging(group, &m);
    for (int count; (count = take_steps(group->a, &m, steps)) > 0;)
        switch (group->kind) {
        case XISHU_PLUS_TIMES:
            scatter_steps(XISHU_PLUS_TIMES, group, steps, count);
            break;
        case XISHU_MIN_PLUS:
            scatter_steps(XISHU_MIN_PLUS, group, steps, count);
            break;
        case XISHU_MAX_PLUS:
            scatter_steps(XISHU_MAX_PLUS, group, steps, count);
            break;
        case XISHU_MAX_TIMES:
            scatter_steps(XISHU_MAX_TIMES, group, steps, count);
            break;
        default:
            scatter_steps(XISHU_MAX_MIN, group, steps, count);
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
