/* Every format's arrays: their layout, their validation, and the entries that they stand for. */
#include "support/samples.h"

#define assert_array(array, count, type, ...)                                                      \
    do {                                                                                           \
        const type wanted[] = {__VA_ARGS__};                                                       \
        assert_int_equal(count, COUNT_OF(wanted));                                                 \
        assert_memory_equal(array, wanted, sizeof wanted);                                         \
    } while (0)

static void arrays_are_laid_out_as_documented(void **state)
{
    xishu_matrix *m = three_by_three();
    xishu_matrix *all[] = {
        in_format(m, XISHU_FORMAT_BSR, 2, 0), in_format(m, XISHU_FORMAT_BITMAP, 2, 2),
        in_format(m, XISHU_FORMAT_ELL, 2, 0), in_format(m, XISHU_FORMAT_DIA, 0, 0), m};
    const xishu_arrays bsr = arrays_in(all[0]), bitmap = arrays_in(all[1]);
    const xishu_arrays ell = arrays_in(all[2]), dia = arrays_in(all[3]);
    assert_array(bsr.outer, bsr.outer_count, int32_t, 0, 1, 3);
    assert_array(bsr.inner, bsr.inner_count, int32_t, 0, 0, 1);
    assert_array(bsr.values, bsr.nnz, float, 1, 2, 0, 0, 4, 0, 0, 0, 5, 0, 0, 0);
    assert_int_equal(xishu_matrix_entry_count(all[0]), 7);
    assert_array(bitmap.masks, bitmap.mask_count, uint64_t, 3, 1, 1);
    assert_array(bitmap.values, bitmap.nnz, float, 1, 2, 4, 5);
    assert_array(ell.outer, ell.outer_count, int32_t, 0, 4, 8);
    assert_array(ell.inner, ell.inner_count, int32_t, 0, -1, 1, -1, 0, -1, 2, -1);
    assert_array(ell.values, ell.nnz, float, 1, 0, 2, 0, 4, 0, 5, 0);
    assert_array(dia.outer, dia.outer_count, int32_t, -2, 0, 1);
    assert_array(dia.values, dia.nnz, float, 4, 0, 0, 1, 0, 5, 0, 2, 0);
    assert_array(dia.masks, dia.mask_count, uint64_t, 1 | 5 << 3 | 2 << 6);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        xishu_matrix_free(all[i]);
}

static void refuse(xishu_arrays a, xishu_status status, const char *text)
{
    xishu_matrix *m = (xishu_matrix *)&a;
    assert_fails(xishu_matrix_from_arrays(&a, XISHU_ARRAYS_BORROW, &m), status, text);
    assert_null(m);
}

