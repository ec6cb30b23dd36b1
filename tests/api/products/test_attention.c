/* xishu/attention.h against plain loops. */
#include "support/stacks.h"

#define INVALID XISHU_ERROR_VALUE

static xishu_stack scores_for(aclDataType type, int64_t rows, int64_t heads, bool output)
{
    return output ? blank_stack(type, rows, 1, heads, random_layout(OUTPUT_LAYOUTS))
                  : random_stack(type, rows, 1, heads, random_layout(INPUT_LAYOUTS));
}

static void check_sddmm(struct graph g, aclDataType type, int64_t heads, int64_t width)
{
    const xishu_stack x = random_stack(type, g.rows, heads, width, random_layout(INPUT_LAYOUTS)),
                      y = random_stack(type, g.cols, heads, width, random_layout(INPUT_LAYOUTS)),
                      out = scores_for(type, g.nnz, heads, true),
                      grad = scores_for(type, g.nnz, heads, false),
                      grad_x =
                          blank_stack(type, g.rows, heads, width, random_layout(OUTPUT_LAYOUTS)),
                      grad_y =
                          blank_stack(type, g.cols, heads, width, random_layout(OUTPUT_LAYOUTS));
    double complex *dots = expectation(&out), *to_x = expectation(&grad_x),
                   *to_y = expectation(&grad_y);
    FOR_EACH_ENTRY(g, p)
        for (int64_t h = 0; h < heads; h++)
            for (int64_t j = 0; j < width; j++) {
                const double complex left = stack_at(&x, g.row[p], h, j),
                                     right = stack_at(&y, g.col[p], h, j);
                EXPECTED(dots, out, p, 0, h) += left * right;
                EXPECTED(to_x, x, g.row[p], h, j) += stack_at(&grad, p, 0, h) * conj(right);
                EXPECTED(to_y, y, g.col[p], h, j) += stack_at(&grad, p, 0, h) * conj(left);
            }
    assert_ok(xishu_sddmm(g.a, &x, &y, &out.first));
    assert_stack(&out, dots, 0);
    if (width % 2) {
        assert_ok(xishu_sddmm_backward(g.a, &x, &y, &grad.first, &grad_x, &grad_y));
    } else {
        assert_ok(xishu_sddmm_backward(g.a, &x, &y, &grad.first, &grad_x, NULL));
        assert_ok(xishu_sddmm_backward(g.a, &x, &y, &grad.first, NULL, &grad_y));
    }
    assert_stack(&grad_x, to_x, 0);
    assert_stack(&grad_y, to_y, 0);
}

static void check_add_and_sums(struct graph g, aclDataType type, int64_t heads)
{
    const xishu_stack x = scores_for(type, g.rows, heads, false),
                      y = scores_for(type, g.cols, heads, false),
                      values = scores_for(type, g.nnz, heads, false),
                      out = scores_for(type, g.nnz, heads, true),
                      by_row = scores_for(type, g.rows, heads, true),
                      by_col = scores_for(type, g.cols, heads, true);
    double complex *added = expectation(&out), *rows = expectation(&by_row),
                   *cols = expectation(&by_col);
    FOR_EACH_ENTRY(g, p)
        for (int64_t h = 0; h < heads; h++) {
            added[p * heads + h] = stack_at(&x, g.row[p], 0, h) + stack_at(&y, g.col[p], 0, h);
            rows[g.row[p] * heads + h] += stack_at(&values, p, 0, h);
            cols[g.col[p] * heads + h] += stack_at(&values, p, 0, h);
        }
    assert_ok(xishu_sddmm_add(g.a, &x.first, &y.first, &out.first));
    assert_ok(xishu_row_sums(g.a, &values.first, &by_row.first));
    assert_ok(xishu_col_sums(g.a, &values.first, &by_col.first));
    assert_stack(&out, added, 0);
    assert_stack(&by_row, rows, 0);
    assert_stack(&by_col, cols, 0);
}

