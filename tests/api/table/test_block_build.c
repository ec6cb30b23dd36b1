#include "support/block_case.h"

static void compression_is_lossless(void **state)
{
    const int64_t widths[] = {0, 1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 64, 65, 130, 2100};
    const xishu_block_options options[] = {{.block_size = 8, .density_threshold = 0.5},
                                           {.block_size = 1, .automatic = 1},
                                           {.block_size = 5, .density_threshold = 2},
                                           {.block_size = INT64_MAX}};
    FOR_EACH_ISA(isa)
        for (size_t type = 0; type < COUNT_OF(block_types); type++)
            for (size_t w = 0; w < COUNT_OF(widths); w++) {
                const xishu_block_shape shape = {3, 3, widths[w] > 200 ? 6 : 25, widths[w]};
                guard_starts(w % 3 == 1);
                const xishu_dense full = mixed_rows(block_types[type], 3 * shape.rows, shape.width);
                const xishu_dense given = matrix_as(&full, full.type, w % 4 == 2);
                for (size_t o = 0; o < COUNT_OF(options); o++) {
                    const xishu_block_tensor t = compressed(shape, &given, &options[o]);
                    const xishu_dense back = decompressed(&t);
                    assert_same_matrix(&back, &full);
                }
                free_buffers();
            }
}

static void every_bit_but_the_sign_of_zero_is_kept(void **state)
{
    const xishu_block_options scattering = {.block_size = 64, .density_threshold = 2};
    FOR_EACH_ISA(isa)
        for (size_t type = 0; type < COUNT_OF(block_types); type++) {
            /* Row b has only bit b set, the last being -0. One more is a NaN with a payload. */
            const int64_t size = size_of(block_types[type]), bits = 8 * size, width = 37;
            const xishu_dense full = new_matrix(block_types[type], bits + 1, width);
            uint8_t *bytes = full.data;
            for (int64_t b = 0; b < bits; b++)
                bytes[(b * width + b % width) * size + b / 8] = (uint8_t)(1 << b % 8);
            memset(bytes + bits * width * size, 0xFF, (size_t)size);
            const xishu_block_tensor t =
                compressed((xishu_block_shape){2, 1, bits + 1, width}, &full, &scattering);
            assert_int_equal(described(&t).scattered_rows, bits);
            set_element(&full, bits - 1, (bits - 1) % width, 0);
            assert_memory_equal(decompressed(&t).data, full.data, (bits + 1) * width * size);
        }
}

static void wide_rows_keep_their_columns(void **state)
{
    for (int64_t width = 65536; width <= 65537; width++) {
        const xishu_dense full = new_matrix(ACL_BF16, 2, width);
        set_element(&full, 1, 5, 1);
        set_element(&full, 1, width - 1, 2);
        const xishu_block_tensor t = compressed((xishu_block_shape){2, 1, 2, width}, &full, NULL);
        const xishu_dense back = decompressed(&t);
        assert_int_equal(t.scattered_values, 2);
        assert_same_matrix(&back, &full);
    }
}

static void the_threshold_counts_the_nonzero_rows_of_a_block(void **state)
{
    /* Rows 1 and 2 have 6 of 60; row 4 has 2 of 30; row 5 is in the next batch, and full. */
    const int64_t nonzeros[10] = {0, 1, 5, 0, 2, 30}, expected[] = {0, 1, 0, 2, 0, 4, 1, 0};
    const xishu_block_shape shape = {3, 2, 5, 30};
    const xishu_dense full = new_matrix(ACL_FLOAT, 10, 30), listed = new_matrix(ACL_INT64, 4, 2);
    for (int64_t i = 0; i < 10; i++)
        for (int64_t j = 0; j < nonzeros[i]; j++)
            set_element(&full, i, j, 1);
    xishu_block_options options = {.block_size = 4, .density_threshold = 0.1};
    xishu_block_tensor t = compressed(shape, &full, &options);
    const xishu_block_info info = described(&t);
    assert_true(info.version == 1 && info.type == ACL_FLOAT && info.block_size == 4);
    assert_true(info.blocks == 3 && info.dense_rows == 3 && info.scattered_rows == 1);
    assert_true(info.scattered_values == 2 && info.data_bytes == 368);
    assert_ok(xishu_block_stored_rows(&t, &listed));
    assert_memory_equal(listed.data, expected, sizeof expected);

    options.density_threshold = 0.1001;
    assert_int_equal(compressed(shape, &full, &options).dense.rows, 1);

    /* 8 + 6 * count bytes against 120. */
    options.automatic = 1;
    for (int64_t j = 0; j < 19; j++) {
        set_element(&full, 7, j, j < 18);
        set_element(&full, 8, j, 1);
    }
    t = compressed(shape, &full, &options);
    assert_true(t.dense.rows == 2 && t.scattered_values == 1 + 5 + 2 + 18);
}

