#include "cpu/spmm/kernels/reduce.h"

#include "cpu/common/kernels/arithmetic.h"
#include "cpu/simd/lanes.h"

enum { MOST_VECTORS = 8, WINNER_VECTORS = 4 };

/* The stretch of every output row that is kept in registers: `vectors` of `lanes` each, from column
 * j of a head. If `per_head` is less than `vectors`, it runs on through the following heads. */
struct stretch {
    int64_t head, j, lanes;
    int vectors, per_head; /* Constants. */
    vec *totals; /* If not NULL, which is constant too, they are left here and not in c. */
};

struct row {
    int64_t i, lo, hi;
    int64_t prefetch_end;
};

INLINE int64_t offset_of(xishu_stack f, int64_t row, struct stretch s)
{
    return xs_row_offset(f, row, s.head) + s.j;
}

INLINE value *values_at(xishu_stack f, int64_t row, struct stretch s)
{
    return (value *)f.first.data + offset_of(f, row, s);
}

INLINE value *factor_at(const struct xs_reduce_operands *o, int64_t position, int64_t head)
{
    return (value *)o->values.data + position * o->values.row_stride + head * o->values.col_stride;
}

/* Asks for what a later entry will read of b and, if they are as scattered, of the winners. */
INLINE void look_ahead(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                       struct row r, int64_t p, struct stretch s, bool winners_too)
{
    if (s.vectors < WINNER_VECTORS || p >= r.prefetch_end)
        return;
    const int64_t col = xs_index(a->columns, p + a->prefetch), width = s.vectors * (int64_t)LANES;
    xs_prefetch_bytes(values_at(o->b, col, s), width * (int64_t)sizeof(value));
    if (winners_too)
        xs_prefetch_bytes(xs_at(o->winners.first.data,
                                offset_of(o->winners, col, s) * xs_index_size(o->wide_winners)),
                          width * (int64_t)sizeof(lane_integer));
    if (a->source.data)
        __builtin_prefetch(factor_at(o, xs_position_of(a->source, p + a->prefetch), s.head));
}

/* ---- Winners ---- */

INLINE bool winners_fill_lanes(const struct xs_reduce_operands *o)
{
    return xs_index_size(o->wide_winners) == sizeof(lane_integer);
}

/* Which of winners[at : at + lanes] are `position`. */
INLINE vmask won_by(const struct xs_reduce_operands *o, int64_t at, int64_t lanes, int64_t position)
{
    if (LIKELY(winners_fill_lanes(o)))
        return (vmask)vec_load_sums((const sum *)o->winners.first.data + at, lanes) ==
               (lane_integer)position;
    const struct xs_indices winners = {o->winners.first.data, o->wide_winners, 0};
    vmask won = {0};
    for (int64_t l = 0; l < lanes; l++)
        won[l] = -(xs_stored_index(winners, at + l) == position);
    return won;
}

/* `ranks` count from the row's first entry, so that they fit in a lane. */
INLINE void store_winners(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                          struct row r, int64_t at, int64_t lanes, vmask ranks)
{
    if (LIKELY(winners_fill_lanes(o) && !a->source.data)) {
        const vmask positions = ranks + (lane_integer)(r.lo < r.hi ? r.lo : -1);
        vec_store_sums((sum *)o->winners.first.data + at, (vec)positions, lanes);
        return;
    }
    for (int64_t l = 0; l < lanes; l++) {
        const int64_t entry = r.lo + ranks[l];
        xs_set_index(o->winners.first.data, o->wide_winners, at + l,
                     r.lo < r.hi ? xs_position_of(a->source, entry) : -1);
    }
}

/* ---- One stretch of one row ---- */

INLINE void sum_row(const struct xs_row_range *a, const struct xs_reduce_operands *o, struct row r,
                    struct stretch s)
{
    /* a * conj(b) is conj(conj(a) * b), which costs nothing for each load of b. */
    const vu32 factor_signs = conjugating_signs(o->conjugate_values != o->conjugate_b);
    const bool one_head = s.per_head == s.vectors;
    vec total[MOST_VECTORS];
    UNROLL
    for (int v = 0; v < s.vectors; v++)
        total[v] = vec_splat(0);

