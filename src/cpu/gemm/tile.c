#include "cpu/gemm/tile.h"

#include <string.h>

#include "cpu/gemm/kernels/gemv.h"
#include "cpu/gemm/look_ahead.h"
#include "runtime/threads/cancel.h"

static void aim_at_c(const struct xs_gemm_product *product, struct xs_region w, bool first,
                     struct xs_gemm_slab *slab)
{
    slab->c = slab->addend = xs_operand_lines(&product->c, w.i, w.j);
    slab->alpha = product->alpha[0];
    slab->beta = first ? product->beta[0] : 1;
    if (first && slab->beta != 0)
        slab->addend = xs_operand_lines(&product->addend, w.i, w.j);
}

/* Multiplies the rows of `w` by the slab at depth p. */
static void multiply_group(const struct xs_gemm_worker *worker, const struct xs_gemm_segment *s,
                           struct xs_region w, int64_t p, struct xs_gemm_slab *slab)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const int64_t depth = xs_min(s->k_hi - p, s->kc), pitch = worker->buffers->sums_pitch;
    const bool first = p == s->k_lo, last = p + depth == s->k_hi;
    const bool in_place = plan->c_in_place && !s->partial;
    slab->m = w.rows;
    slab->k = xs_gemm_words_along(plan, depth);
    slab->a = xs_gemm_get_a(worker, (struct xs_region){w.i, p, w.rows, depth});
    if (in_place) {
        aim_at_c(&plan->product, w, first, slab);
    } else {
        /* With one slab along k, every group reuses the same few rows of sums. */
        const int64_t row = s->partial || !(first && last) ? w.i - s->tile.i : 0;
        char *sums = s->partial ? s->partial : worker->scratch + worker->buffers->sums;
        slab->c = slab->addend = (struct xs_lines){sums + row * pitch, pitch, NULL};
        slab->alpha = 1;
        slab->beta = !first;
    }
    plan->kernels->multiply(slab);

    if (last && !s->partial && !in_place)
        xs_gemm_finish(worker, w, slab->c.first);
    else if (last && in_place && plan->product.activation)
        xs_gemm_activate_in_place(plan, w);
}

static int64_t words_across(const struct xs_gemm_plan *plan, int64_t cols)
{
    return plan->method == XS_GEMM_COMPLEX ? 2 * cols : cols;
}

static void multiply_matrices(const struct xs_gemm_worker *worker, const struct xs_gemm_segment *s)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_region t = s->tile;
    const int64_t group = plan->group_rows;
    struct xs_gemm_slab slab = {.n = words_across(plan, t.cols)};
    for (int64_t p = s->k_lo; p < s->k_hi; p += s->kc) {
        xs_gemm_get_b(worker, (struct xs_region){p, t.j, xs_min(s->k_hi - p, s->kc), t.cols},
                      t.rows, &slab);
        for (int64_t i = 0; i < t.rows; i += group) {
            if (xs_cancelled())
                return;
            xs_gemm_look_ahead(worker, s, i, p, &slab);
            multiply_group(worker, s,
                           (struct xs_region){t.i + i, t.j, xs_min(t.rows - i, group), t.cols}, p,
                           &slab);
        }
    }
}

static void multiply_vector(const struct xs_gemm_worker *worker, const struct xs_gemm_segment *s)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_operand *b = &plan->product.b, columns = xs_operand_transposed(*b);
    const struct xs_gemv_kernels *kernels = xs_gemv_tables[plan->isa][b->type];
    struct xs_gemv_slab slab = {.n = s->tile.cols,
                                .y = s->partial ? s->partial
                                                : worker->scratch + worker->buffers->sums,
                                .changes = plan->b_changes};
    memset(slab.y, 0, (size_t)worker->buffers->sums_pitch);
    for (int64_t p = s->k_lo; p < s->k_hi; p += s->kc) {
        slab.k = xs_min(s->k_hi - p, s->kc);
        const struct xs_lines x = xs_gemm_get_a(worker, (struct xs_region){0, p, 1, slab.k});
        slab.x = xs_line(&x, 0);
        if (plan->method == XS_GEMV_BY_ROWS) {
            slab.b = xs_operand_lines(b, p, s->tile.j);
            kernels->by_rows(&slab);
        } else {
            slab.b = xs_operand_lines(&columns, s->tile.j, p);
            kernels->by_columns(&slab);
        }
    }
    if (!s->partial)
        xs_gemm_finish(worker, s->tile, slab.y);
}

void xs_gemm_partial_tile(const struct xs_gemm_worker *worker, struct xs_region tile, int64_t k_lo,
                          int64_t k_hi, char *partial)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const int64_t depth = k_hi - k_lo; /* Cut evenly, so that no slab is a sliver. */
    const int64_t kc = depth <= plan->kc
                           ? depth
                           : xs_round_up(xs_ceil_div(depth, xs_ceil_div(depth, plan->kc)), 8);
    const struct xs_gemm_segment s = {tile, k_lo, k_hi, kc, partial};
    if (xs_gemm_is_gemv(plan))
        multiply_vector(worker, &s);
    else
        multiply_matrices(worker, &s);
}

void xs_gemm_whole_tile(const struct xs_gemm_worker *worker, struct xs_region tile)
{
    if (worker->plan->product.k == 0)
        xs_gemm_finish(worker, tile, NULL);
    else
        xs_gemm_partial_tile(worker, tile, 0, worker->plan->product.k, NULL);
}

bool xs_gemm_without_buffers(const struct xs_gemm_plan *plan)
{
    const struct xs_gemm_product *product = &plan->product;
    if (!plan->a_in_place || !plan->c_in_place || product->activation || product->k > plan->kc ||
        product->n & (plan->lanes - 1) || !xs_gemm_leaves_b_in_place(plan, product->m, product->k))
        return false;
    struct xs_gemm_slab slab;
    slab.m = product->m;
    slab.n = product->n;
    slab.k = product->k;
    slab.a = xs_operand_lines(&product->a, 0, 0);
    slab.fetch = NULL;
    slab.fetch_count = 0;
    xs_gemm_point_at_b(plan, (struct xs_region){0}, &slab);
    aim_at_c(product, (struct xs_region){0}, true, &slab);
    plan->kernels->multiply(&slab);
    return true;
}
