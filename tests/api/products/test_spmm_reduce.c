/* xishu/spmm_reduce.h against plain loops. */
#include "support/stacks.h"

#define INVALID XISHU_ERROR_VALUE

enum given_values { OWN, SHARED, FOR_EACH_HEAD };

struct reduce_case {
    struct graph g;
    xishu_reduction kind;
    int64_t heads, width, *lengths;
    xishu_stack values, b, c, winners;
    const xishu_dense *given;
    const xishu_stack *wanted_winners;
};

static double complex value_of(const struct reduce_case *t, int64_t p, int64_t h)
{
    return stack_at(&t->values, p, 0, t->values.first.cols > 1 ? h : 0);
}

static double share_of(const struct reduce_case *t, int64_t p)
{
    return t->kind == XISHU_REDUCE_MEAN ? 1 / (double)t->lengths[t->g.row[p]] : 1;
}

/* Only a mean rounds, and each of its terms is at most 32. */
static double slack_of(const struct reduce_case *t, int64_t terms)
{
    return t->kind == XISHU_REDUCE_MEAN ? 32 * (double)(terms + 1) : 0;
}

static void check_forward(const struct reduce_case *t)
{
    double complex *c = expectation(&t->c), *winners = expectation(&t->c);
    for (int64_t i = 0; i < t->g.rows * t->heads * t->width; i++)
        winners[i] = -1;
    FOR_EACH_ENTRY(t->g, p)
        for (int64_t h = 0; h < t->heads; h++)
            for (int64_t j = 0; j < t->width; j++) {
                const int64_t at = (t->g.row[p] * t->heads + h) * t->width + j;
                const double complex x = value_of(t, p, h) * stack_at(&t->b, t->g.col[p], h, j);
                const double gain = creal(x - c[at]) * (t->kind == XISHU_REDUCE_MIN ? -1 : 1);
                if (!t->wanted_winners) {
                    c[at] += x;
                } else if (winners[at] == -1 || gain > 0) {
                    c[at] = x;
                    winners[at] = (double)p;
                }
            }
    for (int64_t at = 0; t->kind == XISHU_REDUCE_MEAN && at < t->g.rows * t->heads * t->width; at++)
        c[at] /= (double)greater(t->lengths[at / (t->heads * t->width)], 1);

    assert_ok(xishu_spmm_reduce(t->kind, t->g.a, t->given, &t->b, &t->c, t->wanted_winners));
    assert_stack(&t->c, c, slack_of(t, 0));
    if (!t->wanted_winners)
        return;
    assert_stack(&t->winners, winners, 0);
    const xishu_stack alone =
        blank_stack(t->c.first.type, t->g.rows, t->heads, t->width, SIDE_BY_SIDE);
    assert_ok(xishu_spmm_reduce(t->kind, t->g.a, t->given, &t->b, &alone, NULL));
    assert_stack(&alone, c, 0);
}

static void check_backward(const struct reduce_case *t)
{
    const aclDataType type = t->b.first.type;
    const xishu_stack grad_c = random_stack(type, t->g.rows, t->heads, t->width,
                                            random_layout(INPUT_LAYOUTS)),
                      grad_b = blank_stack(type, t->g.cols, t->heads, t->width,
                                           random_layout(OUTPUT_LAYOUTS)),
                      grad_values =
                          blank_stack(type, t->g.nnz, 1, t->heads, random_layout(OUTPUT_LAYOUTS));
    double complex *to_b = expectation(&grad_b), *to_values = expectation(&grad_values);
    FOR_EACH_ENTRY(t->g, p)
        for (int64_t h = 0; h < t->heads; h++)
            for (int64_t j = 0; j < t->width; j++) {
                const int64_t row = t->g.row[p], col = t->g.col[p];
                if (t->wanted_winners && stack_at(&t->winners, row, h, j) != (double)p)
                    continue;
                const double complex grad = stack_at(&grad_c, row, h, j) * share_of(t, p);
                EXPECTED(to_b, grad_b, col, h, j) += grad * conj(value_of(t, p, h));
                to_values[p * t->heads + h] += grad * conj(stack_at(&t->b, col, h, j));
            }

    const bool together = random_between(0, 1);
    assert_ok(xishu_spmm_reduce_backward(t->kind, t->g.a, t->given, &t->b, t->wanted_winners,
                                         &grad_c, &grad_b, together ? &grad_values.first : NULL));
    if (!together)
        assert_ok(xishu_spmm_reduce_backward(t->kind, t->g.a, t->given, &t->b, t->wanted_winners,
                                             &grad_c, NULL, &grad_values.first));
    assert_stack(&grad_b, to_b, slack_of(t, t->g.rows));
    assert_stack(&grad_values, to_values, slack_of(t, t->width));
}