    for (int64_t p = r.lo; p < r.hi; p++) {
        const int64_t col = xs_index(a->columns, p);
        const value *factors = factor_at(o, xs_position_of(a->source, p), s.head);
        const value *b = values_at(o->b, col, s);
        look_ahead(a, o, r, p, s, false);
        UNROLL
        for (int first = 0; first < s.vectors; first += s.per_head) {
            vec factor = vec_flip(vec_factor(factors++), factor_signs);
            if (one_head && UNLIKELY(o->column_offsets.data))
                factor /= (component)(xs_index(o->column_offsets, col + 1) -
                                      xs_index(o->column_offsets, col));
            UNROLL
            for (int64_t v = first; v < first + s.per_head; v++)
                total[v] = vec_fma(factor, vec_load_n(b + v * LANES, s.lanes), total[v]);
        }
    }

    if (o->mean) {
        UNROLL
        for (int v = 0; v < s.vectors; v++)
            total[v] /= (component)xs_max(r.hi - r.lo, 1);
    }
    value *c = values_at(o->c, r.i, s);
    UNROLL
    for (int v = 0; v < s.vectors; v++, c += s.lanes) {
        const vec x = vec_flip(total[v], conjugating_signs(o->conjugate_b));
        if (s.totals)
            s.totals[v] = x;
        else
            vec_store_n(c, IS_COMPLEX ? scale(x, scaling_of(&o->scaling), c, s.lanes) : x, s.lanes);
    }
}

INLINE void extreme_row(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                        struct row r, struct stretch s)
{
    /* The least is minus the greatest of the negatives. */
    const vu32 signs = (vu32)vec_splat(o->min ? (component)-0.0 : 0);
    vec best[WINNER_VECTORS], winner[WINNER_VECTORS];
    vmask rank = {0};
    UNROLL
    for (int v = 0; v < s.vectors; v++) {
        best[v] = r.lo < r.hi ? vec_splat(-__builtin_inff()) : (vec)signs;
        winner[v] = (vec)rank;
    }

    for (int64_t p = r.lo; p < r.hi; p++, rank += 1) {
        const vec factor =
            vec_flip(vec_factor(factor_at(o, xs_position_of(a->source, p), s.head)), signs);
        const value *b = values_at(o->b, xs_index(a->columns, p), s);
        look_ahead(a, o, r, p, s, false);
        UNROLL
        for (int64_t v = 0; v < s.vectors; v++) {
            const vec x = factor * vec_load_n(b + v * LANES, s.lanes);
            const vmask stays = (x <= best[v]) | vec_is_nan(best[v]);
            best[v] = vec_select(stays, best[v], x);
            winner[v] = vec_select(stays, winner[v], (vec)rank);
        }
    }

    UNROLL
    for (int64_t v = 0; v < s.vectors; v++) {
        if (s.totals)
            s.totals[v] = vec_flip(best[v], signs);
        else
            vec_store_n(values_at(o->c, r.i, s) + v * LANES, vec_flip(best[v], signs), s.lanes);
        if (o->winners.first.data)
            store_winners(a, o, r, offset_of(o->winners, r.i, s) + v * LANES, s.lanes,
                          (vmask)winner[v]);
    }
}

INLINE void sum_of_winners_row(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                               struct row r, struct stretch s)
{
    vec total[WINNER_VECTORS];
    UNROLL
    for (int v = 0; v < s.vectors; v++)
        total[v] = vec_splat(0);

    for (int64_t p = r.lo; p < r.hi; p++) {
        const int64_t col = xs_index(a->columns, p), position = xs_position_of(a->source, p);
        const int64_t winners = offset_of(o->winners, col, s);
        const vec factor = vec_factor(factor_at(o, position, s.head));
        const value *b = values_at(o->b, col, s);
        look_ahead(a, o, r, p, s, true);
        /* The product is masked, not a factor: a loser's infinity times 0 would be NaN. */
        UNROLL
        for (int64_t v = 0; v < s.vectors; v++)
            total[v] += vec_keep(won_by(o, winners + v * LANES, s.lanes, position),
                                 factor * vec_load_n(b + v * LANES, s.lanes));
    }
    UNROLL
    for (int64_t v = 0; v < s.vectors; v++)
        vec_store_n(values_at(o->c, r.i, s) + v * LANES, total[v], s.lanes);
}

