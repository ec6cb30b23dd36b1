/* Bags with all their options, and what is built on them: int8, MLPs and optimisers' steps. */
#include "support/block_case.h"

#define VALUE XISHU_ERROR_VALUE

enum { BATCH = 2, HEIGHT = 30, QUERIES_USED = 400, BAGS = 31, PADDING = 2 };
static const int64_t widths[] = {0, 1, 7, 64, 150};

/* The last queries are in no bag, and outside the shape. */
static struct block_problem problem(aclDataType type, int64_t width)
{
    const struct block_problem p =
        new_problem((xishu_block_shape){3, BATCH, HEIGHT, width}, 3, QUERIES_USED + 2, BAGS);
    set_element(&p.offsets, BAGS, 0, QUERIES_USED);
    set_element(&p.offsets, BAGS - 1, 0, QUERIES_USED - 40);
    set_element(&p.offsets, BAGS - 2, 0, QUERIES_USED - 41);
    set_element(&p.indices, QUERIES_USED, 1, -1);
    return problem_as(&p, type, false);
}

static xishu_block_bags bags_of(const struct block_problem *p, xishu_bag_mode mode)
{
    return (xishu_block_bags){
        &p->indices, &p->offsets,      mode == XISHU_BAG_MEAN ? &p->inputs[FACTORS] : NULL,
        mode,        .has_padding = 1, .padding_row = PADDING};
}

/* The bags of the `whole` tensor; and if there is a `grad_out`, the gradient of that tensor. */
static xishu_dense pooled(const xishu_dense *whole, const xishu_block_bags *bags,
                          const xishu_dense *grad_out, xishu_dense *gradient)
{
    const xishu_dense out = new_matrix(ACL_DOUBLE, BAGS, whole->cols),
                      gained = new_matrix(ACL_DOUBLE, whole->rows, whole->cols);
    for (int64_t b = 0; b < BAGS; b++) {
        int64_t ids[QUERIES_USED], count = 0;
        double factors[QUERIES_USED];
        for (int64_t q = (int64_t)element(bags->offsets, b, 0);
             q < (int64_t)element(bags->offsets, b + 1, 0); q++) {
            ids[count] =
                (int64_t)(element(bags->indices, q, 0) * HEIGHT + element(bags->indices, q, 1));
            factors[count] = bags->weights ? element(bags->weights, q, 0) : 1;
            count += ids[count] % HEIGHT != PADDING;
        }
        for (int64_t j = 0; j < whole->cols; j++) {
            int64_t winner = 0;
            for (int64_t i = 0; i < count; i++)
                winner = element(whole, ids[i], j) > element(whole, ids[winner], j) ? i : winner;
            for (int64_t i = 0; i < count; i++) {
                const double share = bags->mode == XISHU_BAG_MAX    ? i == winner
                                     : bags->mode == XISHU_BAG_MEAN ? factors[i] / (double)count
                                                                    : factors[i];
                ((double *)out.data)[b * out.cols + j] += share * element(whole, ids[i], j);
                if (grad_out)
                    ((double *)gained.data)[ids[i] * out.cols + j] +=
                        share * element(grad_out, b, j);
            }
        }
    }
    if (gradient)
        *gradient = gained;
    return out;
}

static void assert_near(const xishu_dense *found, const xishu_dense *wanted, double slack)
{
    const aclDataType type = found->type;
    const double unit = type == ACL_DOUBLE    ? 1e-14
                        : type == ACL_FLOAT   ? 1e-6
                        : type == ACL_FLOAT16 ? 1e-3
                                              : 8e-3;
    for (int64_t i = 0; i < wanted->rows; i++)
        for (int64_t j = 0; j < wanted->cols; j++) {
            const double x = element(found, i, j), y = element(wanted, i, j);
            if (!(fabs(x - y) <= slack * unit * (1 + fabs(y))))
                fail_msg("(%" PRId64 ", %" PRId64 ") of %" PRId64 " columns of %s: %g, not %g", i,
                         j, wanted->cols, type_name(type), x, y);
        }
}

/* The whole tensor that these arrays make under the problem's index. */
static xishu_dense spread(const struct block_problem *p, xishu_dense dense, void *scattered)
{
    xishu_block_tensor t = p->tensor;
    t.dense = dense;
    t.scattered = scattered;
    return decompressed(&t);
}

/* Zeroes what the tensor does not store. */
static void keep_stored(const struct block_problem *p, const xishu_dense *whole)
{
    const xishu_dense dense = new_matrix(ACL_FLOAT, p->tensor.dense.rows, whole->cols);
    float *scattered = buffer(p->tensor.scattered_values, sizeof *scattered);
    for (int64_t i = 0; i < dense.rows * dense.cols; i++)
        put(dense.data, ACL_FLOAT, i, 1);
    for (int64_t i = 0; i < p->tensor.scattered_values; i++)
        scattered[i] = 1;
    const xishu_dense mask = spread(p, dense, scattered);
    for (int64_t i = 0; i < mask.rows * mask.cols; i++)
        ((double *)whole->data)[i] *= get(mask.data, ACL_FLOAT, i);
}

