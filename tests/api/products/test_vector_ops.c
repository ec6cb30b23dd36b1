/* Scatter, Axpby and SpVV. */
#include "support/stacks.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE

struct vectors {
    int64_t size, nnz, *positions;
    void *indices;
    xishu_stack x, y, scalars; /* alpha, beta and a result. */
    aclsparseHandle_t handle;
    aclsparseSpVecDescr_t vec_x;
    aclsparseDnVecDescr_t vec_y;
};

static double complex at(const xishu_stack *vector, int64_t i)
{
    return stack_at(vector, i, 0, 0);
}

static void *scalar(const struct vectors *t, int i)
{
    return offset_by(t->scalars.first.data, i * size_of(t->scalars.first.type));
}

/* Indices repeat. `variant` picks their width and base, and whether they are sorted. */
static struct vectors open_vectors(int64_t size, int64_t nnz, aclDataType type, int variant)
{
    const bool wide = variant & 1, sorted = variant & 4;
    const int base = variant >> 1 & 1;
    struct vectors t = {.size = size, .nnz = nnz, .positions = buffer(nnz, 8)};
    t.x = random_stack(type, nnz, 1, 1, SIDE_BY_SIDE);
    t.y = random_stack(type, size, 1, 1, SIDE_BY_SIDE);
    t.scalars = blank_stack(sum_type(type), 3, 1, 1, SIDE_BY_SIDE);
    for (int64_t p = 0; p < nnz; p++)
        t.positions[p] = sorted ? p / 7 * 7 * size / nnz : random_between(0, size - 1);
    t.indices = index_array(t.positions, nnz, wide, base);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(aclsparseCreateDnVec(&t.vec_y, size, t.y.first.data, type));
    assert_ok(aclsparseCreateSpVec(&t.vec_x, size, nnz, t.indices, t.x.first.data,
                                   wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I, base, type));
    return t;
}

static void close_vectors(const struct vectors *t)
{
    assert_ok(aclsparseDestroySpVec(t->vec_x));
    assert_ok(aclsparseDestroyDnVec(t->vec_y));
    assert_ok(aclsparseDestroy(t->handle));
}

static double complex *y_times(const struct vectors *t, double complex factor)
{
    double complex *expected = expectation(&t->y);
    for (int64_t i = 0; factor != 0 && i < t->size; i++)
        expected[i] = factor * at(&t->y, i);
    return expected;
}

static aclsparseStatus_t call_spvv(const struct vectors *t, aclsparseOperation_t op)
{
    size_t bytes;
    const aclDataType type = t->scalars.first.type;
    const aclsparseStatus_t status =
        aclsparseSpVVGetBufferSize(t->handle, op, t->vec_x, t->vec_y, scalar(t, 2), type, &bytes);
    if (status != ACL_SPARSE_STATUS_SUCCESS)
        return status;
    return aclsparseSpVV(t->handle, op, t->vec_x, t->vec_y, scalar(t, 2), type,
                         buffer((int64_t)bytes, 1));
}

static void check_spvv(const struct vectors *t, aclsparseOperation_t op)
{
    double complex total = 0;
    for (int64_t p = 0; p < t->nnz; p++)
        total += (op == ACL_SPARSE_OP_CONJUGATE_TRANSPOSE ? conj(at(&t->x, p)) : at(&t->x, p)) *
                 at(&t->y, t->positions[p]);
    assert_ok(call_spvv(t, op));
    assert_true(at(&t->scalars, 2) == total);
}

static void check_axpby(const struct vectors *t, double complex alpha, double complex beta)
{
    set_stack_at(&t->scalars, 0, 0, 0, alpha);
    set_stack_at(&t->scalars, 1, 0, 0, beta);
    double complex *expected = y_times(t, at(&t->scalars, 1));
    for (int64_t p = 0; alpha != 0 && p < t->nnz; p++)
        expected[t->positions[p]] += at(&t->scalars, 0) * at(&t->x, p);
    for (int64_t i = 0; beta == 0 && i < t->size; i++)
        set_stack_at(&t->y, i, 0, 0, NAN);
    assert_ok(aclsparseAxpby(t->handle, scalar(t, 0), t->vec_x, scalar(t, 1), t->vec_y));
    assert_stack(&t->y, expected, 0);
}

static void check_scatter(const struct vectors *t)
{
    double complex *expected = y_times(t, 1);
    for (int64_t p = 0; p < t->nnz; p++)
        expected[t->positions[p]] = at(&t->x, p);
    assert_ok(aclsparseScatter(t->handle, t->vec_x, t->vec_y));
    assert_stack(&t->y, expected, 0);
}

static void every_type_width_base_and_order(void **state)
{
    const int64_t shapes[][2] = {{0, 0}, {9, 0}, {1, 1}, {300, 43}, {3, 2000}, {33000, 17001}};
    int variant = 0;
    for (int type = 0; type < FLOAT_TYPES; type++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++) {
            const struct vectors t =
                open_vectors(shapes[s][0], shapes[s][1], float_types[type], variant++ + type);
            check_spvv(&t, ACL_SPARSE_OP_NON_TRANSPOSE);
            check_spvv(&t, ACL_SPARSE_OP_CONJUGATE_TRANSPOSE);
            check_axpby(&t, 2 - I, -3 + I);
            if (t.size < 1000) {
                check_axpby(&t, 3, 1);
                check_axpby(&t, 1, 0);
            }
            check_scatter(&t);
            if (t.nnz > 0 && t.size < 1000) {
                set_stack_at(&t.x, 0, 0, 0, NAN);
                check_axpby(&t, 0, 2);
            }
            close_vectors(&t);
            free_buffers();
        }
}

