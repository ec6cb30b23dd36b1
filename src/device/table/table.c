/* Retrieval from a CSR-Block table, alone or into a dense layer. All rows are found, and so all
 * indices checked, before anything is written. */
#include "device/gemm/gemm.h"
#include "device/operators.h"
#include "device/table/arguments.h"
#include "formats/table/queries.h"
#include "runtime/memory.h"

extern const struct xs_kernel_source xs_locate_source, xs_retrieve_source, xs_thin_rows_source;

enum { WORD = sizeof(uint64_t), WIDEST_TEAM_SHIFT = 5 };

const char *xs_device_lacks_table(const struct xs_job *job)
{
    const struct xs_table_job *j = &job->table;
    if (j->backward || (j->step != XS_RETRIEVE && j->step != XS_RETRIEVE_MM))
        return "CSR-Block's operators other than retrieve and retrieve_mm";
    if (j->t.quantized)
        return "int8 tables";
    if ((uintptr_t)j->tensor->meta % WORD != 0)
        return "tables whose meta is not aligned to 8 bytes";
    return j->step == XS_RETRIEVE_MM && j->type == ACL_DOUBLE ? "retrieve_mm in fp64" : NULL;
}

static xishu_dense dense_rows_of(const struct xs_table_job *j)
{
    return (xishu_dense){j->tensor->dense.data,
                         j->type,
                         j->t.dense_rows,
                         j->t.width,
                         j->t.row_pitch / j->t.value_size,
                         1};
}

static struct xs_table_arguments arguments_of(const struct xs_table_job *j)
{
    const struct xs_table_view *t = &j->t;
    const xishu_dense dense = dense_rows_of(j), *indices = j->indices;
    const int64_t lanes = 16 / t->value_size;
    const bool aligned = xs_has_aligned_rows(&dense, lanes) && xs_has_aligned_rows(j->out, lanes);
    return (struct xs_table_arguments){
        .queries = indices->rows,
        .index_cols = indices->cols,
        .index_is_wide = indices->type == ACL_INT64,
        .index_row_stride = indices->row_stride,
        .index_col_stride = indices->col_stride,
        .batch = t->batch,
        .rows = t->rows,
        .width = t->width,
        .dense_rows = t->dense_rows,
        .scattered_rows = t->scattered_rows,
        .scattered_values = t->scattered_values,
        .pages = (int64_t)t->pages,
        .buckets = (int64_t)t->buckets,
        .first_key = (int64_t)t->first_key,
        .shift = (int64_t)t->shift,
        .bin_count = (int64_t)t->bin_count,
        .bins = (t->bins - t->directory) / WORD,
        .keys = (t->keys - t->directory) / WORD,
        .records = (t->records - t->directory) / WORD,
        .offsets = (t->offsets - t->directory) / WORD,
        .columns = (t->columns - t->directory) / WORD,
        .dense_row_stride = dense.row_stride,
        .value_size = t->value_size,
        .out_row_stride = j->out->row_stride,
        .out_col_stride = j->out->col_stride,
        .team_shift = xs_team_shift(aligned ? t->width / lanes : t->width, WIDEST_TEAM_SHIFT),
        .aligned_width = aligned ? t->width / lanes * lanes : 0};
}

static xishu_status name_outside(const struct xs_table_job *j)
{
    const struct xs_span span = xs_dense_span(j->indices, "indices");
    const void *copy;
    xishu_status status = xs_fetch(span, &copy);
    if (status == XISHU_OK) {
        xishu_dense indices = *j->indices;
        indices.data = xs_at(copy, (int64_t)((uintptr_t)indices.data - span.lo));
        status = xs_table_name_first_outside(&j->t, &indices);
    }
    xs_free(copy);
    return status;
}

static int64_t groups_for(int64_t items)
{
    return xs_ceil_div(items, XS_TABLE_ITEMS);
}

