#include "block_case.h"

const aclDataType block_types[4] = {ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16, ACL_BF16};

xishu_dense new_matrix(aclDataType type, int64_t rows, int64_t cols)
{
    return xishu_row_major(buffer(rows * cols, size_of(type)), type, rows, cols);
}

xishu_dense random_matrix(aclDataType type, int64_t rows, int64_t cols)
{
    const xishu_dense d = new_matrix(type, rows, cols);
    for (int64_t i = 0; i < rows * cols; i++)
        put(d.data, type, i, (double)random_between(-4, 4) / 4);
    return d;
}

xishu_dense mixed_rows(aclDataType type, int64_t rows, int64_t cols)
{
    const xishu_dense d = random_matrix(type, rows, cols);
    for (int64_t i = 0; i < rows; i++) {
        const bool absent = i / 8 % 4 == 3 || random_between(0, 3) == 0, thin = i / 8 % 4 == 1;
        for (int64_t j = 0; j < cols; j++)
            if (absent || (thin && random_between(0, 3) > 0))
                set_element(&d, i, j, 0);
    }
    return d;
}

void assert_same_matrix(const xishu_dense *a, const xishu_dense *b)
{
    assert_true(a->rows == b->rows && a->cols == b->cols);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t j = 0; j < a->cols; j++)
            if (element(a, i, j) != element(b, i, j))
                fail_msg("(%" PRId64 ", %" PRId64 ") of %" PRId64 " x %" PRId64 " %s: %g and %g", i,
                         j, a->rows, a->cols, type_name(a->type), element(a, i, j),
                         element(b, i, j));
}

xishu_block_tensor new_tensor(const xishu_block_info *info)
{
    return (xishu_block_tensor){new_matrix(info->type, info->dense_rows, info->shape.width),
                                buffer(info->scattered_values, size_of(info->type)),
                                info->scattered_values, buffer(info->meta_bytes, 1),
                                info->meta_bytes};
}

xishu_block_tensor built(xishu_block_builder *builder)
{
    xishu_block_info info;
    assert_ok(xishu_block_builder_describe(builder, &info));
    const xishu_block_tensor tensor = new_tensor(&info);
    memset(tensor.meta, 0xAB, (size_t)tensor.meta_bytes);
    assert_ok(xishu_block_builder_write(builder, &tensor));
    xishu_block_builder_free(builder);
    assert_ok(xishu_block_check(&tensor));
    return tensor;
}

xishu_block_tensor compressed(xishu_block_shape shape, const xishu_dense *dense,
                              const xishu_block_options *options)
{
    xishu_block_builder *builder;
    assert_ok(xishu_block_builder_from_dense(&shape, dense, options, &builder));
    return built(builder);
}

xishu_block_info described(const xishu_block_tensor *tensor)
{
    xishu_block_info info;
    assert_ok(xishu_block_describe(tensor->meta, tensor->meta_bytes, &info));
    return info;
}

static xishu_dense full_of_nan(aclDataType type, int64_t rows, int64_t cols)
{
    const xishu_dense d = new_matrix(type, rows, cols);
    if (d.data)
        memset(d.data, 0xFF, (size_t)(rows * cols * size_of(type)));
    return d;
}

xishu_dense decompressed(const xishu_block_tensor *tensor)
{
    const xishu_block_shape shape = described(tensor).shape;
    const xishu_dense out = full_of_nan(tensor->dense.type, shape.batch * shape.rows, shape.width);
    assert_ok(xishu_block_decompress(tensor, &out));
    return out;
}

struct block_problem new_problem(xishu_block_shape shape, int64_t n, int64_t queries, int64_t bags)
{
    const xishu_block_options options = {.block_size = 8, .density_threshold = 0.5};
    const xishu_dense full = mixed_rows(ACL_DOUBLE, shape.batch * shape.rows, shape.width);
    const xishu_block_tensor t = compressed(shape, &full, &options);
    const struct block_problem p = {
        .shape = shape,
        .tensor = t,
        .inputs = {[DENSE] = t.dense,
                   [SCATTERED] = xishu_row_major(t.scattered, ACL_DOUBLE, t.scattered_values, 1),
                   [ROWS] = mixed_rows(ACL_DOUBLE, queries, shape.width),
                   [WEIGHTS] = random_matrix(ACL_DOUBLE, shape.width, n),
                   [BIAS] = random_matrix(ACL_DOUBLE, 1, n),
                   [FACTORS] = random_matrix(ACL_DOUBLE, queries, 1),
                   [QUERIES] = random_matrix(ACL_DOUBLE, bags, shape.width)},
        .indices = new_matrix(ACL_INT64, queries, shape.dimensions - 1),
        .offsets = new_matrix(ACL_INT64, bags + 1, 1)};
    /* Products are sixteenths, so this keeps ReLU off its corner. */
    for (int64_t j = 0; j < n; j++)
        set_element(&p.inputs[BIAS], 0, j, element(&p.inputs[BIAS], 0, j) + 1.0 / 32);
    for (int64_t q = 0; q < queries; q++) {
        set_element(&p.indices, q, 0, (double)random_between(0, shape.batch - 1));
        set_element(&p.indices, q, p.indices.cols - 1, (double)random_between(0, shape.rows - 1));
    }
    /* Bags grow from empty to twice the mean length. */
    for (int64_t b = 1; b <= bags; b++)
        ((int64_t *)p.offsets.data)[b] =
            b == bags ? queries : queries * (b - 1) * (b - 1) / ((bags - 1) * (bags - 1));
    return p;
}