INLINE void run_row(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                    enum xs_reduce_step step, struct row r, struct stretch s)
{
    if (step == XS_SUM)
        sum_row(a, o, r, s);
    else if (step == XS_EXTREME)
        extreme_row(a, o, r, s);
    else
        sum_of_winners_row(a, o, r, s);
}

/* ---- Covering the output with stretches ---- */

/* Opaque to the compiler, which would otherwise add `bytes` afresh for every entry. */
INLINE void *moved(void *data, int64_t bytes)
{
    data = xs_at(data, bytes);
    __asm__("" : "+r"(data));
    return data;
}

/* `a` and `o` are copies, which the stores to the output cannot be thought to change. */
INLINE void run_rows(struct xs_row_range a, struct xs_reduce_operands o, enum xs_reduce_step step,
                     struct stretch s)
{
    const int64_t size = sizeof(value);
    o.values.data = moved(o.values.data, s.head * o.values.col_stride * size);
    o.b.first.data = moved(o.b.first.data, offset_of(o.b, 0, s) * size);
    o.c.first.data = moved(o.c.first.data, offset_of(o.c, 0, s) * size);
    if (step != XS_SUM)
        o.winners.first.data = moved(
            o.winners.first.data,
            o.winners.first.data ? offset_of(o.winners, 0, s) * xs_index_size(o.wide_winners) : 0);
    s.head = s.j = 0;

    struct row r = {.hi = xs_index(a.offsets, a.lo), .prefetch_end = xs_prefetch_end(&a)};
    for (r.i = a.lo; r.i < a.hi; r.i++) {
        r.lo = r.hi;
        r.hi = xs_index(a.offsets, r.i + 1);
        run_row(&a, &o, step, r, s);
    }
}

/* Asking how each index is stored costs a third of the time. So the longest stretches of fp32 are
 * also built for the usual answers: CSR of either width, and the rows of a plan. */
INLINE void run_stretch(const struct xs_row_range *rows, const struct xs_reduce_operands *o,
                        enum xs_reduce_step step, struct stretch s)
{
    const bool hot = sizeof(value) == sizeof(float) && s.per_head != 2 &&
                     s.vectors == (step == XS_SUM ? MOST_VECTORS : WINNER_VECTORS);
    const struct xs_indices narrow = {rows->columns.data, false, 0}, wide = {narrow.data, true, 0};
    struct xs_row_range a = *rows;
    if (hot && a.columns.base == 0 && !a.source.data) {
        a.source.data = NULL;
        if (a.columns.wide) {
            a.columns = wide;
            run_rows(a, *o, step, s);
        } else {
            a.columns = narrow;
            run_rows(a, *o, step, s);
        }
    } else if (hot && a.columns.base == 0 && !a.columns.wide && !a.source.wide) {
        a.columns = narrow;
        a.source.wide = false;
        run_rows(a, *o, step, s);
    } else {
        run_rows(a, *o, step, s);
    }
}

/* As many stretches of `vectors` as fit from column j on. Returns the next column. */
INLINE int64_t run_columns(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                           enum xs_reduce_step step, int64_t head, int64_t j, int vectors)
{
    for (const int64_t width = vectors * (int64_t)LANES; o->width - j >= width; j += width)
        run_stretch(a, o, step, (struct stretch){head, j, LANES, vectors, vectors, NULL});
    return j;
}

INLINE void run_heads(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                      enum xs_reduce_step step, int64_t head)
{
    for (; head < o->heads; head++) {
        int64_t j = step == XS_SUM ? run_columns(a, o, step, head, 0, MOST_VECTORS) : 0;
        j = run_columns(a, o, step, head, j, WINNER_VECTORS);
        if (step == XS_SUM)
            j = run_columns(a, o, step, head, j, 2);
        j = run_columns(a, o, step, head, j, 1);
        if (LANES > 1 && j < o->width)
            run_stretch(a, o, step,
                        (struct stretch){head, j, xs_min(o->width - j, LANES - 1), 1, 1, NULL});
    }
}

/* Narrow heads that lie side by side share a stretch, and so one reading of the pattern and one
 * visit to each row of b. Returns the first head that is left. */
INLINE int64_t sum_narrow_heads(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                                int64_t head, int per_head, int vectors)
{
    if (o->width == per_head * (int64_t)LANES)
        for (const int together = vectors / per_head; o->heads - head >= together; head += together)
            run_stretch(a, o, XS_SUM, (struct stretch){head, 0, LANES, vectors, per_head, NULL});
    return head;
}

