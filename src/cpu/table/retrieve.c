/* The operators that copy rows out: by index, or all of them. */
#include "cpu/table/gradient.h"
#include "cpu/table/table.h"
#include "formats/indices.h"
#include "runtime/threads/cancel.h"

struct expansion {
    const struct xs_table_call *call;
    const struct xs_table_row *rows;
    xishu_dense out;
    bool streaming;
};

static xishu_status start_expansion(struct xs_table_call *call, const xishu_dense *out,
                                    struct expansion *x)
{
    x->call = call;
    XS_TRY(xs_table_stage(call, XS_WRITTEN, out, &x->out));
    /* Streaming pays for an output that would not stay cached, and only for whole lines. */
    const int64_t size = call->t.value_size, row_bytes = out->cols * size;
    const bool whole_lines = ((int64_t)(uintptr_t)x->out.data | row_bytes) % XS_CACHE_LINE == 0 &&
                             x->out.row_stride % (XS_CACHE_LINE / size) == 0;
    x->streaming = (double)out->rows * (double)row_bytes >= (double)xs_cpu()->l3_bytes / 2 &&
                   (whole_lines || row_bytes >= 1024);
    return XISHU_OK;
}

static void expand(const struct expansion *x, const struct xs_table_row *rows, int64_t first,
                   int64_t count)
{
    xs_table_expand(x->call, rows, count, xs_row_of(&x->out, first), x->out.row_stride,
                    x->streaming);
}

static void expand_queries(void *context, int64_t lo, int64_t hi, int worker)
{
    const struct expansion *x = context;
    (void)worker;
    expand(x, x->rows + lo, lo, hi - lo);
}

xishu_status xs_table_retrieve(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct expansion x;
    struct xs_table_row *rows;
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    XS_TRY(start_expansion(call, job->out, &x));
    x.rows = rows;
    xs_cancellable_ranges(call->threads, job->out->rows, xs_table_row_cycles(call), expand_queries,
                          &x);
    return XISHU_OK;
}

static void expand_all(void *context, int64_t lo, int64_t hi, int worker)
{
    enum { BATCH = 256 };
    const struct expansion *x = context;
    int64_t ids[BATCH];
    struct xs_table_row rows[BATCH];
    (void)worker;
    for (; lo < hi; lo += BATCH) {
        const int64_t count = xs_min(hi - lo, BATCH);
        for (int64_t i = 0; i < count; i++)
            ids[i] = lo + i;
        if (x->call->index->locate(&x->call->t, ids, count, rows))
            expand(x, rows, lo, count);
    }
}

xishu_status xs_table_decompress(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct expansion x;
    XS_TRY(xs_table_check_index(&call->t));
    XS_TRY(start_expansion(call, job->out, &x));
    if (job->out->cols > 0)
        xs_cancellable_ranges(call->threads, job->out->rows, xs_table_row_cycles(call), expand_all,
                              &x);
    return XISHU_OK;
}

static void set_integer(const xishu_dense *d, int64_t i, int64_t j, int64_t x)
{
    xs_set_index(xs_dense_at(d, i, j), d->type == ACL_INT64, 0, x);
}

xishu_status xs_table_stored_rows(struct xs_table_call *call, const struct xs_table_job *job)
{
    int64_t *ids;
    XS_TRY(xs_table_stored_ids(call, &ids));
    for (int64_t i = 0; i < job->indices->rows; i++) {
        set_integer(job->indices, i, 0, ids[i] / call->t.rows);
        set_integer(job->indices, i, job->indices->cols - 1, ids[i] % call->t.rows);
    }
    return XISHU_OK;
}

/* Row q gains grad_out[row_numbers[q]]. */
static xishu_status pass_back(struct xs_table_call *call, const struct xs_table_row *rows,
                              int64_t count, const int64_t *row_numbers,
                              const xishu_dense *grad_out, xishu_block_gradient *grad_stored)
{
    struct xs_gradient_sum x = {
        .terms = {{.row_numbers = row_numbers}}, .term_count = 1, .gradient = grad_stored};
    if (!grad_stored)
        return XISHU_OK;
    XS_TRY(xs_table_stage(call, XS_READ, grad_out, &x.terms[0].matrix));
    XS_TRY(xs_prepare_gradient(call, rows, count, &x));
    xs_write_gradient(&x);
    return XISHU_OK;
}

xishu_status xs_table_retrieve_backward(struct xs_table_call *call, const struct xs_table_job *job)
{
    struct xs_table_row *rows;
    XS_TRY(xs_table_locate(call, job->indices, &rows));
    return pass_back(call, rows, job->indices->rows, NULL, job->out, job->grad_stored);
}

xishu_status xs_table_decompress_backward(struct xs_table_call *call,
                                          const struct xs_table_job *job)
{
    const int64_t count = xs_stored_row_count(&call->t);
    struct xs_table_row *rows;
    int64_t *ids;
    XS_TRY(xs_table_stored_ids(call, &ids));
    XS_TABLE_TAKE(call, rows, count);
    call->index->locate(&call->t, ids, count, rows);
    return pass_back(call, rows, count, ids, job->out, job->grad_stored);
}
