#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "cli.h"

enum { WIDTH, OUTPUT, TYPE, CHECK, EXPLAIN, DEVICE };
enum { DEFAULT_WIDTH = 128, MAX_RUNS = 101 };

static const char *const type_words[] = {"fp32", "fp64", "fp16", "bf16", "int8"};

static const struct precision {
    aclDataType values, result;
    double sum_epsilon, result_epsilon; /* Relative error of one addition, and of storing. */
    double smallest, largest;           /* Of a result. */
} precisions[] = {
    {ACL_FLOAT, ACL_FLOAT, FLT_EPSILON, 0, FLT_MIN, FLT_MAX},
    {ACL_DOUBLE, ACL_DOUBLE, DBL_EPSILON, 0, DBL_MIN, DBL_MAX},
    {ACL_FLOAT16, ACL_FLOAT16, FLT_EPSILON, 0x1p-11, 0x1p-24, 65504},
    {ACL_BF16, ACL_BF16, FLT_EPSILON, 0x1p-8, FLT_MIN, FLT_MAX},
    {ACL_INT8, ACL_INT32, 0, 0, 0, INT32_MAX},
};

/* The same numbers on every run: uniform in [-1, 1), or over all of int8. */
static xishu_dense random_dense(int64_t rows, int64_t cols, aclDataType type)
{
    float *values = allocate(rows, cols, sizeof *values, "B");
    uint64_t state = 1;
    for (int64_t i = 0; i < rows * cols; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const float x = (float)(state >> 40) * 0x1p-23F - 1;
        values[i] = type == ACL_INT8 ? floorf(128 * x) : x;
    }
    const xishu_dense drawn = xishu_row_major(values, ACL_FLOAT, rows, cols);
    if (type == ACL_FLOAT)
        return drawn;
    const xishu_dense b = converted(&drawn, type, "B");
    aclrtFreeHost(values);
    return b;
}

static xishu_dense read_dense(const char *path, aclDataType type, const char *a_path,
                              int64_t a_cols)
{
    xishu_matrix *matrix = read_matrix(path, type, NULL);
    const int64_t rows = xishu_matrix_rows(matrix), cols = xishu_matrix_cols(matrix);
    if (rows != a_cols)
        fail(EXIT_FAILURE, "%s has %" PRId64 " rows, but %s has %" PRId64 " columns", path, rows,
             a_path, a_cols);
    const xishu_dense b =
        xishu_row_major(allocate(rows, cols, aclDataTypeSize(type), "B"), type, rows, cols);
    check(xishu_matrix_to_dense(matrix, &b));
    xishu_matrix_free(matrix);
    return b;
}

