#include "core/matrix.h"

#include "runtime/memory.h"
#include "runtime/token.h"

/* Takes the arrays, even if it fails. */
static struct xs_shared *share(const void *first, const void *second, const void *third)
{
    struct xs_shared *shared = xs_alloc(1, sizeof *shared);
    if (shared) {
        *shared = (struct xs_shared){
            .references = 1, .token = xs_new_token(), .arrays = {first, second, third}};
    } else {
        xs_free(first);
        xs_free(second);
        xs_free(third);
    }
    return shared;
}

static struct xs_shared *retain(struct xs_shared *shared)
{
    shared->references++;
    return shared;
}

/* The plans that copied values go with them, from the cache of their `pattern`. */
static void release(struct xs_shared *shared, struct xs_shared *pattern)
{
    if (!shared || --shared->references > 0)
        return;
    if (pattern)
        xs_plan_cache_clear_values(&pattern->plans, shared->token);
    xs_plan_cache_clear(&shared->plans);
    for (size_t i = 0; i < COUNT_OF(shared->arrays); i++)
        xs_free(shared->arrays[i]);
    xs_free(shared->dok);
    xs_free(shared);
}

/* Takes the draft's two references, either of which may have failed. */
static xishu_status publish(xishu_matrix draft, xishu_matrix **out)
{
    *out = draft.pattern && draft.values ? xs_alloc_copy(&draft, 1, sizeof draft) : NULL;
    if (*out)
        return XISHU_OK;
    release(draft.values, NULL);
    release(draft.pattern, NULL);
    return XISHU_ERROR_MEMORY;
}

xishu_status xs_matrix_adopt(const struct xs_sparse *view, xishu_matrix **out)
{
    return publish((xishu_matrix){.view = *view,
                                  .pattern = share(view->outer.data, view->inner.data, view->masks),
                                  .values = share(view->values, NULL, NULL)},
                   out);
}

static xishu_status check(const struct xs_sparse *view, int threads)
{
    struct xs_span spans[XS_SPARSE_ARRAYS];
    XS_TRY(xs_check_sparse_shape(view));
    XS_TRY(xs_check_sparse_arrays(view, spans));
    return xs_check_sparse_indices(view, threads);
}

xishu_status xs_matrix_copy(const struct xs_sparse *view, int threads, xishu_matrix **out)
{
    struct xs_sparse copy;
    XS_TRY(check(view, threads));
    XS_TRY(xs_sparse_copy(view, &copy));
    return xs_matrix_adopt(&copy, out);
}

xishu_status xs_matrix_borrow(const struct xs_sparse *view, int threads, xishu_matrix **out)
{
    XS_TRY(check(view, threads));
    return publish((xishu_matrix){.view = *view,
                                  .pattern = share(NULL, NULL, NULL),
                                  .values = share(NULL, NULL, NULL),
                                  .passing_values = true},
                   out);
}

/* Another matrix over the same pattern, whose values are yet to be set. */
static xishu_matrix derive(const xishu_matrix *matrix)
{
    return (xishu_matrix){.view = matrix->view,
                          .pattern = retain(matrix->pattern),
                          .passing_values = matrix->passing_values,
                          .no_plans = matrix->no_plans};
}

static xishu_status with_values(const xishu_matrix *matrix, const void *values, aclDataType type,
                                bool owned, bool passing, xishu_matrix **out)
{
    xishu_matrix draft = derive(matrix);
    draft.view.values = values;
    draft.view.type = type;
    draft.values = share(owned ? values : NULL, NULL, NULL);
    draft.passing_values = passing;
    return publish(draft, out);
}

xishu_status xs_matrix_adopt_values(const xishu_matrix *matrix, const void *values,
                                    aclDataType type, bool passing, xishu_matrix **out)
{
    return with_values(matrix, values, type, true, passing, out);
}

xishu_status xs_matrix_borrow_values(const xishu_matrix *matrix, const void *values,
                                     aclDataType type, xishu_matrix **out)
{
    return with_values(matrix, values, type, false, true, out);
}

xishu_status xs_matrix_transpose(const xishu_matrix *matrix, xishu_matrix **out)
{
    xishu_matrix draft = derive(matrix);
    draft.view = xs_sparse_transposed(matrix->view);
    draft.values = retain(matrix->values);
    return publish(draft, out);
}

void xs_matrix_free(xishu_matrix *matrix)
{
    if (matrix) {
        release(matrix->values, matrix->values->arrays[0] ? matrix->pattern : NULL);
        release(matrix->pattern, NULL);
        xs_free(matrix);
    }
}

int64_t xs_matrix_bytes(const xishu_matrix *matrix)
{
    const struct xs_sparse *a = &matrix->view;
    return xs_sparse_outer_count(a) * (a->outer.data ? xs_index_size(a->outer.wide) : 0) +
           xs_sparse_inner_count(a) * xs_index_size(a->inner.wide) +
           xs_sparse_mask_count(a) * (a->masks ? (int64_t)sizeof *a->masks : 0) +
           a->nnz * xs_size_of(a->type) + xs_plan_cache_bytes(&matrix->pattern->plans);
}
