#include "cpu/table/table.h"

#include "core/backend.h"

static xishu_status forward(struct xs_table_call *call, const struct xs_table_job *j)
{
    switch (j->step) {
    case XS_DECOMPRESS:
        return xs_table_decompress(call, j->out);
    case XS_STORED_ROWS:
        return xs_table_stored_rows(call, j->indices);
    case XS_RETRIEVE:
        return xs_table_retrieve(call, j->indices, j->out);
    case XS_POOL:
        return xs_table_pool(call, &j->bags, j->out);
    case XS_RETRIEVE_MM:
        return xs_table_retrieve_mm(call, j->indices, &j->layer, j->out);
    case XS_MM:
        return xs_table_mm(call, j->rows, j->layer.weights, j->out);
    case XS_GRADIENT_CAPACITY:
        return xs_table_gradient_capacity(call, j->indices, j->grad_stored);
    case XS_UPDATE:
        return xs_table_update(call, j->alpha, j->grad_stored);
    default:
        return xs_table_pool_update(call, &j->bags, j->out, j->alpha);
    }
}

static xishu_status backward(struct xs_table_call *call, const struct xs_table_job *j)
{
    switch (j->step) {
    case XS_DECOMPRESS:
        return xs_table_decompress_backward(call, j->out, j->grad_stored);
    case XS_RETRIEVE:
        return xs_table_retrieve_backward(call, j->indices, j->out, j->grad_stored);
    case XS_POOL:
        return xs_table_pool_backward(call, &j->bags, j->out, j->grad_stored,
                                      j->bags.queries ? j->grad_queries : j->grad_weights);
    case XS_RETRIEVE_MM:
        return xs_table_retrieve_mm_backward(call, j->indices, &j->layer, j->out, j->grad_stored,
                                             j->grad_weights, j->grad_bias);
    default:
        return xs_table_mm_backward(call, j->rows, j->layer.weights, j->out, j->grad_rows,
                                    j->grad_weights);
    }
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_table_job *j = &job->table;
    struct xs_table_call call;
    (void)plan;
    xs_table_begin(&call, &j->t, j->type, j->threads);
    return xs_table_end(&call, j->backward ? backward(&call, j) : forward(&call, j));
}

const struct xs_operator_table xs_cpu_table = {.run = run};
