/* xishu/vector.h against plain loops. */
#include "support/stacks.h"

#define INVALID XISHU_ERROR_VALUE

/* Indices repeat. */
struct vectors {
    int64_t size, nnz;
    xishu_stack y, values, result;
    xishu_dense indices;
};

static double complex at(const xishu_stack *vector, int64_t i)
{
    return stack_at(vector, i, 0, 0);
}

static int64_t place(const struct vectors *t, int64_t p)
{
    return (int64_t)element(&t->indices, p, 0);
}

static struct vectors random_vectors(int64_t size, int64_t nnz, aclDataType type, bool wide)
{
    struct vectors t = {.size = size, .nnz = nnz};
    t.y = random_stack(type, size, 1, 1, SIDE_BY_SIDE);
    t.values = random_stack(type, nnz, 1, 1, SIDE_BY_SIDE);
    t.result = blank_stack(sum_type(type), 1, 1, 1, SIDE_BY_SIDE);
    t.indices =
        xishu_row_major(buffer(nnz, index_size(wide)), wide ? ACL_INT64 : ACL_INT32, nnz, 1);
    for (int64_t p = 0; p < nnz; p++)
        set_element(&t.indices, p, 0, (double)random_between(0, size - 1));
    return t;
}

static double complex *times(const xishu_stack *vector, double complex factor)
{
    double complex *expected = expectation(vector);
    for (int64_t i = 0; factor != 0 && i < vector->first.rows; i++)
        expected[i] = factor * at(vector, i);
    return expected;
}

static void check_gather(const struct vectors *t)
{
    const xishu_stack out = blank_stack(t->y.first.type, t->nnz, 1, 1, SIDE_BY_SIDE);
    double complex *expected = expectation(&out);
    for (int64_t p = 0; p < t->nnz; p++)
        expected[p] = at(&t->y, place(t, p));
    assert_ok(xishu_gather(&t->y.first, &t->indices, &out.first));
    assert_stack(&out, expected, 0);
}

static void check_scatter(const struct vectors *t)
{
    double complex *expected = times(&t->y, 1);
    for (int64_t p = 0; p < t->nnz; p++)
        expected[place(t, p)] = at(&t->values, p);
    assert_ok(xishu_scatter(&t->y.first, &t->indices, &t->values.first));
    assert_stack(&t->y, expected, 0);
}

static void check_axpby(const struct vectors *t, double complex alpha, double complex beta)
{
    double complex *expected = times(&t->y, beta);
    for (int64_t p = 0; p < t->nnz; p++)
        expected[place(t, p)] += alpha * at(&t->values, p);
    for (int64_t i = 0; beta == 0 && i < t->size; i++)
        set_stack_at(&t->y, i, 0, 0, NAN);
    assert_ok(xishu_axpby(&t->y.first, &t->indices, &t->values.first,
                          (double[]){creal(alpha), cimag(alpha)},
                          (double[]){creal(beta), cimag(beta)}));
    assert_stack(&t->y, expected, 0);
}

static void check_spvv(const struct vectors *t)
{
    double complex total = 0;
    for (int64_t p = 0; p < t->nnz; p++)
        total += at(&t->values, p) * at(&t->y, place(t, p));
    assert_ok(xishu_spvv(&t->y.first, &t->indices, &t->values.first, &t->result.first));
    assert_stack(&t->result, &total, 0);
}

static void every_type_and_width_of_index(void **state)
{
    const int64_t shapes[][2] = {{0, 0}, {9, 0}, {1, 1}, {300, 43}, {3, 200}, {33000, 17001}};
    for (int type = 0; type < FLOAT_TYPES; type++)
        for (size_t s = 0; s < 2 * COUNT_OF(shapes); s++) {
            const double complex i = type < REAL_TYPES ? 0 : I;
            guard_starts(random_between(0, 1));
            const struct vectors t =
                random_vectors(shapes[s / 2][0], shapes[s / 2][1], float_types[type], s % 2);
            check_gather(&t);
            check_spvv(&t);
            check_axpby(&t, 2 - i, -3 + i);
            check_axpby(&t, 1, 0);
            check_scatter(&t);
            free_buffers();
        }
}

static void integers_can_only_be_moved(void **state)
{
    const struct vectors t = random_vectors(20, 9, ACL_INT64, false);
    const double one[] = {1, 0};
    check_gather(&t);
    check_scatter(&t);
    assert_fails(xishu_axpby(&t.y.first, &t.indices, &t.values.first, one, one), XISHU_ERROR_TYPE,
                 "ACL_INT64");
    assert_fails(xishu_spvv(&t.y.first, &t.indices, &t.values.first, &t.result.first),
                 XISHU_ERROR_TYPE, "ACL_INT64");
}

