#include "support/block_case.h"

/* ---- Dense arithmetic ---- */

static int64_t id_of(const struct block_problem *p, int64_t q)
{
    const int64_t batch = p->indices.cols == 2 ? (int64_t)element(&p->indices, q, 0) : 0;
    return batch * p->shape.rows + (int64_t)element(&p->indices, q, p->indices.cols - 1);
}

static double expected_layer(const struct block_problem *p, enum block_op op,
                             const xishu_dense *full, int64_t q, int64_t j)
{
    const xishu_dense *x = op == MM ? &p->inputs[ROWS] : full;
    const int64_t row = op == MM ? q : id_of(p, q);
    double z = op >= RELU ? element(&p->inputs[BIAS], 0, j) : 0;
    for (int64_t k = 0; k < x->cols; k++)
        z += element(x, row, k) * element(&p->inputs[WEIGHTS], k, j);
    return op == RELU ? fmax(z, 0) : op == GELU ? z * erfc(-z / sqrt(2)) / 2 : z;
}

static void expected_bag(const struct block_problem *p, enum block_op op, const xishu_dense *full,
                         int64_t b, const xishu_dense *out)
{
    const int64_t *offsets = p->offsets.data;
    double divisor = 0;
    for (int64_t q = offsets[b]; q < offsets[b + 1]; q++) {
        const int64_t row = id_of(p, q);
        double score = 0;
        for (int64_t j = 0; j < full->cols && op == ATTENTION; j++)
            score += element(full, row, j) * element(&p->inputs[QUERIES], b, j);
        const double factor =
            op == WEIGHTED ? element(&p->inputs[FACTORS], q, 0) : exp(ATTENTION_SCALE * score);
        divisor += op == ATTENTION ? factor : 1;
        for (int64_t j = 0; j < full->cols; j++)
            set_element(out, b, j, element(out, b, j) + factor * element(full, row, j));
    }
    for (int64_t j = 0; j < full->cols && op != SUM && divisor > 0; j++)
        set_element(out, b, j, element(out, b, j) / divisor);
}

static xishu_dense expected_result(const struct block_problem *p, enum block_op op)
{
    const xishu_dense full = decompressed(&p->tensor), shape = new_result(p, op);
    const xishu_dense out = new_matrix(ACL_DOUBLE, shape.rows, shape.cols);
    for (int64_t i = 0; i < out.rows; i++)
        if (op >= SUM)
            expected_bag(p, op, &full, i, &out);
        else
            for (int64_t j = 0; j < out.cols; j++)
                set_element(&out, i, j,
                            op >= MM ? expected_layer(p, op, &full, i, j)
                                     : element(&full, op == RETRIEVE ? id_of(p, i) : i, j));
    return out;
}

/* Within the error of a sum in the sum type, and one rounding to the type. */
static void assert_close(const xishu_dense *got, const xishu_dense *expected, int op, int input)
{
    const double summing = got->type == ACL_DOUBLE ? 1e-11 : 1e-4;
    const double rounding = got->type == ACL_BF16 ? 0x1p-8 : got->type == ACL_FLOAT16 ? 0x1p-11 : 0;
    for (int64_t i = 0; i < got->rows; i++)
        for (int64_t j = 0; j < got->cols; j++) {
            const double x = element(got, i, j), y = element(expected, i, j);
            if (!(fabs(x - y) <= summing * (1 + fabs(y)) + rounding * fabs(y)))
                fail_msg("op %d, input %d, %s on %s: (%" PRId64 ", %" PRId64 ") of %" PRId64
                         " x %" PRId64 " is %.9g, not %.9g",
                         op, input, type_name(got->type), xishu_get_isa(), i, j, got->rows,
                         got->cols, x, y);
        }
}

static struct block_gradients gradients_of(const struct block_problem *p, enum block_op op,
                                           const xishu_dense *grad_out, bool strided)
{
    struct block_gradients g = new_gradients(p, strided);
    const xishu_dense given = matrix_as(grad_out, p->tensor.dense.type, strided);
    assert_ok(run_backward(p, op, &given, &g));
    fill_stored_gradients(&g);
    return g;
}

static xishu_dense random_grad_out(const struct block_problem *p, enum block_op op)
{
    const xishu_dense shape = new_result(p, op);
    return random_matrix(ACL_DOUBLE, shape.rows, shape.cols);
}

