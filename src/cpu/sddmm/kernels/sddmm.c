#include "cpu/sddmm/kernels/sddmm.h"

#include "cpu/common/kernels/arithmetic.h"
#include "cpu/simd/lanes.h"

/* Short dot products are mostly overhead unless their length is a constant. */
enum { FIXES_WIDTHS = sizeof(value) == sizeof(float), SHORT_WIDTH = 32 };

/* Of additions, for each product. With one, the multipliers would wait half of the time. */
enum { CHAINS = 2 };

/* What stays the same through a call. */
struct dots {
    const char *x, *y;
    int64_t x_pitch, y_pitch; /* Bytes, which saves a step in every address. */
    value *out;
    int64_t ld_out, width;
    struct scaling scaling;
    bool plain; /* The output is contiguous, and is not read. */
    /* x . conj(y) is conj(conj(x) . y), which costs nothing for each load of y. */
    vu32 x_signs, total_signs;
};

/* The rows of `count` dot products, a constant. */
struct pairs {
    int count;
    const value *x[XS_QUAD], *y[XS_QUAD];
};

INLINE struct dots dots_of(const struct xs_sddmm_operands *o, int64_t row, int64_t position,
                           int64_t head, int64_t width)
{
    const int64_t size = sizeof(value);
    return (struct dots){
        .x = (const char *)o->x.first.data + xs_row_offset(o->x, row, head) * size,
        .y = (const char *)o->y.first.data + xs_row_offset(o->y, 0, head) * size,
        .x_pitch = (int64_t)((uint64_t)o->x.first.row_stride * size),
        .y_pitch = (int64_t)((uint64_t)o->y.first.row_stride * size),
        .out = (value *)o->out.data + position * o->out.row_stride + head * o->out.col_stride,
        .ld_out = o->out.row_stride,
        .width = width,
        .scaling = scaling_of(&o->scaling),
        .plain = o->out.row_stride == 1 && scaling_of(&o->scaling).beta == 0,
        .x_signs = conjugating_signs(o->conjugate_x != o->conjugate_y),
        .total_signs = conjugating_signs(o->conjugate_y),
    };
}

INLINE vec conjugated(vec v, vu32 signs)
{
    return IS_COMPLEX ? vec_flip(v, signs) : v;
}

INLINE const value *x_row(const struct dots *d, int64_t row)
{
    return (const void *)(d->x + row * d->x_pitch);
}

INLINE const value *y_row(const struct dots *d, int64_t col)
{
    return (const void *)(d->y + col * d->y_pitch);
}

/* ---- Products, lane by lane ---- */

/* total[v][q] (+)= the products of pair q from column j + v * LANES on, for each v below `vectors`.
 *
 * A row's neighbouring vectors are loaded one after the other. Rows tend to be aligned alike, and
 * loads from the same place in different cache lines wait for one bank of L1. */
INLINE void multiply(vec total[][XS_QUAD], const struct dots *d, const struct pairs *p, int64_t j,
                     int vectors, int64_t lanes, bool add)
{
    UNROLL
    for (int q = 0; q < p->count; q++) {
        vec x[CHAINS];
        UNROLL
        for (int64_t v = 0; v < vectors; v++)
            x[v] = conjugated(vec_load_n(p->x[q] + j + v * LANES, lanes), d->x_signs);
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            const vec y = vec_load_n(p->y[q] + j + v * LANES, lanes);
            total[v][q] = add ? vec_fma(x[v], y, total[v][q]) : vec_mul(x[v], y);
        }
    }
}

/* The columns from j on, which are fewer than a run. */
INLINE void add_rest(vec total[][XS_QUAD], const struct dots *d, const struct pairs *p, int64_t j)
{
    for (; j + LANES <= d->width; j += LANES)
        multiply(total, d, p, j, 1, LANES, true);
    if (j == d->width)
        return;
    /* The last vector starts early, and drops the products that are already counted. */
    multiply(total + 1, d, p, d->width - LANES, 1, LANES, false);
    UNROLL
    for (int q = 0; q < p->count; q++)
        total[0][q] += vec_keep(~first_lanes(j + LANES - d->width), total[1][q]);
}

INLINE void products(vec *out, const struct dots *d, const struct pairs *p)
{
    const int64_t step = CHAINS * (int64_t)LANES;
    vec total[CHAINS][XS_QUAD];
    int64_t j;
    if (__builtin_constant_p(d->width) && d->width % LANES == 0) {
        /* So short that the next products overlap these, and a second chain only adds work. */
        UNROLL
        for (j = 0; j < d->width; j += LANES)
            multiply(total, d, p, j, 1, LANES, j > 0);
    } else if (LIKELY(d->width >= 2 * step)) {
        multiply(total, d, p, 0, CHAINS, LANES, false);
        multiply(total, d, p, step, CHAINS, LANES, true);
        for (j = 2 * step; j + 2 * step <= d->width; j += 2 * step) {
            multiply(total, d, p, j, CHAINS, LANES, true);
            multiply(total, d, p, j + step, CHAINS, LANES, true);
        }
        UNROLL
        for (int q = 0; q < p->count; q++)
            total[0][q] += total[1][q];
    } else if (d->width >= LANES) {
        multiply(total, d, p, 0, 1, j = LANES, false);
    } else {
        multiply(total, d, p, 0, 1, j = d->width, false);
    }
    if (j < d->width)
        add_rest(total, d, p, j);
    UNROLL
    for (int q = 0; q < p->count; q++)
        out[q] = total[0][q];
}

