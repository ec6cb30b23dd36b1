#include "operands.h"

#include "../harness/race.h"

grb graphblas_copy(const struct operand *a, grb type, int orientation)
{
    int64_t *coords = allocate(2 * (int64_t)a->nnz, sizeof *coords);
    grb copy;
    require(xishu_matrix_coords(a->ours, coords, coords + a->nnz));
    require_grb(GrB_Matrix_new(&copy, type, a->rows, a->cols));
    require_grb(GrB_Matrix_set_INT32(copy, orientation, GRB_ORIENTATION));
    require_grb(GrB_Matrix_build_FP32(copy, (uint64_t *)coords, (uint64_t *)coords + a->nnz,
                                      a->values, a->nnz, GrB_PLUS_FP32));
    require_grb(GrB_Matrix_wait(copy, GRB_MATERIALIZE));
    release(coords);
    return copy;
}

/* Frees `draft`. */
static struct operand finish(xishu_matrix *draft)
{
    struct operand a;
    xishu_arrays arrays;
    xishu_matrix *csr;
    require(xishu_matrix_convert(draft, XISHU_FORMAT_CSR, NULL, &csr));
    require(xishu_matrix_sum_duplicates(csr, &a.ours));
    require(xishu_matrix_arrays(a.ours, &arrays));
    xishu_matrix_free(csr);
    xishu_matrix_free(draft);

    a.rows = (int32_t)arrays.rows;
    a.cols = (int32_t)arrays.cols;
    a.nnz = (int32_t)xishu_matrix_nnz(a.ours);
    a.offsets = (int32_t *)arrays.outer;
    a.columns = (int32_t *)arrays.inner;
    a.values = (float *)arrays.values;
    a.graphblas = graphblas_copy(&a, GrB_FP32, GRB_BY_ROW);
    return a;
}

struct operand random_operand(const struct pattern *a)
{
    float *values = allocate(a->nnz, sizeof *values);
    xishu_matrix *draft;
    for (int32_t p = 0; p < a->nnz; p++)
        values[p] = 1 + (float)random_unit();
    require(xishu_matrix_from_csr(a->rows, a->cols, a->nnz, a->offsets, a->columns, values,
                                  ACL_INT32, ACL_FLOAT, &draft));
    release(values);
    return finish(draft);
}

struct operand transposed_operand(const struct operand *a)
{
    xishu_matrix *draft;
    require(xishu_matrix_transpose(a->ours, &draft));
    return finish(draft);
}

struct operand lower_triangle(const struct pattern *a)
{
    int32_t *rows = allocate(2 * (int64_t)a->nnz, sizeof *rows), *cols = rows + a->nnz, count = 0;
    uint8_t *ones = allocate(a->nnz, 1);
    for (int32_t i = 0; i < a->rows; i++)
        for (int32_t p = a->offsets[i]; p < a->offsets[i + 1]; p++) {
            const int32_t j = a->columns[p];
            rows[count] = i > j ? i : j;
            cols[count] = i > j ? j : i;
            ones[count] = 1;
            count += i != j;
        }
    xishu_matrix *edges, *once, *draft;
    require(xishu_matrix_from_coo(a->rows, a->cols, count, rows, cols, ones, ACL_INT32, ACL_BOOL,
                                  &edges));
    require(xishu_matrix_sum_duplicates(edges, &once));
    require(xishu_matrix_with_type(once, ACL_FLOAT, &draft));
    xishu_matrix_free(edges);
    xishu_matrix_free(once);
    release(rows);
    release(ones);
    return finish(draft);
}

void free_operand(struct operand a)
{
    xishu_matrix_free(a.ours);
    GrB_Matrix_free(&a.graphblas);
}