static void check_softmax(struct graph g, aclDataType type, int64_t heads, bool in_place)
{
    const enum stack_layout layout = random_layout(in_place ? OUTPUT_LAYOUTS : INPUT_LAYOUTS);
    const xishu_stack values = random_stack(type, g.nnz, 1, heads, layout),
                      grad = random_stack(type, g.nnz, 1, heads, layout),
                      out = in_place ? values : scores_for(type, g.nnz, heads, true),
                      back = in_place ? grad : scores_for(type, g.nnz, heads, true);
    double complex *shares = expectation(&out), *gradients = expectation(&out);
    double *totals = buffer(g.rows * heads, 8), *means = buffer(g.rows * heads, 8);
    for (int64_t h = 0; h < heads; h++) {
        FOR_EACH_ENTRY(g, p)
            totals[g.row[p] * heads + h] += exp(creal(stack_at(&values, p, 0, h)));
        FOR_EACH_ENTRY(g, p)
            shares[p * heads + h] =
                exp(creal(stack_at(&values, p, 0, h))) / totals[g.row[p] * heads + h];
    }
    assert_ok(xishu_softmax(g.a, &values.first, &out.first));
    assert_stack(&out, shares, 4);

    for (int64_t h = 0; h < heads; h++) {
        FOR_EACH_ENTRY(g, p)
            means[g.row[p] * heads + h] +=
                creal(stack_at(&out, p, 0, h) * stack_at(&grad, p, 0, h));
        FOR_EACH_ENTRY(g, p)
            gradients[p * heads + h] =
                stack_at(&out, p, 0, h) * (stack_at(&grad, p, 0, h) - means[g.row[p] * heads + h]);
    }
    assert_ok(xishu_softmax_backward(g.a, &out.first, &grad.first, &back.first));
    assert_stack(&back, gradients, 16);
}

static void check_everything(struct pattern pattern, int form, int type, int64_t heads,
                             int64_t width)
{
    const struct graph g = make_graph(pattern, form, ACL_DOUBLE);
    check_sddmm(g, float_types[type], heads, width);
    check_add_and_sums(g, float_types[type], heads);
    if (type < REAL_TYPES)
        check_softmax(g, float_types[type], heads, random_between(0, 1));
    xishu_matrix_free(g.a);
    free_buffers();
}

static void every_format_type_and_count_of_heads(void **state)
{
    const int64_t shapes[][2] = {{0, 3}, {1, 5}, {2, 0},  {3, 32}, {4, 8},
                                 {5, 3}, {8, 8}, {8, 16}, {17, 4}, {32, 2}};
    int turn = 0;
    FOR_EACH_ISA(isa)
        for (int type = 0; type < FLOAT_TYPES; type++)
            for (size_t s = 0; s < COUNT_OF(shapes) + GRAPH_FORMS; s++) {
                const int64_t *shape = shapes[s < COUNT_OF(shapes) ? s : 1];
                guard_starts(turn % 3 == 0);
                check_everything(random_pattern(7, 9, shape[0] > 1 ? 7 : 35), turn++ % GRAPH_FORMS,
                                 type, shape[0], shape[1]);
            }
}

static void sddmm_at_every_width(void **state)
{
    FOR_EACH_ISA(isa)
        for (int type = 0; type < FLOAT_TYPES; type++)
            for (int64_t width = 0; width <= 131;
                 width += width < 34 && type == 0 ? 1 : 1 + width / 4) {
                guard_starts(width % 3 == 0);
                const struct graph g = make_graph(random_pattern(4, 5, 9), 0, ACL_FLOAT);
                check_sddmm(g, float_types[type], 1, width);
                xishu_matrix_free(g.a);
                free_buffers();
            }
}

static void empty_long_and_threaded_patterns(void **state)
{
    for (int form = 0; form < GRAPH_FORMS; form++) {
        check_everything(random_pattern(0, 0, 0), form, 0, 2, 3);
        check_everything(random_pattern(5, 4, 0), form, 0, 2, 3);
    }
    check_everything(lopsided_pattern(3000, 50, 2, 9000), 0, 0, 1, 8);
    check_everything(lopsided_pattern(500, 300, 9, 300), 2, 0, 8, 2);
    check_everything(pruned_pattern(60, 400, 0.3), 0, 0, 1, 40);
}