static void check_reduction(struct pattern pattern, int form, aclDataType type,
                            xishu_reduction kind, enum given_values given, int64_t heads,
                            int64_t width, bool plain_layouts)
{
    const struct graph g = make_graph(pattern, form, given == OWN ? type : ACL_DOUBLE);
    const enum stack_layout inputs = plain_layouts ? 1 : INPUT_LAYOUTS,
                            outputs = plain_layouts ? 1 : OUTPUT_LAYOUTS;
    struct reduce_case t = {
        .g = g, .kind = kind, .heads = heads, .width = width, .lengths = buffer(g.rows, 8)};
    FOR_EACH_ENTRY(g, p)
        t.lengths[g.row[p]]++;
    t.values = given == OWN ? xishu_batch(xishu_matrix_values(g.a), type, 1, g.nnz, 1)
                            : random_stack(type, g.nnz, 1, given == SHARED ? 1 : heads,
                                           random_layout(inputs));
    t.given = given == OWN ? NULL : &t.values.first;
    t.b = random_stack(type, g.cols, heads, width, random_layout(inputs));
    t.c = blank_stack(type, g.rows, heads, width, random_layout(outputs));
    if (kind >= XISHU_REDUCE_MAX) {
        const aclDataType index_type = random_between(0, 1) ? ACL_INT32 : ACL_INT64;
        t.winners = blank_stack(index_type, g.rows, heads, width, random_layout(outputs));
        t.wanted_winners = &t.winners;
    }
    check_forward(&t);
    check_backward(&t);
    xishu_matrix_free(g.a);
    free_buffers();
}

static xishu_reduction last_reduction(int type)
{
    return type < REAL_TYPES ? XISHU_REDUCE_MIN : XISHU_REDUCE_MEAN;
}

static void every_format_type_and_reduction(void **state)
{
    const int64_t widths[] = {0, 1, 3, 8, 17, 37};
    FOR_EACH_ISA(isa)
        for (int type = 0; type < FLOAT_TYPES; type++)
            for (xishu_reduction kind = 0; kind <= last_reduction(type); kind++)
                for (int form = 0; form < GRAPH_FORMS; form++) {
                    const enum given_values given =
                        (enum given_values)random_between(OWN, FOR_EACH_HEAD);
                    const int64_t heads = random_between(1, 3),
                                  width = widths[random_between(0, 5)];
                    guard_starts(random_between(0, 1));
                    check_reduction(random_pattern(6, 7, 6), form, float_types[type], kind, given,
                                    heads, width, false);
                }
}

static void every_length_of_stretch(void **state)
{
    FOR_EACH_ISA(isa)
        for (int type = 0; type < FLOAT_TYPES; type++)
            for (xishu_reduction kind = XISHU_REDUCE_MEAN; kind <= last_reduction(type); kind++)
                for (int64_t width = 255; width <= 257; width++)
                    check_reduction(random_pattern(3, 3, 4), 0, float_types[type], kind, OWN, 1,
                                    width, true);
}

static void narrow_heads_side_by_side(void **state)
{
    FOR_EACH_ISA(isa)
        for (int type = 0; type < REAL_TYPES; type++)
            for (int64_t width = 2; width <= 32; width *= 2)
                for (int64_t heads = 8; heads <= 13; heads += 5)
                    check_reduction(random_pattern(3, 4, 4), heads == 8 ? 0 : 2, float_types[type],
                                    heads == 8 ? XISHU_REDUCE_SUM : XISHU_REDUCE_MEAN,
                                    FOR_EACH_HEAD, heads, width, true);
}

/* Looking ahead reads indices, and must stop where they do. */
static void operands_that_leave_the_cache(void **state)
{
    pretend_caches(MACHINES - 1);
    for (xishu_reduction kind = XISHU_REDUCE_MEAN; kind <= XISHU_REDUCE_MAX; kind++)
        check_reduction(random_pattern(130, 200, 4), kind == XISHU_REDUCE_MAX ? 0 : 2, ACL_FLOAT,
                        kind, OWN, 1, 128, true);
    pretend_caches(0);
}