static const struct {
    xishu_block_shape shape;
    int64_t n, queries, bags;
} cases[] = {{{3, 2, 20, 1}, 1, 9, 1},    {{2, 1, 40, 7}, 3, 0, 2},     {{3, 2, 20, 0}, 5, 9, 3},
             {{2, 1, 40, 5}, 0, 9, 3},    {{3, 2, 37, 19}, 21, 150, 3}, {{2, 1, 20, 255}, 9, 24, 5},
             {{2, 1, 16, 800}, 2, 14, 3}, {{2, 1, 16, 6}, 150, 14, 3}};

/* Gradients are compared with those in fp64, which the next test vouches for. */
static void every_type_and_layout_agrees_with_dense_arithmetic(void **state)
{
    for (size_t c = 0; c < COUNT_OF(cases); c++)
        for (enum block_op op = 0; op < OPS; op++) {
            guard_starts((c + op) % 3 == 0);
            const struct block_problem p =
                new_problem(cases[c].shape, cases[c].n, cases[c].queries, cases[c].bags);
            const xishu_dense expected = expected_result(&p, op),
                              grad_out = random_grad_out(&p, op);
            const struct block_gradients exact = gradients_of(&p, op, &grad_out, false);
            for (size_t type = 0; type < COUNT_OF(block_types); type++) {
                const bool strided = (c + type) % 2;
                const struct block_problem typed = problem_as(&p, block_types[type], strided);
                FOR_EACH_ISA(isa) {
                    xishu_dense out = new_result(&typed, op);
                    if (strided)
                        out = xishu_col_major(out.data, out.type, out.rows, out.cols);
                    assert_ok(run_forward(&typed, op, &out));
                    assert_close(&out, &expected, op, -1);
                    const struct block_gradients g = gradients_of(&typed, op, &grad_out, strided);
                    for (int input = 0; input < INPUTS; input++)
                        assert_close(&g.of[input], &exact.of[input], op, input);
                }
            }
            free_buffers();
        }
}

static double loss(const struct block_problem *p, enum block_op op, const xishu_dense *out,
                   const xishu_dense *grad_out)
{
    double total = 0;
    assert_ok(run_forward(p, op, out));
    for (int64_t i = 0; i < out->rows * out->cols; i++)
        total += get(out->data, ACL_DOUBLE, i) * get(grad_out->data, ACL_DOUBLE, i);
    return total;
}

/* Every element of a small problem, and some of each input of the others. */
static void gradients_match_finite_differences(void **state)
{
    const double step = 0x1p-17;
    xishu_set_num_threads(1);
    for (size_t c = 0; c <= COUNT_OF(cases); c++)
        for (enum block_op op = 0; op < OPS; op++) {
            const bool small = c == COUNT_OF(cases);
            const struct block_problem p =
                small ? new_problem((xishu_block_shape){3, 2, 16, 6}, 3, 30, 4)
                      : new_problem(cases[c].shape, cases[c].n, cases[c].queries, cases[c].bags);
            const xishu_dense out = new_result(&p, op), grad_out = random_grad_out(&p, op);
            const struct block_gradients g = gradients_of(&p, op, &grad_out, false);
            assert_true(!small || (p.tensor.dense.rows > 0 && p.tensor.scattered_values > 0));
            for (int input = 0; input < INPUTS; input++) {
                double *x = p.inputs[input].data;
                const int64_t count = p.inputs[input].rows * p.inputs[input].cols;
                for (int64_t i = count - 1; i >= 0; i -= small ? 1 : 1 + count / 5) {
                    x[i] += step;
                    const double above = loss(&p, op, &out, &grad_out);
                    x[i] -= 2 * step;
                    const double slope = (above - loss(&p, op, &out, &grad_out)) / (2 * step),
                                 given = get(g.of[input].data, ACL_DOUBLE, i);
                    x[i] += step;
                    if (!(fabs(slope - given) < 1e-6))
                        fail_msg("case %zu, op %d, input %d, element %" PRId64 ": %g, not %g", c,
                                 op, input, i, given, slope);
                }
            }
            free_buffers();
        }
}

static void check_bits_on_any_threads(struct block_problem exact)
{
    const struct block_problem p = problem_as(&exact, ACL_FLOAT, false);
    for (int input = 0; input < INPUTS; input++)
        for (int64_t i = 0; i < p.inputs[input].rows * p.inputs[input].cols; i++)
            ((float *)p.inputs[input].data)[i] *= (float)random_real();
    for (enum block_op op = 0; op < OPS; op++) {
        const xishu_dense alone = new_result(&p, op), shared = new_result(&p, op);
        xishu_set_num_threads(1);
        assert_ok(run_forward(&p, op, &alone));
        const struct block_gradients first = gradients_of(&p, op, &alone, false);
        xishu_set_num_threads(5);
        assert_ok(run_forward(&p, op, &shared));
        const struct block_gradients second = gradients_of(&p, op, &alone, false);
        assert_same_matrix(&alone, &shared);
        for (int input = 0; input < INPUTS; input++)
            assert_same_matrix(&first.of[input], &second.of[input]);
    }
}