static void each_case(void (*check)(struct block_problem p, xishu_bag_mode mode))
{
    FOR_EACH_ISA(isa)
        for (size_t i = 0; i < COUNT_OF(widths) * 4; i++) {
            for (xishu_bag_mode mode = XISHU_BAG_SUM; mode <= XISHU_BAG_MAX; mode++)
                check(problem(block_types[i % 4], widths[i / 4]), mode);
            free_buffers();
        }
}

static void check_pooling(struct block_problem p, xishu_bag_mode mode)
{
    const xishu_block_bags bags = bags_of(&p, mode);
    const xishu_dense whole = decompressed(&p.tensor), out = new_result(&p, SUM);
    struct block_gradients g = new_gradients(&p, false);
    xishu_dense gradient;
    const xishu_dense wanted = pooled(&whole, &bags, &p.inputs[QUERIES], &gradient);
    assert_ok(xishu_block_pool(&p.tensor, &bags, &out));
    assert_near(&out, &wanted, 1);

    set_element(&g.of[FACTORS], QUERIES_USED, 0, NAN);
    assert_ok(xishu_block_pool_backward(&p.tensor, &bags, &p.inputs[QUERIES], &g.stored,
                                        bags.weights ? &g.of[FACTORS] : NULL));
    assert_true(!bags.weights || element(&g.of[FACTORS], QUERIES_USED, 0) == 0);
    fill_stored_gradients(&g);
    const xishu_dense found = spread(&p, g.of[DENSE], g.of[SCATTERED].data);
    keep_stored(&p, &gradient);
    assert_near(&found, &gradient, 1);
}

static void padding_and_the_last_queries_are_in_no_bag(void **state)
{
    each_case(check_pooling);
}

static xishu_dense through(const xishu_dense *x, const xishu_block_layer *layer)
{
    const xishu_dense y = new_matrix(ACL_DOUBLE, x->rows, layer->weights->cols);
    for (int64_t i = 0; i < y.rows; i++)
        for (int64_t j = 0; j < y.cols; j++) {
            double z = layer->bias ? element(layer->bias, 0, j) : 0;
            for (int64_t k = 0; k < x->cols; k++)
                z += element(x, i, k) * element(layer->weights, k, j);
            if (layer->activation == XISHU_ACTIVATION_GELU)
                z *= erfc(-z / sqrt(2)) / 2;
            set_element(&y, i, j, layer->activation == XISHU_ACTIVATION_RELU ? fmax(z, 0) : z);
        }
    return y;
}

static void check_mlp(struct block_problem p, xishu_bag_mode mode)
{
    const aclDataType type = p.tensor.dense.type;
    const xishu_block_bags bags = bags_of(&p, mode);
    const xishu_dense whole = decompressed(&p.tensor),
                      first = random_matrix(type, p.shape.width, 117),
                      bias = random_matrix(type, 1, 117), second = random_matrix(type, 117, 9),
                      turned = matrix_as(&second, type, true), third = random_matrix(type, 9, 3);
    const xishu_block_layer layers[] = {{&first, &bias, XISHU_ACTIVATION_RELU},
                                        {&turned, NULL, XISHU_ACTIVATION_GELU},
                                        {&third, &p.inputs[BIAS], XISHU_ACTIVATION_NONE}};
    const xishu_dense out =
        xishu_col_major(buffer((int64_t)BAGS * 3, size_of(type)), type, BAGS, 3);
    xishu_dense wanted = pooled(&whole, &bags, NULL, NULL);
    for (size_t l = 0; l < COUNT_OF(layers); l++)
        wanted = through(&wanted, &layers[l]);
    assert_ok(xishu_block_pool_mlp(&p.tensor, &bags, layers, COUNT_OF(layers), &out));
    assert_near(&out, &wanted, size_of(type) == 2 ? 1 : 100);
}

static void an_mlp_follows_the_bags(void **state)
{
    each_case(check_mlp);
}