static void empty_and_threaded_patterns(void **state)
{
    for (xishu_reduction kind = 0; kind <= XISHU_REDUCE_MIN; kind++) {
        for (int form = 0; form < GRAPH_FORMS; form++) {
            check_reduction(random_pattern(0, 0, 0), form, ACL_FLOAT, kind, SHARED, 2, 3, false);
            check_reduction(random_pattern(4, 3, 0), form, ACL_FLOAT, kind, OWN, 2, 3, false);
        }
        check_reduction(random_pattern(4, 3, 3), 0, ACL_FLOAT, kind, FOR_EACH_HEAD, 0, 3, false);
        check_reduction(lopsided_pattern(600, 90, 5, 2500), (int)kind, ACL_FLOAT, kind,
                        FOR_EACH_HEAD, 2, 4, false);
    }
}

static xishu_stack stack_of_fractions(aclDataType type, int64_t rows, int64_t heads, int64_t width)
{
    const xishu_stack s = blank_stack(type, rows, heads, width, SIDE_BY_SIDE);
    for (int64_t i = 0; i < rows * heads * width; i++) /* Few enough that some products tie. */
        put(s.first.data, type, i, (double)random_between(-9, 9) / 7);
    return s;
}

static void assert_same_bits(const xishu_stack *x, const xishu_stack *y)
{
    assert_memory_equal(x->first.data, y->first.data,
                        x->count * x->first.rows * x->first.cols * size_of(x->first.type));
}

static void check_threads(const struct graph *g, aclDataType type, xishu_reduction kind,
                          int64_t heads)
{
    enum { C, WINNERS, GRAD_B, GRAD_VALUES, OUTPUTS, WIDTH = 20 };
    const int threads[] = {1, 2, 3, 8};
    const xishu_stack values = stack_of_fractions(type, g->nnz, 1, heads),
                      b = stack_of_fractions(type, g->cols, heads, WIDTH),
                      grad_c = stack_of_fractions(type, g->rows, heads, WIDTH);
    xishu_stack outputs[COUNT_OF(threads)][OUTPUTS];
    for (size_t t = 0; t < COUNT_OF(threads); t++) {
        xishu_stack *out = outputs[t];
        const xishu_stack *winners = kind >= XISHU_REDUCE_MAX ? &out[WINNERS] : NULL;
        out[C] = blank_stack(type, g->rows, heads, WIDTH, SIDE_BY_SIDE);
        out[WINNERS] = blank_stack(ACL_INT32, g->rows, heads, WIDTH, SIDE_BY_SIDE);
        out[GRAD_B] = blank_stack(type, g->cols, heads, WIDTH, SIDE_BY_SIDE);
        out[GRAD_VALUES] = blank_stack(type, g->nnz, 1, heads, SIDE_BY_SIDE);
        assert_ok(xishu_set_num_threads(threads[t]));
        assert_ok(xishu_spmm_reduce(kind, g->a, &values.first, &b, &out[C], winners));
        assert_ok(xishu_spmm_reduce_backward(kind, g->a, &values.first, &b, winners, &grad_c,
                                             &out[GRAD_B], &out[GRAD_VALUES].first));
        for (int o = 0; o < OUTPUTS; o++)
            assert_same_bits(&out[o], &outputs[0][o]);
    }
}

static void bits_repeat_on_any_number_of_threads(void **state)
{
    for (xishu_reduction kind = XISHU_REDUCE_SUM; kind <= XISHU_REDUCE_MIN; kind++)
        for (int form = 0; form < 3; form++) {
            const struct graph g =
                make_graph(lopsided_pattern(900, 300, 20, 9000), form, ACL_FLOAT);
            check_threads(&g, float_types[form], kind, 1 + form % 2);
            xishu_matrix_free(g.a);
            free_buffers();
        }
}

static void right_on_any_number_of_threads(void **state)
{
    for (xishu_reduction kind = XISHU_REDUCE_MEAN; kind <= XISHU_REDUCE_MIN; kind++)
        for (int threads = 1; threads <= 8; threads *= 2) {
            assert_ok(xishu_set_num_threads(threads));
            check_reduction(lopsided_pattern(400, 90, 8, 2500), 0, ACL_FLOAT, kind, OWN, 1, 17,
                            true);
        }
}

