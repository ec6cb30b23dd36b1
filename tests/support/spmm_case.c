#include "spmm_case.h"

const aclDataType spmm_types[SPMM_TYPES] = {ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16, ACL_BF16, ACL_INT8};

void fill_dense(const xishu_dense *d, double x)
{
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t j = 0; j < d->cols; j++)
            set_element(d, i, j, x);
}

size_t dense_bytes(const xishu_dense *d)
{
    const int64_t last = (d->rows - 1) * d->row_stride + (d->cols - 1) * d->col_stride;
    return d->rows && d->cols ? (size_t)((last + 1) * size_of(d->type)) : 0;
}

/* All bits set: NaN in the padding, and in a C that must not be read. */
static xishu_dense make_dense(int64_t rows, int64_t cols, aclDataType type, bool by_column,
                              int64_t padding, bool filled)
{
    xishu_dense d = {
        NULL, type, rows, cols, by_column ? 1 : cols + padding, by_column ? rows + padding : 1};
    if (dense_bytes(&d))
        d.data = memset(buffer(1, (int64_t)dense_bytes(&d)), 0xFF, dense_bytes(&d));
    for (int64_t i = 0; filled && i < rows; i++)
        for (int64_t j = 0; j < cols; j++)
            set_element(
                &d, i, j,
                (double)(type == ACL_INT8 ? random_between(-128, 127) : random_between(-4, 4)));
    return d;
}

static aclsparseDnMatDescr_t describe(const xishu_dense *d, bool by_column, bool transposed)
{
    aclsparseDnMatDescr_t descr;
    assert_ok(aclsparseCreateDnMat(
        &descr, transposed ? d->cols : d->rows, transposed ? d->rows : d->cols,
        by_column ? d->col_stride : d->row_stride, d->data, d->type,
        by_column != transposed ? ACL_SPARSE_ORDER_COL : ACL_SPARSE_ORDER_ROW));
    return descr;
}

/* `a` is op(A) stored by rows, unless the options call for the transpose of that. */
static void describe_sparse(struct spmm_case *t)
{
    const struct spmm_options *o = &t->options;
    const struct pattern *a = &t->a;
    const aclsparseIndexType_t offset_type =
        o->wide_offsets ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
    const aclsparseIndexType_t index_type =
        o->wide_columns ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
    const bool coo = o->format == ACL_SPARSE_FORMAT_COO;

    t->offsets = coo ? index_array(row_indices(a), a->nnz, o->wide_columns, o->base)
                     : index_array(a->offsets, a->rows + 1, o->wide_offsets, o->base);
    t->columns = index_array(a->columns, a->nnz, o->wide_columns, o->base);
    t->values = small_integers(a->nnz, o->type);
    if (coo)
        assert_ok(aclsparseCreateCoo(&t->mat_a, a->rows, a->cols, a->nnz, t->offsets, t->columns,
                                     t->values, index_type, o->base, o->type));
    else if (o->format == ACL_SPARSE_FORMAT_CSC)
        assert_ok(aclsparseCreateCsc(&t->mat_a, a->cols, a->rows, a->nnz, t->offsets, t->columns,
                                     t->values, offset_type, index_type, o->base, o->type));
    else
        assert_ok(aclsparseCreateCsr(&t->mat_a, a->rows, a->cols, a->nnz, t->offsets, t->columns,
                                     t->values, offset_type, index_type, o->base, o->type));
}

static bool is_flipped(const struct spmm_options *o)
{
    return o->transpose_a != (o->format == ACL_SPARSE_FORMAT_CSC);
}

struct spmm_case open_spmm(struct pattern a, int64_t n, struct spmm_options o)
{
    struct spmm_case t = {.options = o,
                          .a = a,
                          .alpha = o.scaled ? 2 : 1,
                          .beta = o.scaled ? -3 : 0,
                          .op_a = o.transpose_a,
                          .op_b = o.transpose_b};
    t.compute_type = o.type == ACL_DOUBLE ? ACL_DOUBLE : o.type == ACL_INT8 ? ACL_INT32 : ACL_FLOAT;
    t.b = make_dense(is_flipped(&o) ? a.rows : a.cols, n, o.type, o.b_by_column, o.padding, true);
    t.c = make_dense(is_flipped(&o) ? a.cols : a.rows, n, o.type == ACL_INT8 ? ACL_INT32 : o.type,
                     o.c_by_column, o.padding, o.scaled);
    t.mat_b = describe(&t.b, o.b_by_column, o.transpose_b);
    t.mat_c = describe(&t.c, o.c_by_column, false);
    describe_sparse(&t);
    assert_ok(aclsparseCreate(&t.handle));
    assert_ok(query_spmm(&t, &t.plan_bytes));
    t.plan = buffer(1, (int64_t)t.plan_bytes);
    if (o.constant)
        assert_ok(xishu_declare_constant_values(t.mat_a));
    return t;
}

