/* Fused attention, and SpMM's bias and activation, against plain loops. */
#include "support/stacks.h"

#define INVALID XISHU_ERROR_VALUE

enum { Q, K, V, OUT, ROLES };

/* Scores to add are stacks of one matrix, with a column for each head. */
struct attention {
    struct graph g;
    bool additive;
    xishu_dropout dropout;
    xishu_stack x[ROLES], grad[ROLES];
};

static const double factor = 0.25;

static struct attention random_attention(struct graph g, aclDataType type, bool additive,
                                         int64_t heads, int64_t key_width, int64_t width)
{
    struct attention c = {.g = g, .additive = additive};
    for (int r = 0; r < ROLES; r++) {
        const int64_t rows = r == Q || r == OUT ? g.rows : g.cols,
                      count = additive && r < V ? 1 : heads,
                      cols = r >= V     ? width
                             : additive ? heads
                                        : key_width;
        const xishu_stack given =
                              random_stack(type, rows, count, cols, random_layout(INPUT_LAYOUTS)),
                          blank =
                              blank_stack(type, rows, count, cols, random_layout(OUTPUT_LAYOUTS));
        c.x[r] = r == OUT ? blank : given;
        c.grad[r] = r == OUT ? given : blank;
    }
    return c;
}

static xishu_status forward(const struct attention *c)
{
    const xishu_stack *x = c->x;
    return c->additive ? xishu_graph_attention(c->g.a, &x[Q].first, &x[K].first, &x[V], factor,
                                               &c->dropout, &x[OUT])
                       : xishu_attention(c->g.a, &x[Q], &x[K], &x[V], factor, &c->dropout, &x[OUT]);
}

/* `wanted` has a bit for each gradient. */
static xishu_status backward(const struct attention *c, int wanted)
{
    const xishu_stack *x = c->x, *to[OUT];
    for (int r = 0; r < OUT; r++)
        to[r] = wanted >> r & 1 ? &c->grad[r] : NULL;
    if (!c->additive)
        return xishu_attention_backward(c->g.a, &x[Q], &x[K], &x[V], factor, &c->dropout, &x[OUT],
                                        &c->grad[OUT], to[Q], to[K], to[V]);
    return xishu_graph_attention_backward(
        c->g.a, &x[Q].first, &x[K].first, &x[V], factor, &c->dropout, &x[OUT], &c->grad[OUT],
        to[Q] ? &to[Q]->first : NULL, to[K] ? &to[K]->first : NULL, to[V]);
}

static double at(const xishu_stack *s, int64_t i, int64_t h, int64_t j)
{
    return creal(stack_at(s, i, h, j));
}

static double dot(const xishu_stack *x, int64_t i, const xishu_stack *y, int64_t j, int64_t h)
{
    double total = 0;
    for (int64_t w = 0; w < x->first.cols; w++)
        total += at(x, i, h, w) * at(y, j, h, w);
    return total;
}

/* The score of entry p, and its derivative by the sum or the dot product. */
static double score_of(const struct attention *c, int64_t p, int64_t h, double *slope)
{
    const int64_t i = c->g.row[p], j = c->g.col[p];
    const double raw = c->additive ? at(&c->x[Q], i, 0, h) + at(&c->x[K], j, 0, h)
                                   : dot(&c->x[Q], i, &c->x[K], j, h);
    *slope = c->additive && raw > 0 ? 1 : factor;
    return raw * *slope;
}

/* The gradients take the mean from the result as it was stored. */
static void expect_head(const struct attention *c, int64_t h, double complex *want[ROLES])
{
    const struct graph g = c->g;
    const xishu_stack *x = c->x;
    /* Long rows would otherwise give the reference as large an error as the kernels may have. */
    const int64_t width = x[V].first.cols;
    long double *totals = buffer(g.rows, sizeof *totals),
                *sums = buffer(g.rows * width, sizeof *sums);
    double slope;
    FOR_EACH_ENTRY(g, p)
        totals[g.row[p]] += exp(score_of(c, p, h, &slope));
    FOR_EACH_ENTRY(g, p) {
        const int64_t i = g.row[p], j = g.col[p];
        const double weight = (double)(exp(score_of(c, p, h, &slope)) / totals[i]);
        const double slant =
            slope * weight *
            (dot(&c->grad[OUT], i, &x[V], j, h) - dot(&c->grad[OUT], i, &x[OUT], i, h));
        for (int64_t w = 0; w < width; w++) {
            sums[i * width + w] += weight * at(&x[V], j, h, w);
            EXPECTED(want[OUT], x[OUT], i, h, w) = (double)sums[i * width + w];
            EXPECTED(want[V], x[V], j, h, w) += weight * at(&c->grad[OUT], i, h, w);
        }
        for (int64_t w = 0; !c->additive && w < x[Q].first.cols; w++) {
            EXPECTED(want[Q], x[Q], i, h, w) += slant * at(&x[K], j, h, w);
            EXPECTED(want[K], x[K], j, h, w) += slant * at(&x[Q], i, h, w);
        }
        if (c->additive) {
            EXPECTED(want[Q], x[Q], i, 0, h) += slant;
            EXPECTED(want[K], x[K], j, 0, h) += slant;
        }
    }
}

