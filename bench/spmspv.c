/* A times a sparse vector against GraphBLAS, which takes the faster of A by columns and by rows.
 * A call multiplies several vectors, so that no side's branch predictor learns one by heart.
 *
 * The result is sorted, and each side has A in its own order beforehand. */
#include <math.h>
#include <stdio.h>

#include "harness/race.h"
#include "semirings/operands.h"

enum { VECTORS = 16 };

static const struct race race = {"SpMSpV, fp32", 2, 0, true};

struct vectors {
    xishu_matrix *ours[VECTORS];
    grb theirs[VECTORS];
};

struct problem {
    const struct vectors *x;
    const xishu_matrix *ours;
    grb a, y;
};

static void run_xishu(void *context)
{
    const struct problem *p = context;
    for (int v = 0; v < VECTORS; v++) {
        xishu_matrix *y;
        require(xishu_spmspv(p->ours, p->x->ours[v], NULL, &y));
        xishu_matrix_free(y);
    }
}

static void run_graphblas(void *context)
{
    const struct problem *p = context;
    for (int v = 0; v < VECTORS; v++) {
        require_grb(
            GrB_mxv(p->y, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP32, p->a, p->x->theirs[v], NULL));
        require_grb(GrB_Vector_wait(p->y, GRB_MATERIALIZE));
    }
}

/* Compares the last vector's products. */
static void check(const struct problem *p)
{
    uint64_t count = (uint64_t)xishu_matrix_rows(p->ours);
    uint64_t *rows = allocate((int64_t)count, sizeof *rows);
    float *values = allocate((int64_t)count, sizeof *values);
    xishu_matrix *y;
    xishu_arrays ours;
    require(xishu_spmspv(p->ours, p->x->ours[VECTORS - 1], NULL, &y));
    require(xishu_matrix_arrays(y, &ours));
    require_grb(GrB_Vector_extractTuples_FP32(rows, values, &count, p->y));
    if ((int64_t)count != xishu_matrix_nnz(y))
        die("the product's size differs from GraphBLAS's");
    for (uint64_t i = 0; i < count; i++)
        if (((const int32_t *)ours.inner)[i] != (int64_t)rows[i] ||
            !(fabsf(((const float *)ours.values)[i] - values[i]) <= 1e-4F * values[i]))
            die("the product differs from GraphBLAS's");
    xishu_matrix_free(y);
    release(rows);
    release(values);
}

static void make_vector(int64_t length, double share, xishu_matrix **ours, grb *theirs)
{
    const int64_t count = (int64_t)ceil(share * (double)length), offsets[] = {0, count};
    int64_t *indices = allocate(count, sizeof *indices);
    float *values = allocate(count, sizeof *values);
    for (int64_t j = 0, taken = 0; taken < count; j++)
        if (random_unit() * (double)(length - j) < (double)(count - taken)) {
            indices[taken] = j;
            values[taken++] = 1 + (float)random_unit();
        }
    require(xishu_matrix_from_csc(length, 1, count, offsets, indices, values, ACL_INT64, ACL_FLOAT,
                                  ours));
    require_grb(GrB_Vector_new(theirs, GrB_FP32, length));
    require_grb(GrB_Vector_build_FP32(*theirs, (uint64_t *)indices, values, count, GrB_PLUS_FP32));
    require_grb(GrB_Vector_wait(*theirs, GRB_MATERIALIZE));
    release(indices);
    release(values);
}

static void race_share(const char *name, const char *column, const struct operand *a,
                       grb by_columns, double share)
{
    struct vectors x;
    grb y;
    for (int v = 0; v < VECTORS; v++)
        make_vector(a->cols, share, &x.ours[v], &x.theirs[v]);
    require_grb(GrB_Vector_new(&y, GrB_FP32, a->rows));
    struct problem pushing = {&x, a->ours, by_columns, y}, pulling = {&x, a->ours, a->graphblas, y};
    struct side sides[] = {{"Xishu", run_xishu, &pushing, 0},
                           {"GraphBLAS by columns", run_graphblas, &pushing, 0},
                           {"GraphBLAS by rows", run_graphblas, &pulling, 0}};

    /* By rows it reads all of A, which can only win once the vector is fairly full. */
    const size_t count = share >= 0.05 ? 3 : 2;
    time_sides(sides, count);
    check(&pushing);
    for (size_t s = 0; s < count; s++)
        sides[s].seconds /= VECTORS;
    record(&race, (struct outcome){.name = name,
                                   .column = column,
                                   .seconds = sides[0].seconds,
                                   .peer = fastest(sides + 1, count - 1)});
    for (int v = 0; v < VECTORS; v++) {
        xishu_matrix_free(x.ours[v]);
        GrB_Vector_free(&x.theirs[v]);
    }
    GrB_Vector_free(&y);
}

static void race_matrix(const struct pattern *pattern)
{
    const struct operand a = random_operand(pattern);
    grb by_columns = graphblas_copy(&a, GrB_FP32, GRB_BY_COLUMN);
    const double percentages[] = {0.1, 1, 10};
    for (size_t i = 0; i < COUNT_OF(percentages); i++) {
        char column[16];
        snprintf(column, sizeof column, "%g%%", percentages[i]);
        if (wants_column(column))
            race_share(pattern->name, column, &a, by_columns, percentages[i] / 100);
    }
    GrB_Matrix_free(&by_columns);
    free_operand(a);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    start_graphblas();
    for_each_matrix(race_matrix);
    return 0;
}