static void sums(const struct xs_row_range *a, const struct xs_reduce_operands *o)
{
    int64_t head = 0;
    if (!IS_COMPLEX && o->values.col_stride == 1 && o->b.stride == o->width &&
        o->c.stride == o->width && !o->column_offsets.data) {
        head = sum_narrow_heads(a, o, head, 1, MOST_VECTORS);
        head = sum_narrow_heads(a, o, head, 1, MOST_VECTORS / 2);
        head = sum_narrow_heads(a, o, head, 2, MOST_VECTORS);
    }
    run_heads(a, o, XS_SUM, head);
}

static void extremes(const struct xs_row_range *a, const struct xs_reduce_operands *o)
{
    run_heads(a, o, XS_EXTREME, 0);
}

static void sums_of_winners(const struct xs_row_range *a, const struct xs_reduce_operands *o)
{
    run_heads(a, o, XS_SUM_OF_WINNERS, 0);
}

static void fused(const struct xs_row_range *a, const struct xs_reduce_operands *o,
                  enum xs_reduce_step step, int64_t head, const struct xs_epilogue *epilogue)
{
    const int64_t widest = WINNER_VECTORS * (int64_t)LANES;
    vec totals[WINNER_VECTORS];
    step = !IS_COMPLEX && step == XS_EXTREME ? XS_EXTREME : XS_SUM;
    for (int64_t i = a->lo; i < a->hi; i++) {
        const struct row r = {i, xs_index(a->offsets, i), xs_index(a->offsets, i + 1),
                              xs_prefetch_end(a)};
        for (int64_t j = 0, n; j < o->width; j += n) {
            n = o->width - j >= widest ? widest : xs_min(o->width - j, LANES);
            if (n == widest)
                run_row(a, o, step, r,
                        (struct stretch){head, j, LANES, WINNER_VECTORS, WINNER_VECTORS, totals});
            else
                run_row(a, o, step, r, (struct stretch){head, j, n, 1, 1, totals});
            xs_finish(epilogue, (struct xs_region){i, j, 1, n}, totals, 0);
        }
    }
}

/* ---- Gradients of the values ---- */

INLINE vec gradient_terms(const struct xs_reduce_operands *o, int64_t i, int64_t col,
                          int64_t position, struct stretch s)
{
    const vec b = vec_load_n(values_at(o->b, col, s), s.lanes);
    const vec terms = vec_mul(vec_load_n(values_at(o->c, i, s), s.lanes),
                              vec_flip(b, conjugating_signs(o->conjugate_b)));
    if (IS_COMPLEX || o->mean)
        return terms;
    return vec_keep(won_by(o, offset_of(o->winners, i, s), s.lanes, position), terms);
}

static void value_gradients(const struct xs_row_range *a, const struct xs_reduce_operands *operands)
{
    const struct xs_reduce_operands o = *operands;
    for (int64_t i = a->lo; i < a->hi; i++) {
        const int64_t lo = xs_index(a->offsets, i), hi = xs_index(a->offsets, i + 1);
        for (int64_t p = lo; p < hi; p++) {
            const int64_t col = xs_index(a->columns, p), position = xs_position_of(a->source, p);
            for (struct stretch s = {0}; s.head < o.heads; s.head++) {
                vec total = vec_splat(0);
                for (s.j = 0, s.lanes = LANES; o.width - s.j >= LANES; s.j += LANES)
                    total += gradient_terms(&o, i, col, position, s);
                s.lanes = xs_min(o.width - s.j, LANES - 1);
                if (s.lanes > 0)
                    total += gradient_terms(&o, i, col, position, s);
                add_across(&total, 1);
                vec_store_n(factor_at(&o, position, s.head),
                            o.mean ? total / (component)(hi - lo) : total, 1);
            }
        }
    }
}

const struct xs_reduce_kernels TABLE = {
    .steps =
        {
            [XS_SUM] = sums,
            [XS_EXTREME] = IS_COMPLEX ? NULL : extremes,
            [XS_SUM_OF_WINNERS] = IS_COMPLEX ? NULL : sums_of_winners,
            [XS_VALUE_GRADIENTS] = value_gradients,
        },
    .fused = fused,
};
