/* A call of xishu/attention.h or xishu/spmm_reduce.h: a pattern, and dense arguments whose shapes
 * follow from it. Each argument is taken, and checked against those before it; then all are staged.
 */
#ifndef XS_API_XISHU_PATTERN_CALL_H
#define XS_API_XISHU_PATTERN_CALL_H

#include "api/status.h"
#include "formats/rows.h"
#include "core/matrix.h"
#include "cpu/common/staging.h"

/* What an argument has a row for. */
enum xs_rows_for { XS_EACH_ROW, XS_EACH_COLUMN, XS_EACH_ENTRY };

enum xs_role {
    XS_INPUT = 0,
    XS_OUTPUT = 1,
    XS_POSITIONS = 2,       /* It holds indices, not values. */
    XS_MAY_BE_SHARED = 4,   /* One column may serve all the heads. */
    XS_MAY_BE_REPLACED = 8, /* An input that the output may be the same view as. */
};

struct xs_pattern_call {
    const xishu_matrix *a;
    int threads;
    /* The first argument sets these, and the rest must agree. */
    aclDataType type;
    int64_t heads, width;

    int count;
    struct xs_argument {
        const char *name;
        xishu_stack *view;
        enum xs_rows_for extent;
        int role;
    } arguments[XS_MOST_STAGED];
    struct xs_staging staging;
};

xishu_status xs_start_call(struct xs_pattern_call *call, const xishu_matrix *a);

/* These check `given` and copy it to `view`, which lasts as long as the call. Features are a stack
 * of heads; scores are one matrix, with a column for each head. */
xishu_status xs_take_features(struct xs_pattern_call *call, const xishu_stack *given,
                              const char *name, enum xs_rows_for extent, int role,
                              xishu_stack *view);
xishu_status xs_take_scores(struct xs_pattern_call *call, const xishu_dense *given,
                            const char *name, enum xs_rows_for extent, int role, xishu_stack *view);

/* Gives every view contiguous rows, until xs_unstage(&call->staging). `rows` are the matrix's,
 * either way round: they tell whether it has padding. */
xishu_status xs_stage_call(struct xs_pattern_call *call, const struct xs_rows *rows);

xishu_status xs_check_real_call(const struct xs_pattern_call *call, const char *operation);

#endif
