/* The first phases of the products, which differ only in their ranks and in having an addend. */
#include <stdio.h>

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_baddbmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_gemm.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "api/aclnn/series.h"
#include "core/rules.h"
#include "core/strict.h"

enum { MOST_MATMUL_RANK = 6 };

struct arguments {
    const aclTensor *tensors[XS_ROLES];
    const aclScalar *beta, *alpha;
    int8_t math;
};

struct shape_text {
    char text[XS_MAX_RANK * 21 + 3];
};

static struct shape_text shape_of(const aclTensor *t)
{
    struct shape_text s = {"["};
    int used = 1;
    for (int d = 0; d < t->rank; d++)
        used += sprintf(s.text + used, "%s%" PRId64, d ? ", " : "", t->dims[d]);
    s.text[used] = ']';
    return s;
}

/* Dimensions count from the last, which is 0. A tensor has 1 for those that it lacks. */
static int64_t dim_of(const aclTensor *t, int d)
{
    return d < t->rank ? t->dims[t->rank - 1 - d] : 1;
}

static int64_t stride_of(const aclTensor *t, int d)
{
    return dim_of(t, d) > 1 ? t->strides[t->rank - 1 - d] : 0;
}

/* With a new dimension of 1, which becomes number `d`. */
static aclTensor unsqueezed(aclTensor t, int d)
{
    for (int at = t.rank; at > t.rank - d; at--) {
        t.dims[at] = t.dims[at - 1];
        t.strides[at] = t.strides[at - 1];
    }
    t.dims[t.rank++ - d] = 1;
    return t;
}

static xishu_stack view_of(const aclTensor *t)
{
    return (xishu_stack){
        {NULL, t->type, dim_of(t, 1), dim_of(t, 0), stride_of(t, 1), stride_of(t, 0)},
        dim_of(t, 2),
        stride_of(t, 2)};
}

static bool has_rank(const aclTensor *t, int rank)
{
    return rank ? t->rank == rank : t->rank >= 1 && t->rank <= MOST_MATMUL_RANK;
}

/* Makes matrices of vectors. False if the three shapes do not make a product. */
static bool match_shapes(const struct xs_front *front, aclTensor *a, aclTensor *b, aclTensor *out)
{
    const int batch_rank = (int)xs_max(xs_max(a->rank, b->rank) - 2, 0);
    if (!has_rank(a, front->left_rank) || !has_rank(b, front->right_rank) ||
        out->rank != batch_rank + (a->rank > 1) + (b->rank > 1))
        return false;
    if (b->rank == 1) {
        *b = unsqueezed(*b, 0);
        *out = unsqueezed(*out, 0);
    }
    if (a->rank == 1)
        *out = unsqueezed(*out, 1);
    for (int d = 2; d < out->rank; d++) {
        const int64_t left = dim_of(a, d), right = dim_of(b, d), count = left == 1 ? right : left;
        if (dim_of(out, d) != count || (right != 1 && right != count))
            return false;
    }
    return dim_of(a, 0) == dim_of(b, 1) && dim_of(out, 1) == dim_of(a, 1) &&
           dim_of(out, 0) == dim_of(b, 0);
}

/* Shares Matmul's leading dimensions out among the job's rows, its batch and the loops. */
static void place_batches(const aclTensor *a, const aclTensor *b, const aclTensor *out,
                          aclOpExecutor *e)
{
    struct xs_addmm_job *x = &e->product;
    for (int d = 0; d < out->rank; d++)
        if (out->dims[d] == 0) {
            x->out.count = 0;
            return;
        }
    const bool reads = dim_of(a, 0) > 0; /* The strides of empty factors are unchecked. */
    struct xs_axis rows = {dim_of(out, 1), {0, reads * stride_of(a, 1), 0, stride_of(out, 1)}};
    for (int d = 2; d < out->rank; d++) {
        const struct xs_axis axis = {
            dim_of(out, d),
            {0, reads * stride_of(a, d), reads * stride_of(b, d), stride_of(out, d)}};
        if (axis.strides[XS_RIGHT] != 0 || !xs_join_axes(&rows, &axis))
            xs_add_axis(&e->loops, axis);
    }
    x->a.first.rows = x->out.first.rows = rows.count;
    x->a.first.row_stride = rows.strides[XS_LEFT];
    x->out.first.row_stride = rows.strides[XS_OUT];

    const struct xs_axis batch = xs_take_longest_axis(&e->loops);
    x->out.count = batch.count;
    for (enum xs_tensor_role role = XS_LEFT; role < XS_ROLES; role++)
        xs_view_of(x, role)->stride = batch.strides[role];
}

