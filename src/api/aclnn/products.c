/* The first phases of Addmm, Mm, Mv and BatchMatMul, which differ only in their ranks. */
#include <stdio.h>

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "api/aclnn/aclnn.h"
#include "core/rules.h"
#include "core/strict.h"

#undef aclnnAddmm
#undef aclnnInplaceAddmm

struct front {
    const char *names[XS_ROLES];
    int left_rank, right_rank; /* The output's is the latter. */
    const char *shapes;
    bool in_place;
};

struct arguments {
    const aclTensor *tensors[XS_ROLES];
    const aclScalar *beta, *alpha;
    int8_t math;
};

struct shape_text {
    char text[XS_MAX_RANK * 18 + 3];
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

/* Sees a tensor of up to three dimensions as a batch of matrices. */
static xishu_stack view_of(const aclTensor *t, bool as_column, struct xs_binding *binding)
{
    int64_t dims[3] = {1, 1, 1}, strides[3] = {0};
    const int first = as_column ? 1 : 3 - t->rank;
    for (int d = 0; d < t->rank; d++) {
        dims[first + d] = t->dims[d];
        strides[first + d] = t->dims[d] > 1 ? t->strides[d] : 0;
    }
    *binding = (struct xs_binding){t->data, t->offset};
    return (xishu_stack){
        {NULL, t->type, dims[1], dims[2], strides[1], strides[2]}, dims[0], strides[0]};
}

/* Fills in the executor's views. False if the three shapes do not make a product. */
static bool view_product(const struct front *front, const aclTensor *const t[XS_ROLES],
                         aclOpExecutor *e)
{
    if (t[XS_LEFT]->rank != front->left_rank || t[XS_RIGHT]->rank != front->right_rank ||
        t[XS_OUT]->rank != front->right_rank)
        return false;
    struct xs_addmm_job *x = &e->product;
    const bool vectors = front->right_rank == 1;
    x->a = view_of(t[XS_LEFT], false, &e->tensors[XS_LEFT]);
    x->b = view_of(t[XS_RIGHT], vectors, &e->tensors[XS_RIGHT]);
    x->out = view_of(t[XS_OUT], vectors, &e->tensors[XS_OUT]);
    const xishu_dense *a = &x->a.first, *b = &x->b.first, *out = &x->out.first;
    const int64_t right = x->b.count, batch = x->a.count == 1 ? right : x->a.count;
    x->a.count = x->b.count = batch;
    return (right == 1 || right == batch) && x->out.count == batch && a->cols == b->rows &&
           out->rows == a->rows && out->cols == b->cols;
}

static xishu_status view_tensors(const struct front *front, const aclTensor *const t[XS_ROLES],
                                 aclOpExecutor *e)
{
    const char *const *names = front->names;
    if (!view_product(front, t, e)) {
        const struct shape_text a = shape_of(t[XS_LEFT]), b = shape_of(t[XS_RIGHT]),
                                out = shape_of(t[XS_OUT]);
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is %s, %s is %s and %s is %s; they must be %s",
                       names[XS_LEFT], a.text, names[XS_RIGHT], b.text, names[XS_OUT], out.text,
                       front->shapes);
    }
    struct xs_addmm_job *x = &e->product;
    x->has_addend = t[XS_SELF] != NULL;
    if (!x->has_addend)
        return XISHU_OK;
    if (t[XS_SELF]->rank <= 2) {
        x->addend = view_of(t[XS_SELF], false, &e->tensors[XS_SELF]);
        if (xs_broadcasts_to(&x->addend.first, &x->out.first))
            return XISHU_OK;
    }
    const struct shape_text self = shape_of(t[XS_SELF]), out = shape_of(t[XS_OUT]);
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is %s, which does not broadcast to %s", names[XS_SELF],
                   self.text, out.text);
}

static xishu_status check_tensor(const aclTensor *t, const char *name)
{
    XS_TRY(xs_check_floating(t->type, name));
    /* Clients label plain tensors as NCL, NCHW and the like. */
    if (t->format == ACL_FORMAT_FRACTAL_NZ)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "%s is in ACL_FORMAT_FRACTAL_NZ, not ND", name);
    if (xs_strict() && xs_types[t->type].sum != ACL_FLOAT)
        return XS_STRICT_FAIL(XISHU_ERROR_TYPE, "%s is %s, not fp32, fp16 or bf16", name,
                              xs_type_name(t->type));
    return XISHU_OK;
}

