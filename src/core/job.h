/* A job is one use of an operator, as plain data. Every front end makes the same jobs, and every
 * back end runs them. Transposes are already in the views. */
#ifndef XS_CORE_JOB_H
#define XS_CORE_JOB_H

#include "core/algebra.h"
#include "formats/sparse.h"
#include "formats/stack.h"
#include "formats/table/table.h"
#include "formats/vector.h"
#include "xishu/attention.h"
#include "xishu/block_ops.h"
#include "xishu/compact.h"
#include "xishu/gemm.h"
#include "xishu/spmm_reduce.h"

enum xs_operator {
    XS_SPMM,
    XS_SPMV,
    XS_SDDMM,
    XS_ATTENTION,
    XS_FUSED_ATTENTION,
    XS_ACTIVATION,
    XS_COMPACT,
    XS_SPGEMM,
    XS_SPMSPV,
    XS_ADDMM,
    XS_VECTOR,
    XS_CONVERT,
    XS_TABLE,
    XS_OPERATORS
};

/* Where a matrix keeps its plans. */
struct xs_plan_home {
    struct xs_plan_cache *cache; /* NULL if it keeps none. */
    uint64_t values;             /* Their token if plans may copy them; else 0. */
    int64_t budget;              /* In bytes. */
};

/* c = activation(alpha * reduce(a * b) + beta * addend), rounded once, for each head or each member
 * of a batch. Names: a, b, c, values, winners, addend. */
struct xs_spmm_job {
    struct xs_sparse a;
    xishu_dense values; /* a's, with a column for each head or one for all. */
    xishu_stack b, c;
    struct xs_scaling scaling;
    xishu_reduction reduction;
    enum xs_spmm_step {
        XS_FORWARD,
        XS_GRADIENT_OF_B,      /* a is the transpose, b the gradient of c, and c that of b. */
        XS_GRADIENT_OF_VALUES, /* c is its gradient, and `values` receives theirs. */
    } step;
    xishu_activation activation;
    bool has_addend; /* Otherwise it is c. */
    bool has_winners, compensated, conjugate_a, conjugate_b;
    bool rehearsal; /* Reserve the scratch that the job needs, and write nothing. */
    int threads;
    xishu_stack winners;
    xishu_stack
        addend; /* Of c's type or the sum type. Its rows, columns and count may each be 1. */
};

/* y = activation(alpha * a * x + beta * addend). Names: a, x, y. */
struct xs_spmv_job {
    struct xs_sparse a;
    xishu_dense x, y; /* One column each. */
    struct xs_scaling scaling;
    bool conjugate; /* a's values. */
    int threads;
    /* These come only from an SpMM job of one column, whose rules have checked them. */
    xishu_activation activation;
    bool has_addend; /* Otherwise it is y. */
    xishu_dense addend;
};

/* out = alpha * x * transpose(y) + beta * out at a's entries, for each head or each member of a
 * batch. Names: a, x, y, out. */
struct xs_sddmm_job {
    struct xs_sparse a;
    xishu_stack x, y;
    xishu_dense out; /* Entries by heads. It moves with a's batch. */
    struct xs_scaling scaling;
    bool conjugate_x, conjugate_y;
    bool clears_padding, rehearsal;
    int threads;
};

enum xs_attention_step {
    XS_ADD_ENDS,         /* out[p] = x[i] + y[j], for each entry p at (i, j) */
    XS_ROW_SUMS,         /* out[i] = the sum of x[p] over row i */
    XS_SOFTMAX,          /* out[p] = exp(x[p]) / that sum of exp(x[p]) */
    XS_SOFTMAX_BACKWARD, /* out[p] = x[p] * (y[p] - that sum of x[p] * y[p]) */
    XS_ATTENTION_STEPS
};

/* Each operand has a column for each head. A step without a y has x there. Names: a, x, y, out. */
struct xs_attention_job {
    struct xs_sparse a;
    xishu_dense x, y, out;
    enum xs_attention_step step;
    int threads;
};

enum xs_attention_role {
    XS_QUERIES,
    XS_KEYS,
    XS_FEATURES,
    XS_ATTENDED,
    XS_ATTENTION_ROLES,
};

