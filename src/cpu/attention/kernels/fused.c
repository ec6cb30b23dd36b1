/* With w the softmax of a row's scores, d what dropout multiplies it by, and g the gradient of the
 * result:
 *
 *   attended[i]          = the sum over row i of w * d * features[j]
 *   a score's gradient   = w * (d * g[i] . features[j] - g[i] . attended[i])
 *
 * The last product, the mean of the one before it, makes a row's summary together with its greatest
 * score and the share of a weight of 1. From those a column can work out its entries alone. */
#include <float.h>

#include "cpu/attention/kernels/bundle.h"
#include "cpu/simd/exp.h"

enum { MOST, SHARE, MEAN, SUMMARY_PARTS };

/* One group of heads on its way through a range of rows. */
struct pass {
    const struct xs_row_range *a;
    const struct xs_fused_operands *o;
    const struct xs_fused_attention_job *job;
    int64_t head;
    struct lines operands[XS_ATTENTION_ROLES], gradients[XS_ATTENTION_ROLES];
    struct bundle bundle, diagonal;

    struct flat scores, slopes, weights, dropout, slants; /* Slants are the scores' gradients. */
    struct flat of_rows[SUMMARY_PARTS], of_entries[SUMMARY_PARTS];
    vec most, total, slant_total; /* Of a long row, so far. */
    sum decay[LANES];
};

static const struct wish nothing;

INLINE vec load(const struct flat *x, int64_t i)
{
    return vec_load_sums(x->at + i, LANES);
}

INLINE void store(struct flat *x, int64_t i, vec v)
{
    vec_store_sums(x->at + i, v, LANES);
}

INLINE vec vec_max(vec x, vec most)
{
    return vec_select(x > most, x, most);
}

/* Each head's greatest lane, or its total, in all of its lanes. */
INLINE vec most_of_heads(vec v, int64_t group)
{
    if (group == 1)
        return max_across(v);
    UNROLL
    for (size_t bytes = XS_GROUP_BYTES; bytes < VEC_BYTES; bytes *= 2)
        v = vec_max(swap_pieces(v, bytes), v);
    return v;
}

INLINE vec total_of_heads(vec v, int64_t group)
{
    if (group == 1)
        add_across(&v, 1);
    UNROLL
    for (size_t bytes = XS_GROUP_BYTES; bytes < VEC_BYTES; bytes *= 2)
        v = group == 1 ? v : v + swap_pieces(v, bytes);
    return v;
}

/* Memory and the core work at once only if a pass's products each ask for a like share of what its
 * next bundle reads. Where there are more products than operands, each asks for half a row. */
enum part { WHOLE, FIRST_HALF, SECOND_HALF };

INLINE struct wish wish_for(const struct pass *p, struct lines x, enum part part, int64_t group)
{
    const int64_t head = x.width * (int64_t)sizeof(value);
    const int64_t whole = !p->a->prefetch ? 0 : x.head_pitch == head ? head * group : head;
    const int64_t middle = xs_min(xs_round_up(whole / 2, WISH_STEP), whole);
    const int64_t lo = part == SECOND_HALF ? middle : 0, hi = part == FIRST_HALF ? middle : whole;
    return (struct wish){xs_at(x.first, lo), x.pitch, hi - lo};
}

/* ---- Scores ---- */

INLINE void add_scores(struct pass *p, struct lines own, struct lines others, int64_t group)
{
    const struct bundle *b = &p->bundle;
    const vec slope = vec_splat((sum)p->job->factor);
    value ends[2][BUNDLE * GROUP];
    for (int64_t e = 0; e < xs_round_up(b->entries, LANES / group); e++) {
        memcpy(&ends[0][e * group], line_at(own, b->row_lo + b->row_of[e], 0),
               group * sizeof(value));
        memcpy(&ends[1][e * group], line_at(others, b->columns[e], 0), group * sizeof(value));
    }
    for (int64_t i = 0; i < b->entries * group; i += LANES) {
        const vec x = vec_load(&ends[0][i]) + vec_load(&ends[1][i]);
        const vec slopes = vec_select(x > 0, vec_splat(1), slope);
        store(&p->slopes, i, slopes);
        store(&p->scores, i, x * slopes);
    }
}