static void check_step(struct block_problem p, xishu_bag_mode mode)
{
    const aclDataType type = p.tensor.dense.type;
    const xishu_step_rule rule = (xishu_step_rule)random_between(0, 2);
    const bool is_fused = random_between(0, 1), by_rows = rule == XISHU_STEP_ROWWISE_ADAGRAD;
    const xishu_block_bags bags = bags_of(&p, mode);
    const xishu_block_optimizer optimizer = {
        rule, .rate = 0.25, .epsilon = 0.5,
        .dense_sums = new_matrix(sum_type(type), p.tensor.dense.rows, by_rows ? 1 : p.shape.width),
        .scattered_sums = buffer(p.tensor.scattered_values, size_of(sum_type(type)))};
    const xishu_dense squares = new_matrix(ACL_DOUBLE, (int64_t)BATCH * HEIGHT, p.shape.width);
    for (int step = 0; step < 2; step++) {
        const xishu_dense whole = decompressed(&p.tensor),
                          wanted = matrix_as(&whole, ACL_DOUBLE, false);
        struct block_gradients g = new_gradients(&p, false);
        xishu_dense gradient;
        pooled(&whole, &bags, &p.inputs[QUERIES], &gradient);
        keep_stored(&p, &gradient);
        for (int64_t i = 0; i < whole.rows; i++) {
            int64_t index[] = {i / HEIGHT, i % HEIGHT}, slot;
            double mean = 0;
            assert_ok(xishu_block_find(&p.tensor, &(xishu_dense){index, ACL_INT64, 1, 2, 2, 1},
                                       &(xishu_dense){&slot, ACL_INT64, 1, 1, 1, 1}));
            for (int64_t j = 0; j < whole.cols; j++)
                mean += pow(element(&gradient, i, j), 2) / (double)whole.cols;
            for (int64_t j = 0; j < whole.cols; j++) {
                const double x = element(&gradient, i, j),
                             sum = element(&squares, i, j) + (by_rows && slot >= 0 ? mean : x * x);
                set_element(&squares, i, j, sum);
                set_element(&wanted, i, j,
                            element(&whole, i, j) - 0.25 * x / (rule ? sqrt(sum) + 0.5 : 1));
            }
        }
        if (is_fused) {
            assert_ok(xishu_block_pool_step(&p.tensor, &bags, &p.inputs[QUERIES], &optimizer));
        } else {
            assert_ok(
                xishu_block_pool_backward(&p.tensor, &bags, &p.inputs[QUERIES], &g.stored, NULL));
            assert_ok(xishu_block_step(&p.tensor, &g.stored, &optimizer));
        }
        const xishu_dense found = decompressed(&p.tensor);
        assert_near(&found, &wanted, 1);
    }
}

static void steps_follow_their_rules(void **state)
{
    each_case(check_step);
}

static void half_types_keep_small_steps_on_average(void **state)
{
    enum { WIDTH = 1000, STEPS = 400 };
    const struct {
        aclDataType type;
        double start, rate;
    } cases[] = {{ACL_BF16, 1, 1e-4}, {ACL_FLOAT16, -1, 2e-5}, {ACL_FLOAT16, 0x1p-20, 4e-9}};
    const xishu_dense index = new_matrix(ACL_INT64, 1, 1);
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const xishu_dense row = new_matrix(cases[c].type, 1, WIDTH),
                          ones = new_matrix(cases[c].type, 1, WIDTH);
        for (int64_t j = 0; j < WIDTH; j++) {
            set_element(&row, 0, j, cases[c].start);
            set_element(&ones, 0, j, 1);
        }
        const xishu_block_tensor t = compressed((xishu_block_shape){2, 1, 1, WIDTH}, &row, NULL);
        xishu_block_optimizer sgd = {.rate = cases[c].rate};
        for (; sgd.seed < STEPS; sgd.seed++)
            assert_ok(
                xishu_block_pool_step(&t, &(xishu_block_bags){.indices = &index}, &ones, &sgd));
        double moved = 0;
        for (int64_t j = 0; j < WIDTH; j++)
            moved += (cases[c].start - element(&t.dense, 0, j)) / WIDTH;
        assert_true(fabs(moved / (STEPS * cases[c].rate) - 1) < 0.05);
    }
}

static struct block_problem quantized(struct block_problem p)
{
    const xishu_dense codes =
        new_matrix(ACL_INT8, p.tensor.dense.rows, p.shape.width + XISHU_BLOCK_INT8_TRAILER);
    assert_ok(xishu_block_quantize(&p.tensor, &codes));
    p = problem_as(&p, ACL_FLOAT, false);
    p.tensor.dense = codes;
    return p;
}

static xishu_dense decoded(const struct block_problem *p)
{
    const xishu_dense whole = new_matrix(ACL_FLOAT, (int64_t)BATCH * HEIGHT, p->shape.width);
    assert_ok(xishu_block_decompress(&p->tensor, &whole));
    return whole;
}