static xishu_status view_addend(const aclTensor *self, const aclTensor *out, aclOpExecutor *e)
{
    struct xs_addmm_job *x = &e->product;
    const xishu_stack view = view_of(self);
    if (self->rank > out->rank || !xs_broadcasts_to(&view.first, &x->out.first) ||
        (view.count != 1 && view.count != x->out.count)) {
        const struct shape_text from = shape_of(self), to = shape_of(out);
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is %s, which does not broadcast to %s",
                       e->front->names[XS_SELF], from.text, to.text);
    }
    x->has_addend = true;
    x->addend = (xishu_stack){view.first, x->out.count, view.stride};
    return XISHU_OK;
}

static xishu_status view_tensors(const aclTensor *const t[XS_ROLES], aclOpExecutor *e)
{
    const struct xs_front *front = e->front;
    struct xs_addmm_job *x = &e->product;
    aclTensor a = *t[XS_LEFT], b = *t[XS_RIGHT], out = *t[XS_OUT];
    if (!match_shapes(front, &a, &b, &out)) {
        const struct shape_text left = shape_of(t[XS_LEFT]), right = shape_of(t[XS_RIGHT]),
                                result = shape_of(t[XS_OUT]);
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is %s, %s is %s and %s is %s; they must be %s",
                       front->names[XS_LEFT], left.text, front->names[XS_RIGHT], right.text,
                       front->names[XS_OUT], result.text, front->shapes);
    }
    x->a = view_of(&a);
    x->b = view_of(&b);
    x->out = view_of(&out);
    if (front->left_rank == 0)
        place_batches(&a, &b, &out, e);
    x->a.count = x->b.count = x->out.count;
    return t[XS_SELF] ? view_addend(t[XS_SELF], t[XS_OUT], e) : XISHU_OK;
}

static xishu_status bind_tensor(const aclTensor *t, const char *name, struct xs_binding *binding)
{
    *binding = (struct xs_binding){t->data, t->offset};
    XS_TRY(xs_check_floating(t->type, name));
    if (xs_strict() && xs_types[t->type].sum != ACL_FLOAT)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "%s is %s, not fp32, fp16 or bf16", name,
                              xs_type_name(t->type));
    return xs_check_tensor(t, name);
}

static xishu_status set_math(int math, unsigned *flags)
{
    enum { KEEP_DTYPE, ALLOW_FP32_DOWN_PRECISION, USE_FP16, USE_HF32, USE_FP32_ADD };
    if (math < 0 || math > USE_FP32_ADD)
        return XS_FAIL(XISHU_ERROR_VALUE, "cubeMathType is %d; it must be from 0 to 4", math);
    if (xs_strict() && math == USE_FP32_ADD)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "cubeMathType is 4; it must be from 0 to 3");
    if (xs_strict() && math == ALLOW_FP32_DOWN_PRECISION)
        math = USE_HF32; /* As on an Atlas A2. */
    *flags = math == USE_FP16   ? XISHU_GEMM_ROUND_TO_FP16
             : math == USE_HF32 ? XISHU_GEMM_ROUND_TO_HF32
                                : 0;
    return XISHU_OK;
}

static xishu_status prepare(const struct xs_front *front, struct arguments args, uint64_t *size,
                            aclOpExecutor **out)
{
    static const aclScalar one = {{1, 0}};
    aclOpExecutor e = {.front = front};
    *size = 0;
    *out = NULL;
    for (int part = 0; part < 2; part++) {
        e.product.alpha[part] = (args.alpha ? args.alpha : &one)->parts[part];
        e.product.beta[part] = (args.beta ? args.beta : &one)->parts[part];
    }
    XS_TRY(xs_check_environment());
    XS_TRY(set_math(args.math, &e.product.flags));
    for (int role = 0; role < XS_ROLES; role++)
        if (args.tensors[role])
            XS_TRY(bind_tensor(args.tensors[role], front->names[role], &e.tensors[role]));
    XS_TRY(view_tensors(args.tensors, &e));
    return xs_executor_create(&e, size, out);
}

static aclnnStatus first_phase(const char *function, const struct xs_front *front,
                               struct arguments args, uint64_t *size, aclOpExecutor **out)
{
    for (int role = 0; role < XS_ROLES; role++)
        if (front->names[role] && !args.tensors[role])
            return xs_aclnn_null(function, front->names[role]);
    if (!size || !out)
        return xs_aclnn_null(function, size ? "executor" : "workspaceSize");
    return xs_aclnn_result(function, prepare(front, args, size, out));
}

