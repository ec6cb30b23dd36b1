/* Gather, which checks each index as it follows it. */
#include "device/common/operands.h"
#include "device/gather/arguments.h"
#include "device/operators.h"
#include "formats/index_checks.h"
#include "runtime/memory.h"

extern const struct xs_kernel_source xs_gather_source;

const char *xs_device_lacks_vector(const struct xs_job *job)
{
    return job->vector.step == XS_GATHER ? NULL : "Scatter, Axpby and SpVV";
}

static xishu_status name_fault(const struct xs_vector_job *j, const char *name)
{
    struct xs_indices copy = j->x.indices;
    xishu_status status = xs_fetch(xs_indices_span(j->x.indices, j->x.nnz, name), &copy.data);
    if (status == XISHU_OK)
        status = xs_check_indices(copy, j->x.nnz, j->y.size, name, j->threads);
    xs_free(copy.data);
    return status;
}

static xishu_status gather(const struct xs_vector_job *j, const char *indices_name)
{
    const struct xs_sparse_vector *x = &j->x;
    const struct xs_type *type = &xs_types[x->type];
    const struct xs_gather_arguments a = {x->nnz,    x->indices.wide, x->indices.base,
                                          j->y.size, type->alignment, type->size / type->alignment};
    struct xs_queue *queue;
    struct xs_place fault;
    cl_kernel kernel;
    int32_t faults;
    XS_TRY(xs_open_queue(&queue));
    XS_TRY(xs_get_kernel(queue, &xs_gather_source, ACL_FLOAT, 0, &kernel));
    XS_TRY(xs_watch_faults(queue, 0, &fault));
    XS_TRY(xs_launch(queue,
                     &(struct xs_launch){
                         kernel,
                         XS_GATHER_ITEMS,
                         {xs_ceil_div(x->nnz, (int64_t)XS_GATHER_ITEMS * XS_GATHERED_PER_ITEM), 1},
                         XS_PASSING(a, xs_input_at(x->indices.data), xs_input_at(j->y.values),
                                    xs_output_at(x->values), fault)}));
    XS_TRY(xs_read_faults(queue, fault, &faults));
    return faults ? name_fault(j, indices_name) : XISHU_OK;
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    (void)plan;
    return xs_end_work(gather(&job->vector, job->names[2]));
}

const struct xs_operator_table xs_device_vector = {.run = run};
