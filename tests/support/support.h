/* What every test program shares. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "acl/acl.h"
#include "buffers.h"
#include "cann_ops_sparse.h"
#include "inside.h"
#include "values.h"
#include "xishu.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { CACHE_LINE = 64 };

static inline int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t round_up(int64_t x, int64_t step)
{
    return (x + step - 1) / step * step;
}

/* base + bytes. An empty buffer is NULL, to which C forbids adding even 0. */
static inline void *offset_by(const void *base, int64_t bytes)
{
    return bytes ? (char *)base + bytes : (void *)base;
}

/* A test that starts from the default settings and seed, and fails if it leaks. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
int set_up(void **state);
int tear_down(void **state);

/* Any of the library's statuses. A failure shows the library's message. */
#define assert_ok(status) check_status((int)(status), 0, NULL, __FILE__, __LINE__)
#define assert_fails(status, expected, text)                                                       \
    check_status((int)(status), (int)(expected), text, __FILE__, __LINE__)
void check_status(int status, int expected, const char *text, const char *file, int line);

void seed_random(uint64_t seed);
int64_t random_between(int64_t lo, int64_t hi); /* Both included. */
double random_real(void);                       /* In [-1, 1). */
void *small_integers(int64_t count, aclDataType type);

/* Calls `attempt` with its first allocation failing, then its second, and so on until it needs no
 * more. It must return false exactly when one failed, and leak nothing. */
void fail_each_allocation(bool (*attempt)(void *context), void *context);

#endif