static void bits_do_not_depend_on_the_threads(void **state)
{
    check_bits_on_any_threads(new_problem((xishu_block_shape){3, 4, 150, 48}, 40, 1200, 30));
    check_bits_on_any_threads(new_problem((xishu_block_shape){2, 1, 16, 9000}, 12, 9, 2));
    check_bits_on_any_threads(new_problem((xishu_block_shape){2, 1, 9000, 12}, 1, 12000, 2));
}

/* Enough to stream, into whole cache lines and not. */
static void a_large_retrieval(void **state)
{
    for (int64_t width = 1024; width <= 1025; width++) {
        const int64_t count = lesser(last_cache_bytes(), 128 << 20) / 2 / 8192 + 1;
        const struct block_problem p = new_problem((xishu_block_shape){2, 1, 32, width}, 0, 40, 1);
        const xishu_dense full = decompressed(&p.tensor), indices = new_matrix(ACL_INT32, count, 1),
                          out = new_matrix(ACL_DOUBLE, count, width);
        for (int64_t q = 0; q < count; q++)
            set_element(&indices, q, 0, (double)(q % 32));
        FOR_EACH_ISA(isa) {
            memset(out.data, 0xFF, (size_t)(count * width * 8));
            assert_ok(xishu_block_retrieve(&p.tensor, &indices, &out));
            for (int64_t q = 0; q < count; q++)
                assert_true(memcmp((double *)out.data + q * width,
                                   (double *)full.data + q % 32 * width, (size_t)width * 8) == 0);
        }
        free_buffers();
    }
}

static void an_update_changes_only_what_was_touched(void **state)
{
    const struct block_problem exact = new_problem((xishu_block_shape){3, 5, 200, 75}, 1, 900, 1);
    const xishu_dense grad_out = random_grad_out(&exact, RETRIEVE);
    for (size_t type = 0; type < COUNT_OF(block_types); type++) {
        const struct block_problem p = problem_as(&exact, block_types[type], false);
        const xishu_dense given = matrix_as(&grad_out, block_types[type], false);
        struct block_gradients g = new_gradients(&p, false);
        assert_ok(xishu_block_gradient_capacity(&p.tensor, &p.indices, &g.stored));
        assert_ok(run_backward(&p, RETRIEVE, &given, &g));
        assert_in_range(g.stored.dense.count, 1, p.tensor.dense.rows - 1);
        fill_stored_gradients(&g);
        assert_ok(xishu_block_update(&p.tensor, -0.5, &g.stored));
        for (int input = DENSE; input <= SCATTERED; input++)
            for (int64_t i = 0; i < g.of[input].rows; i++)
                for (int64_t j = 0; j < g.of[input].cols; j++)
                    assert_true(element(&p.inputs[input], i, j) ==
                                element(&exact.inputs[input], i, j) -
                                    element(&g.of[input], i, j) / 2);
    }
}

static void a_fused_update_follows_the_gradient(void **state)
{
    const struct block_problem exact = new_problem((xishu_block_shape){3, 5, 200, 75}, 1, 900, 200);
    for (enum block_op op = SUM; op <= WEIGHTED; op++) {
        const xishu_dense grad_out = random_grad_out(&exact, op);
        const struct block_problem expected = problem_as(&exact, ACL_DOUBLE, false);
        const struct block_gradients g = gradients_of(&expected, op, &grad_out, false);
        assert_ok(xishu_block_update(&expected.tensor, -0.5, &g.stored));
        /* A half type rounds the gradient of a mean, as the two calls would. */
        for (size_t type = 0; type < COUNT_OF(block_types); type++) {
            if (op != SUM && size_of(block_types[type]) == 2)
                continue;
            const struct block_problem p = problem_as(&exact, block_types[type], type % 2);
            const xishu_dense given = matrix_as(&grad_out, block_types[type], type % 2);
            assert_ok(xishu_block_retrieve_bag_update(
                &p.tensor, &p.indices, &p.offsets, op == WEIGHTED ? &p.inputs[FACTORS] : NULL,
                op == SUM ? XISHU_BAG_SUM : XISHU_BAG_MEAN, &given, -0.5));
            for (int input = DENSE; input <= SCATTERED; input++)
                assert_close(&p.inputs[input], &expected.inputs[input], op, input);
        }
    }
}

