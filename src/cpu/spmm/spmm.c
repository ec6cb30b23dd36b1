/* The one SpMM driver. It chooses the kernels for a job, takes batches and heads apart, and deals
 * with the products that have nothing to multiply. */
#include "cpu/common/row_plan.h"
#include "cpu/spmm/execute.h"
#include "cpu/spmm/model.h"
#include "cpu/spmm/reduce.h"

/* A plain sum of real values that all heads share has tuned kernels: for blocks, which need no
 * plan, and for chunks of rows. */
enum kernels { GENERAL, BLOCKS, CHUNKS };

static enum kernels kernels_for(const struct xs_spmm_job *j)
{
    const xishu_dense *values = &j->values;
    if (j->reduction != XISHU_REDUCE_SUM || xs_types[values->type].kind == XS_COMPLEX ||
        (values->cols != 1 && values->col_stride != 0) || values->row_stride != 1)
        return GENERAL;
    return !j->compensated && xs_bsr_spmm_takes(&j->a) ? BLOCKS : CHUNKS;
}

static bool has_narrow_values(const struct xs_spmm_job *j)
{
    return j->values.type != j->b.first.type;
}

/* Whether it can do without a plan, though A is not stored by rows. */
static bool can_go_direct(const struct xs_spmm_job *j)
{
    if (!xs_spmm_direct_takes(&j->a) || j->compensated || kernels_for(j) == BLOCKS)
        return false;
    return kernels_for(j) == CHUNKS ||
           (j->reduction == XISHU_REDUCE_SUM && j->values.row_stride == 1 && j->c.count == 1 &&
            !j->conjugate_b);
}

static bool writes_nothing(const struct xs_spmm_job *j)
{
    return j->step == XS_GRADIENT_OF_VALUES ? xs_dense_is_empty(&j->values)
                                            : xs_stack_is_empty(&j->c);
}

/* ---- Members ---- */

static bool lie_side_by_side(const xishu_stack *s)
{
    return s->stride == s->first.cols && s->first.col_stride == 1;
}

/* The general kernels take all heads at once, and to the others some are one wide matrix. */
static int64_t products_in(const struct xs_spmm_job *j)
{
    if (j->c.count <= 1 || xs_sparse_members(&j->a) > 1)
        return j->c.count;
    const bool join = lie_side_by_side(&j->b) && lie_side_by_side(&j->c) && !j->has_addend;
    return join || kernels_for(j) == GENERAL ? 1 : j->c.count;
}

static void find_product(const struct xs_spmm_job *j, int64_t i, struct xs_spmm_product *p)
{
    p->a = j->a;
    p->b = j->b.first;
    p->c = j->c.first;
    if (i > 0) {
        p->a = xs_sparse_member(&j->a, i);
        p->b = xs_stack_member(&j->b, i);
        p->c = xs_stack_member(&j->c, i);
    } else if (j->c.count > 1 && products_in(j) == 1) {
        p->b.cols = p->c.cols *= j->c.count;
    }
    p->epilogue = xs_spmm_epilogue(j, i, &p->c);
    p->a.type = p->b.type;
    p->narrow_values = has_narrow_values(j);
    p->conjugate = j->conjugate_a;
    p->fused = xs_is_fused(j);
    p->compensated = j->compensated;
    p->rehearsal = j->rehearsal;
    p->threads = j->threads;
}

/* ---- Plans ---- */

/* Products of one kind are served well by one plan: that of the product to which this changes the
 * one given. Returns the kind, a small number. */
static int make_typical(struct xs_spmm_product *product)
{
    static const struct {
        int64_t up_to, width;
    } kinds[] = {{15, 8}, {63, 32}, {383, 128}, {INT64_MAX, 512}};
    const bool direct =
        xs_dense_has_contiguous_rows(&product->b) && xs_dense_has_contiguous_rows(&product->c);
    int kind = 0;
    while (product->b.cols > kinds[kind].up_to)
        kind++;

    /* Wide rows that are not whole cache lines cannot be streamed, which the plan must know. */
    const bool ragged =
        direct && kind >= 2 && product->c.cols * xs_size_of(product->c.type) % XS_CACHE_LINE;
    const int64_t width = kinds[kind].width - (ragged ? 4 : 0);
    product->b =
        (direct ? xishu_row_major : xishu_col_major)(NULL, product->b.type, product->b.rows, width);
    product->c =
        (direct ? xishu_row_major : xishu_col_major)(NULL, product->c.type, product->c.rows, width);
    return 3 * kind + direct + ragged;
}

static bool supports(const struct xs_job *job)
{
    const aclDataType type = job->spmm.values.type;
    return kernels_for(&job->spmm) == GENERAL ? xs_reduce_supports(type)
                                              : xs_spmm_tables[XS_ISA_PORTABLE][type] != NULL;
}

static int64_t plan_bytes(const struct xs_job *job)
{
    const struct xs_spmm_job *j = &job->spmm;
    return kernels_for(j) == GENERAL ? xs_reduce_plan_bytes(j) : xs_spmm_plan_bytes(&j->a);
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_spmm_product product;
    switch (kernels_for(&job->spmm)) {
    case GENERAL:
        return xs_reduce_prepare(&job->spmm, plan);
    case BLOCKS:
        *(struct xs_spmm_summary *)plan->memory = (struct xs_spmm_summary){0};
        return XISHU_OK;
    default:
        find_product(&job->spmm, 0, &product);
        if (plan->life == XS_KEPT)
            make_typical(&product);
        return xs_plan_spmm(&product, plan);
    }
}