static void a_bad_index_is_named_and_only_gather_may_have_written(void **state)
{
    const double two[] = {2, 0};
    for (int variant = 0; variant < 4; variant++) {
        const struct vectors t = random_vectors(50, 40000, ACL_FLOAT, variant & 1);
        const xishu_dense *y = &t.y.first, *values = &t.values.first;
        const double complex *old_y = times(&t.y, 1);
        const char *text = variant & 2 ? "indices[39999] is 50" : "indices[39999] is -1";
        set_element(&t.indices, 39999, 0, variant & 2 ? 50 : -1);
        assert_fails(xishu_scatter(y, &t.indices, values), XISHU_ERROR_INDEX, text);
        assert_fails(xishu_axpby(y, &t.indices, values, two, two), XISHU_ERROR_INDEX, text);
        assert_fails(xishu_spvv(y, &t.indices, values, &t.result.first), XISHU_ERROR_INDEX, text);
        assert_stack(&t.y, old_y, 0);
        assert_stack(&t.result, ((double complex[]){NAN}), 0);
        assert_fails(xishu_gather(y, &t.indices, values), XISHU_ERROR_INDEX, text);
    }
}

static void bad_arguments(void **state)
{
    const struct vectors t = random_vectors(6, 3, ACL_FLOAT, false),
                         other = random_vectors(6, 3, ACL_DOUBLE, false);
    const xishu_dense *y = &t.y.first, *indices = &t.indices, *values = &t.values.first,
                      strided = {y->data, ACL_FLOAT, 3, 1, 2, 1},
                      row = xishu_row_major(y->data, ACL_FLOAT, 1, 6),
                      in_y = xishu_row_major(y->data, ACL_FLOAT, 3, 1),
                      first_of_y = xishu_row_major(y->data, ACL_FLOAT, 1, 1),
                      missing = xishu_row_major(NULL, ACL_FLOAT, 3, 1);
    const double complex *before = times(&t.y, 1);
    const double two[] = {2, 0}, imaginary[] = {0, 1};
    assert_fails(xishu_gather(NULL, indices, values), INVALID, "y is NULL");
    assert_fails(xishu_gather(y, NULL, values), INVALID, "indices is NULL");
    assert_fails(xishu_scatter(y, indices, &missing), INVALID, "values");
    assert_fails(xishu_scatter(&strided, indices, values), INVALID,
                 "y is 3 x 1 with a stride of 2");
    assert_fails(xishu_scatter(&row, indices, values), INVALID, "y is 1 x 6");
    assert_fails(xishu_scatter(y, values, values), XISHU_ERROR_TYPE, "indices");
    assert_fails(xishu_scatter(y, indices, &t.result.first), INVALID, "values has 1 rows");
    assert_fails(xishu_scatter(y, indices, &other.values.first), XISHU_ERROR_TYPE, "ACL_DOUBLE");
    assert_fails(xishu_scatter(y, indices, &in_y), INVALID, "y overlaps values");
    assert_fails(xishu_gather(y, indices, &in_y), INVALID, "values overlaps y");
    assert_fails(xishu_axpby(y, indices, values, two, NULL), INVALID, "beta is NULL");
    assert_fails(xishu_axpby(y, indices, values, imaginary, two), XISHU_ERROR_TYPE, "alpha");
    assert_fails(xishu_spvv(y, indices, values, NULL), INVALID, "result is NULL");
    assert_fails(xishu_spvv(y, indices, values, values), INVALID, "result has 3 rows");
    assert_fails(xishu_spvv(y, indices, values, &other.result.first), XISHU_ERROR_TYPE,
                 "result is ACL_DOUBLE");
    assert_fails(xishu_spvv(y, indices, values, &first_of_y), INVALID, "result overlaps y");
    assert_stack(&t.y, before, 0);
}

static bool add_without_memory(void *context)
{
    const struct vectors *t = context;
    const double complex *before = times(&t->y, 1);
    const double two[] = {2, 0};
    if (xishu_axpby(&t->y.first, &t->indices, &t->values.first, two, two) == XISHU_OK)
        return true;
    assert_stack(&t->y, before, 0);
    return false;
}

static void running_out_of_memory_leaves_y(void **state)
{
    struct vectors t = random_vectors(50, 9, ACL_BF16, false);
    fail_each_allocation(add_without_memory, &t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_type_and_width_of_index),
        TEST(integers_can_only_be_moved),
        TEST(a_bad_index_is_named_and_only_gather_may_have_written),
        TEST(bad_arguments),
        TEST(running_out_of_memory_leaves_y),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
