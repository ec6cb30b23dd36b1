/* SDDMM, and the other steps of sparse attention, against our own SpMM. MKL has none of them.
 *
 * SpMM on the same pattern and width, in fp32, does the same arithmetic. A is row-major and B
 * column-major; a row-major B is transposed in every call. The answer is checked against a plain
 * loop on one row in 16.
 *
 * The steps of a graph layer run on the square matrices with under 20 entries a row, with 8
 * heads of 8. SpMM is only a yardstick for their time; the tests check their answers. */
#include <math.h>
#include <stdlib.h>

#include "cann_ops_sparse.h"
#include "harness/spmm_sides.h"

enum { HEADS = 8, HEAD_WIDTH = 8, WIDTH = HEADS * HEAD_WIDTH };

static const struct race headline = {"SDDMM, against SpMM with constant values", 1 / 1.3, 0, true};
static const struct race changing = {"SDDMM, against SpMM with changing values", 1 / 1.3, 0, false};
static const struct race unplanned = {"SDDMM without Preprocess, likewise", 0, 0, false};
static const struct race by_rows = {"SDDMM with a row-major B, likewise", 0, 0, false};
static const struct race steps = {"Graph layers, against SpMM at width 64", 0, 0, true};

static float *random_floats(int64_t count)
{
    float *x = allocate(count, sizeof *x);
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)(random_bits() % 9) - 4;
    return x;
}

/* ---- aclsparseSDDMM ---- */

struct sampler {
    aclsparseHandle_t handle;
    aclsparseDnMatDescr_t a, b;
    aclsparseSpMatDescr_t c;
    void *buffer;
};

static const float one = 1, zero = 0;
static const aclsparseOperation_t as_is = ACL_SPARSE_OP_NON_TRANSPOSE;

static void run_sddmm(void *context)
{
    const struct sampler *s = context;
    require(aclsparseSDDMM(s->handle, as_is, as_is, &one, s->a, s->b, &zero, s->c, ACL_FLOAT,
                           ACL_SPARSE_SDDMM_ALG_DEFAULT, s->buffer));
}

