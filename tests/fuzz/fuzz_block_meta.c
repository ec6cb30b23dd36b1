/* Every operator of CSR-Block, on a tensor whose `meta` is damaged or cut short. */
#include <string.h>

#include "acl/acl.h"
#include "input.h"

enum { QUERIES = 12, BAGS = 3, OUTPUTS = 5 };

static xishu_block_tensor written(xishu_block_builder *builder)
{
    xishu_block_info info;
    EXPECT(xishu_block_builder_describe(builder, &info) == XISHU_OK);
    const xishu_block_tensor tensor = {matrix(info.type, info.dense_rows, info.shape.width),
                                       array(info.scattered_values, aclDataTypeSize(info.type)),
                                       info.scattered_values, array(info.meta_bytes, 1),
                                       info.meta_bytes};
    EXPECT(xishu_block_builder_write(builder, &tensor) == XISHU_OK);
    return tensor;
}

/* With full rows and thin ones, whose indices become the queries. */
static xishu_block_tensor sound_tensor(const xishu_block_shape *shape, const xishu_dense *indices)
{
    static const aclDataType types[] = {ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16, ACL_BF16};
    const xishu_dense whole = matrix(ACL_INT8, shape->batch * shape->rows, shape->width);
    const xishu_dense dense = matrix(types[choose(4)], whole.rows, whole.cols);
    for (int64_t q = 0; q < QUERIES; q++) {
        const int64_t row = (choose(256) + 37 * q) % whole.rows;
        ((int64_t *)indices->data)[2 * q] = row / shape->rows;
        ((int64_t *)indices->data)[2 * q + 1] = row % shape->rows;
        memset((int8_t *)whole.data + row * whole.cols, 1,
               (size_t)(q % 3 * (q % 2 ? 1 : whole.cols / 2)));
    }
    xishu_block_builder *builder;
    EXPECT(xishu_dense_copy(&whole, &dense) == XISHU_OK);
    EXPECT(xishu_block_builder_from_dense(
               shape, &dense,
               &(xishu_block_options){.block_size = 1 + choose(4), .density_threshold = 0.5},
               &builder) == XISHU_OK);
    const xishu_block_tensor tensor = written(builder);
    xishu_block_builder_free(builder);
    return tensor;
}

static void damage(xishu_block_tensor *tensor)
{
    while (has_input() && tensor->meta_bytes >= 8) {
        const int64_t at = choose((int)tensor->meta_bytes - 7), number = hostile_number();
        const int kind = choose(8);
        if (kind == 7) {
            tensor->meta = at ? memcpy(array(at, 1), tensor->meta, (size_t)at) : NULL;
            tensor->meta_bytes = at;
            return;
        }
        memcpy((char *)tensor->meta + (kind < 4 ? at / 8 * 8 : at), &number,
               kind < 4    ? 8
               : kind == 4 ? 4
                           : 1);
    }
}

static void differentiate(const xishu_block_tensor *tensor, const xishu_dense *indices,
                          const xishu_dense *grad_out)
{
    const size_t size = aclDataTypeSize(grad_out->type);
    xishu_block_gradient g;
    if (xishu_block_gradient_capacity(tensor, indices, &g) != XISHU_OK)
        return;
    EXPECT(g.dense.capacity <= QUERIES && g.scattered.capacity <= QUERIES * grad_out->cols);
    g.dense.indices = array(g.dense.capacity, 8);
    g.dense.values = array(g.dense.capacity * grad_out->cols, size);
    g.scattered.indices = array(g.scattered.capacity, 8);
    g.scattered.values = array(g.scattered.capacity, size);
    if (xishu_block_retrieve_backward(tensor, indices, grad_out, &g) == XISHU_OK)
        xishu_block_update(tensor, -1, &g);
}

static void rebuild(const xishu_block_tensor *tensor, const xishu_dense *indices,
                    const xishu_dense *rows)
{
    xishu_block_builder *builder;
    xishu_block_info info;
    if (xishu_block_builder_from_tensor(tensor, &builder) != XISHU_OK)
        return;
    if (xishu_block_builder_add(builder, indices, rows, 0) == XISHU_OK &&
        xishu_block_builder_describe(builder, &info) == XISHU_OK) {
        const xishu_block_tensor grown = written(builder);
        EXPECT(xishu_block_check(&grown) == XISHU_OK);
    }
    xishu_block_builder_free(builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start_input(data, size);
    const xishu_block_shape shape = {3, 1 + choose(3), 1 + choose(120), 2 + choose(20)};
    const xishu_dense indices = matrix(ACL_INT64, QUERIES, 2);
    xishu_block_tensor tensor = sound_tensor(&shape, &indices);
    damage(&tensor);

    const aclDataType type = tensor.dense.type;
    const xishu_dense offsets = xishu_row_major((int32_t[BAGS]){0, 5, 5}, ACL_INT32, BAGS, 1);
    const xishu_dense rows = matrix(type, QUERIES, shape.width),
                      bags = matrix(type, BAGS, shape.width);
    const xishu_dense weights = filled_matrix(type, shape.width, OUTPUTS),
                      product = matrix(type, QUERIES, OUTPUTS);
    const xishu_dense queries = filled_matrix(type, BAGS, shape.width),
                      all = matrix(type, shape.batch * shape.rows, shape.width);
    xishu_block_info info;

    xishu_block_check(&tensor);
    xishu_block_retrieve(&tensor, &indices, &rows);
    xishu_block_retrieve_mm(&tensor, &indices, &weights, NULL, XISHU_ACTIVATION_RELU, &product);
    xishu_block_retrieve_bag(&tensor, &indices, &offsets, NULL, XISHU_BAG_MEAN, &bags);
    xishu_block_retrieve_attention(&tensor, &indices, &offsets, &queries, 1, &bags);
    xishu_block_decompress(&tensor, &all);
    if (xishu_block_describe(tensor.meta, tensor.meta_bytes, &info) == XISHU_OK &&
        info.dense_rows + info.scattered_rows < 4096) {
        const xishu_dense stored = matrix(ACL_INT64, info.dense_rows + info.scattered_rows, 2);
        xishu_block_stored_rows(&tensor, &stored);
    }
    differentiate(&tensor, &indices, &rows);
    rebuild(&tensor, &indices, &rows);
    return 0;
}
