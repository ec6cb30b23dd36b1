/* One share of a dense product: whole tiles, which it finishes, and parts of tiles, which it leaves
 * in slots for join_tiles. It never waits for another work-group.
 *
 * Local memory has two slices of A and of B, both with k outermost. While the items multiply one
 * pair, the next is on its way from global memory, so an iteration needs one barrier. */
#include "device/gemm/epilogue.h"

#define DEPTH XS_GEMM_DEPTH(VARIANT)
/* In fours. The spare one spreads a transposing store over the banks. */
#define PITCH (TILE / 4 + 1)

/* An item's sums are SIDE x SIDE blocks of 4 x 4, 64 apart. A strip is one row of them all. */
#define SIDE (1 << VARIANT)
#define STRIPS (4 * SIDE)
#if VARIANT == 0
typedef float4 strip;
#define STRIP(first, second) (first)
#define FOUR_OF(strip, block) (strip)
#else
typedef float8 strip;
#define STRIP OCTET
#define FOUR_OF(strip, block) ((block) ? (strip).hi : (strip).lo)
#endif
#define SPREAD(x) STRIP(SPLAT(float4, x), SPLAT(float4, x))

/* Where an item fetches from in the first iteration: `lines` lines exist from there on. In the
 * first `plain_steps` iterations that is one load of fp32 values, which stay as they are. */
struct cursor {
    int64_t at;
    int lines, plain_steps;
};

FUNCTION int line_of_item(const struct xs_gemm_operand *f)
{
    return f->along_lines ? ITEM / (DEPTH / 4) : ITEM % (TILE / 4) * 4;
}

FUNCTION int depth_of_item(const struct xs_gemm_operand *f)
{
    return f->along_lines ? ITEM % (DEPTH / 4) * 4 : ITEM / (TILE / 4);
}

FUNCTION struct cursor cursor_at(const struct xs_gemm_operand *f, int64_t line_start, int64_t lines)
{
    const bool plain = f->along_lines ? lines > 0 : lines >= 4;
    const struct cursor c = {line_start + depth_of_item(f) * f->stride, (int)LESSER(lines, 4),
                             plain ? (int)f->plain_steps : 0};
    return c;
}

FUNCTION struct cursor cursor_of(const struct xs_gemm_operand *f, int64_t member,
                                 int64_t first_line, int64_t lines)
{
    const int64_t line = first_line + line_of_item(f);
    return cursor_at(f, member * f->member_stride + line * f->line_stride, lines - line);
}

FUNCTION float rounded(float x, int64_t rounding)
{
    return rounding == XS_ROUND_TO_FP16 ? widen_half(narrow_half(x))
                                        : as_float(rounded_bits(x, 13));
}

FUNCTION float4 fetch(const GLOBAL char *data, const struct xs_gemm_operand *f, struct cursor c,
                      int64_t step, int64_t k)
{
    const int64_t at = c.at + step * DEPTH * f->stride;
    if (step < c.plain_steps)
        return *(const GLOBAL float4 *)(data + 4 * at);
    const int64_t p = step * DEPTH + depth_of_item(f);
    const int64_t count = c.lines <= 0 || p >= k ? 0 : f->along_lines ? k - p : c.lines;
    float4 four = load_four(data, f->type, f->is_aligned, at,
                            f->along_lines ? f->stride : f->line_stride, count);
    NO_UNROLL
    for (int i = 0; f->rounding != XS_KEEP_BITS && i < 4; i++)
        four = QUAD(float4, four.y, four.z, four.w, rounded(four.x, f->rounding));
    return four;
}

FUNCTION void stage(LOCAL float4 *slice, const struct xs_gemm_operand *f, float4 four)
{
    LOCAL float *first = (LOCAL float *)(slice + depth_of_item(f) * PITCH) + line_of_item(f);
    if (f->along_lines) {
        first[0] = four.x;
        first[4 * PITCH] = four.y;
        first[8 * PITCH] = four.z;
        first[12 * PITCH] = four.w;
    } else {
        *(LOCAL float4 *)first = four;
    }
}

FUNCTION void multiply(const LOCAL float4 *a, const LOCAL float4 *b, strip *sums)
{
    UNROLL
    for (int p = 0; p < DEPTH; p++) {
        const strip right = STRIP(b[p * PITCH], b[p * PITCH + 16]);
        UNROLL
        for (int block = 0; block < SIDE; block++) {
            const float4 left = a[p * PITCH + block * 16];
            strip *four = sums + 4 * block;
            four[0] = SPREAD(left.x) * right + four[0];
            four[1] = SPREAD(left.y) * right + four[1];
            four[2] = SPREAD(left.z) * right + four[2];
            four[3] = SPREAD(left.w) * right + four[3];
        }
    }
}

