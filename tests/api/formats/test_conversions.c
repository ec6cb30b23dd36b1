/* Conversions between formats, the tidying of entries, and the analyser. */
#include "support/samples.h"

/* Sorted as the format wants, with no duplicate unless they are allowed. */
static void assert_sorted(const xishu_matrix *m, bool duplicates)
{
    const int64_t nnz = xishu_matrix_nnz(m);
    int64_t *row = buffer(nnz, 8), *col = buffer(nnz, 8);
    const bool by_column = xishu_matrix_format(m) == XISHU_FORMAT_CSC;
    assert_ok(xishu_matrix_coords(m, by_column ? col : row, by_column ? row : col));
    for (int64_t p = 1; p < nnz; p++)
        assert_true(row[p - 1] < row[p] ||
                    (row[p - 1] == row[p] && col[p - 1] < col[p] + duplicates));
}

static struct sample random_sample(aclDataType type)
{
    const int64_t rows = random_between(0, 40), cols = random_between(0, 40);
    return shuffled(sample_of(random_pattern(rows, cols, cols ? random_between(0, 9) : 0), type));
}

static void every_format_converts_to_every_other(void **state)
{
    static const aclDataType types[] = {ACL_FLOAT,      ACL_DOUBLE, ACL_FLOAT16, ACL_COMPLEX64,
                                        ACL_COMPLEX128, ACL_BF16,   ACL_INT32};
    for (size_t from = 0; from < COUNT_OF(storages); from++)
        for (size_t to = 0; to < COUNT_OF(storages); to++) {
            guard_starts(to % 2);
            const struct sample a = random_sample(types[(from + to) % COUNT_OF(types)]);
            const struct sample flipped = transposed_sample(a);
            const struct storage s = storages[to];
            xishu_matrix *m = matrix_of(&a, storages[from], to % 3 ? XISHU_ARRAYS_BORROW : 0), *t;
            xishu_matrix *result = in_format(m, s.format, s.block_rows, s.block_cols);
            assert_int_equal(xishu_matrix_format(m), storages[from].format);
            assert_int_equal(xishu_matrix_format(result), s.format);
            assert_holds(m, &a);
            assert_holds(result, &a);
            if (s.format <= XISHU_FORMAT_COO)
                assert_sorted(result, false);
            if (s.format != XISHU_FORMAT_BSR)
                assert_int_equal(xishu_matrix_entry_count(result), xishu_matrix_entry_count(m));
            xishu_matrix_free(m);

            /* What a matrix shows of itself is enough to make it again. */
            assert_ok(xishu_matrix_transpose(result, &t));
            const xishu_arrays shown = arrays_in(t);
            assert_ok(xishu_matrix_from_arrays(&shown, 0, &m));
            xishu_matrix_free(result);
            xishu_matrix_free(t);
            assert_holds(m, &flipped);
            xishu_matrix_free(m);
            free_buffers();
        }
}

static void dense_matrices_come_back_whole(void **state)
{
    for (size_t s = 0; s < COUNT_OF(storages); s++)
        for (size_t t = 0; t < COUNT_OF(float_types); t++) {
            const struct sample a = random_sample(float_types[t]);
            const double complex *elements = dense_of(&a);
            const int64_t count = a.rows * a.cols, size = size_of(a.type);
            void *data = buffer(count, size);
            xishu_dense d =
                (t % 2 ? xishu_col_major : xishu_row_major)(data, a.type, a.rows, a.cols);
            if (s % 3 == 0 && count > 0)
                d = (xishu_dense){offset_by(data, (count - 1) * size),
                                  a.type,
                                  a.rows,
                                  a.cols,
                                  -d.row_stride,
                                  -d.col_stride};
            int64_t non_zeros = 0;
            for (int64_t e = 0; e < count; e++) {
                put_number(d.data, a.type, e / a.cols * d.row_stride + e % a.cols * d.col_stride,
                           elements[e] != 0 ? elements[e]
                           : e % 2          ? -0.0
                                            : 0.0);
                non_zeros += elements[e] != 0;
            }
            xishu_matrix *m;
            assert_ok(xishu_matrix_from_dense(&d, storages[s].format, NULL, &m));
            assert_holds(m, &a);
            if (storages[s].format != XISHU_FORMAT_BSR)
                assert_int_equal(xishu_matrix_entry_count(m), non_zeros);
            xishu_matrix_free(m);
            free_buffers();
        }
}

