/* Strided batches: matrices of one shape, each a stride after the last. */
#ifndef XS_FORMATS_BATCH_H
#define XS_FORMATS_BATCH_H

#include "formats/array.h"

/* Strides count elements. A count of 0 stands for 1, so that all zeros is a single matrix. */
struct xs_dense_batch {
    int64_t count, stride;
};

struct xs_sparse_batch {
    int64_t count, outer_stride, stride; /* `stride` is for `inner` and for the values. */
};

static inline xishu_status xs_check_unbatched(int64_t count, const char *name)
{
    if (count <= 1)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                   "%s is a batch of %" PRId64 ", which only SpMM and SDDMM take", name, count);
}

#endif
