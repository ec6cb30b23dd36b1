/* The dense engine, against plain loops. Values are small integers, so sums are exact. */
#include <complex.h>

#include "cpu/gemm/gemm.h"
#include "formats/dense.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/types.h"
#include "support/support.h"

#define WORKER_BYTES ((int64_t)6 << 20) /* The most that docs/dense.md allows. */

static const aclDataType types[] = {ACL_FLOAT, ACL_DOUBLE,    ACL_FLOAT16,
                                    ACL_BF16,  ACL_COMPLEX64, ACL_COMPLEX128};

enum layout { ROW_MAJOR, COL_MAJOR, PADDED, SPACED_BACKWARDS, ROW_TABLE, COL_TABLE, LAYOUTS };
enum addend { NO_ADDEND, IN_PLACE, SEPARATE, ROW_BIAS, COLUMN_BIAS, ADDENDS };

struct matrix {
    struct xs_operand view;
    void *storage;
    int64_t stored; /* Values, gaps included. */
};

static void *address(const struct xs_operand *x, int64_t i, int64_t j)
{
    return xs_operand_at(x, i, j, xs_size_of(x->type));
}

static double complex at(const struct xs_operand *x, int64_t i, int64_t j)
{
    const aclDataType part = part_of(x->type);
    const void *p = address(x, i, j);
    return is_complex(x->type) ? get(p, part, 0) + I * get(p, part, 1) : get(p, part, 0);
}

/* Gaps hold NaN, which spoils any sum that reads one. */
static struct matrix make_by_rows(int64_t rows, int64_t cols, aclDataType type, enum layout layout)
{
    const int64_t size = xs_size_of(type), parts = 1 + is_complex(type);
    const int64_t step = layout == SPACED_BACKWARDS ? 2 : 1;
    const int64_t pitch = cols * step + (layout == ROW_MAJOR ? 0 : 3);
    struct matrix x = {0};
    x.stored = rows && cols ? (rows - 1) * pitch + (cols - 1) * step + 1 : 0;
    x.storage = buffer(x.stored, size);
    x.view = (struct xs_operand){x.storage, NULL, NULL, pitch, step, type};
    if (!x.stored)
        return x;
    memset(x.storage, 0xFF, (size_t)(x.stored * size));
    if (layout == SPACED_BACKWARDS)
        x.view = (struct xs_operand){
            xs_at(x.storage, (x.stored - 1) * size), NULL, NULL, -pitch, -step, type};
    if (layout == ROW_TABLE) {
        void **table = buffer(rows, sizeof *table);
        for (int64_t i = 0; i < rows; i++)
            table[i] = address(&x.view, rows - 1 - i, 0);
        x.view = (struct xs_operand){NULL, table, NULL, 0, 1, type};
    }

    char values[7][8];
    const size_t part_size = (size_t)(size / parts);
    for (int v = 0; v < 7; v++) {
        union xs_scalar value;
        put(&value, part_of(type), 0, v - 3);
        memcpy(values[v], &value, part_size);
    }
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < cols * parts; j++)
            memcpy((char *)address(&x.view, i, j / parts) + j % parts * part_size,
                   values[random_between(0, 6)], part_size);
    return x;
}

static struct matrix make(int64_t rows, int64_t cols, aclDataType type, enum layout layout)
{
    if (layout != COL_MAJOR && layout != COL_TABLE)
        return make_by_rows(rows, cols, type, layout);
    struct matrix x = make_by_rows(cols, rows, type, layout == COL_MAJOR ? ROW_MAJOR : ROW_TABLE);
    x.view = xs_operand_transposed(x.view);
    return x;
}

struct product {
    struct xs_gemm_product job;
    struct matrix c;
    double complex *expected;
    void *c_before;
};

static double activated(double x, xishu_activation activation)
{
    return activation == XISHU_ACTIVATION_RELU   ? fmax(x, 0)
           : activation == XISHU_ACTIVATION_GELU ? x * erfc(-x / M_SQRT2) / 2
                                                 : x;
}

