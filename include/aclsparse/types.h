/* Statuses, enumerations and opaque types of aclsparse. Include cann_ops_sparse.h.
 *
 * A descriptor borrows its arrays, which must stay valid until the work that uses them is done.
 * The descriptor itself may be changed or destroyed as soon as a call returns. An empty array may
 * be NULL. Destroy functions accept NULL, and getters skip an output that is NULL. */
#ifndef XISHU_ACLSPARSE_TYPES_H
#define XISHU_ACLSPARSE_TYPES_H

#include "acl/acl_base.h"

typedef enum aclsparseStatus_t {
    ACL_SPARSE_STATUS_SUCCESS = 0,
    ACL_SPARSE_STATUS_NOT_INITIALIZED = 1,
    ACL_SPARSE_STATUS_ALLOC_FAILED = 2,
    ACL_SPARSE_STATUS_INVALID_VALUE = 3,
    ACL_SPARSE_STATUS_ARCH_MISMATCH = 4,
    ACL_SPARSE_STATUS_MAPPING_ERROR = 5,
    ACL_SPARSE_STATUS_EXECUTION_FAILED = 6,
    ACL_SPARSE_STATUS_INTERNAL_ERROR = 7,
    ACL_SPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED = 8,
    ACL_SPARSE_STATUS_ZERO_PIVOT = 9,
    ACL_SPARSE_STATUS_NOT_SUPPORTED = 10,
    ACL_SPARSE_STATUS_INSUFFICIENT_RESOURCES = 11,
    ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR = 12
} aclsparseStatus_t;

typedef enum aclsparseOperation_t {
    ACL_SPARSE_OP_NON_TRANSPOSE = 0,
    ACL_SPARSE_OP_TRANSPOSE = 1,
    ACL_SPARSE_OP_CONJUGATE_TRANSPOSE = 2
} aclsparseOperation_t;

typedef enum aclsparseOrder_t {
    ACL_SPARSE_ORDER_COL = 1,
    ACL_SPARSE_ORDER_ROW = 2
} aclsparseOrder_t;

typedef enum aclsparseIndexType_t {
    ACL_SPARSE_INDEX_32I = 2,
    ACL_SPARSE_INDEX_64I = 3
} aclsparseIndexType_t;

typedef enum aclsparseIndexBase_t {
    ACL_SPARSE_INDEX_BASE_ZERO = 0,
    ACL_SPARSE_INDEX_BASE_ONE = 1
} aclsparseIndexBase_t;

typedef enum aclsparseFormat_t {
    ACL_SPARSE_FORMAT_CSR = 1,
    ACL_SPARSE_FORMAT_CSC = 2,
    ACL_SPARSE_FORMAT_COO = 3,
    ACL_SPARSE_FORMAT_BLOCKED_ELL = 5,
    ACL_SPARSE_FORMAT_BSR = 6,
    ACL_SPARSE_FORMAT_SLICED_ELLPACK = 7
} aclsparseFormat_t;

/* HOST scalars are read during the call; DEVICE scalars when the work runs, in stream order. */
typedef enum aclsparsePointerMode_t {
    ACL_SPARSE_POINTER_MODE_HOST = 0,
    ACL_SPARSE_POINTER_MODE_DEVICE = 1
} aclsparsePointerMode_t;

typedef struct aclsparseContext *aclsparseHandle_t;
typedef struct aclsparseSpMatDescr *aclsparseSpMatDescr_t;
typedef struct aclsparseDnMatDescr *aclsparseDnMatDescr_t;
typedef struct aclsparseSpVecDescr *aclsparseSpVecDescr_t;
typedef struct aclsparseDnVecDescr *aclsparseDnVecDescr_t;
typedef const struct aclsparseSpMatDescr *aclsparseConstSpMatDescr_t;
typedef const struct aclsparseDnMatDescr *aclsparseConstDnMatDescr_t;
typedef const struct aclsparseSpVecDescr *aclsparseConstSpVecDescr_t;
typedef const struct aclsparseDnVecDescr *aclsparseConstDnVecDescr_t;

#endif