static void add_random_rows(xishu_block_builder *builder, xishu_block_shape shape,
                            const xishu_dense *expected, aclDataType type, int64_t count,
                            unsigned flags)
{
    const xishu_dense indices = new_matrix(ACL_INT32, count, 2),
                      values = random_matrix(type, count, shape.width),
                      rows = matrix_as(&values, type, random_between(0, 3) == 0);
    for (int64_t q = 0; q < count; q++) {
        const int64_t id = random_between(0, expected->rows - 1), batch = id / shape.rows;
        set_element(&indices, q, 0, (double)batch);
        set_element(&indices, q, 1, (double)(id % shape.rows));
        for (int64_t j = 0; j < shape.width; j++)
            set_element(expected, id, j,
                        element(&rows, q, j) +
                            (flags & XISHU_BLOCK_REPLACE ? 0 : element(expected, id, j)));
    }
    assert_ok(xishu_block_builder_add(builder, &indices, &rows, flags));
    if (rows.data && !(flags & XISHU_BLOCK_BORROW))
        memset(rows.data, 0xFF, (size_t)(count * shape.width * size_of(type)));
}

static void rows_are_added_and_inserted_in_any_order(void **state)
{
    const xishu_block_options options = {.block_size = 8, .density_threshold = 0.5};
    const int64_t widths[] = {0, 5, 70};
    for (int trial = 0; trial < 24; trial++) {
        const aclDataType type = block_types[trial % 4];
        const xishu_block_shape shape = {3, 3, 100, widths[trial % 3]};
        const bool inserting = trial >= 12;
        const xishu_dense start = (inserting ? mixed_rows : new_matrix)(type, 300, shape.width);
        const xishu_dense expected = matrix_as(&start, ACL_DOUBLE, false);
        const xishu_block_tensor base = compressed(shape, &start, &options);
        xishu_block_builder *builder;
        xishu_block_info info;
        assert_ok(inserting ? xishu_block_builder_from_tensor(&base, &builder)
                            : xishu_block_builder_create(&shape, type, NULL, &builder));
        for (int chunk = 0; chunk < 10; chunk++) {
            add_random_rows(builder, shape, &expected, type, chunk == 7 ? 400 : chunk * 9,
                            (unsigned)random_between(0, 3));
            assert_ok(xishu_block_builder_describe(builder, &info));
        }
        const xishu_block_tensor t = built(builder);
        const xishu_dense back = decompressed(&t), old = decompressed(&base);
        assert_same_matrix(&back, &expected);
        assert_same_matrix(&old, &start);
        assert_int_equal(info.block_size, inserting ? 8 : 64);
        free_buffers();
    }
}

static void a_selection_keeps_a_range_of_the_first_index(void **state)
{
    const xishu_block_options options = {.block_size = 8, .density_threshold = 0.5};
    for (int trial = 0; trial < 24; trial++) {
        const bool flat = trial % 2;
        const xishu_block_shape shape = {flat ? 2 : 3, flat ? 1 : 6, flat ? 300 : 50, 5};
        const xishu_dense start = mixed_rows(ACL_FLOAT, 300, 5);
        const xishu_dense expected = matrix_as(&start, ACL_DOUBLE, false);
        const xishu_block_tensor base = compressed(shape, &start, &options);
        const int64_t size = flat ? 300 : 6, first = random_between(0, size),
                      last = random_between(first, size);
        xishu_block_builder *builder;
        assert_ok(xishu_block_builder_from_tensor(&base, &builder));
        if (!flat)
            add_random_rows(builder, shape, &expected, ACL_FLOAT, 20, 0);
        assert_ok(xishu_block_builder_select(builder, 0, 0));
        assert_ok(xishu_block_builder_select(builder, first, last));
        assert_fails(xishu_block_builder_select(builder, -1, 0), XISHU_ERROR_INDEX, "-1 and 0");
        assert_fails(xishu_block_builder_select(builder, 2, 1), XISHU_ERROR_INDEX, "2 and 1");
        assert_fails(xishu_block_builder_select(builder, 0, size + 1), XISHU_ERROR_INDEX,
                     "at most");
        for (int64_t id = 0; id < 300; id++)
            if (id * size / 300 < first || id * size / 300 >= last)
                for (int64_t j = 0; j < 5; j++)
                    set_element(&expected, id, j, 0);
        const xishu_block_tensor part = built(builder);
        const xishu_dense back = decompressed(&part);
        assert_same_matrix(&back, &expected);
        free_buffers();
    }
}

