/* CSR-Block's index, copies, sums, layers and steps. */
#include "formats/table/table.h"

#include "cpu/table/kernels/copy.h"
#include "cpu/table/kernels/index.h"
#include "cpu/table/kernels/int8.h"
#include "cpu/table/kernels/layer.h"
#include "cpu/table/kernels/step.h"
#include "kernels/harness.h"
#include "support/block_case.h"

#define INDEX_KERNELS ((const struct xs_table_index_kernels *)t->table)
#define COPY_KERNELS ((const struct xs_table_copy_kernels *)t->table)
#define SUM_KERNELS ((const struct xs_table_sum_kernels *)t->table)
#define INT8_KERNELS ((const struct xs_table_int8_kernels *)t->table)

static void locate(const struct trial *t)
{
    enum { HEIGHT = 300 };
    const xishu_dense dense = mixed_rows(ACL_FLOAT, HEIGHT, 16);
    const xishu_block_options options = {.block_size = 8, .density_threshold = coin() ? 0.5 : 0};
    xishu_block_builder *builder;
    assert_ok(xishu_block_builder_from_dense(&(xishu_block_shape){2, 1, HEIGHT, 16}, &dense,
                                             &options, &builder));
    assert_ok(xishu_block_builder_set_version(builder, 1 + coin()));
    const xishu_block_tensor tensor = built(builder);
    struct xs_table_header header;
    struct xs_table_view view;
    struct xs_table_row *rows = buffer(t->n, sizeof *rows);
    assert_ok(xs_table_open(&tensor, &header, &view));
    expect(INDEX_KERNELS->locate(&view, random_indices(t->n, HEIGHT), t->n, rows), true);
    for (int64_t q = 0; q < t->n; q++) {
        observe_count(rows[q].count);
        observe(rows[q].values, ACL_FLOAT,
                rows[q].count == XS_DENSE_ROW ? view.width : rows[q].count);
    }
}

static const struct kernel_case index_cases[] = {CASE(table_index, locate, locate)};
const struct family table_index_family = {FAMILY(table_index, index_cases), .most = 133};

/* ---- Rows of n values ---- */

enum { DENSE_ROWS = 3, SCATTERED_VALUES = 6, QUERIES_TRIED = 7 };

static struct xs_table_view random_view(const struct trial *t)
{
    struct xs_table_view view = {.width = t->n,
                                 .scattered_rows = coin(),
                                 .row_pitch = t->n * size_of(t->type),
                                 .value_size = size_of(t->type),
                                 .columns = buffer(SCATTERED_VALUES, 2)};
    view.dense = small_numbers(DENSE_ROWS * t->n, t->type);
    view.scattered = small_numbers(SCATTERED_VALUES, t->type);
    for (int p = 0; p < SCATTERED_VALUES; p++) /* Damage can put one past the width. */
        xs_set_column(&view, p, (uint32_t)random_between(0, t->n));
    return view;
}

static struct xs_table_row scattered_row(const struct xs_table_view *view)
{
    const int64_t first = random_between(0, SCATTERED_VALUES);
    return (struct xs_table_row){view->scattered + first * view->value_size,
                                 view->scattered_rows ? SCATTERED_VALUES - first : 0};
}

static struct xs_table_run random_run(const struct xs_table_view *view, int64_t count,
                                      bool all_dense)
{
    struct xs_table_row *rows = buffer(count, sizeof *rows);
    for (int64_t q = 0; q < count; q++)
        rows[q] =
            all_dense || random_between(0, 3)
                ? xs_dense_row(view->dense + random_between(0, DENSE_ROWS - 1) * view->row_pitch)
                : scattered_row(view);
    return (struct xs_table_run){
        rows, count,
        coin() ? xs_start_fetcher(buffer(1, sizeof(struct xs_fetcher)), view, rows, count) : NULL};
}

/* Mostly zeros, of either sign. */
static void *thin_values(int64_t count, aclDataType type)
{
    void *values = small_numbers(count, type);
    for (int64_t i = 0; i < count; i++)
        if (random_between(0, 9))
            put(values, type, i, coin() ? 0.0 : -0.0);
    return values;
}

static void survey(const struct trial *t)
{
    const int64_t ld = t->n + coin();
    struct xs_row_survey *out = buffer(3, sizeof *out);
    COPY_KERNELS->survey(thin_values(extent(3, t->n, ld), t->type), ld, 3, t->n, out);
    for (int i = 0; i < 3; i++) {
        observe_count(out[i].nonzeros);
        observe_count(out[i].lines);
    }
}

