/* Packing dense operands, adding up partial sums, and the epilogue. */
#include "cpu/common/kernels/epilogue.h"
#include "cpu/common/kernels/panel.h"
#include "cpu/gemm/kernels/gemm.h"
#include "cpu/gemm/kernels/panel.h"
#include "kernels/harness.h"

#define KERNELS ((const struct xs_panel_kernels *)t->table)
#define GEMM_KERNELS ((const struct xs_gemm_panel_kernels *)t->table)
#define EPILOGUE_KERNELS ((const struct xs_epilogue_kernels *)t->table)

static int64_t values_in(const xishu_dense *d)
{
    return (d->rows - 1) * d->row_stride + (d->cols - 1) * d->col_stride + 1;
}

/* By rows, by columns, or with neither contiguous. */
static xishu_dense random_dense(int64_t rows, int64_t cols, aclDataType type,
                                void *(*make)(int64_t count, aclDataType type))
{
    const int64_t step = random_between(0, 4) ? 1 : 2, padding = coin();
    xishu_dense d = coin() ? (xishu_dense){NULL, type, rows, cols, cols * step + padding, step}
                           : (xishu_dense){NULL, type, rows, cols, step, rows * step + padding};
    d.data = make(values_in(&d), type);
    return d;
}

/* At times with its rows or its columns gathered. */
static struct xs_operand operand_over(const xishu_dense *d)
{
    struct xs_operand x = xs_operand_of(d);
    if (random_between(0, 2))
        return x;
    const bool by_rows = coin();
    const int64_t count = by_rows ? d->rows : d->cols,
                  stride = by_rows ? d->row_stride : d->col_stride;
    void **lines = buffer(count, sizeof *lines);
    for (int64_t i = 0; i < count; i++)
        lines[i] = offset_by(d->data, i * stride * size_of(d->type));
    *(by_rows ? &x.rows : &x.cols) = lines;
    x.data = NULL;
    return x;
}

/* It ends where its matrix does. */
static struct xs_region random_region(const struct trial *t)
{
    struct xs_region w = {.i = coin(), .cols = t->n};
    w.j = coin();
    w.rows = random_between(1, 19);
    return w;
}

static void pack(const struct trial *t)
{
    const xishu_dense from = random_dense(random_between(1, 19), t->n, t->type, small_numbers);
    const int64_t ld = t->n + coin(), count = extent(from.rows, t->n, ld);
    void *panel = blank(count, t->type);
    KERNELS->pack(&from, panel, ld);
    observe(panel, t->type, count);
}

static void reduce(const struct trial *t)
{
    const int64_t rows = random_between(1, 5), ld = t->n + coin(), count = extent(rows, t->n, ld);
    void *sums = small_numbers(count, t->sum);
    KERNELS->reduce(sums, t->type == ACL_FLOAT && coin() ? small_numbers(count, t->sum) : NULL, ld,
                    rows, t->n);
    observe(sums, t->sum, count);
}

static const struct kernel_case cases[] = {CASE(panel, pack, pack), CASE(panel, reduce, reduce)};
const struct family panel_family = {FAMILY(panel, cases), .least = 1, .most = 133};

/* With bits for the narrower precisions to round away. */
static void *fractions(int64_t count, aclDataType type)
{
    void *array = buffer(count, size_of(type));
    for (int64_t i = 0; i < count * (is_complex(type) ? 2 : 1); i++)
        put(array, part_of(type), i, random_real());
    return array;
}

static void pack_for_gemm(const struct trial *t)
{
    const unsigned roundings[] = {0, XS_PACK_ROUND_TO_FP16, XS_PACK_ROUND_TO_HF32};
    const struct xs_region w = random_region(t);
    const xishu_dense d = random_dense(w.i + w.rows, w.j + w.cols, t->type, fractions);
    const struct xs_operand from = operand_over(&d);
    const bool tiled = coin(), times_i = is_complex(t->type) && coin();
    const int64_t size = size_of(t->sum), bytes = round_up(t->n * size, vector_bytes(t)),
                  width = tiled ? xs_gemm_tables[t->isa][ACL_FLOAT]->tile_bytes : bytes,
                  lines = w.rows << times_i;
    struct xs_packed to = {blank(lines * round_up(bytes, width), ACL_UINT8), width << times_i,
                           tiled ? lines * width : 0, times_i ? XS_PACK_TIMES_I : 0};
    to.changes |=
        is_complex(t->type) ? XS_PACK_CONJUGATE * coin() : roundings[random_between(0, 2)];
    GEMM_KERNELS->pack(&from, &w, &to);
    for (int64_t i = 0; i < lines; i++)
        for (int64_t at = 0; at < bytes; at += size) {
            const char *value = to.data + at / width * to.panel_pitch + i * width + at % width;
            if (at < t->n * size)
                observe(value, t->sum, 1);
            else
                expect(number(value, t->sum, 0), 0);
        }
}

static const struct kernel_case gemm_cases[] = {CASE(gemm_panel, pack, pack_for_gemm)};
const struct family gemm_panel_family = {FAMILY(gemm_panel, gemm_cases), .least = 1, .most = 133};

static void finish(const struct trial *t)
{
    const struct xs_region w = random_region(t);
    struct xs_epilogue e = {.kernels = t->table, .scaling = random_scaling(t->sum)};
    const bool in_place = coin();
    const xishu_dense c = random_dense(w.i + w.rows, w.j + w.cols, result_type(t->type),
                                       in_place && e.scaling.beta.i64 ? small_numbers : blank);
    e.addend = e.c = operand_over(&c);
    if (!in_place) {
        const int64_t rows = coin() ? 1 : c.rows, cols = coin() ? 1 : c.cols;
        const xishu_dense addend =
            random_dense(rows, cols, coin() ? t->sum : c.type, small_numbers);
        e.addend = xs_broadcast_operand(&addend);
    }
    if (!is_complex(t->type) && !is_integer(t->type))
        e.activation =
            (xishu_activation)random_between(XISHU_ACTIVATION_NONE, XISHU_ACTIVATION_GELU);
    const int64_t ld = t->n + coin();
    EPILOGUE_KERNELS->finish(
        &e, &w, random_between(0, 5) ? small_numbers(extent(w.rows, t->n, ld), t->sum) : NULL, ld);
    if (e.activation == XISHU_ACTIVATION_GELU)
        allow_rounding(t->type);
    observe(c.data, c.type, values_in(&c));
}

static const struct kernel_case epilogue_cases[] = {CASE(epilogue, finish, finish)};
const struct family epilogue_family = {FAMILY(epilogue, epilogue_cases), .least = 1, .most = 133};
