/* What each operator's job must satisfy, whichever front end made it and whichever back end runs
 * it. */
#ifndef XS_CORE_RULES_H
#define XS_CORE_RULES_H

#include "core/checks.h"
#include "core/job.h"
#include "core/operands.h"

/* What the code that serves all operators needs to know of a job whose shapes are checked. */
struct xs_outline {
    aclDataType type;
    const char *typed; /* The name of the operand that has that type. */
    const struct xs_sparse
        *matrix; /* The one whose indices are to be checked and planned, if any. */
    const struct xs_scaling *scaling;
    double work; /* About how many multiply-adds. */
    int threads;
    const struct xs_sparse *second; /* Another to check. No plan vouches for the two. */
};

struct xs_rules {
    const char *name;
    xishu_status (*check_shapes)(const struct xs_job *job); /* And types: all but the pointers. */
    xishu_status (*use_operands)(const struct xs_job *job, struct xs_operands *operands);
    struct xs_outline (*outline)(const struct xs_job *job);
};

extern const struct xs_rules xs_spmm_rules, xs_spmv_rules, xs_sddmm_rules, xs_attention_rules,
    xs_spgemm_rules, xs_spmspv_rules, xs_addmm_rules, xs_vector_rules, xs_convert_rules,
    xs_table_rules, xs_fused_attention_rules, xs_activation_rules, xs_compact_rules;

static inline const struct xs_rules *xs_rules_of(const struct xs_job *job)
{
    static const struct xs_rules *const rules[XS_OPERATORS] = {
        [XS_SPMM] = &xs_spmm_rules,
        [XS_SPMV] = &xs_spmv_rules,
        [XS_SDDMM] = &xs_sddmm_rules,
        [XS_ATTENTION] = &xs_attention_rules,
        [XS_SPGEMM] = &xs_spgemm_rules,
        [XS_SPMSPV] = &xs_spmspv_rules,
        [XS_ADDMM] = &xs_addmm_rules,
        [XS_VECTOR] = &xs_vector_rules,
        [XS_CONVERT] = &xs_convert_rules,
        [XS_TABLE] = &xs_table_rules,
        [XS_FUSED_ATTENTION] = &xs_fused_attention_rules,
        [XS_ACTIVATION] = &xs_activation_rules,
        [XS_COMPACT] = &xs_compact_rules,
    };
    return rules[job->op];
}

/* Rules that a front end needs before it has a job. */
xishu_status xs_check_table_rows(const xishu_dense *rows, const char *name, aclDataType type,
                                 int64_t count, int64_t width);
xishu_status xs_check_table_indices(const xishu_dense *indices, int64_t dimensions);
xishu_status xs_check_product_size(int64_t m, int64_t n, int64_t k);
xishu_status xs_check_room_for_entries(struct xs_sparse a, const char *name, int64_t nnz);

/* A NULL semiring is plus_times. */
xishu_status xs_algebra_of(const xishu_semiring *semiring, aclDataType operand,
                           struct xs_algebra *out);
xishu_status xs_semiring_from_name(const char *name, xishu_semiring *out);

/* Of any product over a semiring. */
xishu_status xs_check_flags(uint64_t flags, uint64_t allowed, bool has_mask);

static inline bool xs_broadcasts_to(const xishu_dense *x, const xishu_dense *out)
{
    return (x->rows == out->rows || x->rows == 1) && (x->cols == out->cols || x->cols == 1);
}

xishu_status xs_check_activation(xishu_activation activation);
xishu_status xs_check_broadcast(const xishu_dense *x, const char *name, const xishu_dense *out);

#endif
