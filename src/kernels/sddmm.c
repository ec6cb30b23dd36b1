#include "kernels/sddmm.h"

#include "kernels/arithmetic.h"
#include "kernels/lanes.h"

/* What stays the same through a call. */
struct dots {
    const value *x, *y;
    value *out;
    int64_t ldx, ldy, ld_out, width;
    struct scaling scaling;
    /* x . conj(y) is conj(conj(x) . y), which costs nothing for each load of y. */
    vu32 x_signs, total_signs;
};

/* The rows of four dot products. */
struct pairs {
    const value *x[XS_QUAD], *y[XS_QUAD];
};

union totals {
    vec vectors[XS_QUAD];
    sum sums[XS_QUAD];
};

INLINE struct dots dots_of(const struct xs_sddmm_operands *o, int64_t row, int64_t head,
                           int64_t width)
{
    return (struct dots){
        .x = (const value *)o->x.data + xs_feature_offset(o->x, row, head),
        .y = (const value *)o->y.data + xs_feature_offset(o->y, 0, head),
        .out = (value *)o->out.data + head * o->out.col_stride,
        .ldx = o->x.row_stride,
        .ldy = o->y.row_stride,
        .ld_out = o->out.row_stride,
        .width = width,
        .scaling = scaling_of(&o->scaling),
        .x_signs = conjugating_signs(o->conjugate_x != o->conjugate_y),
        .total_signs = conjugating_signs(o->conjugate_y),
    };
}

INLINE vec load_x(const struct dots *d, const value *x, int64_t lanes)
{
    return vec_flip(vec_load_n(x, lanes), d->x_signs);
}

INLINE void start_products(vec *total, const struct dots *d, const struct pairs *p, int64_t j,
                           int64_t lanes)
{
    UNROLL
    for (int q = 0; q < XS_QUAD; q++)
        total[q] = vec_mul(load_x(d, p->x[q] + j, lanes), vec_load_n(p->y[q] + j, lanes));
}

INLINE void add_products(vec *total, const struct dots *d, const struct pairs *p, int64_t j)
{
    UNROLL
    for (int q = 0; q < XS_QUAD; q++)
        total[q] = vec_fma(load_x(d, p->x[q] + j, LANES), vec_load(p->y[q] + j), total[q]);
}

/* For a width of at least LANES. */
INLINE void whole_vectors(vec *total, const struct dots *d, const struct pairs *p)
{
    const int64_t width = d->width, two = 2 * (int64_t)LANES;
    int64_t j = LANES;
    vec other[XS_QUAD];

    start_products(total, d, p, 0, LANES);
    if (width > 2 * two) {
        /* Four chains of additions would leave the multipliers idle half of the time. */
        start_products(other, d, p, LANES, LANES);
        for (j = two; j + two <= width; j += two) {
            add_products(total, d, p, j);
            add_products(other, d, p, j + LANES);
        }
        UNROLL
        for (int q = 0; q < XS_QUAD; q++)
            total[q] += other[q];
    }
    UNROLL
    for (int v = 1; v < 4; v++)
        if (j + LANES <= width) {
            add_products(total, d, p, j);
            j += LANES;
        }
    if (j < width) {
        /* The last vector starts early, and drops the products that are already counted. */
        const vmask fresh = ~first_lanes(j + LANES - width);
        start_products(other, d, p, width - LANES, LANES);
        UNROLL
        for (int q = 0; q < XS_QUAD; q++)
            total[q] += vec_keep(fresh, other[q]);
    }
}

INLINE union totals four_dots(const struct dots *d, const struct pairs *p)
{
    union totals t;
    if (d->width < LANES)
        start_products(t.vectors, d, p, 0, d->width);
    else
        whole_vectors(t.vectors, d, p);
    add_across(t.vectors, XS_QUAD);
    UNROLL
    for (int v = 0; v * LANES < XS_QUAD; v++)
        t.vectors[v] = vec_flip(t.vectors[v], d->total_signs);
    return t;
}

INLINE void store_four(const struct dots *d, value *out, const union totals *t)
{
    const int64_t lanes = xs_min(LANES, XS_QUAD);
    UNROLL
    for (int v = 0; v * LANES < XS_QUAD; v++, out += lanes)
        vec_store_n(out, scale(t->vectors[v], d->scaling, out, lanes), lanes);
}

INLINE void store_one(const struct dots *d, const struct xs_sddmm_list *list, int64_t entry, sum x)
{
    value *out = d->out + xs_position_of(list->source, list->entry_lo + entry) * d->ld_out;
    vec_store_n(out, scale(vec_splat(x), d->scaling, out, 1), 1);
}

