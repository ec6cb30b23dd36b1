/* The arithmetic of each semiring, against plain loops. */
#include "cpu/spgemm/kernels/semiring.h"

#include "csr.h"

#define KERNELS ((const struct xs_semiring_kernels *)t->table)

enum { CUSTOM = XS_BUILT_IN_SEMIRINGS, ROWS = 4, DEPTH = 5 };

static bool is_unsigned(aclDataType type)
{
    return type == ACL_BOOL || type == ACL_UINT8 || type == ACL_UINT16 || type == ACL_UINT32 ||
           type == ACL_UINT64;
}

static void *values(int64_t count, aclDataType type)
{
    void *array = small_numbers(count, type);
    for (int64_t i = 0; is_unsigned(type) && i < count; i++)
        put(array, type, i, (double)random_between(0, type == ACL_BOOL ? 1 : 3));
    return array;
}

static double complex identity(const struct trial *t)
{
    const double above = is_integer(t->type)
                             ? ldexp(1, 8 * (int)size_of(t->type) - !is_unsigned(t->type))
                             : INFINITY;
    if (t->kind == XISHU_MIN_PLUS)
        return above - 1;
    if (t->kind >= XISHU_MAX_PLUS && t->kind <= XISHU_MAX_MIN)
        return is_unsigned(t->type) ? 0 : -above;
    return t->kind == CUSTOM ? 1 : 0;
}

/* sum + x * y, in the semiring. The custom one's product does not commute, and is swapped. */
static double complex with_term(const struct trial *t, double complex sum, double complex x,
                                double complex y)
{
    switch (t->kind) {
    case XISHU_PLUS_TIMES:
        return sum + x * y;
    case XISHU_MIN_PLUS:
        return fmin(creal(sum), creal(x + y));
    case XISHU_MAX_PLUS:
        return fmax(creal(sum), creal(x + y));
    case XISHU_MAX_TIMES:
        return fmax(creal(sum), creal(x * y));
    case XISHU_MAX_MIN:
        return fmax(creal(sum), fmin(creal(x), creal(y)));
    case XISHU_OR_AND:
        return fmax(creal(sum), x != 0 && y != 0);
    case XISHU_PLUS_PAIR:
        return sum + 1;
    default:
        return sum + 2 * y + x;
    }
}

static aclDataType custom_type;

static void custom_add(void *out, const void *x, const void *y)
{
    put_number(out, custom_type, 0, number(x, custom_type, 0) + number(y, custom_type, 0));
}

static void custom_multiply(void *out, const void *x, const void *y)
{
    put_number(out, custom_type, 0, 2 * number(x, custom_type, 0) + number(y, custom_type, 0));
}

static const struct xs_custom *ring(const struct trial *t)
{
    struct xs_custom *custom = buffer(1, sizeof *custom);
    *custom = (struct xs_custom){.add = custom_add, .multiply = custom_multiply, .swapped = true};
    custom_type = t->type;
    put_number(&custom->identity, t->type, 0, 1);
    return custom;
}

/* Random sums, and what the case says that they should become. */
struct sums {
    void *found;
    double complex *wanted;
    int64_t count;
};

static struct sums random_sums(const struct trial *t, int64_t count)
{
    const struct sums s = {values(count, t->type), buffer(count, sizeof *s.wanted), count};
    for (int64_t i = 0; i < count; i++)
        s.wanted[i] = number(s.found, t->type, i);
    return s;
}

static void expect_sums(const struct trial *t, struct sums s)
{
    for (int64_t i = 0; i < s.count; i++)
        expect(number(s.found, t->type, i), s.wanted[i]);
}

static struct xs_csr operand(const struct trial *t, int64_t rows, int64_t cols)
{
    return with_values(random_csr(rows, cols, 0.6), t->type, values);
}

static void clear(const struct trial *t)
{
    const struct sums s = random_sums(t, t->n + 1);
    for (int64_t i = 0; i < t->n; i++)
        s.wanted[i] = identity(t);
    KERNELS->clear(ring(t), s.found, t->n);
    expect_sums(t, s);
}

static void clear_at(const struct trial *t)
{
    const struct sums s = random_sums(t, t->n + 1);
    const int32_t *places = narrowed(random_indices(t->n, s.count), t->n);
    for (int64_t i = 0; i < t->n; i++)
        s.wanted[places[i]] = identity(t);
    KERNELS->clear_at(ring(t), s.found, places, t->n);
    expect_sums(t, s);
}

static void add_scaled(const struct trial *t)
{
    const struct sums s = random_sums(t, t->n);
    const void *factor = values(1, t->type), *right = values(t->n, t->type);
    for (int64_t i = 0; i < t->n; i++)
        s.wanted[i] =
            with_term(t, s.wanted[i], number(factor, t->type, 0), number(right, t->type, i));
    KERNELS->add_scaled(ring(t), s.found, factor, right, t->n);
    expect_sums(t, s);
}