static double time_product(const xishu_matrix *a, const xishu_dense *b, const xishu_dense *c,
                           struct device_product *sent)
{
    const double start = seconds_now();
    if (sent)
        run_on_device(sent);
    else
        check(xishu_spmm(1, a, b, 0, c));
    return seconds_now() - start;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `device` is NULL for the CPU. */
static void report_speed(FILE *report, const xishu_matrix *a, const xishu_dense *b,
                         const xishu_dense *c, const xishu_device_info *device)
{
    struct device_product *sent = device ? send_product(a, b, c) : NULL;
    const double first = time_product(a, b, c, sent), deadline = seconds_now() + 0.25;
    double times[MAX_RUNS];
    int runs = 0;
    do
        times[runs++] = time_product(a, b, c, sent);
    while (runs < MAX_RUNS && seconds_now() < deadline);
    qsort(times, (size_t)runs, sizeof *times, compare);

    const double median = times[runs / 2],
                 operations = 2 * (double)xishu_matrix_nnz(a) * (double)b->cols;
    fprintf(report,
            "time             %.4g ms (median of %d; the first, which plans, took %.4g ms)\n",
            1e3 * median, runs, 1e3 * first);
    fprintf(report, "speed            %.2f GFLOP/s\n", median > 0 ? operations / median / 1e9 : 0);
    if (device) {
        fprintf(report, "device           %s, %s\n", device->name, device->model);
        receive_product(sent, c);
        return;
    }
    fprintf(report, "instruction set  %s\nthreads          %d\n", xishu_get_isa(),
            xishu_get_num_threads());
}

/* Each element must be within the bound that rounding allows for its number and size of terms. */
static void compare_with_plain_loop(FILE *report, const xishu_matrix *a, const xishu_dense *b,
                                    const xishu_dense *c, const struct precision *precision)
{
    const int64_t nnz = xishu_matrix_nnz(a), n = c->cols;
    const xishu_dense stored =
        xishu_row_major(xishu_matrix_values(a), xishu_matrix_type(a), 1, nnz);
    double *values = converted(&stored, ACL_DOUBLE, "A in fp64").data;
    double *dense = converted(b, ACL_DOUBLE, "B in fp64").data,
           *got = converted(c, ACL_DOUBLE, "C in fp64").data;
    double *want = allocate(c->rows, n, sizeof *want, "C in fp64"),
           *size = allocate(c->rows, n, sizeof *size, "C in fp64");
    double *terms = allocate(c->rows, 1, sizeof *terms, "the row lengths"), worst = 0;
    const struct coords coords = coords_of(a);

    start_progress("checking", "C");
    for (int64_t p = 0; p < nnz; p++) {
        terms[coords.row[p]]++;
        for (int64_t j = 0; j < n; j++) {
            const double term = values[p] * dense[coords.col[p] * n + j];
            want[coords.row[p] * n + j] += term;
            size[coords.row[p] * n + j] += fabs(term);
        }
        if (p % 4096 == 0)
            show_progress((double)p / (double)nnz);
    }
    end_progress();

    for (int64_t e = 0; e < c->rows * n; e++) {
        if (got[e] == want[e] || (isnan(got[e]) && isnan(want[e])))
            continue;
        const double error = fabs(got[e] - want[e]);
        const double bound = (terms[e / n] + 1) * precision->sum_epsilon * size[e] +
                             precision->result_epsilon * fabs(want[e]) + precision->smallest;
        if (!(error <= bound) || isinf(error))
            fail(EXIT_FAILURE,
                 "check failed: C(%" PRId64 ", %" PRId64
                 ") is %.9g, but the fp64 loop gives %.9g%s",
                 e / n + 1, e % n + 1, got[e], want[e],
                 size[e] > precision->largest ? ", which overflows this --type" : "");
        worst = fmax(worst, error / size[e]);
    }
    fprintf(report, "check            ok (largest error: %.2g of its terms' total size)\n", worst);

    void *const blocks[] = {values, dense, got, want, size, terms};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        aclrtFreeHost(blocks[i]);
    free_coords(coords);
}

static void spmm(const struct arguments *args)
{
    const char *const *options = args->options;
    const int kind =
        options[TYPE] ? parse_choice(options[TYPE], "--type", type_words, COUNT_OF(type_words)) : 0;
    const struct precision *precision = &precisions[kind];
    const int64_t width =
        options[WIDTH] ? parse_count(options[WIDTH], "-n", 1, INT32_MAX) : DEFAULT_WIDTH;
    const char *output = options[OUTPUT] ? checked_output(options[OUTPUT]) : NULL;
    FILE *report = report_stream(output);
    xishu_device_info device;
    if (options[DEVICE])
        check(xishu_set_device(options[DEVICE]));
    check(xishu_get_device(&device));
    const bool on_cpu = strcmp(device.name, "cpu") == 0;
    if (options[EXPLAIN] && !on_cpu)
        fail(EXIT_USAGE, "--explain describes the CPU's strategies, but the device is %s",
             device.name);

    xishu_matrix *a = read_matrix(args->files[0], precision->values, NULL);
    const int64_t m = xishu_matrix_rows(a), k = xishu_matrix_cols(a);
    const bool given = args->file_count == 2;
    const xishu_dense b = given ? read_dense(args->files[1], precision->values, args->files[0], k)
                                : random_dense(k, width, precision->values);
    if (options[WIDTH] && b.cols != width)
        fail(EXIT_USAGE, "-n is %" PRId64 ", but %s has %" PRId64 " columns", width, args->files[1],
             b.cols);
    const xishu_dense c = xishu_row_major(
        allocate(m, b.cols, aclDataTypeSize(precision->result), "C"), precision->result, m, b.cols);

    fprintf(report, "A                %" PRId64 " x %" PRId64 ", %" PRId64 " entries, %s\n", m, k,
            xishu_matrix_nnz(a), type_words[kind]);
    fprintf(report, "B                %" PRId64 " x %" PRId64 "%s\n", k, b.cols,
            given ? "" : ", random");
    report_speed(report, a, &b, &c, on_cpu ? NULL : &device);
    if (options[EXPLAIN]) {
        char text[XISHU_EXPLANATION_SIZE];
        check(xishu_spmm_explain(a, &b, &c, text, sizeof text));
        fputs(text, report);
    }
    if (options[CHECK])
        compare_with_plain_loop(report, a, &b, &c, precision);
    fflush(report);
    if (output)
        write_dense(output, &c);
    aclrtFreeHost(b.data);
    aclrtFreeHost(c.data);
    xishu_matrix_free(a);
}

const struct command spmm_command = {
    .name = "spmm",
    .files = "A [B]",
    .summary = "Multiply sparse A by dense B, or by a random one, and time it",
    .min_files = 1,
    .max_files = 2,
    .options =
        {
            [WIDTH] = {"width", 'n', "WIDTH", "columns of the random B (default: 128)"},
            [OUTPUT] = {"output", 'o', "C.mtx", "write the product"},
            [TYPE] = {"type", 't', "TYPE", "fp32 (default), fp64, fp16, bf16 or int8"},
            [CHECK] = {"check", 0, NULL, "compare with a plain fp64 loop"},
            [EXPLAIN] = {"explain", 0, NULL, "say which strategy was chosen, and why"},
            [DEVICE] = {"device", 'd', "NAME", "cpu, opencl or opencl:N (default: XISHU_DEVICE)"},
        },
    .run = spmm,
};
