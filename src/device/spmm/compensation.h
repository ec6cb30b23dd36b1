/* VARIANT 1 of a kernel carries each sum's rounding errors beside it. */
#ifndef XS_DEVICE_SPMM_COMPENSATION_H
#define XS_DEVICE_SPMM_COMPENSATION_H

#include "device/common/value.h"

#define COMPENSATED (VARIANT == 1 && TYPE == F32)

/* total += term, and `lost` gains what that rounded away (Knuth's two-sum). */
#define ADD_EXACTLY(type, total, lost, term)                                                       \
    do {                                                                                           \
        const type addend = (term), next = (total) + addend, taken = next - (total);               \
        (lost) = (lost) + (((total) - (next - taken)) + (addend - taken));                         \
        (total) = next;                                                                            \
    } while (0)

/* An infinite total has made its correction NaN. */
FUNCTION sum corrected(sum total, sum lost)
{
    return COMPENSATED && lost == lost ? total + lost : total;
}

#endif
