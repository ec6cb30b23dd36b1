#include <math.h>
#include <stdlib.h>

#include "cli.h"

enum {
    SEMIRING,
    MASK,
    COMPLEMENT,
    TOP_K,
    THRESHOLD,
    SMALLEST,
    TRANSPOSE_A,
    TRANSPOSE_B,
    TYPE,
    OUTPUT
};

static const char *const type_words[] = {"fp32",  "fp64",      "int32",
                                         "int64", "complex64", "complex128"};
static const aclDataType types[] = {ACL_FLOAT, ACL_DOUBLE,    ACL_INT32,
                                    ACL_INT64, ACL_COMPLEX64, ACL_COMPLEX128};

static xishu_spgemm_options parse_options(const char *const *options)
{
    xishu_spgemm_options parsed = {
        .top_k = options[TOP_K] ? parse_count(options[TOP_K], "--top-k", 1, INT64_MAX) : 0,
        .flags = (options[COMPLEMENT] ? XISHU_COMPLEMENT_MASK : 0) |
                 (options[SMALLEST] ? XISHU_KEEP_SMALLEST : 0)};
    if (options[SEMIRING] &&
        xishu_semiring_from_name(options[SEMIRING], &parsed.semiring) != XISHU_OK)
        fail(EXIT_USAGE, "%s", xishu_last_error());
    if (options[COMPLEMENT] && !options[MASK])
        fail(EXIT_USAGE, "--complement needs --mask");
    if (options[SMALLEST] && !options[TOP_K] && !options[THRESHOLD])
        fail(EXIT_USAGE, "--smallest needs --top-k or --threshold");
    if (options[THRESHOLD]) {
        char *end;
        parsed.threshold = strtod(options[THRESHOLD], &end);
        parsed.flags |= XISHU_APPLY_THRESHOLD;
        if (*end || end == options[THRESHOLD] || isnan(parsed.threshold))
            fail(EXIT_USAGE, "--threshold is '%s'; it must be a number", options[THRESHOLD]);
    }
    return parsed;
}

/* Of the three types that files have, the one that holds both. */
static aclDataType common_type(aclDataType x, aclDataType y)
{
    if (x == ACL_COMPLEX128 || y == ACL_COMPLEX128)
        return ACL_COMPLEX128;
    return x == y ? x : ACL_DOUBLE;
}

/* Frees the matrix as it was read. */
static xishu_matrix *operand_of(xishu_matrix *matrix, aclDataType type, bool transpose)
{
    xishu_matrix *next;
    if (xishu_matrix_type(matrix) != type) {
        check(xishu_matrix_with_type(matrix, type, &next));
        xishu_matrix_free(matrix);
        matrix = next;
    }
    if (!transpose)
        return matrix;
    check(xishu_matrix_transpose(matrix, &next));
    xishu_matrix_free(matrix);
    return next;
}

static xishu_matrix *read_mask(const char *name)
{
    xishu_banner banner;
    xishu_matrix *matrix = read_matrix(name, ACL_DT_UNDEFINED, &banner);
    return as_pattern(matrix, banner.layout);
}

static void describe(FILE *report, const char *name, const xishu_matrix *matrix)
{
    fprintf(report, "%-16s %" PRId64 " x %" PRId64 ", %" PRId64 " entries\n", name,
            xishu_matrix_rows(matrix), xishu_matrix_cols(matrix), xishu_matrix_nnz(matrix));
}

static void spgemm(const struct arguments *args)
{
    const char *const *options = args->options;
    xishu_spgemm_options product = parse_options(options);
    aclDataType type = ACL_DT_UNDEFINED;
    if (options[TYPE])
        type = types[parse_choice(options[TYPE], "--type", type_words, COUNT_OF(type_words))];
    const char *output = options[OUTPUT] ? checked_output(options[OUTPUT]) : NULL;
    FILE *report = report_stream(output);

    xishu_matrix *a = read_matrix(args->files[0], type, NULL);
    xishu_matrix *b = read_matrix(args->files[1], type, NULL);
    xishu_matrix *mask = options[MASK] ? read_mask(options[MASK]) : NULL;
    if (!options[TYPE])
        type = common_type(xishu_matrix_type(a), xishu_matrix_type(b));
    a = operand_of(a, type, options[TRANSPOSE_A] != NULL);
    b = operand_of(b, type, options[TRANSPOSE_B] != NULL);
    if (xishu_matrix_cols(a) != xishu_matrix_rows(b))
        fail(EXIT_FAILURE, "%s%s has %" PRId64 " columns, but %s%s has %" PRId64 " rows",
             args->files[0], options[TRANSPOSE_A] ? ", transposed," : "", xishu_matrix_cols(a),
             args->files[1], options[TRANSPOSE_B] ? ", transposed," : "", xishu_matrix_rows(b));

    xishu_matrix *c;
    const double start = seconds_now();
    product.mask = mask;
    check(xishu_spgemm(a, b, &product, &c));
    const double seconds = seconds_now() - start;

    describe(report, "A", a);
    describe(report, "B", b);
    describe(report, "C", c);
    fprintf(report, "semiring         %s\ntime             %.3f ms\nthreads          %d\n",
            options[SEMIRING] ? options[SEMIRING] : "plus_times", 1e3 * seconds,
            xishu_get_num_threads());
    fflush(report);
    if (output)
        write_matrix(output, c, NULL, NULL);
    xishu_matrix_free(a);
    xishu_matrix_free(b);
    xishu_matrix_free(mask);
    xishu_matrix_free(c);
}

const struct command spgemm_command = {
    .name = "spgemm",
    .files = "A B",
    .summary = "Multiply sparse A by sparse B, over a semiring",
    .min_files = 2,
    .max_files = 2,
    .options =
        {
            [SEMIRING] = {"semiring", 's', "S",
                          "plus_times (default), min_plus, max_plus, max_times, max_min, or_and "
                          "or plus_pair"},
            [MASK] = {"mask", 'm', "M", "compute only where the matrix in file M has entries"},
            [COMPLEMENT] = {"complement", 0, NULL, "or only where it has none"},
            [TOP_K] = {"top-k", 'k', "K", "keep the K largest entries of each row"},
            [THRESHOLD] = {"threshold", 0, "T", "keep only the entries above T"},
            [SMALLEST] = {"smallest", 0, NULL, "or the K smallest, and those below T"},
            [TRANSPOSE_A] = {"transpose-a", 0, NULL, "use the transpose of A"},
            [TRANSPOSE_B] = {"transpose-b", 0, NULL, "use the transpose of B"},
            [TYPE] = {"type", 't', "TYPE",
                      "fp32, fp64, int32, int64, complex64 or complex128 (default: the files')"},
            [OUTPUT] = {"output", 'o', "C.mtx", "write the product"},
        },
    .run = spgemm,
};
