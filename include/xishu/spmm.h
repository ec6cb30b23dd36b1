/* Sparse times dense. Include xishu.h. */
#ifndef XISHU_SPMM_H
#define XISHU_SPMM_H

#include "aclsparse/types.h"
#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

/* c = alpha * a * b + beta * c, with the types and rules of aclsparseSpMM; for int8, alpha and
 * beta are whole numbers. An fp32 `a` in CSR, CSC, COO or DOK also takes b and c of fp64 in the
 * host's memory: its values are widened as they are read, with no copy and no plan. Otherwise
 * repeated products earn `a` a plan (plans.h). */
XISHU_API xishu_status xishu_spmm(double alpha, const xishu_matrix *a, const xishu_dense *b,
                                  double beta, const xishu_dense *c);

enum { XISHU_EXPLANATION_SIZE = 4096 };

/* Writes to `text` how xishu_spmm would multiply these and why. It plans, and multiplies nothing.
 * A `size` of XISHU_EXPLANATION_SIZE is always enough. The lines are for people, and may change. */
XISHU_API xishu_status xishu_spmm_explain(const xishu_matrix *a, const xishu_dense *b,
                                          const xishu_dense *c, char *text, size_t size);

/* Promises that the contents of matA's values will not change, so that a later Preprocess may
 * copy them into its plan in the order that it reads them. Values given afterwards through
 * aclsparseSpMatSetValues are read afresh until the next Preprocess. To change the values in
 * place after all, declare again once they are changed. */
XISHU_API xishu_status xishu_declare_constant_values(aclsparseConstSpMatDescr_t matA);

XISHU_END_DECLS

#endif
