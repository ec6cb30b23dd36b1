/* The CPU as a back end. Its memory is the host's, and its queues are the runtime's streams. */
#include "core/backend.h"

#include <string.h>

#include "runtime/memory.h"

extern const struct xs_operator_table xs_cpu_spmm, xs_cpu_spmv, xs_cpu_sddmm, xs_cpu_attention,
    xs_cpu_spgemm, xs_cpu_spmspv, xs_cpu_addmm, xs_cpu_vector, xs_cpu_convert, xs_cpu_table,
    xs_cpu_fused_attention, xs_cpu_activation, xs_cpu_compact;

static void *allocate(size_t bytes, bool small_pages)
{
    return small_pages ? xs_alloc_small_pages(1, bytes) : xs_alloc(1, bytes);
}

static xishu_status copy(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
    return XISHU_OK;
}

static xishu_status fill(void *to, int byte, size_t bytes)
{
    memset(to, byte, bytes);
    return XISHU_OK;
}

const struct xs_backend xs_cpu_backend = {
    .allocate = allocate,
    .release = xs_free,
    .copy = copy,
    .fill = fill,
    .enqueue = xs_enqueue,
    .synchronize = xs_stream_synchronize,
    .check_indices = xs_check_sparse_indices,
    .operators = {[XS_SPMM] = &xs_cpu_spmm,
                  [XS_SPMV] = &xs_cpu_spmv,
                  [XS_SDDMM] = &xs_cpu_sddmm,
                  [XS_ATTENTION] = &xs_cpu_attention,
                  [XS_FUSED_ATTENTION] = &xs_cpu_fused_attention,
                  [XS_ACTIVATION] = &xs_cpu_activation,
                  [XS_COMPACT] = &xs_cpu_compact,
                  [XS_SPGEMM] = &xs_cpu_spgemm,
                  [XS_SPMSPV] = &xs_cpu_spmspv,
                  [XS_ADDMM] = &xs_cpu_addmm,
                  [XS_VECTOR] = &xs_cpu_vector,
                  [XS_CONVERT] = &xs_cpu_convert,
                  [XS_TABLE] = &xs_cpu_table},
};
