#include "io/numerals.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/decimal.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

xishu_status xs_bad_word(struct xs_word word, const char *what, const char *complaint)
{
    enum { SHOWN = 40 };
    char shown[SHOWN + 1] = {0};
    if (word.length == 0)
        return XS_FAIL(XISHU_ERROR_PARSE, "%s is missing", what);
    for (int i = 0; i < word.length && i < SHOWN; i++)
        shown[i] = (char)(word.text[i] >= ' ' && word.text[i] <= '~' ? word.text[i] : '?');
    return XS_FAIL(XISHU_ERROR_PARSE, "%s is '%s%s', %s", what, shown,
                   word.length > SHOWN ? "..." : "", complaint);
}

static xishu_status not_a_number(struct xs_word word, const char *what)
{
    const bool comma = word.length > 0 && memchr(word.text, ',', (size_t)word.length);
    return xs_bad_word(word, what,
                       comma
                           ? "not a number: put spaces between numbers, and a point before decimals"
                           : "not a number");
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "text is scanned as 64-bit words");

/* Any number of this many digits fits in 64 bits. */
enum { MAX_DIGITS = 19 };

/* sign * digits * 10^exponent */
struct numeral {
    bool negative;
    int count, exponent;
    const char *digits; /* From the first that is not zero. The point may lie among them. */
    uint64_t value;     /* Of the digits, if there are at most MAX_DIGITS. */
};

/* If the next eight characters are digits, appends them to *value. */
static bool take_eight_digits(const char *c, uint64_t *value)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t x;
    memcpy(&x, c, sizeof x);
    x ^= '0' * each_byte;
    if ((x | (x + (0x80 - 10) * each_byte)) & 0x80 * each_byte)
        return false;
    x = (x * 10 + (x >> 8)) & 0x00FF00FF00FF00FF;
    x = (x * 100 + (x >> 16)) & 0x0000FFFF0000FFFF;
    *value = *value * 100000000 + (uint32_t)(x * 10000 + (x >> 32));
    return true;
}

INLINE const char *scan_digits(const char *c, const char *end, struct numeral *d)
{
    if (d->count == 0) {
        while (*c == '0')
            c++;
        d->digits = c;
    }
    const char *start = c;
    uint64_t value = d->value;
    while (end - c >= 8 && take_eight_digits(c, &value))
        c += 8;
    for (; is_digit(*c); c++)
        value = value * 10 + (uint64_t)(*c - '0');
    d->value = value;
    d->count += (int)(c - start);
    return c;
}

static void copy_digits(const struct numeral *d, char *to)
{
    const char *c = d->digits;
    for (int i = 0; i < d->count; i++) {
        c += *c == '.';
        to[i] = *c++;
    }
}

/* NULL if there is none. */
static const char *scan_exponent(const char *c, int *exponent)
{
    const bool negative = *c == '-';
    c += *c == '-' || *c == '+';
    if (!is_digit(*c))
        return NULL;
    int magnitude = 0;
    for (; is_digit(*c); c++)
        magnitude = (int)xs_min(magnitude * 10 + (*c - '0'), 99999);
    *exponent += negative ? -magnitude : magnitude;
    return c;
}

INLINE bool scan_numeral(struct xs_word word, struct numeral *d)
{
    const char *c = word.text, *end = c + word.length;
    *d = (struct numeral){.negative = *c == '-'};
    c += *c == '-' || *c == '+';
    if (!is_digit(c[*c == '.']))
        return false;

    c = scan_digits(c, end, d);
    const bool point = *c == '.';
    if (point) {
        const char *fraction = c + 1;
        c = scan_digits(fraction, end, d);
        d->exponent = (int)(fraction - c);
    }
    if ((*c | 0x20) == 'e' || (*c | 0x20) == 'd')
        c = scan_exponent(c + 1, &d->exponent);
    else if (point && end - c == 4 && (*c == '+' || *c == '-')) /* Fortran drops the E past 99. */
        c = scan_exponent(c, &d->exponent);
    return c == end;
}

/* With no point left in the text, strtod reads it alike in every locale. */
NOINLINE double long_magnitude(const struct numeral *d)
{
    char text[XS_MAX_WORD + XS_NUMERAL_BYTES];
    copy_digits(d, text);
    snprintf(text + d->count, XS_NUMERAL_BYTES, "e%d", d->exponent);
    return strtod(text, NULL);
}

static double to_double(const struct numeral *d)
{
    const double magnitude = d->count <= MAX_DIGITS
                                 ? xs_decimal_to_double((struct xs_decimal){d->value, d->exponent})
                                 : long_magnitude(d);
    return copysign(magnitude, -(int)d->negative); /* Signs are too random for a branch. */
}

static bool scan_special(struct xs_word word, double *out)
{
    static const struct {
        const char *name;
        double value;
    } specials[] = {{"inf", INFINITY}, {"infinity", INFINITY}, {"nan", NAN}, {"nan(ind)", NAN}};
    const int sign = *word.text == '-' || *word.text == '+';
    const size_t length = (size_t)(word.length - sign);
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (strlen(specials[i].name) == length &&
            strncasecmp(word.text + sign, specials[i].name, length) == 0) {
            *out = *word.text == '-' ? -specials[i].value : specials[i].value;
            return true;
        }
    return false;
}