/* Whether all of a tile's sums need only be scaled, and stored as fp32 in fours. */
FUNCTION bool is_plain(const struct xs_gemm_arguments *x, struct tile tile)
{
    return x->out.type == F32 && x->out.is_aligned && x->beta == 0 && !x->activation &&
           !x->is_gathered && tile.i + TILE <= x->m && tile.j + TILE <= x->n;
}

FUNCTION void store_plain(const struct xs_gemm_arguments *x, GLOBAL float *out, struct tile tile,
                          const strip *sums)
{
    out += tile.member * x->out.member_stride + (tile.i + ITEM / 16 * 4) * x->out.line_stride +
           tile.j + ITEM % 16 * 4;
    UNROLL
    for (int s = 0; s < STRIPS; s++) {
        GLOBAL float4 *row = (GLOBAL float4 *)(out + (s / 4 * 64 + s % 4) * x->out.line_stride);
        UNROLL
        for (int block = 0; block < SIDE; block++)
            row[block * 16] = SPLAT(float4, x->alpha) * FOUR_OF(sums[s], block);
    }
}

KERNEL(XS_GEMM_ITEMS)
gemm(ARRAY(a), ARRAY(b), ARRAY(addend), ARRAY(out), ARRAY(rows), ARRAY(starts), ARRAY(slots),
     struct xs_gemm_arguments x)
{
    SHARED float4 a_slices[2][DEPTH * PITCH], b_slices[2][DEPTH * PITCH];
    const GLOBAL struct xs_found_row *rows = AT(struct xs_found_row, rows);
    const int64_t start = x.slots_per_share ? AT(int64_t, starts)[GROUP_X] : GROUP_X * x.steps;
    const int64_t end = x.slots_per_share ? AT(int64_t, starts)[GROUP_X + 1] : start + x.steps;

    for (int64_t number = start / x.steps; number * x.steps < end; number++) {
        const int64_t before = number * x.steps;
        const int64_t first = start > before ? start - before : 0,
                      last = LESSER(end - before, x.steps);
        const struct tile tile = tile_of(&x, number);
        struct cursor from_a = cursor_of(&x.a, tile.member, tile.i, x.m);
        const struct cursor from_b = cursor_of(&x.b, tile.member, tile.j, x.n);
        if (x.is_gathered && from_a.lines > 0) {
            const struct xs_found_row row = rows[tile.i + line_of_item(&x.a)];
            from_a = cursor_at(&x.a, row.start, row.count == XS_IS_DENSE);
        }

        /* In a ragged tile, the other items only fetch. */
        const bool has_results = tile.i + ITEM / 16 * 4 < x.m && tile.j + ITEM % 16 * 4 < x.n;
        strip sums[STRIPS];
        UNROLL
        for (int s = 0; s < STRIPS; s++)
            sums[s] = SPREAD(0.0F);
        /* The first turn only fetches, and the last only multiplies. */
        for (int64_t step = first; step <= last; step++) {
            const int side = (int)step & 1;
            float4 next_a = SPLAT(float4, 0.0F), next_b = next_a;
            if (step < last) {
                next_a = fetch(AT(char, a), &x.a, from_a, step, x.k);
                next_b = fetch(AT(char, b), &x.b, from_b, step, x.k);
            }
            if (step > first && has_results)
                multiply(a_slices[!side] + ITEM / 16, b_slices[!side] + ITEM % 16, sums);
            stage(a_slices[side], &x.a, next_a);
            stage(b_slices[side], &x.b, next_b);
            BARRIER();
        }

        if (last - first == x.steps && is_plain(&x, tile)) {
            store_plain(&x, AT(float, out), tile, sums);
            continue;
        }
        /* The strips move up a place each turn, so that the epilogue is compiled only once. */
        GLOBAL float4 *slot = AT(float4, slots) + slot_of(&x, GROUP_X, before <= start);
        NO_UNROLL
        for (int s = 0; s < STRIPS; s++) {
            NO_UNROLL
            for (int block = 0; block < SIDE; block++) {
                const int i = s / 4 * 64 + ITEM / 16 * 4 + s % 4, j = block * 64 + ITEM % 16 * 4;
                const float4 four = FOUR_OF(sums[0], block);
                if (last - first == x.steps)
                    finish(&x, rows, AT(char, addend), AT(char, out), tile.member, tile.i + i,
                           tile.j + j, four);
                else
                    slot[(i * TILE + j) / 4] = four;
            }
            UNROLL
            for (int later = 1; later < STRIPS; later++)
                sums[later - 1] = sums[later];
        }
    }
}