#define refuse_with(arrays, change, status, text)                                                  \
    do {                                                                                           \
        xishu_arrays a = arrays;                                                                   \
        a.change;                                                                                  \
        refuse(a, XISHU_ERROR_##status, text);                                                     \
    } while (0)
#define INTS(...) ((int32_t[]){__VA_ARGS__})
#define MASKS(...) ((uint64_t[]){__VA_ARGS__})

static void bad_arrays_are_refused_by_position(void **state)
{
    xishu_matrix *m = three_by_three();
    xishu_matrix *all[] = {
        in_format(m, XISHU_FORMAT_BSR, 2, 2), in_format(m, XISHU_FORMAT_BITMAP, 2, 2),
        in_format(m, XISHU_FORMAT_ELL, 2, 0), in_format(m, XISHU_FORMAT_DIA, 0, 0),
        in_format(m, XISHU_FORMAT_DOK, 0, 0), m};
    const xishu_arrays bsr = arrays_in(all[0]), bitmap = arrays_in(all[1]), ell = arrays_in(all[2]);
    const xishu_arrays dia = arrays_in(all[3]), dok = arrays_in(all[4]), csr = arrays_in(m);

    refuse_with(csr, format = 4, VALUE, "format is 4");
    refuse_with(csr, reserved[3] = 1, VALUE, "reserved[3] is 1");
    refuse_with(csr, outer_count = 3, VALUE,
                "outer_count is 3, but for this CSR matrix it must be 4");
    refuse_with(csr, inner_count = 5, VALUE, "inner_count is 5");
    refuse_with(csr, mask_count = 1, VALUE, "mask_count is 1");
    refuse_with(csr, inner_type = ACL_FLOAT, TYPE, "inner_type is ACL_FLOAT");
    refuse_with(csr, values = NULL, VALUE, "values is NULL");
    refuse_with(bsr, outer = INTS(0, 4, 3), INDEX, "rowOffsets[2] is 3, less than the 4");
    refuse_with(bsr, inner = INTS(0, 2, 1), INDEX, "colInd[1] is 2, outside [0, 2)");
    refuse_with(bsr, nnz = 11, VALUE, "11 values, but 3 blocks of 4 each");
    refuse_with(bsr, block_cols = 0, VALUE, "the width of a block is 0");
    refuse_with(bitmap, block_cols = 33, VALUE, "only 64 bits");
    refuse_with(bitmap, masks = MASKS(3, 4, 1), INDEX, "masks[1] is 0x4");
    refuse_with(bitmap, masks = MASKS(3, 1, 2), INDEX, "masks[2] is 0x2");
    refuse_with(bitmap, masks = MASKS(17, 1, 1), INDEX, "masks[0] is 0x11");
    refuse_with(bitmap, masks = MASKS(7, 1, 1), INDEX, "5 bits set, but there are 4 values");
    refuse_with(bitmap, masks = NULL, VALUE, "masks is NULL");
    refuse_with(ell, outer = INTS(0, 3, 8), INDEX, "sliceOffsets[1] is 3");
    refuse_with(ell, inner = INTS(0, -2, 1, -1, 0, -1, 2, -1), INDEX, "colInd[1] is -2");
    refuse_with(ell, inner = INTS(0, -1, 3, -1, 0, -1, 2, -1), INDEX, "colInd[2] is 3");
    refuse_with(ell, inner = INTS(0, -1, 1, -1, 0, -1, 2, 0), INDEX,
                "colInd[7] is 0; below the last");
    refuse_with(ell, block_rows = -1, VALUE, "the height of a slice is -1");
    refuse_with(dia, nnz = 8, VALUE, "8 values, but 3 diagonals");
    refuse_with(dia, mask_count = 2, VALUE, "mask_count is 2");
    refuse_with(dok, inner = INTS(0, 1, 2, 2), INDEX, "entries 2 and 3 are both at (2, 2)");
    xishu_arrays far = dia;
    far.outer_type = ACL_INT64;
    far.outer = (int64_t[]){-2, INT64_MIN, 1};
    refuse(far, XISHU_ERROR_INDEX, "diagonals[1] is -9223372036854775808");

    xishu_matrix *out;
    assert_fails(xishu_matrix_from_arrays(&csr, 4, &out), XISHU_ERROR_VALUE, "flags is 0x4");
    assert_fails(xishu_matrix_convert(m, 99, NULL, &out), XISHU_ERROR_VALUE, "format is 99");
    assert_fails(
        xishu_matrix_convert(m, XISHU_FORMAT_BSR, &(xishu_format_options){.block_rows = -1}, &out),
        XISHU_ERROR_VALUE, "none may be negative");
    assert_fails(xishu_matrix_convert(m, XISHU_FORMAT_BITMAP,
                                      &(xishu_format_options){.block_rows = 9}, &out),
                 XISHU_ERROR_VALUE, "blocks are 9 x 9");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        xishu_matrix_free(all[i]);
}

static void any_format_gives_its_elements(void **state)
{
    for (size_t s = 0; s < COUNT_OF(storages); s++) {
        const struct sample a = sample_of(random_pattern(9, 12, 6), ACL_COMPLEX64);
        const double complex *expected = dense_of(&a);
        xishu_matrix *m = s ? matrix_of(&a, storages[s], 0) : coo_of(&a), *wider, *conjugate;
        assert_ok(xishu_matrix_with_type(m, ACL_COMPLEX128, &wider));
        assert_ok(xishu_matrix_conjugate(wider, &conjugate));
        for (int64_t e = 0; e < a.rows * a.cols; e++) {
            double complex value = 9;
            assert_ok(xishu_matrix_get(conjugate, e / a.cols, e % a.cols, &value, NULL));
            assert_true(value == conj(expected[e]));
        }
        xishu_matrix_free(m);
        xishu_matrix_free(wider);
        xishu_matrix_free(conjugate);
    }
}

static void padded_formats_write_only_their_entries(void **state)
{
    char path[] = "/tmp/xishu-formats-XXXXXX";
    fclose(fdopen(mkstemp(path), "w"));
    const struct sample a = {
        3, 3, 3, (int64_t[]){0, 2, 2}, (int64_t[]){2, 0, 2}, (float[]){4, 4, 1}, ACL_FLOAT};
    for (size_t s = 0; s < COUNT_OF(storages); s++) {
        const xishu_banner banner = {.symmetry = storages[s].format != XISHU_FORMAT_BSR};
        xishu_matrix *m = matrix_of(&a, storages[s], 0), *back;
        assert_ok(xishu_write_matrix(path, m, &banner, NULL));
        assert_ok(xishu_read_matrix(path, ACL_FLOAT, NULL, NULL, &back));
        assert_holds(back, &a);
        xishu_matrix_free(m);
        xishu_matrix_free(back);
    }
    remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(arrays_are_laid_out_as_documented),
        TEST(bad_arrays_are_refused_by_position),
        TEST(any_format_gives_its_elements),
        TEST(padded_formats_write_only_their_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
