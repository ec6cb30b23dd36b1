/* C = alpha * A * B + beta * C, for one column. A team takes a piece, and its items take the
 * entries in turn, so that their loads of A are consecutive. */
#include "device/common/value.h"

#include "device/spmm/arguments.h"

KERNEL(XS_SPMM_ITEMS)
spmv(ARRAY(pieces), ARRAY(columns), ARRAY(sources), ARRAY(values), ARRAY(b), ARRAY(c), ARRAY(slots),
     struct xs_spmm_arguments x)
{
    SHARED sum parts[XS_SPMM_ITEMS];
    const int shift = (int)x.team_shift, team = 1 << shift, lane = ITEM & (team - 1);
    const int64_t own = (GROUP_X * XS_SPMM_ITEMS + ITEM) >> shift;
    const sum alpha = scalar_of(x.alpha);
    struct xs_piece piece = {0, 0, 0, 0};
    if (own < x.pieces)
        piece = AT(struct xs_piece, pieces)[own];

    sum total = 0;
    for (int e = lane; e < piece.count && alpha != 0; e += team) {
        const int p = piece.start + e;
        const sum factor = widen(AT(value, values)[x.has_sources ? AT(int, sources)[p] : p]);
        total = factor * widen(AT(value, b)[AT(int, columns)[p] * x.b_row_stride]) + total;
    }
    parts[ITEM] = total;
    BARRIER();

    if (lane > 0 || own >= x.pieces)
        return;
    for (int other = 1; other < LESSER(team, piece.count); other++)
        total += parts[ITEM + other];
    if (piece.slot < 0)
        finish(AT(result, c) + piece.row * x.c_row_stride, total, alpha, scalar_of(x.beta));
    else
        AT(sum, slots)[piece.slot * x.slot_pitch] = total;
}
