/* xishu_matrix: a view, with shared ownership of its arrays and plans. */
#ifndef XS_CORE_MATRIX_H
#define XS_CORE_MATRIX_H

#include <stdatomic.h>

#include "core/plans.h"
#include "formats/dok.h"

/* Arrays that several matrices may share. */
struct xs_shared {
    atomic_int references;
    uint64_t token;
    const void *arrays[3];      /* NULL if borrowed. */
    struct xs_dok *dok;         /* A pattern that has one is DOK. */
    struct xs_plan_cache plans; /* A pattern's, with whatever values. */
};

struct xishu_matrix {
    struct xs_sparse view;
    struct xs_shared *pattern, *values;

    /* Values that came from with_values are likely to be used once, so plans read them afresh.
     * Others may be repacked, in plans that last no longer than they do. */
    bool passing_values;

    bool no_plans;    /* It keeps none. */
    int64_t capacity; /* DOK: the entries that it may grow to in place, if no one shares them. */
};

/* Takes the view's checked arrays, which came from xs_alloc, even if it fails. */
xishu_status xs_matrix_adopt(const struct xs_sparse *view, xishu_matrix **out);

/* These check them first. */
xishu_status xs_matrix_copy(const struct xs_sparse *view, int threads, xishu_matrix **out);
xishu_status xs_matrix_borrow(const struct xs_sparse *view, int threads, xishu_matrix **out);

/* The same pattern over `values`, which it takes even if it fails. */
xishu_status xs_matrix_adopt_values(const xishu_matrix *matrix, const void *values,
                                    aclDataType type, bool passing, xishu_matrix **out);

xishu_status xs_matrix_borrow_values(const xishu_matrix *matrix, const void *values,
                                     aclDataType type, xishu_matrix **out);

xishu_status xs_matrix_transpose(const xishu_matrix *matrix, xishu_matrix **out);
void xs_matrix_free(xishu_matrix *matrix);

static inline xishu_format xs_matrix_format(const xishu_matrix *matrix)
{
    return matrix->pattern->dok ? XISHU_FORMAT_DOK : matrix->view.format;
}

/* A matrix as a job takes it. */
static inline struct xs_sparse xs_matrix_operand(const xishu_matrix *matrix)
{
    struct xs_sparse a = matrix->view;
    a.checked = true;
    a.constant = !matrix->passing_values;
    return a;
}

/* For jobs on `a`, a view of the matrix. Plans that copy values need it to have its own. */
static inline struct xs_plan_home xs_home_of(const xishu_matrix *matrix, const struct xs_sparse *a)
{
    return (struct xs_plan_home){matrix->no_plans ? NULL : &matrix->pattern->plans,
                                 a->constant ? matrix->values->token : 0, xs_plan_budget(a)};
}

static inline void xs_keep_plans_with(const xishu_matrix *matrix, const struct xs_sparse *a,
                                      struct xs_job *job)
{
    job->plans.home = xs_home_of(matrix, a);
}

/* Of its arrays, and of every plan that is kept with its pattern. */
int64_t xs_matrix_bytes(const xishu_matrix *matrix);

/* Turns a new COO matrix into DOK. On failure it is freed, and *matrix is NULL. */
xishu_status xs_matrix_make_dok(xishu_matrix **matrix);

xishu_status xs_matrix_get(const xishu_matrix *matrix, int64_t row, int64_t col, void *value,
                           bool *stored);

/* The matrix is DOK. A failure leaves it as it was. */
xishu_status xs_matrix_set(xishu_matrix *matrix, int64_t row, int64_t col, const void *value);
xishu_status xs_matrix_delete(xishu_matrix *matrix, int64_t row, int64_t col);

#endif
