#include "support/block_case.h"

#define VALUE XISHU_ERROR_VALUE
#define INDEX XISHU_ERROR_INDEX

static struct block_problem small_problem(void)
{
    return new_problem((xishu_block_shape){3, 2, 20, 6}, 6, 40, 4);
}

static void assert_untouched(const xishu_dense *out, const struct block_gradients *g)
{
    for (int64_t i = 0; out && i < out->rows * out->cols; i++)
        assert_true(isnan(get(out->data, out->type, i)));
    if (!g)
        return;
    assert_true(g->stored.dense.count == 0 && g->stored.scattered.count == 0);
    assert_true(isnan(get(g->stored.dense.values, g->of[DENSE].type, 0)));
    for (int input = 0; input < INPUTS; input++)
        for (int64_t i = 0; i < g->of[input].rows * g->of[input].cols; i++)
            assert_true(get(g->of[input].data, g->of[input].type, i) == 0);
}

static void assert_refused(const struct block_problem *p, enum block_op op, xishu_status status,
                           const char *text)
{
    const xishu_dense out = new_result(p, op);
    struct block_gradients g = new_gradients(p, false);
    assert_fails(run_forward(p, op, &out), status, text);
    assert_fails(run_backward(p, op, &out, &g), status, text);
    assert_untouched(&out, &g);
}

static void the_first_index_outside_the_shape_is_named(void **state)
{
    const struct block_problem p = new_problem((xishu_block_shape){3, 2, 20, 2}, 2, 2000, 4);
    int64_t(*indices)[2] = p.indices.data;
    const struct {
        int64_t batch, row;
        const char *text;
    } bad[] = {{0, 20, "indices[1500] is (0, 20), outside the shape [2, 20, 2]"},
               {2, 0, "is (2, 0)"},
               {1, -1, "is (1, -1)"},
               {INT64_MIN, 0, "is (-9223372036854775808, 0)"}};
    indices[1999][0] = 7;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        for (enum block_op op = 0; op < OPS; op++) {
            indices[1500][0] = bad[i].batch;
            indices[1500][1] = bad[i].row;
            if (op != DECOMPRESS && op != MM)
                assert_refused(&p, op, INDEX, bad[i].text);
        }
    const struct block_problem flat = new_problem((xishu_block_shape){2, 1, 40, 6}, 2, 5, 1);
    set_element(&flat.indices, 3, 0, 40);
    assert_refused(&flat, RETRIEVE, INDEX, "indices[3] is 40, outside the shape [40, 6]");
}

static void bad_offsets(void **state)
{
    const struct {
        int64_t offsets[5];
        const char *text;
    } bad[] = {{{1, 1, 2, 3, 40}, "offsets[0] is 1"},
               {{0, 9, 8, 9, 40}, "offsets[2] is 8"},
               {{0, 1, 41, 41, 40}, "offsets[2] is 41"},
               {{0, 1, 2, 3, 41}, "offsets[4] is 41"}};
    struct block_problem p = small_problem();
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        p.offsets.data = (void *)bad[i].offsets;
        assert_refused(&p, SUM, INDEX, bad[i].text);
        assert_refused(&p, ATTENTION, INDEX, bad[i].text);
    }
    p.offsets.rows = 3;
    assert_refused(&p, MEAN, VALUE, "offsets has 3 entries");
    p.offsets.rows = p.inputs[QUERIES].rows = 0;
    assert_refused(&p, SUM, INDEX, "no bag");
}

