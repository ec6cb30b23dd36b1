/* The last step of every product, which turns its sums into its output. */
#ifndef XS_CPU_COMMON_KERNELS_EPILOGUE_H
#define XS_CPU_COMMON_KERNELS_EPILOGUE_H

#include "cpu/common/kernels/operand.h"
#include "runtime/cpu.h"
#include "xishu/block_ops.h"

/* c = activation(alpha * sums + beta * addend), rounded once. The addend is c itself, or lies apart
 * from it and has the same sum type; a bias has a stride of 0. beta == 0 never reads it. */
struct xs_epilogue {
    const struct xs_epilogue_kernels *kernels;
    struct xs_operand c, addend;
    struct xs_scaling scaling;
    xishu_activation activation; /* For real types. It keeps a NaN. */
};

struct xs_epilogue_kernels {
    void (*finish)(const struct xs_epilogue *e, const struct xs_region *region, const void *sums,
                   int64_t ld);
};

extern const struct xs_epilogue_kernels *const xs_epilogue_tables[XS_ISA_COUNT][XS_TYPE_LIMIT];

/* Makes a region of c from rows of sums that are `ld` apart, and may be its very elements. Without
 * sums, that term is left out whatever alpha is. */
INLINE void xs_finish(const struct xs_epilogue *e, struct xs_region region, const void *sums,
                      int64_t ld)
{
    e->kernels->finish(e, &region, sums, ld);
}

#endif