static void impossible_dense_matrices_are_refused(void **state)
{
    float elements[9];
    const struct {
        xishu_dense dense;
        const char *text;
    } cases[] = {{{elements, ACL_FLOAT, -3, 3, 3, 1}, "is -3 x 3"},
                 {{elements, ACL_FLOAT, 3, INT64_MAX, 0, 0}, "from 0 to 2^48"},
                 {{elements, ACL_FLOAT, 3, 3, 1, -((int64_t)1 << 48)}, "reaches past 2^48"},
                 {{(void *)(UINTPTR_MAX - 15), ACL_FLOAT, 3, 3, 3, 1}, "past the end of memory"}};
    xishu_matrix *m = three_by_three(), *out;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(xishu_matrix_from_dense(&cases[i].dense, XISHU_FORMAT_CSR, NULL, &out),
                     XISHU_ERROR_VALUE, cases[i].text);
        assert_fails(xishu_matrix_to_dense(m, &cases[i].dense), XISHU_ERROR_VALUE, cases[i].text);
    }
    assert_fails(xishu_matrix_to_dense(m, &(xishu_dense){elements, ACL_INT32, 3, 3, 3, 1}),
                 XISHU_ERROR_TYPE, "is ACL_INT32, but");
    xishu_matrix_free(m);
}

static void large_sorts_agree_on_any_threads(void **state)
{
    const struct sample by_rows = sample_of(lopsided_pattern(900, 300, 60, 20000), ACL_FLOAT);
    const struct sample sorted = sample_of(pruned_pattern(9000, 40, 0.08), ACL_DOUBLE);
    const struct sample samples[] = {by_rows, shuffled(by_rows), sorted, transposed_sample(sorted)};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        for (xishu_format format = XISHU_FORMAT_CSR; format <= XISHU_FORMAT_COO; format++) {
            xishu_matrix *coo = coo_of(&samples[i]), *results[2];
            for (int r = 0; r < 2; r++) {
                assert_ok(xishu_set_num_threads(r ? 5 : 1));
                results[r] = in_format(coo, format, 0, 0);
            }
            xishu_matrix *again = in_format(results[1], XISHU_FORMAT_CSR, 0, 0);
            const xishu_arrays a = arrays_in(results[0]), b = arrays_in(results[1]);
            assert_int_equal(a.nnz, b.nnz);
            assert_memory_equal(a.outer, b.outer, a.outer_count * 4);
            assert_memory_equal(a.inner, b.inner, a.nnz * 4);
            assert_memory_equal(a.values, b.values, a.nnz * size_of(a.value_type));
            assert_sorted(results[1], false);
            assert_holds(again, &samples[i]);
            xishu_matrix_free(coo);
            xishu_matrix_free(again);
            xishu_matrix_free(results[0]);
            xishu_matrix_free(results[1]);
        }
}

static void assert_row(xishu_matrix *m, int64_t nnz, const int32_t *cols, const float *values)
{
    const xishu_arrays a = arrays_in(m);
    assert_int_equal(a.nnz, nnz);
    for (int64_t p = 0; p < nnz; p++)
        assert_true(get(a.inner, a.inner_type, p) == cols[p]);
    assert_memory_equal(a.values, values, (size_t)nnz * sizeof *values);
    xishu_matrix_free(m);
}

static void tidying_does_only_what_is_asked(void **state)
{
    /* The wider ones are too wide to count over, and are sorted another way. */
    for (int64_t cols = 4; cols < (int64_t)1 << 41; cols *= 1 << 19) {
        xishu_matrix *m, *out;
        assert_ok(xishu_matrix_from_csr(1, cols, 5, (int64_t[]){0, 5}, (int64_t[]){1, 3, 0, 1, 2},
                                        (float[]){2, -0.0F, 1, 5, 0}, ACL_INT64, ACL_FLOAT, &m));
        assert_ok(xishu_matrix_sort(m, &out));
        assert_row(out, 5, (int32_t[]){0, 1, 1, 2, 3}, (float[]){1, 2, 5, 0, -0.0F});
        assert_ok(xishu_matrix_sum_duplicates(m, &out));
        assert_row(out, 4, (int32_t[]){0, 1, 2, 3}, (float[]){1, 7, 0, -0.0F});
        assert_ok(xishu_matrix_drop_zeros(m, &out));
        assert_row(out, 3, (int32_t[]){1, 0, 1}, (float[]){2, 1, 5});
        xishu_matrix_free(m);
    }
}