static int *integer_parts(const struct xs_operand *x, int64_t rows, int64_t cols, bool conjugate)
{
    int *parts = buffer(rows * cols * 2, sizeof *parts);
    for (int64_t i = 0; i < rows * cols; i++) {
        const double complex z = at(x, i / cols, i % cols);
        parts[2 * i] = (int)creal(z);
        parts[2 * i + 1] = (int)(conjugate ? -cimag(z) : cimag(z));
    }
    return parts;
}

static void expect(struct product *t)
{
    const struct xs_gemm_product *x = &t->job;
    const struct xs_operand columns = xs_operand_transposed(x->b);
    const int *a = integer_parts(&x->a, x->m, x->k, x->flags & XISHU_GEMM_CONJUGATE_A);
    const int *b = integer_parts(&columns, x->n, x->k, x->flags & XISHU_GEMM_CONJUGATE_B);
    const double complex alpha = x->alpha[0] + I * x->alpha[1], beta = x->beta[0] + I * x->beta[1];
    t->expected = buffer(x->m * x->n, sizeof *t->expected);
    for (int64_t i = 0; i < x->m; i++)
        for (int64_t j = 0; j < x->n; j++) {
            int real = 0, imaginary = 0;
            for (int64_t p = 0; p < x->k; p++) {
                const int *left = a + 2 * (i * x->k + p), *right = b + 2 * (j * x->k + p);
                real += left[0] * right[0] - left[1] * right[1];
                imaginary += left[0] * right[1] + left[1] * right[0];
            }
            const double complex z =
                alpha * (real + I * imaginary) + (beta != 0 ? beta * at(&x->addend, i, j) : 0);
            t->expected[i * x->n + j] = x->activation ? activated(creal(z), x->activation) : z;
        }
    t->c_before = buffer_of(t->c.storage, t->c.stored, xs_size_of(x->c.type));
}

static struct product plain(int64_t m, int64_t n, int64_t k, aclDataType type, enum layout a,
                            enum layout b, enum layout c)
{
    struct product t = {.c = make(m, n, type, c)};
    t.job = (struct xs_gemm_product){.m = m,
                                     .n = n,
                                     .k = k,
                                     .a = make(m, k, type, a).view,
                                     .b = make(k, n, type, b).view,
                                     .c = t.c.view,
                                     .addend = t.c.view,
                                     .alpha = {1},
                                     .threads = 1};
    return t;
}

static enum layout any_layout(void)
{
    return random_between(0, 2) ? (enum layout)random_between(0, LAYOUTS - 1) : ROW_MAJOR;
}

