/* Operands for products over a semiring, and a plain reference to compare them with. */
#ifndef TESTS_SPARSE_PRODUCT_H
#define TESTS_SPARSE_PRODUCT_H

#include "patterns.h"

#define SEMIRING_TYPES                                                                             \
    {                                                                                              \
        ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16, ACL_BF16, ACL_COMPLEX64, ACL_COMPLEX128, ACL_BOOL,     \
            ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64, ACL_UINT8, ACL_UINT16, ACL_UINT32,          \
            ACL_UINT64                                                                             \
    }

/* These last until free_operands, which also frees the buffers. Values are small whole numbers, so
 * sums are exact. CSR, CSC and COO keep the pattern's disorder and duplicates. */
xishu_matrix *operand_of(struct pattern a, aclDataType type, xishu_format format);
xishu_matrix *operand_from(int64_t rows, int64_t cols, const double *dense, aclDataType type);
xishu_matrix *transpose_of(const xishu_matrix *a);
xishu_matrix *with_random_values(const xishu_matrix *a); /* Of fp32, whose sums round. */
xishu_matrix *any_operand(int64_t rows, int64_t cols, int64_t longest, aclDataType type);
xishu_matrix *spgemm_of(const xishu_matrix *a, const xishu_matrix *b,
                        const xishu_spgemm_options *options);
xishu_matrix *keep(xishu_matrix *a);
void free_operands(void);

/* Goes round all the formats. */
xishu_format nth_format(int64_t n);

/* COO with its rows and columns this far apart. */
xishu_matrix *spread_out(const xishu_matrix *a, int64_t row_step, int64_t col_step);

/* In operand_from, an element that is not stored. */
#define ABSENT 1e99

/* That c has exactly the product's entries, row by row, for a built-in semiring. */
void assert_product(const xishu_matrix *c, const xishu_matrix *a, const xishu_matrix *b,
                    const xishu_spgemm_options *options);

/* That c has the product's values at the mask's entries, in the mask's order. */
void assert_samples(const xishu_matrix *c, const xishu_matrix *a, const xishu_matrix *b,
                    const xishu_spgemm_options *options);

void assert_same_bits(const xishu_matrix *x, const xishu_matrix *y);

#endif
