/* Strided batches: matrices of one shape, each a stride after the last. */
#ifndef XS_FORMATS_BATCH_H
#define XS_FORMATS_BATCH_H

#include "formats/sparse.h"
#include "formats/stack.h"

/* Strides count elements. A single matrix has strides of 0, and a count of 0 or 1. */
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

static inline int64_t xs_members(int64_t count)
{
    return xs_max(count, 1);
}

/* One matrix that is not a batch serves all `count` members of the output. */
static inline xishu_stack xs_stack_of(xishu_dense first, struct xs_dense_batch batch, int64_t count)
{
    return (xishu_stack){first, xs_members(count), batch.stride};
}

static inline struct xs_span xs_dense_batch_span(const xishu_dense *first,
                                                 struct xs_dense_batch batch, const char *name)
{
    struct xs_span span = xs_dense_span(first, name);
    if (batch.count > 1 && span.lo != span.hi)
        span.hi += (uintptr_t)((batch.count - 1) * batch.stride * xs_size_of(first->type));
    return span;
}

struct xs_sparse xs_batch_member(const struct xs_sparse *a, struct xs_sparse_batch batch,
                                 int64_t i);

/* xs_sparse_spans and xs_check_sparse_arrays, from the first member to the last. */
void xs_batch_spans(const struct xs_sparse *a, struct xs_sparse_batch batch,
                    struct xs_span spans[XS_SPARSE_ARRAYS]);
xishu_status xs_check_batch_arrays(const struct xs_sparse *a, struct xs_sparse_batch batch,
                                   const struct xs_span *output);

/* An input has as many members as the output, or one. */
xishu_status xs_check_batch_count(int64_t count, const char *name, int64_t output_count,
                                  const char *output_name);

/* The plans of all the members fit in a buffer whose size can be stated. */
xishu_status xs_check_batch_plans(int64_t count, int64_t bytes_each);

/* Keeps one member's plan from passing for another's. Tokens count up, so it alters the top bits.
 */
static inline uint64_t xs_member_token(uint64_t token, int64_t i)
{
    return token ^ (uint64_t)i << 31;
}

/* Gives `status` back, and if it is a failure says in which member. */
xishu_status xs_name_member(xishu_status status, struct xs_sparse_batch batch, int64_t i);

#endif
