#include "cpu/table/kernels/step.h"

#include <tgmath.h>

#include "cpu/simd/lanes.h"

enum { IS_HALF = sizeof(value) == 2, FETCH_VALUES = 8 * LANES };

INLINE vec vec_sqrt(vec v)
{
    sum lanes[LANES];
    memcpy(lanes, &v, sizeof v);
    for (int i = 0; i < LANES; i++)
        lanes[i] = sqrt(lanes[i]);
    memcpy(&v, lanes, sizeof v);
    return v;
}

/* A hash of `first` + the lane's number, so that no bit depends on the length of a vector. */
INLINE vu32 random_bits(uint32_t first)
{
#define SAME(i) (i)
    vu32 x = ((vu32){EACH_LANE32(SAME)} + first) * 0x9E3779B1;
#undef SAME
    x = (x ^ x >> 15) * 0x9E3779B1;
    return (x ^ x >> 13) * 0x9E3779B1;
}

/* One of the two half values around x, with chances that make x the mean. A subnormal is lifted to
 * the lowest normal range, whose spacing is the same, so that dropping bits rounds it too. */
INLINE vf32 round_at_random(vf32 x, const struct xs_table_rule *rule, vu32 random)
{
    const vu32 sign = (vu32)x & 0x80000000, dropped = ((1U << rule->dropped_bits) - 1) + (vu32){0};
    const vf32 size = (vf32)((vu32)x ^ sign), least = rule->least_normal - (vf32){0};
    const vf32 lift = (vf32)((vu32)least & (vu32)(size < least));
    const vu32 noise = random >> (32 - rule->dropped_bits), finite = (vu32)(size < INFINITY);
    const vf32 rounded = (vf32)(((vu32)(size + lift) + noise) & ~dropped) - lift;
    return (vf32)((((vu32)rounded | sign) & finite) | ((vu32)x & ~finite));
}

INLINE vec load_gradient(const struct xs_table_change *c, int64_t j, int64_t n)
{
    return IS_HALF && !c->is_summed ? vec_load_n((const value *)c->gradient + j, n)
                                    : vec_load_sums((const sum *)c->gradient + j, n);
}

/* Updates the row's one sum, and returns what divides its rate. */
INLINE sum row_divisor(const struct xs_table_rule *rule, const struct xs_table_change *c)
{
    vec squares = {0};
    sum *state = c->state;
    __builtin_prefetch(c->later_state);
    for (int64_t j = 0; j < c->count; j += LANES) {
        const int64_t n = xs_min(c->count - j, LANES);
        const vec g = vec_keep(first_lanes(n), load_gradient(c, j, n) * (sum)c->factor);
        squares = vec_fma(g, g, squares);
    }
    add_across(&squares, 1);
    *state += vec_first(squares) / (sum)c->count;
    return sqrt(*state) + (sum)rule->epsilon;
}

INLINE void step_lanes(const struct xs_table_rule *rule, const struct xs_table_change *c, vec rate,
                       bool is_adagrad, int64_t j, int64_t n)
{
    value *values = (value *)c->values + j;
    vec g = load_gradient(c, j, n);
    if (is_adagrad) {
        __builtin_prefetch((const sum *)c->later_state + j);
        g *= (sum)c->factor;
        const vec squares = vec_fma(g, g, vec_load_sums((sum *)c->state + j, n));
        vec_store_sums((sum *)c->state + j, squares, n);
        g /= vec_sqrt(squares) + (sum)rule->epsilon;
    }
    vec x = vec_fma(rate, g, vec_load_n(values, n));
    if (IS_HALF && rule->dropped_bits)
        x = (vec)round_at_random((vf32)x, rule, random_bits(c->noise + (uint32_t)j));
    vec_store_n(values, x, n);
}

INLINE void step_values(struct xs_table_rule rule, struct xs_table_change c, double rate,
                        bool is_adagrad)
{
    const vec factor = vec_splat((sum)-rate);
    for (int64_t j = 0; j < c.count;) {
        const int64_t end = xs_min(j + FETCH_VALUES, c.count);
        xs_fetch(c.fetcher, (end - j) * (int64_t)sizeof(value));
        for (; j + LANES <= end; j += LANES)
            step_lanes(&rule, &c, factor, is_adagrad, j, LANES);
        if (j < end)
            step_lanes(&rule, &c, factor, is_adagrad, j, (end - j) % LANES);
        j = end;
    }
}

static void step(const struct xs_table_rule *rule, const struct xs_table_change *c)
{
    double rate = rule->rate * c->factor;
    if (rule->name == XISHU_STEP_ADAGRAD) {
        step_values(*rule, *c, rule->rate, true);
        return;
    }
    if (rule->name == XISHU_STEP_ROWWISE_ADAGRAD && c->count > 0)
        rate /= row_divisor(rule, c);
    step_values(*rule, *c, rate, false);
}

const struct xs_table_step_kernels TABLE = {.step = step};