/* y outgrows L1 in the first two, which get windows, and L2 in the others, which are prefetched. */
static void sddmm_in_every_order(void **state)
{
    const struct {
        int64_t rows, cols, longest, width;
    } cases[] = {
        {40, 600, 80, 32}, {30, 2500, 400, 16}, {150, 6000, 30, 100}, {1000, 120000, 9, 32}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const struct graph g = make_graph(
            random_pattern(cases[c].rows, cases[c].cols, cases[c].longest), 0, ACL_FLOAT);
        const int64_t width = cases[c].width;
        /* Rows of y overlap, which keeps it small. */
        xishu_stack y = random_stack(ACL_FLOAT, 1, 1, g.cols + width, SIDE_BY_SIDE);
        y.first = (xishu_dense){y.first.data, ACL_FLOAT, g.cols, width, 1, 1};
        const xishu_stack x = random_stack(ACL_FLOAT, g.rows, 1, width, SIDE_BY_SIDE);
        double complex *dots = buffer(g.nnz, sizeof *dots);
        FOR_EACH_ENTRY(g, p)
            for (int64_t j = 0; j < width; j++)
                dots[p] += stack_at(&x, g.row[p], 0, j) * stack_at(&y, g.col[p], 0, j);
        FOR_EACH_ISA(isa) {
            const xishu_stack out = blank_stack(ACL_FLOAT, g.nnz, 1, 1, SIDE_BY_SIDE);
            assert_ok(xishu_sddmm(g.a, &x, &y, &out.first));
            assert_stack(&out, dots, 0);
        }
        xishu_matrix_free(g.a);
    }
}

/* Looking ahead reads indices, and must stop where they do. */
static void narrow_heads_that_leave_the_cache(void **state)
{
    const struct graph g = make_graph(random_pattern(80, 300, 5), 0, ACL_FLOAT);
    const xishu_stack x = random_stack(ACL_FLOAT, g.rows, 8, 8, SIDE_BY_SIDE),
                      y = random_stack(ACL_FLOAT, g.cols, 8, 8, SIDE_BY_SIDE),
                      out = blank_stack(ACL_FLOAT, g.nnz, 1, 8, SIDE_BY_SIDE);
    double complex *dots = expectation(&out);
    FOR_EACH_ENTRY(g, p)
        for (int64_t h = 0; h < x.count; h++)
            for (int64_t j = 0; j < x.first.cols; j++)
                EXPECTED(dots, out, p, 0, h) +=
                    stack_at(&x, g.row[p], h, j) * stack_at(&y, g.col[p], h, j);
    FOR_EACH_MACHINE() {
        assert_ok(xishu_sddmm(g.a, &x, &y, &out.first));
        assert_stack(&out, dots, 0);
    }
    xishu_matrix_free(g.a);
}

static void softmax_holds_its_precision_over_the_whole_range(void **state)
{
    enum { COUNT = 1500 };
    const struct pattern pair = {1, 2, 2, (int64_t[]){0, 2}, (int64_t[]){0, 1}};
    const struct graph g = make_graph(pair, 0, ACL_FLOAT);
    FOR_EACH_ISA(isa)
        for (int wide = 0; wide < 2; wide++) {
            const aclDataType type = wide ? ACL_DOUBLE : ACL_FLOAT;
            const xishu_stack x = blank_stack(type, 2, 1, COUNT, SIDE_BY_SIDE),
                              out = blank_stack(type, 2, 1, COUNT, SIDE_BY_SIDE);
            for (int64_t h = 0; h < COUNT; h++) {
                set_stack_at(&x, 0, 0, h, 0);
                set_stack_at(&x, 1, 0, h, (wide ? -708.0 : -87.0) * (double)h / COUNT);
            }
            assert_ok(xishu_softmax(g.a, &x.first, &out.first));
            for (int64_t h = 0; h < COUNT; h++) {
                const double weight = exp(creal(stack_at(&x, 1, 0, h)));
                const double ratio = creal(stack_at(&out, 1, 0, h)) * (1 + weight) / weight;
                assert_true(fabs(ratio - 1) <= (wide ? 4 * 0x1p-52 : 3 * 0x1p-23));
            }
        }
    xishu_matrix_free(g.a);
}

static void softmax_of_extreme_scores(void **state)
{
    float scores[] = {3e38F, -3e38F, 3e38F, -INFINITY, -1e30F, -INFINITY, NAN, 1, INFINITY, 1};
    const double complex shares[] = {0.5, 0, 0.5, 0, 1, NAN, NAN, NAN, NAN, NAN};
    const struct pattern rows = {5, 1, 10, (int64_t[]){0, 3, 5, 6, 8, 10}, (int64_t[10]){0}};
    const struct graph g = make_graph(rows, 0, ACL_FLOAT);
    const xishu_dense values = xishu_row_major(scores, ACL_FLOAT, 10, 1);
    FOR_EACH_ISA(isa)
        for (enum stack_layout layout = SIDE_BY_SIDE; layout <= PADDED_BATCH; layout++) {
            const xishu_stack out = blank_stack(ACL_FLOAT, 10, 1, 1, layout);
            assert_ok(xishu_softmax(g.a, &values, &out.first));
            assert_stack(&out, shares, 0);
        }
    xishu_matrix_free(g.a);
}

