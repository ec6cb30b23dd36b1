#include "formats/batch.h"

static int64_t stride_in_bytes(const struct xs_sparse *a, struct xs_sparse_batch batch, int array)
{
    if (array == XS_OUTER)
        return batch.outer_stride * xs_index_size(a->outer.wide);
    return batch.stride * (array == XS_INNER ? xs_index_size(a->inner.wide) : xs_size_of(a->type));
}

/* An empty array stays NULL. */
static const void *moved(const void *data, int64_t bytes)
{
    return data ? xs_at(data, bytes) : NULL;
}

struct xs_sparse xs_batch_member(const struct xs_sparse *a, struct xs_sparse_batch batch, int64_t i)
{
    struct xs_sparse member = *a;
    member.outer.data = moved(a->outer.data, i * stride_in_bytes(a, batch, XS_OUTER));
    member.inner.data = moved(a->inner.data, i * stride_in_bytes(a, batch, XS_INNER));
    member.values = moved(a->values, i * stride_in_bytes(a, batch, XS_VALUES));
    return member;
}

void xs_batch_spans(const struct xs_sparse *a, struct xs_sparse_batch batch,
                    struct xs_span spans[XS_SPARSE_ARRAYS])
{
    xs_sparse_spans(a, spans);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++)
        if (spans[i].lo != spans[i].hi)
            spans[i].hi +=
                (uintptr_t)((xs_members(batch.count) - 1) * stride_in_bytes(a, batch, i));
}

xishu_status xs_check_batch_arrays(const struct xs_sparse *a, struct xs_sparse_batch batch,
                                   const struct xs_span *output)
{
    struct xs_span spans[XS_SPARSE_ARRAYS];
    XS_TRY(xs_check_sparse_arrays(a, output));
    if (batch.count <= 1)
        return XISHU_OK;
    xs_batch_spans(a, batch, spans);
    for (int i = 0; i < XS_SPARSE_ARRAYS; i++) {
        XS_TRY(xs_check_array(spans[i], 1));
        if (output)
            XS_TRY(xs_check_apart(*output, spans[i]));
    }
    return XISHU_OK;
}

xishu_status xs_check_batch_count(int64_t count, const char *name, int64_t output_count,
                                  const char *output_name)
{
    if (count <= 1 || count == output_count)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is a batch of %" PRId64 ", but %s of %" PRId64, name,
                   count, output_name, xs_members(output_count));
}

xishu_status xs_check_batch_plans(int64_t count, int64_t bytes_each)
{
    if (bytes_each <= INT64_MAX / 2 / xs_members(count))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "a batch of %" PRId64 " plans of %" PRId64 " bytes each is too large", count,
                   bytes_each);
}

xishu_status xs_name_member(xishu_status status, struct xs_sparse_batch batch, int64_t i)
{
    if (status != XISHU_OK && batch.count > 1)
        xs_prefix_message("batch member %" PRId64, i);
    return status;
}
