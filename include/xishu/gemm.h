/* Dense times dense. Include xishu.h. */
#ifndef XISHU_GEMM_H
#define XISHU_GEMM_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

/* Flags of xishu_addmm. */
enum {
    XISHU_GEMM_CONJUGATE_A = 1,
    XISHU_GEMM_CONJUGATE_B = 2,
    /* At most one of these. They first round whichever of a and b are fp32. */
    XISHU_GEMM_ROUND_TO_FP16 = 4,
    XISHU_GEMM_ROUND_TO_HF32 = 8, /* fp32's range with 10 fraction bits */
    /* The caller vouches for every argument, as in BLAS. For tiny products, and for views that
     * interleave without sharing an element, which the check would call an overlap. */
    XISHU_GEMM_UNCHECKED = 16
};

/* out = beta * addend + alpha * a * b
 *
 * fp32, fp16 and bf16 mix freely: they are summed in fp32 and rounded once. With fp64, complex64
 * or complex128, all four have the same type. A scalar is {real, imaginary}, and NULL means 1.
 *
 * `addend` has out's shape, or 1 for a dimension that it is repeated along; NULL adds nothing. It
 * may be the same view as `out`, which overlaps nothing otherwise. beta == 0 never reads the
 * addend, and alpha == 0 never reads a or b. */
XISHU_API xishu_status xishu_addmm(const xishu_dense *addend, const xishu_dense *a,
                                   const xishu_dense *b, const double *beta, const double *alpha,
                                   const xishu_dense *out, unsigned flags);

/* c = alpha * a * b + beta * c, by the same rules. */
XISHU_API xishu_status xishu_gemm(double alpha, const xishu_dense *a, const xishu_dense *b,
                                  double beta, const xishu_dense *c);

/* How threads share a dense product. Each repeats its bits for the same number of threads. */
typedef enum xishu_schedule {
    XISHU_SCHEDULE_AUTO = 0,     /* By shape and thread count. */
    XISHU_SCHEDULE_SLICED_K = 1, /* Whole tiles of the output. */
    XISHU_SCHEDULE_SPLIT_K = 2,  /* Equal parts of k for each tile, which are then added up. */
    XISHU_SCHEDULE_STREAM_K = 3  /* Equal shares of all the inner iterations. */
} xishu_schedule;

/* Sets the schedule of later dense products, aclnn's and BLAS's too, for the whole process. */
XISHU_API xishu_status xishu_set_gemm_schedule(xishu_schedule schedule);
XISHU_API xishu_schedule xishu_get_gemm_schedule(void);

/* Plans a row-major product of m x k by k x n, and runs nothing. *used is the schedule that it
 * would follow, and *balance the threads' mean arithmetic over the busiest one's, from 0 to 1.
 * Either may be NULL. */
XISHU_API xishu_status xishu_gemm_balance(aclDataType type, int64_t m, int64_t n, int64_t k,
                                          int threads, xishu_schedule schedule,
                                          xishu_schedule *used, double *balance);

XISHU_END_DECLS

#endif
