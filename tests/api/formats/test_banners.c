/* A matrix is written under a banner only if it would read back the same. */
#include <sys/stat.h>
#include <unistd.h>

#include "support/support.h"

/* As dense and as sparse. NULL if the file is written. */
static void check(const void *elements, aclDataType type, xishu_banner banner,
                  const char *complaint)
{
    const xishu_dense dense = xishu_row_major(elements, type, 2, 2);
    char path[] = "banners-XXXXXX";
    xishu_matrix *sparse;
    assert_ok(xishu_matrix_from_dense(&dense, XISHU_FORMAT_CSR, NULL, &sparse));
    assert_int_equal(close(mkstemp(path)), 0);
    for (int form = 0; form < 2; form++) {
        assert_int_equal(truncate(path, 0), 0);
        const xishu_status status = form ? xishu_write_matrix(path, sparse, &banner, NULL)
                                         : xishu_write_dense(path, &dense, &banner, NULL);
        assert_fails(status, complaint ? XISHU_ERROR_VALUE : XISHU_OK, complaint);
        struct stat file;
        assert_int_equal(stat(path, &file), 0);
        assert_int_equal(file.st_size > 0, !complaint);
    }
    remove(path);
    xishu_matrix_free(sparse);
}

static void symmetry_must_hold(void **state)
{
    const xishu_banner symmetric = {.symmetry = XISHU_SYMMETRY_SYMMETRIC},
                       skew = {.symmetry = XISHU_SYMMETRY_SKEW},
                       pattern = {.field = XISHU_FIELD_PATTERN,
                                  .symmetry = XISHU_SYMMETRY_SYMMETRIC};
    check((float[]){1, 2, 3, 4}, ACL_FLOAT, symmetric, "not symmetric at (2, 1)");
    check((float[]){0, -2, 2, 0}, ACL_FLOAT, skew, NULL);
    check((float[]){0, -2, 2, 4}, ACL_FLOAT, skew, "not skew-symmetric at (2, 2)");
    check((float[]){1, 2, 3, 4}, ACL_FLOAT, pattern, NULL);
    check((float[]){1, 2, 0, 4}, ACL_FLOAT, pattern, "not symmetric at");
    check((float[]){1, 0, 3, 4}, ACL_FLOAT, pattern, "not symmetric at (2, 1)");

    const xishu_banner hermitian = {.symmetry = XISHU_SYMMETRY_HERMITIAN};
    check((float[]){1, 0, 2, -3, 2, 3, 4, 0}, ACL_COMPLEX64, hermitian, NULL);
    check((float[]){1, 0, 2, -3, 2, 3, 4, 1}, ACL_COMPLEX64, hermitian, "not hermitian at (2, 2)");
}

static void the_field_must_hold_the_values(void **state)
{
    const int64_t exact = (int64_t)1 << 53;
    const xishu_banner real = {.field = XISHU_FIELD_REAL};
    check((int64_t[]){exact, 0, 0, 1}, ACL_INT64, real, NULL);
    check((int64_t[]){exact + 1, 0, 0, 1}, ACL_INT64, real, "9007199254740993 would not read back");
    check((float[]){1, 2, 3, 4}, ACL_FLOAT, (xishu_banner){.field = 9}, "means nothing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(symmetry_must_hold),
        TEST(the_field_must_hold_the_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