/* Row 0 is absent, row 1 is scattered and row 2 is dense. */
static xishu_block_tensor three_rows(aclDataType type)
{
    const double values[] = {0, 0, 0, 0, 2, 0, 1, 1, 1};
    const xishu_block_options options = {.block_size = 1, .density_threshold = 0.5};
    const xishu_dense exact = xishu_row_major(values, ACL_DOUBLE, 3, 3),
                      full = matrix_as(&exact, type, false);
    return compressed((xishu_block_shape){2, 1, 3, 3}, &full, &options);
}

static void what_is_absent_ignores_infinity(void **state)
{
    const int32_t ids[] = {0, 1, 2}, offsets[] = {0, 1, 2};
    const float factors[] = {INFINITY, 3, 1};
    const xishu_block_tensor t = three_rows(ACL_FLOAT);
    const xishu_dense indices = xishu_row_major(ids, ACL_INT32, 3, 1),
                      bags = xishu_row_major(offsets, ACL_INT32, 3, 1),
                      weights = xishu_row_major(factors, ACL_FLOAT, 3, 1),
                      out = new_matrix(ACL_FLOAT, 3, 1), rows = decompressed(&t);
    assert_ok(xishu_block_retrieve_mm(&t, &indices, &weights, NULL, XISHU_ACTIVATION_NONE, &out));
    assert_memory_equal(out.data, ((float[]){0, 6, INFINITY}), 12);
    assert_ok(xishu_block_mm(&rows, &weights, &out));
    assert_true(element(&out, 0, 0) == 0 && element(&out, 2, 0) == INFINITY);
    assert_ok(xishu_block_retrieve_bag(&t, &indices, &bags, &weights, XISHU_BAG_SUM, &rows));
    assert_memory_equal(rows.data, ((float[]){0, 0, 0, 0, 6, 0, 1, 1, 1}), 36);
}

/* Through operands with strides of 0, as a broadcast gradient has. */
static void half_types_add_up_in_fp32(void **state)
{
    const int32_t two = 2, zero = 0;
    const xishu_dense indices = {(void *)&two, ACL_INT32, 4096, 1, 0, 0},
                      offsets = xishu_row_major(&zero, ACL_INT32, 1, 1);
    for (size_t type = 2; type < COUNT_OF(block_types); type++) {
        const xishu_block_tensor t = three_rows(block_types[type]);
        const xishu_dense out = new_matrix(t.dense.type, 1, 3),
                          ones = {t.dense.data, t.dense.type, 4096, 3, 0, 0};
        int64_t slot;
        xishu_block_gradient g = {.dense = {&slot, out.data, 1, 0}};
        assert_ok(xishu_block_retrieve_bag(&t, &indices, &offsets, NULL, XISHU_BAG_SUM, &out));
        assert_true(element(&out, 0, 2) == 4096);
        set_element(&out, 0, 2, 0);
        assert_ok(xishu_block_retrieve_backward(&t, &indices, &ones, &g));
        assert_true(g.dense.count == 1 && slot == 0 && element(&out, 0, 2) == 4096);
    }
}

static void attention_survives_large_scores(void **state)
{
    const int32_t ids[] = {0, 1, 2}, zero = 0;
    const float query[] = {0, 1e4F, 0};
    const xishu_block_tensor t = three_rows(ACL_FLOAT);
    const xishu_dense indices = xishu_row_major(ids, ACL_INT32, 3, 1),
                      offsets = xishu_row_major(&zero, ACL_INT32, 1, 1),
                      queries = xishu_row_major(query, ACL_FLOAT, 1, 3),
                      out = new_matrix(ACL_FLOAT, 1, 3);
    assert_ok(xishu_block_retrieve_attention(&t, &indices, &offsets, &queries, 1, &out));
    assert_memory_equal(out.data, ((float[]){0, 2, 0}), 12);
    assert_ok(xishu_block_retrieve_attention(&t, &indices, &offsets, &queries, -1, &out));
    assert_memory_equal(out.data, ((float[]){0, 0, 0}), 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_type_and_layout_agrees_with_dense_arithmetic),
        TEST(gradients_match_finite_differences),
        TEST(bits_do_not_depend_on_the_threads),
        TEST(a_large_retrieval),
        TEST(an_update_changes_only_what_was_touched),
        TEST(a_fused_update_follows_the_gradient),
        TEST(what_is_absent_ignores_infinity),
        TEST(half_types_add_up_in_fp32),
        TEST(attention_survives_large_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
