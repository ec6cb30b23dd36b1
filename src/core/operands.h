/* The memory that a call reads and writes. Each operand is checked as it is added: that it can
 * exist, that it is apart from the others unless both are only read, and under XISHU_STRICT that it
 * is on the device. */
#ifndef XS_CORE_OPERANDS_H
#define XS_CORE_OPERANDS_H

#include "formats/sparse.h"
#include "formats/stack.h"

enum xs_access {
    XS_READS,
    XS_WRITES,
    XS_READS_OR_IS_REPLACED, /* An output may be the very same view. */
};

enum { XS_MOST_OPERANDS = 24 };

struct xs_operands {
    bool strict;
    bool planning; /* Only a plan is written, and dense operands may have no data yet. */
    int count;
    struct xs_operand_use {
        struct xs_span span;
        enum xs_access access;
        const xishu_dense *first; /* With the next two, a stack. NULL for a flat array. */
        int64_t members, stride;
    } uses[XS_MOST_OPERANDS];
};

static inline void xs_begin_operands(struct xs_operands *operands, bool strict, bool planning)
{
    operands->strict = strict;
    operands->planning = planning;
    operands->count = 0;
}

/* Views have checked shapes, and last as long as `operands`. */
xishu_status xs_use_members(struct xs_operands *operands, const xishu_dense *first, int64_t members,
                            int64_t stride, const char *name, enum xs_access access);

static inline xishu_status xs_use_dense(struct xs_operands *operands, const xishu_dense *d,
                                        const char *name, enum xs_access access)
{
    return xs_use_members(operands, d, 1, 0, name, access);
}

static inline xishu_status xs_use_stack(struct xs_operands *operands, const xishu_stack *s,
                                        const char *name, enum xs_access access)
{
    return xs_use_members(operands, &s->first, s->count, s->stride, name, access);
}

xishu_status xs_use_array(struct xs_operands *operands, struct xs_span array, int64_t alignment,
                          enum xs_access access);
xishu_status xs_use_sparse(struct xs_operands *operands, const struct xs_sparse *a,
                           enum xs_access access);

/* Reads its indices, and not its values. */
xishu_status xs_use_pattern(struct xs_operands *operands, const struct xs_sparse *a);

#endif
