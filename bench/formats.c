/* BSR SpMM, COO to CSR and transposition, against MKL over the SpMM set. All are fp32.
 *
 * A column 8:32 means blocks of 8 x 8 and a B of 32 columns, and the peer is the faster of MKL's
 * plain and optimized BSR calls. A scattered matrix in large blocks would fill gigabytes, so
 * each is cut off at the block row that reaches 2^21 values.
 *
 * The conversions race mkl_sparse_convert_csr, and each side allocates and frees its result. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/matrices.h"
#include "harness/mkl_peer.h"
#include "harness/race.h"
#include "xishu.h"

static const struct race bsr_race = {"BSR SpMM", 1.2, 0, true};
static const struct race coo_race = {"COO to CSR", 1, 0, true};
static const struct race transpose_race = {"Transpose", 1, 0, true};

static float *random_floats(int64_t count)
{
    float *array = allocate(count, sizeof *array);
    for (int64_t i = 0; i < count; i++)
        array[i] = (float)random_unit();
    return array;
}

/* ---- BSR SpMM ---- */

/* A scattered matrix in large blocks would fill gigabytes, so its leading block rows stand for it.
 */
enum { MOST_VALUES = 1 << 21, WIDEST = 128 };

struct blocks {
    int32_t side, lines, columns, count;
    int32_t *offsets, *indices;
};

static struct blocks blocks_of(const struct pattern *a, int32_t side)
{
    const int32_t lines = (a->rows + side - 1) / side, columns = (a->cols + side - 1) / side;
    struct blocks b = {
        side, 0, columns, 0, allocate(lines + 1, 4), allocate(MOST_VALUES + columns, 4)};
    bool *used = allocate(columns, sizeof *used);
    while (b.lines < lines && (int64_t)b.count * side * side < MOST_VALUES) {
        const int32_t first = b.lines * side, end = first + side < a->rows ? first + side : a->rows;
        for (int32_t p = a->offsets[first]; p < a->offsets[end]; p++)
            used[a->columns[p] / side] = true;
        for (int32_t j = 0; j < columns; j++)
            if (used[j]) {
                b.indices[b.count++] = j;
                used[j] = false;
            }
        b.offsets[++b.lines] = b.count;
    }
    release(used);
    return b;
}

struct product {
    xishu_matrix *ours;
    sparse_matrix_t theirs;
    xishu_dense b, c;
};

static void multiply_ours(void *context)
{
    const struct product *p = context;
    require(xishu_spmm(1, p->ours, &p->b, 0, &p->c));
}

static void multiply_theirs(void *context)
{
    const struct product *p = context;
    const int n = (int)p->c.cols;
    require_mkl(mkl_sparse_s_mm(SPARSE_OPERATION_NON_TRANSPOSE, 1, p->theirs, mkl_general,
                                SPARSE_LAYOUT_ROW_MAJOR, p->b.data, n, n, 0, p->c.data, n));
}

static void race_width(const char *name, const char *column, const struct blocks *a, float *values,
                       struct product plain)
{
    const int64_t count = plain.c.rows * plain.c.cols;
    struct product hinted = plain;
    for (int i = 0; i < 2; i++)
        require_mkl(mkl_sparse_s_create_bsr(
            i ? &hinted.theirs : &plain.theirs, SPARSE_INDEX_BASE_ZERO, SPARSE_LAYOUT_ROW_MAJOR,
            a->lines, a->columns, a->side, a->offsets, a->offsets + 1, a->indices, values));
    const bool optimized =
        mkl_sparse_set_mm_hint(hinted.theirs, SPARSE_OPERATION_NON_TRANSPOSE, mkl_general,
                               SPARSE_LAYOUT_ROW_MAJOR, (int)plain.c.cols,
                               1000000) == SPARSE_STATUS_SUCCESS &&
        mkl_sparse_optimize(hinted.theirs) == SPARSE_STATUS_SUCCESS;

    float *c = plain.c.data, *expected = allocate(count, sizeof *expected);
    multiply_theirs(&plain);
    memcpy(expected, c, (size_t)count * sizeof *c);
    memset(c, 0xFF, (size_t)count * sizeof *c);
    multiply_ours(&plain);
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(c[i] - expected[i]) <= 1e-4F * expected[i]))
            die("BSR SpMM differs from MKL's on %s", name);
    release(expected);

    struct side sides[] = {{"Xishu", multiply_ours, &plain, 0},
                           {"MKL", multiply_theirs, &plain, 0},
                           {"MKL optimized", multiply_theirs, &hinted, 0}};
    time_sides(sides, 2 + optimized);
    record(&bsr_race,
           (struct outcome){name, column, sides[0].seconds, fastest(sides + 1, 1 + optimized),
                            2.0 * a->count * a->side * a->side * (double)plain.c.cols, 0});
    mkl_sparse_destroy(plain.theirs);
    mkl_sparse_destroy(hinted.theirs);
}

