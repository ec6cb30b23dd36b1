/* SpMV against MKL over the SpMM set, and each format's speed beside the analyser's estimate.
 *
 * With constant values the peer is the faster of MKL's plain call and its call after
 * mkl_sparse_optimize. With changing values it is the plain call. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cann_ops_sparse.h"
#include "harness/matrices.h"
#include "harness/mkl_peer.h"
#include "harness/race.h"
#include "xishu.h"

static const struct race constant_races[] = {{"SpMV fp32, constant values", 1.2, 0, false},
                                             {"SpMV fp64, constant values", 1.2, 0, false}};
static const struct race both_race = {"SpMV, constant values", 1.2, 0, true};
static const struct race stencil_race = {"SpMV on the stencil, constant values", 1, 1, false};
static const struct race changing_race = {"SpMV, changing values", 0, 0, true};
static const struct race formats_race = {"Formats", 0, 0, false};

struct problem {
    const struct pattern *a;
    aclDataType type;
    size_t size;
    void *values, *x, *y;
};

static double element(const struct problem *p, const void *array, int64_t i)
{
    return p->type == ACL_FLOAT ? ((const float *)array)[i] : ((const double *)array)[i];
}

static void *random_array(const struct problem *p, int64_t count)
{
    void *array = allocate(count, p->size);
    for (int64_t i = 0; i < count; i++)
        if (p->type == ACL_FLOAT)
            ((float *)array)[i] = (float)random_unit();
        else
            ((double *)array)[i] = random_unit();
    return array;
}

struct ours {
    const struct problem *p;
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnVecDescr_t x, y;
    void *buffer;
};

#define CALL(function, s, last)                                                                    \
    require(function((s)->handle, ACL_SPARSE_OP_NON_TRANSPOSE,                                     \
                     (s)->p->type == ACL_FLOAT ? (void *)&(float){1} : &(double){1}, (s)->a,       \
                     (s)->x, &(double){0}, (s)->y, (s)->p->type, ACL_SPARSE_SPMV_ALG_DEFAULT,      \
                     last))

static struct ours start_ours(const struct problem *p, bool constant)
{
    struct ours s = {.p = p};
    size_t bytes;
    require(aclsparseCreate(&s.handle));
    require(aclsparseCreateCsr(&s.a, p->a->rows, p->a->cols, p->a->nnz, p->a->offsets,
                               p->a->columns, p->values, ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                               ACL_SPARSE_INDEX_BASE_ZERO, p->type));
    require(aclsparseCreateDnVec(&s.x, p->a->cols, p->x, p->type));
    require(aclsparseCreateDnVec(&s.y, p->a->rows, p->y, p->type));
    if (constant)
        require(xishu_declare_constant_values(s.a));
    CALL(aclsparseSpMVGetBufferSize, &s, &bytes);
    s.buffer = allocate((int64_t)bytes, 1);
    CALL(aclsparseSpMVPreprocess, &s, s.buffer);
    return s;
}

static void run_ours(void *context)
{
    const struct ours *s = context;
    CALL(aclsparseSpMV, s, s->buffer);
}

static void stop_ours(const struct ours *s)
{
    aclsparseDestroySpMat(s->a);
    aclsparseDestroyDnVec(s->x);
    aclsparseDestroyDnVec(s->y);
    aclsparseDestroy(s->handle);
    release(s->buffer);
}

struct peer {
    const struct problem *p;
    sparse_matrix_t a;
};

static struct peer start_peer(const struct problem *p, bool optimized)
{
    const struct pattern *a = p->a;
    struct peer s = {.p = p};
    require_mkl(p->type == ACL_FLOAT
                    ? mkl_sparse_s_create_csr(&s.a, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols,
                                              a->offsets, a->offsets + 1, a->columns, p->values)
                    : mkl_sparse_d_create_csr(&s.a, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols,
                                              a->offsets, a->offsets + 1, a->columns, p->values));
    if (optimized) {
        require_mkl(
            mkl_sparse_set_mv_hint(s.a, SPARSE_OPERATION_NON_TRANSPOSE, mkl_general, 1000000));
        require_mkl(mkl_sparse_set_memory_hint(s.a, SPARSE_MEMORY_AGGRESSIVE));
        require_mkl(mkl_sparse_optimize(s.a));
    }
    return s;
}

static void run_peer(void *context)
{
    const struct peer *s = context;
    const sparse_operation_t op = SPARSE_OPERATION_NON_TRANSPOSE;
    require_mkl(s->p->type == ACL_FLOAT
                    ? mkl_sparse_s_mv(op, 1, s->a, mkl_general, s->p->x, 0, s->p->y)
                    : mkl_sparse_d_mv(op, 1, s->a, mkl_general, s->p->x, 0, s->p->y));
}

/* Every term is positive, so the error is bounded by a part of the sum. */
static void check_sides(const struct problem *p, const struct side *sides, size_t count)
{
    const size_t bytes = (size_t)p->a->rows * p->size;
    void *expected = allocate(p->a->rows, p->size);
    for (size_t s = 0; s < count; s++) {
        memset(p->y, 0xFF, bytes);
        sides[s].run(sides[s].context);
        if (s == 0)
            memcpy(expected, p->y, bytes);
        for (int64_t i = 0; i < p->a->rows; i++)
            if (!(fabs(element(p, p->y, i) - element(p, expected, i)) <=
                  (p->type == ACL_FLOAT ? 1e-4 : 1e-12) * element(p, expected, i)))
                die("%s and %s differ on %s", sides[0].name, sides[s].name, p->a->name);
    }
    release(expected);
}

