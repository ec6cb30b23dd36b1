/* SpMM against MKL and Eigen: warm, repeated calls from C, at widths 8, 32, 100, 128 and 256.
 *
 * With constant values the peer is the fastest of MKL's plain call, MKL after mkl_sparse_optimize,
 * and Eigen. With changing values it is the faster of MKL's plain call and Eigen, since the
 * optimized call may keep a copy of the values. With no Preprocess it is MKL's plain call. The
 * other races declare the values constant, and take the faster of MKL's two calls.
 *
 * Each case of the first race is also set against a bare loop that adds up as many random rows of
 * its B. A product beats that loop only by finding those rows in nearer caches.
 *
 * Under XISHU_ISA=avx2 it runs the AVX2 race alone. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/eigen_peer.h"
#include "harness/matrices.h"
#include "harness/mkl_peer.h"
#include "harness/race.h"
#include "harness/roofline.h"
#include "harness/spmm_sides.h"

enum { MAIN_WIDTH = 128 };

static const struct race constant = {"fp32, row-major, constant values", 1.4, 0.9, true};
static const struct race changing = {"fp32, row-major, changing values", 1.3, 0.85, false};
static const struct race unplanned = {"fp32, row-major, no Preprocess", 0.85, 0, false};
static const struct race column_major = {"fp32, column-major", 1.5, 0, false};
static const struct race linear = {"pruned weights: column-major against our row-major", 1 / 1.2, 0,
                                   false};
static const struct race fp16 = {"fp16 at width 128, against fp32", 1.7, 0, false};
static const struct race bf16 = {"bf16 at width 128, against fp32", 1.8, 0, false};
static const struct race int8 = {"int8 at width 128, against fp32", 2, 0, false};
static const struct race fp64 = {"fp64, row-major", 1.2, 0, false};
static const struct race avx2 = {"fp32, row-major, AVX2 on both sides", 1.2, 0, false};
static const struct race preprocess = {"Preprocess against 20 products at width 128", 0, 1, false};
static const struct race million = {"a million vertices in communities", 0, 2, true};
static const struct race reordering = {"its Preprocess against 8 unplanned products at width 32", 0,
                                       1, false};
static const struct race tiny = {"a 4 x 3 product", 1, 0, false};

static bool capped_to_avx2;

static struct outcome outcome_of(const struct operands *o, const struct side *ours,
                                 const struct side *peer)
{
    return (struct outcome){
        o->a->name, o->column, ours->seconds, peer, 2.0 * o->a->nnz * (double)o->n, 0};
}

static double floor_of(const struct operands *o)
{
    return bare_loop_seconds(o->b.data, o->a->cols, o->n, o->a->nnz);
}

static void race_row_major(const struct pattern *a, int64_t n)
{
    enum { OPTIMIZED, PLAIN, EIGEN, CONSTANT, CHANGING, UNPLANNED, SIDES };
    struct operands *o = make_operands(a, n, ACL_FLOAT, false);
    struct side s[SIDES] = {mkl_side(o, true),
                            mkl_side(o, false),
                            eigen_side(o),
                            xishu_side(o, CONSTANT_VALUES),
                            xishu_side(o, CHANGING_VALUES),
                            xishu_side(o, NO_PREPROCESS)};
    check_sides(o, &s[PLAIN], s, SIDES);
    time_sides(s, SIDES);

    struct outcome headline = outcome_of(o, &s[CONSTANT], fastest(&s[OPTIMIZED], 3));
    headline.floor_seconds = floor_of(o);
    record(&constant, headline);
    record(&changing, outcome_of(o, &s[CHANGING], fastest(&s[PLAIN], 2)));
    record(&unplanned, outcome_of(o, &s[UNPLANNED], &s[PLAIN]));
    free_operands(o);
}

/* Ours, with constant values, against the faster of MKL's two calls on `theirs`. */
static void race_mkl(const struct race *race, struct operands *ours, struct operands *theirs)
{
    struct side s[] = {mkl_side(theirs, true), mkl_side(theirs, false),
                       xishu_side(ours, CONSTANT_VALUES)};
    check_sides(theirs, &s[1], s, COUNT_OF(s));
    time_sides(s, COUNT_OF(s));
    record(race, outcome_of(ours, &s[2], fastest(s, 2)));
}

static void race_alike(const struct race *race, const struct pattern *a, int64_t n,
                       aclDataType type, bool by_column)
{
    if (!wants_race(race))
        return;
    struct operands *o = make_operands(a, n, type, by_column);
    race_mkl(race, o, o);
    free_operands(o);
}

