#include <stdlib.h>

#include "cli.h"

enum { LAYOUT, FIELD, SYMMETRY, SORT, SUM_DUPLICATES, DROP_ZEROS };

static int chosen(const struct arguments *args, int option, const char *name,
                  const char *const *words, size_t count)
{
    return args->options[option] ? parse_choice(args->options[option], name, words, count) : -1;
}

static xishu_matrix *tidied(xishu_matrix *matrix, const struct arguments *args)
{
    static xishu_status (*const steps[])(const xishu_matrix *, xishu_matrix **) = {
        [SORT] = xishu_matrix_sort,
        [SUM_DUPLICATES] = xishu_matrix_sum_duplicates,
        [DROP_ZEROS] = xishu_matrix_drop_zeros};
    for (int step = SORT; step <= DROP_ZEROS; step++)
        if (args->options[step]) {
            xishu_matrix *before = matrix;
            check(steps[step](before, &matrix));
            xishu_matrix_free(before);
        }
    return matrix;
}

static void convert(const struct arguments *args)
{
    const int layout = chosen(args, LAYOUT, "--layout", layout_words, COUNT_OF(layout_words));
    const int field = chosen(args, FIELD, "--field", field_words, COUNT_OF(field_words));
    const int symmetry =
        chosen(args, SYMMETRY, "--symmetry", symmetry_words, COUNT_OF(symmetry_words));
    const char *out = checked_output(args->files[1]);

    const struct matrix_file in = read_file(args->files[0], ACL_DT_UNDEFINED);
    xishu_banner banner = in.banner;
    xishu_matrix *matrix = tidied(in.matrix, args);
    if (layout == XISHU_LAYOUT_ARRAY && banner.field == XISHU_FIELD_PATTERN)
        banner.field = XISHU_FIELD_REAL;
    if (field == XISHU_FIELD_PATTERN) {
        matrix = as_pattern(matrix, banner.layout);
        banner.layout = XISHU_LAYOUT_COORDINATE;
        banner.symmetry = banner.symmetry ? XISHU_SYMMETRY_SYMMETRIC : XISHU_SYMMETRY_GENERAL;
    }
    /* A skew-symmetric pattern mirrors its ones to minus ones, which only values can say. */
    if (field < 0 && banner.field == XISHU_FIELD_PATTERN && banner.symmetry == XISHU_SYMMETRY_SKEW)
        banner.field = XISHU_FIELD_INTEGER;
    banner.layout = layout < 0 ? banner.layout : (xishu_layout)layout;
    banner.field = field < 0 ? banner.field : (xishu_field)field;
    banner.symmetry = symmetry < 0 ? banner.symmetry : (xishu_symmetry)symmetry;
    write_matrix(out, matrix, &banner, in.comments);
    free(in.comments);
    xishu_matrix_free(matrix);
}

const struct command convert_command = {
    .name = "convert",
    .files = "IN OUT",
    .summary = "Write IN as Matrix Market, gzipped if OUT ends in .gz",
    .min_files = 2,
    .max_files = 2,
    .options =
        {
            [LAYOUT] = {"layout", 0, "WORD", "coordinate or array (default: as IN)"},
            [FIELD] = {"field", 0, "WORD", "real, integer, complex, or pattern to drop the values"},
            [SYMMETRY] = {"symmetry", 0, "WORD", "general, symmetric, skew-symmetric or hermitian"},
            [SORT] = {"sort", 0, NULL, "order the entries by row and then column"},
            [SUM_DUPLICATES] = {"sum-duplicates", 0, NULL, "sort, and add up entries in one place"},
            [DROP_ZEROS] = {"drop-zeros", 0, NULL,
                            "leave out entries that are zero, after any summing"},
        },
    .run = convert,
};