/* ---- Results ---- */

/* Four results fill this many vectors, with this many lanes of each. */
enum {
    RESULT_LANES = LANES < (int)XS_QUAD ? LANES : XS_QUAD,
    RESULT_VECTORS = XS_QUAD / RESULT_LANES
};

/* Turns the products that are added across into four neighbouring results. */
INLINE void finish(const struct dots *d, const vec *total, struct scaling scaling, value *out)
{
    UNROLL
    for (int v = 0; v < RESULT_VECTORS; v++, out += RESULT_LANES) {
        const vec dots = conjugated(total[v], d->total_signs);
        vec_store_n(out, scale(dots, scaling, out, RESULT_LANES), RESULT_LANES);
    }
}

INLINE void overwrite(const struct dots *d, const vec *total, value *out)
{
    finish(d, total, (struct scaling){d->scaling.alpha, 0}, out);
}

/* For any beta and stride. A position may be repeated, so all are read before any is written. */
NOINLINE void finish_anywhere(const struct dots *d, const vec *total, const int64_t *positions)
{
    value four[XS_QUAD] = {0}, *out[XS_QUAD];
    UNROLL
    for (int64_t q = 0; q < XS_QUAD; q++) {
        out[q] = d->out + positions[q] * d->ld_out;
        if (d->scaling.beta != 0)
            four[q] = *out[q];
    }
    finish(d, total, d->scaling, four);
    UNROLL
    for (int q = 0; q < XS_QUAD; q++)
        *out[q] = four[q];
}

/* ---- Lists ---- */

INLINE void prefetch_row(const struct dots *d, const value *row)
{
    xs_prefetch_bytes(row, d->width * (int64_t)sizeof *row);
}

/* A copy, which the stores to the output cannot be thought to change. */
INLINE struct dots with_width(const struct dots *given, int64_t width)
{
    struct dots d = *given;
    d.width = width;
    return d;
}

INLINE void quad_products(vec *total, const struct dots *d, const struct xs_quad *quad)
{
    struct pairs p = {.count = XS_QUAD};
    UNROLL
    for (int q = 0; q < XS_QUAD; q++) {
        p.x[q] = x_row(d, quad->row);
        p.y[q] = y_row(d, quad->col[q]);
    }
    products(total, d, &p);
}

INLINE void finish_quad(const struct dots *d, const struct dots *given, vec *total,
                        const struct xs_quad *quad)
{
    const int64_t first = quad->position;
    add_across(total, XS_QUAD);
    if (LIKELY(d->plain))
        overwrite(d, total, d->out + first);
    else
        finish_anywhere(given, (vec[]){total[0], total[1], total[2], total[3]},
                        (int64_t[]){first, first + 1, first + 2, first + 3});
}

INLINE void run_quads(const struct dots *given, const struct xs_quad *quad, int64_t count,
                      int64_t width, int64_t ahead)
{
    const struct dots d = with_width(given, width);
    vec total[XS_QUAD], next[XS_QUAD];
    if (__builtin_constant_p(width) && !ahead && count > 0) {
        /* Adding across is a long chain. Put off by one quad, it does not clog the scheduler. */
        quad_products(total, &d, quad);
        for (; count > 1; count--, quad++) {
            quad_products(next, &d, quad + 1);
            finish_quad(&d, given, total, quad);
            UNROLL
            for (int q = 0; q < XS_QUAD; q++)
                total[q] = next[q];
        }
        finish_quad(&d, given, total, quad);
        return;
    }
    for (; count > 0; count--, quad++) {
        if (ahead && count > ahead) {
            UNROLL
            for (int q = 0; q < XS_QUAD; q++)
                prefetch_row(&d, y_row(&d, quad[ahead].col[q]));
            if (quad[ahead].row != quad[ahead - 1].row)
                prefetch_row(&d, x_row(&d, quad[ahead].row));
        }
        quad_products(total, &d, quad);
        finish_quad(&d, given, total, quad);
    }
}

