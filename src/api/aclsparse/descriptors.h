/* What the aclsparse descriptors hold. */
#ifndef XS_API_ACLSPARSE_DESCRIPTORS_H
#define XS_API_ACLSPARSE_DESCRIPTORS_H

#include <stdatomic.h>

#include "api/status.h"
#include "core/plans.h"

struct aclsparseSpMatDescr {
    struct xs_sparse view;
    int64_t padding;  /* Among the view's nnz, by its creator's word. */
    int64_t ell_cols; /* Blocked-ELL's, which a view without rows does not show. */
    struct xs_buffer_plans plans;
    uint64_t product; /* The stamp of the SpGEMM plan whose pattern it was last given, or 0. */
};

struct aclsparseDnMatDescr {
    xishu_stack view;
    aclsparseOrder_t order;
    int64_t batch_stride; /* As it was set. The view's is 0 in a batch of one. */
};

struct aclsparseSpVecDescr {
    struct xs_sparse_vector view;
};

struct aclsparseDnVecDescr {
    struct xs_dense_vector view;
};

/* For when a descriptor's pattern is replaced or written. */
static inline void xs_retire_plans(struct aclsparseSpMatDescr *descr)
{
    xs_retire_pattern(&descr->plans);
    descr->product = 0;
}

/* For an output that has been counted. Arrays for fewer entries must not be mistaken for room,
 * should SetPointers be forgotten. */
static inline void xs_expect_entries(struct aclsparseSpMatDescr *descr, int64_t nnz)
{
    struct xs_sparse *view = &descr->view;
    if (nnz > view->nnz && view->nnz > 0)
        view->inner.data = view->values = NULL;
    view->nnz = nnz;
    xs_retire_plans(descr);
}

static inline xishu_status xs_check_unbatched(int64_t count, const char *name)
{
    if (count <= 1)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                   "%s is a batch of %" PRId64 ", which only SpMM and SDDMM take", name, count);
}

static inline xishu_status xs_check_descr_format(aclsparseConstSpMatDescr_t descr,
                                                 xishu_format format)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    if (descr->view.format != format)
        return XS_FAIL(XISHU_ERROR_VALUE, "descr is %s, not %s", xs_format_name(descr->view.format),
                       xs_format_name(format));
    return XISHU_OK;
}

static inline xishu_status xs_check_order(aclsparseOrder_t order)
{
    if (order == ACL_SPARSE_ORDER_ROW || order == ACL_SPARSE_ORDER_COL)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "order is %d, which is not an aclsparseOrder_t", (int)order);
}

static inline xishu_status xs_make_indices(const void *data, aclsparseIndexType_t type,
                                           aclsparseIndexBase_t base, struct xs_indices *out)
{
    if (type != ACL_SPARSE_INDEX_32I && type != ACL_SPARSE_INDEX_64I)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "an index type is %d, which is not an aclsparseIndexType_t", (int)type);
    if (base != ACL_SPARSE_INDEX_BASE_ZERO && base != ACL_SPARSE_INDEX_BASE_ONE)
        return XS_FAIL(XISHU_ERROR_VALUE, "idxBase is %d, which is not an aclsparseIndexBase_t",
                       (int)base);
    *out = (struct xs_indices){data, type == ACL_SPARSE_INDEX_64I, (int)base};
    return XISHU_OK;
}

static inline aclsparseIndexType_t xs_index_type_of(struct xs_indices x)
{
    return x.wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
}

#endif