/* Leaves a struct xs_found_row for each query in the queue's scratch. */
static xishu_status locate(struct xs_queue *queue, const struct xs_table_job *j,
                           struct xs_place *rows)
{
    const struct xs_table_arguments t = arguments_of(j);
    struct xs_place fault;
    cl_kernel kernel;
    int32_t faults;
    XS_TRY(xs_get_kernel(queue, &xs_locate_source, ACL_FLOAT, 0, &kernel));
    XS_TRY(xs_watch_faults(queue, t.queries * (int64_t)sizeof(struct xs_found_row), &fault));
    *rows = xs_place_after(fault, XS_CACHE_LINE);
    XS_TRY(xs_launch(queue,
                     &(struct xs_launch){kernel,
                                         XS_TABLE_ITEMS,
                                         {groups_for(t.queries), 1},
                                         XS_PASSING(t, xs_input_at(j->indices->data),
                                                    xs_input_at(j->t.directory), *rows, fault)}));
    XS_TRY(xs_read_faults(queue, fault, &faults));
    if (faults & XS_INDEX_IS_OUTSIDE)
        return name_outside(j);
    return faults
               ? XS_FAIL(XISHU_ERROR_PARSE, "meta is damaged: it points outside the stored arrays")
               : XISHU_OK;
}

static xishu_status retrieve(struct xs_queue *queue, const struct xs_table_job *j,
                             struct xs_place rows)
{
    const struct xs_table_arguments t = arguments_of(j);
    cl_kernel kernel;
    XS_TRY(xs_get_kernel(queue, &xs_retrieve_source, ACL_FLOAT, 0, &kernel));
    return xs_launch(queue,
                     &(struct xs_launch){
                         kernel,
                         XS_TABLE_ITEMS,
                         {groups_for(t.queries << t.team_shift), 1},
                         XS_PASSING(t, rows, xs_input_at(j->t.directory), xs_input_at(j->t.dense),
                                    xs_input_at(j->t.scattered), xs_output_at(j->out->data))});
}

static xishu_status multiply(struct xs_queue *queue, const struct xs_table_job *j,
                             struct xs_place rows)
{
    const xishu_dense *weights = j->layer.weights, *bias = j->layer.bias;
    const struct xs_thin_arguments x = {arguments_of(j),
                                        j->type,
                                        weights->cols,
                                        weights->row_stride,
                                        weights->col_stride,
                                        bias != NULL,
                                        bias ? bias->col_stride : 0,
                                        j->layer.activation};
    const struct xs_addmm_job product = {.addend = xishu_single(bias ? *bias : *j->out),
                                         .a = xishu_single(dense_rows_of(j)),
                                         .b = xishu_single(*weights),
                                         .out = xishu_single(*j->out),
                                         .has_addend = bias != NULL,
                                         .alpha = {1},
                                         .beta = {1}};
    cl_kernel kernel;
    XS_TRY(xs_get_kernel(queue, &xs_thin_rows_source, ACL_FLOAT, 0, &kernel));
    if (j->t.dense_rows > 0)
        XS_TRY(xs_device_gemm(queue, &product, j->layer.activation, rows));
    return xs_launch(queue, &(struct xs_launch){kernel,
                                                XS_TABLE_ITEMS,
                                                {groups_for(x.t.queries * x.n), 1},
                                                XS_PASSING(x, rows, xs_input_at(j->t.directory),
                                                           xs_input_at(j->t.scattered),
                                                           xs_input_at(weights->data),
                                                           xs_input_at(bias ? bias->data : NULL),
                                                           xs_output_at(j->out->data))});
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_table_job *j = &job->table;
    struct xs_queue *queue;
    struct xs_place rows;
    (void)plan;
    XS_TRY(xs_open_queue(&queue));
    xishu_status status = locate(queue, j, &rows);
    if (status == XISHU_OK && !xs_dense_is_empty(j->out))
        status = j->step == XS_RETRIEVE ? retrieve(queue, j, rows) : multiply(queue, j, rows);
    return xs_end_work(status);
}

const struct xs_operator_table xs_device_table = {.run = run};
