#include "api/aclsparse/vector_pair.h"

xishu_status xs_check_pair_shapes(const struct xs_sparse_vector *x, const struct xs_dense_vector *y)
{
    if (x->type != y->type)
        return XS_FAIL(XISHU_ERROR_TYPE, "vecX is %s, but vecY is %s", xs_type_name(x->type),
                       xs_type_name(y->type));
    if (x->size > y->size)
        return XS_FAIL(XISHU_ERROR_VALUE, "vecX has size %" PRId64 ", more than vecY's %" PRId64,
                       x->size, y->size);
    return XISHU_OK;
}

xishu_status xs_check_pair_arrays(const struct xs_sparse_vector *x, const struct xs_dense_vector *y,
                                  struct xs_span arrays[XS_PAIR_ARRAYS])
{
    arrays[XS_Y_VALUES] = xs_values_span(y->values, y->size, y->type, "vecY's values");
    arrays[XS_X_INDICES] = xs_indices_span(x->indices, x->nnz, "vecX's indices");
    arrays[XS_X_VALUES] = xs_values_span(x->values, x->nnz, x->type, "vecX's values");
    XS_TRY(xs_check_array(arrays[XS_Y_VALUES], xs_types[y->type].alignment));
    XS_TRY(xs_check_array(arrays[XS_X_INDICES], xs_index_size(x->indices.wide)));
    return xs_check_array(arrays[XS_X_VALUES], xs_types[x->type].alignment);
}