/* `own` is the role that has a row for each row of the pattern that is walked. */
INLINE void find_scores(struct pass *p, enum xs_attention_role own, struct wish wish, int64_t group)
{
    const struct lines *x = &p->operands[own], *y = &p->operands[XS_QUERIES + XS_KEYS - own];
    if (p->job->additive)
        add_scores(p, *x, *y, group);
    else
        dots(&p->bundle, x, y, (sum)p->job->factor, &p->scores, &wish, group);
}

/* ---- Weights ---- */

/* weights = exp(score - the row's greatest so far). The maximum starts finite, so that a piece of
 * nothing but -inf does no harm. */
INLINE void softmax(struct pass *p, int64_t group)
{
    const struct bundle *b = &p->bundle;
    const vec lowest = vec_splat((sum)(sizeof(sum) == sizeof(float) ? -FLT_MAX : -DBL_MAX));
    for (int64_t r = 0; r < b->rows; r++) {
        const int64_t lo = b->starts[r] * group, hi = b->starts[r + 1] * group;
        vec most = b->opens ? lowest : p->most, total = vec_splat(0);
        for (int64_t i = lo; i < hi; i += LANES)
            most = vec_select(first_lanes(hi - i) & (load(&p->scores, i) > most),
                              load(&p->scores, i), most);
        most = most_of_heads(most, group);
        for (int64_t i = lo; i < hi; i += LANES) {
            const vec weights = vec_exp(vec_keep(first_lanes(hi - i), load(&p->scores, i) - most));
            store(&p->weights, i, weights);
            total += vec_keep(first_lanes(hi - i), weights);
        }
        total = total_of_heads(total, group);
        if (UNLIKELY(!b->opens)) {
            const vec decay = vec_exp(p->most - most);
            vec_store_sums(p->decay, decay, LANES);
            total = vec_fma(p->total, decay, total);
        }
        p->most = most;
        p->total = total;
        store(&p->of_rows[MOST], r * group, most);
        store(&p->of_rows[SHARE], r * group, 1 / (lo < hi ? total : vec_splat(1)));
    }
}

