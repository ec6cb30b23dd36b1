/* Products with a compact weight, against plain loops. */
#include "support/stacks.h"

#define INVALID XISHU_ERROR_VALUE

struct layer {
    xishu_compact w;
    int32_t *offsets;
    uint8_t *bits;
    xishu_stack x, bias, y;
    xishu_activation activation;
    bool has_bias;
};

static int64_t pitch_of(const xishu_compact *w)
{
    return (w->cols + 63) / 64 * 8;
}

static struct layer random_layer(aclDataType type, int64_t rows, int64_t cols, int64_t tokens,
                                 int64_t percent)
{
    struct layer l = {.w = {rows, cols, .type = type},
                      .offsets = buffer(rows + 1, sizeof *l.offsets),
                      .x = random_stack(type, tokens, 1, cols, random_layout(INPUT_LAYOUTS)),
                      .bias = random_stack(type, 1, 1, rows, random_layout(INPUT_LAYOUTS)),
                      .y = blank_stack(type, tokens, 1, rows, random_layout(OUTPUT_LAYOUTS)),
                      .activation = (xishu_activation)random_between(0, 1),
                      .has_bias = random_between(0, 1)};
    l.bits = buffer(rows * pitch_of(&l.w), 1);
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < cols; j++)
            if (random_between(1, 100) <= percent) {
                l.bits[i * pitch_of(&l.w) + j / 8] |= 1 << j % 8;
                l.w.nnz++;
            }
        l.offsets[i + 1] = (int32_t)l.w.nnz;
    }
    l.w.offsets = l.offsets;
    l.w.bits = l.bits;
    l.w.values = small_numbers(l.w.nnz, type);
    return l;
}

static xishu_status multiply(const struct layer *l)
{
    return xishu_compact_linear(&l->x.first, &l->w, l->has_bias ? &l->bias.first : NULL,
                                l->activation, &l->y.first);
}

static void check_layer(const struct layer *l)
{
    const xishu_compact *w = &l->w;
    const xishu_stack values = xishu_single(xishu_row_major(w->values, w->type, 1, w->nnz));
    double complex *expected = expectation(&l->y);
    for (int64_t t = 0; t < l->x.first.rows; t++)
        for (int64_t i = 0, p = 0; i < w->rows; i++) {
            double total = l->has_bias ? creal(stack_at(&l->bias, 0, 0, i)) : 0;
            for (int64_t j = 0; j < w->cols; j++)
                if (w->bits[i * pitch_of(w) + j / 8] >> j % 8 & 1)
                    total += creal(stack_at(&values, 0, 0, p++)) * creal(stack_at(&l->x, t, 0, j));
            EXPECTED(expected, l->y, t, 0, i) = l->activation && total < 0 ? 0 : total;
        }
    assert_ok(multiply(l));
    assert_stack(&l->y, expected, 0);
    free_buffers();
}

static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};

static void every_number_of_tokens_and_density(void **state)
{
    const int64_t tokens[] = {0, 1, 2, 3, 4, 5, 9, 17, 33, 50, 70, 90, 112, 113, 530};
    const int64_t percents[] = {0, 10, 50, 100};
    FOR_EACH_ISA(isa)
        for (size_t t = 0; t < COUNT_OF(types); t++)
            for (size_t n = 0; n < COUNT_OF(tokens); n++)
                for (size_t d = 0; d < COUNT_OF(percents); d++) {
                    const int64_t most = tokens[n] < 20 ? 140 : tokens[n] < 200 ? 70 : 12;
                    const struct layer l =
                        random_layer(types[t], random_between(0, most), random_between(0, most),
                                     tokens[n], percents[d]);
                    check_layer(&l);
                }
}

static void an_empty_place_ignores_an_infinity(void **state)
{
    FOR_EACH_ISA(isa)
        for (size_t t = 0; t < COUNT_OF(types); t++)
            for (int64_t tokens = 1; tokens < 100; tokens *= 8) {
                struct layer l = random_layer(types[t], 50, 66, tokens, 60);
                l.x = random_stack(types[t], tokens, 1, 66, SIDE_BY_SIDE);
                set_stack_at(&l.x, tokens - 1, 0, 65, INFINITY);
                set_stack_at(&l.x, 0, 0, 3, NAN);
                check_layer(&l);
            }
}

static void bad_weights_and_shapes_are_refused(void **state)
{
    struct layer l = random_layer(ACL_FLOAT, 3, 10, 2, 100), bad;
    l.has_bias = true;
    bad = l, bad.w.type = ACL_DOUBLE;
    assert_fails(multiply(&bad), XISHU_ERROR_TYPE, "w is ACL_DOUBLE");
    bad = l, bad.w.cols = 11;
    assert_fails(multiply(&bad), INVALID, "x is 2 x 10, but must be 2 x 11");
    bad = l, bad.bias.first.cols = 2;
    assert_fails(multiply(&bad), INVALID, "bias is 1 x 2, but must be 1 x 3");
    bad = l, bad.w.rows = -1;
    assert_fails(multiply(&bad), INVALID, "each must be from 0");
    bad = l, bad.w.bits = NULL;
    assert_fails(multiply(&bad), INVALID, "w.bits is NULL");
    bad = l, bad.w.nnz = 29;
    assert_fails(multiply(&bad), INVALID, "w.offsets must run from 0");
    bad = l, bad.y.first = xishu_row_major(l.w.values, ACL_FLOAT, 2, 3);
    assert_fails(multiply(&bad), INVALID, "y overlaps w.values");

    l.bits[1] = 0x05; /* Column 10 in place of 9. */
    assert_fails(multiply(&l), INVALID, "bits past its last column");
    l.bits[1] = 0x03, l.offsets[1] = INT32_MAX;
    assert_fails(multiply(&l), INVALID, "than its offsets say");
    assert_true(isnan(creal(stack_at(&l.y, 0, 0, 0))));
}

static bool multiply_without_memory(void *context)
{
    struct layer *l = context;
    l->y = blank_stack(ACL_FLOAT, 2, 1, 3, SIDE_BY_SIDE);
    const bool done = multiply(l) == XISHU_OK;
    assert_int_equal(isnan(creal(stack_at(&l->y, 0, 0, 0))) != 0, !done);
    return done;
}

static void running_out_of_memory_writes_nothing(void **state)
{
    struct layer l = random_layer(ACL_FLOAT, 3, 10, 2, 50);
    fail_each_allocation(multiply_without_memory, &l);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_number_of_tokens_and_density),
        TEST(an_empty_place_ignores_an_infinity),
        TEST(bad_weights_and_shapes_are_refused),
        TEST(running_out_of_memory_writes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
