/* The files in samples/ are versions 1 and 2 of the stored format. Every later release must read
 * them, so they are never rewritten. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/block_case.h"

#define PARSE XISHU_ERROR_PARSE

struct mapping {
    char *bytes;
    int64_t size;
};

static struct mapping map_sample(const char *path)
{
    const int file = open(path, O_RDONLY);
    assert_true(file >= 0);
    const int64_t size = lseek(file, 0, SEEK_END);
    char *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, file, 0);
    assert_true(bytes != MAP_FAILED);
    close(file);
    return (struct mapping){bytes, size};
}

/* A sample is meta, the dense rows from the next multiple of 128 bytes, and the scattered values.
 */
static xishu_block_tensor tensor_in(struct mapping m)
{
    xishu_block_info info;
    assert_ok(xishu_block_describe(m.bytes, m.size, &info));
    char *dense = m.bytes + round_up(info.meta_bytes, 128);
    assert_ptr_equal(dense + info.data_bytes, m.bytes + m.size);
    return (xishu_block_tensor){
        xishu_row_major(dense, info.type, info.dense_rows, info.shape.width),
        dense + info.dense_rows * info.shape.width * size_of(info.type), info.scattered_values,
        m.bytes, info.meta_bytes};
}

static void check_sample(const char *path, xishu_block_shape shape, const xishu_dense *expected)
{
    const struct mapping m = map_sample(path);
    const xishu_block_tensor t = tensor_in(m);
    assert_int_equal(t.dense.type, expected->type);
    assert_ok(xishu_block_check(&t));
    FOR_EACH_ISA(isa) {
        const xishu_dense back = decompressed(&t);
        assert_same_matrix(&back, expected);
    }
    /* What is written today, earlier releases can read. */
    const xishu_block_tensor today = compressed(shape, expected, NULL);
    assert_int_equal(today.meta_bytes, t.meta_bytes);
    assert_memory_equal(today.meta, t.meta, t.meta_bytes);
    munmap(m.bytes, (size_t)m.size);
}

static void version_1_is_read_in_place(void **state)
{
    const int64_t dense_ids[] = {0, 1, 63, 70, 499, 500, 1499};
    const xishu_dense mixed = new_matrix(ACL_FLOAT, 1500, 24),
                      wide = new_matrix(ACL_BF16, 3, 70000);
    for (size_t i = 0; i < COUNT_OF(dense_ids); i++)
        for (int64_t j = 0; j < 24; j++)
            set_element(&mixed, dense_ids[i], j, (double)dense_ids[i] + (double)j / 32);
    for (int64_t id = 560; id < 700; id += 9) {
        set_element(&mixed, id, id % 24, -(double)id);
        set_element(&mixed, id, id % 5, 0.5);
    }
    check_sample(SAMPLES "/csr-block-v1-mixed.bin", (xishu_block_shape){3, 3, 500, 24}, &mixed);

    set_element(&wide, 0, 69999, 1.5);
    set_element(&wide, 2, 3, -2);
    set_element(&wide, 2, 65536, 7);
    check_sample(SAMPLES "/csr-block-v1-wide.bin", (xishu_block_shape){2, 1, 3, 70000}, &wide);
}

/* The first sample is the mixed one of version 1 after edits: see edited_row. The second is hashed.
 */
static double edited_row(int64_t id, int64_t j)
{
    if (id == 0 || id == 63 || id == 499 || id == 500 || id == 1499)
        return (double)id + (double)j / 32;
    if (id == 7 || id == 569) /* Into a freed slot, and in place of a scattered row. */
        return (double)(id + j);
    if (id < 578 || id >= 700 || (id - 560) % 9 != 0)
        return 0;
    return j == id % 5 ? 0.5 : j == id % 24 ? -(double)id : 0;
}

static void version_2_is_read_in_place(void **state)
{
    const struct mapping edited = map_sample(SAMPLES "/csr-block-v2-edited.bin"),
                         hashed = map_sample(SAMPLES "/csr-block-v2-hashed.bin");
    const xishu_block_tensor t = tensor_in(edited), h = tensor_in(hashed);
    const xishu_dense ids = new_matrix(ACL_INT64, 80, 1), out = new_matrix(ACL_FLOAT16, 80, 2);
    assert_true(described(&t).version == 2 && described(&t).free_slots == 2);
    assert_ok(xishu_block_check(&t));
    assert_ok(xishu_block_check(&h));
    for (int64_t i = 0; i < ids.rows; i++)
        ((int64_t *)ids.data)[i] = i * 100000000000000003;
    FOR_EACH_ISA(isa) {
        const xishu_dense back = decompressed(&t);
        for (int64_t i = 0; i < back.rows * back.cols; i++)
            assert_true(get(back.data, ACL_FLOAT, i) == edited_row(i / 24, i % 24));
        assert_ok(xishu_block_retrieve(&h, &ids, &out));
        for (int64_t i = 0; i < ids.rows; i++)
            assert_true(element(&out, i, 1) == (i % 2 ? (double)-i : 0));
    }
    munmap(edited.bytes, (size_t)edited.size);
    munmap(hashed.bytes, (size_t)hashed.size);
}

