/* The kernels that walk a pattern row by row, with heads: attention's steps, SDDMM and reductions.
 */
#include "cpu/attention/kernels/attention.h"

#include "cpu/activation/kernels/activation.h"
#include "cpu/attention/kernels/fused.h"
#include "cpu/sddmm/kernels/sddmm.h"
#include "cpu/spmm/kernels/reduce.h"
#include "kernels/harness.h"

#define KERNELS ((const struct xs_attention_kernels *)t->table)
#define SDDMM_KERNELS ((const struct xs_sddmm_kernels *)t->table)
#define REDUCE_KERNELS ((const struct xs_reduce_kernels *)t->table)

enum { SIDE = 5 };

struct walk {
    struct pattern pattern;
    struct xs_row_range range;
};

/* A square pattern, whose values may lie in reverse. */
static struct walk random_walk(int64_t longest)
{
    const struct pattern p = lopsided_pattern(SIDE, SIDE, 4, longest);
    struct xs_row_range a = {.lo = coin(), .hi = SIDE};
    a.offsets = stored(p.offsets, SIDE + 1);
    a.columns = stored(p.columns, p.nnz);
    a.prefetch = coin() ? 3 : 0;
    if (coin()) {
        int64_t *source = buffer(p.nnz, sizeof *source);
        for (int64_t i = 0; i < p.nnz; i++)
            source[i] = p.nnz - 1 - i;
        a.source.wide = coin();
        a.source.data = index_array(source, p.nnz, a.source.wide, 0);
    }
    return (struct walk){p, a};
}

static xishu_stack stack_of(int64_t rows, int64_t heads, int64_t width, aclDataType type,
                            void *(*make)(int64_t count, aclDataType type))
{
    void *data = make(rows * heads * width, type);
    return coin() ? xishu_heads(data, type, rows, heads, width)
                  : xishu_batch(data, type, heads, rows, width);
}

static void observe_stack(xishu_stack s)
{
    observe(s.first.data, s.first.type, s.count * s.first.rows * s.first.cols);
}

/* ---- Attention. The swept length is that of a row, or the number of heads. ---- */

static xishu_dense head_rows(const struct trial *t, int64_t rows, int64_t heads,
                             void *(*make)(int64_t count, aclDataType type))
{
    const int64_t ld = heads + (random_between(0, 3) == 0);
    return (xishu_dense){make(extent(rows, heads, ld), t->type), t->type, rows, heads, ld, 1};
}

static void run_step(const struct trial *t, enum xs_attention_step step)
{
    const bool many_heads = coin();
    const struct walk w = random_walk(many_heads ? 7 : t->n);
    const int64_t nnz = w.pattern.nnz, inputs = step == XS_ADD_ENDS ? SIDE : nnz;
    struct xs_attention_operands o = {.heads = many_heads ? t->n : 1 << random_between(0, 3)};
    o.x = head_rows(t, inputs, o.heads, small_numbers);
    o.y = head_rows(t, inputs, o.heads, small_numbers);
    o.out = head_rows(t, step == XS_ROW_SUMS ? SIDE : nnz, o.heads, blank);
    KERNELS->steps[step](&w.range, &o);
    if (step == XS_SOFTMAX)
        allow_rounding(t->type);
    observe(o.out.data, t->type, extent(o.out.rows, o.heads, o.out.row_stride));
}

static void add_ends(const struct trial *t)
{
    run_step(t, XS_ADD_ENDS);
}

static void row_sums(const struct trial *t)
{
    run_step(t, XS_ROW_SUMS);
}

static void softmax(const struct trial *t)
{
    run_step(t, XS_SOFTMAX);
}

static void softmax_backward(const struct trial *t)
{
    run_step(t, XS_SOFTMAX_BACKWARD);
}

