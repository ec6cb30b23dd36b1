/* A * A' with sorted rows, allocation included, against MKL and GraphBLAS; triangle counting; and
 * the memory that a product takes beyond its result. Every side is given A' as CSR.
 *
 * MKL runs mkl_sparse_spmm and mkl_sparse_order, and GraphBLAS GrB_mxm and a wait that sorts.
 * Both allocate on huge pages, as Xishu does. A product that takes the sides over 0.1 s in all
 * is timed three times, and over 2 s once.
 *
 * Triangles are counted on each square matrix's undirected graph, with L its strict lower
 * triangle. Xishu takes L * L at L, and GraphBLAS the fastest of that, L * U' and L * L'. Memory
 * is the heap in use while the rows are being filled, less what is in use afterwards. */
#include <i_malloc.h>
#include <malloc.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness/mkl_peer.h"
#include "harness/race.h"
#include "semirings/operands.h"

enum { SAMPLES = 256, MAX_ENTRIES = 300000000 /* Beyond this, the peers alone take a minute. */ };

static const struct race plus_times = {"plus_times, fp32", 2, 0.9, true},
                         min_plus = {"min_plus, fp32", 1.2, 0, true},
                         triangles = {"triangle counting", 1.2, 0, true},
                         memory = {.name = "memory"};

/* What is compared of two products. */
struct digest {
    int64_t nnz;
    double total;
    struct sample {
        int64_t row, col;
        float value;
    } samples[SAMPLES];
};

struct problem {
    struct operand a, b;
    xishu_spgemm_options options;
    grb semiring;

    /* While `checking`, our side fills the digest and the others compare with it, off the clock. */
    bool checking;
    double checking_seconds;
    struct digest digest;
};

static void require_close(double ours, double theirs, const char *peer)
{
    if (!(fabs(ours - theirs) <= 1e-4 * fabs(theirs)))
        die("the product differs from %s's: %.9g, not %.9g", peer, ours, theirs);
}

static double total_of(const float *values, int64_t count)
{
    double totals[4] = {0};
    for (int64_t p = 0; p < count; p++)
        totals[p % 4] += values[p];
    return totals[0] + totals[1] + totals[2] + totals[3];
}

static void take_digest(const xishu_matrix *c, struct digest *out)
{
    xishu_arrays arrays;
    require(xishu_matrix_arrays(c, &arrays));
    const int32_t *offsets = arrays.outer, *columns = arrays.inner;
    const float *values = arrays.values;
    out->nnz = xishu_matrix_nnz(c);
    out->total = total_of(values, out->nnz);
    for (int64_t s = 0, row = 0; s < SAMPLES; s++) {
        const int64_t p = s * out->nnz / SAMPLES;
        while (offsets[row + 1] <= p)
            row++;
        out->samples[s] = (struct sample){row, columns[p], values[p]};
    }
}

static void run_xishu(void *context)
{
    struct problem *p = context;
    xishu_matrix *c;
    require(xishu_spgemm(p->a.ours, p->b.ours, &p->options, &c));
    if (p->checking) {
        const double start = seconds_now();
        take_digest(c, &p->digest);
        p->checking_seconds = seconds_now() - start;
    }
    xishu_matrix_free(c);
}

static sparse_matrix_t mkl_view(const struct operand *a)
{
    sparse_matrix_t view;
    require_mkl(mkl_sparse_s_create_csr(&view, SPARSE_INDEX_BASE_ZERO, a->rows, a->cols, a->offsets,
                                        a->offsets + 1, a->columns, a->values));
    return view;
}

static void check_mkl(sparse_matrix_t c, const struct digest *ours)
{
    sparse_index_base_t base;
    MKL_INT rows, cols, *starts, *ends, *columns;
    float *values;
    require_mkl(mkl_sparse_s_export_csr(c, &base, &rows, &cols, &starts, &ends, &columns, &values));
    if (ends[rows - 1] != ours->nnz)
        die("the product's size differs from MKL's");
    require_close(ours->total, total_of(values, ours->nnz), "MKL");
    for (int64_t s = 0; s < SAMPLES; s++) {
        if (columns[s * ours->nnz / SAMPLES] != ours->samples[s].col)
            die("the product's columns differ from MKL's");
        require_close(ours->samples[s].value, values[s * ours->nnz / SAMPLES], "MKL");
    }
}

