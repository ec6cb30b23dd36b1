/* Numbers as text, against the C library's strtod and printf. */
#include <float.h>

#include "io/numerals.h"
#include "support/support.h"

enum { TRIALS = 20000 };

static uint64_t random_bits(void)
{
    uint64_t bits = 0;
    for (int i = 0; i < 4; i++)
        bits = bits << 16 | (uint64_t)random_between(0, 0xFFFF);
    return bits;
}

static double random_double(void)
{
    return ldexp((double)(random_bits() >> 11), (int)random_between(-1126, 971));
}

static void check_reading(const char *text)
{
    const double want = strtod(text, NULL);
    double got = 0;
    const xishu_status status =
        xs_parse_real((struct xs_word){text, (int64_t)strlen(text)}, "x", &got);
    if (isinf(want) ? status != XISHU_ERROR_PARSE
                    : status != XISHU_OK || got != want || signbit(got) != signbit(want))
        fail_msg("%s was read as %a, not %a, with status %d", text, got, want, status);
}

static void reading_rounds_correctly(void **state)
{
    static const char *const edges[] = {"-0",
                                        "0e999",
                                        "000.000123",
                                        "1e23",
                                        "1e-400",
                                        "9007199254740993",
                                        "9007199254740995",
                                        "9007199254740993.0000000000000001",
                                        "9999999999999999999",
                                        "18446744073709551616",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "2.2250738585072011e-308",
                                        "2.2250738585072014e-308",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "0.99999999999999999",
                                        "1e340",
                                        "1e341",
                                        "9999999999999999999e-340"};
    char text[64];
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_reading(edges[i]);
    for (int i = 0; i < TRIALS; i++) {
        const double x = random_double();
        snprintf(text, sizeof text, "%.*e", i % 22, -x);
        check_reading(text);
        /* As near to a tie as 19 digits come. */
        snprintf(text, sizeof text, "%.18Le", ((long double)x + nextafter(x, 0)) / 2);
        check_reading(text);
        /* A tie itself. */
        snprintf(text, sizeof text, "%.3Lf",
                 ldexpl(random_bits() >> 10 | 1 | (uint64_t)1 << 53, -(i % 4)));
        check_reading(text);
    }
}

static void a_stray_character_is_refused_wherever_it_stands(void **state)
{
    for (int place = 0; place < 20; place++)
        for (const char *stray = "/:,\x10\xB5\xFF"; *stray; stray++) {
            char text[] = "12345678901234567890";
            double x;
            text[place] = *stray;
            assert_fails(xs_parse_real((struct xs_word){text, 20}, "x", &x), XISHU_ERROR_PARSE,
                         "not a number");
        }
}

static void check_printing(double x)
{
    char got[XS_NUMERAL_BYTES + 1], want[64], exact[64];
    *xs_print_real(got, x) = '\0';
    bool tie = false; /* Which may round either way. */
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(exact, sizeof exact, "%.*e", precision + 8, x);
        tie |= strstr(exact, "500000000e") != NULL;
        snprintf(want, sizeof want, "%.*g", precision, x);
        if (strtod(want, NULL) == x)
            break;
    }
    if (strtod(got, NULL) != x || (!tie && strcmp(got, want) != 0))
        fail_msg("%a was printed as %s, not %s", x, got, want);
}

static void printing_is_exact_and_short(void **state)
{
    static const double edges[] = {0, -0.0, DBL_MAX, -INFINITY, 0.1, 0.3, 1e15 + 1, 1e16 + 2};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_printing(edges[i]);
    for (int power = -1074; power <= 1023; power++) {
        check_printing(ldexp(1, power));
        check_printing(nextafter(ldexp(1, power), 0));
    }
    for (int power = -323; power <= 308; power++) {
        check_printing(pow(10, power));
        check_printing(nextafter(pow(10, power), 0));
    }
    for (int i = 0; i < TRIALS; i++) {
        check_printing(random_double());
        check_printing(-ldexp((double)(random_bits() >> i % 64), i % 81 - 70));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(reading_rounds_correctly),
        TEST(a_stray_character_is_refused_wherever_it_stands),
        TEST(printing_is_exact_and_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