static const struct kernel_case cases[] = {
    CASE(attention, steps[XS_ADD_ENDS], add_ends),
    CASE(attention, steps[XS_ROW_SUMS], row_sums),
    CASE(attention, steps[XS_SOFTMAX], softmax),
    CASE(attention, steps[XS_SOFTMAX_BACKWARD], softmax_backward),
};
const struct family attention_family = {FAMILY(attention, cases), .least = 1, .most = 80};

/* ---- Fused attention. Every score is 0 and every row's length a power of two, so that all is
 * exact and the tables agree; tests/api/products/test_fused.c has real scores. ---- */

static void run_fused(const struct trial *t, enum xs_fused_pass pass)
{
    const int64_t offsets[SIDE + 1] = {0, 2, 2, 130, 131, 139}, nnz = offsets[SIDE];
    const int64_t count = random_between(1, 5), key_width = random_between(1, 20);
    const struct xs_row_range a = {0, SIDE, stored(offsets, SIDE + 1),
                                   stored(random_indices(nnz, SIDE), nnz), .prefetch = coin()};
    struct xs_fused_attention_job j = {
        .additive = coin(), .factor = 0.5, .dropout = {coin() ? 0.5 : 0, 7}};
    for (int role = 0; role < XS_ATTENTION_ROLES; role++) {
        const bool is_added = j.additive && role < XS_FEATURES;
        const int64_t heads = is_added ? 1 : count, width = is_added             ? count
                                                            : role < XS_FEATURES ? key_width
                                                                                 : t->n;
        j.operands[role] = stack_of(SIDE, heads, width, t->type, small_numbers);
        j.gradients[role] = stack_of(SIDE, heads, width, t->type, small_numbers);
        j.has_gradient[role] = true;
        if (is_added || role == (pass == XS_BACK_BY_COLUMNS ? XS_KEYS : XS_QUERIES))
            memset(j.operands[role].first.data, 0,
                   (size_t)(SIDE * heads * width * size_of(t->type)));
    }
    const int64_t summarised = SIDE * count * XS_SUMMARY_SUMS;
    void *summaries = buffer(summarised, size_of(t->sum));
    const struct xs_fused_operands o = {&j, nnz, summaries,
                                        buffer(t->n + key_width, XS_GROUP_BYTES)};
    const struct xs_fused_kernels *kernels = t->table;
    if (pass == XS_BACK_BY_COLUMNS) /* Summaries, as if the pattern were its own transpose. */
        xs_fused_tables[XS_ISA_PORTABLE][t->type]->passes[XS_BACK_BY_ROWS](&a, &o);
    kernels->passes[pass](&a, &o);
    allow_rounding(t->type);
    observe(summaries, t->sum, summarised);
    observe_stack(j.operands[XS_ATTENDED]);
    for (int role = 0; role < XS_ATTENDED; role++)
        observe_stack(j.gradients[role]);
}

static void attend(const struct trial *t)
{
    run_fused(t, XS_ATTEND);
}

static void back_by_rows(const struct trial *t)
{
    run_fused(t, XS_BACK_BY_ROWS);
}

static void back_by_columns(const struct trial *t)
{
    run_fused(t, XS_BACK_BY_COLUMNS);
}

static const struct kernel_case fused_cases[] = {
    CASE(fused, passes[XS_ATTEND], attend),
    CASE(fused, passes[XS_BACK_BY_ROWS], back_by_rows),
    CASE(fused, passes[XS_BACK_BY_COLUMNS], back_by_columns),
};
const struct family fused_family = {FAMILY(fused, fused_cases), .least = 1, .most = 85};

/* ---- The gradient of an activation ---- */

static void pass_back(const struct trial *t)
{
    const struct xs_activation_job j = {
        head_rows(t, SIDE, t->n, small_numbers), head_rows(t, SIDE, t->n, small_numbers),
        head_rows(t, SIDE, t->n, blank), .activation = (xishu_activation)random_between(0, 2)};
    void *totals = blank(t->n, t->sum);
    ((const struct xs_activation_kernels *)t->table)->pass_back(&j, 1, SIDE, totals);
    allow_rounding(t->type);
    observe(j.grad_z.data, t->type, extent(SIDE, t->n, j.grad_z.row_stride));
    observe(totals, t->sum, t->n);
}