/* Rows {0, 1}, {}, {2, 2}, {3, 4, 3}, {5, 0} of ones, times a column. */
static void ties_infinities_and_empty_rows(void **state)
{
    const struct pattern rows = {5, 6, 9, (int64_t[]){0, 2, 2, 4, 7, 9},
                                 (int64_t[]){0, 1, 2, 2, 3, 4, 3, 5, 0}};
    const struct graph g = make_graph(rows, 0, ACL_FLOAT);
    const xishu_dense ones = {(float[]){1}, ACL_FLOAT, 9, 1, 0, 0};
    const xishu_stack b = xishu_batch((float[]){-4, -2, -INFINITY, 7, NAN, -4}, ACL_FLOAT, 1, 6, 1),
                      grad_c =
                          xishu_batch((float[]){1, INFINITY, 1, 1, INFINITY}, ACL_FLOAT, 1, 5, 1),
                      c = blank_stack(ACL_FLOAT, 5, 1, 1, SIDE_BY_SIDE),
                      winners = blank_stack(ACL_INT32, 5, 1, 1, SIDE_BY_SIDE),
                      grad_b = blank_stack(ACL_FLOAT, 6, 1, 1, SIDE_BY_SIDE),
                      grad_values = blank_stack(ACL_FLOAT, 9, 1, 1, SIDE_BY_SIDE);
    FOR_EACH_ISA(isa) {
        assert_ok(xishu_spmm_reduce(XISHU_REDUCE_MEAN, g.a, &ones, &b, &c, NULL));
        assert_stack(&c, ((double complex[]){-3, 0, -INFINITY, NAN, -4}), 0);
        assert_ok(xishu_spmm_reduce(XISHU_REDUCE_MIN, g.a, &ones, &b, &c, &winners));
        assert_stack(&c, ((double complex[]){-4, 0, -INFINITY, NAN, -4}), 0);
        assert_false(signbit(creal(stack_at(&c, 1, 0, 0))));
        assert_ok(xishu_spmm_reduce(XISHU_REDUCE_MAX, g.a, &ones, &b, &c, &winners));
        assert_stack(&c, ((double complex[]){-2, 0, -INFINITY, NAN, -4}), 0);
        assert_stack(&winners, ((double complex[]){1, -1, 2, 5, 7}), 0);

        set_stack_at(&winners, 2, 0, 0, INT32_MAX);
        assert_ok(xishu_spmm_reduce_backward(XISHU_REDUCE_MAX, g.a, &ones, &b, &winners, &grad_c,
                                             &grad_b, &grad_values.first));
        assert_stack(&grad_b, ((double complex[]){0, 1, 0, 0, 1, INFINITY}), 0);
        assert_stack(&grad_values, ((double complex[]){0, -2, 0, 0, 0, NAN, 0, -INFINITY, 0}), 0);
    }
    xishu_matrix_free(g.a);
}

