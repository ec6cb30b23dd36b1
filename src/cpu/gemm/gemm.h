/* The dense engine: c = activation(alpha * a * b + beta * addend). An operator that makes its own
 * factors may also call its packing and its kernels. */
#ifndef XS_CPU_GEMM_GEMM_H
#define XS_CPU_GEMM_GEMM_H

#include "cpu/common/kernels/epilogue.h"
#include "cpu/gemm/kernels/gemm.h"
#include "cpu/gemm/kernels/panel.h"
#include "xishu/gemm.h"

/* All four operands have one sum type: fp32, fp16 and bf16 mix, and other types do not. */
struct xs_gemm_product {
    int64_t m, n, k;
    struct xs_operand a, b, c;
    struct xs_operand addend; /* c itself, or apart from it. A bias has row_stride 0. */
    double alpha[2], beta[2]; /* Real and imaginary. A scalar of 0 leaves its operands unread. */
    unsigned flags;           /* XISHU_GEMM_* */
    xishu_activation activation;
    xishu_schedule schedule;
    int threads;
};

/* Runs a checked product in this thread's xs_scratch. It can only run out of memory, and does so
 * before it writes. */
xishu_status xs_gemm(const struct xs_gemm_product *product);

/* How evenly a schedule shares such a product out. It sets *schedule to the one that is used. */
double xs_balance_of(aclDataType type, int64_t m, int64_t n, int64_t k, int threads,
                     xishu_schedule *schedule);

/* Runs a product in the caller's scratch, which is aligned to a cache line. With threads == 1 this
 * may be called from a parallel task. */
void xs_gemm_in(const struct xs_gemm_product *product, void *scratch);

/* The scratch that this product needs. Pointers matter only in being NULL or not. */
int64_t xs_gemm_bytes(const struct xs_gemm_product *product);

#endif