static void bad_operands(void **state)
{
    const struct block_problem good = small_problem();
    const struct {
        enum block_op op;
        enum block_input input;
        const char *name;
    } operands[] = {{MM, WEIGHTS, "weights is"},
                    {GELU, WEIGHTS, "weights is"},
                    {RELU, BIAS, "bias is"},
                    {WEIGHTED, FACTORS, "weights is"}};
    struct block_problem p;
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        p = good;
        p.inputs[operands[i].input].rows--;
        assert_refused(&p, operands[i].op, VALUE, operands[i].name);
        p = good;
        p.inputs[operands[i].input].type = ACL_FLOAT;
        assert_refused(&p, operands[i].op, XISHU_ERROR_TYPE, operands[i].name);
        p = good;
        p.inputs[operands[i].input].data = NULL;
        assert_refused(&p, operands[i].op, VALUE, operands[i].name);
    }
    p = good;
    p.inputs[QUERIES].cols--;
    assert_refused(&p, ATTENTION, VALUE, "queries is 4 x 5; it must be 4 x 6");
    p.indices.cols = 1;
    assert_refused(&p, RETRIEVE, VALUE, "indices is 40 x 1; it must be 40 x 2");
    p.indices.type = ACL_DOUBLE;
    assert_refused(&p, RETRIEVE, XISHU_ERROR_TYPE, "indices is ACL_DOUBLE");
    p.tensor.scattered = NULL;
    assert_refused(&p, DECOMPRESS, VALUE, "the scattered array is NULL");
    p.tensor.dense.row_stride = -6;
    assert_refused(&p, DECOMPRESS, VALUE, "must be row-major");
    p.tensor.dense.rows--;
    assert_refused(&p, DECOMPRESS, VALUE, "but meta is for");

    const xishu_block_tensor *t = &good.tensor;
    const xishu_dense out = new_result(&good, RELU), pooled = new_result(&good, SUM);
    assert_fails(xishu_block_retrieve(NULL, &good.indices, &out), VALUE, "tensor is NULL");
    assert_fails(xishu_block_retrieve(t, NULL, &out), VALUE, "indices is NULL");
    assert_fails(xishu_block_retrieve(t, &good.indices, NULL), VALUE, "out is NULL");
    assert_fails(xishu_block_retrieve_mm(t, &good.indices, &good.inputs[WEIGHTS], NULL, 3, &out),
                 VALUE, "activation is 3");
    assert_fails(xishu_block_retrieve_bag(t, &good.indices, &good.offsets, NULL, 3, &pooled), VALUE,
                 "mode is 3");
    assert_fails(xishu_block_retrieve_attention(t, &good.indices, &good.offsets, NULL, 1, &pooled),
                 VALUE, "queries is NULL");
    assert_fails(run_forward(&good, MM, &good.inputs[ROWS]), VALUE, "out overlaps rows");
    assert_fails(run_forward(&good, ATTENTION, &good.inputs[QUERIES]), VALUE, "overlaps queries");
    const xishu_dense inside = xishu_row_major(t->dense.data, ACL_DOUBLE, 4, 6);
    assert_fails(run_forward(&good, SUM, &inside), VALUE, "out overlaps the dense array");
}

static void bad_gradients(void **state)
{
    const struct block_problem p = small_problem();
    const xishu_dense grad_out = random_matrix(ACL_DOUBLE, 40, 6), before = decompressed(&p.tensor);
    struct block_gradients g = new_gradients(&p, false);
    g.stored.dense.capacity = 1;
    assert_fails(run_backward(&p, GELU, &grad_out, &g), VALUE, "has room for 1 dense rows");
    g.stored.dense.capacity = -1;
    assert_fails(run_backward(&p, RETRIEVE, &grad_out, &g), VALUE, "capacity");
    assert_untouched(NULL, &g);
    g = new_gradients(&p, false);
    g.stored.scattered.capacity = 1;
    assert_fails(run_backward(&p, RETRIEVE, &grad_out, &g), VALUE, "and 1 scattered values");
    g.stored.scattered.values = grad_out.data;
    assert_fails(run_backward(&p, RETRIEVE, &grad_out, &g), VALUE, "overlaps grad_out");

    g = new_gradients(&p, false);
    assert_ok(run_backward(&p, RETRIEVE, &grad_out, &g));
    g.stored.scattered.indices[1] = p.tensor.scattered_values;
    assert_fails(xishu_block_update(&p.tensor, 1, &g.stored), INDEX, "scattered.indices[1]");
    g.stored.dense.indices[1] = g.stored.dense.indices[0];
    assert_fails(xishu_block_update(&p.tensor, 1, &g.stored), INDEX, "dense.indices[1]");
    assert_fails(xishu_block_update(&p.tensor, 1, NULL), VALUE, "gradient is NULL");
    const xishu_dense own_rows =
        xishu_row_major(p.tensor.dense.data, ACL_DOUBLE, p.offsets.rows - 1, 6);
    assert_fails(xishu_block_retrieve_bag_update(&p.tensor, &p.indices, &p.offsets, NULL,
                                                 XISHU_BAG_SUM, &own_rows, 1),
                 VALUE, "overlaps grad_out");
    const xishu_dense after = decompressed(&p.tensor);
    assert_same_matrix(&before, &after);

    /* This step would be infinite in fp32, and so ruin every row that it touched. */
    const struct block_problem single = problem_as(&p, ACL_FLOAT, false);
    assert_fails(xishu_block_update(&single.tensor, 1e60, &(xishu_block_gradient){0}), VALUE,
                 "alpha: ACL_FLOAT cannot hold");
    const xishu_dense slopes = new_result(&single, SUM);
    assert_fails(xishu_block_retrieve_bag_update(&single.tensor, &single.indices, &single.offsets,
                                                 NULL, XISHU_BAG_SUM, &slopes, 1e60),
                 VALUE, "alpha: ACL_FLOAT cannot hold");
}

