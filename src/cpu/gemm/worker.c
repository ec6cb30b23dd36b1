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
    const int64_t group = xs_min(rows, plan->group_rows), depth = xs_min(plan->job.k, plan->kc);
    const bool gemv = xs_gemm_is_gemv(plan);
    const int64_t panels = gemv ? 0 : xs_ceil_div(cols, plan->panel_cols);
    const int64_t rows_of_sums = plan->c_in_place ? 0 : plan->job.k > plan->kc ? rows : group;
    struct xs_gemm_buffers at = {.sums_pitch = pitch_for(cols * plan->sum_size)};
    at.a = xs_place(&at.bytes, group * pitch_for(depth * plan->sum_size));
    at.b = xs_place(&at.bytes, panels * panel_pitch(plan, depth));
    at.addend = xs_place(&at.bytes, plan->addend_in_place ? 0 : group * at.sums_pitch);
    at.sums = xs_place(&at.bytes, rows_of_sums * at.sums_pitch);
    at.fetch = xs_place(&at.bytes, gemv ? 0 : XS_GEMM_MAX_FETCHES * sizeof(char *));
    return at;
}

static const struct xs_gemm_panel_kernels *panels_of(const struct xs_gemm_plan *plan,
                                                     const struct xs_operand *x)
{
    return xs_gemm_panel_tables[plan->isa][x->type];
}

static struct xs_lines pack_lines(const struct xs_gemm_plan *plan, const struct xs_operand *x,
                                  struct xs_region w, unsigned changes, char *buffer)
{
    const struct xs_packed to = {buffer, pitch_for(w.cols * plan->sum_size), 0, changes};
    panels_of(plan, x)->pack(x, &w, &to);
    return (struct xs_lines){buffer, to.row_pitch, NULL};
}

/* ---- finishing ---- */

static union xs_scalar as_sum(const struct xs_gemm_plan *plan, const double scalar[2])
{
    if (xs_types[plan->job.c.type].alignment == sizeof(double))
        return (union xs_scalar){.c128 = {scalar[0], scalar[1]}};
    return (union xs_scalar){.c64 = {(float)scalar[0], (float)scalar[1]}};
}

void xs_gemm_finish(const struct xs_gemm_worker *worker, struct xs_region region, char *sums)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_gemm_job *job = &plan->job;
    const int64_t pitch = worker->buffers->sums_pitch;
    struct xs_epilogue epilogue = {.scaling = {as_sum(plan, job->alpha), as_sum(plan, job->beta)},
                                   .activation = job->activation};
    for (int64_t i = 0; i < region.rows; i += plan->group_rows) {
        const struct xs_region w = {region.i + i, region.j,
                                    xs_min(region.rows - i, plan->group_rows), region.cols};
        epilogue.sums = (struct xs_lines){sums + i * pitch, pitch, NULL};
        if (!plan->addend_in_place)
            epilogue.addend =
                pack_lines(plan, &job->addend, w, 0, worker->scratch + worker->buffers->addend);
        else if (!xs_gemm_is_zero(job->beta))
            epilogue.addend = xs_operand_lines(&job->addend, w.i, w.j);
        panels_of(plan, &job->c)->finish(&epilogue, &job->c, &w);
    }
}

void xs_gemm_activate_in_place(const struct xs_gemm_plan *plan, struct xs_region w)
{
    const struct xs_gemm_job *job = &plan->job;
    const struct xs_epilogue epilogue = {.sums = xs_operand_lines(&job->c, w.i, w.j),
                                         .scaling.alpha = as_sum(plan, (double[]){1, 0}),
                                         .activation = job->activation};
    panels_of(plan, &job->c)->finish(&epilogue, &job->c, &w);
}

/* ---- packing ---- */

struct xs_lines xs_gemm_get_a(const struct xs_gemm_worker *worker, struct xs_region w)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_operand *a = &plan->job.a;
    const bool pairs = plan->method == XS_GEMM_PAIRS;
    if (plan->a_in_place && !(pairs && w.cols % 2))
        return xs_operand_lines(a, w.i, w.j);

    const struct xs_lines lines =
        pack_lines(plan, a, w, plan->a_changes, worker->scratch + worker->buffers->a);
    if (pairs) {
        /* Narrows the rows back in place, with a zero of the padding to end an odd one. */
        const struct xs_epilogue widened = {.sums = lines, .scaling.alpha.f32 = 1};
        const struct xs_operand narrow = {
            .data = lines.first, .row_stride = lines.pitch / 2, .col_stride = 1, .type = ACL_BF16};
        const struct xs_region all = {0, 0, w.rows, xs_round_up(w.cols, 2)};
        panels_of(plan, &narrow)->finish(&widened, &narrow, &all);
    }
    return lines;
}

static void pack_b(const struct xs_gemm_plan *plan, struct xs_region w, char *buffer)
{
    const bool complex = plan->method == XS_GEMM_COMPLEX;
    const struct xs_packed to = {buffer, plan->kernels->tile_bytes << complex,
                                 panel_pitch(plan, w.rows), plan->b_changes | XS_PACK_TIMES_I};
    panels_of(plan, &plan->job.b)->pack(&plan->job.b, &w, &to);
    if (plan->method == XS_GEMM_PAIRS)
        for (int64_t j = 0; j < w.cols; j += plan->panel_cols, buffer += to.panel_pitch)
            plan->kernels->pair_rows(buffer, w.rows);
}

/* Packing pays where many rows reuse b, or where its rows crowd into a few sets of the cache. */
bool xs_gemm_leaves_b_in_place(const struct xs_gemm_plan *plan, int64_t rows, int64_t depth)
{
    if (!plan->b_in_place || plan->streams_b)
        return plan->b_in_place;
    const int64_t pitch = llabs(plan->job.b.row_stride) * plan->sum_size;
    return rows <= XS_GEMM_FEW_ROWS &&
           depth * pitch <= xs_cpu()->l2_bytes / (xs_crowds_the_cache(pitch) ? 8 : 4);
}

void xs_gemm_point_at_b(const struct xs_gemm_plan *plan, struct xs_region w,
                        struct xs_gemm_slab *slab)
{
    const struct xs_lines b = xs_operand_lines(&plan->job.b, w.i, w.j);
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