/* Sums cancel, so their error follows `magnitude`, the size of their terms together. */
static void assert_near(const xishu_stack *s, const double complex *want, double magnitude)
{
    const aclDataType type = s->first.type;
    const double step = type == ACL_BF16 ? 0x1p-8 : type == ACL_FLOAT16 ? 0x1p-11 : 0;
    const double slack = magnitude * (type == ACL_DOUBLE ? 0x1p-49 : 0x1p-20);
    for (int64_t i = 0; i < s->first.rows; i++)
        for (int64_t h = 0; h < s->count; h++)
            for (int64_t j = 0; j < s->first.cols; j++) {
                const double found = at(s, i, h, j), wanted = creal(EXPECTED(want, *s, i, h, j));
                if (!(fabs(found - wanted) <= slack + step * fabs(wanted)))
                    fail_msg("%s [%" PRId64 ", %" PRId64 ", %" PRId64 "] is %.17g, not %.17g",
                             type_name(type), i, h, j, found, wanted);
            }
}

static void check_attention(struct attention c)
{
    double complex *want[ROLES];
    const int first = (int)random_between(0, 7);
    assert_ok(forward(&c));
    assert_ok(backward(&c, first));
    assert_ok(backward(&c, 7 - first));
    for (int r = 0; r < ROLES; r++)
        want[r] = expectation(&c.x[r]);
    for (int64_t h = 0; h < c.x[V].count; h++)
        expect_head(&c, h, want);
    assert_near(&c.x[OUT], want[OUT], 8);
    for (int r = 0; r < OUT; r++)
        assert_near(&c.grad[r], want[r], 32 * (double)(1 + c.x[V].first.cols));
    xishu_matrix_free(c.g.a);
    free_buffers();
}

static void attention_in_every_format_and_type(void **state)
{
    FOR_EACH_ISA(isa)
        for (int form = 0; form < GRAPH_FORMS; form++)
            for (int t = 0; t < 2 * REAL_TYPES; t++) {
                guard_starts(random_between(0, 1));
                const struct graph g = make_graph(
                    lopsided_pattern(13, 11, 4, random_between(0, 200)), form, ACL_FLOAT);
                check_attention(random_attention(g, float_types[t / 2], t % 2, random_between(1, 9),
                                                 random_between(0, 9), random_between(1, 9)));
            }
}

static void attention_at_every_width(void **state)
{
    FOR_EACH_ISA(isa)
        for (int64_t width = 0; width <= 85; width++) {
            const struct graph g = make_graph(lopsided_pattern(5, 6, 3, 70), 0, ACL_FLOAT);
            check_attention(random_attention(g, float_types[random_between(0, REAL_TYPES - 1)],
                                             width % 3 == 2, 5, width, width));
        }
}

static void attention_over_empty_and_crowded_patterns(void **state)
{
    const int64_t shapes[][4] = {
        {0, 3, 0, 2}, {3, 0, 0, 2}, {200, 3, 0, 4}, {4, 4, 3, 0}, {700, 90, 2, 4}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        const int64_t *s = shapes[i / 2];
        const struct graph g = make_graph(random_pattern(s[0], s[1], s[2]), 0, ACL_FLOAT);
        check_attention(random_attention(g, ACL_DOUBLE, i % 2, s[3], 3, 2));
    }
}

/* One row of 150 entries, and so three pieces, whose features are their columns. */
static double attend_to(double first, double middle, double last)
{
    enum { N = 150 };
    int64_t *columns = buffer(N, sizeof *columns);
    float *scores = buffer(N, sizeof *scores), *v = buffer(N, sizeof *v), zero = 0, out = 0;
    for (int j = 0; j < N; j++) {
        v[j] = (float)(columns[j] = j);
        scores[j] = (float)(j < 70 ? first : j < N - 1 ? middle : last);
    }
    const struct graph g =
        make_graph((struct pattern){1, N, N, (int64_t[]){0, N}, columns}, 0, ACL_FLOAT);
    const xishu_dense own = xishu_row_major(&zero, ACL_FLOAT, 1, 1),
                      others = xishu_row_major(scores, ACL_FLOAT, N, 1);
    const xishu_stack features = xishu_heads(v, ACL_FLOAT, N, 1, 1),
                      result = xishu_heads(&out, ACL_FLOAT, 1, 1, 1);
    assert_ok(xishu_graph_attention(g.a, &own, &others, &features, 1, NULL, &result));
    xishu_matrix_free(g.a);
    return out;
}