static void tidying_keeps_every_format(void **state)
{
    xishu_status (*const steps[])(const xishu_matrix *, xishu_matrix **) = {
        xishu_matrix_sort, xishu_matrix_sum_duplicates, xishu_matrix_drop_zeros};
    for (size_t s = 0; s < COUNT_OF(storages); s++)
        for (size_t step = 0; step < COUNT_OF(steps); step++) {
            const struct sample a = random_sample(float_types[(s + step) % 6]);
            const double complex *elements = dense_of(&a);
            xishu_matrix *m = matrix_of(&a, storages[s], 0), *out;
            assert_ok(steps[step](m, &out));
            assert_holds(out, &a);
            assert_int_equal(xishu_matrix_format(out), storages[s].format);
            assert_int_equal(arrays_in(out).block_rows, arrays_in(m).block_rows);
            int64_t non_zeros = 0;
            for (int64_t e = 0; e < a.rows * a.cols; e++)
                non_zeros += elements[e] != 0;
            if (steps[step] == xishu_matrix_drop_zeros && storages[s].format != XISHU_FORMAT_BSR)
                assert_int_equal(xishu_matrix_entry_count(out), non_zeros);
            xishu_matrix_free(m);
            xishu_matrix_free(out);
            free_buffers();
        }
}

static void duplicates_round_once_or_fail(void **state)
{
    enum { COUNT = 4096 };
    int32_t *zeros = buffer(COUNT, 4);
    void *ones = buffer(COUNT, 2);
    for (int p = 0; p < COUNT; p++)
        put(ones, ACL_BF16, p, 1);
    xishu_matrix *m, *out;
    assert_ok(xishu_matrix_from_coo(1, 1, COUNT, zeros, zeros, ones, ACL_INT32, ACL_BF16, &m));
    assert_ok(xishu_matrix_sum_duplicates(m, &out));
    assert_true(get(xishu_matrix_values(out), ACL_BF16, 0) == COUNT);
    xishu_matrix_free(m);
    xishu_matrix_free(out);

    int8_t dense[2] = {7, 7};
    const xishu_dense d = xishu_row_major(dense, ACL_INT8, 1, 2);
    assert_ok(xishu_matrix_from_coo(1, 2, 2, zeros, (int32_t[]){1, 1}, (int8_t[]){100, 100},
                                    ACL_INT32, ACL_INT8, &m));
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_CSC, NULL, &out), XISHU_ERROR_VALUE,
                 "the sum of the entries at (0, 1): ACL_INT8 cannot hold 200");
    assert_fails(xishu_matrix_to_dense(m, &d), XISHU_ERROR_VALUE, "cannot hold 200");
    assert_true(!out && dense[0] == 7 && dense[1] == 7);
    xishu_matrix_free(m);
}

/* Through a conversion and through a lookup, which must agree. NULL if the sum does not fit. */
static void check_sum(aclDataType type, int64_t count, const void *values, const void *sum)
{
    const int32_t *zeros = buffer(count, 4);
    const xishu_status expected = sum ? XISHU_OK : XISHU_ERROR_VALUE;
    union scalar found;
    xishu_matrix *m, *out;
    assert_ok(xishu_matrix_from_coo(1, 1, count, zeros, zeros, values, ACL_INT32, type, &m));
    assert_int_equal(xishu_matrix_sum_duplicates(m, &out), expected);
    assert_int_equal(xishu_matrix_get(m, 0, 0, &found, NULL), expected);
    if (sum) {
        assert_memory_equal(xishu_matrix_values(out), sum, size_of(type));
        assert_memory_equal(&found, sum, size_of(type));
    }
    xishu_matrix_free(out);
    xishu_matrix_free(m);
}

