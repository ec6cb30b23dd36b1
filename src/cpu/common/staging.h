/* Stands copies in for the operands whose rows are not contiguous, so that kernels meet no others.
 * It is a call's last step that can fail.
 *
 * Products with a vector do not come here. They want x as sums, conjugated or relabelled, and they
 * write only some of y, or write it through the epilogue while it is in the cache. */
#ifndef XS_CPU_COMMON_STAGING_H
#define XS_CPU_COMMON_STAGING_H

#include "formats/rows.h"
#include "formats/stack.h"

enum { XS_MOST_STAGED = 8 };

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

/* Makes the copies in the thread's scratch. */
xishu_status xs_stage(struct xs_staging *staging);

/* The same in two steps, for a caller that has another use for that scratch. */
xishu_status xs_staging_bytes(const struct xs_staging *staging, int64_t *bytes);
void xs_stage_in(struct xs_staging *staging, char *memory);

/* Stages one pass of a tuned product: a row-major copy of some columns, with rows `ld` apart. */
void xs_pack_rows(const xishu_dense *from, void *panel, int64_t ld, int threads);

/* Copies the outputs back. */
void xs_unstage(const struct xs_staging *staging);

/* How to stage an output that has a row for each of a's values, of which `rows` leave padding out.
 */
static inline enum xs_use xs_use_of_entries(const struct xs_sparse *a, const struct xs_rows *rows)
{
    return rows->nnz < a->nnz ? XS_PARTLY_WRITTEN : XS_WRITTEN;
}

#endif
