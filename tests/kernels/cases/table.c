/* CSR-Block's index, copies and sums. */
#include "formats/table/table.h"

#include "cpu/table/kernels/copy.h"
#include "cpu/table/kernels/index.h"
#include "cpu/table/kernels/sum.h"
#include "kernels/harness.h"
#include "support/block_case.h"

#define INDEX_KERNELS ((const struct xs_table_index_kernels *)t->table)
#define COPY_KERNELS ((const struct xs_table_copy_kernels *)t->table)
#define SUM_KERNELS ((const struct xs_table_sum_kernels *)t->table)

static void locate(const struct trial *t)
{
    enum { HEIGHT = 300 };
    const xishu_dense dense = mixed_rows(ACL_FLOAT, HEIGHT, 16);
    const xishu_block_tensor tensor =
        compressed((xishu_block_shape){2, 1, HEIGHT, 16}, &dense, NULL);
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
                                 SCATTERED_VALUES - first};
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

static void add_up(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    struct xs_lookahead ahead;
    struct xs_table_sum x = {.run = random_run(&view, random_between(0, 50), false)};
    x.ahead =
        coin() && x.run.count ? xs_start_lookahead(&ahead, &view, x.run.rows, x.run.count) : NULL;
    x.factors = coin() ? small_numbers(x.run.count, ACL_DOUBLE) : NULL;
    x.divisor = coin() ? 3 : 0;
    x.resume = coin();
    x.sums = x.resume ? small_numbers(t->n, t->sum) : blank(t->n, t->sum);
    x.out = coin() ? blank(t->n, t->type) : NULL;
    SUM_KERNELS->add_up(&view, &x);
    observe(x.out ? x.out : x.sums, x.out ? t->type : t->sum, t->n);
}

static void dots(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const struct xs_table_run run = random_run(&view, QUERIES_TRIED, false);
    double *out = blank(run.count, ACL_DOUBLE);
    SUM_KERNELS->dots(&view, run, small_numbers(t->n, t->type), out);
    observe(out, ACL_DOUBLE, run.count);
}

static void update_dense(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const struct xs_table_run run = random_run(&view, QUERIES_TRIED, true);
    SUM_KERNELS->update_dense(&view, run, small_numbers(run.count * t->n, t->type), -0.5);
    observe(view.dense, t->type, DENSE_ROWS * t->n);
}

static void update_scattered(const struct trial *t)
{
    const struct xs_table_view view = random_view(t);
    const int64_t *positions = random_indices(t->n, SCATTERED_VALUES);
    SUM_KERNELS->update_scattered(&view, positions, small_numbers(t->n, t->type), t->n, -0.5);
    observe(view.scattered, t->type, SCATTERED_VALUES);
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
    CASE(table_sum, add_up, add_up),
    CASE(table_sum, dots, dots),
    CASE(table_sum, update_dense, update_dense),
    CASE(table_sum, update_scattered, update_scattered),
    CASE(table_sum, pass_back, pass_back),
    CASE(table_sum, widen, widen),
    CASE(table_sum, narrow, narrow),
};
const struct family table_sum_family = {FAMILY(table_sum, sum_cases), .least = 1, .most = 266};
