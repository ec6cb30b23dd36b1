/* The functions of cpu/spmm/spmm.h for a strided batch. Its members run one after the other, each
 * on all the threads, and each A has a plan of its own in the buffer. */
#ifndef XS_CPU_SPMM_SPMM_BATCH_H
#define XS_CPU_SPMM_SPMM_BATCH_H

#include "formats/batch.h"
#include "cpu/spmm/spmm.h"

/* How the later members differ from the job, which is the first. */
struct xs_spmm_batch {
    struct xs_sparse_batch a;
    struct xs_dense_batch b, c;
};

static inline bool xs_is_spmm_batch(const struct xs_spmm_batch *batch)
{
    return (batch->a.count | batch->b.count | batch->c.count) > 1;
}

/* What a batch needs beyond the checks of its first member. */
xishu_status xs_check_spmm_batch_shapes(const struct xs_spmm_job *job,
                                        const struct xs_spmm_batch *batch);
xishu_status xs_check_spmm_batch_data(const struct xs_spmm_job *job,
                                      const struct xs_spmm_batch *batch);

int64_t xs_spmm_batch_buffer_bytes(const struct xs_spmm_job *job,
                                   const struct xs_spmm_batch *batch);
xishu_status xs_spmm_batch_preprocess(const struct xs_spmm_job *job,
                                      const struct xs_spmm_batch *batch);
xishu_status xs_spmm_batch(const struct xs_spmm_job *job, const struct xs_spmm_batch *batch);

#endif
