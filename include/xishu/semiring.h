/* What "add" and "multiply" mean in a product. Include xishu.h.
 *
 * Both operands have one type. An operand's duplicates add up, in ordinary arithmetic, before the
 * semiring sees them. The built-in semirings give these results:
 *
 *     operands                  semirings                                  result
 *     fp32, fp64, 32- and 64-bit integers      all                         the same type
 *     fp16, bf16                all, computed in fp32 and rounded once     the same type
 *     8- and 16-bit integers    all                                        32 bits, signed alike
 *     complex                   plus_times, plus_pair                      the same type
 *     bool                      or_and; plus_times, max_times and max_min, which mean the same
 *                               plus_pair                                  int32
 *
 * min and max pass a NaN on. Integers wrap, except in min_plus and max_plus, where sums saturate
 * and the identity stands for infinity. */
#ifndef XISHU_SEMIRING_H
#define XISHU_SEMIRING_H

#include "xishu/core.h"

XISHU_BEGIN_DECLS

/* Each is named for its addition, then its multiplication. */
typedef enum xishu_semiring_kind {
    XISHU_PLUS_TIMES = 0,
    XISHU_MIN_PLUS = 1,  /* Shortest paths. The identity is infinity, or the largest integer. */
    XISHU_MAX_PLUS = 2,  /* Longest paths. Every max starts from -infinity, or the least integer. */
    XISHU_MAX_TIMES = 3, /* Likeliest paths. */
    XISHU_MAX_MIN = 4,   /* Widest paths. */
    XISHU_OR_AND = 5,    /* Reachability. Whatever is not 0 is true, and results are 0 or 1. */
    XISHU_PLUS_PAIR = 6, /* Counts the terms, whatever their values. */
    XISHU_CUSTOM_SEMIRING = 255
} xishu_semiring_kind;

/* *out = *x op *y, each one value; `out` is neither of the others. Several threads call it at
 * once. It must not call Xishu's operators. */
typedef void xishu_binary_op(void *out, const void *x, const void *y);

/* All zero is plus_times. A built-in one needs only its kind.
 *
 * A custom one takes and gives values of `type`, which must be the operands' and is the result's.
 * A sum starts from *identity and takes its terms by rising inner index, as add(sum, term), where
 * term is multiply(left operand's value, right operand's). So neither needs to commute. */
typedef struct xishu_semiring {
    xishu_semiring_kind kind;
    aclDataType type;
    xishu_binary_op *add, *multiply;
    const void *identity;
} xishu_semiring;

/* Bits for the `flags` of a product's options. */
enum {
    XISHU_COMPLEMENT_MASK = 1, /* Compute where the mask is not. */
    XISHU_CONJUGATE_LEFT = 2,  /* Conjugate an operand, if it is complex. */
    XISHU_CONJUGATE_RIGHT = 4,
    XISHU_KEEP_SMALLEST = 8, /* top_k and a threshold keep the smallest, as min_plus may want. */
    XISHU_APPLY_THRESHOLD = 16
};

/* The built-in semiring called "plus_times", "min_plus" and so on. An error lists the names. */
XISHU_API xishu_status xishu_semiring_from_name(const char *name, xishu_semiring *out);

/* The type of a product of `operands`, or an error if the semiring does not take them. A NULL
 * semiring is plus_times. */
XISHU_API xishu_status xishu_semiring_result_type(const xishu_semiring *semiring,
                                                  aclDataType operands, aclDataType *out);

XISHU_END_DECLS

#endif
