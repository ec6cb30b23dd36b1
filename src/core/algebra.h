/* A semiring, settled for one type of operands. */
#ifndef XS_CORE_ALGEBRA_H
#define XS_CORE_ALGEBRA_H

#include "runtime/types.h"
#include "xishu/semiring.h"

enum { XS_BUILT_IN_SEMIRINGS = XISHU_PLUS_PAIR + 1 };

/* A user's semiring. The built-in ones' kernels ignore it. */
struct xs_custom {
    xishu_binary_op *add, *multiply;
    union xs_scalar identity;
    bool swapped; /* The kernel's left operand is the user's right. */
};

/* Operands are widened to `sum`, which the kernels work in, and sums are rounded to `result`. */
struct xs_algebra {
    xishu_semiring_kind kind;
    struct xs_custom custom;
    aclDataType operand, sum, result;
    int64_t sum_size;
    bool reads_values;
    const struct xs_semiring_kernels *kernels; /* The back end sets these, in its own copy. */
};

#endif
