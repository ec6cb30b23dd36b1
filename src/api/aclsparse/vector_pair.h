/* The checks of every operator between a sparse vector and a dense one. */
#ifndef XS_API_ACLSPARSE_VECTOR_PAIR_H
#define XS_API_ACLSPARSE_VECTOR_PAIR_H

#include "formats/vector.h"

enum { XS_Y_VALUES, XS_X_INDICES, XS_X_VALUES, XS_PAIR_ARRAYS };

xishu_status xs_check_pair_shapes(const struct xs_sparse_vector *x,
                                  const struct xs_dense_vector *y);

/* Gives the arrays, and checks that they can exist. */
xishu_status xs_check_pair_arrays(const struct xs_sparse_vector *x, const struct xs_dense_vector *y,
                                  struct xs_span arrays[XS_PAIR_ARRAYS]);

#endif