static void only_the_whole_sum_of_duplicates_need_fit(void **state)
{
    const int64_t big = INT64_MAX;
    check_sum(ACL_INT64, 7, (int64_t[]){big, big, big, 5, -big, -big, -big}, &(int64_t){5});
    check_sum(ACL_INT64, 2, (int64_t[]){big, 1}, NULL);
    check_sum(ACL_UINT64, 2, (uint64_t[]){UINT64_MAX - 1, 1}, &(uint64_t){UINT64_MAX});
    check_sum(ACL_UINT64, 2, (uint64_t[]){UINT64_MAX, 1}, NULL);
    check_sum(ACL_BOOL, 3, (uint8_t[]){1, 1, 0}, &(uint8_t){1});
    check_sum(ACL_FLOAT, 2, (float[]){3e38F, 3e38F}, NULL);
    check_sum(ACL_FLOAT, 2, (float[]){INFINITY, 1}, &(float){INFINITY});
    check_sum(ACL_DOUBLE, 3, (double[]){1e308, 1e308, -1e308}, &(double){1e308});
}

static void columns_past_32_bits_survive_every_format_with_rows(void **state)
{
    static const xishu_format tour[] = {XISHU_FORMAT_CSR, XISHU_FORMAT_BITMAP, XISHU_FORMAT_ELL,
                                        XISHU_FORMAT_BSR, XISHU_FORMAT_COO,    XISHU_FORMAT_DOK};
    const int64_t far = ((int64_t)1 << 40) + 1;
    int64_t rows[4], cols[4];
    xishu_matrix *m, *next;
    assert_ok(xishu_matrix_from_coo(3, far + 1, 4, (int64_t[]){2, 0, 2, 2},
                                    (int64_t[]){far, far - 9, 1, far}, (float[]){1, 2, 3, 4},
                                    ACL_INT64, ACL_FLOAT, &m));
    for (size_t i = 0; i < COUNT_OF(tour); i++, m = next) {
        next = in_format(m, tour[i], 2, 2);
        xishu_matrix_free(m);
    }
    assert_ok(xishu_matrix_set(m, 1, far - 1, &(float){7}));
    assert_ok(xishu_matrix_drop_zeros(m, &next));
    xishu_matrix_free(m);
    m = in_format(next, XISHU_FORMAT_CSR, 0, 0);
    assert_int_equal(xishu_matrix_nnz(m), 4);
    assert_ok(xishu_matrix_coords(m, rows, cols));
    assert_memory_equal(rows, ((int64_t[]){0, 1, 2, 2}), sizeof rows);
    assert_memory_equal(cols, ((int64_t[]){far - 9, far - 1, 1, far}), sizeof cols);
    assert_memory_equal(xishu_matrix_values(m), ((float[]){2, 7, 3, 5}), 4 * sizeof(float));
    xishu_matrix_free(next);
    xishu_matrix_free(m);
}

/* The matrix is too tall to keep a flag for each diagonal. */
static void far_diagonals_are_each_stored_once(void **state)
{
    const int64_t far = (int64_t)1 << 40;
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_coo(far + 2, 2, 3, (int64_t[]){far + 1, 0, far},
                                    (int64_t[]){1, 1, 0}, (float[]){1, 2, 3}, ACL_INT64, ACL_FLOAT,
                                    &m));
    xishu_matrix *dia = in_format(m, XISHU_FORMAT_DIA, 0, 0);
    const xishu_arrays a = arrays_in(dia);
    assert_int_equal(a.outer_count, 2);
    assert_memory_equal(a.outer, ((int64_t[]){-far, 1}), 2 * sizeof(int64_t));
    assert_memory_equal(a.values, ((float[]){3, 1, 0, 2}), 4 * sizeof(float));
    xishu_matrix_free(dia);
    xishu_matrix_free(m);
}

