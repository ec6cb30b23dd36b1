#include "cpu/spgemm/product.h"

#include <stdatomic.h>

#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

enum { WORK_PER_TASK = 1 << 14, MAX_TASKS_PER_THREAD = 256 };

/* Some milliseconds, since a call is cancelled only between tasks. */
enum { MOST_WORK_PER_TASK = 1 << 21 };

static struct xs_csr_form form_of(const struct xs_spgemm_run *product, struct xs_labels rows,
                                  struct xs_labels cols, uint64_t conjugating_flag)
{
    const struct xs_spgemm_job *job = product->job;
    return (struct xs_csr_form){rows, cols, product->with_values ? &job->algebra : NULL,
                                (job->flags & conjugating_flag) != 0, job->threads};
}

static bool same_indices(struct xs_indices x, struct xs_indices y)
{
    return x.data == y.data && x.wide == y.wide && x.base == y.base;
}

/* Powers and triangles name one matrix two or three times. It need be readied only once. */
static bool borrow_a(const struct xs_spgemm_run *product, const struct xs_sparse *m,
                     struct xs_csr_form form, struct xs_csr_operand *out)
{
    const struct xs_sparse *a = &product->job->a;
    const bool conjugates = product->job->flags & (XISHU_CONJUGATE_LEFT | XISHU_CONJUGATE_RIGHT);
    if (!xs_is_plain(a) || m->format != a->format || m->rows != a->rows || m->cols != a->cols ||
        m->nnz != a->nnz || !same_indices(m->outer, a->outer) ||
        !same_indices(m->inner, a->inner) || product->rows.of || product->inner.of ||
        product->cols.of || (form.algebra && (m->values != a->values || conjugates)))
        return false;
    *out = (struct xs_csr_operand){.csr = product->a.csr,
                                   .in_stored_order = product->a.in_stored_order};
    return true;
}

xishu_status xs_open_product(const struct xs_spgemm_job *job, bool with_values,
                             struct xs_spgemm_run *out)
{
    const struct xs_sparse b_transposed = xs_sparse_transposed(job->b);
    *out =
        (struct xs_spgemm_run){.job = job, .with_values = with_values, .rows = {job->a.rows, NULL}};
    if (xs_has_idle_rows(&job->a))
        XS_TRY(xs_label_rows(&job->a, true, &out->rows));
    XS_TRY(xs_label_rows(&job->b, xs_has_idle_rows(&job->b), &out->inner));
    XS_TRY(xs_label_rows(&b_transposed, false, &out->cols));

    const struct xs_csr_form a = form_of(out, out->rows, out->inner, XISHU_CONJUGATE_LEFT);
    const struct xs_csr_form mask = {out->rows, out->cols, .threads = job->threads};
    XS_TRY(xs_csr_operand_of(&job->a, &a, &out->a));
    if (!job->has_mask || borrow_a(out, &job->mask, mask, &out->mask))
        return XISHU_OK;
    return xs_csr_operand_of(&job->mask, &mask, &out->mask);
}

xishu_status xs_prepare_b(struct xs_spgemm_run *product, bool transposed)
{
    const struct xs_sparse b = transposed ? xs_sparse_transposed(product->job->b) : product->job->b;
    const struct xs_csr_form form =
        transposed ? form_of(product, product->cols, product->inner, XISHU_CONJUGATE_RIGHT)
                   : form_of(product, product->inner, product->cols, XISHU_CONJUGATE_RIGHT);
    struct xs_csr_operand *out = transposed ? &product->b_transposed : &product->b;
    return borrow_a(product, &b, form, out) ? XISHU_OK : xs_csr_operand_of(&b, &form, out);
}

void xs_close_product(struct xs_spgemm_run *product)
{
    xs_free(product->rows.of);
    xs_free(product->inner.of);
    xs_free(product->cols.of);
    xs_csr_operand_free(&product->a);
    xs_csr_operand_free(&product->mask);
    xs_csr_operand_free(&product->b);
    xs_csr_operand_free(&product->b_transposed);
    xs_row_bitmaps_free(&product->bitmaps);
    xs_free(product->sampled);
    xs_free(product->found);
    xs_free(product->found_in_row);
}

/* ---- Tasks. No row is split, so the cuts may follow the threads without changing a bit. ---- */

static void cut_tasks(struct xs_spgemm_run *product, int64_t work)
{
    product->threads = xs_threads_for(product->job->threads, 2.0 * (double)work);
    const int64_t threads = product->threads;
    const int64_t wanted = xs_clamp(work / WORK_PER_TASK, threads, MAX_TASKS_PER_THREAD * threads);
    const int64_t tasks = xs_max(threads > 1 ? wanted : 1, work / MOST_WORK_PER_TASK);
    product->tasks = xs_min(tasks, product->a.csr.rows);
}

/* Tasks have equal shares of A. Their work varies more, which the parallel loop evens out. */
static int64_t first_row_of(const struct xs_spgemm_run *product, int64_t task)
{
    const int64_t row = xs_csr_share(&product->a.csr, task, product->tasks);
    return product->groups ? xs_min(xs_round_up(row, product->groups->lanes), product->a.csr.rows)
                           : row;
}

static struct xs_range rows_of_task(const struct xs_spgemm_run *product, int64_t task)
{
    return (struct xs_range){first_row_of(product, task), first_row_of(product, task + 1)};
}

struct surveying {
    const struct xs_spgemm_run *product;
    xs_surveyor *measure;
    _Atomic int64_t work, longest_row;
};

static void survey_task(void *context, int64_t task, int worker)
{
    struct surveying *s = context;
    const struct xs_survey part = s->measure(s->product, rows_of_task(s->product, task));
    int64_t longest = s->longest_row;
    (void)worker;
    s->work += part.work;
    while (part.longest_row > longest &&
           !atomic_compare_exchange_weak(&s->longest_row, &longest, part.longest_row))
        continue;
}

void xs_survey(struct xs_spgemm_run *product, xs_surveyor *measure)
{
    struct surveying s = {.product = product, .measure = measure};
    const int64_t size = xs_csr_nnz(&product->a.csr) + product->a.csr.rows;
    cut_tasks(product, size);
    xs_parallel_for(product->threads, product->tasks, survey_task, &s);
    product->work = s.work;
    product->longest_row = s.longest_row;
    cut_tasks(product, product->work + size);
}

struct visiting {
    const struct xs_spgemm_run *product;
    struct xs_accumulator *accumulators;
    xs_row_visitor *visit;
    const void *context;
    atomic_bool failed;
};

static void visit_task(void *context, int64_t task, int worker)
{
    struct visiting *v = context;
    if (!v->visit(v->product, &v->accumulators[worker], rows_of_task(v->product, task), v->context))
        v->failed = true;
}

xishu_status xs_visit_rows(const struct xs_spgemm_run *product, struct xs_accumulator_shape shape,
                           xs_row_visitor *visit, const void *context)
{
    const int64_t workers = xs_min(product->threads, product->tasks);
    struct visiting v = {product, xs_accumulators(&product->job->algebra, shape, workers), visit,
                         context, false};
    if (!v.accumulators)
        return XISHU_ERROR_MEMORY;
    XS_TRY(xs_cancellable_for(product->threads, product->tasks, visit_task, &v));
    if (!v.failed)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "an operand's pattern has changed since it was counted");
}
