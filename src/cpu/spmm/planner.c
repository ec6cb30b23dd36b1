#include "cpu/spmm/execute.h"

#include <stdatomic.h>
#include <string.h>

#include "cpu/common/locality.h"
#include "cpu/spmm/fill.h"
#include "cpu/spmm/model.h"
#include "runtime/threads/cancel.h"

enum {
    CHUNK_CYCLES = 3000,      /* Hides the cost of starting a chunk, at any width. */
    SLICED_CHUNK_ROWS = 64,   /* Few are then left over, and neighbours are about equally long. */
    SLICED_CHUNKS = 16,       /* But threads need this many. */
    STRIPED_CHUNK_ROWS = 128, /* Enough that a stripe's slices have rows of equal length. */
};

struct planner {
    const struct xs_spmm_product *product;
    struct xs_ordered_rows a;
    struct xs_spmm_plan plan;
    struct xs_costs costs;
    atomic_bool found; /* What a search of the rows was for. */
};

static xishu_status try_reordering(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    struct xs_ordered_rows reordered;
    const struct xs_reordering_goal goal = xs_goal_of_reordering(p->product, &summary->traits);
    XS_TRY(xs_reorder(&p->a.rows, &goal, p->product->threads, &summary->traits.reordered_l2_misses,
                      &reordered));
    summary->strategy.reorder = reordered.original;
    if (summary->strategy.reorder) {
        xs_rows_free(&p->a.rows);
        p->a.rows = reordered.rows;
        p->a.original = reordered.original;
    }
    return XISHU_OK;
}

static void seek_unsorted(void *context, int64_t lo, int64_t hi, int worker)
{
    struct planner *p = context;
    const struct xs_rows a = p->a.rows;
    bool falls = false;
    (void)worker;
    for (int64_t i = lo; i < hi; i++)
        for (int64_t e = xs_index(a.offsets, i) + 1, end = xs_index(a.offsets, i + 1); e < end; e++)
            falls |= xs_stored_index(a.columns, e) < xs_stored_index(a.columns, e - 1);
    if (falls)
        p->found = true;
}

static void seek_unequal_values(void *context, int64_t lo, int64_t hi, int worker)
{
    struct planner *p = context;
    const struct xs_rows a = p->a.rows;
    const int64_t size = p->a.value_size;
    (void)worker;
    for (int64_t i = lo; i < hi && !p->found; i++) {
        const int64_t first = xs_index(a.offsets, i), end = xs_index(a.offsets, i + 1);
        /* Values that lie together are all equal if they equal themselves one place on. */
        const int64_t step = p->plan.summary.values_in_place ? end - first - 1 : 1;
        for (int64_t e = first; e + 1 < end; e += step)
            if (memcmp(xs_at(p->a.values, xs_source_of(&a, e) * size),
                       xs_at(p->a.values, xs_source_of(&a, e + 1) * size),
                       (size_t)(step * size)) != 0) {
                p->found = true;
                return;
            }
    }
}

static bool some_row(struct planner *p, xs_range_task *seek)
{
    const struct xs_rows *a = &p->a.rows;
    p->found = false;
    xs_parallel_ranges(p->product->threads, a->rows, 1 + (double)a->nnz / (double)(a->rows + 1),
                       seek, p);
    return p->found;
}

