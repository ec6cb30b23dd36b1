/* out = alpha * X * transpose(Y) + beta * out, at some entries. A team takes an entry, and its
 * items take the packets of both rows in turn. The teams of a group mostly share their row of X. */
#include "device/common/value.h"

#include "device/sddmm/arguments.h"

FUNCTION void load(const GLOBAL value *matrix, struct xs_sampled s, int64_t i, int64_t j, int64_t k,
                   sums *out)
{
    const GLOBAL value *p = matrix + i * s.row_stride + j * s.col_stride;
    if (s.is_aligned && j + LANES <= k)
        load_packet(p, out);
    else
        load_part(p, s.col_stride, (int)LESSER(k - j, LANES), out);
}

KERNEL(XS_SDDMM_ITEMS)
sddmm(ARRAY(samples), ARRAY(x), ARRAY(y), ARRAY(out), struct xs_sddmm_arguments a)
{
    SHARED sum parts[XS_SDDMM_ITEMS];
    const int shift = (int)a.team_shift, team = 1 << shift, lane = ITEM & (team - 1);
    const int64_t own = (GROUP_X * XS_SDDMM_ITEMS + ITEM) >> shift;
    const sum alpha = scalar_of(a.alpha);

    sums totals = ZEROS;
    if (own < a.entries && alpha != 0) {
        const GLOBAL struct xs_sample *sample = AT(struct xs_sample, samples) + own;
        const int row = sample->row, column = sample->column;
        for (int64_t j = lane * LANES; j < a.k; j += team * LANES) {
            sums left[QUADS], right[QUADS];
            load(AT(value, x), a.x, row, j, a.k, left);
            load(AT(value, y), a.y, column, j, a.k, right);
            UNROLL
            for (int q = 0; q < QUADS; q++)
                totals = left[q] * right[q] + totals;
        }
    }
    parts[ITEM] = (totals.x + totals.y) + (totals.z + totals.w);
    BARRIER();

    if (lane > 0 || own >= a.entries)
        return;
    sum total = parts[ITEM];
    for (int other = 1; other < team; other++)
        total += parts[ITEM + other];
    finish(AT(result, out) + AT(struct xs_sample, samples)[own].source * a.out_stride, total, alpha,
           scalar_of(a.beta));
}
