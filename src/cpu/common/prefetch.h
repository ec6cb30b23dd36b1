/* When to ask early for the rows of a dense operand that a pattern's columns pick. */
#ifndef XS_CPU_COMMON_PREFETCH_H
#define XS_CPU_COMMON_PREFETCH_H

#include "cpu/common/locality.h"

/* How many entries ahead: at least 4, or 0 for not at all. */
int xs_prefetch_for(const struct xs_rows *a, int64_t row_bytes, const struct xs_traits *traits);

/* The same from a few rows only, for a call without a plan. */
int xs_guess_prefetch(const struct xs_rows *a, int64_t row_bytes);

#endif