static void run_mkl(void *context)
{
    struct problem *p = context;
    sparse_matrix_t a = mkl_view(&p->a), b = mkl_view(&p->b), c;
    require_mkl(mkl_sparse_spmm(SPARSE_OPERATION_NON_TRANSPOSE, a, b, &c));
    require_mkl(mkl_sparse_order(c));
    if (p->checking) {
        const double start = seconds_now();
        check_mkl(c, &p->digest);
        p->checking_seconds = seconds_now() - start;
    }
    mkl_sparse_destroy(a);
    mkl_sparse_destroy(b);
    mkl_sparse_destroy(c);
}

static void check_graphblas(grb c, const struct digest *ours)
{
    uint64_t nnz;
    double total;
    float value;
    require_grb(GrB_Matrix_nvals(&nnz, c));
    if ((int64_t)nnz != ours->nnz)
        die("the product's size differs from GraphBLAS's");
    require_grb(GrB_Matrix_reduce_FP64(&total, NULL, GrB_PLUS_MONOID_FP64, c, NULL));
    require_close(ours->total, total, "GraphBLAS");
    for (const struct sample *s = ours->samples; s < ours->samples + SAMPLES; s++) {
        require_grb(GrB_Matrix_extractElement_FP32(&value, c, s->row, s->col));
        require_close(s->value, value, "GraphBLAS");
    }
}

static void run_graphblas(void *context)
{
    struct problem *p = context;
    grb c;
    require_grb(GrB_Matrix_new(&c, GrB_FP32, p->a.rows, p->b.cols));
    require_grb(GrB_mxm(c, NULL, NULL, p->semiring, p->a.graphblas, p->b.graphblas, NULL));
    require_grb(GrB_Matrix_wait(c, GRB_MATERIALIZE));
    if (p->checking) {
        const double start = seconds_now();
        check_graphblas(c, &p->digest);
        p->checking_seconds = seconds_now() - start;
    }
    GrB_Matrix_free(&c);
}

static double time_once(const struct side *side)
{
    const double start = seconds_now();
    side->run(side->context);
    return seconds_now() - start;
}

/* Checks each side. A long product then gets three turns in all, and a very long one no more. */
static void check_and_time(struct problem *p, struct side *sides, size_t count)
{
    double round = 0, second[4];
    p->checking = true;
    for (size_t s = 0; s < count; s++) {
        sides[s].seconds = time_once(&sides[s]);
        round += sides[s].seconds -= p->checking_seconds;
    }
    p->checking = false;
    if (round < 0.1)
        time_sides(sides, count);
    if (round < 0.1 || round > 2)
        return;
    for (size_t s = 0; s < count; s++)
        second[s] = time_once(&sides[s]);
    for (size_t s = 0; s < count; s++) {
        const double first = sides[s].seconds, third = time_once(&sides[s]);
        sides[s].seconds = fmax(fmin(first, second[s]), fmin(fmax(first, second[s]), third));
    }
}

static void race_product(const struct race *race, const char *name, struct problem *p)
{
    struct side sides[] = {
        {"Xishu", run_xishu, p, 0}, {"GraphBLAS", run_graphblas, p, 0}, {"MKL", run_mkl, p, 0}};
    const size_t count = race == &plus_times ? 3 : 2;
    p->options.semiring.kind = race == &plus_times ? XISHU_PLUS_TIMES : XISHU_MIN_PLUS;
    p->semiring = race == &plus_times ? GrB_PLUS_TIMES_SEMIRING_FP32 : GrB_MIN_PLUS_SEMIRING_FP32;
    if (!wants_race(race))
        return;
    check_and_time(p, sides, count);
    record(race, (struct outcome){.name = name,
                                  .column = "A·Aᵀ",
                                  .seconds = sides[0].seconds,
                                  .peer = fastest(sides + 1, count - 1)});
}

/* ---- Memory, seen from inside a custom semiring, when every array of the product is live ---- */

static _Atomic double bytes_during;
static double worst_share;
static char worst_name[64];

static double bytes_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (double)heap.uordblks + (double)heap.hblkhd;
}

static void look_at_heap(void *out, const void *x, const void *y)
{
    (void)y;
    *(float *)out = *(const float *)x;
    if (bytes_during == 0)
        bytes_during = bytes_in_use();
}

/* The accumulators outlast the call, like the result, and so drop out of the difference. */
static void measure_memory(const char *name, const struct problem *p)
{
    const xishu_spgemm_options options = {
        .semiring = {XISHU_CUSTOM_SEMIRING, ACL_FLOAT, look_at_heap, look_at_heap, &(float){0}}};
    xishu_matrix *c;
    bytes_during = 0;
    require(xishu_spgemm(p->a.ours, p->b.ours, &options, &c));
    const double result_bytes = 8.0 * (double)xishu_matrix_nnz(c) + 4.0 * p->a.rows;
    const double share = (bytes_during - bytes_in_use()) / result_bytes;
    xishu_matrix_free(c);
    if (share > worst_share) {
        worst_share = share;
        snprintf(worst_name, sizeof worst_name, "%s", name);
    }
}