/* B's values are SpMM's, whichever order they are read in. */
static struct sampler open_sampler(const struct operands *o, float *x, float *out,
                                   aclsparseOrder_t order, bool planned)
{
    const struct pattern *a = o->a;
    struct sampler s;
    size_t bytes;
    require(aclsparseCreate(&s.handle));
    require(aclsparseCreateDnMat(&s.a, a->rows, o->n, o->n, x, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    require(aclsparseCreateDnMat(&s.b, o->n, a->cols,
                                 order == ACL_SPARSE_ORDER_ROW ? a->cols : o->n, o->b.data,
                                 ACL_FLOAT, order));
    require(aclsparseCreateCsr(&s.c, a->rows, a->cols, a->nnz, a->offsets, a->columns, out,
                               ACL_SPARSE_INDEX_32I, ACL_SPARSE_INDEX_32I,
                               ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));
    require(aclsparseSDDMMGetBufferSize(s.handle, as_is, as_is, &one, s.a, s.b, &zero, s.c,
                                        ACL_FLOAT, ACL_SPARSE_SDDMM_ALG_DEFAULT, &bytes));
    s.buffer = allocate((int64_t)bytes, 1);
    if (planned)
        require(aclsparseSDDMMPreprocess(s.handle, as_is, as_is, &one, s.a, s.b, &zero, s.c,
                                         ACL_FLOAT, ACL_SPARSE_SDDMM_ALG_DEFAULT, s.buffer));
    return s;
}

static void close_sampler(const struct sampler *s)
{
    aclsparseDestroySpMat(s->c);
    aclsparseDestroyDnMat(s->a);
    aclsparseDestroyDnMat(s->b);
    aclsparseDestroy(s->handle);
    release(s->buffer);
}

/* Every entry is written, and one row in 16 is compared with a plain loop. */
static void check_sampler(const struct operands *o, struct sampler *s, const float *x, float *out,
                          bool row_major)
{
    const struct pattern *a = o->a;
    const int64_t step = row_major ? a->cols : 1, ld = row_major ? 1 : o->n;
    for (int32_t p = 0; p < a->nnz; p++)
        out[p] = NAN;
    run_sddmm(s);
    for (int32_t i = 0; i < a->rows; i++)
        for (int32_t p = a->offsets[i]; p < a->offsets[i + 1]; p++) {
            float dot = i % 16 ? out[p] : 0;
            for (int64_t j = 0; i % 16 == 0 && j < o->n; j++)
                dot += x[i * o->n + j] * ((const float *)o->b.data)[a->columns[p] * ld + j * step];
            if (out[p] != dot)
                die("SDDMM differs from a plain loop on %s", a->name);
        }
}

static void report(const struct race *race, const struct operands *o, const struct side *ours,
                   const struct side *peer)
{
    record(race, (struct outcome){o->a->name, o->column, ours->seconds, peer,
                                  2.0 * o->a->nnz * (double)o->n, 0});
}

static void race_sddmm(const struct pattern *a, int64_t n)
{
    enum { CONSTANT, CHANGING, PLANNED, UNPLANNED, ROW_MAJOR, SIDES };
    struct operands *o = make_operands(a, n, ACL_FLOAT, false);
    float *x = random_floats(a->rows * n), *out = allocate(a->nnz, sizeof *out);
    const int count = wants_race(&unplanned) || wants_race(&by_rows) ? SIDES : UNPLANNED;
    struct side sides[SIDES] = {xishu_side(o, CONSTANT_VALUES), xishu_side(o, CHANGING_VALUES)};
    struct sampler samplers[SIDES];

    for (int i = PLANNED; i < count; i++) {
        const aclsparseOrder_t order = i == ROW_MAJOR ? ACL_SPARSE_ORDER_ROW : ACL_SPARSE_ORDER_COL;
        samplers[i] = open_sampler(o, x, out, order, i != UNPLANNED);
        sides[i] = (struct side){"SDDMM", run_sddmm, &samplers[i], 0};
        check_sampler(o, &samplers[i], x, out, i == ROW_MAJOR);
    }
    time_sides(sides, (size_t)count);
    report(&headline, o, &sides[PLANNED], &sides[CONSTANT]);
    report(&changing, o, &sides[PLANNED], &sides[CHANGING]);
    if (count == SIDES) {
        report(&unplanned, o, &sides[UNPLANNED], &sides[CHANGING]);
        report(&by_rows, o, &sides[ROW_MAJOR], &sides[CHANGING]);
    }

    for (int i = PLANNED; i < count; i++)
        close_sampler(&samplers[i]);
    release(x);
    release(out);
    free_operands(o);
}

/* ---- The steps of a graph layer ---- */

enum step {
    ADD,
    SOFTMAX,
    SOFTMAX_BACKWARD,
    HEADS_SPMM,
    HEADS_SDDMM,
    MEAN,
    MAX,
    MAX_BACKWARD,
    STEPS
};

struct layer {
    xishu_matrix *a;
    xishu_dense sources, targets, scores, weights, entry_out;
    xishu_stack b, c, winners, grad_b;
};

struct layer_step {
    const struct layer *layer;
    enum step step;
};

static xishu_status take_step(const struct layer *l, enum step step)
{
    switch (step) {
    case ADD:
        return xishu_sddmm_add(l->a, &l->sources, &l->targets, &l->scores);
    case SOFTMAX:
        return xishu_softmax(l->a, &l->scores, &l->weights);
    case SOFTMAX_BACKWARD:
        return xishu_softmax_backward(l->a, &l->weights, &l->scores, &l->entry_out);
    case HEADS_SPMM:
        return xishu_spmm_reduce(XISHU_REDUCE_SUM, l->a, &l->weights, &l->b, &l->c, NULL);
    case HEADS_SDDMM:
        return xishu_sddmm(l->a, &l->c, &l->b, &l->entry_out);
    case MEAN:
        return xishu_spmm_reduce(XISHU_REDUCE_MEAN, l->a, NULL, &l->b, &l->c, NULL);
    case MAX:
        return xishu_spmm_reduce(XISHU_REDUCE_MAX, l->a, NULL, &l->b, &l->c, &l->winners);
    default:
        return xishu_spmm_reduce_backward(XISHU_REDUCE_MAX, l->a, NULL, &l->b, &l->winners, &l->c,
                                          &l->grad_b, NULL);
    }
}

static void run_step(void *context)
{
    const struct layer_step *s = context;
    require(take_step(s->layer, s->step));
}

static xishu_dense scores_for(int64_t rows)
{
    return xishu_row_major(random_floats(rows * HEADS), ACL_FLOAT, rows, HEADS);
}

static xishu_stack heads_for(int64_t rows, aclDataType type)
{
    return xishu_heads(allocate(rows * WIDTH, aclDataTypeSize(type)), type, rows, HEADS,
                       HEAD_WIDTH);
}

static void race_layer(const struct pattern *a)
{
    static const char *const names[STEPS] = {"add",      "softmax",          "its gradient",
                                             "SpMM 8×8", "SDDMM 8×8",        "mean",
                                             "max",      "its gradient to B"};
    struct operands *o = make_operands(a, WIDTH, ACL_FLOAT, false);
    struct layer l = {.sources = scores_for(a->rows),
                      .targets = scores_for(a->cols),
                      .scores = scores_for(a->nnz),
                      .weights = scores_for(a->nnz),
                      .entry_out = scores_for(a->nnz),
                      .b = xishu_heads(o->b.data, ACL_FLOAT, a->cols, HEADS, HEAD_WIDTH),
                      .c = xishu_heads(o->c.data, ACL_FLOAT, a->rows, HEADS, HEAD_WIDTH),
                      .winners = heads_for(a->rows, ACL_INT32),
                      .grad_b = heads_for(a->cols, ACL_FLOAT)};
    struct layer_step each[STEPS];
    struct side sides[STEPS + 1] = {[STEPS] = xishu_side(o, CHANGING_VALUES)};
    require(xishu_matrix_from_csr(a->rows, a->cols, a->nnz, a->offsets, a->columns, o->values,
                                  ACL_INT32, ACL_FLOAT, &l.a));

    for (enum step step = ADD; step < STEPS; step++) {
        each[step] = (struct layer_step){&l, step};
        sides[step] = (struct side){names[step], run_step, &each[step], 0};
        run_step(&each[step]);
    }
    time_sides(sides, COUNT_OF(sides));
    for (enum step step = ADD; step < STEPS; step++)
        record(&steps,
               (struct outcome){a->name, names[step], sides[step].seconds, &sides[STEPS], 0, 0});

    void *arrays[] = {l.sources.data,   l.targets.data,       l.scores.data,      l.weights.data,
                      l.entry_out.data, l.winners.first.data, l.grad_b.first.data};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        release(arrays[i]);
    xishu_matrix_free(l.a);
    free_operands(o);
}

static void race_matrix(const struct pattern *a)
{
    static const char *const widths[] = {"32", "128"};
    const bool sampled = wants_race(&headline) || wants_race(&changing) || wants_race(&unplanned) ||
                         wants_race(&by_rows);
    for (size_t w = 0; sampled && w < COUNT_OF(widths); w++)
        if (wants_column(widths[w]))
            race_sddmm(a, strtol(widths[w], NULL, 10));
    /* Attention runs on graphs, which are square and far from full. */
    if (wants_race(&steps) && a->rows == a->cols && a->nnz < 20 * (int64_t)a->rows)
        race_layer(a);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    for_each_matrix(race_matrix);
    return 0;
}
