/* Zeroes a stack of matrices. An item takes one element. */
#include "device/common/bits.h"

#include "device/clear/arguments.h"

KERNEL(XS_CLEAR_ITEMS) clear(ARRAY(out), struct xs_clear_arguments x)
{
    const int64_t own = GROUP_X * XS_CLEAR_ITEMS + ITEM, line = own / x.cols,
                  member = line / x.rows;
    if (member >= x.members)
        return;
    const int64_t at =
        member * x.member_stride + line % x.rows * x.row_stride + own % x.cols * x.col_stride;
    for (int part = 0; part < x.parts; part++)
        clear_bits(AT(char, out), at * x.parts + part, (int)x.size);
}
