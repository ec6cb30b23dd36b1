/* Value types and indices, written apart from the library's own so that they can check them. */
#ifndef TESTS_VALUES_H
#define TESTS_VALUES_H

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#include "xishu.h"

/* One value of any type. */
union scalar {
    float f32;
    double f64;
    int32_t i32;
    int64_t i64;
    float c64[2];
    double c128[2];
};

int64_t size_of(aclDataType type);
const char *type_name(aclDataType type);
bool is_integer(aclDataType type);
bool is_complex(aclDataType type);
aclDataType sum_type(aclDataType type);    /* What products are added up in, and scaled by. */
aclDataType result_type(aclDataType type); /* What they are stored as. */
aclDataType part_of(aclDataType type);     /* That of a complex number's parts, or else itself. */

/* Element i of an array of any real or integer type. */
double get(const void *array, aclDataType type, int64_t i);
void put(void *array, aclDataType type, int64_t i, double x);
double element(const xishu_dense *d, int64_t i, int64_t j);
void set_element(const xishu_dense *d, int64_t i, int64_t j, double x);

/* `get` and `put` for complex types too. */
double complex number(const void *array, aclDataType type, int64_t i);
void put_number(void *array, aclDataType type, int64_t i, double complex x);

/* x as the type would store it. */
double rounded(double x, aclDataType type);

/* Indices are int64 if wide, and else int32. */
int64_t index_size(bool wide);
int64_t get_index(const void *array, bool wide, int64_t i);
void set_index(void *array, bool wide, int64_t i, int64_t index);

#endif
