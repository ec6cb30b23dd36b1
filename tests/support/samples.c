#include "samples.h"

const aclDataType float_types[6] = {ACL_FLOAT, ACL_DOUBLE,    ACL_FLOAT16,
                                    ACL_BF16,  ACL_COMPLEX64, ACL_COMPLEX128};

const struct storage storages[19] = {
    {.format = XISHU_FORMAT_CSR},
    {.format = XISHU_FORMAT_CSR, .wide = true},
    {.format = XISHU_FORMAT_CSC},
    {.format = XISHU_FORMAT_COO, .wide = true},
    {.format = XISHU_FORMAT_DOK},
    {.format = XISHU_FORMAT_DOK, .transposed = true},
    {.format = XISHU_FORMAT_BSR, .block_rows = 4, .block_cols = 4},
    {.format = XISHU_FORMAT_BSR, .block_rows = 11, .block_cols = 19, .wide = true},
    {.format = XISHU_FORMAT_BSR, .block_rows = 18, .block_cols = 3, .col_major_blocks = true},
    {.format = XISHU_FORMAT_BSR, .block_rows = 2, .block_cols = 5, .transposed = true},
    {.format = XISHU_FORMAT_ELL},
    {.format = XISHU_FORMAT_ELL, .block_rows = 5, .wide = true},
    {.format = XISHU_FORMAT_ELL, .block_rows = INT32_MAX},
    {.format = XISHU_FORMAT_ELL, .block_rows = 3, .transposed = true},
    {.format = XISHU_FORMAT_DIA},
    {.format = XISHU_FORMAT_DIA, .wide = true, .transposed = true},
    {.format = XISHU_FORMAT_BITMAP},
    {.format = XISHU_FORMAT_BITMAP, .block_rows = 3, .block_cols = 21, .wide = true},
    {.format = XISHU_FORMAT_BITMAP, .block_rows = 1, .block_cols = 64, .transposed = true},
};

void *small_numbers(int64_t count, aclDataType type)
{
    return small_integers(part_of(type) == type ? count : 2 * count, part_of(type));
}

double complex rounded_number(double complex x, aclDataType type)
{
    return type == ACL_FLOAT16 || type == ACL_BF16 ? rounded(creal(x), type) : x;
}

struct sample sample_of(struct pattern a, aclDataType type)
{
    return (struct sample){
        a.rows, a.cols, a.nnz, row_indices(&a), a.columns, small_numbers(a.nnz, type), type};
}

struct sample shuffled(struct sample a)
{
    const int64_t size = size_of(a.type);
    struct sample out = a;
    out.row = buffer(a.nnz, 8);
    out.col = buffer(a.nnz, 8);
    out.values = buffer(a.nnz, size);
    for (int64_t p = 0; p < a.nnz; p++) {
        const int64_t q = random_between(0, p);
        out.row[p] = out.row[q];
        out.col[p] = out.col[q];
        memmove(offset_by(out.values, p * size), offset_by(out.values, q * size), (size_t)size);
        out.row[q] = a.row[p];
        out.col[q] = a.col[p];
        memcpy(offset_by(out.values, q * size), offset_by(a.values, p * size), (size_t)size);
    }
    return out;
}

struct sample transposed_sample(struct sample a)
{
    return (struct sample){a.cols, a.rows, a.nnz, a.col, a.row, a.values, a.type};
}

xishu_matrix *coo_of(const struct sample *a)
{
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_coo(a->rows, a->cols, a->nnz, a->row, a->col, a->values, ACL_INT64,
                                    a->type, &m));
    return m;
}

static void *copy_indices(const void *from, aclDataType type, int64_t count, bool wide, int base)
{
    void *to = buffer(count, index_size(wide));
    for (int64_t i = 0; i < count; i++) {
        const int64_t index = (int64_t)get(from, type, i);
        set_index(to, wide, i, index < 0 ? index : index + base);
    }
    return to;
}

static void *copy_values(const xishu_matrix *m, const xishu_arrays *a, bool col_major_blocks)
{
    const int64_t size = size_of(a->value_type), area = a->block_rows * a->block_cols;
    void *values = buffer(a->nnz, size);
    int64_t *coords = malloc((size_t)(2 * a->nnz + 1) * sizeof *coords);
    assert_ok(xishu_matrix_coords(m, coords, coords + a->nnz));
    for (int64_t p = 0; p < a->nnz; p++) {
        const int64_t q = !col_major_blocks ? p
                                            : p - p % area + p % a->block_cols * a->block_rows +
                                                  p % area / a->block_cols;
        if (coords[p] < 0 && !is_integer(a->value_type))
            put_number(values, a->value_type, q, NAN);
        else
            memcpy(offset_by(values, q * size), offset_by(a->values, p * size), (size_t)size);
    }
    free(coords);
    return values;
}