static void scatter(const struct trial *t)
{
    const void *row = thin_values(t->n, t->type);
    struct xs_row_survey found = {0};
    for (int64_t j = 0; j < t->n; j++)
        if (get(row, t->type, j) != 0) {
            found.nonzeros++;
            found.lines |= 1U << j * size_of(t->type) / CACHE_LINE % XS_SURVEY_LINES;
        }
    const int64_t count = 1 + found.nonzeros;
    const struct xs_table_view view = {
        .width = t->n, .scattered = blank(count, t->type), .columns = blank(count, ACL_UINT16)};
    COPY_KERNELS->scatter(&view, row, found, 1);
    observe(view.scattered, t->type, count);
    observe(view.columns, ACL_UINT16, count);
}

static void expand(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const struct xs_table_run run = random_run(&view, QUERIES_TRIED, false);
    const int64_t ld = t->n + coin(), count = extent(run.count, t->n, ld);
    void *out = blank(count, t->type);
    COPY_KERNELS->expand(&view, run.rows, run.count, out, ld, coin());
    observe(out, t->type, count);
}

static void pick(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const struct xs_table_row row = scattered_row(&view);
    void *out = blank(row.count, t->type);
    COPY_KERNELS->pick(&view, row, small_numbers(t->n, t->type), out);
    observe(out, t->type, row.count);
}

static const struct kernel_case copy_cases[] = {
    CASE(table_copy, survey, survey),
    CASE(table_copy, scatter, scatter),
    CASE(table_copy, expand, expand),
    CASE(table_copy, pick, pick),
};
const struct family table_copy_family = {FAMILY(table_copy, copy_cases), .least = 1, .most = 304};

static void try_add_up(const struct trial *t, const struct xs_table_view *given,
                       void (*kernel)(const struct xs_table_view *, const struct xs_table_sum *))
{
    const struct xs_table_view view = *given;
    struct xs_lookahead ahead;
    struct xs_table_sum x = {.run = random_run(&view, random_between(0, 50), false)};
    x.ahead =
        coin() && x.run.count ? xs_start_lookahead(&ahead, &view, x.run.rows, x.run.count) : NULL;
    x.factors = coin() ? small_numbers(x.run.count, ACL_DOUBLE) : NULL;
    x.divisor = coin() ? 3 : 0;
    x.resume = coin();
    x.sums = x.resume ? small_numbers(t->n, t->sum) : blank(t->n, t->sum);
    x.out = coin() ? blank(t->n, t->type) : NULL;
    kernel(&view, &x);
    observe(x.out ? x.out : x.sums, x.out ? t->type : t->sum, t->n);
}

static void add_up(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    try_add_up(t, &view, SUM_KERNELS->add_up);
}

static void dots(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const struct xs_table_run run = random_run(&view, QUERIES_TRIED, false);
    double *out = blank(run.count, ACL_DOUBLE);
    SUM_KERNELS->dots(&view, run, small_numbers(t->n, t->type), out);
    observe(out, ACL_DOUBLE, run.count);
}

static void keep_larger(const struct trial *t)
{
    void *best = small_numbers(t->n, t->type), *row = small_numbers(t->n, t->type);
    put(coin() ? best : row, t->type, t->n - 1, NAN);
    SUM_KERNELS->keep_larger(best, row, t->n);
    expect(isnan(get(best, t->type, t->n - 1)) != 0, true);
    observe(best, t->type, t->n);
}

static void claim(const struct trial *t)
{
    const void *row = small_numbers(t->n, t->type), *best = small_numbers(t->n, t->type);
    void *unclaimed = small_numbers(t->n, t->type), *out = blank(t->n, t->type);
    SUM_KERNELS->claim(row, best, unclaimed, out, t->n);
    observe(unclaimed, t->type, t->n);
    observe(out, t->type, t->n);
}

static void pass_back(const struct trial *t)
{
    const xishu_activation activation = coin() ? XISHU_ACTIVATION_RELU : XISHU_ACTIVATION_GELU;
    void *gradient = small_numbers(t->n, t->sum);
    SUM_KERNELS->pass_back(small_numbers(t->n, t->sum), gradient, t->n, activation);
    if (activation == XISHU_ACTIVATION_GELU)
        allow_rounding(t->sum);
    observe(gradient, t->sum, t->n);
}

static void widen(const struct trial *t)
{
    const int64_t stride = random_between(1, 2);
    double *out = blank(t->n, ACL_DOUBLE);
    SUM_KERNELS->widen(small_numbers(extent(t->n, 1, stride), t->type), stride, t->n, out);
    observe(out, ACL_DOUBLE, t->n);
}