static aclDataType mixing_with(aclDataType type)
{
    const aclDataType mixed[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
    return xs_types[type].sum == ACL_FLOAT && !random_between(0, 3) ? mixed[random_between(0, 2)]
                                                                    : type;
}

/* With any layouts, scalars, addend and flags. */
static struct product any_product(int64_t m, int64_t n, int64_t k, aclDataType type)
{
    struct product t = {.c = make(m, n, mixing_with(type), any_layout())};
    struct xs_gemm_product *x = &t.job;
    const enum addend addend = (enum addend)random_between(0, ADDENDS - 1);
    *x = (struct xs_gemm_product){
        .m = m, .n = n, .k = k, .c = t.c.view, .addend = t.c.view, .threads = 1};
    x->a = make(m, k, mixing_with(type), any_layout()).view;
    x->b = make(k, n, mixing_with(type), any_layout()).view;
    if (addend == SEPARATE)
        x->addend = make(m, n, mixing_with(type), any_layout()).view;
    if (addend == ROW_BIAS || addend == COLUMN_BIAS) {
        x->addend = make(1, addend == ROW_BIAS ? n : m, mixing_with(type), ROW_MAJOR).view;
        x->addend.row_stride = addend == COLUMN_BIAS;
        x->addend.col_stride = addend == ROW_BIAS;
    }
    if (addend != IN_PLACE && t.c.stored)
        memset(t.c.storage, 0xFF, (size_t)(t.c.stored * xs_size_of(x->c.type)));

    const double scalars[] = {1, 1, -2, 0.5};
    const bool complex_scalars = is_complex(type) && random_between(0, 1);
    for (int part = 0; part <= complex_scalars; part++) {
        x->alpha[part] = scalars[random_between(0, 3)];
        x->beta[part] = addend == NO_ADDEND ? 0 : scalars[random_between(0, 3)];
    }
    x->flags =
        (unsigned)random_between(0, 3) | (random_between(0, 7) ? 0 : XISHU_GEMM_ROUND_TO_HF32);
    x->activation =
        !is_complex(type) && !random_between(0, 3) ? XISHU_ACTIVATION_RELU : XISHU_ACTIVATION_NONE;
    expect(&t);
    return t;
}

/* Runs it in scratch that ends at a guard page, compares, and puts c back. */
static void check(const struct product *t, double tolerance)
{
    const struct xs_gemm_product *x = &t->job;
    const int64_t bytes = xs_gemm_bytes(x), size = xs_size_of(x->c.type);
    if (x->threads == 1 && !x->schedule)
        assert_true(bytes <= WORKER_BYTES);
    xs_gemm_in(x, buffer(bytes, 1));

    const aclDataType part = part_of(x->c.type);
    for (int64_t i = 0; i < x->m; i++)
        for (int64_t j = 0; j < x->n; j++) {
            const double complex want = t->expected[i * x->n + j], got = at(&x->c, i, j);
            if (!(fabs(creal(got) - rounded(creal(want), part)) <= tolerance &&
                  cimag(got) == cimag(want)))
                fail_msg("%s, %s, %" PRId64 " x %" PRId64 " x %" PRId64
                         ", schedule %d, %d threads: "
                         "(%" PRId64 ", %" PRId64 ") is %g%+gi, not %g%+gi",
                         xishu_get_isa(), xs_type_name(x->a.type), x->m, x->n, x->k, x->schedule,
                         x->threads, i, j, creal(got), cimag(got), creal(want), cimag(want));
            char *element = address(&x->c, i, j);
            memcpy(element, (char *)t->c_before + (element - (char *)t->c.storage), (size_t)size);
        }
    if (t->c.stored) /* The gaps */
        assert_int_equal(memcmp(t->c.storage, t->c_before, (size_t)(t->c.stored * size)), 0);
}

static void check_each_isa(const struct product *t)
{
    FOR_EACH_ISA(isa)
        check(t, 0);
    free_buffers();
}

static void every_register_tile(void **state)
{
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (int64_t n = 0; n <= 516 / xs_size_of(xs_types[types[type]].sum); n++) {
            guard_starts(n % 3 == 1);
            struct product t = plain(n % 13 + 1, n, n % 5 + 1, types[type], 0, 0, 0);
            t.job.beta[0] = (double)(n % 2);
            expect(&t);
            check_each_isa(&t);
        }
}

static void any_layout_type_and_addend(void **state)
{
    for (int round = 0; round < 900; round++) {
        guard_starts(round % 5 == 0);
        const int64_t m = random_between(0, 3) ? random_between(0, 30) : 1;
        const int64_t n = random_between(0, 5) ? random_between(0, 70) : 1;
        const struct product t = any_product(m, n, random_between(0, 40), types[round % 6]);
        check_each_isa(&t);
    }
}

static void shapes_that_span_several_blocks(void **state)
{
    const int64_t shapes[][3] = {{131, 40, 1101}, {133, 1100, 9}, {7, 1501, 70},  {50, 9, 2100},
                                 {1, 4200, 19},   {1, 19, 4201},  {4500, 130, 2}, {1, 1, 9000},
                                 {1001, 7, 17},   {2001, 3, 101}};
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++) {
            const int64_t m = shapes[s][0], n = shapes[s][1], k = shapes[s][2];
            if (m * n > 200000 && types[type] != ACL_DOUBLE)
                continue;
            struct product t = (type + s) % 2 ? any_product(m, n, k, types[type])
                                              : plain(m, n, k, types[type], 0, 0, 0);
            if (!t.expected)
                expect(&t);
            t.job.threads = 1 + (int)s % 3;
            pretend_caches((int)(type + s / 2) % MACHINES);
            check_each_isa(&t);
        }
    pretend_caches(0);
}