static void add_rows(const struct trial *t)
{
    const int64_t count = random_between(0, SIDE), ld = t->n + 1;
    void *sums = small_numbers(extent(SIDE, t->n, ld), t->sum);
    ((const struct xs_activation_kernels *)t->table)
        ->add_rows(sums, count, t->n, ld * size_of(t->sum));
    observe(sums, t->sum, extent(SIDE, t->n, ld));
}

static const struct kernel_case activation_cases[] = {CASE(activation, pass_back, pass_back),
                                                      CASE(activation, add_rows, add_rows)};
const struct family activation_family = {FAMILY(activation, activation_cases), .least = 1,
                                         .most = 33};

/* ---- SDDMM ---- */

static struct xs_sddmm_operands sddmm_operands(const struct trial *t, int64_t nnz, int64_t heads,
                                               bool reads_out)
{
    struct xs_sddmm_operands o = {.width = t->n, .heads = heads, .scaling = random_scaling(t->sum)};
    if (!reads_out)
        memset(&o.scaling.beta, 0, sizeof o.scaling.beta);
    o.x = stack_of(SIDE, heads, t->n, t->type, small_numbers);
    o.y = stack_of(SIDE, heads, t->n, t->type, small_numbers);
    o.out = xishu_row_major(output_for(&o.scaling, nnz * heads, t->type), t->type, nnz, heads);
    o.conjugate_x = is_complex(t->type) && coin();
    o.conjugate_y = is_complex(t->type) && coin();
    return o;
}

static void list(const struct trial *t)
{
    struct xs_sddmm_list a = {.row_lo = 1, .position_lo = 1, .quad_count = random_between(0, 3)};
    a.single_count = XS_QUAD * random_between(0, 2);
    a.prefetch = coin() ? 4 : 0;
    struct xs_quad *quads = buffer(a.quad_count, sizeof *quads);
    struct xs_single *singles = buffer(a.single_count, sizeof *singles);
    uint32_t position = 0;
    for (int64_t q = 0; q < a.quad_count; q++, position += XS_QUAD) {
        quads[q] =
            (struct xs_quad){.row = (uint32_t)random_between(0, SIDE - 2), .position = position};
        for (int i = 0; i < XS_QUAD; i++)
            quads[q].col[i] = (uint32_t)random_between(0, SIDE - 1);
    }
    for (int64_t s = 0; s < a.single_count; s++)
        singles[s] = (struct xs_single){(uint32_t)s % (SIDE - 1), position++,
                                        (uint32_t)random_between(0, SIDE - 1)};
    a.quads = quads;
    a.singles = singles;
    const struct xs_sddmm_operands o = sddmm_operands(t, 1 + position, random_between(1, 2), true);
    SDDMM_KERNELS->list(&a, &o, o.heads - 1);
    observe(o.out.data, t->type, o.out.rows * o.heads);
}

static void heads(const struct trial *t)
{
    const struct walk w = random_walk(3);
    const struct xs_sddmm_operands o =
        sddmm_operands(t, w.pattern.nnz, random_between(4, 9), false);
    SDDMM_KERNELS->heads(&w.range, &o);
    observe(o.out.data, t->type, o.out.rows * o.heads);
}

static const struct kernel_case sddmm_cases[] = {CASE(sddmm, list, list),
                                                 CASE(sddmm, heads, heads)};
const struct family sddmm_family = {FAMILY(sddmm, sddmm_cases), .least = 1, .most = 133};

/* ---- Reductions ---- */

