/* Between doubles and decimal digits, several times faster than strtod and printf. */
#ifndef XS_IO_DECIMAL_H
#define XS_IO_DECIMAL_H

#include "runtime/compiler.h"

/* digits * 10^exponent */
struct xs_decimal {
    uint64_t digits;
    int exponent;
};

/* The nearest double, with ties to even; infinity if it is too large. */
double xs_decimal_to_double(struct xs_decimal d);

/* A positive, finite x, rounded to `count` digits, at most 17. */
struct xs_decimal xs_round_to_decimal(double x, int count);

#endif