static void tall_and_narrow(void **state)
{
    for (int n = 2; n <= 32; n *= 2)
        for (size_t type = 0; type < COUNT_OF(types); type++) {
            struct product t = plain(401, n, 9, types[type], PADDED, 0, PADDED);
            t.job.alpha[0] = 2;
            t.job.beta[0] = n % 3 - 1;
            expect(&t);
            check_each_isa(&t);
        }
}

static void few_rows_stream_b(void **state)
{
    /* A pitch of 1024 bytes has b packed by its first use, and c summed elsewhere. */
    for (int64_t m = 2; m <= 25; m++) {
        const aclDataType type = m % 2 ? ACL_FLOAT : ACL_DOUBLE;
        struct product t = plain(m, m % 3 ? 509 : 512, 75, type, 0, m % 3 ? PADDED : ROW_MAJOR, 0);
        t.job.beta[0] = 2;
        expect(&t);
        check_each_isa(&t);
    }
}

static void each_schedule_on_1_to_64_threads(void **state)
{
    const int64_t shapes[][3] = {
        {37, 45, 301}, {3, 1400, 49}, {1, 150, 700}, {5, 4, 17}, {9, 9, 0}};
    for (int threads = 1; threads <= 64; threads++) {
        const int64_t *shape = shapes[threads % COUNT_OF(shapes)];
        struct product t = any_product(shape[0], shape[1], shape[2], types[threads % 6]);
        t.job.threads = threads;
        FOR_EACH_ISA(isa)
            for (t.job.schedule = 0; t.job.schedule <= XISHU_SCHEDULE_STREAM_K; t.job.schedule++)
                check(&t, 0);
        free_buffers();
    }
}

static void gelu_matches_the_error_function(void **state)
{
    for (int k = 0; k < 12; k += 5)
        for (int wide = 0; wide < 2; wide++) {
            struct product t =
                plain(9, 37, k, wide ? ACL_DOUBLE : ACL_FLOAT, ROW_TABLE, 0, ROW_TABLE);
            t.job.alpha[0] = 0.09375;
            t.job.beta[0] = 1;
            t.job.activation = XISHU_ACTIVATION_GELU;
            expect(&t);
            FOR_EACH_ISA(isa)
                check(&t, wide ? 1e-14 : 2e-6);
        }
}

static xishu_dense random_matrix(int64_t rows, int64_t cols)
{
    float *values = buffer(rows * cols, sizeof *values);
    for (int64_t i = 0; i < rows * cols; i++)
        values[i] = (float)random_real();
    return xishu_row_major(values, ACL_FLOAT, rows, cols);
}

static void bits_repeat(void **state)
{
    const xishu_dense a = random_matrix(20, 1500), b = random_matrix(1500, 70);
    const xishu_dense first = random_matrix(20, 70), again = random_matrix(20, 70);
    for (int schedule = XISHU_SCHEDULE_STREAM_K; schedule >= 0; schedule--) {
        assert_ok(xishu_set_gemm_schedule(schedule));
        assert_int_equal(xishu_get_gemm_schedule(), schedule);
        assert_ok(xishu_set_num_threads(7));
        assert_ok(xishu_gemm(1, &a, &b, 0, &first));
        for (int run = 1; run < 6; run++) {
            if (schedule == XISHU_SCHEDULE_SLICED_K)
                assert_ok(xishu_set_num_threads(run));
            assert_ok(xishu_gemm(1, &a, &b, 0, &again));
            assert_memory_equal(first.data, again.data, sizeof(float) * 20 * 70);
        }
    }
}

