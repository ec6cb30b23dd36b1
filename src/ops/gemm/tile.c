#include "ops/gemm/tile.h"

#include <string.h>

#include "kernels/gemv.h"
#include "runtime/scratch.h"
#include <stdlib.h>

enum { MAX_FETCHES = 2048 };

/* Rows a power of two apart would share a few sets of the cache. */
static int64_t pitch_for(int64_t bytes)
{
    return xs_round_up(bytes, XS_CACHE_LINE) | XS_CACHE_LINE;
}

/* The kernel's steps for `depth` values of k. */
static int64_t words_along(const struct xs_gemm_plan *plan, int64_t depth)
{
    return plan->method == XS_GEMM_COMPLEX ? 2 * depth
           : plan->method == XS_GEMM_PAIRS ? (depth + 1) / 2
                                           : depth;
}

static int64_t panel_pitch(const struct xs_gemm_plan *plan, int64_t depth)
{
    return pitch_for(xs_max(words_along(plan, depth), depth) * plan->kernels->tile_bytes);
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
    at.fetch = xs_place(&at.bytes, gemv ? 0 : MAX_FETCHES * sizeof(char *));
    return at;
}

static const struct xs_gemm_panel_kernels *panels_of(const struct xs_gemm_plan *plan,
                                                     const struct xs_operand *x)
{
    return xs_gemm_panel_tables[plan->isa][x->type];
}

static struct xs_lines pack_lines(const struct xs_gemm_plan *plan, const struct xs_operand *x,
                                  struct xs_window w, unsigned changes, char *buffer)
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

void xs_gemm_finish(const struct xs_gemm_worker *worker, struct xs_window window, char *sums)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_gemm_job *job = &plan->job;
    const int64_t pitch = worker->buffers->sums_pitch;
    struct xs_epilogue epilogue = {.scaling = {as_sum(plan, job->alpha), as_sum(plan, job->beta)},
                                   .activation = job->activation};
    for (int64_t i = 0; i < window.rows; i += plan->group_rows) {
        const struct xs_window w = {window.i + i, window.j,
                                    xs_min(window.rows - i, plan->group_rows), window.cols};
        epilogue.sums = (struct xs_lines){sums + i * pitch, pitch, NULL};
        if (!plan->addend_in_place)
            epilogue.addend =
                pack_lines(plan, &job->addend, w, 0, worker->scratch + worker->buffers->addend);
        else if (!xs_is_zero(job->beta))
            epilogue.addend = xs_operand_lines(&job->addend, w.i, w.j);
        panels_of(plan, &job->c)->finish(&epilogue, &job->c, &w);
    }
}

static void activate_in_place(const struct xs_gemm_plan *plan, struct xs_window w)
{
    const struct xs_gemm_job *job = &plan->job;
    const struct xs_epilogue epilogue = {.sums = xs_operand_lines(&job->c, w.i, w.j),
                                         .scaling.alpha = as_sum(plan, (double[]){1, 0}),
                                         .activation = job->activation};
    panels_of(plan, &job->c)->finish(&epilogue, &job->c, &w);
}

/* ---- packing ---- */

static struct xs_lines fetch_a(const struct xs_gemm_worker *worker, struct xs_window w)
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
        const struct xs_window all = {0, 0, w.rows, xs_round_up(w.cols, 2)};
        panels_of(plan, &narrow)->finish(&widened, &narrow, &all);
    }
    return lines;
}

static void pack_b(const struct xs_gemm_plan *plan, struct xs_window w, char *buffer)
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
static bool leaves_b_in_place(const struct xs_gemm_plan *plan, int64_t rows, int64_t depth)
{
    if (!plan->b_in_place || plan->streams_b)
        return plan->b_in_place;
    const int64_t pitch = llabs(plan->job.b.row_stride) * plan->sum_size;
    return rows <= 128 && depth * pitch <= (xs_crowds_the_cache(pitch) ? 64 : 128) << 10;
}

static void point_at_b(const struct xs_gemm_plan *plan, struct xs_window w,
                       struct xs_gemm_block *block)
{
    const struct xs_lines b = xs_operand_lines(&plan->job.b, w.i, w.j);
    block->b = b.first;
    block->b_pitch = b.pitch;
    block->panel_pitch = plan->kernels->tile_bytes;
    block->last_panel = block->panel_buffer = NULL;
}

static void fetch_b(const struct xs_gemm_worker *worker, struct xs_window w, int64_t rows_of_a,
                    struct xs_gemm_block *block)
{
    const struct xs_gemm_plan *plan = worker->plan;
    char *buffer = worker->scratch + worker->buffers->b;
    if (!leaves_b_in_place(plan, rows_of_a, w.rows)) {
        pack_b(plan, w, buffer);
        block->b = buffer;
        block->b_pitch = plan->kernels->tile_bytes;
        block->panel_pitch = panel_pitch(plan, w.rows);
        block->last_panel = block->panel_buffer = NULL;
        return;
    }
    point_at_b(plan, w, block);
    if (plan->streams_b && rows_of_a > 8 && w.cols > plan->panel_cols &&
        xs_crowds_the_cache(block->b_pitch))
        block->panel_buffer = buffer + panel_pitch(plan, w.rows);
    if (w.cols & (plan->lanes - 1)) {
        const int64_t whole = w.cols & -plan->panel_cols;
        pack_b(plan, (struct xs_window){w.i, w.j + whole, w.rows, w.cols - whole}, buffer);
        block->last_panel = buffer;
    }
}

