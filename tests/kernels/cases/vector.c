/* Between a sparse vector and a dense one, against plain loops. */
#include "cpu/vector/kernels/sparse_vector.h"
#include "kernels/harness.h"

#define KERNELS ((const struct xs_sparse_vector_kernels *)t->table)

enum { SIZE = 9 };

static struct xs_vector_run random_run(const struct trial *t)
{
    const struct xs_indices indices = stored(random_indices(t->n, SIZE), t->n);
    return (struct xs_vector_run){indices, small_numbers(t->n, t->type), t->n};
}

static bool has_index(struct xs_vector_run x, int64_t i)
{
    for (int64_t p = 0; p < x.count; p++)
        if (xs_index(x.indices, p) == i)
            return true;
    return false;
}

static void widen(const struct trial *t)
{
    const struct xs_vector_run x = random_run(t);
    union xs_scalar *beta = buffer(1, sizeof *beta);
    put_number(beta, t->sum, 0, coin() ? 0 : -3 + I);
    const double complex factor = number(beta, t->sum, 0);
    const void *y = factor == 0 ? blank(SIZE, t->type) : small_numbers(SIZE, t->type),
               *before = small_numbers(SIZE, t->sum);
    void *sums = buffer_of(before, SIZE, size_of(t->sum));
    KERNELS->widen(x, beta, y, sums);
    for (int64_t i = 0; i < SIZE; i++)
        expect(number(sums, t->sum, i), !has_index(x, i) ? number(before, t->sum, i)
                                        : factor == 0    ? 0
                                                         : factor * number(y, t->type, i));
}

static void add(const struct trial *t)
{
    const struct xs_vector_run x = random_run(t);
    union xs_scalar *alpha = buffer(1, sizeof *alpha);
    void *sums = small_numbers(SIZE, t->sum);
    double complex wanted[SIZE];
    put_number(alpha, t->sum, 0, 2 - I);
    for (int64_t i = 0; i < SIZE; i++)
        wanted[i] = number(sums, t->sum, i);
    for (int64_t p = 0; p < t->n; p++)
        wanted[xs_index(x.indices, p)] += number(alpha, t->sum, 0) * number(x.values, t->type, p);
    KERNELS->add(x, alpha, sums);
    for (int64_t i = 0; i < SIZE; i++)
        expect(number(sums, t->sum, i), wanted[i]);
}

static void narrow(const struct trial *t)
{
    const struct xs_vector_run x = random_run(t);
    const void *sums = small_numbers(SIZE, t->sum);
    void *y = buffer(SIZE, size_of(t->type));
    KERNELS->narrow(x, sums, y);
    for (int64_t i = 0; i < SIZE; i++)
        expect(number(y, t->type, i), has_index(x, i) ? number(sums, t->sum, i) : 0);
}

static void dot(const struct trial *t)
{
    const struct xs_vector_run x = random_run(t);
    const bool conjugate = coin();
    const void *y = small_numbers(SIZE, t->type);
    void *total = blank(1, t->sum);
    double complex wanted = 0;
    for (int64_t p = 0; p < t->n; p++) {
        const double complex value = number(x.values, t->type, p);
        wanted += (conjugate ? conj(value) : value) * number(y, t->type, xs_index(x.indices, p));
    }
    KERNELS->dot(x, conjugate, y, total);
    expect(number(total, t->sum, 0), wanted);
}

static const struct kernel_case cases[] = {
    CASE(sparse_vector, widen, widen),
    CASE(sparse_vector, add, add),
    CASE(sparse_vector, narrow, narrow),
    CASE(sparse_vector, dot, dot),
};
const struct family sparse_vector_family = {FAMILY(sparse_vector, cases), .most = 17,
                                            .portable_only = true};
