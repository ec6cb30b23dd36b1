/* For the dense kernels: operands whose type is known only as they run, and finishing sums. */
#ifndef XS_DEVICE_GEMM_EPILOGUE_H
#define XS_DEVICE_GEMM_EPILOGUE_H

#include "device/common/bits.h"

#include "device/gemm/arguments.h"

#define TILE XS_GEMM_TILE(VARIANT)

FUNCTION float load_one(const GLOBAL char *data, int64_t type, int64_t at)
{
    if (type == F32)
        return ((const GLOBAL float *)data)[at];
    const ushort bits = ((const GLOBAL ushort *)data)[at];
    return type == F16 ? widen_half(bits) : widen_bf16(bits);
}

FUNCTION void store_one(GLOBAL char *data, int64_t type, int64_t at, float x)
{
    if (type == F32)
        ((GLOBAL float *)data)[at] = x;
    else
        ((GLOBAL ushort *)data)[at] = type == F16 ? narrow_half(x) : narrow_bf16(x);
}

/* Up to four values, `stride` apart, and zeros for those past `count`. */
FUNCTION float4 load_four(const GLOBAL char *data, int64_t type, bool is_aligned, int64_t at,
                          int64_t stride, int64_t count)
{
    if (is_aligned && count >= 4) {
        if (type == F32)
            return *(const GLOBAL float4 *)(data + 4 * at);
        const uint2 bits = *(const GLOBAL uint2 *)(data + 2 * at);
        return type == F16 ? widen_halves(bits.x, bits.y) : widen_bf16s(bits.x, bits.y);
    }
    float4 four = SPLAT(float4, 0.0F);
    NO_UNROLL
    for (int64_t i = LESSER(count, 4) - 1; i >= 0; i--)
        four = QUAD(float4, load_one(data, type, at + i * stride), four.x, four.y, four.z);
    return four;
}

/* By the numbers of xishu_activation. */
FUNCTION float activate(float x, int64_t activation)
{
    if (activation == 1)
        return x < 0 ? 0.0F : x;
    return activation == 2 ? x * 0.5F * erfc(x * -0.70710678F) : x;
}

struct tile {
    int64_t member, i, j;
};

FUNCTION struct tile tile_of(const struct xs_gemm_arguments *x, int64_t number)
{
    const int64_t row = number / x->grid_cols;
    const struct tile tile = {row / x->grid_rows, row % x->grid_rows * TILE,
                              number % x->grid_cols * TILE};
    return tile;
}

/* out = activation(alpha * sums + beta * addend), for what exists of four columns from (i, j). */
FUNCTION void finish(const struct xs_gemm_arguments *x, const GLOBAL struct xs_found_row *rows,
                     const GLOBAL char *addend, GLOBAL char *out, int64_t member, int64_t i,
                     int64_t j, float4 sums)
{
    if (i >= x->m || j >= x->n || (x->is_gathered && rows[i].count != XS_IS_DENSE))
        return;
    float4 four = SPLAT(float4, x->alpha) * sums;
    if (x->beta != 0) {
        const int64_t from =
            member * x->addend.member_stride + i * x->addend.line_stride + j * x->addend.stride;
        four = SPLAT(float4, x->beta) * load_four(addend, x->addend.type, x->addend.is_aligned,
                                                  from, x->addend.stride, x->n - j) +
               four;
    }
    const int64_t at = member * x->out.member_stride + i * x->out.line_stride + j * x->out.stride;
    if (x->out.is_aligned && x->out.type == F32 && !x->activation && x->n - j >= 4) {
        *(GLOBAL float4 *)(out + 4 * at) = four;
        return;
    }
    NO_UNROLL
    for (int64_t col = 0; col < LESSER(x->n - j, 4); col++) {
        store_one(out, x->out.type, at + col * x->out.stride, activate(four.x, x->activation));
        four = QUAD(float4, four.y, four.z, four.w, four.x);
    }
}

/* A share's first tile takes its first slot, and a later one its second. In fours. */
FUNCTION int64_t slot_of(const struct xs_gemm_arguments *x, int64_t share, bool first_tile)
{
    return (share * x->slots_per_share + !first_tile) * (TILE * TILE / 4);
}

#endif