/* ---- prefetching ---- */

struct fetch_list {
    const char **pieces;
    int64_t count;
};

static void list_run(struct fetch_list *list, const char *run, int64_t bytes)
{
    const int64_t count =
        xs_min(xs_ceil_div(bytes, XS_GEMM_FETCH_BYTES), MAX_FETCHES - list->count);
    const char **pieces = list->pieces + list->count;
    for (int64_t i = 0; i < count; i++)
        pieces[i] = run + i * XS_GEMM_FETCH_BYTES;
    list->count += count;
}

/* Lists one of `parts` slices of a window, in the order of memory. */
static void list_window(struct fetch_list *list, struct xs_operand x, struct xs_window w,
                        int64_t part, int64_t parts)
{
    if (!xs_operand_has_contiguous_rows(&x)) {
        x = xs_operand_transposed(x);
        w = (struct xs_window){w.j, w.i, w.cols, w.rows};
    }
    if (!xs_operand_has_contiguous_rows(&x) || w.rows == 0 || w.cols == 0)
        return;
    const struct xs_lines lines = xs_operand_lines(&x, w.i, w.j);
    const int64_t lo = w.rows * part / parts, hi = w.rows * (part + 1) / parts;
    const int64_t bytes = w.cols * xs_size_of(x.type);
    if (!lines.table && lines.pitch == bytes)
        list_run(list, xs_line(&lines, lo), (hi - lo) * bytes);
    else
        for (int64_t i = lo; i < hi; i++)
            list_run(list, xs_line(&lines, i), bytes);
}

/* An operand that fits in L2 beside the others is there already, or soon will be. */
static bool is_worth_fetching(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols)
{
    return (double)rows * (double)cols * (double)plan->sum_size > 256 << 10;
}

/* ---- multiplying ---- */

/* A tile over part of k. */
struct segment {
    struct xs_window tile;
    int64_t k_lo, k_hi;
    int64_t kc;
    char *partial; /* NULL if this is all of k, and so finishes the tile. */
};

/* What the rows from i, at depth p, should prefetch: the next rows of a, and if there are so few
 * groups that packing counts, their part of the next block of b. */
static struct fetch_list list_what_follows(const struct xs_gemm_worker *worker,
                                           const struct segment *s, int64_t i, int64_t p,
                                           int64_t group)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_gemm_job *job = &plan->job;
    struct fetch_list list = {(const char **)(worker->scratch + worker->buffers->fetch), 0};
    const int64_t next_p = xs_min(p + s->kc, s->k_hi), next_depth = xs_min(s->k_hi - next_p, s->kc);
    if ((1 || !plan->a_in_place) && is_worth_fetching(plan, job->m, job->k) &&
        s->kc * plan->sum_size >= XS_GEMM_FETCH_BYTES) {
        const int64_t left = s->tile.rows - i - group;
        const struct xs_window below = {s->tile.i + i + group, p, xs_min(left, group), next_p - p};
        const struct xs_window across = {s->tile.i, next_p, xs_min(s->tile.rows, group),
                                         next_depth};
        list_window(&list, job->a, left > 0 ? below : across, 0, 1);
    }
    if (s->tile.rows <= 128 && is_worth_fetching(plan, job->k, job->n))
        list_window(&list, job->b, (struct xs_window){next_p, s->tile.j, next_depth, s->tile.cols},
                    i / group, xs_ceil_div(s->tile.rows, group));
    return list;
}

static void aim_at_c(const struct xs_gemm_job *job, struct xs_window w, bool first,
                     struct xs_gemm_block *block)
{
    block->c = block->addend = xs_operand_lines(&job->c, w.i, w.j);
    block->alpha = job->alpha[0];
    block->beta = first ? job->beta[0] : 1;
    if (first && block->beta != 0)
        block->addend = xs_operand_lines(&job->addend, w.i, w.j);
}

/* Multiplies the rows of `w` by the block at depth p. */
static void multiply_group(const struct xs_gemm_worker *worker, const struct segment *s,
                           struct xs_window w, int64_t p, struct xs_gemm_block *block)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const int64_t depth = xs_min(s->k_hi - p, s->kc), pitch = worker->buffers->sums_pitch;
    const bool first = p == s->k_lo, last = p + depth == s->k_hi;
    const bool in_place = plan->c_in_place && !s->partial;
    block->m = w.rows;
    block->k = words_along(plan, depth);
    block->a = fetch_a(worker, (struct xs_window){w.i, p, w.rows, depth});
    if (in_place) {
        aim_at_c(&plan->job, w, first, block);
    } else {
        /* With one block along k, every group reuses the same few rows of sums. */
        const int64_t row = s->partial || !(first && last) ? w.i - s->tile.i : 0;
        char *sums = s->partial ? s->partial : worker->scratch + worker->buffers->sums;
        block->c = block->addend = (struct xs_lines){sums + row * pitch, pitch, NULL};
        block->alpha = 1;
        block->beta = !first;
    }
    plan->kernels->multiply(block);

    if (last && !s->partial && !in_place)
        xs_gemm_finish(worker, w, block->c.first);
    else if (last && in_place && plan->job.activation)
        activate_in_place(plan, w);
}

