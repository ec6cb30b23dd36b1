/* What Netlib's testers, in scripts/test_netlib.py, do not reach. */
#include <complex.h>

#include "support/support.h"
#include "xishu/blas.h"

void cgemv_(const char *trans, const int *m, const int *n, const void *alpha, const void *a,
            const int *lda, const void *x, const int *incx, const void *beta, void *y,
            const int *incy);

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
        release_scratch();
        fail_allocation_after(starved ? 0 : -1);
        cblas_cgemm(CblasRowMajor, CblasConjTrans, CblasTrans, 5, 3, 7, alpha, a, 5, b, 7, beta,
                    c[starved], 3);
    }
    assert_non_null(strstr(xishu_last_error(), "xishu_addmm"));
    for (int i = 0; i < 30; i++)
        assert_true(c[0][i] == c[1][i]);
}

/* Neither operand is square, so a transpose in place of the conjugate would show. */
static void conj_no_trans_conjugates_alone(void **state)
{
    const double complex one = 1, zero = 0;
    const double complex a[] = {1 + 2 * I, 3 - I, 2 * I, 4, -1 + I, 5 * I}, *b = a;
    const CBLAS_TRANSPOSE plain = CblasNoTrans, conjugate = CblasConjNoTrans;
    double complex conjugated[6], found[4], expected[4];
    for (int i = 0; i < 6; i++)
        conjugated[i] = conj(a[i]);

    for (CBLAS_LAYOUT layout = CblasRowMajor; layout <= CblasColMajor; layout++) {
        const int lda = layout == CblasRowMajor ? 3 : 2, ldb = 5 - lda;
        for (int which = 1; which < 4; which++) {
            cblas_zgemm(layout, which & 1 ? conjugate : plain, which & 2 ? conjugate : plain, 2, 2,
                        3, &one, a, lda, b, ldb, &zero, found, 2);
            cblas_zgemm(layout, plain, plain, 2, 2, 3, &one, which & 1 ? conjugated : a, lda,
                        which & 2 ? conjugated : b, ldb, &zero, expected, 2);
            for (int i = 0; i < 4; i++)
                assert_true(found[i] == expected[i]);
        }
        cblas_zgemv(layout, conjugate, 2, 3, &one, a, lda, b, 1, &zero, found, 1);
        cblas_zgemv(layout, plain, 2, 3, &one, conjugated, lda, b, 1, &zero, expected, 1);
        assert_true(found[0] == expected[0] && found[1] == expected[1]);
    }
}

static void every_type_and_fortran_take_conj_no_trans(void **state)
{
    const CBLAS_LAYOUT rows = CblasRowMajor;
    const CBLAS_TRANSPOSE op = CblasConjNoTrans;
    const float s[] = {2, 3};
    const double d[] = {2, 3};
    const float complex c[] = {1 + 2 * I, 3}, one = 1, zero = 0;
    float s_out[2] = {0};
    double d_out[2] = {0};
    float complex c_out[3] = {0};
    cblas_sgemm(rows, op, op, 1, 1, 2, 1, s, 2, s, 1, 0, s_out, 1);
    cblas_sgemv(rows, op, 1, 2, 1, s, 2, s, 1, 0, s_out + 1, 1);
    cblas_dgemm(rows, op, op, 1, 1, 2, 1, d, 2, d, 1, 0, d_out, 1);
    cblas_dgemv(rows, op, 1, 2, 1, d, 2, d, 1, 0, d_out + 1, 1);
    cblas_cgemm(rows, op, CblasNoTrans, 1, 1, 2, &one, c, 2, c, 1, &zero, c_out, 1);
    cblas_cgemv(rows, op, 1, 2, &one, c, 2, c, 1, &zero, c_out + 1, 1);
    const int m = 1, n = 2;
    cgemv_("R", &m, &n, &one, c, &m, c, &m, &zero, c_out + 2, &m);
    assert_true(s_out[0] == 13 && s_out[1] == 13 && d_out[0] == 13 && d_out[1] == 13);
    assert_true(c_out[0] == 14 && c_out[1] == 14 && c_out[2] == 14);

    cblas_sgemv(rows, op + 1, 1, 2, 1, s, 2, s, 1, 0, s_out, 1);
    assert_int_equal(bad_position, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_row_major_call_reports_its_own_positions),
        TEST(parts_of_one_array_may_interleave),
        TEST(conj_no_trans_conjugates_alone),
        TEST(every_type_and_fortran_take_conj_no_trans),
        TEST(unused_operands_may_be_null),
        TEST(the_answer_is_right_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