static void an_infinity_counts_once_and_only_in_its_own_product(void **state)
{
    const struct pattern row = {1, 2, 5, (int64_t[]){0, 5}, (int64_t[]){0, 1, 1, 1, 0}};
    const struct graph g = make_graph(row, 0, ACL_FLOAT);
    const xishu_stack x = blank_stack(ACL_FLOAT, 1, 1, 19, SIDE_BY_SIDE),
                      y = blank_stack(ACL_FLOAT, 2, 1, 19, SIDE_BY_SIDE),
                      out = blank_stack(ACL_FLOAT, 5, 1, 1, SIDE_BY_SIDE);
    for (int64_t j = 0; j < 19; j++) {
        set_stack_at(&x, 0, 0, j, 1);
        set_stack_at(&y, 0, 0, j, j == 15 ? INFINITY : 1);
        set_stack_at(&y, 1, 0, j, 1);
    }
    FOR_EACH_ISA(isa) {
        assert_ok(xishu_sddmm(g.a, &x, &y, &out.first));
        assert_stack(&out, ((double complex[]){INFINITY, 19, 19, 19, INFINITY}), 0);
    }
    xishu_matrix_free(g.a);
}

static void columns_past_32_bits(void **state)
{
    const int64_t far = ((int64_t)1 << 32) + 1;
    const struct pattern row = {1, far + 1, 2, (int64_t[]){0, 2}, (int64_t[]){far, 1}};
    const struct graph g = make_graph(row, 1, ACL_FLOAT);
    const xishu_stack x = blank_stack(ACL_BF16, 1, 1, 1, SIDE_BY_SIDE),
                      out = blank_stack(ACL_BF16, 2, 1, 1, SIDE_BY_SIDE),
                      y = xishu_batch(buffer(far + 1, 2), ACL_BF16, 1, far + 1, 1);
    set_stack_at(&x, 0, 0, 0, 2);
    set_stack_at(&y, far, 0, 0, 3);
    set_stack_at(&y, 1, 0, 0, 5);
    assert_ok(xishu_sddmm(g.a, &x, &y, &out.first));
    assert_stack(&out, ((double complex[]){6, 10}), 0);
    xishu_matrix_free(g.a);
}

static void bits_do_not_depend_on_threads(void **state)
{
    const struct graph g = make_graph(lopsided_pattern(900, 700, 20, 5000), 0, ACL_FLOAT);
    const xishu_stack x = blank_stack(ACL_FLOAT, 900, 1, 50, SIDE_BY_SIDE),
                      y = xishu_batch(x.first.data, ACL_FLOAT, 1, 700, 50);
    xishu_dense out[2];
    for (int64_t i = 0; i < 900 * (int64_t)50; i++)
        put(x.first.data, ACL_FLOAT, i, random_real());
    for (int run = 0; run < 2; run++) {
        out[run] = blank_stack(ACL_FLOAT, g.nnz, 1, 1, SIDE_BY_SIDE).first;
        xishu_set_num_threads(1 + 3 * run);
        assert_ok(xishu_sddmm(g.a, &x, &y, &out[run]));
        assert_ok(xishu_softmax(g.a, &out[run], &out[run]));
    }
    assert_memory_equal(out[0].data, out[1].data, g.nnz * sizeof(float));
    xishu_matrix_free(g.a);
}