/* The finaliser of SplitMix64. */
INLINE uint64_t mix(uint64_t z)
{
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

/* Two neighbouring heads share a random number, which counts on from the entry's position. */
INLINE void draw_dropout(struct pass *p, int64_t group)
{
    const struct bundle *b = &p->bundle;
    const xishu_dropout dropout = p->job->dropout;
    const uint64_t heads = (uint64_t)p->job->operands[XS_FEATURES].count, start = mix(dropout.seed);
    const uint64_t least_kept = (uint64_t)(dropout.probability * 0x1p32);
    const sum factors[] = {0, dropout.probability < 1 ? (sum)(1 / (1 - dropout.probability)) : 0};
    const uint64_t head = (uint64_t)p->head;
    for (int64_t e = 0; e < b->entries; e++) {
        const uint64_t first = (uint64_t)xs_position_of(p->a->source, b->entry_lo + e) * heads;
        UNROLL
        for (int64_t h = 0; h < group; h++) {
            const uint64_t bits = mix(start + (first + head / 2 + h / 2) * 0x9E3779B97F4A7C15);
            const bool is_odd = (group == 1 ? head : (uint64_t)h) % 2;
            p->dropout.at[e * group + h] =
                factors[(uint32_t)(is_odd ? bits >> 32 : bits) >= least_kept];
        }
    }
}

INLINE bool drops(const struct pass *p)
{
    return p->job->dropout.probability > 0;
}

INLINE void apply_dropout(const struct pass *p, struct flat *x, int64_t group)
{
    for (int64_t i = 0; drops(p) && i < p->bundle.entries * group; i += LANES)
        store(x, i, load(x, i) * load(&p->dropout, i));
}

/* ---- Sums over rows ---- */

/* `out` is or follows an operand of this role, which has its own room to carry sums in. */
INLINE void sum_up(struct pass *p, const struct flat *weights, struct lines terms, struct lines out,
                   enum xs_attention_role role, struct wish wish, int64_t group)
{
    sum *carried =
        (sum *)p->o->carried + (role < XS_FEATURES ? p->operands[XS_FEATURES].width * GROUP : 0);
    const struct summing s = {weights, &p->of_rows[SHARE], p->decay, carried, terms, out};
    weighted_sums(&p->bundle, &s, &wish, group);
}

/* The same for terms that are all 1, into a value for each head. */
INLINE void total_slants(struct pass *p, struct lines out, int64_t group)
{
    const struct bundle *b = &p->bundle;
    for (int64_t r = 0; r < b->rows; r++) {
        const int64_t hi = b->starts[r + 1] * group;
        vec total = vec_splat(0);
        for (int64_t i = b->starts[r] * group; i < hi; i += LANES)
            total += vec_keep(first_lanes(hi - i), load(&p->slants, i));
        total = total_of_heads(total, group);
        if (UNLIKELY(!b->opens))
            total = vec_fma(p->slant_total, vec_load_sums(p->decay, LANES), total);
        p->slant_total = total;
        vec_store_n(line_at(out, b->row_lo + r, 0), total * load(&p->of_rows[SHARE], r * group),
                    group);
    }
}

/* The gradient of the queries or the keys, given g . features in the slants. */
INLINE void pass_back_scores(struct pass *p, enum xs_attention_role own, struct wish wish,
                             int64_t group)
{
    const vec scale = vec_splat((sum)p->job->factor);
    apply_dropout(p, &p->slants, group);
    for (int64_t i = 0; i < p->bundle.entries * group; i += LANES)
        store(&p->slants, i,
              load(&p->weights, i) * (load(&p->slants, i) - load(&p->of_entries[MEAN], i)) *
                  (p->job->additive ? load(&p->slopes, i) : scale));
    if (p->job->additive)
        total_slants(p, p->gradients[own], group);
    else
        sum_up(p, &p->slants, p->operands[XS_QUERIES + XS_KEYS - own], p->gradients[own], own, wish,
               group);
}

/* ---- The passes, over one bundle ---- */

INLINE void attend(struct pass *p, int64_t group)
{
    const struct lines features = p->operands[XS_FEATURES];
    find_scores(p, XS_QUERIES, wish_for(p, p->operands[XS_KEYS], WHOLE, group), group);
    softmax(p, group);
    apply_dropout(p, &p->weights, group);
    sum_up(p, &p->weights, features, p->operands[XS_ATTENDED], XS_FEATURES,
           wish_for(p, features, WHOLE, group), group);
}

INLINE sum *summary_of(const struct pass *p, int64_t row, int64_t group)
{
    const int64_t rows = p->job->operands[XS_ATTENDED].first.rows;
    return (sum *)p->o->summaries + (p->head * rows + row * group) * XS_SUMMARY_SUMS;
}

INLINE void back_by_rows(struct pass *p, int64_t group)
{
    const struct bundle *b = &p->bundle;
    const struct lines *grad = &p->gradients[XS_ATTENDED], *features = &p->operands[XS_FEATURES];
    const bool goes_on = p->job->has_gradient[XS_QUERIES];
    diagonal_of(b, &p->diagonal);
    dots(&p->diagonal, grad, &p->operands[XS_ATTENDED], 1, &p->of_rows[MEAN], &nothing, group);
    find_scores(p, XS_QUERIES, wish_for(p, p->operands[XS_KEYS], WHOLE, group), group);
    softmax(p, group);
    for (int64_t r = 0; r < b->rows; r++) {
        UNROLL
        for (int64_t part = 0; part < SUMMARY_PARTS; part++)
            memcpy(summary_of(p, b->row_lo + r, group) + part * group,
                   &p->of_rows[part].at[r * group], group * sizeof(sum));
    }
    if (!goes_on)
        return;

    for (int64_t e = 0; e < b->entries; e++)
        memcpy(&p->of_entries[MEAN].at[e * group], &p->of_rows[MEAN].at[b->row_of[e] * group],
               group * sizeof(sum));
    const struct wish wish = wish_for(p, *features, p->job->additive ? WHOLE : FIRST_HALF, group);
    dots(b, grad, features, 1, &p->slants, &wish, group);
    pass_back_scores(p, XS_QUERIES, wish_for(p, *features, SECOND_HALF, group), group);
}

INLINE void back_by_columns(struct pass *p, int64_t group)
{
    const struct bundle *b = &p->bundle;
    const struct lines *grad = &p->gradients[XS_ATTENDED];
    for (int64_t e = 0; e < b->entries; e++) {
        const sum *summary = summary_of(p, b->columns[e], group);
        __builtin_prefetch(summary_of(p, b->columns[BUNDLE + e], group));
        UNROLL
        for (int64_t part = 0; part < SUMMARY_PARTS; part++)
            memcpy(&p->of_entries[part].at[e * group], summary + part * group, group * sizeof(sum));
    }
    find_scores(p, XS_KEYS, wish_for(p, p->operands[XS_QUERIES], FIRST_HALF, group), group);
    for (int64_t i = 0; i < b->entries * group; i += LANES) {
        const vec below = load(&p->scores, i) - load(&p->of_entries[MOST], i);
        store(&p->weights, i,
              vec_exp(vec_keep(first_lanes(b->entries * group - i), below)) *
                  load(&p->of_entries[SHARE], i));
    }
    if (p->job->has_gradient[XS_KEYS]) {
        const struct wish wish = wish_for(p, *grad, FIRST_HALF, group);
        dots(b, &p->operands[XS_FEATURES], grad, 1, &p->slants, &wish, group);
        pass_back_scores(p, XS_KEYS, wish_for(p, p->operands[XS_QUERIES], SECOND_HALF, group),
                         group);
    }
    if (p->job->has_gradient[XS_FEATURES]) {
        apply_dropout(p, &p->weights, group);
        sum_up(p, &p->weights, *grad, p->gradients[XS_FEATURES], XS_FEATURES,
               wish_for(p, *grad, SECOND_HALF, group), group);
    }
}

/* ---- Groups of heads ---- */

static struct lines lines_of(const xishu_stack *s, int64_t head, bool has_heads_as_columns)
{
    const int64_t size = sizeof(value), step = has_heads_as_columns ? 1 : s->stride;
    /* The stride of a single row or head may be anything. */
    return (struct lines){xs_at(s->first.data, s->first.rows ? head * step * size : 0),
                          s->first.rows > 1 ? s->first.row_stride * size : 0,
                          s->count > 1 ? step * size : 0, s->first.cols};
}

INLINE void run_group(struct pass *p, enum xs_fused_pass pass, int64_t group)
{
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        const bool is_added = p->job->additive && role < XS_FEATURES;
        p->operands[role] = lines_of(&p->job->operands[role], p->head, is_added);
        p->gradients[role] = lines_of(&p->job->gradients[role], p->head, is_added);
    }
    for (p->bundle = before_first_bundle(p->a); next_bundle(&p->bundle, p->a, p->o->entries);) {
        if (drops(p))
            draw_dropout(p, group);
        if (pass == XS_ATTEND)
            attend(p, group);
        else if (pass == XS_BACK_BY_ROWS)
            back_by_rows(p, group);
        else
            back_by_columns(p, group);
    }
}

