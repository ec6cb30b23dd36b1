/* Adds up the slots of each long row, in order, and stores it. An item takes one column. */
#include "device/spmm/compensation.h"

#include "device/spmm/arguments.h"

KERNEL(XS_SPMM_ITEMS) join_rows(ARRAY(splits), ARRAY(slots), ARRAY(c), struct xs_spmm_arguments x)
{
    const int64_t element = GROUP_X * XS_SPMM_ITEMS + ITEM, own = element / x.n, j = element % x.n;
    if (own >= x.splits)
        return;
    const struct xs_split split = AT(struct xs_split, splits)[own];
    const GLOBAL sum *slot = AT(sum, slots) + split.first_slot * x.slot_pitch + j;
    sum total = 0, lost = 0;
    for (int s = 0; s < split.slots; s++, slot += x.slot_pitch) {
        if (COMPENSATED) {
            lost += slot[x.slot_pitch / 2];
            ADD_EXACTLY(sum, total, lost, *slot);
        } else {
            total += *slot;
        }
    }
    finish(AT(result, c) + split.row * x.c_row_stride + j * x.c_col_stride, corrected(total, lost),
           scalar_of(x.alpha), scalar_of(x.beta));
}
