/* Checks of dense operands against a sparse matrix, and against each other. */
#ifndef XS_CORE_RULES_SHAPES_H
#define XS_CORE_RULES_SHAPES_H

#include "core/rules.h"

/* What a dense operand has a row for. */
enum xs_extent { XS_EACH_ROW, XS_EACH_COLUMN, XS_EACH_ENTRY };

static inline xishu_status xs_check_rows(const xishu_dense *d, const char *name,
                                         enum xs_extent extent, const struct xs_sparse *a,
                                         const char *a_name)
{
    static const char *const nouns[] = {"rows", "columns", "values"};
    const int64_t extents[] = {a->rows, a->cols, a->nnz};
    XS_TRY(xs_check_dense_shape(d, name));
    if (d->rows == extents[extent])
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "shapes do not match: %s has %" PRId64 " rows, but %s has %" PRId64 " %s", name,
                   d->rows, a_name, extents[extent], nouns[extent]);
}

static inline xishu_status xs_check_stacks_alike(const xishu_stack *s, const char *name,
                                                 const xishu_stack *other, const char *other_name)
{
    XS_TRY(xs_check_stack_shape(s, name));
    XS_TRY(xs_check_same_count("heads", s->count, name, other->count, other_name));
    return xs_check_same_count("columns", s->first.cols, name, other->first.cols, other_name);
}

static inline xishu_status xs_check_real(aclDataType type, const char *name, const char *operation)
{
    if (xs_types[type].kind == XS_REAL)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_TYPE, "%s is %s, which has no %s", name, xs_type_name(type),
                   operation);
}

#endif
