/* SpMM, and SpMV as its case of one column. */
#include "device/operators.h"
#include "device/spmm/arguments.h"
#include "device/spmm/plan.h"

extern const struct xs_kernel_source xs_spmm_source, xs_spmv_source, xs_join_rows_source,
    xs_pack_rows_source;

enum { WIDEST_TEAM_SHIFT = 5, ENTRIES_PER_SPMV_ITEM = 4 };

/* c = alpha * a * b + beta * c, for each member of c. */
struct product {
    const struct xs_sparse *a;
    xishu_stack b, c;
    struct xs_scaling scaling;
    bool compensated;
};

/* What all members share. */
struct run {
    struct xs_queue *queue;
    cl_kernel multiply, join, pack;
    bool is_vector;
    int64_t lanes, packets; /* In a packet, and in a row. */
    int64_t items_across;   /* That share a row of B. */
    struct xs_place packed, slots;
    struct xs_spmm_arguments arguments;
};

static const struct xs_sparse *matrix_of(const struct xs_job *job)
{
    return job->op == XS_SPMM ? &job->spmm.a : &job->spmv.a;
}

const char *xs_device_lacks_spmm(const struct xs_job *job)
{
    const struct xs_spmm_job *j = &job->spmm;
    if (job->op == XS_SPMM && (j->reduction != XISHU_REDUCE_SUM || j->step != XS_FORWARD ||
                               j->has_addend || j->activation || j->values.cols != 1))
        return "SpMM's reductions, heads, gradients and epilogues";
    if (job->op == XS_SPMV && (job->spmv.has_addend || job->spmv.activation))
        return "SpMV's epilogue";
    return xs_device_lacks_matrix(matrix_of(job));
}

static bool supports(const struct xs_job *job)
{
    const aclDataType type = matrix_of(job)->type;
    return xs_types[type].kind == XS_REAL || type == ACL_INT8;
}

static int64_t plan_bytes(const struct xs_job *job)
{
    return xs_piece_plan_bytes(matrix_of(job));
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    return xs_write_piece_plan(matrix_of(job), plan->memory);
}

/* A copy repays itself if each row of B is then loaded a few times. */
static bool wants_packing(const struct product *p, const struct run *run)
{
    return !run->is_vector && p->a->nnz >= 4 * p->a->cols &&
           !xs_has_aligned_rows(&p->b.first, run->lanes);
}

static xishu_status read_plan(const struct product *p, const struct xs_plan *plan, int64_t member,
                              struct xs_sparse *a, struct xs_piece_plan *pieces)
{
    const int64_t own = member % xs_sparse_members(p->a);
    *a = xs_sparse_member(p->a, own);
    return xs_read_piece_plan(a, xs_member_plan(*plan, own).memory, pieces);
}

/* Does all that can fail for want of memory or of a compiler. */
static xishu_status get_ready(const struct product *p, const struct xs_plan *plan, struct run *run)
{
    const aclDataType type = p->a->type;
    const int64_t n = p->c.first.cols;
    *run = (struct run){.is_vector = n == 1 && !p->compensated, .lanes = xs_packet_lanes(type)};
    run->packets = xs_ceil_div(n, run->lanes);
    run->items_across = xs_ceil_div(run->packets, XS_PACKETS_PER_ITEM(type == ACL_FLOAT));
    const int64_t team =
        run->is_vector ? p->a->nnz / p->a->rows / ENTRIES_PER_SPMV_ITEM : run->items_across;
    run->arguments = (struct xs_spmm_arguments){
        .k = p->a->cols,
        .n = n,
        .team_shift = xs_team_shift(team, WIDEST_TEAM_SHIFT),
        .slot_pitch = run->is_vector ? 1 : run->packets * run->lanes * (1 + p->compensated),
        .alpha = p->scaling.alpha.i64,
        .beta = p->scaling.beta.i64};

    int64_t slots = 0;
    for (int64_t i = 0; i < xs_sparse_members(p->a); i++) {
        struct xs_sparse a;
        struct xs_piece_plan pieces;
        XS_TRY(read_plan(p, plan, i, &a, &pieces));
        slots = xs_max(slots, pieces.slots);
    }
    const bool packs = wants_packing(p, run);
    const int64_t packed_bytes = packs * p->a->cols * run->packets * run->lanes * xs_size_of(type);
    XS_TRY(xs_open_queue(&run->queue));
    XS_TRY(xs_queue_scratch(run->queue,
                            packed_bytes +
                                slots * run->arguments.slot_pitch * xs_size_of(xs_types[type].sum),
                            &run->packed));
    run->slots = xs_place_after(run->packed, packed_bytes);

    if (packs)
        XS_TRY(xs_get_kernel(run->queue, &xs_pack_rows_source, type, 0, &run->pack));
    if (slots)
        XS_TRY(xs_get_kernel(run->queue, &xs_join_rows_source, type, p->compensated, &run->join));
    return xs_get_kernel(run->queue, run->is_vector ? &xs_spmv_source : &xs_spmm_source, type,
                         p->compensated, &run->multiply);
}