static void special_values_follow_blas(void **state)
{
    float nans[] = {NAN, NAN, NAN, NAN}, ones[] = {1, 1, 1, 1}, out[] = {NAN, 0, 0, 0};
    const xishu_dense bad = xishu_row_major(nans, ACL_FLOAT, 2, 2),
                      good = xishu_row_major(ones, ACL_FLOAT, 2, 2),
                      c = xishu_row_major(out, ACL_FLOAT, 2, 2);
    const xishu_dense no_cols = xishu_row_major(NULL, ACL_FLOAT, 2, 0),
                      no_rows = xishu_row_major(NULL, ACL_FLOAT, 0, 2);
    FOR_EACH_ISA(isa) {
        assert_ok(xishu_gemm(1, &good, &good, 0, &c));
        assert_true(out[0] == 2);
        assert_ok(xishu_gemm(0, &bad, &bad, 3, &c));
        assert_true(out[0] == 6);
        assert_ok(xishu_gemm(INFINITY, &no_cols, &no_rows, 0.5, &c));
        assert_true(out[0] == 3);
        assert_ok(xishu_gemm(1e-60, &bad, &bad, 1, &c)); /* 0 in fp32 */
        assert_true(out[0] == 3);
        assert_ok(xishu_addmm(&good, &good, &good, NULL, NULL, &c, 0));
        assert_true(out[0] == 3);
        assert_ok(xishu_gemm(1, &bad, &good, 0, &c));
        assert_true(isnan(out[0]));
    }
}

static void halves_add_up_in_fp32(void **state)
{
    for (int bits = 0; bits < 4; bits++) {
        const aclDataType type = bits & 1 ? ACL_BF16 : ACL_FLOAT16;
        const int64_t n = bits & 2 ? 3 : 1;
        uint16_t one, out[9];
        put(&one, type, 0, 1);
        const xishu_dense a = {&one, type, n, 4096, 0, 0}, b = {&one, type, 4096, n, 0, 0};
        const xishu_dense c = xishu_row_major(out, type, n, n);
        FOR_EACH_ISA(isa) {
            assert_ok(xishu_gemm(1, &a, &b, 0, &c));
            assert_true(get(out, type, n * n - 1) == 4096);
        }
    }
}

static void scratch_does_not_grow_with_the_operands(void **state)
{
    const int64_t sizes[] = {1, 2, 33, 129, 5000, 1 << 20};
    FOR_EACH_MACHINE()
        FOR_EACH_ISA(isa)
            for (size_t i = 0; i < (size_t)6 * 6 * 6 * 6 * 4; i++) {
                const struct xs_operand view = {
                    .row_stride = 2, .col_stride = 1, .type = types[i % 6]};
                struct xs_gemm_product job = {sizes[i / 6 % 6],
                                              sizes[i / 36 % 6],
                                              sizes[i / 216 % 6],
                                              view,
                                              view,
                                              view,
                                              .addend = {.type = view.type},
                                              .alpha = {1},
                                              .beta = {1},
                                              .schedule = (xishu_schedule)(i / 1296)};
                for (job.threads = 1; job.threads <= 16; job.threads *= 16)
                    assert_true(xs_gemm_bytes(&job) <= job.threads * WORKER_BYTES);
            }
}

static double balance_of(int64_t m, int64_t n, int64_t k, int threads, xishu_schedule schedule)
{
    double balance;
    assert_ok(xishu_gemm_balance(ACL_FLOAT, m, n, k, threads, schedule, NULL, &balance));
    return balance;
}

static void the_partitioner_balances(void **state)
{
    xishu_schedule used;
    FOR_EACH_ISA(isa) {
        for (int threads = 1; threads <= 128; threads += 9)
            assert_true(balance_of(1000, 1100, 4001, threads, XISHU_SCHEDULE_STREAM_K) > 0.9);
        assert_true(balance_of(2, 2, 1 << 20, 8, XISHU_SCHEDULE_SLICED_K) == 0.125);
        assert_true(balance_of(2, 2, 1 << 20, 8, XISHU_SCHEDULE_SPLIT_K) == 1);
        assert_ok(xishu_gemm_balance(ACL_FLOAT, 64, 64, 65536, 32, 0, &used, NULL));
        assert_int_equal(used, XISHU_SCHEDULE_SPLIT_K);
        assert_ok(xishu_gemm_balance(ACL_FLOAT, 2048, 2048, 2048, 2, 0, &used, NULL));
        assert_int_equal(used, XISHU_SCHEDULE_SLICED_K);
    }
}

