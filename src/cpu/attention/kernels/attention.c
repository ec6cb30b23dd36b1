#include "cpu/attention/kernels/attention.h"

#include "cpu/simd/exp.h"

/* Exponentials that a softmax keeps between its passes. It works any more out twice. */
enum { KEPT_VECTORS = 128 };

/* One row's entries [lo, hi), as a run of vectors. A vector holds `lanes` heads of one entry; or,
 * if the constant `along` is set, neighbouring entries of the only head. */
struct strip {
    int64_t row, lo, hi, head, lanes;
    struct xs_indices source;
    bool along;
};

INLINE int64_t step_of(struct strip s)
{
    return s.along ? LANES : 1;
}

INLINE int64_t lanes_at(struct strip s, int64_t p)
{
    return s.along ? xs_min(s.hi - p, LANES) : s.lanes;
}

INLINE value *heads_at(xishu_dense rows, struct strip s, int64_t row)
{
    return (value *)rows.data + row * rows.row_stride + s.head;
}

INLINE value *entry_at(xishu_dense rows, struct strip s, int64_t p)
{
    return s.along ? (value *)rows.data + p : heads_at(rows, s, xs_position_of(s.source, p));
}

INLINE vec load_entry(xishu_dense rows, struct strip s, int64_t p)
{
    return vec_load_n(entry_at(rows, s, p), lanes_at(s, p));
}

INLINE void store_entry(xishu_dense rows, struct strip s, int64_t p, vec v)
{
    vec_store_n(entry_at(rows, s, p), v, lanes_at(s, p));
}

INLINE vec strip_total(vec total, struct strip s)
{
    if (s.along)
        add_across(&total, 1);
    return total;
}

INLINE void add_ends(const struct xs_attention_operands *o, struct strip s,
                     struct xs_indices columns)
{
    /* Every load of y is from another place, so one head gains nothing from whole vectors. */
    if (s.along) {
        s.along = false;
        s.lanes = 1;
    }
    const vec x = vec_load_n(heads_at(o->x, s, s.row), s.lanes);
    for (int64_t p = s.lo; p < s.hi; p++)
        store_entry(o->out, s, p, x + vec_load_n(heads_at(o->y, s, xs_index(columns, p)), s.lanes));
}

INLINE void row_sum(const struct xs_attention_operands *o, struct strip s)
{
    vec total = vec_splat(0);
    for (int64_t p = s.lo; p < s.hi; p += step_of(s))
        total += load_entry(o->x, s, p);
    vec_store_n(heads_at(o->out, s, s.row), strip_total(total, s), s.along ? 1 : s.lanes);
}

INLINE vec load_score(xishu_dense rows, struct strip s, int64_t p)
{
    const vec x = load_entry(rows, s, p);
    return s.along ? vec_select(first_lanes(lanes_at(s, p)), x, vec_splat(-INFINITY)) : x;
}

INLINE void softmax_strip(const struct xs_attention_operands *o, struct strip s)
{
    vec kept[KEPT_VECTORS], most = vec_splat(-INFINITY), total = vec_splat(0);
    for (int64_t p = s.lo; p < s.hi; p += step_of(s)) {
        const vec x = load_score(o->x, s, p);
        most = vec_select(x > most, x, most);
    }
    if (s.along)
        most = max_across(most);

    for (int64_t p = s.lo, v = 0; p < s.hi; p += step_of(s), v++) {
        const vec weight = vec_exp(load_score(o->x, s, p) - most);
        if (v < KEPT_VECTORS)
            kept[v] = weight;
        total += weight;
    }
    const vec share = 1 / strip_total(total, s);
    for (int64_t p = s.lo, v = 0; p < s.hi; p += step_of(s), v++) {
        const vec weight = v < KEPT_VECTORS ? kept[v] : vec_exp(load_score(o->x, s, p) - most);
        store_entry(o->out, s, p, weight * share);
    }
}

INLINE void softmax_backward_strip(const struct xs_attention_operands *o, struct strip s)
{
    vec mean = vec_splat(0);
    for (int64_t p = s.lo; p < s.hi; p += step_of(s))
        mean = vec_fma(load_entry(o->x, s, p), load_entry(o->y, s, p), mean);
    mean = strip_total(mean, s);
    for (int64_t p = s.lo; p < s.hi; p += step_of(s))
        store_entry(o->out, s, p, load_entry(o->x, s, p) * (load_entry(o->y, s, p) - mean));
}

/* Heads [head, head + lanes) of every row. */
INLINE void run_strips(const struct xs_row_range *rows,
                       const struct xs_attention_operands *operands, enum xs_attention_step step,
                       int64_t head, int64_t lanes, bool along)
{
    /* Copies, which the stores to the output cannot be thought to change. */
    const struct xs_row_range a = *rows;
    const struct xs_attention_operands o = *operands;
    struct strip s = {
        .hi = xs_index(a.offsets, a.lo), .head = head, .lanes = lanes, .along = along};
    if (!along)
        s.source = a.source;

    for (s.row = a.lo; s.row < a.hi; s.row++) {
        s.lo = s.hi;
        s.hi = xs_index(a.offsets, s.row + 1);
        if (step == XS_ROW_SUMS)
            row_sum(&o, s);
        else if (s.lo == s.hi)
            continue;
        else if (step == XS_ADD_ENDS)
            add_ends(&o, s, a.columns);
        else if (step == XS_SOFTMAX)
            softmax_strip(&o, s);
        else
            softmax_backward_strip(&o, s);
    }
}

INLINE void run_step(const struct xs_row_range *a, const struct xs_attention_operands *o,
                     enum xs_attention_step step)
{
    if (o->heads == 1 && !a->source.data && o->x.row_stride == 1 && o->y.row_stride == 1 &&
        o->out.row_stride == 1) {
        run_strips(a, o, step, 0, 1, true);
        return;
    }
    int64_t head = 0;
    for (; o->heads - head >= LANES; head += LANES)
        run_strips(a, o, step, head, LANES, false);
    if (LANES > 1 && head < o->heads)
        run_strips(a, o, step, head, xs_min(o->heads - head, LANES - 1), false);
}

static void add(const struct xs_row_range *a, const struct xs_attention_operands *o)
{
    run_step(a, o, XS_ADD_ENDS);
}

static void row_sums(const struct xs_row_range *a, const struct xs_attention_operands *o)
{
    run_step(a, o, XS_ROW_SUMS);
}

static void softmax(const struct xs_row_range *a, const struct xs_attention_operands *o)
{
    run_step(a, o, XS_SOFTMAX);
}

static void softmax_backward(const struct xs_row_range *a, const struct xs_attention_operands *o)
{
    run_step(a, o, XS_SOFTMAX_BACKWARD);
}

const struct xs_attention_kernels TABLE = {{
    [XS_ADD_ENDS] = add,
    [XS_ROW_SUMS] = row_sums,
    [XS_SOFTMAX] = IS_COMPLEX ? NULL : softmax,
    [XS_SOFTMAX_BACKWARD] = IS_COMPLEX ? NULL : softmax_backward,
}};