static int64_t groups_for(int64_t items)
{
    return xs_ceil_div(items, XS_SPMM_ITEMS);
}

static xishu_status run_member(const struct product *p, const struct xs_plan *plan,
                               const struct run *run, int64_t member)
{
    const xishu_dense b = xs_stack_member(&p->b, member), c = xs_stack_member(&p->c, member);
    struct xs_sparse a;
    struct xs_piece_plan pieces;
    XS_TRY(read_plan(p, plan, member, &a, &pieces));

    struct xs_spmm_arguments x = run->arguments;
    x.pieces = pieces.pieces;
    x.splits = pieces.splits;
    x.has_sources = pieces.sources.memory != NULL;
    x.b_row_stride = b.row_stride;
    x.b_col_stride = b.col_stride;
    x.b_aligned_cols = xs_has_aligned_rows(&b, run->lanes) ? x.n : 0;
    x.c_row_stride = c.row_stride;
    x.c_col_stride = c.col_stride;
    x.c_is_aligned = xs_has_aligned_rows(&c, 4);

    struct xs_place factor = xs_input_at(b.data);
    const struct xs_place out = xs_output_at(c.data);
    if (run->pack) {
        XS_TRY(xs_launch(run->queue, &(struct xs_launch){run->pack,
                                                         XS_SPMM_ITEMS,
                                                         {groups_for(x.k * run->packets), 1},
                                                         XS_PASSING(x, factor, run->packed)}));
        factor = run->packed;
        x.b_row_stride = x.b_aligned_cols = run->packets * run->lanes;
        x.b_col_stride = 1;
    }
    const int64_t stripes = xs_ceil_div(run->items_across, 1 << x.team_shift);
    XS_TRY(xs_launch(
        run->queue,
        &(struct xs_launch){run->multiply,
                            XS_SPMM_ITEMS,
                            {groups_for(x.pieces << x.team_shift), stripes},
                            XS_PASSING(x, pieces.piece_list, pieces.columns, pieces.sources,
                                       xs_input_at(a.values), factor, out, run->slots)}));
    return xs_launch(run->queue,
                     &(struct xs_launch){run->join,
                                         XS_SPMM_ITEMS,
                                         {groups_for(x.splits * x.n), 1},
                                         XS_PASSING(x, pieces.split_list, run->slots, out)});
}

static xishu_status multiply(const struct product *p, const struct xs_plan *plan)
{
    struct run run;
    if (xs_stack_is_empty(&p->c))
        return XISHU_OK;
    XS_TRY(get_ready(p, plan, &run));
    for (int64_t member = 0; member < p->c.count; member++)
        XS_TRY(run_member(p, plan, &run, member));
    return XISHU_OK;
}

static xishu_status run_spmm(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmm_job *j = &job->spmm;
    return xs_end_work(
        multiply(&(struct product){&j->a, j->b, j->c, j->scaling, j->compensated}, plan));
}

static xishu_status run_spmv(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_spmv_job *j = &job->spmv;
    return xs_end_work(multiply(
        &(struct product){&j->a, xishu_single(j->x), xishu_single(j->y), j->scaling, false}, plan));
}

const struct xs_operator_table xs_device_spmm = {.supports = supports,
                                                 .plan_bytes = plan_bytes,
                                                 .prepare = prepare,
                                                 .can_run = xs_has_plan,
                                                 .run = run_spmm};

const struct xs_operator_table xs_device_spmv = {.supports = supports,
                                                 .plan_bytes = plan_bytes,
                                                 .prepare = prepare,
                                                 .can_run = xs_has_plan,
                                                 .run = run_spmv};