static void meta_needs_no_alignment_and_rows_may_be_padded(void **state)
{
    const struct block_problem p = new_problem((xishu_block_shape){3, 2, 70, 5}, 1, 1, 1);
    const xishu_dense expected = decompressed(&p.tensor);
    xishu_block_tensor t = p.tensor;
    xishu_block_builder *builder;
    t.meta = (char *)buffer(t.meta_bytes + 1, 1);
    t.dense = new_matrix(ACL_DOUBLE, t.dense.rows, 16);
    t.dense.cols = 5;
    assert_ok(xishu_block_builder_from_tensor(&p.tensor, &builder));
    t.scattered = buffer(t.scattered_values, 8);
    assert_ok(xishu_block_builder_write(builder, &t));
    xishu_block_builder_free(builder);
    const xishu_dense back = decompressed(&t);
    assert_true((uintptr_t)t.meta % 2);
    assert_same_matrix(&back, &expected);
}

static void a_cut_or_foreign_meta_is_refused(void **state)
{
    struct block_problem p = new_problem((xishu_block_shape){3, 2, 20, 4}, 1, 5, 1);
    const xishu_block_tensor whole = p.tensor;
    const xishu_dense out = new_result(&p, RETRIEVE);
    for (p.tensor.meta_bytes = 0; p.tensor.meta_bytes < whole.meta_bytes; p.tensor.meta_bytes++) {
        p.tensor.meta = buffer_of(whole.meta, p.tensor.meta_bytes, 1);
        assert_fails(run_forward(&p, RETRIEVE, &out), PARSE, "cut short");
    }
    ((char *)whole.meta)[8] = 3;
    assert_fails(xishu_block_check(&whole), PARSE, "format version 3");
    ((char *)whole.meta)[0] = 0;
    assert_fails(xishu_block_check(&whole), PARSE, "does not start");
}

/* Threads would otherwise update one value from two rows. */
static void rows_that_overlap_get_no_gradient(void **state)
{
    const float elements[3][8] = {{1, 2}, {3}, {4}};
    const xishu_dense dense = xishu_row_major(elements, ACL_FLOAT, 3, 8);
    const xishu_block_tensor tensor =
        compressed((xishu_block_shape){2, 1, 3, 8}, &dense,
                   &(xishu_block_options){.block_size = 4, .density_threshold = 1});
    const xishu_dense indices = xishu_row_major((int64_t[]){0, 2}, ACL_INT64, 2, 1),
                      grad_out = random_matrix(ACL_FLOAT, 2, 8);
    xishu_block_gradient gradient = {.scattered = {buffer(4, 8), buffer(4, 4), 4, 0}};
    assert_ok(xishu_block_retrieve_backward(&tensor, &indices, &grad_out, &gradient));

    /* meta ends with the offsets 0, 2, 3 and 4, and a word of columns. */
    uint64_t *last_start = (uint64_t *)tensor.meta + tensor.meta_bytes / 8 - 3;
    assert_int_equal(*last_start, 3);
    *last_start = 1;
    assert_fails(xishu_block_retrieve_backward(&tensor, &indices, &grad_out, &gradient), PARSE,
                 "two scattered rows overlap");
}

/* Each word of meta takes each kind of damage. Guard pages catch any stray access. */
static void damage_gives_an_error_or_other_rows(void **state)
{
    xishu_set_num_threads(1);
    for (int side = 0; side < 2; side++) {
        guard_starts(side);
        const struct block_problem p = new_problem((xishu_block_shape){3, 2, 50, 5}, 2, 60, 3);
        struct block_gradients g = new_gradients(&p, false);
        assert_true(p.tensor.dense.rows > 0 && p.tensor.scattered_values > 0);
        uint64_t *words = p.tensor.meta;
        xishu_dense outs[OPS];
        int64_t refused = 0, ran = 0;
        for (enum block_op op = 0; op < OPS; op++)
            outs[op] = new_result(&p, op);
        for (int64_t w = 0; w < p.tensor.meta_bytes / 8; w++) {
            const uint64_t good = words[w];
            const uint64_t bad[] = {side ? good - 1 : good + 1, side ? 0 : UINT64_MAX,
                                    good ^ (uint64_t)1 << random_between(0, 63),
                                    side ? (uint64_t)1 << 61 : INT64_MAX};
            for (size_t b = 0; b < COUNT_OF(bad); b++) {
                words[w] = bad[b];
                xishu_block_builder *builder;
                const bool intact = xishu_block_check(&p.tensor) == XISHU_OK;
                assert_int_equal(xishu_block_builder_from_tensor(&p.tensor, &builder) == XISHU_OK,
                                 intact);
                if (intact)
                    built(builder);
                for (enum block_op op = 0; op < OPS; op++) {
                    const xishu_status forward = run_forward(&p, op, &outs[op]),
                                       back = run_backward(&p, op, &outs[op], &g);
                    assert_false(intact && (forward == PARSE || back == PARSE));
                    refused += op == RETRIEVE && forward == PARSE && w >= 16;
                    ran += op == RETRIEVE && forward == XISHU_OK && !intact;
                }
            }
            words[w] = good;
        }
        /* Lookups notice some damage past the header, and scan for none. */
        assert_true(refused > 0 && ran > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(version_1_is_read_in_place),
        TEST(version_2_is_read_in_place),
        TEST(meta_needs_no_alignment_and_rows_may_be_padded),
        TEST(a_cut_or_foreign_meta_is_refused),
        TEST(rows_that_overlap_get_no_gradient),
        TEST(damage_gives_an_error_or_other_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
