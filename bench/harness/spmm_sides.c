#include "spmm_sides.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "acl/acl.h"
#include "cann_ops_sparse.h"
#include "eigen_peer.h"
#include "mkl_peer.h"

struct entrant {
    struct entrant *next;
    const struct operands *o;
    sparse_matrix_t mkl;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    aclDataType compute_type;
    const void *one;
    void *buffer;
};

static const double zero; /* Its bytes are a zero of every type. */
static const aclsparseOperation_t as_is = ACL_SPARSE_OP_NON_TRANSPOSE;

/* ---- Operands ---- */

static xishu_dense make_dense(int64_t rows, int64_t cols, aclDataType type, bool by_column)
{
    return (by_column ? xishu_col_major : xishu_row_major)(
        allocate(rows * cols, aclDataTypeSize(type)), type, rows, cols);
}

static void store_integer(const xishu_dense *d, int64_t position, int x)
{
    const float real = (float)x;
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    if (d->type == ACL_FLOAT)
        ((float *)d->data)[position] = real;
    else if (d->type == ACL_DOUBLE)
        ((double *)d->data)[position] = x;
    else if (d->type == ACL_INT8)
        ((int8_t *)d->data)[position] = (int8_t)x;
    else
        ((uint16_t *)d->data)[position] =
            d->type == ACL_BF16 ? (uint16_t)(bits >> 16) : aclFloatToFloat16(real);
}

static double load_result(const xishu_dense *d, int64_t i, int64_t j)
{
    const int64_t position = i * d->row_stride + j * d->col_stride;
    if (d->type == ACL_FLOAT)
        return ((float *)d->data)[position];
    if (d->type == ACL_DOUBLE)
        return ((double *)d->data)[position];
    if (d->type == ACL_INT32)
        return ((int32_t *)d->data)[position];
    const uint16_t half = ((uint16_t *)d->data)[position];
    const union {
        uint32_t bits;
        float real;
    } widened = {(uint32_t)half << 16};
    return d->type == ACL_BF16 ? widened.real : aclFloat16ToFloat(half);
}

static void fill(const xishu_dense *d)
{
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++) {
            uint64_t hash = (uint64_t)(i * d->cols + j + d->rows) * 0x9E3779B97F4A7C15U;
            hash = (hash ^ hash >> 29) * 0x9E3779B97F4A7C15U;
            const int x = (int)(hash >> 61) - 4;
            store_integer(d, i * d->row_stride + j * d->col_stride, x + (x >= 0));
        }
}

struct operands *make_operands(const struct pattern *a, int64_t n, aclDataType type, bool by_column)
{
    struct operands *o = allocate(1, sizeof *o);
    const xishu_dense values = make_dense(1, a->nnz, type, false);
    *o = (struct operands){.a = a, .n = n, .by_column = by_column, .values = values.data};
    o->b = make_dense(a->cols, n, type, by_column);
    o->c = make_dense(a->rows, n, type == ACL_INT8 ? ACL_INT32 : type, by_column);
    snprintf(o->column, sizeof o->column, "%" PRId64, n);
    fill(&values);
    fill(&o->b);
    return o;
}

void free_operands(struct operands *o)
{
    for (struct entrant *e = o->entrants, *next; e; e = next) {
        next = e->next;
        if (e->mkl)
            mkl_sparse_destroy(e->mkl);
        aclsparseDestroySpMat(e->a);
        aclsparseDestroyDnMat(e->b);
        aclsparseDestroyDnMat(e->c);
        aclsparseDestroy(e->handle);
        release(e->buffer);
        release(e);
    }
    release(o->values);
    release(o->b.data);
    release(o->c.data);
    release(o);
}

static struct entrant *enter(struct operands *o)
{
    struct entrant *e = allocate(1, sizeof *e);
    *e = (struct entrant){.next = o->entrants, .o = o};
    return o->entrants = e;
}

static int64_t ld_of(const struct operands *o, const xishu_dense *d)
{
    return o->by_column ? d->col_stride : d->row_stride;
}

/* ---- Xishu ---- */

static void run_xishu(void *context)
{
    const struct entrant *e = context;
    require(aclsparseSpMM(e->handle, as_is, as_is, e->one, e->a, e->b, &zero, e->c, e->compute_type,
                          ACL_SPARSE_SPMM_ALG_DEFAULT, e->buffer));
}

static void run_preprocess(void *context)
{
    const struct entrant *e = context;
    require(aclsparseSpMMPreprocess(e->handle, as_is, as_is, e->one, e->a, e->b, &zero, e->c,
                                    e->compute_type, ACL_SPARSE_SPMM_ALG_DEFAULT, e->buffer));
}

struct side xishu_side(struct operands *o, enum planning planning)
{
    static const float one32 = 1;
    static const double one64 = 1;
    static const int32_t whole_one = 1;
    const struct pattern *a = o->a;
    const aclDataType type = o->b.type;
    const aclsparseOrder_t order = o->by_column ? ACL_SPARSE_ORDER_COL : ACL_SPARSE_ORDER_ROW;
    struct entrant *e = enter(o);
    size_t bytes;

