#include "device/gemm/gemm.h"

#include "device/operators.h"
#include "runtime/memory.h"
#include "runtime/partition.h"

extern const struct xs_kernel_source xs_gemm_source, xs_join_tiles_source;

/* Estimates, which no GPU has yet confirmed: the work-groups that one of its compute units keeps
 * busy, and what writing and joining slots costs, in iterations. */
enum { GROUPS_PER_GPU_UNIT = 2, JOINING_STEPS = 16 };

const char *xs_device_lacks_addmm(const struct xs_job *job)
{
    return xs_types[job->addmm.out.first.type].sum == ACL_FLOAT
               ? NULL
               : "dense products in fp64 and complex types";
}

/* A batch is one tall grid. */
static struct xs_partition grid_of(const struct xs_gemm_arguments *x, int64_t members, int variant)
{
    const int64_t tile = XS_GEMM_TILE(variant), depth = XS_GEMM_DEPTH(variant);
    const int64_t rows = members * xs_ceil_div(x->m, tile), cols = xs_ceil_div(x->n, tile);
    return (struct xs_partition){.m = rows * tile,
                                 .n = cols * tile,
                                 .k = x->k,
                                 .row_unit = tile,
                                 .col_unit = tile,
                                 .step = depth,
                                 .steps = xs_max(xs_ceil_div(x->k, depth), 1),
                                 .even = true,
                                 .grid_rows = rows,
                                 .grid_cols = cols};
}

/* Large tiles load half as much for each product, but pad more and are fewer. */
static int choose_variant(const struct xs_gemm_arguments *x, int64_t members, int64_t workers)
{
    const struct xs_partition small = grid_of(x, members, 0), large = grid_of(x, members, 1);
    return 2 * xs_tiles_of(&large) >= workers && 3 * xs_tiles_of(&large) <= xs_tiles_of(&small);
}

static void choose_shares(struct xs_partition *p, xishu_schedule schedule, int64_t workers)
{
    const int64_t tiles = xs_tiles_of(p);
    if (schedule == XISHU_SCHEDULE_AUTO) {
        const int64_t sliced = xs_ceil_div(tiles, workers) * p->steps;
        const int64_t shared = xs_ceil_div(tiles * p->steps, workers) + JOINING_STEPS;
        /* Whole tiles in order share A and B through the cache, which is worth a tenth. */
        if (shared >= sliced - sliced / 10)
            schedule = XISHU_SCHEDULE_SLICED_K;
        else
            schedule = workers % tiles == 0 ? XISHU_SCHEDULE_SPLIT_K : XISHU_SCHEDULE_STREAM_K;
        workers = xs_clamp(tiles * p->steps / JOINING_STEPS, 1, workers);
    }
    if (schedule == XISHU_SCHEDULE_SLICED_K)
        xs_share_sliced_k(p);
    else if (schedule == XISHU_SCHEDULE_SPLIT_K)
        xs_share_split_k(p, workers);
    else
        xs_share_stream_k(p, workers);
}

/* An addend's dimensions of 1 are repeated. A factor is fetched whichever way it is contiguous. */
static struct xs_gemm_operand operand_of(xishu_stack s, bool may_turn, unsigned flags)
{
    xishu_dense *d = &s.first;
    d->row_stride = d->rows == 1 ? 0 : d->row_stride;
    d->col_stride = d->cols == 1 ? 0 : d->col_stride;
    const int64_t member_stride = s.count > 1 ? s.stride : 0;
    const bool along_lines = !may_turn || d->col_stride == 1 || d->row_stride != 1;
    const xishu_dense fetched = along_lines ? *d : xs_dense_transposed(*d);
    const int rounding = d->type != ACL_FLOAT               ? XS_KEEP_BITS
                         : flags & XISHU_GEMM_ROUND_TO_FP16 ? XS_ROUND_TO_FP16
                         : flags & XISHU_GEMM_ROUND_TO_HF32 ? XS_ROUND_TO_HF32
                                                            : XS_KEEP_BITS;
    return (struct xs_gemm_operand){d->type,
                                    member_stride,
                                    d->row_stride,
                                    d->col_stride,
                                    along_lines,
                                    xs_has_aligned_rows(&fetched, 4) && member_stride % 4 == 0,
                                    .rounding = rounding};
}

static int64_t plain_steps_of(const struct xs_gemm_operand *f, int64_t whole_steps)
{
    const bool plain = f->type == ACL_FLOAT && f->is_aligned && f->rounding == XS_KEEP_BITS;
    return plain ? xs_min(whole_steps, INT32_MAX) : 0;
}