static struct xs_reduce_operands reduce_operands(const struct trial *t, const struct walk *w,
                                                 enum xs_reduce_step step)
{
    const int64_t nnz = w->pattern.nnz,
                  count = t->n > 16 ? random_between(1, 2) : random_between(1, 9);
    const bool to_values = step == XS_VALUE_GRADIENTS;
    struct xs_reduce_operands o = {.width = t->n, .heads = count};
    o.values = xishu_row_major((to_values ? blank : small_numbers)(nnz * count, t->type), t->type,
                               nnz, count);
    o.b = stack_of(SIDE, count, t->n, t->type, small_numbers);
    o.c = stack_of(SIDE, count, t->n, t->type, to_values ? small_numbers : blank);
    put_number(&o.scaling.alpha, t->sum, 0, 1);
    o.conjugate_values = is_complex(t->type) && coin();
    o.conjugate_b = is_complex(t->type) && coin();
    o.min = step == XS_EXTREME && coin();
    if (step == XS_SUM_OF_WINNERS || (step != XS_SUM && !is_complex(t->type) && coin())) {
        o.wide_winners = coin();
        o.winners = stack_of(SIDE, count, t->n, o.wide_winners ? ACL_INT64 : ACL_INT32, blank);
        for (int64_t i = 0; step != XS_EXTREME && i < SIDE * count * t->n; i++)
            set_index(o.winners.first.data, o.wide_winners, i, random_between(-1, nnz - 1));
    } else {
        o.mean = to_values || (step == XS_SUM && coin());
    }
    return o;
}

static void run_reduction(const struct trial *t, enum xs_reduce_step step)
{
    const struct walk w = random_walk(9);
    struct xs_reduce_operands o = reduce_operands(t, &w, step);
    if (step == XS_SUM && !o.mean && coin()) /* Dividing by these lengths is exact. */
        o.column_offsets = stored((int64_t[SIDE + 1]){0, 1, 3, 7, 8, 10}, SIDE + 1);
    REDUCE_KERNELS->steps[step](&w.range, &o);
    if (o.mean)
        allow_rounding(t->type);
    observe(o.values.data, t->type, w.pattern.nnz * o.heads);
    observe_stack(o.c);
    observe_stack(o.winners);
}

static void sum(const struct trial *t)
{
    run_reduction(t, XS_SUM);
}

static void extreme(const struct trial *t)
{
    run_reduction(t, XS_EXTREME);
}

static void sum_of_winners(const struct trial *t)
{
    run_reduction(t, XS_SUM_OF_WINNERS);
}

static void value_gradients(const struct trial *t)
{
    run_reduction(t, XS_VALUE_GRADIENTS);
}

static void fused(const struct trial *t)
{
    const enum xs_reduce_step step = is_complex(t->type) || coin() ? XS_SUM : XS_EXTREME;
    const struct walk w = random_walk(9);
    const struct xs_reduce_operands o = reduce_operands(t, &w, step);
    const int64_t head = o.heads - 1;
    struct xs_epilogue e = {
        .kernels = xs_epilogue_tables[t->isa][t->type],
        .c = xs_operand_of(&o.c.first),
        .addend = {small_numbers(t->n, t->type), .col_stride = 1, .type = t->type},
        .activation = is_complex(t->type) ? XISHU_ACTIVATION_NONE : XISHU_ACTIVATION_RELU};
    e.scaling = random_scaling(t->sum);
    e.c.data = offset_by(e.c.data, head * o.c.stride * size_of(t->type));
    REDUCE_KERNELS->fused(&w.range, &o, step, head, &e);
    if (o.mean)
        allow_rounding(t->type);
    observe_stack(o.c);
    observe_stack(o.winners);
}

static const struct kernel_case reduce_cases[] = {
    CASE(reduce, steps[XS_SUM], sum),
    CASE(reduce, steps[XS_EXTREME], extreme),
    CASE(reduce, steps[XS_SUM_OF_WINNERS], sum_of_winners),
    CASE(reduce, steps[XS_VALUE_GRADIENTS], value_gradients),
    CASE(reduce, fused, fused),
};
const struct family reduce_family = {FAMILY(reduce, reduce_cases), .least = 1, .most = 272};