xishu_dense matrix_as(const xishu_dense *from, aclDataType type, bool strided)
{
    xishu_dense to = new_matrix(type, from->rows, from->cols);
    if (strided)
        to = xishu_col_major(to.data, type, to.rows, to.cols);
    for (int64_t i = 0; i < to.rows; i++)
        for (int64_t j = 0; j < to.cols; j++)
            set_element(&to, i, j, element(from, i, j));
    return to;
}

struct block_problem problem_as(const struct block_problem *p, aclDataType type, bool strided)
{
    struct block_problem copy = *p;
    for (int i = 0; i < INPUTS; i++)
        copy.inputs[i] = matrix_as(&p->inputs[i], type, strided && i > SCATTERED);
    copy.tensor.dense = copy.inputs[DENSE];
    copy.tensor.scattered = copy.inputs[SCATTERED].data;
    if (strided) {
        copy.indices = matrix_as(&p->indices, ACL_INT32, true);
        copy.offsets = matrix_as(&p->offsets, ACL_INT32, true);
        copy.offsets.rows--;
    }
    return copy;
}

xishu_dense new_result(const struct block_problem *p, enum block_op op)
{
    const int64_t rows = op == DECOMPRESS ? p->shape.batch * p->shape.rows
                         : op >= SUM      ? p->inputs[QUERIES].rows
                                          : p->indices.rows;
    return full_of_nan(p->tensor.dense.type, rows,
                       op >= MM && op <= GELU ? p->inputs[WEIGHTS].cols : p->shape.width);
}

static xishu_block_entries new_entries(const xishu_dense *array)
{
    return (xishu_block_entries){buffer(array->rows, 8),
                                 full_of_nan(array->type, array->rows, array->cols).data,
                                 array->rows, 0};
}

struct block_gradients new_gradients(const struct block_problem *p, bool strided)
{
    struct block_gradients g = {
        .stored = {new_entries(&p->inputs[DENSE]), new_entries(&p->inputs[SCATTERED])}};
    for (int i = 0; i < INPUTS; i++) {
        const xishu_dense d = new_matrix(p->inputs[i].type, p->inputs[i].rows, p->inputs[i].cols);
        g.of[i] = strided ? xishu_col_major(d.data, d.type, d.rows, d.cols) : d;
    }
    return g;
}

static void spread(const xishu_block_entries *entries, const xishu_dense *full)
{
    for (int64_t i = 0; i < entries->count; i++) {
        assert_in_range(entries->indices[i], i ? entries->indices[i - 1] + 1 : 0, full->rows - 1);
        for (int64_t j = 0; j < full->cols; j++)
            set_element(full, entries->indices[i], j,
                        get(entries->values, full->type, i * full->cols + j));
    }
}

void fill_stored_gradients(struct block_gradients *g)
{
    spread(&g->stored.dense, &g->of[DENSE]);
    spread(&g->stored.scattered, &g->of[SCATTERED]);
}

static xishu_activation activation_of(enum block_op op)
{
    return op == RELU   ? XISHU_ACTIVATION_RELU
           : op == GELU ? XISHU_ACTIVATION_GELU
                        : XISHU_ACTIVATION_NONE;
}

xishu_status run_forward(const struct block_problem *p, enum block_op op, const xishu_dense *out)
{
    const xishu_block_tensor *t = &p->tensor;
    const xishu_dense *in = p->inputs;
    if (op == RETRIEVE)
        return xishu_block_retrieve(t, &p->indices, out);
    if (op == DECOMPRESS)
        return xishu_block_decompress(t, out);
    if (op == MM)
        return xishu_block_mm(&in[ROWS], &in[WEIGHTS], out);
    if (op <= GELU)
        return xishu_block_retrieve_mm(t, &p->indices, &in[WEIGHTS],
                                       op == LINEAR ? NULL : &in[BIAS], activation_of(op), out);
    if (op == ATTENTION)
        return xishu_block_retrieve_attention(t, &p->indices, &p->offsets, &in[QUERIES],
                                              ATTENTION_SCALE, out);
    return xishu_block_retrieve_bag(t, &p->indices, &p->offsets,
                                    op == WEIGHTED ? &in[FACTORS] : NULL,
                                    op == SUM ? XISHU_BAG_SUM : XISHU_BAG_MEAN, out);
}

xishu_status run_backward(const struct block_problem *p, enum block_op op,
                          const xishu_dense *grad_out, struct block_gradients *g)
{
    const xishu_block_tensor *t = &p->tensor;
    const xishu_dense *in = p->inputs;
    if (op == RETRIEVE)
        return xishu_block_retrieve_backward(t, &p->indices, grad_out, &g->stored);
    if (op == DECOMPRESS)
        return xishu_block_decompress_backward(t, grad_out, &g->stored);
    if (op == MM)
        return xishu_block_mm_backward(&in[ROWS], &in[WEIGHTS], grad_out, &g->of[ROWS],
                                       &g->of[WEIGHTS]);
    if (op <= GELU)
        return xishu_block_retrieve_mm_backward(
            t, &p->indices, &in[WEIGHTS], op == LINEAR ? NULL : &in[BIAS], activation_of(op),
            grad_out, &g->stored, &g->of[WEIGHTS], op == LINEAR ? NULL : &g->of[BIAS]);
    if (op == ATTENTION)
        return xishu_block_retrieve_attention_backward(t, &p->indices, &p->offsets, &in[QUERIES],
                                                       ATTENTION_SCALE, grad_out, &g->stored,
                                                       &g->of[QUERIES]);
    return xishu_block_retrieve_bag_backward(t, &p->indices, &p->offsets,
                                             op == WEIGHTED ? &in[FACTORS] : NULL,
                                             op == SUM ? XISHU_BAG_SUM : XISHU_BAG_MEAN, grad_out,
                                             &g->stored, op == WEIGHTED ? &g->of[FACTORS] : NULL);
}
