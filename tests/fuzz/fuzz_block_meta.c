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
    const double threshold = choose(2) ? 0 : 0.5;
    EXPECT(xishu_dense_copy(&whole, &dense) == XISHU_OK);
    EXPECT(xishu_block_builder_from_dense(
               shape, &dense,
               &(xishu_block_options){.block_size = 1 + choose(4), .density_threshold = threshold},
               &builder) == XISHU_OK);
    EXPECT(xishu_block_builder_set_version(builder, choose(3)) == XISHU_OK);
    const xishu_block_tensor tensor = written(builder);
    xishu_block_builder_free(builder);
    return tensor;
}

/* Whether it could be done. A new index is sound, whatever it was made from. */
static bool reindex(xishu_block_tensor *tensor, int64_t room)
{
    int64_t bytes;
    if (xishu_block_reindex_bytes(tensor, room, &bytes) != XISHU_OK)
        return false;
    void *meta = array(bytes, 1);
    EXPECT(xishu_block_reindex(tensor, room, meta, bytes) == XISHU_OK);
    tensor->meta = meta;
    tensor->meta_bytes = bytes;
    EXPECT(xishu_block_check(tensor) == XISHU_OK);
    return true;
}

/* Adds to, ensures or removes some of the rows at `indices`. */
static xishu_status edit(xishu_block_tensor *tensor, const xishu_dense *indices, int how)
{
    const int64_t capacity = tensor->dense.rows + QUERIES, first = choose(QUERIES);
    const xishu_dense some = xishu_row_major((int64_t *)indices->data + 2 * first, ACL_INT64,
                                             choose(QUERIES - (int)first) + 1, 2),
                      rows = filled_matrix(tensor->dense.type, some.rows, tensor->dense.cols);
    xishu_dense roomy = matrix(rows.type, capacity, rows.cols);
    roomy.rows = tensor->dense.rows;
    EXPECT(xishu_dense_copy(&tensor->dense, &roomy) == XISHU_OK);
    tensor->dense = roomy;
    if (how == 0)
        return xishu_block_insert(tensor, capacity, &some, &rows, 0, NULL);
    return how == 1 ? xishu_block_ensure(tensor, capacity, &some, &rows, NULL)
                    : xishu_block_remove(tensor, &some, NULL);
}

static void serve_as_int8(xishu_block_tensor tensor, const xishu_block_bags *bags)
{
    const int64_t width = tensor.dense.cols;
    const xishu_dense codes = matrix(ACL_INT8, tensor.dense.rows, width + XISHU_BLOCK_INT8_TRAILER),
                      weights = filled_matrix(ACL_FLOAT, width, OUTPUTS),
                      product = matrix(ACL_FLOAT, QUERIES, OUTPUTS),
                      scores = matrix(ACL_FLOAT, BAGS, OUTPUTS);
    xishu_block_quantize(&tensor, &codes);
    tensor.dense = codes;
    tensor.scattered = array(tensor.scattered_values, sizeof(float));
    xishu_block_retrieve_mm(&tensor, bags->indices, &weights, NULL, XISHU_ACTIVATION_NONE,
                            &product);
    xishu_block_pool_mlp(&tensor, bags, &(xishu_block_layer){.weights = &weights}, 1, &scores);
}

static void train(const xishu_block_tensor *tensor, const xishu_block_bags *bags,
                  const xishu_dense *grad_out)
{
    const aclDataType type = grad_out->type == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
    const xishu_block_optimizer adagrad = {
        XISHU_STEP_ADAGRAD, .rate = 0.5, .epsilon = 1,
        .dense_sums = matrix(type, tensor->dense.rows, tensor->dense.cols),
        .scattered_sums = array(tensor->scattered_values, aclDataTypeSize(type))};
    xishu_block_pool_step(tensor, bags, grad_out, &adagrad);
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
    for (int edits = choose(4); edits > 0; edits--) {
        EXPECT(reindex(&tensor, QUERIES + choose(8)));
        EXPECT(edit(&tensor, &indices, choose(3)) == XISHU_OK);
        EXPECT(xishu_block_check(&tensor) == XISHU_OK);
    }
    const xishu_block_bags equal = {&indices, .mode = (xishu_bag_mode)choose(3), .has_padding = 1};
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
        const xishu_dense stored =
            matrix(ACL_INT64, info.dense_rows - info.free_slots + info.scattered_rows, 2);
        xishu_block_stored_rows(&tensor, &stored);
    }
    differentiate(&tensor, &indices, &rows);
    rebuild(&tensor, &indices, &rows);
    serve_as_int8(tensor, &equal);
    train(&tensor, &equal, &queries);
    for (int how = 2; how >= 0; how--)
        edit(&tensor, &indices, how);
    reindex(&tensor, size % 2 ? 0 : QUERIES);
    return 0;
}
