#include "io/numerals.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/compiler.h"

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

/* sign * digits * 10^exponent. With no decimal point left in it, strtod reads it alike in every
 * locale. */
struct decimal {
    bool negative;
    int count, exponent;
    uint64_t leading; /* The digits as a number, if there are at most 19. */
    char digits[XS_MAX_WORD + 16];
};

static const char *scan_digits(const char *c, struct decimal *d)
{
    for (; is_digit(*c); c++)
        if (d->count > 0 || *c != '0') {
            d->digits[d->count++] = *c;
            d->leading = d->leading * 10 + (uint64_t)(*c - '0');
        }
    return c;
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

static bool scan_decimal(struct xs_word word, struct decimal *d)
{
    const char *c = word.text, *end = c + word.length;
    d->negative = *c == '-';
    d->count = d->exponent = 0;
    d->leading = 0;
    c += *c == '-' || *c == '+';
    if (!is_digit(c[*c == '.']))
        return false;

    c = scan_digits(c, d);
    const bool point = *c == '.';
    if (point) {
        const char *fraction = c + 1;
        c = scan_digits(fraction, d);
        d->exponent = (int)(fraction - c);
    }
    if ((*c | 0x20) == 'e' || (*c | 0x20) == 'd')
        c = scan_exponent(c + 1, &d->exponent);
    else if (point && end - c == 4 && (*c == '+' || *c == '-')) /* Fortran drops the E past 99. */
        c = scan_exponent(c, &d->exponent);
    return c == end;
}

static double to_double(struct decimal *d)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double x = 0;
    if (d->count <= 19 && d->leading <= (uint64_t)1 << 53 && abs(d->exponent) <= 22) {
        /* Both operands are exact, so the one rounding is the right one. */
        x = d->exponent < 0 ? (double)d->leading / powers[-d->exponent]
                            : (double)d->leading * powers[d->exponent];
    } else if (d->count > 0) {
        d->digits[d->count] = 'e';
        *xs_print_integer(d->digits + d->count + 1, d->exponent) = '\0';
        x = strtod(d->digits, NULL);
    }
    return d->negative ? -x : x;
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
    struct decimal d;
    if (!scan_decimal(word, &d))
        return scan_special(word, out) ? XISHU_OK : not_a_number(word, what);
    *out = to_double(&d);
    return isinf(*out) ? xs_bad_word(word, what, "too large for a double") : XISHU_OK;
}

xishu_status xs_parse_integer(struct xs_word word, const char *what, long double *out)
{
    struct decimal d;
    if (!scan_decimal(word, &d))
        return not_a_number(word, what);
    for (; d.count > 0 && d.exponent < 0 && d.digits[d.count - 1] == '0'; d.count--)
        d.exponent++;
    if (d.count > 0 && d.exponent < 0)
        return xs_bad_word(word, what, "not a whole number");

    uint64_t x = 0;
    for (int i = 0; d.count > 0 && i < d.count + d.exponent; i++)
        if (__builtin_mul_overflow(x, 10, &x) ||
            __builtin_add_overflow(x, i < d.count ? d.digits[i] - '0' : 0, &x))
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

char *xs_print_integer(char *to, long double x)
{
    char reversed[20];
    int count = 0;
    if (x < 0)
        *to++ = '-';
    uint64_t rest = (uint64_t)fabsl(x);
    do {
        reversed[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    while (count > 0)
        *to++ = reversed[--count];
    return to;
}

/* Copies printf's text with a point in place of the locale's, which may be several bytes. */
static char *copy_with_point(char *to, const char *text)
{
    bool point = false;
    for (; *text; text++)
        if (is_digit(*text) || strchr("+-einfa", *text)) {
            *to++ = *text;
        } else if (!point) {
            *to++ = '.';
            point = true;
        }
    return to;
}

char *xs_print_real(char *to, double x)
{
    if (fabs(x) < 1e15 && x == (double)(int64_t)x && !(x == 0 && signbit(x)))
        return xs_print_integer(to, x);

    char text[2 * XS_NUMERAL_BYTES];
    for (int digits = 15;; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, x);
        if (digits == 17 || !isfinite(x) || strtod(text, NULL) == x)
            return copy_with_point(to, text);
    }
}
