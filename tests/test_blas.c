/* What Netlib's testers, in scripts/test_netlib.py, do not reach. */
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "support/support.h"
#include "xishu/blas.h"

static int bad_position;
static const char *bad_routine;

void cblas_xerbla(int position, const char *routine, const char *format, ...)
{
    bad_position = position;
    bad_routine = routine;
}

static void a_row_major_call_reports_its_own_positions(void **state)
{
    float x[6] = {0};
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, -1, 1, 1, 1, x, 1, x, 1, 0, x, 1);
    assert_int_equal(bad_position, 4);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 2, 1, x, 1, x, 1, 0, x, 1);
    assert_int_equal(bad_position, 9);
    cblas_sgemv(CblasRowMajor, CblasNoTrans, 1, -1, 1, x, 1, x, 1, 0, x, 1);
    assert_int_equal(bad_position, 4);
    assert_string_equal(bad_routine, "cblas_sgemv");
}

static void parts_of_one_array_may_interleave(void **state)
{
    /* The middle row becomes the outer rows, weighted by their own middle values. */
    double a[] = {1, 2, 3, 0, 0, 0, 4, 5, 6};
    cblas_dgemv(CblasRowMajor, CblasTrans, 2, 3, 1, a, 6, a + 1, 6, 0, a + 3, 1);
    assert_true(a[3] == 22 && a[4] == 29 && a[5] == 36);
}

static void unused_operands_may_be_null(void **state)
{
    float c[] = {1, 2, 3, NAN};
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 0, NULL, 2, NULL, 2, 2, c, 2);
    assert_true(c[2] == 6);
    cblas_sgemv(CblasColMajor, CblasNoTrans, 4, 0, 1, NULL, 4, NULL, 1, 0, c, 1);
    assert_true(c[2] == 6);
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 2, 0, 1, NULL, 2, NULL, 1, 0, c, 2);
    assert_true(c[3] == 0);
}

static void the_answer_is_right_without_memory(void **state)
{
    const float alpha[] = {2, -1}, beta[] = {0.5F, 3};
    const float *a = small_integers(70, ACL_FLOAT), *b = small_integers(42, ACL_FLOAT);
    float *c[2] = {small_integers(30, ACL_FLOAT)};
    c[1] = buffer_of(c[0], 30, sizeof(float));
    for (int starved = 0; starved < 2; starved++) {
        xs_scratch_release();
        xs_fail_allocation_after(starved ? 0 : -1);
        cblas_cgemm(CblasRowMajor, CblasConjTrans, CblasTrans, 5, 3, 7, alpha, a, 5, b, 7, beta,
                    c[starved], 3);
    }
    assert_non_null(strstr(xishu_last_error(), "xishu_addmm"));
    for (int i = 0; i < 30; i++)
        assert_true(c[0][i] == c[1][i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_row_major_call_reports_its_own_positions),
        TEST(parts_of_one_array_may_interleave),
        TEST(unused_operands_may_be_null),
        TEST(the_answer_is_right_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