static void bad_arguments(void **state)
{
    const xishu_dense a = random_matrix(2, 3), b = random_matrix(3, 4), c = random_matrix(2, 4);
    const float *before = buffer_of(c.data, 8, sizeof(float));
    xishu_dense x = b;
    assert_fails(xishu_gemm(1, NULL, &b, 0, &c), XISHU_ERROR_VALUE, "xishu_gemm: a is NULL");
    assert_fails(xishu_gemm(1, &b, &b, 0, &c), XISHU_ERROR_VALUE, "a is 3 x 4, b is 3 x 4 and c");
    assert_fails(xishu_gemm(1e60, &a, &b, 0, &c), XISHU_ERROR_VALUE, "alpha: ACL_FLOAT cannot");
    assert_fails(xishu_addmm(&a, &a, &b, NULL, NULL, &c, 0), XISHU_ERROR_VALUE,
                 "addend is 2 x 3, which does not broadcast to 2 x 4");
    assert_fails(xishu_addmm(&c, &a, &b, (double[]){1, 1}, NULL, &c, 0), XISHU_ERROR_TYPE, "1+1i");
    assert_fails(xishu_addmm(NULL, &a, &b, NULL, NULL, &c, 32), XISHU_ERROR_VALUE, "unknown bits");
    assert_fails(xishu_addmm(NULL, &a, &b, NULL, NULL, &c, 12), XISHU_ERROR_VALUE, "both fp16");
    x.type = ACL_DOUBLE;
    assert_fails(xishu_gemm(1, &a, &x, 0, &c), XISHU_ERROR_TYPE, "b is ACL_DOUBLE, but c is");
    x.type = ACL_INT32;
    assert_fails(xishu_gemm(1, &a, &x, 0, &c), XISHU_ERROR_TYPE, "not floating point");
    x = xishu_row_major(NULL, ACL_FLOAT, 3, 4);
    assert_fails(xishu_gemm(1, &a, &x, 0, &c), XISHU_ERROR_VALUE, "b is NULL");
    x = xishu_row_major(c.data, ACL_FLOAT, 2, 3);
    assert_fails(xishu_gemm(1, &x, &b, 0, &c), XISHU_ERROR_VALUE, "c overlaps a");
    x = xishu_row_major(c.data, ACL_FLOAT, 1, 4);
    assert_fails(xishu_addmm(&x, &a, &b, NULL, NULL, &c, 0), XISHU_ERROR_VALUE, "overlaps addend");
    x = (xishu_dense){c.data, ACL_FLOAT, 2, 4, 0, 1};
    assert_fails(xishu_gemm(1, &a, &b, 0, &x), XISHU_ERROR_VALUE, "overlaps itself");
    assert_memory_equal(c.data, before, 8 * sizeof(float));

    assert_fails(xishu_set_gemm_schedule(4), XISHU_ERROR_VALUE, "schedule is 4");
    assert_fails(xishu_gemm_balance(ACL_FLOAT, 1, 1, 1, 0, 0, NULL, NULL), XISHU_ERROR_VALUE,
                 "threads is 0");
    assert_fails(xishu_gemm_balance(ACL_FLOAT, 1 << 30, 1 << 30, 1 << 30, 1, 0, NULL, NULL),
                 XISHU_ERROR_VALUE, "2^62");
}

static void running_out_of_memory_leaves_the_output(void **state)
{
    const xishu_dense a = random_matrix(70, 70), c = random_matrix(70, 70);
    const float *before = buffer_of(c.data, 4900, sizeof(float));
    xs_scratch_release();
    xs_fail_allocation_after(0);
    assert_fails(xishu_gemm(1, &a, &a, 1, &c), XISHU_ERROR_MEMORY, "xishu_gemm");
    assert_memory_equal(c.data, before, 4900 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_register_tile),
        TEST(any_layout_type_and_addend),
        TEST(shapes_that_span_several_blocks),
        TEST(tall_and_narrow),
        TEST(few_rows_stream_b),
        TEST(each_schedule_on_1_to_64_threads),
        TEST(gelu_matches_the_error_function),
        TEST(bits_repeat),
        TEST(special_values_follow_blas),
        TEST(halves_add_up_in_fp32),
        TEST(scratch_does_not_grow_with_the_operands),
        TEST(the_partitioner_balances),
        TEST(bad_arguments),
        TEST(running_out_of_memory_leaves_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