static void narrow(const struct trial *t)
{
    const int64_t stride = random_between(1, 2), count = extent(t->n, 1, stride);
    double *from = buffer(t->n, sizeof *from);
    void *out = blank(count, t->type);
    for (int64_t i = 0; i < t->n; i++)
        from[i] = random_real();
    SUM_KERNELS->narrow(from, t->n, out, stride);
    observe(out, t->type, count);
}

static const struct kernel_case sum_cases[] = {
    CASE(table_sum, add_up, add_up),           CASE(table_sum, dots, dots),
    CASE(table_sum, keep_larger, keep_larger), CASE(table_sum, claim, claim),
    CASE(table_sum, pass_back, pass_back),     CASE(table_sum, widen, widen),
    CASE(table_sum, narrow, narrow),
};
const struct family table_sum_family = {FAMILY(table_sum, sum_cases), .least = 1, .most = 266};

/* ---- Int8 rows ---- */

static struct xs_table_view int8_view(const struct trial *t)
{
    struct xs_table_view view = random_view(t);
    view.quantized = true;
    view.row_pitch = xs_dense_row_bytes(&view);
    view.dense = small_numbers(DENSE_ROWS * view.row_pitch, ACL_INT8);
    for (int i = 0; i < DENSE_ROWS; i++)
        memcpy(view.dense + i * view.row_pitch + t->n, small_numbers(2, ACL_FLOAT), 8);
    return view;
}

static void add_up_int8(const struct trial *t)
{
    const struct xs_table_view view = int8_view(t);
    try_add_up(t, &view, INT8_KERNELS->add_up);
}

static void expand_int8(const struct trial *t)
{
    const struct xs_table_view view = int8_view(t);
    const struct xs_table_run run = random_run(&view, 40, false);
    const int64_t ld = t->n + coin(), count = extent(run.count, t->n, ld);
    float *out = blank(count, ACL_FLOAT);
    INT8_KERNELS->expand(&view, run.rows, run.count, out, ld);
    observe(out, ACL_FLOAT, count);
}

static const struct kernel_case int8_cases[] = {
    CASE(table_int8, add_up, add_up_int8),
    CASE(table_int8, expand, expand_int8),
};
const struct family table_int8_family = {FAMILY(table_int8, int8_cases), .least = 1, .most = 266};

/* ---- Layers and steps ---- */

static void apply(const struct trial *t)
{
    const int64_t inputs = random_between(0, 5), rows = XS_LAYER_TILE_ROWS * random_between(1, 2),
                  ld = greater(inputs, t->n);
    struct xs_tile_layer layer = {inputs, t->n, t->n,
                                  .weights = small_numbers(inputs * t->n, t->type)};
    layer.bias = small_numbers(t->n, t->type);
    layer.activation = (xishu_activation)random_between(0, 2);
    void *y = blank(extent(rows, t->n, ld), t->type);
    ((const struct xs_table_layer_kernels *)t->table)
        ->apply(&layer, small_numbers(rows * ld, t->type), y, rows, ld);
    if (layer.activation == XISHU_ACTIVATION_GELU)
        allow_rounding(t->sum);
    observe(y, t->type, extent(rows, t->n, ld));
}

static const struct kernel_case layer_cases[] = {CASE(table_layer, apply, apply)};
const struct family table_layer_family = {FAMILY(table_layer, layer_cases), .least = 1,
                                          .most = 133};

static void step(const struct trial *t)
{
    const bool is_fp16 = t->type == ACL_FLOAT16;
    struct xs_table_rule rule = {(xishu_step_rule)random_between(0, 2), .rate = 0x1p-12,
                                 .epsilon = 0.5};
    rule.dropped_bits = coin() ? 0 : is_fp16 ? 13 : 16;
    rule.least_normal = is_fp16 ? 0x1p-14F : 0;
    const int64_t sums = rule.name == XISHU_STEP_ADAGRAD ? t->n : rule.name != XISHU_STEP_SGD;
    struct xs_table_change change = {.count = t->n, .is_summed = coin(), .factor = 2, .noise = 7};
    change.values = small_numbers(t->n, t->type);
    change.gradient = small_numbers(t->n, change.is_summed ? t->sum : t->type);
    change.later_state = change.state = buffer(sums, size_of(t->sum));
    ((const struct xs_table_step_kernels *)t->table)->step(&rule, &change);
    observe(change.state, t->sum, sums);
    if (rule.name != XISHU_STEP_SGD)
        allow_rounding(t->type);
    observe(change.values, t->type, t->n);
}

static const struct kernel_case step_cases[] = {CASE(table_step, step, step)};
const struct family table_step_family = {FAMILY(table_step, step_cases), .least = 1, .most = 266};
