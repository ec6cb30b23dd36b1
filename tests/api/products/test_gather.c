#include "support/patterns.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE

struct gather_case {
    aclsparseHandle_t handle;
    aclsparseConstDnVecDescr_t y;
    aclsparseSpVecDescr_t x;
    int64_t *positions;
    void *indices;
    uint8_t *source, *values;
};

static struct gather_case open_gather(int64_t size, int64_t nnz, aclDataType type, bool wide,
                                      int base)
{
    const int64_t bytes = size_of(type);
    struct gather_case t = {
        .positions = buffer(nnz, 8), .source = buffer(size, bytes), .values = buffer(nnz, bytes)};
    for (int64_t i = 0; i < size * bytes; i++)
        t.source[i] = (uint8_t)random_between(0, 255);
    for (int64_t i = 0; i < nnz; i++)
        t.positions[i] = i < 2 ? i * (size - 1) : random_between(0, size - 1);
    t.indices = index_array(t.positions, nnz, wide, base);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(aclsparseCreateConstDnVec(&t.y, size, t.source, type));
    assert_ok(aclsparseCreateSpVec(&t.x, size, nnz, t.indices, t.values,
                                   wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I, base, type));
    return t;
}

static void close_gather(struct gather_case t)
{
    assert_ok(aclsparseDestroySpVec(t.x));
    assert_ok(aclsparseDestroyDnVec(t.y));
    assert_ok(aclsparseDestroy(t.handle));
}

static void copies_bits_for_every_type_width_and_base(void **state)
{
    const aclDataType types[] = {ACL_FLOAT,  ACL_FLOAT16, ACL_BF16,
                                 ACL_DOUBLE, ACL_INT8,    ACL_COMPLEX128};
    const int64_t shapes[][2] = {{0, 0}, {1, 1}, {5, 7}, {9, 8}, {100, 73}, {600000, 40001}};
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++)
            for (int bits = 0; bits < 4; bits++) {
                const int64_t size = size_of(types[type]);
                const struct gather_case t = open_gather(shapes[shape][0], shapes[shape][1],
                                                         types[type], bits & 1, bits >> 1);
                assert_ok(aclsparseSetStream(t.handle, bits % 3 ? stream : NULL));
                assert_ok(aclsparseGather(t.handle, t.y, t.x));
                close_gather(t);
                assert_ok(aclrtSynchronizeStream(stream));
                for (int64_t i = 0; i < shapes[shape][1]; i++)
                    assert_memory_equal(t.values + i * size, t.source + t.positions[i] * size,
                                        size);
                free_buffers();
            }
    assert_ok(aclrtDestroyStream(stream));
}

static void the_first_bad_index_is_named(void **state)
{
    for (int bits = 0; bits < 4; bits++) {
        const bool wide = bits & 1;
        const int base = bits >> 1;
        const struct gather_case t = open_gather(600000, 30003, ACL_FLOAT, wide, base);
        const int64_t bad[][2] = {{30002, 600000 + base},
                                  {20000, base - 1},
                                  {77, wide ? INT64_MIN : INT32_MIN},
                                  {3, wide ? INT64_MAX : INT32_MAX}};
        for (size_t i = 0; i < COUNT_OF(bad); i++) {
            char text[80];
            snprintf(text, sizeof text, "indices[%" PRId64 "] is %" PRId64, bad[i][0], bad[i][1]);
            set_index(t.indices, wide, bad[i][0], bad[i][1]);
            assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, text);
        }
        close_gather(t);
    }
}

static void bad_arguments(void **state)
{
    const struct gather_case t = open_gather(5, 3, ACL_FLOAT, false, 0),
                             longer = open_gather(6, 3, ACL_FLOAT, false, 0),
                             other = open_gather(5, 3, ACL_DOUBLE, false, 0);
    aclsparseSpVecDescr_t x;
    assert_fails(aclsparseGather(NULL, t.y, t.x), ACL_SPARSE_STATUS_HANDLE_IS_NULLPTR, "handle");
    assert_fails(aclsparseGather(t.handle, NULL, t.x), INVALID, "vecY is NULL");
    assert_fails(aclsparseGather(t.handle, t.y, NULL), INVALID, "vecX is NULL");
    assert_fails(aclsparseGather(t.handle, t.y, other.x), ACL_SPARSE_STATUS_NOT_SUPPORTED,
                 "vecX is ACL_DOUBLE");
    assert_fails(aclsparseGather(t.handle, t.y, longer.x), INVALID, "vecX has size 6");
    assert_ok(aclsparseGather(t.handle, longer.y, t.x));
    assert_ok(aclsparseSpVecSetValues(t.x, t.source));
    assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, "overlaps vecY's values");
    assert_ok(aclsparseSpVecSetValues(t.x, t.indices));
    assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, "overlaps vecX's indices");
    assert_ok(aclsparseSpVecSetValues(t.x, NULL));
    assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, "vecX's values is NULL");
    assert_fails(aclsparseCreateSpVec(&x, 1, -1, NULL, NULL, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT),
                 INVALID, "nnz is -1");
    close_gather(t);
    close_gather(longer);
    close_gather(other);
}

static void strict_mode_wants_a_stream_a_listed_type_and_device_memory(void **state)
{
    const struct gather_case t = open_gather(5, 3, ACL_FLOAT, false, 0),
                             integers = open_gather(5, 3, ACL_INT32, false, 0);
    aclrtStream stream;
    set_strict(true);
    assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, "no stream");
    assert_ok(aclrtCreateStream(&stream));
    assert_ok(aclsparseSetStream(t.handle, stream));
    assert_fails(aclsparseGather(t.handle, integers.y, integers.x), ACL_SPARSE_STATUS_NOT_SUPPORTED,
                 "ACL_INT32");
    assert_fails(aclsparseGather(t.handle, t.y, t.x), INVALID, "not memory from aclrtMalloc");
    assert_ok(aclrtDestroyStream(stream));
    close_gather(t);
    close_gather(integers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(copies_bits_for_every_type_width_and_base),
        TEST(the_first_bad_index_is_named),
        TEST(bad_arguments),
        TEST(strict_mode_wants_a_stream_a_listed_type_and_device_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