INLINE void run_singles(const struct dots *given, const struct xs_single *single, int64_t count,
                        int64_t width, int64_t ahead)
{
    const struct dots d = with_width(given, width);
    for (; count > 0; count -= XS_QUAD, single += XS_QUAD) {
        struct pairs p = {.count = XS_QUAD};
        vec total[XS_QUAD];
        value four[XS_QUAD];
        if (ahead && count >= ahead + XS_QUAD)
            for (const struct xs_single *s = single + ahead; s < single + ahead + XS_QUAD; s++) {
                prefetch_row(&d, y_row(&d, s->col));
                if (s->row != s[-1].row)
                    prefetch_row(&d, x_row(&d, s->row));
            }
        UNROLL
        for (int q = 0; q < XS_QUAD; q++) {
            p.x[q] = x_row(&d, single[q].row);
            p.y[q] = y_row(&d, single[q].col);
        }
        products(total, &d, &p);
        add_across(total, XS_QUAD);
        if (UNLIKELY(!d.plain)) {
            finish_anywhere(given, (vec[]){total[0], total[1], total[2], total[3]},
                            (int64_t[]){single[0].position, single[1].position, single[2].position,
                                        single[3].position});
            continue;
        }
        overwrite(&d, total, four);
        UNROLL
        for (int q = 0; q < XS_QUAD; q++)
            d.out[single[q].position] = four[q];
    }
}

/* Each loop is a function of its own, so that it has all the registers. */
NOINLINE void short_quads(const struct dots *d, const struct xs_sddmm_list *list)
{
    run_quads(d, list->quads, list->quad_count, SHORT_WIDTH, list->prefetch / XS_QUAD);
}

NOINLINE void short_singles(const struct dots *d, const struct xs_sddmm_list *list)
{
    run_singles(d, list->singles, list->single_count, SHORT_WIDTH, list->prefetch);
}

NOINLINE void quads(const struct dots *d, const struct xs_sddmm_list *list)
{
    run_quads(d, list->quads, list->quad_count, d->width, list->prefetch / XS_QUAD);
}

NOINLINE void singles(const struct dots *d, const struct xs_sddmm_list *list)
{
    run_singles(d, list->singles, list->single_count, d->width, list->prefetch);
}

static void list(const struct xs_sddmm_list *entries, const struct xs_sddmm_operands *o,
                 int64_t head)
{
    const struct dots d = dots_of(o, entries->row_lo, entries->position_lo, head, o->width);
    if (FIXES_WIDTHS && o->width == SHORT_WIDTH) {
        short_quads(&d, entries);
        short_singles(&d, entries);
    } else {
        quads(&d, entries);
        singles(&d, entries);
    }
}

/* ---- Heads ---- */

INLINE void four_heads(const struct dots *d, const value *x, const value *y, value *out,
                       int64_t head, int64_t x_step, int64_t y_step)
{
    struct pairs p = {.count = XS_QUAD};
    vec total[XS_QUAD];
    UNROLL
    for (int q = 0; q < XS_QUAD; q++) {
        p.x[q] = x + (head + q) * x_step;
        p.y[q] = y + (head + q) * y_step;
    }
    products(total, d, &p);
    add_across(total, XS_QUAD);
    overwrite(d, total, out + head);
}

/* As many heads as a vector has lanes, each one vector wide: their sums make one vector again. */
INLINE void square_of_heads(const struct dots *d, const value *x, const value *y, value *out)
{
    vec total[LANES];
    UNROLL
    for (int64_t h = 0; h < LANES; h++)
        total[h] = vec_load(x + h * LANES) * vec_load(y + h * LANES);
    add_across(total, LANES);
    vec_store(out, vec_mul(vec_splat(d->scaling.alpha), total[0]));
}

INLINE void run_heads(const struct xs_row_range *rows, const struct xs_sddmm_operands *o,
                      bool squares)
{
    /* A copy, which the stores to the output cannot be thought to change. */
    const struct xs_row_range a = *rows;
    const struct dots d = dots_of(o, 0, 0, 0, o->width);
    const int64_t heads = o->heads, x_step = o->x.stride, y_step = o->y.stride;
    const int64_t prefetch_end = y_step == o->width ? xs_prefetch_end(&a) : 0;

    for (int64_t i = a.lo, p = xs_index(a.offsets, i); i < a.hi; i++)
        for (const int64_t end = xs_index(a.offsets, i + 1); p < end; p++) {
            const value *x = x_row(&d, i), *y = y_row(&d, xs_index(a.columns, p));
            value *out = d.out + xs_position_of(a.source, p) * d.ld_out;
            if (p < prefetch_end)
                xs_prefetch_bytes(y_row(&d, xs_index(a.columns, p + a.prefetch)),
                                  heads * d.width * (int64_t)sizeof *y);
            for (int64_t h = 0; squares && h < heads; h += LANES)
                square_of_heads(&d, x + h * LANES, y + h * LANES, out + h);
            for (int64_t h = 0; !squares && h < heads; h += XS_QUAD)
                four_heads(&d, x, y, out, xs_min(h, heads - XS_QUAD), x_step, y_step);
        }
}

static void heads(const struct xs_row_range *a, const struct xs_sddmm_operands *o)
{
    if (!IS_COMPLEX && o->width == LANES && o->heads % LANES == 0 && o->x.stride == LANES &&
        o->y.stride == LANES)
        run_heads(a, o, true);
    else
        run_heads(a, o, false);
}

const struct xs_sddmm_kernels TABLE = {.list = list, .heads = heads};
