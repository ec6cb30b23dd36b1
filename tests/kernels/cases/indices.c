/* Scans of index arrays. */
#include "kernels/harness.h"

#define KERNELS ((const struct xs_indices_kernels *)t->table)

static void all_below(const struct trial *t)
{
    int64_t *x = random_indices(t->n, 50);
    observe_count(KERNELS->all_below(stored(x, t->n), t->n, 50));
    if (t->n > 0)
        x[coin() ? t->n - 1 : random_between(0, t->n - 1)] = coin() ? 50 : -1;
    expect(KERNELS->all_below(stored(x, t->n), t->n, 50), t->n == 0);
}

static void all_rising(const struct trial *t)
{
    int64_t *x = random_indices(t->n + 1, 3);
    for (int64_t i = 0; i < t->n; i++)
        x[i + 1] += x[i];
    expect(KERNELS->all_rising(stored(x, t->n + 1), t->n), true);
    if (t->n > 0)
        x[coin() ? t->n : random_between(1, t->n)] = -1;
    expect(KERNELS->all_rising(stored(x, t->n + 1), t->n), t->n == 0);
}

static void narrow(const struct trial *t)
{
    int32_t *out = blank(t->n, ACL_INT32);
    KERNELS->narrow(stored(random_indices(t->n, 1 << 30), t->n), t->n, 7, out);
    observe(out, ACL_INT32, t->n);
}

static void count_steps(const struct trial *t)
{
    const struct xs_indices minor = stored(random_indices(t->n + 1, 3), t->n + 1);
    struct xs_indices major = minor;
    major.data =
        coin() ? index_array(random_indices(t->n + 1, 2), t->n + 1, minor.wide, minor.base) : NULL;
    const struct xs_steps steps = KERNELS->count_steps(major, minor, t->n);
    observe_count(steps.falls);
    observe_count(steps.repeats);
}

static const struct kernel_case cases[] = {
    CASE(indices, all_below, all_below),
    CASE(indices, all_rising, all_rising),
    CASE(indices, narrow, narrow),
    CASE(indices, count_steps, count_steps),
};
const struct family indices_family = {FAMILY(indices, cases), .most = 300};