static void the_running_maximum_meets_extreme_scores(void **state)
{
    FOR_EACH_ISA(isa) {
        assert_true(attend_to(-INFINITY, -INFINITY, -3e38) == 149);
        assert_true(attend_to(-3e38, 0, 3e38) == 149);
        assert_float_equal(attend_to(1e30, -INFINITY, 0), 34.5, 1e-5);
        assert_float_equal(attend_to(-1e30, -1e30, -1e30), 74.5, 1e-5);
        assert_true(isnan(attend_to(-INFINITY, -INFINITY, -INFINITY)));
        assert_true(isnan(attend_to(0, 0, INFINITY)));
        assert_true(isnan(attend_to(NAN, 0, 1e30)));
    }
}

static void bad_attention_writes_nothing(void **state)
{
    const struct pattern small = {2, 3, 4, (int64_t[]){0, 2, 4}, (int64_t[]){0, 1, 1, 2}};
    struct attention c = random_attention(make_graph(small, 0, ACL_FLOAT), ACL_FLOAT, false, 2, 3,
                                          4),
                     bad;
    c.x[V] = random_stack(ACL_FLOAT, 3, 2, 4, SIDE_BY_SIDE);
    bad = c, bad.g.a = NULL;
    assert_fails(forward(&bad), INVALID, "xishu_attention: a is NULL");
    bad = c, bad.x[K] = c.x[Q];
    assert_fails(forward(&bad), INVALID, "k has 2 rows, but a has 3 columns");
    bad = c, bad.x[K].first.cols = 2;
    assert_fails(forward(&bad), INVALID, "k has 2 columns, but q has 3");
    bad = c, bad.x[Q].count = 1;
    assert_fails(forward(&bad), INVALID, "q has 1 heads, but v has 2");
    bad = c, bad.x[Q].first.type = ACL_BF16;
    assert_fails(forward(&bad), XISHU_ERROR_TYPE, "q is ACL_BF16, but v is ACL_FLOAT");
    bad = c, bad.x[V].first.type = ACL_COMPLEX64;
    assert_fails(forward(&bad), XISHU_ERROR_TYPE, "has no softmax");
    bad = c, bad.x[OUT] = c.x[V], bad.x[OUT].first.rows = 2;
    assert_fails(forward(&bad), INVALID, "out overlaps v");
    bad = c, bad.dropout.probability = NAN;
    assert_fails(forward(&bad), INVALID, "it must be from 0 to 1");
    bad = c, bad.grad[V] = c.x[V];
    assert_fails(backward(&bad, 7), INVALID, "grad_v overlaps v");
    bad = c, bad.grad[K].first.rows = 2;
    assert_fails(backward(&bad, 7), INVALID, "grad_k has 2 rows");
    assert_fails(xishu_attention(c.g.a, &c.x[Q], &c.x[K], &c.x[V], 1e39, NULL, &c.x[OUT]), INVALID,
                 "scale is 1e+39");
    assert_fails(xishu_graph_attention(c.g.a, NULL, NULL, &c.x[V], 1, NULL, &c.x[OUT]), INVALID,
                 "row_score is NULL");
    assert_true(isnan(at(&c.x[OUT], 0, 0, 0)) && isnan(at(&c.grad[Q], 0, 0, 0)));
    xishu_matrix_free(c.g.a);
}

struct starved {
    struct pattern pattern;
    struct attention c;
};

static bool go_back_without_memory(void *context)
{
    struct starved *s = context;
    const struct pattern *p = &s->pattern;
    s->c.grad[Q] = blank_stack(ACL_FLOAT, p->rows, 2, 3, SIDE_BY_SIDE);
    const bool done =
        xishu_matrix_from_coo(p->rows, p->cols, p->nnz, row_indices(p), p->columns, p->columns,
                              ACL_INT64, ACL_INT64, &s->c.g.a) == XISHU_OK &&
        backward(&s->c, 7) == XISHU_OK;
    assert_int_equal(isnan(at(&s->c.grad[Q], 0, 0, 0)) != 0, !done);
    xishu_matrix_free(s->c.g.a);
    return done;
}

