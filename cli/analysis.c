/* The analyser's table. */
#include <stdio.h>

#include "acl/acl.h"
#include "cli.h"

xishu_analysis analyse_as(const xishu_matrix *matrix, aclDataType type)
{
    /* Zeros fit any type, where the file's values might not. */
    void *zeros = allocate(xishu_matrix_nnz(matrix), 1, aclDataTypeSize(type), "the values");
    xishu_matrix *pattern;
    xishu_analysis analysis;
    check(xishu_matrix_borrow_values(matrix, zeros, type, &pattern));
    check(xishu_matrix_analyse(pattern, &analysis));
    xishu_matrix_free(pattern);
    aclrtFreeHost(zeros);
    return analysis;
}

struct label {
    char text[64];
};

static struct label name_of(const xishu_estimate *e)
{
    struct label label;
    const char *name = xishu_format_name(e->format);
    if (e->block_cols)
        snprintf(label.text, sizeof label.text, "%s, %" PRId64 " x %" PRId64, name, e->block_rows,
                 e->block_cols);
    else if (e->block_rows)
        snprintf(label.text, sizeof label.text, "%s, slices of %" PRId64, name, e->block_rows);
    else
        snprintf(label.text, sizeof label.text, "%s", name);
    return label;
}

static struct label size_of(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct label label;
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    snprintf(label.text, sizeof label.text, "%.3g %s", bytes, units[unit]);
    return label;
}

void print_analysis(const xishu_analysis *analysis, const char *type)
{
    const xishu_estimate *plan = &analysis->plan;
    printf("\nformats, estimated for %s on %s:\n  %-20s %10s %12s\n", type, xishu_get_isa(), "",
           "size", "SpMV speed");
    for (int i = 0; i < analysis->count; i++) {
        const xishu_estimate *e = &analysis->estimates[i];
        printf("  %-20s %10s ", name_of(e).text, size_of(e->bytes).text);
        if (e->refused)
            printf("%12s\n", "too large");
        else
            printf("%12.2f\n", e->speed);
    }
    printf("advice: %s\n", name_of(&analysis->estimates[analysis->advice]).text);
    if (plan->format != XISHU_FORMAT_CSR)
        printf("SpMV's plan for constant values: %s%s; %s, speed %.2f\n", name_of(plan).text,
               plan->format == XISHU_FORMAT_ELL ? " sorted rows" : "", size_of(plan->bytes).text,
               plan->speed);
}

static void print_estimate_json(const xishu_estimate *e)
{
    printf("{\"format\": \"%s\", \"block_rows\": %" PRId64 ", \"block_cols\": %" PRId64
           ", \"bytes\": %.0f, \"speed\": %.3g, \"refused\": %s}",
           xishu_format_name(e->format), e->block_rows, e->block_cols, e->bytes, e->speed,
           e->refused ? "true" : "false");
}

void print_analysis_json(const xishu_analysis *analysis, const char *type)
{
    printf("  \"type\": \"%s\",\n  \"formats\": [", type);
    for (int i = 0; i < analysis->count; i++) {
        printf("%s\n    ", i ? "," : "");
        print_estimate_json(&analysis->estimates[i]);
    }
    printf("\n  ],\n  \"advice\": \"%s\",\n  \"plan\": ",
           xishu_format_name(analysis->estimates[analysis->advice].format));
    print_estimate_json(&analysis->plan);
    putchar('\n');
}