INLINE void prefetch_row(const struct dots *d, uint32_t col)
{
    const char *row = (const char *)(d->y + col * d->ldy);
    for (int64_t at = 0; at < d->width * (int64_t)sizeof(value); at += XS_CACHE_LINE)
        __builtin_prefetch(row + at);
}

INLINE void run_quads(const struct dots *d, const struct xs_sddmm_list *list, int ahead)
{
    const bool together = !list->source.data && d->ld_out == 1;
    const struct xs_quad *end = xs_at(list->quads, list->quad_count * (int64_t)sizeof *end);
    for (const struct xs_quad *quad = list->quads; quad != end; quad++) {
        struct pairs p;
        if (ahead && end - quad > ahead)
            for (int q = 0; q < XS_QUAD; q++)
                prefetch_row(d, quad[ahead].col[q]);
        UNROLL
        for (int q = 0; q < XS_QUAD; q++) {
            p.x[q] = d->x + quad->row * d->ldx;
            p.y[q] = d->y + quad->col[q] * d->ldy;
        }
        const union totals t = four_dots(d, &p);
        if (LIKELY(together))
            store_four(d, d->out + list->entry_lo + quad->entry, &t);
        else
            for (int q = 0; q < XS_QUAD; q++)
                store_one(d, list, quad->entry + q, t.sums[q]);
    }
}

INLINE void run_singles(const struct dots *d, const struct xs_sddmm_list *list, int ahead)
{
    const struct xs_single *singles = list->singles;
    for (int64_t left = list->single_count; left > 0; left -= XS_QUAD, singles += XS_QUAD) {
        struct pairs p;
        if (ahead && left >= (ahead + 1) * (int64_t)XS_QUAD)
            for (int q = 0; q < XS_QUAD; q++)
                prefetch_row(d, singles[ahead * XS_QUAD + q].col);
        UNROLL
        for (int q = 0; q < XS_QUAD; q++) {
            const struct xs_single *single = &singles[q < left ? q : 0];
            p.x[q] = d->x + single->row * d->ldx;
            p.y[q] = d->y + single->col * d->ldy;
        }
        const union totals t = four_dots(d, &p);
        for (int q = 0; q < xs_min(left, XS_QUAD); q++)
            store_one(d, list, singles[q].entry, t.sums[q]);
    }
}

INLINE void run_list(const struct xs_sddmm_list *entries, const struct xs_sddmm_operands *o,
                     int64_t head, int64_t width)
{
    /* A copy, which the stores to the output cannot be thought to change. */
    const struct xs_sddmm_list list = *entries;
    const struct dots d = dots_of(o, list.row_lo, head, width);
    run_quads(&d, &list, o->prefetch);
    run_singles(&d, &list, o->prefetch);
}

/* Short dot products are mostly overhead unless their length is a constant. */
enum { FIXES_WIDTHS = sizeof(value) == sizeof(float) };

static void list(const struct xs_sddmm_list *entries, const struct xs_sddmm_operands *o,
                 int64_t head)
{
    if (FIXES_WIDTHS && o->width == 32)
        run_list(entries, o, head, 32);
    else
        run_list(entries, o, head, o->width);
}

INLINE void run_heads(const struct xs_row_range *rows, const struct xs_sddmm_operands *o,
                      int64_t width)
{
    const struct xs_row_range a = *rows;
    const struct dots d = dots_of(o, 0, 0, width);
    const int64_t heads = o->heads, x_step = o->x.head_stride, y_step = o->y.head_stride;

    for (int64_t i = a.lo, entry = xs_index(a.offsets, i); i < a.hi; i++)
        for (const int64_t end = xs_index(a.offsets, i + 1); entry < end; entry++) {
            const value *x = d.x + i * d.ldx, *y = d.y + xs_index(a.columns, entry) * d.ldy;
            value *out = d.out + xs_position_of(a.source, entry) * d.ld_out;
            for (int64_t done = 0; done < heads; done += XS_QUAD) {
                const int64_t head = xs_min(done, heads - XS_QUAD);
                struct pairs p;
                UNROLL
                for (int q = 0; q < XS_QUAD; q++) {
                    p.x[q] = x + (head + q) * x_step;
                    p.y[q] = y + (head + q) * y_step;
                }
                const union totals t = four_dots(&d, &p);
                store_four(&d, out + head, &t);
            }
        }
}

static void heads(const struct xs_row_range *a, const struct xs_sddmm_operands *o)
{
    if (FIXES_WIDTHS && o->width == LANES)
        run_heads(a, o, LANES);
    else
        run_heads(a, o, o->width);
}

const struct xs_sddmm_kernels TABLE = {.list = list, .heads = heads};