aclnnStatus aclnnAddmmGetWorkspaceSize(const aclTensor *self, const aclTensor *mat1,
                                       const aclTensor *mat2, const aclScalar *beta,
                                       const aclScalar *alpha, aclTensor *out, int8_t cubeMathType,
                                       uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct xs_front front = {
        "aclnnAddmm", {"self", "mat1", "mat2", "out"}, 2, 2, .shapes = "[m, k], [k, n] and [m, n]"};
    const struct arguments args = {{self, mat1, mat2, out}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnInplaceAddmmGetWorkspaceSize(const aclTensor *selfRef, const aclTensor *mat1,
                                              const aclTensor *mat2, const aclScalar *beta,
                                              const aclScalar *alpha, int8_t cubeMathType,
                                              uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct xs_front front = {"aclnnInplaceAddmm",
                                          {"selfRef", "mat1", "mat2", "selfRef"},
                                          2,
                                          2,
                                          .shapes = "[m, k], [k, n] and [m, n]",
                                          .in_place = true};
    const struct arguments args = {{selfRef, mat1, mat2, selfRef}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnMmGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2, aclTensor *out,
                                    int8_t cubeMathType, uint64_t *workspaceSize,
                                    aclOpExecutor **executor)
{
    static const struct xs_front front = {
        "aclnnMm", {NULL, "self", "mat2", "out"}, 2, 2, .shapes = "[m, k], [k, n] and [m, n]"};
    const struct arguments args = {{NULL, self, mat2, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnMvGetWorkspaceSize(const aclTensor *self, const aclTensor *vec, aclTensor *out,
                                    int8_t cubeMathType, uint64_t *workspaceSize,
                                    aclOpExecutor **executor)
{
    static const struct xs_front front = {
        "aclnnMv", {NULL, "self", "vec", "out"}, 2, 1, .shapes = "[m, k], [k] and [m]"};
    const struct arguments args = {{NULL, self, vec, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnBatchMatMulGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                             aclTensor *out, int8_t cubeMathType,
                                             uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct xs_front front = {"aclnnBatchMatMul",
                                          {NULL, "self", "mat2", "out"},
                                          3,
                                          3,
                                          .shapes = "[b or 1, m, k], [b or 1, k, n] and [b, m, n]"};
    const struct arguments args = {{NULL, self, mat2, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                        aclTensor *out, int8_t cubeMathType,
                                        uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct xs_front front = {
        "aclnnMatmul",
        {NULL, "self", "mat2", "out"},
        0,
        0,
        .shapes = "[..., m, k] or [k], [..., k, n] or [k], and their product, of rank 6 at most"};
    const struct arguments args = {{NULL, self, mat2, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnBaddbmmGetWorkspaceSize(const aclTensor *self, const aclTensor *batch1,
                                         const aclTensor *batch2, const aclScalar *beta,
                                         const aclScalar *alpha, aclTensor *out,
                                         int8_t cubeMathType, uint64_t *workspaceSize,
                                         aclOpExecutor **executor)
{
    static const struct xs_front front = {"aclnnBaddbmm",
                                          {"self", "batch1", "batch2", "out"},
                                          3,
                                          3,
                                          .shapes = "[b or 1, m, k], [b or 1, k, n] and [b, m, n]"};
    const struct arguments args = {{self, batch1, batch2, out}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnInplaceBaddbmmGetWorkspaceSize(const aclTensor *selfRef, const aclTensor *batch1,
                                                const aclTensor *batch2, const aclScalar *beta,
                                                const aclScalar *alpha, int8_t cubeMathType,
                                                uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct xs_front front = {"aclnnInplaceBaddbmm",
                                          {"selfRef", "batch1", "batch2", "selfRef"},
                                          3,
                                          3,
                                          .shapes = "[b or 1, m, k], [b or 1, k, n] and [b, m, n]",
                                          .in_place = true};
    const struct arguments args = {{selfRef, batch1, batch2, selfRef}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

static aclTensor transposed_if(bool transpose, aclTensor t)
{
    if (transpose && t.rank == 2)
        return (aclTensor){t.data,
                           t.type,
                           t.format,
                           2,
                           t.offset,
                           {t.dims[1], t.dims[0]},
                           {t.strides[1], t.strides[0]}};
    return t;
}

aclnnStatus aclnnGemmGetWorkspaceSize(const aclTensor *A, const aclTensor *B, const aclTensor *C,
                                      float alpha, float beta, int64_t transA, int64_t transB,
                                      aclTensor *out, int8_t cubeMathType, uint64_t *workspaceSize,
                                      aclOpExecutor **executor)
{
    static const struct xs_front front = {
        "aclnnGemm", {"C", "op(A)", "op(B)", "out"},        2,
        2,           .shapes = "[m, k], [k, n] and [m, n]", .self_follows_factors = true};
    ACLNN_REQUIRE(A);
    ACLNN_REQUIRE(B);
    const aclTensor a = transposed_if(transA != 0, *A), b = transposed_if(transB != 0, *B);
    const aclScalar scalars[] = {{{beta, 0}}, {{alpha, 0}}};
    const struct arguments args = {{C, &a, &b, out}, &scalars[0], &scalars[1], cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}
