#include "aclsparse/sparse_vector.h"
#include "api/aclsparse/descriptors.h"
#include "runtime/memory.h"

static xishu_status create(aclsparseSpVecDescr_t *descr, int64_t size, int64_t nnz,
                           const void *indices, const void *values, aclsparseIndexType_t index_type,
                           aclsparseIndexBase_t base, aclDataType type)
{
    XS_TRY(xs_check_not_null(descr, "descr"));
    *descr = NULL;
    struct aclsparseSpVecDescr draft = {
        {.size = size, .nnz = nnz, .values = (void *)values, .type = type}};
    XS_TRY(xs_check_count(size, "size"));
    XS_TRY(xs_check_count(nnz, "nnz"));
    XS_TRY(xs_check_type(type, "the vector"));
    XS_TRY(xs_make_indices(indices, index_type, base, &draft.view.indices));
    *descr = xs_alloc_copy(&draft, 1, sizeof draft);
    return *descr ? XISHU_OK : XISHU_ERROR_MEMORY;
}

aclsparseStatus_t aclsparseCreateSpVec(aclsparseSpVecDescr_t *descr, int64_t size, int64_t nnz,
                                       void *indices, void *values, aclsparseIndexType_t idxType,
                                       aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create(descr, size, nnz, indices, values, idxType, idxBase, valueType));
}

aclsparseStatus_t aclsparseCreateConstSpVec(aclsparseConstSpVecDescr_t *descr, int64_t size,
                                            int64_t nnz, const void *indices, const void *values,
                                            aclsparseIndexType_t idxType,
                                            aclsparseIndexBase_t idxBase, aclDataType valueType)
{
    return SPARSE_RESULT(create((aclsparseSpVecDescr_t *)descr, size, nnz, indices, values, idxType,
                                idxBase, valueType));
}

aclsparseStatus_t aclsparseDestroySpVec(aclsparseConstSpVecDescr_t descr)
{
    xs_free(descr);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpVecGet(aclsparseConstSpVecDescr_t descr, int64_t *size, int64_t *nnz,
                                    void **indices, void **values, aclsparseIndexType_t *idxType,
                                    aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(size, descr->view.size);
    GIVE(nnz, descr->view.nnz);
    GIVE(indices, (void *)descr->view.indices.data);
    GIVE(values, descr->view.values);
    GIVE(idxType, xs_index_type_of(descr->view.indices));
    GIVE(idxBase, descr->view.indices.base);
    GIVE(valueType, descr->view.type);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstSpVecGet(aclsparseConstSpVecDescr_t descr, int64_t *size,
                                         int64_t *nnz, const void **indices, const void **values,
                                         aclsparseIndexType_t *idxType,
                                         aclsparseIndexBase_t *idxBase, aclDataType *valueType)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseSpVecGet(descr, size, nnz, (void **)indices, (void **)values, idxType, idxBase,
                             valueType);
}

aclsparseStatus_t aclsparseSpVecGetIndexBase(aclsparseConstSpVecDescr_t descr,
                                             aclsparseIndexBase_t *idxBase)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(idxBase, descr->view.indices.base);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseSpVecGetValues(aclsparseConstSpVecDescr_t descr, void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    GIVE(values, descr->view.values);
    return ACL_SPARSE_STATUS_SUCCESS;
}

aclsparseStatus_t aclsparseConstSpVecGetValues(aclsparseConstSpVecDescr_t descr,
                                               const void **values)
{
    REQUIRE(SPARSE_RESULT, descr);
    return aclsparseSpVecGetValues(descr, (void **)values);
}

aclsparseStatus_t aclsparseSpVecSetValues(aclsparseSpVecDescr_t descr, void *values)
{
    REQUIRE(SPARSE_RESULT, descr);
    descr->view.values = values;
    return ACL_SPARSE_STATUS_SUCCESS;
}