static void blow_ups_are_refused_with_their_size(void **state)
{
    const struct sample scattered = sample_of(random_pattern(20000, 20000, 2), ACL_FLOAT);
    xishu_matrix *m = coo_of(&scattered), *out;
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_DIA, NULL, &out), XISHU_ERROR_VALUE,
                 "GiB, which is over the limit of 256 MiB");
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_BSR,
                                      &(xishu_format_options){.block_rows = 1 << 24}, &out),
                 XISHU_ERROR_VALUE, "as BSR the matrix would take about 1 PiB");
    xishu_matrix_free(in_format(m, XISHU_FORMAT_BSR, 12, 12)); /* 40 times as large, but small. */
    xishu_matrix_free(m);

    /* 3 offsets, 3 block columns and 12 values. */
    m = three_by_three();
    xishu_format_options options = {.block_rows = 2, .max_bytes = 71};
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_BSR, &options, &out), XISHU_ERROR_VALUE,
                 "72 bytes");
    assert_fails(
        xishu_matrix_convert(m, XISHU_FORMAT_CSC, &(xishu_format_options){.max_bytes = 47}, &out),
        XISHU_ERROR_VALUE, "about 48 bytes");
    options.max_bytes++;
    assert_ok(xishu_matrix_convert(m, XISHU_FORMAT_BSR, &options, &out));
    xishu_matrix_free(out);
    xishu_matrix_free(m);
}

static void vast_shapes_cost_only_their_entries(void **state)
{
    const int64_t n = (int64_t)1 << 40;
    xishu_matrix *m, *out;
    xishu_analysis analysis;
    float value;
    assert_ok(xishu_matrix_from_coo(n, n, 3, (int64_t[]){n - 1, 5, n - 1}, (int64_t[]){7, n - 2, 7},
                                    (float[]){1, 2, 3}, ACL_INT64, ACL_FLOAT, &m));
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_CSR, NULL, &out), XISHU_ERROR_VALUE,
                 "at least 8 TiB");
    assert_ok(xishu_matrix_analyse(m, &analysis));
    assert_int_equal(analysis.estimates[analysis.advice].format, XISHU_FORMAT_COO);
    out = in_format(m, XISHU_FORMAT_DOK, 0, 0);
    assert_ok(xishu_matrix_get(out, n - 1, 7, &value, NULL));
    assert_true(value == 4 && xishu_matrix_nnz(out) == 2);
    xishu_matrix_free(out);
    xishu_matrix_free(m);

    assert_ok(xishu_matrix_from_coo(n, 3, 2, (int64_t[]){n - 1, 5}, (int64_t[]){2, 0},
                                    (float[]){1, 2}, ACL_INT64, ACL_FLOAT, &m));
    xishu_matrix_free(in_format(m, XISHU_FORMAT_AUTO, 0, 0));
    out = in_format(m, XISHU_FORMAT_DIA, 0, 0);
    assert_ok(xishu_matrix_get(out, n - 1, 2, &value, NULL));
    assert_true(value == 1 && xishu_matrix_nnz(out) == 6);
    xishu_matrix_free(out);
    xishu_matrix_free(m);
}

static double bytes_of(const xishu_matrix *m)
{
    const xishu_arrays a = arrays_in(m);
    return (double)(4 * (a.outer_count + a.inner_count + a.nnz) + 8 * a.mask_count);
}

/* Checks the sizes against real conversions, and returns the advice. */
static xishu_estimate advice_for(struct pattern pattern, xishu_format planned)
{
    const struct sample a = sample_of(pattern, ACL_FLOAT);
    xishu_matrix *m = coo_of(&a);
    xishu_analysis analysis;
    assert_ok(xishu_matrix_analyse(m, &analysis));
    assert_int_equal(analysis.count, 8);
    assert_true(analysis.estimates[0].speed == 1 && analysis.plan.speed > 1);
    if (planned)
        assert_int_equal(analysis.plan.format, planned);
    for (int i = 0; i < analysis.count; i++) {
        const xishu_estimate e = analysis.estimates[i];
        xishu_matrix *made = in_format(m, e.format, e.block_rows, e.block_cols);
        assert_true(e.format == XISHU_FORMAT_DOK ? e.bytes > bytes_of(made)
                                                 : e.bytes == bytes_of(made));
        xishu_matrix_free(made);
    }
    xishu_matrix *chosen = in_format(m, XISHU_FORMAT_AUTO, 0, 0);
    assert_int_equal(xishu_matrix_format(chosen), analysis.estimates[analysis.advice].format);
    xishu_matrix *distinct = in_format(m, XISHU_FORMAT_CSR, 0, 0);
    assert_int_equal(xishu_matrix_entry_count(chosen), xishu_matrix_entry_count(distinct));
    xishu_matrix_free(distinct);
    xishu_matrix_free(chosen);
    xishu_matrix_free(m);
    return analysis.estimates[analysis.advice];
}

