#include "cpu/spmv/kernels/native.h"
#include "cpu/spmv/kernels/plain.h"
#include "cpu/spmv/kernels/slices.h"

static void widen(const void *values, int64_t stride, int64_t count, void *sums)
{
    const value *from = values;
    sum *out = sums;
    int64_t i = 0;
    for (; stride == 1 && i + LANES <= count; i += LANES)
        vec_store_sums(out + i, vec_load(from + i), LANES);
    for (; i < count; i++)
        out[i] = widened(from + i * stride);
}

const struct xs_spmv_kernels TABLE = {
    .widen = widen,
    .rows = multiply_rows,
    .slices = IS_COMPLEX ? NULL : multiply_slices,
    .bsr = IS_COMPLEX ? NULL : multiply_bsr,
    .bitmap = IS_COMPLEX ? NULL : multiply_bitmap,
    .ell = IS_COMPLEX ? NULL : multiply_ell,
    .dia = IS_COMPLEX ? NULL : multiply_dia,
};
