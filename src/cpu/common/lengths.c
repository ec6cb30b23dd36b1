#include "cpu/common/lengths.h"

#include <string.h>

/* A radix sort of two 8-bit digits. */
void xs_order_by_length(const int32_t *length, int32_t count, uint16_t *order)
{
    uint16_t sorted[XS_MAX_ORDERED_ROWS];
    int32_t any = 0;
    for (int32_t i = 0; i < count; i++) {
        order[i] = (uint16_t)i;
        any |= length[i];
    }
    for (int shift = 0; shift <= 8 && any >> shift; shift += 8) {
        uint16_t next[257] = {0};
        for (int32_t i = 0; i < count; i++)
            next[256 - (length[i] >> shift & 255)]++;
        for (int digit = 1; digit < 256; digit++)
            next[digit] += next[digit - 1];
        for (int32_t i = 0; i < count; i++)
            sorted[next[255 - (length[order[i]] >> shift & 255)]++] = order[i];
        memcpy(order, sorted, (size_t)count * sizeof *order);
    }
}
