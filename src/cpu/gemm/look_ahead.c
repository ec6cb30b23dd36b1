#include "cpu/gemm/look_ahead.h"

struct fetch_list {
    const char **pieces;
    int64_t count;
};

static void list_run(struct fetch_list *list, const char *run, int64_t bytes)
{
    const int64_t count =
        xs_min(xs_ceil_div(bytes, XS_GEMM_FETCH_BYTES), XS_GEMM_MAX_FETCHES - list->count);
    const char **pieces = list->pieces + list->count;
    for (int64_t i = 0; i < count; i++)
        pieces[i] = run + i * XS_GEMM_FETCH_BYTES;
    list->count += count;
}

/* Lists parts [from, to) of a region that is cut into `parts`, in the order of memory. */
static void list_window(struct fetch_list *list, struct xs_operand x, struct xs_region w,
                        int64_t from, int64_t to, int64_t parts)
{
    if (!xs_operand_has_contiguous_rows(&x)) {
        x = xs_operand_transposed(x);
        w = xs_region_transposed(w);
    }
    if (!xs_operand_has_contiguous_rows(&x) || w.rows == 0 || w.cols == 0)
        return;
    const struct xs_lines lines = xs_operand_lines(&x, w.i, w.j);
    const int64_t lo = w.rows * from / parts, hi = w.rows * to / parts;
    const int64_t bytes = w.cols * xs_size_of(x.type);
    if (!lines.table && lines.pitch == bytes)
        list_run(list, xs_line(&lines, lo), (hi - lo) * bytes);
    else if (bytes >= XS_GEMM_FETCH_BYTES / 2)
        for (int64_t i = lo; i < hi; i++)
            list_run(list, xs_line(&lines, i), bytes);
}

/* An operand that fits in L2 beside the others is there already, or soon will be. */
static bool is_worth_fetching(const struct xs_gemm_plan *plan, int64_t rows, int64_t cols)
{
    return (double)rows * (double)cols * (double)plan->sum_size > (double)xs_cpu()->l2_bytes / 2;
}

void xs_gemm_look_ahead(const struct xs_gemm_worker *worker, const struct xs_gemm_segment *s,
                        int64_t i, int64_t p, struct xs_gemm_slab *slab)
{
    const struct xs_gemm_plan *plan = worker->plan;
    const struct xs_gemm_product *product = &plan->product;
    struct fetch_list list = {(const char **)(worker->scratch + worker->buffers->fetch), 0};
    const int64_t next_p = xs_min(p + s->kc, s->k_hi), next_depth = xs_min(s->k_hi - next_p, s->kc);
    const struct xs_region t = s->tile;
    const int64_t group = plan->group_rows;
    const int64_t below = xs_clamp(t.rows - i - group, 0, group);
    /* Short rows in one array are a single stream, which the processor follows by itself. */
    const bool one_stream = plan->a_in_place && !product->a.rows &&
                            product->a.row_stride * plan->sum_size <= XS_GEMM_FETCH_BYTES &&
                            product->a.row_stride > 0;
    if (!one_stream && is_worth_fetching(plan, product->m, product->k))
        list_window(&list, product->a,
                    below ? (struct xs_region){t.i + i + group, p, below, next_p - p}
                          : (struct xs_region){t.i, next_p, xs_min(t.rows, group), next_depth},
                    0, 1, 1);
    if (t.rows <= XS_GEMM_FEW_ROWS && is_worth_fetching(plan, product->k, product->n))
        list_window(&list, product->b, (struct xs_region){next_p, t.j, next_depth, t.cols}, i,
                    xs_min(i + group, t.rows), t.rows);
    slab->fetch = list.pieces;
    slab->fetch_count = list.count;
}