static void any_gradient_may_be_left_out(void **state)
{
    const struct block_problem p = small_problem();
    const xishu_block_tensor *t = &p.tensor;
    const xishu_dense *in = p.inputs, *each = &in[ROWS], *pooled = &in[QUERIES];
    struct block_gradients all = new_gradients(&p, false), g = new_gradients(&p, false);
    assert_ok(run_backward(&p, GELU, each, &all));
    assert_ok(run_backward(&p, WEIGHTED, pooled, &all));
    assert_ok(run_backward(&p, ATTENTION, pooled, &all));
    assert_ok(xishu_block_retrieve_backward(t, &p.indices, each, NULL));
    assert_ok(xishu_block_mm_backward(each, &in[WEIGHTS], each, NULL, NULL));
    for (int bias = 0; bias < 2; bias++)
        assert_ok(xishu_block_retrieve_mm_backward(
            t, &p.indices, &in[WEIGHTS], &in[BIAS], XISHU_ACTIVATION_GELU, each, NULL,
            bias ? NULL : &g.of[WEIGHTS], bias ? &g.of[BIAS] : NULL));
    assert_ok(xishu_block_retrieve_bag_backward(t, &p.indices, &p.offsets, &in[FACTORS],
                                                XISHU_BAG_MEAN, pooled, NULL, &g.of[FACTORS]));
    for (int queries = 0; queries < 2; queries++)
        assert_ok(xishu_block_retrieve_attention_backward(
            t, &p.indices, &p.offsets, pooled, ATTENTION_SCALE, pooled, queries ? NULL : &g.stored,
            queries ? &g.of[QUERIES] : NULL));
    fill_stored_gradients(&all);
    fill_stored_gradients(&g);
    for (int input = 0; input < INPUTS; input++)
        assert_same_matrix(&g.of[input], &all.of[input]);
}

struct attempt {
    struct block_problem p;
    enum block_op op;
    xishu_dense out;
    struct block_gradients g;
};

static bool forward_and_back(void *context)
{
    struct attempt *a = context;
    memset(a->out.data, 0xFF, (size_t)(a->out.rows * a->out.cols * 2));
    if (run_forward(&a->p, a->op, &a->out) != XISHU_OK) {
        assert_untouched(&a->out, NULL);
        return false;
    }
    if (run_backward(&a->p, a->op, &a->out, &a->g) != XISHU_OK) {
        assert_untouched(NULL, &a->g);
        return false;
    }
    return true;
}

static void each_allocation_may_fail(void **state)
{
    const struct block_problem p = small_problem();
    for (enum block_op op = 0; op < OPS; op++) {
        struct attempt a = {.p = problem_as(&p, ACL_BF16, true), .op = op};
        const xishu_dense out = new_result(&a.p, op);
        a.out = xishu_col_major(out.data, out.type, out.rows, out.cols);
        a.g = new_gradients(&a.p, true);
        fail_each_allocation(forward_and_back, &a);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_index_outside_the_shape_is_named),
        TEST(bad_offsets),
        TEST(bad_operands),
        TEST(bad_gradients),
        TEST(any_gradient_may_be_left_out),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
