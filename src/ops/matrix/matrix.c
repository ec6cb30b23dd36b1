#include "ops/matrix/matrix.h"

#include "runtime/memory.h"
#include "runtime/token.h"

/* Takes the arrays, even if it fails. */
static struct xs_shared *share(const void *first, const void *second)
{
    struct xs_shared *shared = xs_alloc(1, sizeof *shared);
    if (shared) {
        *shared =
            (struct xs_shared){.references = 1, .token = xs_new_token(), .arrays = {first, second}};
    } else {
        xs_free(first);
        xs_free(second);
    }
    return shared;
}

static struct xs_shared *retain(struct xs_shared *shared)
{
    shared->references++;
    return shared;
}

static void release(struct xs_shared *shared)
{
    if (!shared || --shared->references > 0)
        return;
    xs_plan_cache_free(&shared->plans);
    for (size_t i = 0; i < COUNT_OF(shared->arrays); i++)
        xs_free(shared->arrays[i]);
    xs_free(shared);
}

/* Takes the draft's two references, either of which may have failed. */
static xishu_status publish(xishu_matrix draft, xishu_matrix **out)
{
    *out = draft.pattern && draft.values ? xs_alloc_copy(&draft, 1, sizeof draft) : NULL;
    if (*out)
        return XISHU_OK;
    release(draft.pattern);
    release(draft.values);
    return XISHU_ERROR_MEMORY;
}

xishu_status xs_matrix_adopt(const struct xs_sparse *view, xishu_matrix **out)
{
    return publish((xishu_matrix){.view = *view,
                                  .pattern = share(view->outer.data, view->inner.data),
                                  .values = share(view->values, NULL)},
                   out);
}

xishu_status xs_matrix_copy(const struct xs_sparse *view, int threads, xishu_matrix **out)
{
    XS_TRY(xs_check_sparse_shape(view));
    XS_TRY(xs_check_sparse_arrays(view, NULL));
    XS_TRY(xs_check_sparse_indices(view, threads));

    struct xs_sparse copy = *view;
    const int64_t outer_count = xs_sparse_outer_count(view);
    copy.outer.data =
        outer_count ? xs_alloc_copy(view->outer.data, outer_count, xs_index_size(view->outer.wide))
                    : NULL;
    copy.inner.data = xs_alloc_copy(view->inner.data, view->nnz, xs_index_size(view->inner.wide));
    copy.values = xs_alloc_copy(view->values, view->nnz, xs_size_of(view->type));
    if ((copy.outer.data || !outer_count) && copy.inner.data && copy.values)
        return xs_matrix_adopt(&copy, out);
    xs_free(copy.outer.data);
    xs_free(copy.inner.data);
    xs_free(copy.values);
    return XISHU_ERROR_MEMORY;
}

xishu_status xs_matrix_adopt_values(const xishu_matrix *matrix, const void *values,
                                    aclDataType type, bool passing, xishu_matrix **out)
{
    xishu_matrix draft = *matrix;
    draft.view.values = values;
    draft.view.type = type;
    draft.pattern = retain(matrix->pattern);
    draft.values = share(values, NULL);
    draft.passing_values = passing;
    return publish(draft, out);
}

xishu_status xs_matrix_transpose(const xishu_matrix *matrix, xishu_matrix **out)
{
    return publish((xishu_matrix){xs_sparse_transposed(matrix->view), retain(matrix->pattern),
                                  retain(matrix->values), matrix->passing_values},
                   out);
}

void xs_matrix_free(xishu_matrix *matrix)
{
    if (matrix) {
        release(matrix->pattern);
        release(matrix->values);
        xs_free(matrix);
    }
}
