/* Every entry of every table of kernels, alone. harness.h says how to write a case.
 *
 * EACH_FAMILY comes from the build, so a new family does not link until it has cases. */
#include "harness.h"

#include "kernel_families.h"

#define DECLARE(name) extern const struct family name##_family;
EACH_FAMILY(DECLARE)

static void check(void **family)
{
    check_family(*family);
}

static int finish(void **state)
{
    report_unfinished_trial();
    return tear_down(state);
}

int main(void)
{
#define FAMILY_TEST(name) {#name, check, set_up, finish, (void *)&name##_family},
    const struct CMUnitTest tests[] = {EACH_FAMILY(FAMILY_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
