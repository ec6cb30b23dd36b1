/* One value of any type, for the paths where generality matters more than speed. */
#ifndef XS_FORMATS_NUMBER_H
#define XS_FORMATS_NUMBER_H

#include "runtime/types.h"

/* Wide enough to hold every value of every type exactly. */
struct xs_number {
    long double real;
    double imaginary;
};

struct xs_number xs_load_number(const void *from, aclDataType type);

/* Rounds floating point to nearest. Fails, naming the value, if the type cannot hold it. */
xishu_status xs_store_number(struct xs_number x, void *to, aclDataType type);

/* The same for an argument such as alpha, which the message names. */
xishu_status xs_convert_scalar(double x, aclDataType type, const char *name, union xs_scalar *out);

/* alpha 1 and beta 0, for operands of this type. */
struct xs_scaling xs_no_scaling(aclDataType value_type);

/* A sum of duplicates, which starts as zeros. One of integers is exact. */
struct xs_total {
    struct xs_number sum;
    long double rounded_away;
};

void xs_add_to_total(struct xs_total *total, const void *value, aclDataType type);
xishu_status xs_store_total(struct xs_total total, void *to, aclDataType type);

#endif
