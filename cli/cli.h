/* What the commands share. A failure prints one line and exits, so none of these returns one. */
#ifndef XISHU_CLI_H
#define XISHU_CLI_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "xishu.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_USAGE = 2, MAX_OPTIONS = 12 };

struct option_spec {
    const char *name;
    char letter;       /* 0 if it has no short form. */
    const char *value; /* What help calls its value; NULL for a flag. */
    const char *help;
};

struct arguments {
    const char *options[MAX_OPTIONS]; /* In the command's order. NULL if absent, "" for a flag. */
    char **files;
    int file_count;
};

struct command {
    const char *name, *files, *summary;
    int min_files, max_files;
    struct option_spec options[MAX_OPTIONS];
    void (*run)(const struct arguments *args);
};

extern const struct command convert_command, devices_command, info_command, spgemm_command,
    spmm_command;

/* ---- options.c ---- */

struct arguments parse_arguments(const struct command *command, int argc, char **argv);
int64_t parse_count(const char *text, const char *option, int64_t lo, int64_t hi);

/* The place of `text` in `words`, whose NULLs are skipped. */
int parse_choice(const char *text, const char *option, const char *const *words, size_t count);

/* ---- input.c ---- */

struct matrix_file {
    xishu_matrix *matrix;
    xishu_banner banner;
    char *comments; /* Freed with free. */
};

/* From a file that may be compressed or an archive, where "-" is standard input. */
struct matrix_file read_file(const char *name, aclDataType type);

/* The same without the comments. `banner` may be NULL. */
xishu_matrix *read_matrix(const char *name, aclDataType type, xishu_banner *banner);

/* ---- output.c ---- */

/* The path to write, where "-" is standard output. Refuses, before any long work, a file that could
 * not be written at its end. */
const char *checked_output(const char *name);

/* Where a command prints its report: standard error if `output` (or NULL) is standard output. */
FILE *report_stream(const char *output);

/* ---- terminal.c ---- */

__attribute__((noreturn, format(printf, 2, 3))) void fail(int exit_code, const char *format, ...);

/* Fails with the library's message. */
void check(xishu_status status);

/* Zeroed, and freed with aclrtFreeHost. `what` is for the message. */
void *allocate(int64_t rows, int64_t cols, size_t size, const char *what);

double seconds_now(void);

/* On a terminal, and once the work has gone on for a while, shows a line that end_progress erases.
 */
void start_progress(const char *verb, const char *subject);
void show_progress(double done);
void end_progress(void);

/* With progress. An interrupt while writing leaves no file behind. `comments` may be NULL. */
void write_matrix(const char *path, const xishu_matrix *matrix, const xishu_banner *banner,
                  const char *comments);
void write_dense(const char *path, const xishu_dense *dense);

/* Starts a write and cancels it, which fails where a real one could not start. */
void rehearse_write(const char *path);

/* ---- analysis.c ---- */

/* Of the matrix's pattern, as if its values had this type. */
xishu_analysis analyse_as(const xishu_matrix *matrix, aclDataType type);
void print_analysis(const xishu_analysis *analysis, const char *type);
void print_analysis_json(const xishu_analysis *analysis, const char *type); /* As members. */

/* ---- devices.c ---- */

/* c = a * b on the chosen device, through the aclsparse interface. */
struct device_product;
struct device_product *send_product(const xishu_matrix *a, const xishu_dense *b,
                                    const xishu_dense *c);

/* The first run plans. Each is done on return. */
void run_on_device(struct device_product *product);

/* Fills c, and frees the product. */
void receive_product(struct device_product *product, const xishu_dense *c);

/* ---- matrices.c ---- */

extern const char *const layout_words[3], *const field_words[5], *const symmetry_words[4];

struct coords {
    int64_t *row, *col;
};

struct coords coords_of(const xishu_matrix *matrix);
void free_coords(struct coords coords);

/* For a matrix of which only the pattern counts: the zeros of an array file are no part of that. */
xishu_matrix *as_pattern(xishu_matrix *matrix, xishu_layout layout);

/* A row-major copy in another type, freed with aclrtFreeHost. */
xishu_dense converted(const xishu_dense *from, aclDataType type, const char *what);

#endif
