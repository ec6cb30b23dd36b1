/* x[i] = y[indices[i]], bit for bit. An index out of range sets *fault. */
#include "device/common/bits.h"

#include "device/gather/arguments.h"

KERNEL(XS_GATHER_ITEMS)
gather(ARRAY(indices), ARRAY(y), ARRAY(x), ARRAY(fault), struct xs_gather_arguments a)
{
    const int64_t first = GROUP_X * XS_GATHER_ITEMS * XS_GATHERED_PER_ITEM + ITEM;
    ulong places[XS_GATHERED_PER_ITEM];
    UNROLL
    for (int turn = 0; turn < XS_GATHERED_PER_ITEM; turn++) {
        const int64_t i = first + turn * XS_GATHER_ITEMS;
        places[turn] = i < a.count ? (ulong)index_at(AT(char, indices), a.wide, i) - a.base : 0;
    }
    UNROLL
    for (int turn = 0; turn < XS_GATHERED_PER_ITEM; turn++) {
        const int64_t i = first + turn * XS_GATHER_ITEMS, j = (int64_t)places[turn];
        if (i >= a.count)
            continue;
        if (places[turn] >= (ulong)a.limit) {
            atomic_or(AT(int, fault), 1);
            continue;
        }
        move_bits(AT(char, x), i * a.parts, AT(char, y), j * a.parts, (int)a.size);
        if (a.parts == 2)
            move_bits(AT(char, x), 2 * i + 1, AT(char, y), 2 * j + 1, (int)a.size);
    }
}
