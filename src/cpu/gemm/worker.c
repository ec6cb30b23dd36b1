#include "cpu/gemm/worker.h"

#include <stdlib.h>

#include "runtime/scratch.h"

/* Rows a power of two apart would share a few sets of the cache. */
static int64_t pitch_for(int64_t bytes)
{
    return xs_round_up(bytes, XS_CACHE_LINE) | XS_CACHE_LINE;
}

int64_t xs_gemm_words_along(const struct xs_gemm_plan *plan, int64_t depth)
{
    return plan->method == XS_GEMM_COMPLEX ? 2 * depth
           : plan->method == XS_GEMM_PAIRS ? (depth + 1) / 2
                                           : depth;
}

static int64_t panel_pitch(const struct xs_gemm_plan *plan, int64_t depth)
{
    return pitch_for(xs_max(xs_gemm_words_along(plan, depth), depth) * plan->kernels->tile_bytes);
}

struct xs_gemm_buffers xs_gemm_lay_out(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols)
{
    const int64_t group = xs_min(rows, plan->group_rows), depth = xs_min(plan->product.k, plan->kc);
    const bool gemv = xs_gemm_is_gemv(plan);
    const int64_t panels = gemv ? 0 : xs_ceil_div(cols, plan->panel_cols);
    const int64_t rows_of_sums = plan->c_in_place ? 0 : plan->product.k > plan->kc ? rows : group;
    struct xs_gemm_buffers at = {.sums_pitch = pitch_for(cols * plan->sum_size)};
    at.a = xs_place(&at.bytes, group * pitch_for(depth * plan->sum_size));
    at.b = xs_place(&at.bytes, panels * panel_pitch(plan, depth));
    at.sums = xs_place(&at.bytes, rows_of_sums * at.sums_pitch);
    at.fetch = xs_place(&at.bytes, gemv ? 0 : XS_GEMM_MAX_FETCHES * sizeof(char *));
    return at;
}

static const struct xs_gemm_panel_kernels *panels_of(const struct xs_gemm_plan *plan,
                                                     const struct xs_operand *x)
{
    return xs_gemm_panel_tables[plan->isa][x->type];
}

/* ---- finishing ---- */

static union xs_scalar as_sum(const struct xs_gemm_plan *plan, const double scalar[2])
{
    if (xs_types[plan->product.c.type].alignment == sizeof(double))
        return (union xs_scalar){.c128 = {scalar[0], scalar[1]}};
    return (union xs_scalar){.c64 = {(float)scalar[0], (float)scalar[1]}};
}

void xs_gemm_finish(const struct xs_gemm_worker *worker, struct xs_region region, const char *sums)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_gemm_product *p = &plan->product;
    const struct xs_epilogue epilogue = {xs_epilogue_tables[plan->isa][p->c.type],
                                         p->c,
                                         p->addend,
                                         {as_sum(plan, p->alpha), as_sum(plan, p->beta)},
                                         p->activation};
    xs_finish(&epilogue, region, sums, worker->buffers->sums_pitch / plan->sum_size);
}

void xs_gemm_activate_in_place(const struct xs_gemm_plan *plan, struct xs_region w)
{
    const struct xs_gemm_product *p = &plan->product;
    const struct xs_epilogue epilogue = {xs_epilogue_tables[plan->isa][p->c.type],
                                         p->c,
                                         p->c,
                                         {.beta = as_sum(plan, (double[]){1, 0})},
                                         p->activation};
    xs_finish(&epilogue, w, NULL, 0);
}

/* ---- packing ---- */

struct xs_lines xs_gemm_get_a(const struct xs_gemm_worker *worker, struct xs_region w)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_operand *a = &plan->product.a;
    const bool pairs = plan->method == XS_GEMM_PAIRS;
    if (plan->a_in_place && !(pairs && w.cols % 2))
        return xs_operand_lines(a, w.i, w.j);

    char *buffer = worker->scratch + worker->buffers->a;
    const int64_t pitch = pitch_for(w.cols * plan->sum_size);
    panels_of(plan, a)->pack(a, &w, &(struct xs_packed){buffer, pitch, 0, plan->a_changes});
    if (pairs) {
        /* Narrows the rows back in place, with a zero of the padding to end an odd one. */
        const struct xs_epilogue narrowing = {xs_epilogue_tables[plan->isa][ACL_BF16],
                                              {buffer, NULL, NULL, pitch / 2, 1, ACL_BF16},
                                              .scaling.alpha.f32 = 1};
        xs_finish(&narrowing, (struct xs_region){0, 0, w.rows, xs_round_up(w.cols, 2)}, buffer,
                  pitch / 4);
    }
    return (struct xs_lines){buffer, pitch, NULL};
}

static void pack_b(const struct xs_gemm_plan *plan, struct xs_region w, char *buffer)
{
    const bool complex = plan->method == XS_GEMM_COMPLEX;
    const struct xs_packed to = {buffer, plan->kernels->tile_bytes << complex,
                                 panel_pitch(plan, w.rows), plan->b_changes | XS_PACK_TIMES_I};
    panels_of(plan, &plan->product.b)->pack(&plan->product.b, &w, &to);
    if (plan->method == XS_GEMM_PAIRS)
        for (int64_t j = 0; j < w.cols; j += plan->panel_cols, buffer += to.panel_pitch)
            plan->kernels->pair_rows(buffer, w.rows);
}

/* Packing pays where many rows reuse b, or where its rows crowd into a few sets of the cache. */
bool xs_gemm_leaves_b_in_place(const struct xs_gemm_plan *plan, int64_t rows, int64_t depth)
{
    if (!plan->b_in_place || plan->streams_b)
        return plan->b_in_place;
    const int64_t pitch = llabs(plan->product.b.row_stride) * plan->sum_size;
    return rows <= XS_GEMM_FEW_ROWS &&
           depth * pitch <= xs_cpu()->l2_bytes / (xs_crowds_the_cache(pitch) ? 8 : 4);
}

void xs_gemm_point_at_b(const struct xs_gemm_plan *plan, struct xs_region w,
                        struct xs_gemm_slab *slab)
{
    const struct xs_lines b = xs_operand_lines(&plan->product.b, w.i, w.j);
    slab->b = b.first;
    slab->b_pitch = b.pitch;
    slab->panel_pitch = plan->kernels->tile_bytes;
    slab->last_panel = slab->panel_buffer = NULL;
}

void xs_gemm_get_b(const struct xs_gemm_worker *worker, struct xs_region w, int64_t rows_of_a,
                   struct xs_gemm_slab *slab)
{
    const struct xs_gemm_plan *plan = worker->plan;
    char *buffer = worker->scratch + worker->buffers->b;
    if (!xs_gemm_leaves_b_in_place(plan, rows_of_a, w.rows)) {
        pack_b(plan, w, buffer);
        slab->b = buffer;
        slab->b_pitch = plan->kernels->tile_bytes;
        slab->panel_pitch = panel_pitch(plan, w.rows);
        slab->last_panel = slab->panel_buffer = NULL;
        return;
    }
    xs_gemm_point_at_b(plan, w, slab);
    if (plan->streams_b && rows_of_a > 8 && w.cols > plan->panel_cols &&
        xs_crowds_the_cache(slab->b_pitch))
        slab->panel_buffer = buffer + panel_pitch(plan, w.rows);
    if (w.cols & (plan->lanes - 1)) {
        const int64_t whole = w.cols & -plan->panel_cols;
        pack_b(plan, (struct xs_region){w.i, w.j + whole, w.rows, w.cols - whole}, buffer);
        slab->last_panel = buffer;
    }
}
