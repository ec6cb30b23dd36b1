#include "cpu/sddmm/sddmm.h"

#include "cpu/common/cuts.h"
#include "cpu/common/row_plan.h"
#include "cpu/common/scalars.h"
#include "cpu/common/staging.h"
#include "runtime/memory.h"
#include "runtime/parallel.h"

struct work {
    const struct xs_sddmm_kernels *kernels;
    struct xs_sddmm_operands operands;
    int64_t value_size;
};

/* Lists are ordered for a size of row, so a matrix keeps one plan for each factor of four. */
static int size_class(int64_t row_bytes)
{
    int class = 0;
    while (class < 3 && row_bytes > 128 << 2 * class)
        class ++;
    return class;
}

xishu_status xs_kept_sampling(const xishu_matrix *matrix, const xishu_stack *x, int threads,
                              struct xs_sampling *out)
{
    static const char owner;
    *out = (struct xs_sampling){.transposed = xs_samples_transpose(&matrix->view)};
    XS_TRY(xs_kept_rows(matrix, out->transposed, &out->rows));
    if (matrix->no_plans || !xs_can_list(&out->rows))
        return XISHU_OK;

    const int class = size_class(x->first.cols * xs_size_of(x->first.type));
    const struct xs_cache_key key = {&owner,
                                     2 * class + (matrix->view.transposed != out->transposed)};
    out->lists = xs_plan_cache_find(&matrix->pattern->plans, key);
    if (out->lists)
        return XISHU_OK;
    struct xs_sddmm_lists *lists = xs_alloc(xs_sddmm_lists_bytes(out->rows.rows, out->rows.nnz), 1);
    const xishu_status status =
        lists ? xs_sddmm_write_lists(&out->rows, 128 << 2 * class, threads, lists)
              : XISHU_ERROR_MEMORY;
    if (status != XISHU_OK) {
        xs_free(lists);
        return status;
    }
    out->lists = xs_plan_cache_add(&matrix->pattern->plans, key, lists);
    return out->lists ? XISHU_OK : XISHU_ERROR_MEMORY;
}

static void run_list(const void *context, const struct xs_sddmm_list *list)
{
    const struct work *work = context;
    for (int64_t head = 0; head < work->operands.heads; head++)
        work->kernels->list(list, &work->operands, head);
}

static void run_heads(const void *context, const struct xs_row_range *range)
{
    const struct work *work = context;
    work->kernels->heads(range, &work->operands);
}

/* For a pattern that no list can hold: each entry in turn is column 0 of a y that starts later. */
static void run_wide_columns(const void *context, const struct xs_row_range *range)
{
    static const struct xs_single first[XS_QUAD];
    const struct work *work = context;
    const struct xs_features y = work->operands.y;
    struct work moved = *work;
    for (int64_t i = range->lo; i < range->hi; i++)
        for (int64_t p = xs_index(range->offsets, i); p < xs_index(range->offsets, i + 1); p++) {
            moved.operands.y.data =
                xs_at(y.data, xs_index(range->columns, p) * y.row_stride * work->value_size);
            run_list(&moved,
                     &(struct xs_sddmm_list){.row_lo = i,
                                             .position_lo = xs_position_of(range->source, p),
                                             .single_count = XS_QUAD,
                                             .singles = first});
        }
}

void xs_sddmm(const struct xs_sampling *at, const struct xs_sddmm_product *product, int threads)
{
    const xishu_dense *out = &product->out;
    const int64_t width = product->x.first.cols, size = xs_size_of(out->type);
    const int64_t sum_bytes = width * xs_size_of(xs_types[out->type].sum);
    const bool swap = at->transposed;
    const struct work work = {
        .kernels = xs_sddmm_tables[xs_isa_for_rows(sum_bytes)][out->type],
        .operands = {.width = width,
                     .heads = out->cols,
                     .x = xs_features_of(swap ? &product->y : &product->x),
                     .y = xs_features_of(swap ? &product->x : &product->y),
                     .out = {out->data, out->row_stride, out->col_stride},
                     .scaling = product->scaling,
                     .conjugate_x = swap ? product->conjugate_y : product->conjugate_x,
                     .conjugate_y = swap ? product->conjugate_x : product->conjugate_y},
        .value_size = size,
    };
    const double bytes = (double)sum_bytes * (double)out->cols;
    if (at->rows.nnz == 0 || out->cols == 0)
        return;

    /* Several narrow heads share cache lines, so an entry does them all at once. */
    if (out->cols >= XS_QUAD && out->col_stride == 1 && sum_bytes <= XS_CACHE_LINE &&
        xs_scalar_equals(&product->scaling.beta, out->type, 0))
        xs_for_row_ranges(&at->rows, bytes, threads, run_heads, &work);
    else if (!xs_can_list(&at->rows))
        xs_for_row_ranges(&at->rows, bytes, threads, run_wide_columns, &work);
    else
        xs_for_each_list(&at->rows, at->lists, width * size,
                         xs_threads_for(threads, (double)at->rows.nnz * (2 + bytes / 48)), run_list,
                         &work);
}
