#include "cpu/table/table.h"

#include "core/backend.h"

static xs_table_operator *const operators[][2] = {
    [XS_DECOMPRESS] = {xs_table_decompress, xs_table_decompress_backward},
    [XS_STORED_ROWS] = {xs_table_stored_rows},
    [XS_RETRIEVE] = {xs_table_retrieve, xs_table_retrieve_backward},
    [XS_POOL] = {xs_table_pool, xs_table_pool_backward},
    [XS_RETRIEVE_MM] = {xs_table_retrieve_mm, xs_table_retrieve_mm_backward},
    [XS_MM] = {xs_table_mm, xs_table_mm_backward},
    [XS_GRADIENT_CAPACITY] = {xs_table_gradient_capacity},
    [XS_UPDATE] = {xs_table_update},
    [XS_POOL_UPDATE] = {xs_table_pool_update},
    [XS_POOL_MLP] = {xs_table_pool_mlp},
    [XS_QUANTIZE] = {xs_table_quantize},
    [XS_FIND] = {xs_table_find},
    [XS_ENSURE] = {xs_table_insert},
    [XS_INSERT] = {xs_table_insert},
    [XS_REMOVE] = {xs_table_remove},
    [XS_REINDEX] = {xs_table_reindex},
};

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct xs_table_job *j = &job->table;
    struct xs_table_call call;
    (void)plan;
    xs_table_begin(&call, &j->t, j->type, j->threads);
    return xs_table_end(&call, operators[j->step][j->backward](&call, j));
}

const struct xs_operator_table xs_cpu_table = {.run = run};