/* attended = dropout(softmax(scores)) * features, or its gradients. A score is `factor` times a
 * query dot a key. An `additive` one is their sum, times `factor` unless it is positive; queries
 * and keys are then single matrices, with a column for each head. Names: a, the operands, and their
 * gradients. */
struct xs_fused_attention_job {
    struct xs_sparse a;
    xishu_stack operands[XS_ATTENTION_ROLES], gradients[XS_ATTENTION_ROLES];
    bool has_gradient[XS_ATTENTION_ROLES]; /* The job is a backward one if the last is set. */
    bool additive;
    double factor;
    xishu_dropout dropout;
    int threads;
};

/* grad_z = grad * activation'(z), and grad_bias is the sum of its rows.
 * Names: z, grad, grad_z, grad_bias. */
struct xs_activation_job {
    xishu_dense z, grad, grad_z, grad_bias;
    bool has_grad_bias;
    xishu_activation activation;
    int threads;
};

/* y = activation(x * transpose(w) + bias). */
struct xs_compact_job {
    xishu_compact w;
    xishu_dense x, y, bias;
    bool has_bias;
    xishu_activation activation;
    int threads;
};

/* c = a * b over a semiring. Its plan holds the length of each row. Names: a, b, c. */
struct xs_spgemm_job {
    struct xs_sparse a, b, mask;
    bool has_mask;
    struct xs_algebra algebra;
    int64_t top_k;
    double threshold;
    uint64_t flags; /* Of xishu/semiring.h. */
    enum xs_spgemm_step {
        XS_WHOLE_PRODUCT, /* Makes *made, with arrays from xs_alloc. */
        XS_VALUES_ONLY,   /* Makes made->values, for the pattern c that the plan gave before. */
        XS_SAMPLES,       /* Makes made->values, one for each of the mask's positions. */
        XS_INTO_C,        /* c = alpha * a * b + beta * c. With beta, c has that pattern already. */
    } step;
    struct xs_sparse c, *made; /* Planning sets made->nnz. */
    struct xs_scaling scaling;
    int threads;
};

/* a times a vector, over a semiring. Names: a, x, y. */
struct xs_spmspv_job {
    struct xs_sparse a;
    struct xs_algebra algebra;
    const uint8_t *mask;
    uint64_t flags;
    const struct xs_sparse *sparse_x; /* If it is set, the job makes *made: one column of CSC. */
    struct xs_sparse *made;
    xishu_dense x, y;
    /* Whether to go by rows or by columns shows only as the job runs, so the back end keeps either
     * form here when it needs it. */
    struct xs_plan_home layouts;
    int threads;
};

/* out = beta * addend + alpha * a * b, for each member of out. Names: addend, a, b, out. */
struct xs_addmm_job {
    xishu_stack addend, a, b, out;
    bool has_addend;
    double alpha[2], beta[2]; /* Real and imaginary. */
    unsigned flags;           /* XISHU_GEMM_* */
    xishu_schedule schedule;
    int threads;
};

/* Between a sparse vector x and a dense one, y. Names: x, y, x's indices, x's values, y's values.
 */
struct xs_vector_job {
    struct xs_sparse_vector x;
    struct xs_dense_vector y;
    enum xs_vector_step {
        XS_GATHER,  /* x.values[i] = y[x.indices[i]] */
        XS_SCATTER, /* y[x.indices[i]] = x.values[i] */
        XS_AXPBY,   /* y = alpha * x + beta * y */
        XS_DOT,     /* *result = x . y, in the sum type */
    } step;
    struct xs_scaling scaling;
    bool conjugate_x;
    void *result;
    int threads;
};

/* Names: sparse, dense. */
struct xs_convert_job {
    struct xs_sparse sparse;
    xishu_dense dense;
    enum xs_convert_step {
        XS_TO_DENSE,
        XS_COUNT_NON_ZEROS, /* Sets *count. */
        XS_FROM_DENSE,      /* Into CSR, CSC or COO with exactly that much room. */
    } step;
    int64_t *count;
    int threads;
};

/* An operator of xishu/block*.h, which have the formulas. It is never queued, so it points to the
 * caller's views, which are NULL if absent. They keep the names that they have there. */
