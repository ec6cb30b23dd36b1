#include "sampled_case.h"

/* The descriptor holds `s`, or its transpose. */
static aclsparseDnMatDescr_t describe(const xishu_stack *s, bool by_column, bool transposed)
{
    const xishu_dense *d = &s->first;
    aclsparseDnMatDescr_t descr;
    assert_ok(aclsparseCreateDnMat(
        &descr, transposed ? d->cols : d->rows, transposed ? d->rows : d->cols,
        by_column ? d->col_stride : d->row_stride, d->data, d->type,
        by_column == transposed ? ACL_SPARSE_ORDER_ROW : ACL_SPARSE_ORDER_COL));
    assert_ok(aclsparseDnMatSetStridedBatch(descr, (int)s->count, s->stride));
    return descr;
}

/* Members share the pattern's offsets, but each shifts its columns. */
static void describe_sparse(struct problem *t, struct pattern p, int members)
{
    const struct options *o = &t->o;
    const aclsparseIndexType_t index = o->wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
    const int64_t length = members * t->stride, *rows = row_indices(&p);
    int64_t *outer = buffer(length, 8), *inner = buffer(length, 8);
    for (int m = 0; m < members; m++)
        for (int64_t e = 0; e < p.nnz; e++) {
            outer[m * t->stride + e] = rows[e];
            inner[m * t->stride + e] = (p.columns[e] + m) % p.cols;
        }
    const bool turned =
        (o->format == ACL_SPARSE_FORMAT_CSC) != (o->product == SPMM && o->op_first != AS_IS);
    t->row = turned ? inner : outer;
    t->col = turned ? outer : inner;
    t->x.first.rows = turned ? p.cols : p.rows;
    t->y.first.rows = turned ? p.rows : p.cols;
    t->values = random_stack(o->type, 1, members, p.nnz, PADDED_BATCH);
    t->inner = index_array(inner, length, o->wide, o->base);

    void *offsets = index_array(p.offsets, p.rows + 1, o->wide, o->base),
         *values = t->values.first.data;
    if (o->format == ACL_SPARSE_FORMAT_CSC) {
        assert_ok(aclsparseCreateCsc(&t->sparse, p.cols, p.rows, p.nnz, offsets, t->inner, values,
                                     index, index, o->base, o->type));
        assert_ok(aclsparseCsrSetStridedBatch(t->sparse, members, 0, t->stride));
    } else if (o->format == ACL_SPARSE_FORMAT_COO) {
        assert_ok(aclsparseCreateCoo(&t->sparse, p.rows, p.cols, p.nnz,
                                     index_array(outer, length, o->wide, o->base), t->inner, values,
                                     index, o->base, o->type));
        assert_ok(aclsparseCooSetStridedBatch(t->sparse, members, t->stride));
    } else {
        assert_ok(aclsparseCreateCsr(&t->sparse, p.rows, p.cols, p.nnz, offsets, t->inner, values,
                                     index, index, o->base, o->type));
        assert_ok(aclsparseCsrSetStridedBatch(t->sparse, members, 0, t->stride));
    }
}

aclsparseStatus_t call_phase(const struct problem *t, enum phase phase, size_t *bytes)
{
    const aclDataType sum = t->scalars.first.type;
    double complex on_host[2]; /* A buffer may be a device's memory. */
    aclsparsePointerMode_t mode = ACL_SPARSE_POINTER_MODE_HOST;
    aclsparseGetPointerMode(t->handle, &mode);
    memcpy(on_host, t->scalars.first.data, 2 * (size_t)size_of(sum));
    const void *alpha = mode == ACL_SPARSE_POINTER_MODE_HOST ? on_host : t->scalars.first.data,
               *beta = offset_by(alpha, size_of(sum));
    const aclsparseOperation_t first = t->o.op_first, op_y = t->o.op_y;
    if (t->o.product == SDDMM && phase == QUERY)
        return aclsparseSDDMMGetBufferSize(t->handle, first, op_y, alpha, t->mat_x, t->mat_y, beta,
                                           t->sparse, sum, 0, bytes);
    if (t->o.product == SDDMM)
        return (phase == RUN ? aclsparseSDDMM : aclsparseSDDMMPreprocess)(
            t->handle, first, op_y, alpha, t->mat_x, t->mat_y, beta, t->sparse, sum, 0, t->plan);
    if (phase == QUERY)
        return aclsparseSpMMGetBufferSize(t->handle, first, op_y, alpha, t->sparse, t->mat_y, beta,
                                          t->mat_x, sum, 0, bytes);
    return (phase == RUN ? aclsparseSpMM : aclsparseSpMMPreprocess)(
        t->handle, first, op_y, alpha, t->sparse, t->mat_y, beta, t->mat_x, sum, 0, t->plan);
}

