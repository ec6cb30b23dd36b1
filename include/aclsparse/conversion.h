/* Sparse to dense, and back. Include cann_ops_sparse.h.
 *
 * The two matrices have one shape and type, and do not overlap. Nothing is kept in `buffer`, which
 * may be NULL except under XISHU_STRICT=1. A refused call leaves its output as it was. */
#ifndef XISHU_ACLSPARSE_CONVERSION_H
#define XISHU_ACLSPARSE_CONVERSION_H

#include "aclsparse/types.h"

XISHU_BEGIN_DECLS

typedef enum aclsparseSparseToDenseAlg_t {
    ACL_SPARSE_SPARSETODENSE_ALG_DEFAULT = 0
} aclsparseSparseToDenseAlg_t;

typedef enum aclsparseDenseToSparseAlg_t {
    ACL_SPARSE_DENSETOSPARSE_ALG_DEFAULT = 0
} aclsparseDenseToSparseAlg_t;

XISHU_API aclsparseStatus_t aclsparseSparseToDenseGetBufferSize(aclsparseHandle_t handle,
                                                                aclsparseConstSpMatDescr_t matA,
                                                                aclsparseDnMatDescr_t matB,
                                                                aclsparseSparseToDenseAlg_t alg,
                                                                size_t *size);

/* Writes every element of B, from A in any format. Duplicates add up. */
XISHU_API aclsparseStatus_t aclsparseSparseToDense(aclsparseHandle_t handle,
                                                   aclsparseConstSpMatDescr_t matA,
                                                   aclsparseDnMatDescr_t matB,
                                                   aclsparseSparseToDenseAlg_t alg, void *buffer);

/* B is CSR, CSC or COO, and may start with no entries and NULL arrays. The sequence is
 * GetBufferSize, Analysis, aclsparseSpMatGetSize, the format's SetPointers, and Convert.
 *
 * B may also be Blocked-ELL, with its indices given. Analysis then changes nothing, and Convert
 * writes only the values: the elements of the blocks that are named, and zeros for padding. */
XISHU_API aclsparseStatus_t aclsparseDenseToSparseGetBufferSize(aclsparseHandle_t handle,
                                                                aclsparseConstDnMatDescr_t matA,
                                                                aclsparseSpMatDescr_t matB,
                                                                aclsparseDenseToSparseAlg_t alg,
                                                                size_t *size);

/* Waits for the stream's work, and sets B's nnz to the number of A's elements that are not zero. */
XISHU_API aclsparseStatus_t aclsparseDenseToSparseAnalysis(aclsparseHandle_t handle,
                                                           aclsparseConstDnMatDescr_t matA,
                                                           aclsparseSpMatDescr_t matB,
                                                           aclsparseDenseToSparseAlg_t alg,
                                                           void *buffer);

/* Writes B's three arrays, sorted. It is an error if A no longer has B's nnz such elements. */
XISHU_API aclsparseStatus_t aclsparseDenseToSparseConvert(aclsparseHandle_t handle,
                                                          aclsparseConstDnMatDescr_t matA,
                                                          aclsparseSpMatDescr_t matB,
                                                          aclsparseDenseToSparseAlg_t alg,
                                                          void *buffer);

XISHU_END_DECLS

#endif
