/* Sets *fault if an index is out of range, or offsets do not rise. */
#include "device/common/bits.h"

#include "device/common/arguments.h"

KERNEL(XS_CHECK_ITEMS) check(ARRAY(indices), ARRAY(fault), struct xs_check_arguments x)
{
    bool bad = false;
    UNROLL
    for (int turn = 0; turn < XS_CHECKS_PER_ITEM; turn++) {
        const int64_t i = (GROUP_X * XS_CHECKS_PER_ITEM + turn) * XS_CHECK_ITEMS + ITEM;
        if (i >= x.count)
            continue;
        const ulong index = (ulong)index_at(AT(char, indices), x.wide, i) - x.base;
        if (!x.are_offsets)
            bad |= index >= (ulong)x.limit;
        else
            bad |= (i == x.count - 1 && index != (ulong)x.limit) ||
                   (i == 0 ? index != 0
                           : index < (ulong)index_at(AT(char, indices), x.wide, i - 1) - x.base);
    }
    if (bad)
        atomic_or(AT(int, fault), 1);
}