static void the_analyser_knows_a_pattern_when_it_sees_one(void **state)
{
    struct pattern blocks = {512, 512, 0, buffer(513, 8), buffer((int64_t)512 * 48, 8)};
    for (int64_t i = 0; i < 512; i++) {
        for (int64_t k = 0; k < 48; k++)
            blocks.columns[blocks.nnz++] = (i / 16 * 7 + k / 16 * 11) % 32 * 16 + k % 16;
        blocks.offsets[i + 1] = blocks.nnz;
    }
    FOR_EACH_ISA(isa) {
        assert_int_equal(advice_for(banded_pattern(2000, 3), XISHU_FORMAT_DIA).format,
                         XISHU_FORMAT_DIA);
        assert_int_equal(advice_for(lopsided_pattern(300, 900, 60, 700), XISHU_FORMAT_ELL).format,
                         XISHU_FORMAT_CSR);
        const xishu_estimate best = advice_for(blocks, XISHU_FORMAT_BSR);
        assert_true(best.format == XISHU_FORMAT_BSR && best.block_rows == 16);

        /* One gap, which BSR would fill with an entry. */
        blocks.offsets[512] = --blocks.nnz;
        assert_int_not_equal(advice_for(blocks, XISHU_FORMAT_BSR).format, XISHU_FORMAT_BSR);
        blocks.offsets[512] = ++blocks.nnz;
    }
}

static bool go_through_every_format(void *context)
{
    static const xishu_format tour[] = {XISHU_FORMAT_ELL, XISHU_FORMAT_CSC,  XISHU_FORMAT_BITMAP,
                                        XISHU_FORMAT_DIA, XISHU_FORMAT_AUTO, XISHU_FORMAT_BSR,
                                        XISHU_FORMAT_DOK};
    xishu_matrix *m[COUNT_OF(tour) + 3] = {NULL};
    float dense[] = {0, 1, 2, 0, 3, 0};
    const xishu_dense d = xishu_row_major(dense, ACL_FLOAT, 2, 3);
    size_t i = 1;
    bool ok = xishu_matrix_from_dense(&d, XISHU_FORMAT_COO, NULL, &m[0]) == XISHU_OK;
    for (; ok && i <= COUNT_OF(tour); i++)
        ok = xishu_matrix_convert(m[i - 1], tour[i - 1], NULL, &m[i]) == XISHU_OK;
    ok = ok && xishu_matrix_drop_zeros(m[i - 1], &m[i]) == XISHU_OK &&
         xishu_matrix_set(m[i], 0, 0, &(float){0}) == XISHU_OK &&
         xishu_matrix_sort(m[i], &m[i + 1]) == XISHU_OK &&
         xishu_matrix_to_dense(m[i + 1], &d) == XISHU_OK;
    assert_memory_equal(dense, ((float[]){0, 1, 2, 0, 3, 0}), sizeof dense);
    for (i = 0; i < COUNT_OF(m); i++)
        xishu_matrix_free(m[i]);
    return ok;
}

static void every_allocation_may_fail(void **state)
{
    fail_each_allocation(go_through_every_format, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_converts_to_every_other),
        TEST(dense_matrices_come_back_whole),
        TEST(impossible_dense_matrices_are_refused),
        TEST(large_sorts_agree_on_any_threads),
        TEST(tidying_does_only_what_is_asked),
        TEST(tidying_keeps_every_format),
        TEST(duplicates_round_once_or_fail),
        TEST(only_the_whole_sum_of_duplicates_need_fit),
        TEST(columns_past_32_bits_survive_every_format_with_rows),
        TEST(far_diagonals_are_each_stored_once),
        TEST(blow_ups_are_refused_with_their_size),
        TEST(vast_shapes_cost_only_their_entries),
        TEST(the_analyser_knows_a_pattern_when_it_sees_one),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