static void only_scatter_takes_integers(void **state)
{
    const struct vectors t = open_vectors(20, 9, ACL_INT8, 0);
    check_scatter(&t);
    assert_fails(aclsparseAxpby(t.handle, scalar(&t, 0), t.vec_x, scalar(&t, 1), t.vec_y),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "ACL_INT8");
    assert_fails(call_spvv(&t, 0), ACL_SPARSE_STATUS_NOT_SUPPORTED, "ACL_INT8");
    close_vectors(&t);
}

static void a_host_result_and_its_error_do_not_wait_for_a_synchronize(void **state)
{
    const struct vectors t = open_vectors(500, 20000, ACL_FLOAT, 0);
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(t.handle, stream));
    check_spvv(&t, ACL_SPARSE_OP_NON_TRANSPOSE);
    const double complex total = at(&t.scalars, 2);

    assert_ok(aclsparseSetPointerMode(t.handle, ACL_SPARSE_POINTER_MODE_DEVICE));
    set_stack_at(&t.scalars, 2, 0, 0, NAN);
    assert_ok(call_spvv(&t, 0));
    assert_ok(aclrtSynchronizeStream(stream));
    assert_true(at(&t.scalars, 2) == total);

    set_index(t.indices, false, 19999, 500);
    assert_ok(call_spvv(&t, 0));
    assert_fails(aclrtSynchronizeStream(stream), ACL_ERROR_INVALID_PARAM, "[19999] is 500");
    assert_ok(aclsparseSetPointerMode(t.handle, ACL_SPARSE_POINTER_MODE_HOST));
    assert_fails(call_spvv(&t, 0), INVALID, "aclsparseSpVV: vecX's indices[19999] is 500");
    assert_ok(aclrtSynchronizeStream(stream));
    assert_true(at(&t.scalars, 2) == total);
    assert_ok(aclrtDestroyStream(stream));
    close_vectors(&t);
}

static void bad_arguments_leave_y(void **state)
{
    const struct vectors t = open_vectors(5, 3, ACL_FLOAT, 0),
                         other = open_vectors(5, 3, ACL_DOUBLE, 0),
                         longer = open_vectors(6, 3, ACL_FLOAT, 0);
    const double complex *before = y_times(&t, 1);
    const float two = 2;
    void *room = buffer(64, 1);
    assert_fails(aclsparseScatter(NULL, t.vec_x, t.vec_y), ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR,
                 "handle");
    assert_fails(aclsparseScatter(t.handle, NULL, t.vec_y), INVALID, "vecX is NULL");
    assert_fails(aclsparseScatter(t.handle, other.vec_x, t.vec_y), ACL_SPARSE_STATUS_NOT_SUPPORTED,
                 "vecX is ACL_DOUBLE");
    assert_fails(aclsparseScatter(t.handle, longer.vec_x, t.vec_y), INVALID, "vecX has size 6");
    assert_fails(aclsparseAxpby(t.handle, &two, t.vec_x, NULL, t.vec_y), INVALID, "beta is NULL");
    assert_fails(call_spvv(&t, 3), INVALID, "opX is 3");
    assert_fails(aclsparseSpVV(t.handle, 0, t.vec_x, t.vec_y, NULL, ACL_FLOAT, room), INVALID,
                 "result is NULL");
    assert_fails(aclsparseSpVV(t.handle, 0, t.vec_x, t.vec_y, t.y.first.data, ACL_FLOAT, room),
                 INVALID, "result overlaps vecY");
    assert_fails(aclsparseSpVV(t.handle, 0, t.vec_x, t.vec_y, room, ACL_DOUBLE, room),
                 ACL_SPARSE_STATUS_NOT_SUPPORTED, "computeType");
    set_index(t.indices, false, 2, -1);
    assert_fails(aclsparseScatter(t.handle, t.vec_x, t.vec_y), INVALID, "indices[2] is -1");
    assert_fails(aclsparseAxpby(t.handle, &two, t.vec_x, &two, t.vec_y), INVALID,
                 "indices[2] is -1");
    assert_ok(aclsparseSpVecSetValues(t.vec_x, t.y.first.data));
    assert_fails(aclsparseScatter(t.handle, t.vec_x, t.vec_y), INVALID, "overlaps vecX's values");
    assert_stack(&t.y, before, 0);
    close_vectors(&t);
    close_vectors(&other);
    close_vectors(&longer);
}

static bool add_without_memory(void *context)
{
    const struct vectors *t = context;
    const double complex *before = y_times(t, 1);
    const float two = 2;
    if (aclsparseAxpby(t->handle, &two, t->vec_x, &two, t->vec_y) == ACL_SPARSE_STATUS_SUCCESS)
        return true;
    assert_stack(&t->y, before, 0);
    return false;
}

static void running_out_of_memory_leaves_y(void **state)
{
    struct vectors t = open_vectors(50, 9, ACL_FLOAT16, 0);
    fail_each_allocation(add_without_memory, &t);
    close_vectors(&t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_type_width_base_and_order),
        TEST(only_scatter_takes_integers),
        TEST(a_host_result_and_its_error_do_not_wait_for_a_synchronize),
        TEST(bad_arguments_leave_y),
        TEST(running_out_of_memory_leaves_y),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
