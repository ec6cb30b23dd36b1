/* Ordering rows by length, so that a kernel's branches are predictable and rows that advance
 * together end together. */
#ifndef XS_CPU_COMMON_LENGTHS_H
#define XS_CPU_COMMON_LENGTHS_H

#include <stdint.h>

enum { XS_MAX_ORDERED_ROWS = 2048 };

/* Writes the rows' numbers from longest to shortest; equals keep their order. A length must be
 * below 2^16. */
void xs_order_by_length(const int32_t *length, int32_t count, uint16_t *order);

#endif