struct problem open_problem(struct pattern p, int64_t k, struct options o)
{
    const int members = (int)greater(o.members, 1);
    const bool sampled = o.product == SDDMM;
    struct problem t = {.o = o, .k = k, .nnz = p.nnz, .stride = p.nnz + 3};
    size_t bytes;
    describe_sparse(&t, p, o.one_sparse ? 1 : members);
    t.x =
        random_stack(o.type, t.x.first.rows, members, k, o.x_by_column ? BY_COLUMNS : PADDED_BATCH);
    t.y = random_stack(o.type, t.y.first.rows, o.one_y ? 1 : members, k,
                       o.y_by_column ? BY_COLUMNS : PADDED_BATCH);
    t.mat_x = describe(&t.x, o.x_by_column, sampled && o.op_first != AS_IS);
    t.mat_y = describe(&t.y, o.y_by_column, sampled == (o.op_y == AS_IS));
    t.scalars = blank_stack(sum_type(o.type), 1, 1, 2, SIDE_BY_SIDE);
    set_stack_at(&t.scalars, 0, 0, 0, o.scaled ? 2 - I : 1);
    set_stack_at(&t.scalars, 0, 0, 1, o.scaled ? -3 + 2 * I : 0);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(call_phase(&t, QUERY, &bytes));
    t.plan = memset(buffer((int64_t)bytes, 1), 0xFF, bytes);
    return t;
}

void close_problem(const struct problem *t)
{
    assert_ok(aclsparseDestroySpMat(t->sparse));
    assert_ok(aclsparseDestroyDnMat(t->mat_x));
    assert_ok(aclsparseDestroyDnMat(t->mat_y));
    assert_ok(aclsparseDestroy(t->handle));
    free_buffers();
}

const xishu_stack *output_of(const struct problem *t)
{
    return t->o.product == SDDMM ? &t->values : &t->x;
}

double complex *scale_output(const struct problem *t, double complex factor)
{
    const xishu_stack *out = output_of(t);
    double complex *expected = expectation(out);
    for (int64_t i = 0; i < out->first.rows; i++)
        for (int64_t m = 0; m < out->count; m++)
            for (int64_t j = 0; j < out->first.cols; j++)
                if (factor == 0)
                    set_stack_at(out, i, m, j, NAN);
                else
                    EXPECTED(expected, *out, i, m, j) = factor * stack_at(out, i, m, j);
    return expected;
}

static double complex under(aclsparseOperation_t op, double complex x)
{
    return op == CONJUGATE ? conj(x) : x;
}

double complex *expected_output(const struct problem *t)
{
    const double complex alpha = stack_at(&t->scalars, 0, 0, 0);
    double complex *expected = scale_output(t, stack_at(&t->scalars, 0, 0, 1));
    for (int64_t m = 0; alpha != 0 && m < t->x.count; m++)
        for (int64_t p = 0, own = m % t->values.count; p < t->nnz; p++)
            for (int64_t j = 0; j < t->k; j++) {
                const int64_t row = t->row[own * t->stride + p], col = t->col[own * t->stride + p];
                const double complex y =
                    alpha * under(t->o.op_y, stack_at(&t->y, col, m % t->y.count, j));
                if (t->o.product == SDDMM)
                    expected[m * t->nnz + p] +=
                        under(t->o.op_first, stack_at(&t->x, row, m, j)) * y;
                else
                    EXPECTED(expected, t->x, row, m, j) +=
                        under(t->o.op_first, stack_at(&t->values, 0, own, p)) * y;
            }
    return expected;
}

void verify_problem(const struct problem *t)
{
    const double complex *expected = expected_output(t);
    assert_ok(call_phase(t, RUN, NULL));
    assert_stack(output_of(t), expected, 0);
}