static void race_products(const struct pattern *pattern)
{
    struct problem p = {.a = random_operand(pattern)};
    xishu_spgemm_plan *plan;
    p.b = transposed_operand(&p.a);
    require(xishu_spgemm_plan_create(p.a.ours, p.b.ours, NULL, &plan));
    if (xishu_spgemm_plan_nnz(plan) > MAX_ENTRIES) {
        printf("note\tThe product of %s has %.2g entries, and is left out.\n", pattern->name,
               (double)xishu_spgemm_plan_nnz(plan));
    } else {
        /* A virtual machine's memory is slowest at its first use, which is no side's doing. */
        release(allocate(xishu_spgemm_plan_nnz(plan), 16));
        race_product(&plus_times, pattern->name, &p);
        race_product(&min_plus, pattern->name, &p);
        if (wants_race(&memory))
            measure_memory(pattern->name, &p);
    }
    xishu_spgemm_plan_free(plan);
    free_operand(p.a);
    free_operand(p.b);
}

/* ---- Triangles: the sum of L * L, or of L * L', at the entries of L ---- */

struct counting {
    const struct operand *lower;
    grb l, right, descriptor;
    int64_t count;
};

static void count_with_xishu(void *context)
{
    struct counting *t = context;
    const xishu_matrix *l = t->lower->ours;
    xishu_matrix *c;
    require(xishu_spgemm(l, l, &(xishu_spgemm_options){{.kind = XISHU_PLUS_PAIR}, .mask = l}, &c));
    t->count = (int64_t)total_of(xishu_matrix_values(c), xishu_matrix_nnz(c));
    xishu_matrix_free(c);
}

static void count_with_graphblas(void *context)
{
    struct counting *t = context;
    grb c;
    require_grb(GrB_Matrix_new(&c, GrB_INT32, t->lower->rows, t->lower->cols));
    require_grb(GrB_mxm(c, t->l, NULL, GxB_PLUS_PAIR_INT32, t->l, t->right, t->descriptor));
    require_grb(GrB_Matrix_reduce_INT64(&t->count, NULL, GrB_PLUS_MONOID_INT64, c, NULL));
    GrB_Matrix_free(&c);
}

static void race_triangles(const struct pattern *pattern)
{
    const struct operand lower = lower_triangle(pattern), upper = transposed_operand(&lower);
    grb l = lower.graphblas;
    struct counting ways[] = {{.lower = &lower},
                              {&lower, l, l, GrB_DESC_S, 0},
                              {&lower, l, upper.graphblas, GrB_DESC_ST1, 0},
                              {&lower, l, l, GrB_DESC_ST1, 0}};
    struct side sides[] = {{"Xishu", count_with_xishu, &ways[0], 0},
                           {"GraphBLAS, L·L", count_with_graphblas, &ways[1], 0},
                           {"GraphBLAS, L·Uᵀ", count_with_graphblas, &ways[2], 0},
                           {"GraphBLAS, L·Lᵀ", count_with_graphblas, &ways[3], 0}};
    check_and_time(&(struct problem){0}, sides, COUNT_OF(sides));
    for (size_t way = 1; way < COUNT_OF(ways); way++)
        if (ways[way].count != ways[0].count)
            die("the count of triangles differs from %s", sides[way].name);
    record(&triangles, (struct outcome){.name = pattern->name,
                                        .column = "L·L at L",
                                        .seconds = sides[0].seconds,
                                        .peer = fastest(sides + 1, COUNT_OF(sides) - 1)});
    free_operand(lower);
    free_operand(upper);
}

static void race_matrix(const struct pattern *pattern)
{
    if (wants_race(&plus_times) || wants_race(&min_plus) || wants_race(&memory))
        race_products(pattern);
    if (wants_race(&triangles) && pattern->rows == pattern->cols)
        race_triangles(pattern);
}

int main(int argc, char **argv)
{
    i_malloc = huge_malloc;
    i_calloc = huge_calloc;
    i_realloc = huge_realloc;
    i_free = free;
    start_suite(argc, argv);
    start_mkl();
    start_graphblas();
    for_each_matrix(race_matrix);
    if (worst_share > 0)
        printf(
            "note\tMemory beyond the operands, the result and the accumulators is at most %.0f%% "
            "of the result (%s); the target is 25%%: %s.\n",
            100 * worst_share, worst_name, worst_share <= 0.25 ? "met" : "**missed**");
    return 0;
}
