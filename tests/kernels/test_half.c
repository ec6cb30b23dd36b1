/* fp16 and bf16 conversions, scalar and vector, against their definitions. */
#include "cpu/common/epilogue.h"
#include "cpu/common/kernels/panel.h"
#include "runtime/half.h"
#include "support/support.h"

enum { HALVES = 1 << 16 };

static double decode(uint16_t bits, aclDataType type)
{
    const int width = type == ACL_BF16 ? 7 : 10, top = (1 << (15 - width)) - 1;
    const int exponent = bits >> width & top, fraction = bits & ((1 << width) - 1);
    double x =
        ldexp(fraction + (exponent ? 1 << width : 0), (exponent ? exponent : 1) - top / 2 - width);
    if (exponent == top)
        x = fraction ? NAN : INFINITY;
    return bits >> 15 ? -x : x;
}

static bool same(double a, double b)
{
    return (a == b && signbit(a) == signbit(b)) || (isnan(a) && isnan(b));
}

static void every_half_widens_exactly(void **state)
{
    for (int bits = 0; bits < HALVES; bits++) {
        assert_true(same(aclFloat16ToFloat((uint16_t)bits), decode((uint16_t)bits, ACL_FLOAT16)));
        assert_true(same(xs_from_bf16((uint16_t)bits), decode((uint16_t)bits, ACL_BF16)));
    }
}

/* Each half; the midpoint to the next, which goes to the even one; and the floats either side. */
static int64_t rounding_cases(aclDataType type, float *in, uint16_t *want)
{
    int64_t count = 0;
    for (int bits = 0; bits < HALVES; bits++) {
        const double x = decode((uint16_t)bits, type);
        in[count] = (float)x;
        want[count++] = (uint16_t)bits;
        if (!isfinite(x))
            continue;
        const double next = decode((uint16_t)(bits + 1), type),
                     step = isinf(next) ? x - decode((uint16_t)(bits - 1), type) : next - x;
        const float middle = (float)(x + step / 2),
                    around[] = {nextafterf(middle, 0), middle, nextafterf(middle, (float)next)};
        for (int side = 0; side < 3; side++) {
            in[count] = around[side];
            want[count++] = (uint16_t)(bits + (side == 2 || (side == 1 && bits % 2)));
        }
    }
    in[count] = xs_bits_float(0x7F800001); /* A NaN that truncation would make infinite. */
    want[count++] = 0x7FFF;
    return count;
}

static void check_narrowing(aclDataType type)
{
    float *in = buffer(HALVES, 4 * sizeof *in);
    uint16_t *want = buffer(HALVES, 4 * sizeof *want), *got = buffer(HALVES, 4 * sizeof *got);
    const int64_t count = rounding_cases(type, in, want);
    for (int64_t i = 0; i < count; i++)
        assert_true(
            same(decode(type == ACL_BF16 ? xs_to_bf16(in[i]) : aclFloatToFloat16(in[i]), type),
                 decode(want[i], type)));
    FOR_EACH_ISA(isa) {
        const xishu_dense row = xishu_row_major(got, type, 1, count);
        const struct xs_epilogue e =
            xs_epilogue_of(&row, type, &(struct xs_scaling){.alpha.f32 = 1});
        xs_finish(&e, (struct xs_region){0, 0, 1, count}, in, 0);
        for (int64_t i = 0; i < count; i++)
            assert_true(same(decode(got[i], type), decode(want[i], type)));
    }
}

static void narrowing_rounds_to_nearest_even(void **state)
{
    check_narrowing(ACL_FLOAT16);
    check_narrowing(ACL_BF16);
    assert_int_equal(aclFloatToFloat16(1e30F), 0x7C00);
    assert_int_equal(aclFloatToFloat16(-1e-30F), 0x8000);
}

static void every_half_survives_a_transposing_pack(void **state)
{
    uint16_t *from = buffer(HALVES, 2), *to = buffer(HALVES, 2);
    for (int bits = 0; bits < HALVES; bits++)
        from[bits] = (uint16_t)bits;
    FOR_EACH_ISA(isa)
        for (aclDataType type = ACL_FLOAT16; type <= ACL_BF16; type += ACL_BF16 - ACL_FLOAT16) {
            const xishu_dense columns = xishu_col_major(from, type, 256, 256);
            xs_panel_tables[isa][type]->pack(&columns, to, 256);
            for (int e = 0; e < HALVES; e++)
                assert_true(same(decode(to[e], type), decode(from[e % 256 * 256 + e / 256], type)));
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_half_widens_exactly),
        TEST(narrowing_rounds_to_nearest_even),
        TEST(every_half_survives_a_transposing_pack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
