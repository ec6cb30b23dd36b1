/* The functions of cpu/spmm/spmm.h for complex types, which take the general kernels. */
#ifndef XS_CPU_SPMM_COMPLEX_SPMM_H
#define XS_CPU_SPMM_COMPLEX_SPMM_H

#include "cpu/spmm/spmm.h"

static inline bool xs_is_complex_spmm(const struct xs_sparse *a)
{
    return xs_types[a->type].kind == XS_COMPLEX;
}

int64_t xs_complex_spmm_buffer_bytes(const struct xs_sparse *a);
xishu_status xs_complex_spmm_preprocess(const struct xs_spmm_job *job);
bool xs_complex_spmm_is_planned(const struct xs_spmm_job *job);
xishu_status xs_complex_spmm(const struct xs_spmm_job *job);

#endif