static void add_terms(const struct trial *t)
{
    const struct sums s = random_sums(t, DEPTH);
    const void *left = values(DEPTH, t->type), *right = values(DEPTH, t->type);
    const int32_t *at = narrowed(random_indices(3 * t->n, DEPTH), 3 * t->n);
    struct xs_term *terms = buffer(t->n, sizeof *terms);
    for (int64_t i = 0; i < t->n; i++, at += 3) {
        terms[i] = (struct xs_term){at[0], at[1], at[2]};
        s.wanted[at[0]] = with_term(t, s.wanted[at[0]], number(left, t->type, at[1]),
                                    number(right, t->type, at[2]));
    }
    KERNELS->add_terms(ring(t), s.found, terms, t->n, left, right);
    expect_sums(t, s);
}

/* Adds the terms of (row * b)[j] to *sum, and says whether there are any. */
static bool add_column(const struct trial *t, struct xs_row row, const struct xs_csr *b, int64_t j,
                       double complex *sum)
{
    bool any = false;
    for (int64_t p = 0; p < row.count; p++)
        for (int64_t q = b->offsets[row.columns[p]]; q < b->offsets[row.columns[p] + 1]; q++)
            if (b->columns[q] == j) {
                *sum = with_term(t, *sum, number(row.values, t->type, p),
                                 number(b->values, t->type, q));
                any = true;
            }
    return any;
}

static void scatter(const struct trial *t)
{
    const struct xs_csr a = operand(t, 1, DEPTH), b = operand(t, DEPTH, t->n);
    const struct xs_row row = xs_csr_row(&a, 0);
    const struct sums s = random_sums(t, t->n);
    uint8_t *found = coin() ? buffer(t->n, 1) : NULL;
    KERNELS->scatter(ring(t), s.found, found, &row, &b);
    for (int64_t j = 0; j < t->n; j++) {
        const bool any = add_column(t, row, &b, j, &s.wanted[j]);
        if (found)
            expect(found[j], any);
    }
    expect_sums(t, s);
}

static void collect(const struct trial *t)
{
    const struct xs_csr places = random_csr(1, t->n, 0.6);
    const struct sums s = random_sums(t, t->n), out = random_sums(t, xs_csr_nnz(&places));
    for (int64_t i = 0; i < out.count; i++) {
        out.wanted[i] = s.wanted[places.columns[i]];
        s.wanted[places.columns[i]] = identity(t);
    }
    KERNELS->collect(ring(t), s.found, places.columns, out.count, out.found);
    expect_sums(t, s);
    expect_sums(t, out);
}

static void sample(const struct trial *t)
{
    const int64_t cols = t->n * t->n + 1; /* Long rows of b are searched. */
    struct xs_masked_product job = {.a = operand(t, ROWS, DEPTH),
                                    .counts = blank(ROWS, ACL_INT32),
                                    .dense_sums = blank(cols, t->type),
                                    .dense_found = blank(cols, ACL_UINT8)};
    job.b = operand(t, DEPTH, cols);
    job.mask = random_csr(ROWS, cols, 2.0 / (double)cols);
    const struct sums s = random_sums(t, xs_csr_nnz(&job.mask));
    job.sums = s.found;
    job.found = blank(s.count, ACL_UINT8);
    KERNELS->sample(&job, 1, ROWS);
    for (int64_t i = 1; i < ROWS; i++) {
        int count = 0;
        for (int64_t w = job.mask.offsets[i]; w < job.mask.offsets[i + 1]; w++) {
            s.wanted[w] = identity(t);
            const bool any =
                add_column(t, xs_csr_row(&job.a, i), &job.b, job.mask.columns[w], &s.wanted[w]);
            expect(job.found[w], any);
            count += any;
        }
        expect(job.counts[i], count);
    }
    expect_sums(t, s);
}

static void pull(const struct trial *t)
{
    const struct xs_csr a = operand(t, ROWS, t->n);
    const struct sums y = random_sums(t, ROWS);
    struct xs_pull v = {.x = values(t->n, t->type), .y = y.found, .found = buffer(ROWS, 1)};
    v.present = coin() ? values(t->n, ACL_BOOL) : NULL;
    v.mask = coin() ? values(ROWS, ACL_BOOL) : NULL;
    v.complement = coin();
    KERNELS->pull(ring(t), &a, 1, ROWS, &v);
    for (int64_t i = 1; i < ROWS; i++) {
        if (v.mask && v.mask[i] == v.complement)
            continue;
        bool any = false;
        y.wanted[i] = identity(t);
        for (int64_t p = a.offsets[i]; p < a.offsets[i + 1]; p++)
            if (!v.present || v.present[a.columns[p]]) {
                y.wanted[i] = with_term(t, y.wanted[i], number(a.values, t->type, p),
                                        number(v.x, t->type, a.columns[p]));
                any = true;
            }
        expect(v.found[i], v.present && any);
    }
    expect_sums(t, y);
}

static const struct kernel_case cases[] = {
    CASE(semiring, clear, clear),           CASE(semiring, clear_at, clear_at),
    CASE(semiring, add_scaled, add_scaled), CASE(semiring, add_terms, add_terms),
    CASE(semiring, scatter, scatter),       CASE(semiring, collect, collect),
    CASE(semiring, sample, sample),         CASE(semiring, pull, pull),
};
const struct family semiring_family = {FAMILY(semiring, cases), .most = 13, .kinds = CUSTOM + 1,
                                       .portable_only = true};
