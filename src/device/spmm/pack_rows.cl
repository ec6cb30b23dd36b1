/* Copies B into rows of whole packets, padded with zeros. An item takes one packet, and its
 * neighbours are those whose elements lie next to its own. */
#include "device/common/value.h"

#include "device/spmm/arguments.h"

struct packet {
    value lanes[LANES];
} __attribute__((aligned(16)));

KERNEL(XS_SPMM_ITEMS) pack_rows(ARRAY(b), ARRAY(packed), struct xs_spmm_arguments x)
{
    const int64_t own = GROUP_X * XS_SPMM_ITEMS + ITEM, across = (x.n + LANES - 1) / LANES;
    if (own >= x.k * across)
        return;
    const bool by_rows = x.b_col_stride == 1;
    const int64_t i = by_rows ? own / across : own % x.k, part = by_rows ? own % across : own / x.k;
    struct packet packet;
    UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t j = part * LANES + lane;
        packet.lanes[lane] = j < x.n ? AT(value, b)[i * x.b_row_stride + j * x.b_col_stride] : 0;
    }
    AT(struct packet, packed)[i * across + part] = packet;
}