xishu_status xs_parse_real(struct xs_word word, const char *what, double *out)
{
    struct numeral d;
    if (!scan_numeral(word, &d))
        return scan_special(word, out) ? XISHU_OK : not_a_number(word, what);
    *out = to_double(&d);
    return isinf(*out) ? xs_bad_word(word, what, "too large for a double") : XISHU_OK;
}

xishu_status xs_parse_integer(struct xs_word word, const char *what, long double *out)
{
    struct numeral d;
    if (!scan_numeral(word, &d))
        return not_a_number(word, what);
    char digits[XS_MAX_WORD];
    copy_digits(&d, digits);
    for (; d.count > 0 && d.exponent < 0 && digits[d.count - 1] == '0'; d.count--)
        d.exponent++;
    if (d.count > 0 && d.exponent < 0)
        return xs_bad_word(word, what, "not a whole number");

    uint64_t x = 0;
    for (int i = 0; d.count > 0 && i < d.count + d.exponent; i++)
        if (__builtin_mul_overflow(x, 10, &x) ||
            __builtin_add_overflow(x, i < d.count ? digits[i] - '0' : 0, &x))
            return xs_bad_word(word, what, "too large for 64 bits");
    *out = d.negative && x ? -(long double)x : (long double)x;
    return XISHU_OK;
}

xishu_status xs_parse_index(struct xs_word word, const char *what, int64_t lo, int64_t hi,
                            int64_t *out)
{
    int64_t x = 0;
    int digits = 0;
    for (; digits < 18 && is_digit(word.text[digits]); digits++)
        x = x * 10 + (word.text[digits] - '0');
    if (UNLIKELY(digits == 0 || digits < word.length)) {
        long double whole = 0;
        XS_TRY(xs_parse_integer(word, what, &whole));
        x = whole < 0 ? -1 : whole > 0x1p62L ? INT64_MAX : (int64_t)whole;
    }
    if (LIKELY(x >= lo && x <= hi)) {
        *out = x;
        return XISHU_OK;
    }
    char range[96];
    snprintf(range, sizeof range, "outside %" PRId64 " to %" PRId64 "%s", lo, hi,
             x == 0 && lo == 1 ? " (indices count from 1)" : "");
    return xs_bad_word(word, what, range);
}

char *xs_print_count(char *to, uint64_t x)
{
    char text[MAX_DIGITS + 1], *const end = text + sizeof text, *first = end;
    for (; x >= 100; x /= 100) { /* In pairs, which halves the chain of divisions. */
        const unsigned pair = x % 100;
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    }
    *--first = (char)('0' + x % 10);
    if (x >= 10)
        *--first = (char)('0' + x / 10);
    return mempcpy(to, first, (size_t)(end - first));
}

char *xs_print_integer(char *to, long double x)
{
    if (x < 0)
        *to++ = '-';
    return xs_print_count(to, (uint64_t)fabsl(x));
}

/* `whole` digits come before the point; if it is negative, that many zeros follow the point. */
static char *print_with_point(char *to, const char *digits, int count, int whole)
{
    if (whole <= 0)
        return mempcpy(mempcpy(to, "0.000", (size_t)(2 - whole)), digits, (size_t)count);
    to = mempcpy(to, digits, (size_t)whole);
    if (count == whole)
        return to;
    *to++ = '.';
    return mempcpy(to, digits + whole, (size_t)(count - whole));
}

/* Laid out as by printf's %.*g. */
static char *print_decimal(char *to, struct xs_decimal d, int precision)
{
    char digits[XS_NUMERAL_BYTES];
    int count = (int)(xs_print_count(digits, d.digits) - digits);
    const int power = count + d.exponent - 1;
    const bool plain = power >= -4 && power < precision;
    const int whole = plain ? power + 1 : 1;
    while (count > whole && digits[count - 1] == '0')
        count--;
    to = print_with_point(to, digits, count, whole);
    if (plain)
        return to;
    *to++ = 'e';
    *to++ = power < 0 ? '-' : '+';
    if (abs(power) < 10)
        *to++ = '0';
    return xs_print_count(to, (uint64_t)abs(power));
}

char *xs_print_real(char *to, double x)
{
    *to = '-';
    to += signbit(x) != 0;
    x = fabs(x);
    if (!isfinite(x))
        return mempcpy(to, isnan(x) ? "nan" : "inf", 3);
    if (x < 1e15 && x == (double)(int64_t)x)
        return xs_print_count(to, (uint64_t)x);

    for (int precision = 15;; precision++) {
        const struct xs_decimal d = xs_round_to_decimal(x, precision);
        if (precision == 17 || xs_decimal_to_double(d) == x)
            return print_decimal(to, d, precision);
    }
}