static void half_duplicates_round_once_and_zero_rows_are_stored(void **state)
{
    const xishu_block_shape shape = {2, 1, 10, 1};
    const int64_t three = 3, four = 4;
    for (size_t type = 2; type < COUNT_OF(block_types); type++) {
        const xishu_dense one = new_matrix(block_types[type], 1, 1);
        const xishu_dense at_three = xishu_row_major(&three, ACL_INT64, 1, 1),
                          at_four = xishu_row_major(&four, ACL_INT64, 1, 1);
        xishu_block_builder *builder;
        assert_ok(xishu_block_builder_create(&shape, one.type, NULL, &builder));
        assert_ok(xishu_block_builder_add(builder, &at_four, &one, 0));
        set_element(&one, 0, 0, 1);
        const int64_t live = allocations_live();
        for (int i = 0; i < 4096; i++)
            assert_ok(xishu_block_builder_add(builder, &at_three, &one, 0));
        assert_in_range(allocations_live() - live, 0, 4);
        const xishu_block_tensor t = built(builder);
        assert_int_equal(t.dense.rows, 2);
        assert_true(element(&t.dense, 0, 0) == 4096 && element(&t.dense, 1, 0) == 0);
    }
}

static void the_index_follows_the_rows_and_not_the_shape(void **state)
{
    enum { COUNT = 600 };
    const xishu_block_shape shape = {2, 1, INT64_MAX, 1};
    int64_t ids[2 * COUNT];
    const xishu_dense rows = new_matrix(ACL_DOUBLE, COUNT, 1),
                      out = new_matrix(ACL_DOUBLE, COUNT_OF(ids), 1);
    /* Half crowd into one bucket, and the rest reach the last row. */
    for (int64_t q = 0; q < COUNT; q++) {
        ids[q] = q % 2 ? 1000 + q * 100 : INT64_MAX - 1 - q * (INT64_MAX / COUNT);
        ids[COUNT + q] = ids[q] - (q % 3 ? 1 : 900 + q % 2);
        set_element(&rows, q, 0, (double)q + 1);
    }
    xishu_dense indices = xishu_row_major(ids, ACL_INT64, COUNT, 1);
    xishu_block_builder *builder;
    assert_ok(xishu_block_builder_create(&shape, ACL_DOUBLE, NULL, &builder));
    assert_ok(xishu_block_builder_add(builder, &indices, &rows, 0));
    const xishu_block_tensor t = built(builder);
    assert_in_range(t.meta_bytes, 0, 144 + 48 * COUNT);
    indices.rows = out.rows;
    FOR_EACH_ISA(isa) {
        assert_ok(xishu_block_retrieve(&t, &indices, &out));
        for (int64_t q = 0; q < out.rows; q++)
            assert_true(element(&out, q, 0) == (q < COUNT ? (double)q + 1 : 0));
    }
    const xishu_dense narrow = new_matrix(ACL_INT32, COUNT, 1);
    assert_fails(xishu_block_stored_rows(&t, &narrow), XISHU_ERROR_TYPE, "cannot count to");
}

static void empty_tensors(void **state)
{
    const xishu_block_shape shapes[] = {{3, 0, 5, 4}, {3, 5, 0, 4}, {2, 1, 5, 4}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        const xishu_dense zeros = new_matrix(ACL_FLOAT, shapes[s].batch * shapes[s].rows, 4);
        const xishu_block_tensor t = compressed(shapes[s], &zeros, NULL);
        const xishu_dense back = decompressed(&t);
        assert_true(described(&t).data_bytes == 0 && described(&t).blocks == 0);
        assert_same_matrix(&back, &zeros);
    }
}

