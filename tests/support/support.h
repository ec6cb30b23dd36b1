/* What every test program shares. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "acl/acl.h"
#include "cann_ops_sparse.h"
#include "formats/indices.h"
#include "runtime/settings.h"
#include "runtime/types.h"
#include "xishu.h"

/* A test that starts from the default settings and seed, and fails if it leaks. */
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
int set_up(void **state);
int tear_down(void **state);

/* Any of the library's statuses. A failure shows the library's message. */
#define assert_ok(status) check_status((int)(status), 0, NULL, __FILE__, __LINE__)
#define assert_fails(status, expected, text)                                                       \
    check_status((int)(status), (int)(expected), text, __FILE__, __LINE__)
void check_status(int status, int expected, const char *text, const char *file, int line);

/* Runs its body under each instruction set that this processor has. */
#define FOR_EACH_ISA(isa)                                                                          \
    for (enum xs_isa isa = next_isa(0); (isa) < XS_ISA_COUNT; (isa) = next_isa((isa) + 1))
enum xs_isa next_isa(enum xs_isa from);

/* Memory that lasts until free_buffers or the end of the test. It lies against an unreadable page,
 * which sanitizers cannot match for masked accesses: at its end, or after guard_starts(true) at
 * its start. An empty buffer is NULL. */
void *buffer(int64_t count, int64_t size);
void *buffer_of(const void *from, int64_t count, int64_t size);
void guard_starts(bool starts);
void free_buffers(void);

int64_t random_between(int64_t lo, int64_t hi); /* Both included. */
double random_real(void);                       /* In [-1, 1). */

/* Element i of an array of any real or integer type. */
double get(const void *array, aclDataType type, int64_t i);
void put(void *array, aclDataType type, int64_t i, double x);
void *small_integers(int64_t count, aclDataType type);
double element(const xishu_dense *d, int64_t i, int64_t j);
void set_element(const xishu_dense *d, int64_t i, int64_t j, double x);

/* x as the type would store it. */
double rounded(double x, aclDataType type);

/* Calls `attempt` with its first allocation failing, then its second, and so on until it needs no
 * more. It must return false exactly when one failed, and leak nothing. */
void fail_each_allocation(bool (*attempt)(void *context), void *context);

#endif