static void race_mkl(const struct problem *p, const char *column)
{
    struct peer plain = start_peer(p, false), optimized = start_peer(p, true);
    struct ours constant = start_ours(p, true), changing = start_ours(p, false);
    struct side sides[] = {{"MKL", run_peer, &plain, 0},
                           {"MKL optimized", run_peer, &optimized, 0},
                           {"Xishu, constant", run_ours, &constant, 0},
                           {"Xishu", run_ours, &changing, 0}};
    check_sides(p, sides, COUNT_OF(sides));
    time_sides(sides, COUNT_OF(sides));
    struct outcome o = {p->a->name,        column,          sides[2].seconds,
                        fastest(sides, 2), 2.0 * p->a->nnz, 0};
    record(&constant_races[p->type == ACL_DOUBLE], o);
    record(&both_race, o);
    if (strstr(p->a->name, "stencil"))
        record(&stencil_race, o);
    o.seconds = sides[3].seconds;
    o.peer = &sides[0];
    record(&changing_race, o);
    stop_ours(&constant);
    stop_ours(&changing);
    mkl_sparse_destroy(plain.a);
    mkl_sparse_destroy(optimized.a);
}

struct stored {
    const struct problem *p;
    xishu_matrix *matrix;
};

static void run_stored(void *context)
{
    const struct stored *s = context;
    const xishu_dense x = xishu_row_major(s->p->x, s->p->type, s->p->a->cols, 1);
    const xishu_dense y = xishu_row_major(s->p->y, s->p->type, s->p->a->rows, 1);
    require(xishu_spmv(1, s->matrix, &x, 0, &y));
}

/* Values that came from with_values are never repacked. Formats that blow up sit it out. */
static void race_formats(const struct problem *p)
{
    const struct pattern *a = p->a;
    xishu_matrix *csr;
    xishu_analysis analysis;
    struct stored stored[COUNT_OF(analysis.estimates)];
    struct side sides[COUNT_OF(analysis.estimates)];
    double estimates[COUNT_OF(analysis.estimates)];
    size_t count = 0;
    require(xishu_matrix_from_csr(a->rows, a->cols, a->nnz, a->offsets, a->columns, p->values,
                                  ACL_INT32, p->type, &csr));
    require(xishu_matrix_analyse(csr, &analysis));
    for (const xishu_estimate *e = analysis.estimates; e < analysis.estimates + analysis.count;
         e++) {
        if (e->bytes > 8 * analysis.estimates[0].bytes || e->format == XISHU_FORMAT_COO ||
            e->format == XISHU_FORMAT_DOK)
            continue;
        xishu_matrix *converted;
        require(xishu_matrix_convert(csr, e->format, NULL, &converted));
        stored[count].p = p;
        require(xishu_matrix_with_values(converted, xishu_matrix_values(converted), p->type,
                                         &stored[count].matrix));
        xishu_matrix_free(converted);
        estimates[count] = e->speed;
        sides[count] = (struct side){xishu_format_name(e->format), run_stored, &stored[count], 0};
        count++;
    }
    check_sides(p, sides, count);
    time_sides(sides, count);
    printf("note\t| %s | %s |", a->name,
           xishu_format_name(analysis.estimates[analysis.advice].format));
    for (size_t s = 1; s < count; s++)
        printf("%s %s %.2f (%.2f)", s > 1 ? "," : "", sides[s].name,
               sides[0].seconds / sides[s].seconds, estimates[s]);
    printf(" | %s |\n", xishu_format_name(analysis.plan.format));
    for (size_t s = 0; s < count; s++)
        xishu_matrix_free(stored[s].matrix);
    xishu_matrix_free(csr);
}

static void race_matrix(const struct pattern *a)
{
    for (int wide = 0; wide < 2; wide++) {
        const char *column = wide ? "fp64" : "fp32";
        if (!wants_column(column))
            continue;
        struct problem p = {.a = a, .type = wide ? ACL_DOUBLE : ACL_FLOAT, .size = wide ? 8 : 4};
        p.values = random_array(&p, a->nnz);
        p.x = random_array(&p, a->cols);
        p.y = allocate(a->rows, p.size);
        if (wants_race(&constant_races[wide]) || wants_race(&both_race) ||
            wants_race(&changing_race) || wants_race(&stencil_race))
            race_mkl(&p, column);
        if (!wide && wants_race(&formats_race))
            race_formats(&p);
        release(p.values);
        release(p.x);
        release(p.y);
    }
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    start_mkl();
    if (wants_race(&formats_race))
        printf("note\tEach format's fp32 speed over CSR's, from its own arrays, with the "
               "analyser's estimate in brackets:\nnote\t\n"
               "note\t| | advice | speeds | plan |\nnote\t| --- | --- | --- | --- |\n");
    for_each_matrix(race_matrix);
    return 0;
}