/* Drops what this matrix cannot have, whether the model or a test asked for it. */
static void keep_what_is_possible(struct planner *p)
{
    const struct xs_rows *a = &p->a.rows;
    struct xs_spmm_summary *summary = &p->plan.summary;
    struct xs_strategy *s = &summary->strategy;
    const int64_t most_stripes = xs_plan_most_stripes(&p->product->a);

    if (a->cols >= INT32_MAX || p->product->compensated)
        *s = (struct xs_strategy){0};
    if (a->rows > INT32_MAX / 2 || p->product->a.nnz > INT32_MAX / 2)
        *s = (struct xs_strategy){.slices = s->slices};
    /* Stripes split no row, and take its entries in the order of their columns. */
    if (s->stripe_columns && a->nnz > 0 &&
        summary->traits.longest_row <= xs_longest_unsplit(&p->product->a) &&
        !some_row(p, seek_unsorted)) {
        s->stripe_columns = xs_max(s->stripe_columns, xs_ceil_div(a->cols, most_stripes));
        summary->stripes = xs_ceil_div(a->cols, s->stripe_columns);
    }
    if (a->cols / 16 > a->nnz || a->nnz == 0) /* The search keeps a few words for each column. */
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
    if (summary->stripes > 1)
        work = xs_max(work,
                      (a->nnz / a->rows + 4) * xs_min(STRIPED_CHUNK_ROWS, xs_ceil_div(a->rows, 2)));
    else if (summary->strategy.slices && !summary->strategy.windows && a->rows > 0)
        work = xs_max(work, xs_min(a->nnz / a->rows * SLICED_CHUNK_ROWS, a->nnz / SLICED_CHUNKS));
    summary->counts = xs_cut(&p->product->a, a, xs_min(work, XS_MOST_CHUNK_WORK), p->plan.chunks,
                             p->plan.split_rows);

    for (int64_t i = 0; p->a.original && i < summary->counts.split_rows; i++)
        p->plan.split_rows[i].row = p->a.original[p->plan.split_rows[i].row];
}

static void fill_chunk(void *context, int64_t index, int worker)
{
    const struct planner *p = context;
    const struct xs_spmm_plan *plan = &p->plan;
    struct xs_chunk_form form = {0};
    (void)worker;
    if (plan->summary.strategy.windows)
        form.window_columns = xs_fill_windows(&p->a, plan, index, &p->costs);
    if (!form.window_columns)
        form.sliced = xs_fill_rows(&p->a, plan, index);
    plan->forms[index] = form;
}

static xishu_status fill(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    XS_TRY(xs_cancellable_for(xs_threads_for(p->product->threads, 4 * (double)p->a.rows.nnz),
                              summary->counts.chunks, fill_chunk, p));
    for (int64_t i = 0; i < summary->counts.chunks; i++) {
        const int64_t entries = p->plan.chunks[i].entries;
        summary->windowed_entries += p->plan.forms[i].window_columns ? entries : 0;
        summary->sliced_entries += p->plan.forms[i].sliced ? entries : 0;
    }
    return XISHU_OK;
}

/* As in an adjacency matrix, or one whose rows are scaled to take a mean. */
static bool has_one_value_a_row(struct planner *p)
{
    const struct xs_spmm_summary *summary = &p->plan.summary;
    return summary->stripes == 1 && !summary->strategy.windows &&
           p->a.rows.rows + summary->counts.chunks < p->a.rows.nnz &&
           !some_row(p, seek_unequal_values);
}

static xishu_status choose(struct planner *p)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    XS_TRY(xs_measure(&p->a.rows, xs_room_for_b(p->product), &summary->traits));
    xs_choose_strategy(p->product, summary);
    keep_what_is_possible(p);
    return summary->strategy.reorder ? try_reordering(p) : XISHU_OK;
}

static xishu_status make_plan(struct planner *p, const struct xs_plan *stored)
{
    struct xs_spmm_summary *summary = &p->plan.summary;
    summary->values_in_place = !p->a.rows.source.data;
    summary->row_bytes = xs_bytes_of_b_row(p->product);
    if (stored->life == XS_ONE_USE)
        summary->traits = xs_guess_traits(&p->a.rows, xs_room_for_b(p->product));
    else
        XS_TRY(choose(p));
    p->costs = xs_costs_of(p->product, &summary->traits);
    cut(p);
    summary->one_value = stored->has_values && has_one_value_a_row(p);
    xs_place_spmm_plan(&p->product->a, stored, &p->plan);
    return fill(p);
}

xishu_status xs_plan_spmm(const struct xs_spmm_product *product, const struct xs_plan *plan)
{
    struct planner p = {
        .product = product,
        .a = {.values = product->a.values, .value_size = xs_size_of(product->a.type)},
        .plan = xs_begin_spmm_plan(&product->a, plan)};
    XS_TRY(xs_rows_on_threads(&product->a, product->threads, &p.a.rows));
    const xishu_status status = make_plan(&p, plan);
    *(struct xs_spmm_summary *)plan->memory = p.plan.summary;
    xs_rows_free(&p.a.rows);
    return status;
}