static struct xs_plan_kind plan_kind(const struct xs_job *job)
{
    const struct xs_spmm_job *j = &job->spmm;
    struct xs_spmm_product product;
    if (writes_nothing(j) || kernels_for(j) == BLOCKS || has_narrow_values(j))
        return (struct xs_plan_kind){0};
    if (kernels_for(j) == GENERAL)
        return xs_reduce_plan_kind(j);
    find_product(j, 0, &product);
    const uint64_t variant = (uint64_t)make_typical(&product);
    return (struct xs_plan_kind){xs_plan_key(XS_SPMM_PLAN, &j->a, j->a.type), true, variant,
                                 xs_price_of_plan(&product)};
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmm_job *j = &job->spmm;
    const enum kernels kernels = kernels_for(j);
    if (kernels == BLOCKS || writes_nothing(j) || (!plan->memory && can_go_direct(j)))
        return true;
    if (kernels == GENERAL)
        return plan->memory || !xs_reduce_plan_kind(j).key;
    /* Cutting in place may allocate, which must not fail once something is written. */
    if (!plan->memory)
        return xs_is_stored_by_rows(&j->a) && products_in(j) == 1 && !j->rehearsal;

    for (int64_t i = 0; i < xs_sparse_members(&j->a); i++) {
        const struct xs_spmm_summary *summary = xs_member_plan(*plan, i).memory;
        ASSUME(summary);
        /* A plan for blocks is empty. Compensation follows whole rows, which windows, slices and
         * stripes do not keep. */
        if (summary->stripes == 0 ||
            (j->compensated &&
             (summary->windowed_entries || summary->sliced_entries || summary->stripes > 1)))
            return false;
    }
    return true;
}

static double regret(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmm_job *j = &job->spmm;
    struct xs_spmm_product product;
    find_product(j, 0, &product);
    const double for_one_use =
        can_run(job, plan) ? 0 : XS_SPMM_PLANNING_CYCLES + xs_regrouping_cycles(&j->a);
    return xs_regret_of(&product, plan->memory) * (double)products_in(j) +
           for_one_use * (double)(j->a.nnz + j->a.rows + 1);
}

static int64_t bytes_used(const struct xs_job *job, const struct xs_plan *plan)
{
    return kernels_for(&job->spmm) == CHUNKS
               ? ((const struct xs_spmm_summary *)plan->memory)->places.end
               : plan->member_bytes;
}

/* ---- Running ---- */

static xishu_status multiply(const struct xs_spmm_job *j, const struct xs_plan *plans, int64_t i,
                             bool rehearsal)
{
    const struct xs_plan stored = xs_member_plan(*plans, xs_sparse_members(&j->a) > 1 ? i : 0);
    const bool direct = !stored.memory && can_go_direct(j);
    const enum kernels kernels = kernels_for(j);
    struct xs_spmm_product p;
    struct xs_spmm_plan plan;
    find_product(j, i, &p);
    p.rehearsal = rehearsal;
    if (direct && p.a.nnz > 0)
        return xs_spmm_direct(&p);
    if (kernels == GENERAL && !direct) {
        struct xs_spmm_job member = *j;
        member.rehearsal = rehearsal;
        if (products_in(j) > 1) {
            member.a = p.a;
            member.values = xs_values_of(&p.a);
            member.b = xishu_single(p.b);
            member.c = xishu_single(p.c);
            if (j->has_addend && j->addend.count > 1)
                member.addend = xishu_single(xs_stack_member(&j->addend, i));
        }
        return xs_reduce(&member, &stored);
    }
    if (kernels == BLOCKS)
        return xs_bsr_spmm(&p);

    if (stored.memory)
        xs_open_spmm_plan(&p.a, &stored, &plan);
    if (stored.memory ? plan.summary.traits.entries > 0 : p.a.nnz > 0)
        return xs_spmm_execute(&p, stored.memory ? &plan : NULL);
    if (!rehearsal)
        xs_finish(&p.epilogue, (struct xs_region){0, 0, p.c.rows, p.c.cols}, NULL, 0);
    return XISHU_OK;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmm_job *j = &job->spmm;
    if (writes_nothing(j))
        return XISHU_OK;
    if (xs_scalar_equals(&j->scaling.alpha, j->b.first.type, 0)) {
        for (int64_t i = 0; i < j->c.count && !j->rehearsal; i++) {
            const xishu_dense c = xs_stack_member(&j->c, i);
            const struct xs_epilogue epilogue = xs_spmm_epilogue(j, i, &c);
            xs_finish(&epilogue, (struct xs_region){0, 0, c.rows, c.cols}, NULL, 0);
        }
        return XISHU_OK;
    }

    /* Each pattern is rehearsed first, so that memory cannot run out once some of C is written. */
    for (int64_t i = 1; i < xs_sparse_members(&j->a); i++)
        XS_TRY(multiply(j, plan, i, true));
    for (int64_t i = 0; i < products_in(j); i++)
        XS_TRY(multiply(j, plan, i, j->rehearsal));
    return XISHU_OK;
}

static size_t explain(const struct xs_job *job, const struct xs_plan *stored, char *text,
                      size_t size)
{
    const bool planned =
        stored->life == XS_KEPT && stored->memory && kernels_for(&job->spmm) == CHUNKS;
    struct xs_spmm_product product;
    struct xs_spmm_plan plan;
    find_product(&job->spmm, 0, &product);
    if (planned)
        xs_open_spmm_plan(&product.a, stored, &plan);
    return xs_spmm_explain(&product, planned ? &plan : NULL, text, size);
}

const struct xs_operator_table xs_cpu_spmm = {supports, plan_bytes, prepare, plan_kind, can_run,
                                              run,      explain,    regret,  bytes_used};
