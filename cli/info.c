#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "cli.h"

enum { JSON, TYPE };
enum { BINS = 50, BAR_WIDTH = 40, PICTURE_WIDTH = 64, PICTURE_HEIGHT = 32 };

static const char *const type_names[] = {
    [ACL_FLOAT] = "fp32", [ACL_DOUBLE] = "fp64",         [ACL_FLOAT16] = "fp16",
    [ACL_BF16] = "bf16",  [ACL_COMPLEX64] = "complex64", [ACL_COMPLEX128] = "complex128"};

struct summary {
    xishu_banner banner;
    int64_t rows, cols, nnz, shortest, longest;
    int64_t bins[BINS]; /* Rows of length 0, 1, 2-3, 4-7, ... */
    int first_bin, last_bin;
    const char *type;
    xishu_analysis analysis;
    int height, width;
    int64_t cells[PICTURE_HEIGHT][PICTURE_WIDTH]; /* Entries in each part of the matrix. */
};

static int bin_of(int64_t length)
{
    return length ? 64 - __builtin_clzll((uint64_t)length) : 0;
}

static int64_t bin_start(int bin)
{
    return bin ? (int64_t)1 << (bin - 1) : 0;
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void count_rows(struct summary *s, int64_t length, int64_t rows)
{
    if (rows == 0)
        return;
    s->bins[bin_of(length)] += rows;
    s->shortest = length < s->shortest ? length : s->shortest;
    s->longest = length > s->longest ? length : s->longest;
}

/* By sorting, since a counter for each row could need far more memory than the entries do. */
static void measure_rows(struct summary *s, int64_t *row)
{
    int64_t occupied = 0;
    s->shortest = s->nnz;
    qsort(row, (size_t)s->nnz, sizeof *row, compare);
    for (int64_t lo = 0, hi = 0; lo < s->nnz; lo = hi, occupied++) {
        while (hi < s->nnz && row[hi] == row[lo])
            hi++;
        count_rows(s, hi - lo, 1);
    }
    count_rows(s, 0, s->rows - occupied);
    s->first_bin = bin_of(s->shortest);
    s->last_bin = s->rows ? bin_of(s->longest) : -1;
}

/* A character is twice as tall as wide. A small matrix gets one for each element. */
static void measure_pattern(struct summary *s, struct coords coords)
{
    const double step =
        fmax((double)s->cols / PICTURE_WIDTH, (double)s->rows / (2 * PICTURE_HEIGHT));
    s->width = (int)fmin(fmax(round((double)s->cols / step), 8), (double)s->cols);
    s->height = (int)fmin(fmax(round((double)s->rows / (2 * step)), 4), (double)s->rows);
    if (s->rows <= PICTURE_HEIGHT && s->cols <= PICTURE_WIDTH) {
        s->width = (int)s->cols;
        s->height = (int)s->rows;
    }
    for (int64_t p = 0; p < s->nnz; p++)
        s->cells[coords.row[p] * s->height / s->rows][coords.col[p] * s->width / s->cols]++;
}

static double ratio(double x, double y)
{
    return y > 0 ? x / y : 0;
}

static void print_json(const struct summary *s)
{
    printf("{\n  \"rows\": %" PRId64 ",\n  \"cols\": %" PRId64 ",\n  \"nnz\": %" PRId64 ",\n",
           s->rows, s->cols, s->nnz);
    printf("  \"density\": %.9g,\n", ratio((double)s->nnz, (double)s->rows * (double)s->cols));
    printf("  \"layout\": \"%s\",\n  \"field\": \"%s\",\n  \"symmetry\": \"%s\",\n",
           layout_words[s->banner.layout], field_words[s->banner.field],
           symmetry_words[s->banner.symmetry]);
    printf("  \"row_lengths\": {\n    \"min\": %" PRId64
           ",\n    \"mean\": %.9g,\n    \"max\": %" PRId64 ",\n    \"histogram\": [",
           s->shortest, ratio((double)s->nnz, (double)s->rows), s->longest);
    for (int bin = s->first_bin; bin <= s->last_bin; bin++)
        printf("%s\n      {\"min\": %" PRId64 ", \"max\": %" PRId64 ", \"rows\": %" PRId64 "}",
               bin > s->first_bin ? "," : "", bin_start(bin), bin_start(bin + 1) - 1, s->bins[bin]);
    printf("\n    ]\n  },\n");
    print_analysis_json(&s->analysis, s->type);
    printf("}\n");
}

static void repeat(const char *text, int count)
{
    while (count-- > 0)
        fputs(text, stdout);
}

static void print_histogram(const struct summary *s, const char *block)
{
    int64_t tallest = 0;
    for (int bin = 0; bin < BINS; bin++)
        tallest = s->bins[bin] > tallest ? s->bins[bin] : tallest;
    printf("\nrow lengths: min %" PRId64 ", mean %.1f, max %" PRId64 "\n", s->shortest,
           ratio((double)s->nnz, (double)s->rows), s->longest);
    for (int bin = s->first_bin; bin <= s->last_bin; bin++) {
        char range[48];
        if (bin < 2)
            snprintf(range, sizeof range, "%d", bin);
        else
            snprintf(range, sizeof range, "%" PRId64 "-%" PRId64, bin_start(bin),
                     bin_start(bin + 1) - 1);
        printf("%14s %10" PRId64 " ", range, s->bins[bin]);
        repeat(block, (int)ceil(BAR_WIDTH * ratio((double)s->bins[bin], (double)tallest)));
        putchar('\n');
    }
}

static void print_edge(const struct summary *s)
{
    printf("  +");
    repeat("-", s->width);
    printf("+\n");
}

static void print_picture(const struct summary *s, const char *const shades[5])
{
    int64_t fullest = 0;
    for (int i = 0; i < s->height; i++)
        for (int j = 0; j < s->width; j++)
            fullest = s->cells[i][j] > fullest ? s->cells[i][j] : fullest;
    printf("\npattern (darker is fuller):\n");
    print_edge(s);
    for (int i = 0; i < s->height; i++) {
        printf("  |");
        for (int j = 0; j < s->width; j++) /* The root keeps sparse parts apart from one another. */
            fputs(shades[(int)ceil(4 * sqrt(ratio((double)s->cells[i][j], (double)fullest)))],
                  stdout);
        printf("|\n");
    }
    print_edge(s);
}

static void print_text(const struct summary *s, const char *path)
{
    static const char *const blocks[] = {" ", "░", "▒", "▓", "█"}, *const ascii[] = {" ", ".", ":",
                                                                                     "*", "#"};
    setlocale(LC_CTYPE, "");
    const char *const *shades = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : ascii;

    printf("%s: %s %s %s\n", path, layout_words[s->banner.layout], field_words[s->banner.field],
           symmetry_words[s->banner.symmetry]);
    printf("%" PRId64 " x %" PRId64 ", %" PRId64 " entries, %.3g%% full\n", s->rows, s->cols,
           s->nnz, 100 * ratio((double)s->nnz, (double)s->rows * (double)s->cols));
    if (s->rows > 0 && s->cols > 0) {
        print_histogram(s, shades[4]);
        print_picture(s, shades);
        print_analysis(&s->analysis, s->type);
    }
}

static void info(const struct arguments *args)
{
    struct summary s = {0};
    int type = args->options[TYPE]
                   ? parse_choice(args->options[TYPE], "-t", type_names, COUNT_OF(type_names))
                   : -1;
    xishu_matrix *matrix = read_matrix(args->files[0], ACL_DT_UNDEFINED, &s.banner);
    if (type < 0)
        type = s.banner.field == XISHU_FIELD_COMPLEX ? ACL_COMPLEX64 : ACL_FLOAT;
    s.type = type_names[type];
    s.analysis = analyse_as(matrix, (aclDataType)type);
    const struct coords coords = coords_of(matrix);
    s.rows = xishu_matrix_rows(matrix);
    s.cols = xishu_matrix_cols(matrix);
    s.nnz = xishu_matrix_nnz(matrix);
    measure_pattern(&s, coords);
    measure_rows(&s, coords.row);

    if (args->options[JSON])
        print_json(&s);
    else
        print_text(&s, args->files[0]);
    free_coords(coords);
    xishu_matrix_free(matrix);
}

const struct command info_command = {
    .name = "info",
    .files = "A",
    .summary = "Show A's shape, row lengths and pattern, and which format suits it",
    .min_files = 1,
    .max_files = 1,
    .options =
        {
            [JSON] = {"json", 0, NULL, "print the figures as JSON"},
            [TYPE] =
                {"type", 't', "TYPE",
                 "judge formats for fp32 (default), fp64, fp16, bf16, complex64 or complex128"},
        },
    .run = info,
};