static void running_out_of_memory_writes_nothing(void **state)
{
    struct starved s = {
        random_pattern(6, 5, 6),
        random_attention((struct graph){.rows = 6, .cols = 5}, ACL_FLOAT, false, 2, 3, 4)};
    s.c.x[OUT] = s.c.grad[OUT];
    fail_each_allocation(go_back_without_memory, &s);
}

/* ---- Bias and activation ---- */

static void check_fused_product(struct graph g, aclDataType type, int64_t count, int64_t width)
{
    const int64_t rows = random_between(0, 1) ? g.rows : 1, cols = random_between(0, 1) ? width : 1,
                  members = random_between(0, 1) ? count : 1;
    const xishu_stack b = random_stack(type, g.cols, count, width, random_layout(INPUT_LAYOUTS)),
                      bias = random_stack(type, rows, members, cols, random_layout(INPUT_LAYOUTS)),
                      c = blank_stack(type, g.rows, count, width, random_layout(OUTPUT_LAYOUTS));
    double complex *want = expectation(&c);
    for (int64_t h = 0; h < count; h++)
        for (int64_t j = 0; j < width; j++) {
            FOR_EACH_ENTRY(g, p)
                EXPECTED(want, c, g.row[p], h, j) +=
                    get(xishu_matrix_values(g.a), type, p) * at(&b, g.col[p], h, j);
            for (int64_t i = 0; i < g.rows; i++)
                EXPECTED(want, c, i, h, j) =
                    fmax(0, creal(EXPECTED(want, c, i, h, j)) +
                                at(&bias, i % rows, h % members, j % cols));
        }
    assert_ok(
        xishu_spmm_fused(XISHU_REDUCE_SUM, g.a, NULL, &b, &bias, XISHU_ACTIVATION_RELU, &c, NULL));
    assert_stack(&c, want, 0);
}

static void bias_and_relu_in_every_format_and_type(void **state)
{
    FOR_EACH_ISA(isa)
        for (int form = 0; form < GRAPH_FORMS; form++)
            for (int t = 0; t < REAL_TYPES; t++) {
                const struct graph g = make_graph(random_pattern(21, 13, 4), form, float_types[t]);
                check_fused_product(g, float_types[t], 1, 1);
                check_fused_product(g, float_types[t], random_between(1, 2), random_between(1, 40));
                xishu_matrix_free(g.a);
                free_buffers();
            }
}

static void check_activation_backward(xishu_activation activation, aclDataType type, int64_t rows,
                                      int64_t cols)
{
    const xishu_stack z = random_stack(type, rows, 1, cols, random_layout(INPUT_LAYOUTS)),
                      grad = random_stack(type, rows, 1, cols, random_layout(INPUT_LAYOUTS)),
                      grad_z = blank_stack(type, rows, 1, cols, random_layout(OUTPUT_LAYOUTS)),
                      grad_bias = blank_stack(type, 1, 1, cols, random_layout(OUTPUT_LAYOUTS));
    double complex *passed = expectation(&grad_z), *totals = expectation(&grad_bias);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < cols; j++) {
            const double x = at(&z, i, 0, j);
            const double slopes[] = {
                1, x > 0, erfc(-x / sqrt(2)) / 2 + x * exp(-x * x / 2) / sqrt(2 * acos(-1))};
            totals[j] += passed[i * cols + j] = at(&grad, i, 0, j) * slopes[activation];
        }
    assert_ok(xishu_activation_backward(activation, &z.first, &grad.first, &grad_z.first,
                                        &grad_bias.first));
    assert_near(&grad_z, passed, 4);
    assert_near(&grad_bias, totals, 8 * (double)rows);
    assert_fails(xishu_activation_backward(3, &z.first, &grad.first, &grad_z.first, NULL), INVALID,
                 "activation is 3");
    assert_fails(
        xishu_activation_backward(activation, &z.first, &grad.first, &grad_bias.first, NULL),
        INVALID, "grad_z has 1 rows");
}

static void gradients_through_activations(void **state)
{
    FOR_EACH_ISA(isa)
        for (int activation = 0; activation < 3; activation++)
            for (int t = 0; t < REAL_TYPES; t++)
                for (int64_t rows = 0; rows <= 300; rows += 150)
                    check_activation_backward(activation, float_types[t], rows,
                                              random_between(1, 20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(attention_in_every_format_and_type),
        TEST(attention_at_every_width),
        TEST(attention_over_empty_and_crowded_patterns),
        TEST(the_running_maximum_meets_extreme_scores),
        TEST(bad_attention_writes_nothing),
        TEST(running_out_of_memory_writes_nothing),
        TEST(bias_and_relu_in_every_format_and_type),
        TEST(gradients_through_activations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