struct xs_table_job {
    enum xs_table_step {
        XS_DECOMPRESS,
        XS_STORED_ROWS,
        XS_RETRIEVE,
        XS_POOL,
        XS_RETRIEVE_MM,
        XS_MM, /* Of `rows`, with no table. */
        XS_GRADIENT_CAPACITY,
        XS_UPDATE,
        XS_POOL_UPDATE,
        XS_POOL_MLP,
        XS_QUANTIZE,
        XS_FIND,
        XS_ENSURE,
        XS_INSERT,
        XS_REMOVE,
        XS_REINDEX, /* Into `out`, a column of bytes. Without one, it only sets *edit.meta_bytes. */
    } step;
    bool backward;
    const xishu_block_tensor *tensor;
    struct xs_table_view t;
    aclDataType type;
    int64_t dimensions;
    const xishu_dense *indices, *rows, *out; /* In a backward step or an update, out's gradient. */
    /* Attention if there are `queries`, or else as `mode` says. Without offsets, bags are equal. */
    struct xs_table_bags {
        const xishu_dense *indices, *offsets, *weights, *queries;
        xishu_bag_mode mode;
        double scale;
        bool has_padding;
        int64_t padding_row;
    } bags;
    xishu_block_layer layer;
    const xishu_block_layer *layers; /* Of an MLP. */
    int64_t layer_count;
    struct xs_table_edit {
        const xishu_dense *slots;
        const xishu_dense *storage; /* The dense array, with all the rows that it has memory for. */
        unsigned flags;
        int64_t room, *meta_bytes;
    } edit;
    xishu_block_gradient *grad_stored;
    const xishu_dense *grad_rows, *grad_weights, *grad_bias, *grad_queries;
    const xishu_block_optimizer *optimizer; /* Without one, an update adds alpha * the gradient. */
    double alpha;
    int threads;
};

/* What a back end's `prepare` made of a job's pattern. */
struct xs_plan {
    void *memory;         /* Aligned to a cache line. NULL for no plan. */
    int64_t member_bytes; /* The members of a batch have a part each. */
    enum xs_plan_life {
        XS_ONE_USE,
        XS_KEPT,      /* For all the jobs of one kind. */
        XS_IN_BUFFER, /* The caller's: made for one job, but later ones may differ. */
    } life;
    bool has_values; /* Any copy of the values in it is up to date. */
    uint64_t stamp;  /* In a buffer: what lies before and after it, until that is written over. */
    struct xs_held_plan *held; /* If it is from a cache, which may drop it meanwhile. */
};

struct xs_job {
    enum xs_operator op;
    const char *function;     /* The public one, for an error that is reported later. */
    const char *const *names; /* What messages call the operands, in the order given above. */
    bool on_device;           /* From an acl function, so XISHU_STRICT applies. */
    const void *alpha, *beta; /* If set, where to read the scaling when the job runs. */
    struct xs_plan_source {
        struct xs_plan given;
        struct xs_span buffer;    /* That the caller gave, whether or not it has a plan. */
        const char *if_missing;   /* If set, the job fails with this unless `given` holds. */
        struct xs_plan_home home; /* Where else to look. */
        bool at_once;             /* A plan to keep there need not be earned. */
    } plans;
    union {
        struct xs_spmm_job spmm;
        struct xs_spmv_job spmv;
        struct xs_sddmm_job sddmm;
        struct xs_attention_job attention;
        struct xs_fused_attention_job fused_attention;
        struct xs_activation_job activation;
        struct xs_compact_job compact;
        struct xs_spgemm_job spgemm;
        struct xs_spmspv_job spmspv;
        struct xs_addmm_job addmm;
        struct xs_vector_job vector;
        struct xs_convert_job convert;
        struct xs_table_job table;
    };
};

static inline xishu_dense xs_values_of(const struct xs_sparse *a)
{
    return xishu_row_major(a->values, a->type, a->nnz, 1);
}

static inline bool xs_picks_winners(xishu_reduction reduction)
{
    return reduction == XISHU_REDUCE_MAX || reduction == XISHU_REDUCE_MIN;
}

static inline bool xs_has_plain_mask(const struct xs_spgemm_job *job)
{
    return job->has_mask && !(job->flags & XISHU_COMPLEMENT_MASK);
}

/* The plan of member i, where there is a plan. */
static inline struct xs_plan xs_member_plan(struct xs_plan plan, int64_t i)
{
    plan.memory = plan.memory ? xs_at(plan.memory, i * plan.member_bytes) : NULL;
    return plan;
}

#endif
