/* Stands copies in for the operands whose rows are not contiguous, so that kernels meet no others.
 * It is a call's last step that can fail. */
#ifndef XS_CPU_COMMON_STAGING_H
#define XS_CPU_COMMON_STAGING_H

#include "cpu/common/kernels/panel.h"
#include "cpu/common/kernels/row_range.h"
#include "formats/rows.h"
#include "formats/stack.h"

enum { XS_MOST_STAGED = 6 };

enum xs_use {
    XS_READ,
    XS_WRITTEN,
    XS_UPDATED,
    XS_PARTLY_WRITTEN, /* What the kernels leave out is to be zero. */
};

struct xs_staging {
    int threads, count;
    bool rehearsal; /* Only reserve the thread's scratch, where the copies go. */
    struct xs_staged {
        xishu_stack *view, given;
        enum xs_use use;
    } operands[XS_MOST_STAGED];
};

/* Enters a checked view, which xs_stage may point elsewhere. An empty one gets strides of 0 and an
 * address that is not NULL. */
void xs_staging_add(struct xs_staging *staging, xishu_stack *view, enum xs_use use);
xishu_status xs_stage(struct xs_staging *staging);

/* Copies the outputs back. */
void xs_unstage(const struct xs_staging *staging);

/* How to stage an output that has a row for each of a's values, of which `rows` leave padding out.
 */
static inline enum xs_use xs_use_of_entries(const struct xs_sparse *a, const struct xs_rows *rows)
{
    return rows->nnz < a->nnz ? XS_PARTLY_WRITTEN : XS_WRITTEN;
}

static inline struct xs_features xs_features_of(const xishu_stack *staged)
{
    return (struct xs_features){staged->first.data, staged->first.row_stride, staged->stride};
}

#endif
