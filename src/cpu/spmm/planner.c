#include "cpu/spmm/execute.h"

#include "cpu/common/kernels/gather.h"
#include "cpu/common/locality.h"
#include "cpu/spmm/fill.h"
#include "cpu/spmm/model.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

enum {
    CHUNK_CYCLES = 6000,      /* Hides the cost of starting a chunk, at any width. */
    STRIPED_CHUNK_ROWS = 128, /* Enough that a stripe's rows fall into bins of equal length. */
};

struct planner {
    const struct xs_spmm_product *product;
    struct xs_ordered_rows a;
    struct xs_spmm_plan plan;
    struct xs_costs costs;
    char *scratch;
};

static xishu_status try_reordering(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    struct xs_ordered_rows reordered;
    XS_TRY(xs_reorder(&p->a.rows, xs_room_for_b(p->product).l2,
                      xs_misses_to_beat(p->product, &summary->traits),
                      &summary->traits.reordered_l2_misses, &reordered));
    summary->strategy.reorder = reordered.original;
    if (summary->strategy.reorder) {
        xs_rows_free(&p->a.rows);
        p->a = reordered;
    }
    return XISHU_OK;
}

/* Drops what this matrix cannot have, whether the model or a test asked for it. */
static void keep_what_is_possible(struct planner *p)
{
    const struct xs_rows *a = &p->a.rows;
    struct xs_spmm_summary *summary = &p->plan.summary;
    struct xs_strategy *s = &summary->strategy;
    const int64_t most_stripes = xs_plan_most_stripes(&p->product->a);

    if (!summary->has_room || p->product->compensated || a->rows > INT32_MAX / 2 ||
        p->product->a.nnz > INT32_MAX / 2)
        *s = (struct xs_strategy){.bins = s->bins};
    if (s->stripe_columns && summary->traits.sorted && a->nnz > 0) {
        s->stripe_columns = xs_max(s->stripe_columns, xs_ceil_div(a->cols, most_stripes));
        summary->stripes = xs_ceil_div(a->cols, s->stripe_columns);
    }
    if (a->cols / 16 > a->nnz) /* The search keeps a few words for each column. */
        s->reorder = false;
    if (summary->stripes == 1)
        s->stripe_columns = 0;
    else
        s->reorder = false;
    if (s->stripe_columns || s->reorder)
        s->windows = XS_NOWHERE;
}

static void cut(struct planner *p)
{
    const struct xs_rows *a = &p->a.rows;
    struct xs_spmm_summary *summary = &p->plan.summary;
    /* The buffer was sized for the view's entries, of which some may be padding. */
    int64_t work = xs_max(xs_chunk_work(a->rows, p->product->a.nnz),
                          (int64_t)(CHUNK_CYCLES / p->costs.entry_in_row));
    if (summary->stripes > 1) /* A row in stripes is never split. */
        work = xs_max(xs_max(work, summary->traits.longest_row),
                      (a->nnz / a->rows + 4) * xs_min(STRIPED_CHUNK_ROWS, xs_ceil_div(a->rows, 2)));
    summary->counts = xs_cut(a, work, p->plan.chunks, p->plan.split_rows);

    for (int64_t i = 0; p->a.original && i < summary->counts.split_rows; i++)
        p->plan.split_rows[i].row = p->a.original[p->plan.split_rows[i].row];
}

static void fill_chunk(void *context, int64_t index, int worker)
{
    const struct planner *p = context;
    const struct xs_spmm_plan *plan = &p->plan;
    const struct xs_chunk *chunk = &plan->chunks[index];
    struct xs_chunk_form form = {0};

    if (plan->summary.strategy.windows)
        form.windows = xs_fill_windows(&p->a.rows, plan, index, &p->costs,
                                       p->scratch + worker * xs_fill_scratch_bytes(plan));
    if (!form.windows)
        form.binned = xs_fill_rows(&p->a, plan, index, &p->costs);
    plan->forms[index] = form;
    if (plan->packed) {
        const struct xs_sparse *a = &p->product->a;
        const struct xs_gather_source values = {a->values, a->nnz, xs_size_of(a->type), false};
        xs_gather_values(&values, xs_indices_from(plan->source, chunk->entry_lo), chunk->entries,
                         xs_at(plan->packed, chunk->entry_lo * values.value_size));
    }
}

static xishu_status fill(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    const int threads = xs_threads_for(p->product->threads, 4 * (double)p->a.rows.nnz);
    p->scratch =
        xs_alloc(xs_min(threads, summary->counts.chunks), (size_t)xs_fill_scratch_bytes(&p->plan));
    if (!p->scratch)
        return XISHU_ERROR_MEMORY;
    const xishu_status status = xs_cancellable_for(threads, summary->counts.chunks, fill_chunk, p);
    xs_free(p->scratch);
    XS_TRY(status);

    for (int64_t i = 0; i < summary->counts.chunks; i++) {
        summary->windowed_entries += p->plan.forms[i].windows ? p->plan.chunks[i].entries : 0;
        summary->binned_entries += p->plan.forms[i].binned ? p->plan.chunks[i].entries : 0;
    }
    return XISHU_OK;
}

static xishu_status choose(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    XS_TRY(xs_measure(&p->a.rows, xs_room_for_b(p->product), &summary->traits));
    xs_choose_strategy(p->product, summary);
    keep_what_is_possible(p);
    return summary->strategy.reorder ? try_reordering(p) : XISHU_OK;
}

static xishu_status make_plan(struct planner *p, bool one_use)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    summary->values_in_place = !p->a.rows.source.data;
    if (one_use)
        summary->traits = xs_guess_traits(&p->a.rows, xs_room_for_b(p->product));
    else
        XS_TRY(choose(p));
    p->costs = xs_costs_of(p->product, &summary->traits);
    cut(p);
    return fill(p);
}

xishu_status xs_plan_spmm(const struct xs_spmm_product *product, const struct xs_plan *plan)
{
    struct planner p = {.product = product, .plan = xs_begin_spmm_plan(&product->a, plan)};
    XS_TRY(xs_rows_of(&product->a, &p.a.rows));
    const xishu_status status = make_plan(&p, plan->life == XS_ONE_USE);
    *(struct xs_spmm_summary *)plan->memory = p.plan.summary;
    xs_rows_free(&p.a.rows);
    return status;
}