static void race_blocks(const struct pattern *pattern)
{
    float *b = random_floats(((int64_t)pattern->cols + 32) * WIDEST),
          *c = allocate(((int64_t)pattern->rows + 32) * WIDEST, sizeof *c);
    for (int32_t side = 4; side <= 32; side *= 2) {
        const struct blocks a = blocks_of(pattern, side);
        const int64_t nnz = (int64_t)a.count * side * side;
        float *values = random_floats(nnz);
        const xishu_arrays arrays = {.format = XISHU_FORMAT_BSR,
                                     .rows = (int64_t)a.lines * side,
                                     .cols = (int64_t)a.columns * side,
                                     .outer = a.offsets,
                                     .inner = a.indices,
                                     .values = values,
                                     .outer_count = a.lines + 1,
                                     .inner_count = a.count,
                                     .nnz = nnz,
                                     .outer_type = ACL_INT32,
                                     .inner_type = ACL_INT32,
                                     .value_type = ACL_FLOAT,
                                     .block_rows = side,
                                     .block_cols = side};
        xishu_matrix *ours;
        require(xishu_matrix_from_arrays(&arrays, XISHU_ARRAYS_BORROW, &ours));
        for (int n = 8; n <= WIDEST; n *= 4) {
            char column[32];
            snprintf(column, sizeof column, "%d:%d", side, n);
            if (wants_column(column))
                race_width(pattern->name, column, &a, values,
                           (struct product){ours, NULL,
                                            xishu_row_major(b, ACL_FLOAT, arrays.cols, n),
                                            xishu_row_major(c, ACL_FLOAT, arrays.rows, n)});
        }
        xishu_matrix_free(ours);
        release(values);
        release(a.offsets);
        release(a.indices);
    }
    release(b);
    release(c);
}

/* ---- Conversions. Each side allocates its result and frees it. ---- */

struct conversion {
    xishu_matrix *ours;
    sparse_matrix_t theirs;
    sparse_operation_t op;
};

static void convert_ours(void *context)
{
    xishu_matrix *csr;
    require(
        xishu_matrix_convert(((struct conversion *)context)->ours, XISHU_FORMAT_CSR, NULL, &csr));
    xishu_matrix_free(csr);
}

static void convert_theirs(void *context)
{
    const struct conversion *c = context;
    sparse_matrix_t csr;
    require_mkl(mkl_sparse_convert_csr(c->theirs, c->op, &csr));
    mkl_sparse_destroy(csr);
}

/* Ours is always sorted. MKL's is put in order only to compare, not while it is timed. */
static void check_conversion(const struct conversion *c, const char *name)
{
    xishu_matrix *ours;
    xishu_arrays a;
    sparse_matrix_t theirs;
    sparse_index_base_t base;
    MKL_INT rows, cols, *starts, *ends, *columns;
    float *values;
    require(xishu_matrix_convert(c->ours, XISHU_FORMAT_CSR, NULL, &ours));
    require(xishu_matrix_arrays(ours, &a));
    require_mkl(mkl_sparse_convert_csr(c->theirs, c->op, &theirs));
    require_mkl(mkl_sparse_order(theirs));
    require_mkl(
        mkl_sparse_s_export_csr(theirs, &base, &rows, &cols, &starts, &ends, &columns, &values));
    if (rows != a.rows || ends[rows - 1] != a.nnz ||
        memcmp(starts, a.outer, 4 * (size_t)rows) != 0 ||
        memcmp(columns, a.inner, 4 * (size_t)a.nnz) != 0 ||
        memcmp(values, a.values, 4 * (size_t)a.nnz) != 0)
        die("a conversion of %s differs from MKL's", name);
    mkl_sparse_destroy(theirs);
    xishu_matrix_free(ours);
}

static void race_conversion(const struct race *race, const char *name, const char *column,
                            struct conversion c)
{
    struct side sides[] = {{"Xishu", convert_ours, &c, 0}, {"MKL", convert_theirs, &c, 0}};
    check_conversion(&c, name);
    time_sides(sides, COUNT_OF(sides));
    record(race,
           (struct outcome){
               .name = name, .column = column, .seconds = sides[0].seconds, .peer = &sides[1]});
    mkl_sparse_destroy(c.theirs);
    xishu_matrix_free(c.ours);
}

static void race_coo(const struct pattern *a, bool shuffled)
{
    int32_t *row = allocate(a->nnz, sizeof *row), *col = allocate(a->nnz, sizeof *col);
    float *values = random_floats(a->nnz);
    for (int32_t i = 0, p = 0; i < a->rows; i++)
        for (; p < a->offsets[i + 1]; p++) {
            const int32_t place = shuffled ? (int32_t)(random_unit() * (p + 1)) : p;
            row[p] = row[place];
            col[p] = col[place];
            row[place] = i;
            col[place] = a->columns[p];
        }
    struct conversion c = {.op = SPARSE_OPERATION_NON_TRANSPOSE};
    require(xishu_matrix_from_coo(a->rows, a->cols, a->nnz, row, col, values, ACL_INT32, ACL_FLOAT,
                                  &c.ours));
    require_mkl(mkl_sparse_s_create_coo(&c.theirs, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols, a->nnz,
                                        row, col, values));
    race_conversion(&coo_race, a->name, shuffled ? "shuffled" : "by rows", c);
    release(row);
    release(col);
    release(values);
}

static void race_transpose(const struct pattern *a)
{
    float *values = random_floats(a->nnz);
    struct conversion c = {.op = SPARSE_OPERATION_TRANSPOSE};
    /* A's CSR arrays are its transpose's CSC arrays. */
    require(xishu_matrix_from_csc(a->cols, a->rows, a->nnz, a->offsets, a->columns, values,
                                  ACL_INT32, ACL_FLOAT, &c.ours));
    require_mkl(mkl_sparse_s_create_csr(&c.theirs, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols,
                                        a->offsets, a->offsets + 1, a->columns, values));
    race_conversion(&transpose_race, a->name, "CSR", c);
    release(values);
}

static void race_matrix(const struct pattern *a)
{
    if (wants_race(&bsr_race))
        race_blocks(a);
    for (int shuffled = 0; shuffled < 2 && wants_race(&coo_race); shuffled++)
        race_coo(a, shuffled);
    if (wants_race(&transpose_race))
        race_transpose(a);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    start_mkl();
    for_each_matrix(race_matrix);
    return 0;
}