INLINE void run_pass(const struct xs_row_range *a, const struct xs_fused_operands *o,
                     enum xs_fused_pass pass)
{
    const int64_t heads = o->job->operands[XS_FEATURES].count;
    /* Cleared, as what lies in a spare lane could be a subnormal number, which is slow. */
    struct pass p = {.a = a, .o = o, .job = o->job};
    if (pass == XS_BACK_BY_COLUMNS) { /* Its weights are final. */
        vec_store_sums(p.decay, vec_splat(1), LANES);
        for (int64_t i = 0; i < (int64_t)COUNT_OF(p.of_rows[SHARE].at); i += LANES)
            store(&p.of_rows[SHARE], i, vec_splat(1));
    }
    for (; heads - p.head >= GROUP; p.head += GROUP)
        run_group(&p, pass, GROUP);
    for (; p.head < heads; p.head++)
        run_group(&p, pass, 1);
}

static void attend_pass(const struct xs_row_range *a, const struct xs_fused_operands *o)
{
    run_pass(a, o, XS_ATTEND);
}

static void row_pass(const struct xs_row_range *a, const struct xs_fused_operands *o)
{
    run_pass(a, o, XS_BACK_BY_ROWS);
}

static void column_pass(const struct xs_row_range *a, const struct xs_fused_operands *o)
{
    run_pass(a, o, XS_BACK_BY_COLUMNS);
}

const struct xs_fused_kernels TABLE = {{
    [XS_ATTEND] = attend_pass,
    [XS_BACK_BY_ROWS] = row_pass,
    [XS_BACK_BY_COLUMNS] = column_pass,
}};