xishu_arrays arrays_of(const struct sample *a, struct storage storage)
{
    const struct sample stored = storage.transposed ? transposed_sample(*a) : *a;
    const xishu_format_options options = {.block_rows = storage.block_rows,
                                          .block_cols = storage.block_cols};
    xishu_matrix *coo = coo_of(&stored), *m;
    xishu_arrays out;
    assert_ok(xishu_matrix_convert(coo, storage.format, &options, &m));
    assert_ok(xishu_matrix_arrays(m, &out));
    out.values = copy_values(m, &out, storage.col_major_blocks);
    out.outer = copy_indices(out.outer, out.outer_type, out.outer_count, storage.wide, 0);
    out.inner = copy_indices(out.inner, out.inner_type, out.inner_count, storage.wide, 0);
    out.masks = buffer_of(out.masks, out.mask_count, sizeof *out.masks);
    out.outer_type = out.inner_type = storage.wide ? ACL_INT64 : ACL_INT32;
    out.col_major_blocks = storage.col_major_blocks;
    out.transposed = storage.transposed;
    xishu_matrix_free(coo);
    xishu_matrix_free(m);
    return out;
}

xishu_matrix *matrix_of(const struct sample *a, struct storage storage, unsigned flags)
{
    const xishu_arrays arrays = arrays_of(a, storage);
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_arrays(&arrays, flags, &m));
    return m;
}

aclsparseSpMatDescr_t descriptor_of(const xishu_arrays *a, int base)
{
    const bool wide = a->outer_type == ACL_INT64;
    const aclsparseIndexType_t index = wide ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
    const aclsparseIndexBase_t from = (aclsparseIndexBase_t)base;
    void *outer =
        base ? copy_indices(a->outer, a->outer_type, a->outer_count, wide, 1) : (void *)a->outer;
    void *inner =
        base ? copy_indices(a->inner, a->inner_type, a->inner_count, wide, 1) : (void *)a->inner;
    void *values = (void *)a->values;
    aclsparseSpMatDescr_t d = NULL;
    if (a->format == XISHU_FORMAT_CSR || a->format == XISHU_FORMAT_CSC)
        assert_ok((a->format == XISHU_FORMAT_CSR ? aclsparseCreateCsr : aclsparseCreateCsc)(
            &d, a->rows, a->cols, a->nnz, outer, inner, values, index, index, from, a->value_type));
    if (a->format == XISHU_FORMAT_COO)
        assert_ok(aclsparseCreateCoo(&d, a->rows, a->cols, a->nnz, outer, inner, values, index,
                                     from, a->value_type));
    if (a->format == XISHU_FORMAT_ELL) {
        int64_t entries = 0;
        for (int64_t p = 0; p < a->nnz; p++)
            entries += get(a->inner, a->inner_type, p) >= 0;
        assert_ok(aclsparseCreateSlicedEll(&d, a->rows, a->cols, entries, a->nnz, a->block_rows,
                                           outer, inner, values, index, index, from,
                                           a->value_type));
    }
    if (a->format == XISHU_FORMAT_BSR && a->rows % a->block_rows == 0 &&
        a->cols % a->block_cols == 0)
        assert_ok(aclsparseCreateBsr(
            &d, a->rows / a->block_rows, a->cols / a->block_cols, a->inner_count, a->block_rows,
            a->block_cols, outer, inner, values, index, index, from, a->value_type,
            a->col_major_blocks ? ACL_SPARSE_ORDER_COL : ACL_SPARSE_ORDER_ROW));
    return d;
}

double complex *dense_of(const struct sample *a)
{
    double complex *dense = buffer(a->rows * a->cols, sizeof *dense);
    for (int64_t p = 0; p < a->nnz; p++)
        dense[a->row[p] * a->cols + a->col[p]] += number(a->values, a->type, p);
    return dense;
}

void assert_holds(const xishu_matrix *m, const struct sample *a)
{
    const int64_t count = a->rows * a->cols, size = size_of(a->type);
    const bool by_column = random_between(0, 1);
    const double complex *expected = dense_of(a);
    void *found = buffer(count, size);
    if (count > 0)
        memset(found, 0x55, (size_t)(count * size));
    const xishu_dense out =
        (by_column ? xishu_col_major : xishu_row_major)(found, a->type, a->rows, a->cols);
    assert_ok(xishu_matrix_to_dense(m, &out));
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t j = 0; j < a->cols; j++)
            if (number(found, a->type, i * out.row_stride + j * out.col_stride) !=
                expected[i * a->cols + j])
                fail_msg("%s of %s, %d x %d, is wrong at (%d, %d)",
                         xishu_format_name(xishu_matrix_format(m)), type_name(a->type),
                         (int)a->rows, (int)a->cols, (int)i, (int)j);
}

xishu_matrix *in_format(const xishu_matrix *m, xishu_format format, int64_t block_rows,
                        int64_t block_cols)
{
    const xishu_format_options options = {.block_rows = block_rows, .block_cols = block_cols};
    xishu_matrix *out;
    assert_ok(xishu_matrix_convert(m, format, &options, &out));
    return out;
}

xishu_arrays arrays_in(const xishu_matrix *m)
{
    xishu_arrays a;
    assert_ok(xishu_matrix_arrays(m, &a));
    return a;
}

xishu_matrix *three_by_three(void)
{
    xishu_matrix *m;
    assert_ok(xishu_matrix_from_csr(3, 3, 4, (int32_t[]){0, 2, 2, 4}, (int32_t[]){0, 1, 0, 2},
                                    (float[]){1, 2, 4, 5}, ACL_INT32, ACL_FLOAT, &m));
    return m;
}