static int64_t words_across(const struct xs_gemm_plan *plan, int64_t cols)
{
    return plan->method == XS_GEMM_COMPLEX ? 2 * cols : cols;
}

static void multiply_matrices(const struct xs_gemm_worker *worker, const struct segment *s)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_window t = s->tile;
    const int64_t group = plan->group_rows;
    struct xs_gemm_block block = {.n = words_across(plan, t.cols)};
    for (int64_t p = s->k_lo; p < s->k_hi; p += s->kc) {
        fetch_b(worker, (struct xs_window){p, t.j, xs_min(s->k_hi - p, s->kc), t.cols}, t.rows,
                &block);
        for (int64_t i = 0; i < t.rows; i += group) {
            const struct fetch_list list = list_what_follows(worker, s, i, p, group);
            block.fetch = list.pieces;
            block.fetch_count = list.count;
            multiply_group(worker, s,
                           (struct xs_window){t.i + i, t.j, xs_min(t.rows - i, group), t.cols}, p,
                           &block);
        }
    }
}

static void multiply_vector(const struct xs_gemm_worker *worker, const struct segment *s)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_operand *b = &plan->job.b, columns = xs_operand_transposed(*b);
    const struct xs_gemv_kernels *kernels = xs_gemv_tables[plan->isa][b->type];
    struct xs_gemv_block block = {.n = s->tile.cols,
                                  .y = s->partial ? s->partial
                                                  : worker->scratch + worker->buffers->sums,
                                  .conjugate_b = plan->b_changes};
    memset(block.y, 0, (size_t)worker->buffers->sums_pitch);
    for (int64_t p = s->k_lo; p < s->k_hi; p += s->kc) {
        block.k = xs_min(s->k_hi - p, s->kc);
        const struct xs_lines x = fetch_a(worker, (struct xs_window){0, p, 1, block.k});
        block.x = xs_line(&x, 0);
        if (plan->method == XS_GEMV_BY_ROWS) {
            block.b = xs_operand_lines(b, p, s->tile.j);
            kernels->by_rows(&block);
        } else {
            block.b = xs_operand_lines(&columns, s->tile.j, p);
            kernels->by_columns(&block);
        }
    }
    if (!s->partial)
        xs_gemm_finish(worker, s->tile, block.y);
}

static void multiply_nothing(const struct xs_gemm_worker *worker, struct xs_window t)
{
    const int64_t group = xs_min(t.rows, worker->plan->group_rows);
    char *zeros = worker->scratch + worker->buffers->sums;
    memset(zeros, 0, (size_t)(group * worker->buffers->sums_pitch));
    for (int64_t i = 0; i < t.rows; i += group)
        xs_gemm_finish(worker, (struct xs_window){t.i + i, t.j, xs_min(t.rows - i, group), t.cols},
                       zeros);
}

void xs_gemm_partial_tile(const struct xs_gemm_worker *worker, struct xs_window tile, int64_t k_lo,
                          int64_t k_hi, char *partial)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const int64_t depth = k_hi - k_lo; /* Cut evenly, so that no block is a sliver. */
    const int64_t kc = depth <= plan->kc
                           ? depth
                           : xs_round_up(xs_ceil_div(depth, xs_ceil_div(depth, plan->kc)), 8);
    const struct segment s = {tile, k_lo, k_hi, kc, partial};
    if (xs_gemm_is_gemv(plan))
        multiply_vector(worker, &s);
    else
        multiply_matrices(worker, &s);
}

void xs_gemm_whole_tile(const struct xs_gemm_worker *worker, struct xs_window tile)
{
    if (worker->plan->job.k == 0)
        multiply_nothing(worker, tile);
    else
        xs_gemm_partial_tile(worker, tile, 0, worker->plan->job.k, NULL);
}

bool xs_gemm_without_buffers(const struct xs_gemm_plan *plan)
{
    const struct xs_gemm_job *job = &plan->job;
    if (!plan->a_in_place || !plan->c_in_place || job->activation || job->k > plan->kc ||
        job->n & (plan->lanes - 1) || !leaves_b_in_place(plan, job->m, job->k))
        return false;
    struct xs_gemm_block block;
    block.m = job->m;
    block.n = job->n;
    block.k = job->k;
    block.a = xs_operand_lines(&job->a, 0, 0);
    block.fetch = NULL;
    block.fetch_count = 0;
    point_at_b(plan, (struct xs_window){0}, &block);
    aim_at_c(job, (struct xs_window){0}, true, &block);
    plan->kernels->multiply(&block);
    return true;
}
