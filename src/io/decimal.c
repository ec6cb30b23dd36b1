/* Both ways multiply by a 128-bit power of ten, as in Lemire's "Number Parsing at a Gigabyte per
 * Second". The powers here are only close, so a product that is near a tie is left to strtod. */
#include "io/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

/* Enough to bring the smallest double to 17 digits. */
enum { MAX_POWER = 340 };

/* bits * 2^exponent, with the top bit set. */
struct wide {
    uint128 bits;
    int exponent;
};

/* Each is made from the last, which loses under 2^-122 of it, so all are good to 2^-113. */
static struct wide powers[2 * MAX_POWER + 1];
static pthread_once_t once = PTHREAD_ONCE_INIT;

/* `bits` is at least 2^64. */
static struct wide normalized(uint128 bits, int exponent)
{
    const int shift = __builtin_clzll((uint64_t)(bits >> 64));
    return (struct wide){bits << shift, exponent - shift};
}

static void make_powers(void)
{
    struct wide *one = &powers[MAX_POWER];
    *one = (struct wide){(uint128)1 << 127, -127};
    for (int i = 0; i < MAX_POWER; i++) {
        one[i + 1] = normalized((one[i].bits >> 4) * 10, one[i].exponent + 4);
        one[-i - 1] = normalized(one[-i].bits / 10, one[-i].exponent);
    }
}

/* x * 10^power, for x > 0. */
static struct wide scaled(uint64_t x, int power)
{
    pthread_once(&once, make_powers);
    const struct wide ten = powers[MAX_POWER + power];
    const int shift = __builtin_clzll(x);
    const uint128 top = x << shift;
    return normalized(top * (uint64_t)(ten.bits >> 64) + (top * (uint64_t)ten.bits >> 64),
                      ten.exponent + 64 - shift);
}

/* With no point in the text, the locale does not matter. */
NOINLINE double through_text(struct xs_decimal d)
{
    char text[40];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", d.digits, d.exponent);
    return strtod(text, NULL);
}

double xs_decimal_to_double(struct xs_decimal d)
{
    if (d.digits == 0)
        return 0;
    if (abs(d.exponent) > MAX_POWER)
        return through_text(d);

    const struct wide x = scaled(d.digits, d.exponent);
    const uint64_t significand = (uint64_t)(x.bits >> 75), rest = (uint64_t)(x.bits >> 11);
    const uint64_t half = (uint64_t)1 << 63, doubt = 1 << 10; /* `rest` is off by about 2^4. */
    const int biased_exponent = x.exponent + 127 + 1023;
    if (UNLIKELY(rest - (half - doubt) <= 2 * doubt || biased_exponent < 1 ||
                 biased_exponent > 2046))
        return through_text(d);

    /* The significand's leading one adds to the exponent, as does a carry from rounding. */
    const uint64_t bits = ((uint64_t)(biased_exponent - 1) << 52) + significand + (rest > half);
    double nearest;
    memcpy(&nearest, &bits, sizeof nearest);
    return nearest;
}

struct xs_decimal xs_round_to_decimal(double x, int count)
{
    int binary_exponent;
    const uint64_t significand = (uint64_t)(int64_t)(frexp(x, &binary_exponent) * 0x1p53);
    uint64_t limit = 1;
    for (int i = 0; i < count; i++)
        limit *= 10;

    /* 78913 / 2^18 is log10(2). This places the first digit rightly, or one too low. */
    const int first_digit = (binary_exponent - 1) * 78913 >> 18;
    for (int exponent = first_digit + 1 - count;; exponent++) {
        const struct wide y = scaled(significand, -exponent);
        const uint64_t halves = (uint64_t)(y.bits >> (52 - binary_exponent - y.exponent));
        if (halves / 2 < limit)
            return (struct xs_decimal){(halves + 1) / 2, exponent};
    }
}