static xishu_status set_math(int math, unsigned *flags)
{
    enum { USE_FP16 = 2, USE_HF32, USE_FP32_ADD };
    if (math < 0 || math > USE_FP32_ADD)
        return XS_FAIL(XISHU_ERROR_VALUE, "cubeMathType is %d; it must be from 0 to 4", math);
    if (xs_strict() && math == USE_FP32_ADD)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "cubeMathType is 4; it must be from 0 to 3");
    *flags = math == USE_FP16   ? XISHU_GEMM_ROUND_TO_FP16
             : math == USE_HF32 ? XISHU_GEMM_ROUND_TO_HF32
                                : 0;
    return XISHU_OK;
}

static xishu_status prepare(const struct front *front, struct arguments args, uint64_t *size,
                            aclOpExecutor **out)
{
    static const aclScalar one = {{1, 0}};
    const char *const *names = front->names;
    aclOpExecutor e = {.names = names, .in_place = front->in_place};
    *size = 0;
    *out = NULL;
    for (int part = 0; part < 2; part++) {
        e.product.alpha[part] = (args.alpha ? args.alpha : &one)->parts[part];
        e.product.beta[part] = (args.beta ? args.beta : &one)->parts[part];
    }
    XS_TRY(xs_check_environment());
    XS_TRY(set_math(args.math, &e.product.flags));
    XS_TRY(view_tensors(front, args.tensors, &e));
    for (int role = 0; role < XS_ROLES; role++)
        if (args.tensors[role])
            XS_TRY(check_tensor(args.tensors[role], names[role]));
    return xs_executor_create(&e, out);
}

static aclnnStatus first_phase(const char *function, const struct front *front,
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
    static const struct front front = {
        {"self", "mat1", "mat2", "out"}, 2, 2, "[m, k], [k, n] and [m, n]", false};
    const struct arguments args = {{self, mat1, mat2, out}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnInplaceAddmmGetWorkspaceSize(const aclTensor *selfRef, const aclTensor *mat1,
                                              const aclTensor *mat2, const aclScalar *beta,
                                              const aclScalar *alpha, int8_t cubeMathType,
                                              uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct front front = {
        {"selfRef", "mat1", "mat2", "selfRef"}, 2, 2, "[m, k], [k, n] and [m, n]", true};
    const struct arguments args = {{selfRef, mat1, mat2, selfRef}, beta, alpha, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnMmGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2, aclTensor *out,
                                    int8_t cubeMathType, uint64_t *workspaceSize,
                                    aclOpExecutor **executor)
{
    static const struct front front = {
        {NULL, "self", "mat2", "out"}, 2, 2, "[m, k], [k, n] and [m, n]", false};
    const struct arguments args = {{NULL, self, mat2, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnMvGetWorkspaceSize(const aclTensor *self, const aclTensor *vec, aclTensor *out,
                                    int8_t cubeMathType, uint64_t *workspaceSize,
                                    aclOpExecutor **executor)
{
    static const struct front front = {
        {NULL, "self", "vec", "out"}, 2, 1, "[m, k], [k] and [m]", false};
    const struct arguments args = {{NULL, self, vec, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

aclnnStatus aclnnBatchMatMulGetWorkspaceSize(const aclTensor *self, const aclTensor *mat2,
                                             aclTensor *out, int8_t cubeMathType,
                                             uint64_t *workspaceSize, aclOpExecutor **executor)
{
    static const struct front front = {
        {NULL, "self", "mat2", "out"}, 3, 3, "[b or 1, m, k], [b or 1, k, n] and [b, m, n]", false};
    const struct arguments args = {{NULL, self, mat2, out}, NULL, NULL, cubeMathType};
    return first_phase(__func__, &front, args, workspaceSize, executor);
}

/* Packing uses the library's own scratch, so no second phase needs a workspace. */
#define UNUSED __attribute__((unused))

aclnnStatus aclnnAddmm(UNUSED void *workspace, UNUSED uint64_t workspaceSize,
                       aclOpExecutor *executor, aclrtStream stream)
{
    return xs_executor_run(__func__, executor, stream);
}

aclnnStatus aclnnInplaceAddmm(UNUSED void *workspace, UNUSED uint64_t workspaceSize,
                              aclOpExecutor *executor, aclrtStream stream)
{
    return xs_executor_run(__func__, executor, stream);
}

aclnnStatus aclnnMm(UNUSED void *workspace, UNUSED uint64_t workspaceSize, aclOpExecutor *executor,
                    aclrtStream stream)
{
    return xs_executor_run(__func__, executor, stream);
}

aclnnStatus aclnnMv(UNUSED void *workspace, UNUSED uint64_t workspaceSize, aclOpExecutor *executor,
                    aclrtStream stream)
{
    return xs_executor_run(__func__, executor, stream);
}

aclnnStatus aclnnBatchMatMul(UNUSED void *workspace, UNUSED uint64_t workspaceSize,
                             aclOpExecutor *executor, aclrtStream stream)
{
    return xs_executor_run(__func__, executor, stream);
}