    e->compute_type = type == ACL_DOUBLE ? ACL_DOUBLE : type == ACL_INT8 ? ACL_INT32 : ACL_FLOAT;
    e->one = type == ACL_DOUBLE ? (const void *)&one64
             : type == ACL_INT8 ? (const void *)&whole_one
                                : &one32;
    require(aclsparseCreate(&e->handle));
    require(aclsparseCreateCsr(&e->a, a->rows, a->cols, a->nnz, a->offsets, a->columns, o->values,
                               ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                               ACL_SPARSE_INDEX_BASE_ZERO, type));
    require(aclsparseCreateDnMat(&e->b, a->cols, o->n, ld_of(o, &o->b), o->b.data, type, order));
    require(
        aclsparseCreateDnMat(&e->c, a->rows, o->n, ld_of(o, &o->c), o->c.data, o->c.type, order));
    require(aclsparseSpMMGetBufferSize(e->handle, as_is, as_is, e->one, e->a, e->b, &zero, e->c,
                                       e->compute_type, ACL_SPARSE_SPMM_ALG_DEFAULT, &bytes));
    e->buffer = allocate(1, bytes);
    if (planning == CONSTANT_VALUES)
        require(xishu_declare_constant_values(e->a));
    if (planning != NO_PREPROCESS)
        run_preprocess(e);
    return (struct side){"Xishu", run_xishu, e, 0};
}

struct side preprocess_side(struct operands *o)
{
    struct side side = xishu_side(o, CONSTANT_VALUES);
    side.run = run_preprocess;
    return side;
}

/* ---- Peers ---- */

static sparse_layout_t mkl_layout(const struct operands *o)
{
    return o->by_column ? SPARSE_LAYOUT_COLUMN_MAJOR : SPARSE_LAYOUT_ROW_MAJOR;
}

static void run_mkl(void *context)
{
    const struct entrant *e = context;
    const struct operands *o = e->o;
    const int n = (int)o->n, ldb = (int)ld_of(o, &o->b), ldc = (int)ld_of(o, &o->c);
    if (o->b.type == ACL_DOUBLE)
        require_mkl(mkl_sparse_d_mm(SPARSE_OPERATION_NON_TRANSPOSE, 1, e->mkl, mkl_general,
                                    mkl_layout(o), o->b.data, n, ldb, 0, o->c.data, ldc));
    else
        require_mkl(mkl_sparse_s_mm(SPARSE_OPERATION_NON_TRANSPOSE, 1, e->mkl, mkl_general,
                                    mkl_layout(o), o->b.data, n, ldb, 0, o->c.data, ldc));
}

struct side mkl_side(struct operands *o, bool optimized)
{
    const struct pattern *a = o->a;
    struct entrant *e = enter(o);
    if (o->b.type == ACL_DOUBLE)
        require_mkl(mkl_sparse_d_create_csr(&e->mkl, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols,
                                            a->offsets, a->offsets + 1, a->columns, o->values));
    else
        require_mkl(mkl_sparse_s_create_csr(&e->mkl, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols,
                                            a->offsets, a->offsets + 1, a->columns, o->values));
    if (optimized) {
        require_mkl(mkl_sparse_set_mm_hint(e->mkl, SPARSE_OPERATION_NON_TRANSPOSE, mkl_general,
                                           mkl_layout(o), (int)o->n, 1000000));
        require_mkl(mkl_sparse_optimize(e->mkl));
    }
    return (struct side){optimized ? "MKL optimized" : "MKL", run_mkl, e, 0};
}

static void run_eigen(void *context)
{
    const struct operands *o = ((const struct entrant *)context)->o;
    eigen_spmm(o->a, o->values, o->b.data, o->c.data, o->n, o->b.type == ACL_DOUBLE);
}

struct side eigen_side(struct operands *o)
{
    return (struct side){"Eigen", run_eigen, enter(o), 0};
}

/* ---- Checking ---- */

static size_t bytes_of(const xishu_dense *d)
{
    return (size_t)(d->rows * d->cols) * aclDataTypeSize(d->type);
}

void check_sides(const struct operands *o, const struct side *judge, const struct side *sides,
                 size_t count)
{
    const xishu_dense want = make_dense(o->c.rows, o->c.cols, o->c.type, o->by_column);
    judge->run(judge->context);
    memcpy(want.data, o->c.data, bytes_of(&want));

    for (const struct side *side = sides; side < sides + count; side++) {
        const xishu_dense *got = &((const struct entrant *)side->context)->o->c;
        /* Sums of small integers are exact, so only a half type's last rounding may differ. */
        const double tolerance = aclDataTypeSize(got->type) == 2 ? 0x1p-8 : 0;
        memset(got->data, 0x55, bytes_of(got));
        side->run(side->context);
        if (got->type == want.type && got->row_stride == want.row_stride &&
            memcmp(got->data, want.data, bytes_of(got)) == 0)
            continue;
        for (int64_t i = 0; i < want.rows; i++)
            for (int64_t j = 0; j < want.cols; j++) {
                const double x = load_result(got, i, j), y = load_result(&want, i, j);
                if (!(fabs(x - y) <= tolerance * fabs(y)))
                    die("%s, width %s: %s gives %g at (%" PRId64 ", %" PRId64 "), but %s gives %g",
                        o->a->name, o->column, side->name, x, i, j, judge->name, y);
            }
    }
    release(want.data);
}
