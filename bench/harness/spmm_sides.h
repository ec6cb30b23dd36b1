/* One SpMM problem, and the sides that can race on it. */
#ifndef BENCH_SPMM_SIDES_H
#define BENCH_SPMM_SIDES_H

#include "matrices.h"
#include "race.h"
#include "xishu.h"

struct entrant;

/* Values are small integers that depend only on their place, so that operands of any type and
 * layout pose the same problem. */
struct operands {
    const struct pattern *a;
    int64_t n;
    char column[24]; /* n, as text. */
    bool by_column;
    void *values;
    xishu_dense b, c;
    struct entrant *entrants;
};

enum planning { CONSTANT_VALUES, CHANGING_VALUES, NO_PREPROCESS };

struct operands *make_operands(const struct pattern *a, int64_t n, aclDataType type,
                               bool by_column);

/* Also frees the sides that were made on them. */
void free_operands(struct operands *o);

struct side xishu_side(struct operands *o, enum planning planning);
struct side preprocess_side(struct operands *o);
struct side mkl_side(struct operands *o, bool optimized);
struct side eigen_side(struct operands *o);

/* Stops unless every side gives what `judge`, a side on `o`, gives. */
void check_sides(const struct operands *o, const struct side *judge, const struct side *sides,
                 size_t count);

#endif