static void bad_arguments(void **state)
{
    const xishu_block_shape shape = {3, 2, 5, 4};
    const xishu_block_shape bad_shapes[] = {
        {4, 1, 5, 4}, {2, 2, 5, 4}, {3, 2, -5, 4}, {3, INT64_MAX, 2, 4}, {3, 1, 1, 1LL << 31}};
    const xishu_block_options bad_options[] = {{.block_size = 0},
                                               {.block_size = 1, .density_threshold = NAN},
                                               {.block_size = 1, .density_threshold = -1},
                                               {.block_size = 1, .reserved = {1}}};
    const int64_t ids[] = {0, 0, 1, 5};
    xishu_dense indices = xishu_row_major(ids, ACL_INT64, 2, 2);
    xishu_dense rows = random_matrix(ACL_FLOAT, 2, 4), full = random_matrix(ACL_FLOAT, 10, 4);
    xishu_block_builder *b;
    xishu_block_info info;
    for (size_t i = 0; i < COUNT_OF(bad_shapes); i++)
        assert_fails(xishu_block_builder_create(&bad_shapes[i], ACL_FLOAT, NULL, &b),
                     XISHU_ERROR_VALUE, "shape");
    for (size_t i = 0; i < COUNT_OF(bad_options); i++)
        assert_fails(xishu_block_builder_from_dense(&shape, &full, &bad_options[i], &b),
                     XISHU_ERROR_VALUE, NULL);
    assert_fails(xishu_block_builder_create(&shape, ACL_INT8, NULL, &b), XISHU_ERROR_TYPE, "INT8");
    assert_fails(xishu_block_builder_create(NULL, ACL_FLOAT, NULL, &b), XISHU_ERROR_VALUE, "NULL");
    assert_fails(xishu_block_builder_from_tensor(NULL, &b), XISHU_ERROR_VALUE, "NULL");
    assert_fails(xishu_block_builder_from_dense(&shape, &rows, NULL, &b), XISHU_ERROR_VALUE,
                 "dense is 2 x 4; it must be 10 x 4");
    assert_null(b);

    assert_ok(xishu_block_builder_create(&shape, ACL_FLOAT, NULL, &b));
    assert_fails(xishu_block_builder_add(b, &indices, &rows, 0), XISHU_ERROR_INDEX,
                 "indices[1] is (1, 5), outside the shape [2, 5, 4]");
    assert_fails(xishu_block_builder_add(b, &indices, &full, 0), XISHU_ERROR_VALUE, "rows is 10");
    assert_fails(xishu_block_builder_add(b, &indices, &rows, 4), XISHU_ERROR_VALUE, "flags");
    assert_ok(xishu_block_builder_describe(b, &info));
    assert_int_equal(info.dense_rows, 0);
    indices.rows = rows.rows = 1;
    assert_ok(xishu_block_builder_add(b, &indices, &rows, XISHU_BLOCK_BORROW));
    xishu_block_tensor t = new_tensor(&info);
    assert_fails(xishu_block_builder_write(b, &t), XISHU_ERROR_VALUE, "meta_bytes");
    assert_ok(xishu_block_builder_describe(b, &info));
    t = new_tensor(&info);
    t.dense = rows;
    assert_fails(xishu_block_builder_write(b, &t), XISHU_ERROR_VALUE, "overlaps borrowed rows");
    t.dense.type = ACL_BF16;
    assert_fails(xishu_block_builder_write(b, &t), XISHU_ERROR_TYPE, "ACL_BF16");
    xishu_block_builder_free(b);

    assert_ok(xishu_block_builder_from_dense(&shape, &full, NULL, &b));
    assert_fails(xishu_block_builder_add(b, &indices, &rows, 0), XISHU_ERROR_UNSUPPORTED, "dense");
    assert_ok(xishu_block_builder_describe(b, &info));
    t = new_tensor(&info);
    t.dense.data = full.data;
    assert_fails(xishu_block_builder_write(b, &t), XISHU_ERROR_VALUE, "being compressed");
    xishu_block_builder_free(b);
    xishu_block_builder_free(NULL);
}

/* Compresses and then inserts. An addition that fails must add nothing. */
static bool build_twice(void *context)
{
    const struct block_problem *p = context;
    const xishu_dense *rows = &p->inputs[ROWS];
    const xishu_block_shape shape = {2, 1, rows->rows, rows->cols};
    xishu_block_builder *b;
    xishu_block_info info;
    if (xishu_block_builder_from_dense(&shape, rows, NULL, &b) != XISHU_OK)
        return false;
    xishu_block_builder_free(b);
    if (xishu_block_builder_from_tensor(&p->tensor, &b) != XISHU_OK)
        return false;
    if (xishu_block_builder_add(b, &p->indices, rows, 0) != XISHU_OK) {
        const xishu_block_tensor t = built(b);
        assert_int_equal(t.meta_bytes, p->tensor.meta_bytes);
        assert_memory_equal(t.meta, p->tensor.meta, t.meta_bytes);
        assert_same_matrix(&t.dense, &p->tensor.dense);
        return false;
    }
    const bool succeeded = xishu_block_builder_describe(b, &info) == XISHU_OK;
    xishu_block_builder_free(b);
    return succeeded;
}

static void each_allocation_may_fail(void **state)
{
    const struct block_problem p = new_problem((xishu_block_shape){3, 2, 40, 9}, 1, 30, 1);
    struct block_problem strided = problem_as(&p, ACL_DOUBLE, true);
    fail_each_allocation(build_twice, &strided);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(compression_is_lossless),
        TEST(every_bit_but_the_sign_of_zero_is_kept),
        TEST(wide_rows_keep_their_columns),
        TEST(the_threshold_counts_the_nonzero_rows_of_a_block),
        TEST(rows_are_added_and_inserted_in_any_order),
        TEST(a_selection_keeps_a_range_of_the_first_index),
        TEST(half_duplicates_round_once_and_zero_rows_are_stored),
        TEST(the_index_follows_the_rows_and_not_the_shape),
        TEST(empty_tensors),
        TEST(bad_arguments),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