/* Scratch has the slots, and then where each share starts. */
static xishu_status place_shares(struct xs_queue *queue, const struct xs_partition *p,
                                 struct xs_place *slots, struct xs_place *starts)
{
    const int64_t slot_bytes = p->shares * p->slots_per_share * p->row_unit * p->col_unit * 4;
    const int64_t list_bytes = (p->shares + 1) * (int64_t)sizeof(int64_t);
    XS_TRY(xs_queue_scratch(queue, slot_bytes + list_bytes, slots));
    *starts = xs_place_after(*slots, slot_bytes);
    int64_t *list = xs_alloc(p->shares + 1, sizeof *list);
    if (!list)
        return XISHU_ERROR_MEMORY;
    for (int64_t share = 0; share <= p->shares; share++)
        list[share] = xs_share_start(p, share);
    const xishu_status status = xs_upload(queue, *starts, list, list_bytes);
    xs_free(list);
    return status;
}

xishu_status xs_device_gemm(struct xs_queue *queue, const struct xs_addmm_job *job,
                            xishu_activation activation, struct xs_place rows)
{
    const xishu_device_info *device = &queue->device->info;
    const int64_t members = job->out.count;
    const int64_t workers =
        (int64_t)device->compute_units * (device->is_gpu ? GROUPS_PER_GPU_UNIT : 1);
    if (xs_stack_is_empty(&job->out))
        return XISHU_OK;
    /* An empty sum is 0 even if alpha is infinite. */
    const int64_t k = (float)job->alpha[0] == 0 ? 0 : job->a.first.cols;
    struct xs_gemm_arguments x = {
        .m = job->out.first.rows,
        .n = job->out.first.cols,
        .k = k,
        .is_gathered = rows.memory != NULL,
        .a = operand_of(job->a, !rows.memory, job->flags),
        .b = operand_of(xs_stack_transposed(job->b), true, job->flags),
        .addend = operand_of(job->has_addend ? job->addend : job->out, false, 0),
        .out = operand_of(job->out, false, 0),
        .activation = activation,
        .alpha = k ? (float)job->alpha[0] : 0,
        .beta = job->has_addend ? (float)job->beta[0] : 0};

    const int variant = choose_variant(&x, members, workers);
    struct xs_partition p = grid_of(&x, members, variant);
    choose_shares(&p, rows.memory ? XISHU_SCHEDULE_SLICED_K : job->schedule, workers);
    x.grid_rows = p.grid_rows / members;
    x.grid_cols = p.grid_cols;
    x.steps = p.steps;
    x.slots_per_share = p.slots_per_share;
    x.a.plain_steps = plain_steps_of(&x.a, k / p.step);
    x.b.plain_steps = plain_steps_of(&x.b, k / p.step);

    cl_kernel multiply, join = NULL;
    struct xs_place slots = {0}, starts = {0};
    XS_TRY(xs_get_kernel(queue, &xs_gemm_source, ACL_FLOAT, variant, &multiply));
    if (p.slots_per_share) {
        XS_TRY(xs_get_kernel(queue, &xs_join_tiles_source, ACL_FLOAT, variant, &join));
        XS_TRY(place_shares(queue, &p, &slots, &starts));
    }
    const struct xs_place addend = xs_input_at(job->has_addend ? job->addend.first.data : NULL),
                          out = xs_output_at(job->out.first.data);
    XS_TRY(xs_launch(queue, &(struct xs_launch){multiply,
                                                XS_GEMM_ITEMS,
                                                {p.shares, 1},
                                                XS_PASSING(x, xs_input_at(job->a.first.data),
                                                           xs_input_at(job->b.first.data), addend,
                                                           out, rows, starts, slots)}));
    const int64_t bands = join ? p.row_unit * p.col_unit / 4 / XS_GEMM_ITEMS : 0;
    return xs_launch(queue, &(struct xs_launch){join,
                                                XS_GEMM_ITEMS,
                                                {p.shares, bands},
                                                XS_PASSING(x, addend, out, rows, starts, slots)});
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    struct xs_queue *queue;
    (void)plan;
    XS_TRY(xs_open_queue(&queue));
    return xs_end_work(
        xs_device_gemm(queue, &job->addmm, XISHU_ACTIVATION_NONE, (struct xs_place){0}));
}

const struct xs_operator_table xs_device_addmm = {.run = run};
