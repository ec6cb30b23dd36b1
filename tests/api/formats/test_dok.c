/* Editing a DOK matrix. */
#include "support/samples.h"

static double first_row_sum(const xishu_matrix *m)
{
    const int64_t rows = xishu_matrix_rows(m);
    double one = 1, *sums = malloc((size_t)rows * sizeof *sums);
    const xishu_dense b = {&one, ACL_DOUBLE, xishu_matrix_cols(m), 1, 0, 0};
    const xishu_dense c = xishu_row_major(sums, ACL_DOUBLE, rows, 1);
    assert_ok(xishu_spmm(1, m, &b, 0, &c));
    const double first = sums[0];
    free(sums);
    return first;
}

static void dok_follows_its_edits(void **state)
{
    enum { ROWS = 13, COLS = 17 };
    double model[ROWS][COLS] = {{0}}, value;
    bool present[ROWS][COLS] = {{0}};
    const xishu_arrays empty = {.format = XISHU_FORMAT_DOK,
                                .rows = COLS,
                                .cols = ROWS,
                                .value_type = ACL_DOUBLE,
                                .transposed = 1};
    xishu_matrix *m, *snapshot = NULL;
    double snapshot_sum = 0;
    int64_t count = 0;
    int stored;
    assert_ok(xishu_matrix_from_arrays(&empty, 0, &m));
    for (int step = 0; step < 20000; step++) {
        int64_t i = random_between(0, ROWS - 1), j = random_between(0, COLS - 1);
        const bool setting = random_between(0, 9) < (step / 2500 % 2 ? 2 : 8);
        count += setting - present[i][j];
        present[i][j] = setting;
        model[i][j] = setting ? (double)random_between(-3, 3) : 0;
        assert_ok(setting ? xishu_matrix_set(m, i, j, &model[i][j]) : xishu_matrix_delete(m, i, j));
        assert_int_equal(xishu_matrix_nnz(m), count);
        i = random_between(0, ROWS - 1), j = random_between(0, COLS - 1);
        assert_ok(xishu_matrix_get(m, i, j, &value, &stored));
        assert_true(value == model[i][j] && stored == present[i][j]);

        double sum = 0;
        for (j = 0; j < COLS; j++)
            sum += model[0][j];
        if (step % 1000 < 150)
            assert_true(first_row_sum(m) == sum);
        if (step % 1000 == 500) {
            assert_true(!snapshot || first_row_sum(snapshot) == snapshot_sum);
            xishu_matrix_free(snapshot);
            assert_ok(xishu_matrix_with_values(m, xishu_matrix_values(m), ACL_DOUBLE, &snapshot));
            snapshot_sum = sum;
        }
    }
    assert_fails(xishu_matrix_set(m, ROWS, 0, &value), XISHU_ERROR_INDEX, "(13, 0) is outside");
    assert_fails(xishu_matrix_get(m, 0, -1, &value, NULL), XISHU_ERROR_INDEX, "(0, -1) is outside");
    xishu_matrix_free(snapshot);
    xishu_matrix_free(m);
    m = three_by_three();
    assert_fails(xishu_matrix_delete(m, 0, 0), XISHU_ERROR_UNSUPPORTED, "convert it to DOK");
    xishu_matrix_free(m);
}

static void borrowed_values_are_read_afresh_and_never_written(void **state)
{
    double values[] = {1, 2}, others[] = {10, 20}, five = 5;
    const xishu_arrays a = {.format = XISHU_FORMAT_DOK,
                            .rows = 1,
                            .cols = 2,
                            .outer = (int32_t[]){0, 0},
                            .inner = (int32_t[]){1, 0},
                            .values = values,
                            .outer_count = 2,
                            .inner_count = 2,
                            .nnz = 2,
                            .outer_type = ACL_INT32,
                            .inner_type = ACL_INT32,
                            .value_type = ACL_DOUBLE};
    xishu_matrix *m, *other;
    assert_ok(xishu_matrix_from_arrays(&a, XISHU_ARRAYS_BORROW, &m));
    assert_ok(xishu_matrix_borrow_values(m, others, ACL_DOUBLE, &other));
    assert_true(xishu_matrix_values(m) == values && xishu_matrix_values(other) == others);
    assert_true(first_row_sum(m) == 3 && first_row_sum(other) == 30);
    values[0] = others[0] = 100;
    assert_true(first_row_sum(m) == 102 && first_row_sum(other) == 120);
    xishu_matrix_free(other);
    assert_ok(xishu_matrix_set(m, 0, 1, &five));
    assert_true(first_row_sum(m) == 7 && values[0] == 100);
    xishu_matrix_free(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(dok_follows_its_edits),
        TEST(borrowed_values_are_read_afresh_and_never_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