static void check_int8(struct block_problem exact, xishu_bag_mode mode)
{
    struct block_problem p = quantized(exact);
    const xishu_dense truth = decompressed(&exact.tensor), whole = decoded(&p);
    for (int64_t i = 0; i < truth.rows; i++) {
        double lo = INFINITY, hi = -INFINITY, worst = 0;
        for (int64_t j = 0; j < truth.cols; j++) {
            lo = fmin(lo, element(&truth, i, j));
            hi = fmax(hi, element(&truth, i, j));
            worst = fmax(worst, fabs(element(&whole, i, j) - element(&truth, i, j)));
        }
        assert_true(truth.cols == 0 || worst <= (hi - lo) / 510 + 3e-7);
    }
    const xishu_block_bags bags = bags_of(&p, mode);
    const xishu_dense out = new_matrix(ACL_FLOAT, BAGS, p.shape.width),
                      wanted = pooled(&whole, &bags, NULL, NULL);
    assert_ok(xishu_block_pool(&p.tensor, &bags, &out));
    assert_near(&out, &wanted, 10);

    p.indices.rows = QUERIES_USED;
    const xishu_block_layer layer = {&p.inputs[WEIGHTS], &p.inputs[BIAS], XISHU_ACTIVATION_RELU};
    const xishu_dense rows = new_matrix(ACL_FLOAT, QUERIES_USED, p.shape.width),
                      product = new_matrix(ACL_FLOAT, QUERIES_USED, 3);
    assert_ok(xishu_block_retrieve(&p.tensor, &p.indices, &rows));
    assert_ok(xishu_block_retrieve_mm(&p.tensor, &p.indices, layer.weights, layer.bias,
                                      layer.activation, &product));
    const xishu_dense expected = through(&rows, &layer);
    assert_near(&product, &expected, 10);
}

static void int8_keeps_to_its_bound_in_every_lookup(void **state)
{
    each_case(check_int8);
}

static void what_cannot_be_done_is_refused(void **state)
{
    struct block_problem p = problem(ACL_FLOAT, 7), int8 = quantized(p);
    const xishu_dense out = new_result(&p, SUM), *grad = &p.inputs[QUERIES];
    xishu_block_bags bags = bags_of(&p, XISHU_BAG_MEAN);
    xishu_block_optimizer adagrad = {XISHU_STEP_ADAGRAD, .dense_sums = p.tensor.dense};
    assert_fails(xishu_block_pool_step(&int8.tensor, &bags, grad, &adagrad),
                 XISHU_ERROR_UNSUPPORTED, "int8");
    assert_fails(run_forward(&int8, ATTENTION, &out), XISHU_ERROR_UNSUPPORTED, "int8");
    assert_fails(xishu_block_pool_step(&p.tensor, &bags, grad, &adagrad), VALUE, "overlap");
    adagrad.rule = XISHU_STEP_ROWWISE_ADAGRAD;
    assert_fails(xishu_block_pool_step(&p.tensor, &bags, grad, &adagrad), VALUE, "dense_sums is");
    assert_fails(xishu_block_pool_mlp(&p.tensor, &bags, NULL, 0, &out), VALUE, "0 layers");
    bags.padding_row = HEIGHT;
    assert_fails(xishu_block_pool(&p.tensor, &bags, &out), XISHU_ERROR_INDEX, "padding row is 30");
    bags.mode = XISHU_BAG_MAX;
    assert_fails(xishu_block_pool(&p.tensor, &bags, &out), VALUE, "no weights");
    bags.offsets = NULL;
    assert_fails(xishu_block_pool(&p.tensor, &bags, &out), VALUE, "equal length");
    const xishu_dense codes = new_matrix(ACL_INT8, int8.tensor.dense.rows, int8.tensor.dense.cols);
    set_element(&p.tensor.dense, 3, 1, INFINITY);
    assert_fails(xishu_block_quantize(&p.tensor, &codes), VALUE, "slot 3");
    assert_true(element(&codes, 0, 0) == 0 && element(&codes, 0, 10) == 0);
}

static bool use_everything(void *context)
{
    const struct block_problem *p = context;
    const xishu_block_bags bags = bags_of(p, XISHU_BAG_MAX);
    const xishu_dense out = new_matrix(ACL_FLOAT, BAGS, 3),
                      codes =
                          new_matrix(ACL_INT8, p->tensor.dense.rows, 7 + XISHU_BLOCK_INT8_TRAILER);
    return !xishu_block_pool_mlp(&p->tensor, &bags,
                                 &(xishu_block_layer){.weights = &p->inputs[WEIGHTS]}, 1, &out) &&
           !xishu_block_pool_step(&p->tensor, &bags, &p->inputs[QUERIES],
                                  &(xishu_block_optimizer){0}) &&
           !xishu_block_quantize(&p->tensor, &codes);
}

static void each_allocation_may_fail(void **state)
{
    struct block_problem p = problem(ACL_FLOAT, 7);
    fail_each_allocation(use_everything, &p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(padding_and_the_last_queries_are_in_no_bag),
        TEST(an_mlp_follows_the_bags),
        TEST(steps_follow_their_rules),
        TEST(half_types_keep_small_steps_on_average),
        TEST(int8_keeps_to_its_bound_in_every_lookup),
        TEST(what_cannot_be_done_is_refused),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