static void race_narrow_type(const struct race *race, const struct pattern *a, aclDataType type)
{
    if (!wants_race(race))
        return;
    struct operands *ours = make_operands(a, MAIN_WIDTH, type, false),
                    *theirs = make_operands(a, MAIN_WIDTH, ACL_FLOAT, false);
    race_mkl(race, ours, theirs);
    free_operands(ours);
    free_operands(theirs);
}

static void race_layouts(const struct pattern *a)
{
    struct operands *by_row = make_operands(a, MAIN_WIDTH, ACL_FLOAT, false),
                    *by_column = make_operands(a, MAIN_WIDTH, ACL_FLOAT, true);
    struct side s[] = {xishu_side(by_row, CONSTANT_VALUES), xishu_side(by_column, CONSTANT_VALUES)};
    check_sides(by_row, s, s, COUNT_OF(s));
    time_sides(s, COUNT_OF(s));
    record(&linear, outcome_of(by_column, &s[1], &s[0]));
    free_operands(by_row);
    free_operands(by_column);
}

static void race_preprocess(const struct pattern *a)
{
    struct operands *o = make_operands(a, MAIN_WIDTH, ACL_FLOAT, false);
    struct side s[] = {xishu_side(o, CONSTANT_VALUES), preprocess_side(o)};
    time_sides(s, COUNT_OF(s));
    s[0].seconds *= 20;
    record(&preprocess,
           (struct outcome){
               .name = a->name, .column = o->column, .seconds = s[1].seconds, .peer = &s[0]});
    free_operands(o);
}

static void race_width(const struct pattern *a, int64_t n)
{
    if (capped_to_avx2) {
        race_alike(&avx2, a, n, ACL_FLOAT, false);
        return;
    }
    if (wants_race(&constant) || wants_race(&changing) || wants_race(&unplanned))
        race_row_major(a, n);
    race_alike(&column_major, a, n, ACL_FLOAT, true);
    race_alike(&fp64, a, n, ACL_DOUBLE, false);
    if (n != MAIN_WIDTH)
        return;
    race_narrow_type(&fp16, a, ACL_FLOAT16);
    race_narrow_type(&bf16, a, ACL_BF16);
    race_narrow_type(&int8, a, ACL_INT8);
    if (wants_race(&linear) && is_pruned_weights(a))
        race_layouts(a);
    if (wants_race(&preprocess))
        race_preprocess(a);
}

static void race_matrix(const struct pattern *a)
{
    static const char *const widths[] = {"8", "32", "100", "128", "256"};
    for (size_t w = 0; w < COUNT_OF(widths); w++)
        if (wants_column(widths[w]))
            race_width(a, strtol(widths[w], NULL, 10));
}

static void race_communities_at(const struct pattern *a, int64_t n)
{
    enum { OPTIMIZED, PLAIN, CONSTANT, UNPLANNED, PREPROCESS, SIDES };
    struct operands *o = make_operands(a, n, ACL_FLOAT, false);
    struct side s[SIDES] = {mkl_side(o, true), mkl_side(o, false), xishu_side(o, CONSTANT_VALUES)};
    const bool times_planning = n == 32 && wants_race(&reordering);
    if (times_planning) {
        s[UNPLANNED] = xishu_side(o, NO_PREPROCESS);
        s[PREPROCESS] = preprocess_side(o);
    }
    check_sides(o, &s[PLAIN], s, UNPLANNED);
    time_sides(s, times_planning ? SIDES : UNPLANNED);

    struct outcome product = outcome_of(o, &s[CONSTANT], fastest(s, CONSTANT));
    product.floor_seconds = floor_of(o);
    record(&million, product);
    s[UNPLANNED].seconds *= 8;
    if (times_planning)
        record(&reordering,
               (struct outcome){a->name, o->column, s[PREPROCESS].seconds, .peer = &s[UNPLANNED]});
    free_operands(o);
}

static void race_communities(const struct pattern *a)
{
    if (wants_column("32"))
        race_communities_at(a, 32);
    if (wants_column("128"))
        race_communities_at(a, MAIN_WIDTH);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    start_mkl();
    record_version("Eigen", eigen_version());
    printf("plot\t%s\n", constant.name);
    capped_to_avx2 = getenv("XISHU_ISA") && strcmp(xishu_get_isa(), "avx2") == 0;
    for_each_matrix(race_matrix);
    if (!capped_to_avx2 && (wants_race(&million) || wants_race(&reordering)))
        visit_communities(race_communities);

    const struct pattern small = {
        "4 x 3", 4, 3, 5, (int32_t[]){0, 2, 3, 4, 5}, (int32_t[]){0, 2, 1, 0, 2}};
    if (!capped_to_avx2 && wants_case(small.name))
        race_alike(&tiny, &small, 2, ACL_FLOAT, false);
    return 0;
}
