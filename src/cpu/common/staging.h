/* Stands copies in for the operands whose rows are not contiguous, so that kernels meet no others.
 * It is a call's last step that can fail. */
#ifndef XS_CPU_COMMON_STAGING_H
#define XS_CPU_COMMON_STAGING_H

#include "formats/stack.h"
#include "cpu/common/kernels/panel.h"
#include "cpu/common/kernels/row_range.h"

enum { XS_MOST_STAGED = 6 };

enum xs_use {
    XS_READ,
    XS_WRITTEN,
    XS_UPDATED,
    XS_PARTLY_WRITTEN, /* What the kernels leave out is to be zero. */
};

struct xs_staging {
    int threads, count;
    bool spares_scratch; /* Another operator will take the thread's scratch meanwhile. */
    void *allocated;
    struct xs_staged {
        xishu_stack *view, given;
        enum xs_use use;
    } operands[XS_MOST_STAGED];
};

/* Enters a checked view, which xs_stage may point elsewhere. An empty one gets strides of 0 and an
 * address that is not NULL. */
void xs_staging_add(struct xs_staging *staging, xishu_stack *view, enum xs_use use);
xishu_status xs_stage(struct xs_staging *staging);

/* Ends a staging that succeeded. Outputs are copied back only if `status` is XISHU_OK. */
xishu_status xs_unstage(struct xs_staging *staging, xishu_status status);

static inline struct xs_features xs_features_of(const xishu_stack *staged)
{
    return (struct xs_features){staged->first.data, staged->first.row_stride, staged->stride};
}

#endif
