/* Stacks of real or complex numbers in many layouts, and matrices to use them with. */
#ifndef TESTS_STACKS_H
#define TESTS_STACKS_H

#include "samples.h"

enum { REAL_TYPES = 4, FLOAT_TYPES = COUNT_OF(float_types) }; /* The real ones come first. */

enum stack_layout {
    SIDE_BY_SIDE, /* [rows, count, cols] */
    PADDED_BATCH, /* [count, rows, cols], with gaps */
    BY_COLUMNS,   /* [count, cols, rows] */
    BACKWARDS,    /* Every stride negative, and none 1. */
    OUTPUT_LAYOUTS,
    ONE_NUMBER = OUTPUT_LAYOUTS, /* Every stride 0. */
    INPUT_LAYOUTS
};

/* The gaps of a stack hold NaN, or -9 if it is of integers. So do a blank one's elements. */
xishu_stack blank_stack(aclDataType type, int64_t rows, int64_t count, int64_t cols,
                        enum stack_layout layout);
xishu_stack random_stack(aclDataType type, int64_t rows, int64_t count, int64_t cols,
                         enum stack_layout layout); /* Small integers, so results are exact. */

/* Usually SIDE_BY_SIDE, and otherwise any below `limit`. */
enum stack_layout random_layout(enum stack_layout limit);

double complex stack_at(const xishu_stack *s, int64_t i, int64_t h, int64_t j);
void set_stack_at(const xishu_stack *s, int64_t i, int64_t h, int64_t j, double complex x);

/* What a stack should hold, as [rows, count, cols]; it starts as zeros. */
double complex *expectation(const xishu_stack *s);
#define EXPECTED(array, s, i, h, j) (array)[((i) * (s).count + (h)) * (s).first.cols + (j)]

/* Each element is what is expected, once rounded; or within `slack` times the precision of the
 * type's sums, and half a step of the type itself. No gap was written. */
#define assert_stack(s, expected, slack) check_stack(s, expected, slack, __FILE__, __LINE__)
void check_stack(const xishu_stack *s, const double complex *expected, double slack,
                 const char *file, int line);

/* A matrix, and where each of its values lies: at -1 if it is padding. */
struct graph {
    xishu_matrix *a;
    int64_t rows, cols, nnz, *row, *col;
};

enum { GRAPH_FORMS = 10 };

/* The pattern in one of every format and width of index, with small integers for values. */
struct graph make_graph(struct pattern pattern, int form, aclDataType type);

#define FOR_EACH_ENTRY(g, p)                                                                       \
    for (int64_t p = 0; (p) < (g).nnz; (p)++)                                                      \
        if ((g).row[p] >= 0)

#endif
