#include "products.h"

#include <complex.h>

static bool is_complex(aclDataType type)
{
    return type == ACL_COMPLEX64 || type == ACL_COMPLEX128;
}

static bool is_single(aclDataType type)
{
    return type == ACL_FLOAT || type == ACL_COMPLEX64;
}

/* A complex double is laid out as Xishu's scalars are. */
union number {
    double parts[2];
    double complex whole;
};

static inline union number load(const void *values, aclDataType type, int64_t i)
{
    const int parts = 1 + is_complex(type);
    union number x = {{0, 0}};
    for (int part = 0; part < parts; part++)
        x.parts[part] = is_single(type) ? ((const float *)values)[i * parts + part]
                                        : ((const double *)values)[i * parts + part];
    return x;
}

static void store(void *values, aclDataType type, int64_t i, union number x)
{
    const int parts = 1 + is_complex(type);
    for (int part = 0; part < parts; part++)
        if (is_single(type))
            ((float *)values)[i * parts + part] = (float)x.parts[part];
        else
            ((double *)values)[i * parts + part] = x.parts[part];
}

static double complex element(const xishu_dense *x, int64_t i, int64_t j, bool conjugate)
{
    union number z = load(x->data, x->type, i * x->row_stride + j * x->col_stride);
    z.parts[1] = conjugate ? -z.parts[1] : z.parts[1];
    return z.whole;
}

/* BLAS has no way to say that memory ran out, so this gives the answer without any. */
__attribute__((cold)) static void multiply_slowly(double complex alpha, const xishu_dense *a,
                                                  const xishu_dense *b, double complex beta,
                                                  const xishu_dense *c, unsigned flags)
{
    for (int64_t i = 0; i < c->rows; i++)
        for (int64_t j = 0; j < c->cols; j++) {
            union number total = {{0, 0}};
            for (int64_t p = 0; p < a->cols && alpha != 0; p++)
                total.whole += element(a, i, p, flags & XISHU_GEMM_CONJUGATE_A) *
                               element(b, p, j, flags & XISHU_GEMM_CONJUGATE_B);
            if (a->cols > 0)
                total.whole *= alpha;
            if (beta != 0)
                total.whole += beta * element(c, i, j, false);
            store(c->data, c->type, i * c->row_stride + j * c->col_stride, total);
        }
}

static inline void multiply(const void *alpha, const xishu_dense *a, const xishu_dense *b,
                            const void *beta, const xishu_dense *c, unsigned flags)
{
    const union number times = load(alpha, c->type, 0), keep = load(beta, c->type, 0);
    if (keep.whole == 1 && (times.whole == 0 || a->cols == 0))
        return;
    /* LAPACK passes rows and columns of one array, which Xishu's check would call overlaps. */
    if (xishu_addmm(c, a, b, keep.parts, times.parts, c, flags | XISHU_GEMM_UNCHECKED) != XISHU_OK)
        multiply_slowly(times.whole, a, b, keep.whole, c, flags);
}

static bool is_layout(CBLAS_LAYOUT layout)
{
    return layout == CblasRowMajor || layout == CblasColMajor;
}

static bool is_transpose(CBLAS_TRANSPOSE trans)
{
    return trans >= CblasNoTrans && trans <= CblasConjNoTrans;
}

static bool transposes(CBLAS_TRANSPOSE trans)
{
    return trans == CblasTrans || trans == CblasConjTrans;
}

static bool conjugates(CBLAS_TRANSPOSE trans)
{
    return trans == CblasConjTrans || trans == CblasConjNoTrans;
}

/* Views op(values), which is rows x cols. False if `ld` is too small. */
static bool view(const void *values, aclDataType type, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans,
                 int rows, int cols, int ld, xishu_dense *out)
{
    const bool by_rows = (layout == CblasRowMajor) != transposes(trans);
    *out = (xishu_dense){(void *)values, type, rows, cols, by_rows ? ld : 1, by_rows ? 1 : ld};
    return ld >= 1 && ld >= (by_rows ? cols : rows);
}

/* With a negative step, the first element is the last in memory. */
static xishu_dense column(const void *values, aclDataType type, int64_t length, int step)
{
    char *first = (char *)values;
    if (step < 0)
        first -= (length - 1) * step * (int64_t)aclDataTypeSize(type);
    return (xishu_dense){first, type, length, 1, step, 1};
}

int blas_gemm(aclDataType type, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans_a,
              CBLAS_TRANSPOSE trans_b, int m, int n, int k, const void *alpha, const void *a,
              int lda, const void *b, int ldb, const void *beta, void *c, int ldc)
{
    xishu_dense left, right, out;
    const int bad = !is_layout(layout)                                      ? 1
                    : !is_transpose(trans_a)                                ? 2
                    : !is_transpose(trans_b)                                ? 3
                    : m < 0                                                 ? 4
                    : n < 0                                                 ? 5
                    : k < 0                                                 ? 6
                    : !view(a, type, layout, trans_a, m, k, lda, &left)     ? 9
                    : !view(b, type, layout, trans_b, k, n, ldb, &right)    ? 11
                    : !view(c, type, layout, CblasNoTrans, m, n, ldc, &out) ? 14
                                                                            : 0;
    if (bad || m == 0 || n == 0)
        return bad;
    multiply(alpha, &left, &right, beta, &out,
             (conjugates(trans_a) ? XISHU_GEMM_CONJUGATE_A : 0) |
                 (conjugates(trans_b) ? XISHU_GEMM_CONJUGATE_B : 0));
    return 0;
}

int blas_gemv(aclDataType type, CBLAS_LAYOUT layout, CBLAS_TRANSPOSE trans, int m, int n,
              const void *alpha, const void *a, int lda, const void *x, int incx, const void *beta,
              void *y, int incy)
{
    const int rows = transposes(trans) ? n : m, cols = transposes(trans) ? m : n;
    xishu_dense matrix;
    const int bad = !is_layout(layout)                                        ? 1
                    : !is_transpose(trans)                                    ? 2
                    : m < 0                                                   ? 3
                    : n < 0                                                   ? 4
                    : !view(a, type, layout, trans, rows, cols, lda, &matrix) ? 7
                    : incx == 0                                               ? 9
                    : incy == 0                                               ? 12
                                                                              : 0;
    if (bad || m == 0 || n == 0) /* Unlike GEMM, an empty sum does not even scale y. */
        return bad;
    const xishu_dense in = column(x, type, cols, incx), out = column(y, type, rows, incy);
    multiply(alpha, &matrix, &in, beta, &out, conjugates(trans) ? XISHU_GEMM_CONJUGATE_A : 0);
    return 0;
}
