/* CSR-Block tensors, and one problem that every operator of theirs can run. */
#ifndef TESTS_BLOCK_CASE_H
#define TESTS_BLOCK_CASE_H

#include "support.h"

extern const aclDataType block_types[4];

xishu_dense new_matrix(aclDataType type, int64_t rows, int64_t cols);

/* Quarters from -1 to 1, which every type holds. */
xishu_dense random_matrix(aclDataType type, int64_t rows, int64_t cols);

/* Stretches of absent, full and nearly empty rows. */
xishu_dense mixed_rows(aclDataType type, int64_t rows, int64_t cols);

void assert_same_matrix(const xishu_dense *a, const xishu_dense *b);

/* Arrays of the sizes described. */
xishu_block_tensor new_tensor(const xishu_block_info *info);

/* Writes the tensor, checks its index, and frees the builder. */
xishu_block_tensor built(xishu_block_builder *builder);
xishu_block_tensor compressed(xishu_block_shape shape, const xishu_dense *dense,
                              const xishu_block_options *options);
xishu_block_info described(const xishu_block_tensor *tensor);
xishu_dense decompressed(const xishu_block_tensor *tensor);

enum block_op { RETRIEVE, DECOMPRESS, MM, LINEAR, RELU, GELU, SUM, MEAN, WEIGHTED, ATTENTION, OPS };

/* The inputs that have gradients. The first two are the tensor's arrays. */
enum block_input { DENSE, SCATTERED, ROWS, WEIGHTS, BIAS, FACTORS, QUERIES, INPUTS };

struct block_problem {
    xishu_block_shape shape;
    xishu_block_tensor tensor;
    xishu_dense inputs[INPUTS];
    xishu_dense indices, offsets;
};

#define ATTENTION_SCALE 0.375

/* Indices repeat and miss, and the first bag is empty. */
struct block_problem new_problem(xishu_block_shape shape, int64_t n, int64_t queries, int64_t bags);

/* The same values and the same meta. With `strided`, the other operands are column-major. */
struct block_problem problem_as(const struct block_problem *p, aclDataType type, bool strided);
xishu_dense matrix_as(const xishu_dense *from, aclDataType type, bool strided);

/* Of the right shape, and full of NaN. */
xishu_dense new_result(const struct block_problem *p, enum block_op op);

struct block_gradients {
    xishu_block_gradient stored;
    xishu_dense of[INPUTS]; /* Zeros at first. fill_stored_gradients sets DENSE and SCATTERED. */
};

struct block_gradients new_gradients(const struct block_problem *p, bool strided);
void fill_stored_gradients(struct block_gradients *g);

xishu_status run_forward(const struct block_problem *p, enum block_op op, const xishu_dense *out);
xishu_status run_backward(const struct block_problem *p, enum block_op op,
                          const xishu_dense *grad_out, struct block_gradients *g);

#endif