void close_spmm(struct spmm_case *t)
{
    assert_ok(aclsparseDestroySpMat(t->mat_a));
    assert_ok(aclsparseDestroyDnMat(t->mat_b));
    assert_ok(aclsparseDestroyDnMat(t->mat_c));
    assert_ok(aclsparseDestroy(t->handle));
}

static union scalar scalar(const struct spmm_case *t, double x)
{
    if (t->compute_type == ACL_DOUBLE)
        return (union scalar){.f64 = x};
    return t->compute_type == ACL_INT32 ? (union scalar){.i32 = (int32_t)x}
                                        : (union scalar){.f32 = (float)x};
}

aclsparseStatus_t query_spmm(const struct spmm_case *t, size_t *bytes)
{
    const union scalar alpha = scalar(t, t->alpha), beta = scalar(t, t->beta);
    return aclsparseSpMMGetBufferSize(t->handle, t->op_a, t->op_b, &alpha, t->mat_a, t->mat_b,
                                      &beta, t->mat_c, t->compute_type, t->options.alg, bytes);
}

static aclsparseStatus_t call_phase(const struct spmm_case *t, bool preprocess)
{
    const union scalar alpha = scalar(t, t->alpha), beta = scalar(t, t->beta);
    return (preprocess ? aclsparseSpMMPreprocess
                       : aclsparseSpMM)(t->handle, t->op_a, t->op_b, &alpha, t->mat_a, t->mat_b,
                                        &beta, t->mat_c, t->compute_type, t->options.alg, t->plan);
}

aclsparseStatus_t preprocess_spmm(const struct spmm_case *t)
{
    return call_phase(t, true);
}

aclsparseStatus_t call_spmm(const struct spmm_case *t)
{
    return call_phase(t, false);
}

static xishu_dense expected_result(const struct spmm_case *t)
{
    const int64_t n = t->c.cols;
    double *sums = buffer(t->c.rows * n, sizeof *sums), *b = buffer(t->b.rows * n, sizeof *b);
    for (int64_t e = 0; e < t->b.rows * n; e++)
        b[e] = element(&t->b, e / n, e % n);
    for (int64_t line = 0; line < t->a.rows && t->alpha != 0; line++)
        for (int64_t p = t->a.offsets[line]; p < t->a.offsets[line + 1]; p++) {
            const int64_t i = is_flipped(&t->options) ? t->a.columns[p] : line,
                          k = is_flipped(&t->options) ? line : t->a.columns[p];
            const double value = get(t->values, t->options.type, p);
            for (int64_t j = 0; j < n; j++)
                sums[i * n + j] += value * b[k * n + j];
        }

    xishu_dense want = t->c;
    want.data = buffer_of(t->c.data, (int64_t)dense_bytes(&t->c), 1);
    for (int64_t e = 0; e < want.rows * n; e++)
        set_element(&want, e / n, e % n,
                    t->alpha * sums[e] +
                        (t->beta != 0 ? t->beta * element(&want, e / n, e % n) : 0));
    return want;
}

void verify_spmm(const struct spmm_case *t)
{
    const xishu_dense want = expected_result(t);
    aclrtStream stream;
    assert_ok(call_spmm(t));
    assert_ok(aclsparseGetStream(t->handle, &stream));
    assert_ok(aclrtSynchronizeStream(stream));

    for (int64_t i = 0; i < want.rows; i++)
        for (int64_t j = 0; j < want.cols; j++) {
            const double got = element(&t->c, i, j), right = element(&want, i, j);
            if (got != right && !(isnan(got) && isnan(right)))
                fail_msg("%s, %s, %" PRId64 " x %" PRId64 " x %" PRId64 ": C(%" PRId64 ", %" PRId64
                         ") is %g, not %g",
                         xishu_get_isa(), type_name(t->options.type), want.rows, t->b.rows,
                         want.cols, i, j, got, right);
            /* Zeros and NaNs may differ in sign. What still differs after this is padding. */
            const int64_t size = size_of(want.type),
                          at = (i * want.row_stride + j * want.col_stride) * size;
            memcpy((char *)want.data + at, (char *)t->c.data + at, (size_t)size);
        }
    assert_true(!want.data || memcmp(want.data, t->c.data, dense_bytes(&want)) == 0);
}

void check_spmm(struct pattern a, int64_t n, struct spmm_options options)
{
    struct spmm_case t = open_spmm(a, n, options);
    if (!options.unplanned)
        assert_ok(preprocess_spmm(&t));
    verify_spmm(&t);
    close_spmm(&t);
}
