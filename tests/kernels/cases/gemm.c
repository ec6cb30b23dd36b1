/* Dense products. */
#include "cpu/gemm/kernels/gemm.h"

#include "cpu/gemm/kernels/gemv.h"
#include "cpu/gemm/kernels/panel.h"
#include "kernels/harness.h"

#define KERNELS ((const struct xs_gemm_kernels *)t->table)
#define GEMV_KERNELS ((const struct xs_gemv_kernels *)t->table)

/* Half of the time, through a table of pointers. */
static struct xs_lines lines_of(void *data, int64_t rows, int64_t pitch)
{
    if (coin())
        return (struct xs_lines){data, pitch, NULL};
    void **table = buffer(rows, sizeof *table);
    for (int64_t i = 0; i < rows; i++)
        table[i] = offset_by(data, i * pitch);
    return (struct xs_lines){NULL, 0, table};
}

/* The variant's words are pairs of bf16 along k. */
static aclDataType factor_type(const struct trial *t)
{
    return t->variant ? ACL_BF16 : t->type;
}

/* Draws k x n values, and lays them out either as panels or as rows. */
static void make_b(const struct trial *t, int64_t k, struct xs_gemm_slab *slab)
{
    const int64_t tile = KERNELS->tile_bytes, word = size_of(t->type), per_word = k / slab->k,
                  row_bytes = round_up(t->n * word, KERNELS->vector_bytes);
    const bool packed = coin();
    slab->b_pitch = packed ? tile : row_bytes;
    slab->panel_pitch = packed ? slab->k * tile : tile;
    char *b = buffer(slab->k, packed ? round_up(row_bytes, tile) : row_bytes);
    for (int64_t p = 0; p < k; p++)
        for (int64_t at = 0; at < t->n * word; at += word)
            put(b + at / tile * slab->panel_pitch + p / per_word * slab->b_pitch + at % tile,
                factor_type(t), p % per_word, (double)random_between(-4, 4));
    slab->b = b;
    if (!packed && slab->m > 8 && slab->m <= XS_GEMM_MAX_GROUP && coin())
        slab->panel_buffer = buffer(slab->k, tile);

    const int64_t whole = t->n * word / tile * tile;
    if (!packed && coin() && whole < row_bytes && t->n * word > whole) {
        char *last = buffer(slab->k, tile);
        for (int64_t p = 0; p < slab->k; p++)
            memcpy(last + p * tile, b + p * row_bytes + whole, (size_t)(row_bytes - whole));
        slab->last_panel = last;
    }
}

static void multiply(const struct trial *t)
{
    const int64_t m = random_between(1, t->n % 2 ? 14 : 60), k = 2 * random_between(1, 5),
                  ld = t->n + coin(), size = size_of(t->type), count = extent(m, t->n, ld);
    struct xs_gemm_slab slab = {.m = m, .n = t->n, .k = t->variant ? k / 2 : k};
    slab.alpha = coin() ? 1 : 2;
    slab.beta = coin() ? 0 : -3;
    make_b(t, k, &slab);
    void *c = blank(count, t->type);
    slab.a = lines_of(small_numbers(m * k, factor_type(t)), m, k * size_of(factor_type(t)));
    slab.c = lines_of(c, m, ld * size);
    if (slab.beta != 0)
        slab.addend = lines_of(small_numbers(count, t->type), m, ld * size);
    if (random_between(0, 3) == 0) {
        slab.fetch = BUFFER(const char *, slab.b, slab.b, slab.b);
        slab.fetch_count = 3;
    }
    KERNELS->multiply(&slab);
    observe(c, t->type, count);
}

/* A panel is as wide as a tile, so this is not one that the portable kernel could be given. */
static void pair_rows(const struct trial *t)
{
    const int64_t rows = t->n % 9 + 1, width = KERNELS->tile_bytes / 4;
    const float *before = small_numbers(rows * width, ACL_FLOAT);
    void *panel = buffer_of(before, rows * width, 4);
    KERNELS->pair_rows(panel, rows);
    for (int64_t p = 0; p < round_up(rows, 2); p++)
        for (int64_t j = 0; j < width; j++)
            expect(get(panel, ACL_BF16, (p / 2 * width + j) * 2 + p % 2),
                   p < rows ? before[p * width + j] : 0);
}

static bool has_bf16(void)
{
    return xs_cpu()->avx512_bf16;
}

static const struct kernel_case cases[] = {CASE(gemm, multiply, multiply),
                                           CASE(gemm, pair_rows, pair_rows)};
#define GEMM_SWEEP                                                                                 \
    .least = 1, .most = 133, .constant_bytes = offsetof(struct xs_gemm_kernels, multiply)
const struct family gemm_family = {FAMILY(gemm, cases), GEMM_SWEEP};
const struct family gemm_pairs_family = {TABLES(gemm_pairs, gemm, cases), GEMM_SWEEP,
                                         .variant_of = &gemm_family, .variant_runs = has_bf16};

/* ---- A vector times a matrix ---- */

/* The swept length lies along b's lines. */
static void run_gemv(const struct trial *t, bool by_rows)
{
    const int64_t lines = random_between(1, 19), ld = t->n + coin();
    const unsigned changes[] = {0, XS_PACK_CONJUGATE, XS_PACK_ROUND_TO_FP16, XS_PACK_ROUND_TO_HF32};
    struct xs_gemv_slab slab = {.n = by_rows ? t->n : lines,
                                .k = by_rows ? lines : t->n,
                                .changes =
                                    changes[random_between(0, t->type == ACL_FLOAT ? 3 : 1)]};
    slab.x = small_numbers(slab.k, t->sum);
    slab.b =
        lines_of(small_numbers(extent(lines, t->n, ld), t->type), lines, ld * size_of(t->type));
    slab.y = buffer(1, round_up(slab.n * size_of(t->sum), vector_bytes(t)));
    memcpy(slab.y, small_numbers(slab.n, t->sum), (size_t)(slab.n * size_of(t->sum)));
    (by_rows ? GEMV_KERNELS->by_rows : GEMV_KERNELS->by_columns)(&slab);
    observe(slab.y, t->sum, slab.n);
}

static void by_rows(const struct trial *t)
{
    run_gemv(t, true);
}

static void by_columns(const struct trial *t)
{
    run_gemv(t, false);
}

static const struct kernel_case gemv_cases[] = {CASE(gemv, by_rows, by_rows),
                                                CASE(gemv, by_columns, by_columns)};
const struct family gemv_family = {FAMILY(gemv, gemv_cases), .least = 1, .most = 266};
