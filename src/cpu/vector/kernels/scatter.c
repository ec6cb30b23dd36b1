#include <string.h>

#include "cpu/vector/kernels/sparse_vector.h"

INLINE void scatter(struct xs_vector_run x, int64_t size, char *y)
{
    for (int64_t p = 0; p < x.count; p++)
        memcpy(y + xs_index(x.indices, p) * size, (const char *)x.values + p * size, (size_t)size);
}

void xs_scatter_values(struct xs_vector_run x, int64_t value_size, void *y)
{
    UNROLL
    for (int power = 0; power <= 4; power++)
        if (value_size == 1 << power)
            scatter(x, 1 << power, y);
}
