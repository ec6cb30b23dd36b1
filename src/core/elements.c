#include "core/matrix.h"

#include "formats/number.h"
#include "formats/values.h"
#include "runtime/token.h"

static xishu_status add_table(xishu_matrix **matrix, int64_t capacity)
{
    const xishu_status status = xs_dok_index(&(*matrix)->view, capacity, &(*matrix)->pattern->dok);
    if (status == XISHU_OK) {
        (*matrix)->passing_values = true; /* So that setting a stored value keeps the plans. */
    } else {
        xs_matrix_free(*matrix);
        *matrix = NULL;
    }
    return status;
}

xishu_status xs_matrix_make_dok(xishu_matrix **matrix)
{
    return add_table(matrix, (*matrix)->view.nnz);
}

/* ---- Reading ---- */

struct search {
    const struct xs_sparse *a;
    int64_t row, col, matches, position;
    struct xs_total total;
};

static xishu_status consider(void *context, int64_t row, int64_t col, int64_t position)
{
    struct search *s = context;
    if (row == s->row && col == s->col) {
        const aclDataType type = s->a->type;
        xs_add_to_total(&s->total, xs_at(s->a->values, position * xs_size_of(type)), type);
        s->position = position;
        s->matches++;
    }
    return XISHU_OK;
}

static void search(struct search *s)
{
    const struct xs_sparse *a = s->a;
    const bool by_row = a->format == XISHU_FORMAT_CSR;
    if (a->nnz == 0 || (!by_row && a->format != XISHU_FORMAT_CSC)) {
        xs_sparse_visit(a, consider, s);
        return;
    }
    const int64_t line = by_row ? s->row : s->col;
    for (int64_t p = xs_index(a->outer, line); p < xs_index(a->outer, line + 1); p++)
        consider(s, by_row ? line : xs_index(a->inner, p), by_row ? xs_index(a->inner, p) : line,
                 p);
}

xishu_status xs_matrix_get(const xishu_matrix *matrix, int64_t row, int64_t col, void *value,
                           bool *stored)
{
    const struct xs_sparse *a = &matrix->view;
    const int64_t size = xs_size_of(a->type);
    struct search s = {.a = a, .row = row, .col = col, .position = -1};
    union xs_scalar found = {.c128 = {0, 0}};
    if (matrix->pattern->dok)
        s.position = xs_dok_find(matrix->pattern->dok, a, row, col);
    else
        search(&s);
    if (s.matches > 1)
        XS_TRY(xs_store_total(s.total, &found, a->type));
    else if (s.position >= 0)
        xs_copy_value(&found, 0, a->values, s.position, size);
    memcpy(value, &found, (size_t)size);
    *stored = s.position >= 0;
    return XISHU_OK;
}

/* ---- Editing ---- */

/* Gives the matrix arrays that are its alone, with room for `entries`. Growing by half each time
 * keeps an edit constant on average. */
static xishu_status make_room(xishu_matrix *matrix, int64_t entries)
{
    if (entries <= matrix->capacity && matrix->pattern->references == 1 &&
        matrix->values->references == 1)
        return XISHU_OK;

    const struct xs_sparse *a = &matrix->view;
    const int64_t capacity = entries + entries / 2 + 8;
    struct xs_sparse copy = xs_sparse_draft(XISHU_FORMAT_COO, a, capacity);
    XS_TRY(xs_sparse_allocate(&copy, false));
    copy.nnz = a->nnz;
    for (int64_t p = 0; p < a->nnz; p++) {
        xs_set_index((void *)copy.outer.data, copy.outer.wide, p, xs_index(a->outer, p));
        xs_set_index((void *)copy.inner.data, copy.inner.wide, p, xs_index(a->inner, p));
        xs_copy_value(copy.values, p, a->values, p, xs_size_of(a->type));
    }
    xishu_matrix *grown;
    XS_TRY(xs_matrix_adopt(&copy, &grown));
    XS_TRY(add_table(&grown, capacity));
    grown->capacity = capacity;
    grown->no_plans = matrix->no_plans;

    const xishu_matrix old = *matrix;
    *matrix = *grown;
    *grown = old;
    xs_matrix_free(grown);
    return XISHU_OK;
}

static void retire_pattern(xishu_matrix *matrix)
{
    xs_plan_cache_clear(&matrix->pattern->plans);
    matrix->pattern->token = xs_new_token();
}

static void retire_values(xishu_matrix *matrix)
{
    xs_plan_cache_clear_values(&matrix->pattern->plans, matrix->values->token);
    matrix->values->token = xs_new_token();
}

xishu_status xs_matrix_set(xishu_matrix *matrix, int64_t row, int64_t col, const void *value)
{
    struct xs_sparse *a = &matrix->view;
    const int64_t size = xs_size_of(a->type);
    int64_t position = xs_dok_find(matrix->pattern->dok, a, row, col);
    union xs_scalar copy; /* `value` may point into the arrays that are about to move. */
    memcpy(&copy, value, (size_t)size);

    XS_TRY(make_room(matrix, a->nnz + (position < 0)));
    if (position < 0) {
        position = a->nnz;
        xs_dok_append(matrix->pattern->dok, a, row, col);
        retire_pattern(matrix);
    }
    xs_copy_value(a->values, position, &copy, 0, size);
    retire_values(matrix);
    return XISHU_OK;
}

xishu_status xs_matrix_delete(xishu_matrix *matrix, int64_t row, int64_t col)
{
    const int64_t position = xs_dok_find(matrix->pattern->dok, &matrix->view, row, col);
    if (position < 0)
        return XISHU_OK;
    XS_TRY(make_room(matrix, matrix->view.nnz));
    xs_dok_remove(matrix->pattern->dok, &matrix->view, position);
    retire_pattern(matrix);
    retire_values(matrix);
    return XISHU_OK;
}