static void bad_arguments(void **state)
{
    const struct pattern small = {2, 3, 4, (int64_t[]){0, 2, 4}, (int64_t[]){0, 1, 1, 2}};
    const struct graph g = make_graph(small, 0, ACL_FLOAT);
    const xishu_stack x = random_stack(ACL_FLOAT, 2, 2, 5, SIDE_BY_SIDE),
                      y = random_stack(ACL_FLOAT, 3, 2, 5, SIDE_BY_SIDE),
                      scores = random_stack(ACL_FLOAT, 4, 1, 2, SIDE_BY_SIDE),
                      out = blank_stack(ACL_FLOAT, 4, 1, 2, SIDE_BY_SIDE);
    const xishu_dense *o = &out.first;
    xishu_stack bad = y;
    assert_fails(xishu_sddmm(NULL, &x, &y, o), INVALID, "xishu_sddmm: a is NULL");
    assert_fails(xishu_sddmm(g.a, &x, NULL, o), INVALID, "y is NULL");
    assert_fails(xishu_sddmm(g.a, &x, &y, NULL), INVALID, "out is NULL");
    assert_fails(xishu_sddmm(g.a, &x, &x, o), INVALID, "y has 2 rows, but a has 3 columns");
    bad.count = 1;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), INVALID, "y has 1 heads, but x has 2");
    bad.count = -1;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), INVALID, "y has a count of -1");
    bad = y, bad.stride = INT64_MIN;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), INVALID, "reaches past 2^48");
    bad = y, bad.first.cols = 4;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), INVALID, "y has 4 columns, but x has 5");
    bad = y, bad.first.data = NULL;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), INVALID, "y is NULL");
    bad = y, bad.first.type = ACL_BF16;
    assert_fails(xishu_sddmm(g.a, &x, &bad, o), XISHU_ERROR_TYPE,
                 "y is ACL_BF16, but x is ACL_FLOAT");
    bad = x, bad.first.type = ACL_INT32;
    assert_fails(xishu_sddmm(g.a, &bad, &y, o), XISHU_ERROR_TYPE, "not floating point");
    bad = out, bad.first.data = (float *)y.first.data + 22;
    assert_fails(xishu_sddmm(g.a, &x, &y, &bad.first), INVALID, "out overlaps y");
    bad = blank_stack(ACL_FLOAT, 2, 2, 5, SIDE_BY_SIDE), bad.stride = 4;
    assert_fails(xishu_sddmm_backward(g.a, &x, &y, &scores.first, &bad, NULL), INVALID,
                 "grad_x is 2 matrices with a stride of 4, so it overlaps itself");
    assert_fails(xishu_sddmm_add(g.a, &x.first, &y.first, o), INVALID,
                 "out has 2 heads, but x has 5");
    assert_fails(xishu_col_sums(g.a, &scores.first, o), INVALID,
                 "out has 4 rows, but a's transpose has 3 rows");
    bad = scores, bad.first.row_stride = 1, bad.first.col_stride = 4;
    assert_fails(xishu_softmax(g.a, &scores.first, &bad.first), INVALID, "out overlaps values");
    assert_fails(xishu_softmax_backward(g.a, o, &scores.first, o), INVALID,
                 "grad_values overlaps out");
    bad = random_stack(ACL_COMPLEX64, 4, 1, 2, SIDE_BY_SIDE);
    assert_fails(xishu_softmax(g.a, &bad.first, &bad.first), XISHU_ERROR_TYPE, "has no softmax");
    assert_stack(&out, ((double complex[]){NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN}), 0);
    xishu_matrix_free(g.a);
}

struct starved {
    struct pattern pattern;
    xishu_stack x, y;
};

static bool sample_without_memory(void *context)
{
    const struct starved *s = context;
    const struct pattern *p = &s->pattern;
    const xishu_stack out = blank_stack(ACL_FLOAT, p->nnz, 1, 2, BY_COLUMNS);
    xishu_matrix *a;
    const bool done = xishu_matrix_from_coo(p->rows, p->cols, p->nnz, row_indices(p), p->columns,
                                            p->columns, ACL_INT64, ACL_INT64, &a) == XISHU_OK &&
                      xishu_sddmm(a, &s->x, &s->y, &out.first) == XISHU_OK;
    assert_int_equal(isnan(creal(stack_at(&out, 0, 0, 0))) != 0, !done);
    xishu_matrix_free(a);
    return done;
}

static void running_out_of_memory_writes_nothing(void **state)
{
    struct starved s = {random_pattern(6, 5, 6), random_stack(ACL_FLOAT, 6, 2, 3, BY_COLUMNS),
                        random_stack(ACL_FLOAT, 5, 2, 3, BACKWARDS)};
    fail_each_allocation(sample_without_memory, &s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_type_and_count_of_heads),
        TEST(sddmm_at_every_width),
        TEST(empty_long_and_threaded_patterns),
        TEST(sddmm_in_every_order),
        TEST(narrow_heads_that_leave_the_cache),
        TEST(softmax_holds_its_precision_over_the_whole_range),
        TEST(softmax_of_extreme_scores),
        TEST(an_infinity_counts_once_and_only_in_its_own_product),
        TEST(columns_past_32_bits),
        TEST(bits_do_not_depend_on_threads),
        TEST(bad_arguments),
        TEST(running_out_of_memory_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
