/* The plans that a xishu_matrix keeps, through xishu/plans.h. */
#include "support/spmm_case.h"

struct product {
    struct spmm_case t;
    xishu_matrix *a;
};

static struct product open_product(int64_t width)
{
    struct product p = {open_spmm(random_pattern(900, 700, 9), width, (struct spmm_options){0}),
                        NULL};
    for (int64_t i = 0; i < p.t.a.nnz; i++)
        put(p.t.values, ACL_FLOAT, i, random_real());
    assert_ok(xishu_matrix_from_csr(p.t.a.rows, p.t.a.cols, p.t.a.nnz, p.t.offsets, p.t.columns,
                                    p.t.values, ACL_INT32, ACL_FLOAT, &p.a));
    return p;
}

static void close_product(struct product *p)
{
    xishu_matrix_free(p->a);
    close_spmm(&p->t);
}

static void reuse_earns_a_plan_that_changes_no_bit(void **state)
{
    FOR_EACH_ISA(isa) {
        struct product p = open_product(24);
        const int64_t bare = xishu_matrix_bytes(p.a);
        assert_ok(xishu_spmm(1, p.a, &p.t.b, 0, &p.t.c));
        assert_int_equal(xishu_matrix_bytes(p.a), bare);
        const void *first = buffer_of(p.t.c.data, 1, (int64_t)dense_bytes(&p.t.c));

        for (int call = 0; call < 1000 && xishu_matrix_bytes(p.a) == bare; call++)
            assert_ok(xishu_spmm(1, p.a, &p.t.b, 0, &p.t.c));
        assert_memory_equal(first, p.t.c.data, dense_bytes(&p.t.c));
        const int64_t planned = xishu_matrix_bytes(p.a) - bare;
        assert_in_range(planned, 1, 2 * bare);
        assert_int_equal(xishu_matrix_drop_plans(p.a), planned);
        assert_int_equal(xishu_matrix_bytes(p.a), bare);
        close_product(&p);
    }
}

static bool prepare_and_drop(void *matrix)
{
    const bool made = xishu_matrix_prepare(matrix, 32, XISHU_COL_MAJOR) == XISHU_OK &&
                      xishu_matrix_prepare(matrix, 1, XISHU_ROW_MAJOR) == XISHU_OK;
    const int64_t bytes = xishu_drop_all_plans();
    assert_true(!made || bytes > 0);
    return made;
}

static void any_allocation_of_prepare_may_fail(void **state)
{
    struct product p = open_product(32);
    fail_each_allocation(prepare_and_drop, p.a);
    close_product(&p);
}

static void prepare_names_a_bad_argument(void **state)
{
    struct product p = open_product(8);
    assert_fails(xishu_matrix_prepare(NULL, 8, XISHU_ROW_MAJOR), XISHU_ERROR_VALUE, "matrix");
    assert_fails(xishu_matrix_prepare(p.a, 0, XISHU_ROW_MAJOR), XISHU_ERROR_VALUE, "width is 0");
    assert_fails(xishu_matrix_prepare(p.a, 8, (xishu_order)2), XISHU_ERROR_VALUE, "order is 2");
    assert_int_equal(xishu_matrix_drop_plans(p.a), 0);
    assert_int_equal(xishu_matrix_bytes(NULL) + xishu_matrix_drop_plans(NULL), 0);
    close_product(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(reuse_earns_a_plan_that_changes_no_bit),
                                       TEST(any_allocation_of_prepare_may_fail),
                                       TEST(prepare_names_a_bad_argument)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