static void bad_arguments(void **state)
{
    const struct pattern small = {2, 3, 4, (int64_t[]){0, 2, 4}, (int64_t[]){0, 1, 1, 2}};
    const struct graph g = make_graph(small, 0, ACL_FLOAT);
    const xishu_stack b = random_stack(ACL_FLOAT, 3, 2, 1, SIDE_BY_SIDE),
                      c = blank_stack(ACL_FLOAT, 2, 2, 1, SIDE_BY_SIDE),
                      winners = blank_stack(ACL_INT32, 2, 2, 1, SIDE_BY_SIDE),
                      three = random_stack(ACL_FLOAT, 4, 1, 3, SIDE_BY_SIDE),
                      complex_b = random_stack(ACL_COMPLEX64, 3, 2, 1, SIDE_BY_SIDE);
    const xishu_dense complex_values = random_stack(ACL_COMPLEX64, 4, 1, 1, SIDE_BY_SIDE).first;
    const xishu_stack onto_a = xishu_heads(xishu_matrix_values(g.a), ACL_FLOAT, 2, 2, 1),
                      onto_c = xishu_heads(c.first.data, ACL_INT32, 2, 2, 1);
    const xishu_reduction sum = XISHU_REDUCE_SUM, max = XISHU_REDUCE_MAX;
    assert_fails(xishu_spmm_reduce((xishu_reduction)4, g.a, NULL, &b, &c, NULL), INVALID,
                 "reduction is 4");
    assert_fails(xishu_spmm_reduce(sum, g.a, NULL, &b, NULL, NULL), INVALID, "c is NULL");
    assert_fails(xishu_spmm_reduce(sum, g.a, &three.first, &b, &c, NULL), INVALID,
                 "values has 3 heads, but b has 2");
    assert_fails(xishu_spmm_reduce(sum, g.a, &b.first, &b, &c, NULL), INVALID,
                 "values has 3 rows, but a has 4 values");
    assert_fails(xishu_spmm_reduce(sum, g.a, NULL, &b, &onto_a, NULL), INVALID, "c overlaps a");
    assert_fails(xishu_spmm_reduce(sum, g.a, NULL, &b, &c, &winners), INVALID, "only max and min");
    assert_fails(xishu_spmm_reduce(max, g.a, NULL, &b, &c, &onto_c), INVALID, "winners overlaps c");
    assert_fails(xishu_spmm_reduce(max, g.a, NULL, &b, &c, &c), XISHU_ERROR_TYPE,
                 "winners is ACL_FLOAT");
    assert_fails(xishu_spmm_reduce(sum, g.a, NULL, &complex_b, &c, NULL), XISHU_ERROR_TYPE,
                 "b is ACL_COMPLEX64 and c is ACL_FLOAT, but with a of ACL_FLOAT");
    assert_fails(xishu_spmm_reduce(max, g.a, &complex_values, &complex_b, &c, NULL),
                 XISHU_ERROR_TYPE, "has no max or min");
    assert_fails(xishu_spmm_reduce_backward(max, g.a, NULL, &b, NULL, &c, NULL, NULL), INVALID,
                 "winners is NULL");
    assert_fails(xishu_spmm_reduce_backward(sum, g.a, NULL, &b, NULL, &c, &b, NULL), INVALID,
                 "grad_b overlaps b");
    assert_stack(&c, ((double complex[]){NAN, NAN, NAN, NAN}), 0);
    xishu_matrix_free(g.a);
}

struct starved {
    struct pattern pattern;
    xishu_reduction kind;
};

static bool pass_back_without_memory(void *context)
{
    const struct starved *s = context;
    const struct pattern *p = &s->pattern;
    const xishu_stack b = random_stack(ACL_DOUBLE, p->cols, 2, 3, BY_COLUMNS),
                      grad_c = random_stack(ACL_DOUBLE, p->rows, 2, 3, ONE_NUMBER),
                      grad_b = blank_stack(ACL_DOUBLE, p->cols, 2, 3, PADDED_BATCH),
                      grad_values = blank_stack(ACL_DOUBLE, p->nnz, 1, 2, SIDE_BY_SIDE);
    xishu_matrix *a;
    const bool done =
        xishu_matrix_from_csr(p->rows, p->cols, p->nnz, p->offsets, p->columns, buffer(p->nnz, 8),
                              ACL_INT64, ACL_DOUBLE, &a) == XISHU_OK &&
        xishu_spmm_reduce_backward(s->kind, a, NULL, &b, NULL, &grad_c, &grad_b,
                                   &grad_values.first) == XISHU_OK;
    assert_int_equal(isnan(creal(stack_at(&grad_b, 0, 0, 0))) != 0, !done);
    assert_int_equal(isnan(creal(stack_at(&grad_values, 0, 0, 0))) != 0, !done);
    xishu_matrix_free(a);
    return done;
}

static void running_out_of_memory_writes_neither_gradient(void **state)
{
    for (struct starved s = {random_pattern(6, 5, 6), XISHU_REDUCE_SUM};
         s.kind <= XISHU_REDUCE_MEAN; s.kind++)
        fail_each_allocation(pass_back_without_memory, &s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_type_and_reduction),
        TEST(every_length_of_stretch),
        TEST(narrow_heads_side_by_side),
        TEST(operands_that_leave_the_cache),
        TEST(empty_and_threaded_patterns),
        TEST(bits_repeat_on_any_number_of_threads),
        TEST(right_on_any_number_of_threads),
        TEST(ties_infinities_and_empty_rows),
        TEST(bad_arguments),
        TEST(running_out_of_memory_writes_neither_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
