/* C = alpha * A * B + beta * C, for a stripe of columns and a few pieces of about one length.
 *
 * A team takes a piece, and its items take the packets of every row of B in turn, so that the
 * team's loads are consecutive. It first stages the entries in local memory, so each is read from A
 * once.
 */
#include "device/spmm/compensation.h"

#include "device/spmm/arguments.h"

#define TURNS XS_PACKETS_PER_ITEM(TYPE == F32)

FUNCTION void accumulate(sums *totals, sums *lost, sum factor, const sums *packet)
{
    UNROLL
    for (int q = 0; q < QUADS; q++) {
        if (COMPENSATED)
            ADD_EXACTLY(sums, totals[q], lost[q], SPLAT(sums, factor) * packet[q]);
        else
            totals[q] = SPLAT(sums, factor) * packet[q] + totals[q];
    }
}

/* Four sums of a whole row, of which `count` lie inside C. */
FUNCTION void store(GLOBAL result *c, sums total, sums lost, int64_t count,
                    const struct xs_spmm_arguments *x)
{
    const sum alpha = scalar_of(x->alpha), beta = scalar_of(x->beta);
    sums rest = QUAD(sums, corrected(total.x, lost.x), corrected(total.y, lost.y),
                     corrected(total.z, lost.z), corrected(total.w, lost.w));
    if (x->c_is_aligned && count >= 4) {
        finish_four(c, rest, alpha, beta);
        return;
    }
    NO_UNROLL
    for (int i = 0; i < LESSER(count, 4); i++) {
        finish(c + i * x->c_col_stride, rest.x, alpha, beta);
        rest = QUAD(sums, rest.y, rest.z, rest.w, rest.x);
    }
}

KERNEL(XS_SPMM_ITEMS)
spmm(ARRAY(pieces), ARRAY(columns), ARRAY(sources), ARRAY(values), ARRAY(b), ARRAY(c), ARRAY(slots),
     struct xs_spmm_arguments x)
{
    /* A spare place after each team's entries puts the teams on different banks. */
    SHARED int staged_columns[XS_SPMM_ITEMS * (XS_STAGED_PER_ITEM + 1)];
    SHARED sum staged_values[XS_SPMM_ITEMS * (XS_STAGED_PER_ITEM + 1)];
    const int shift = (int)x.team_shift, team = 1 << shift, lane = ITEM & (team - 1);
    const int depth = XS_STAGED_PER_ITEM << shift, stage = (ITEM >> shift) * (depth + 1);
    const int64_t first = GROUP_X * (XS_SPMM_ITEMS >> shift), own = first + (ITEM >> shift);
    const int64_t j = ((GROUP_Y * TURNS << shift) + lane) * LANES;
    const int apart = LANES << shift; /* The columns from one of its packets to the next. */
    const int turns = j + (TURNS - 1) * apart < x.n ? TURNS : j < x.n;

    const int longest = scalar_of(x.alpha) == 0 ? 0 : AT(struct xs_piece, pieces)[first].count;
    struct xs_piece piece = {0, 0, 0, 0};
    if (own < x.pieces)
        piece = AT(struct xs_piece, pieces)[own];
    sums totals[TURNS * QUADS], lost[TURNS * QUADS];
    UNROLL
    for (int q = 0; q < TURNS * QUADS; q++)
        totals[q] = lost[q] = ZEROS;

    for (int done = 0; done < longest; done += depth) {
        const int count = LESSER(piece.count - done, depth);
        for (int e = lane; e < count; e += team) {
            const int p = piece.start + done + e;
            staged_columns[stage + e] = AT(int, columns)[p];
            staged_values[stage + e] =
                widen(AT(value, values)[x.has_sources ? AT(int, sources)[p] : p]);
        }
        BARRIER();
        const GLOBAL value *b = AT(value, b) + j * x.b_col_stride;
        sums packet[QUADS];
        if (turns > 0 && j + (turns - 1) * apart + LANES <= x.b_aligned_cols) {
            for (int e = stage; e < stage + count; e++) {
                const GLOBAL value *row = b + staged_columns[e] * x.b_row_stride;
                UNROLL
                for (int t = 0; t < TURNS; t++)
                    if (t == 0 || t < turns) {
                        load_packet(row + t * apart, packet);
                        accumulate(totals + t * QUADS, lost + t * QUADS, staged_values[e], packet);
                    }
            }
        } else if (turns > 0) {
            NO_UNROLL
            for (int e = stage; e < stage + count; e++) {
                const GLOBAL value *row = b + staged_columns[e] * x.b_row_stride;
                UNROLL
                for (int t = 0; t < TURNS; t++) {
                    load_part(row + t * apart * x.b_col_stride, x.b_col_stride,
                              (int)LESSER(x.n - j - t * apart, LANES), packet);
                    accumulate(totals + t * QUADS, lost + t * QUADS, staged_values[e], packet);
                }
            }
        }
        BARRIER();
    }

    if (own >= x.pieces)
        return;
    UNROLL
    for (int q = 0; q < TURNS * QUADS; q++) {
        const int64_t col = j + q / QUADS * apart + q % QUADS * 4;
        if (col >= x.n)
            continue;
        if (piece.slot < 0) {
            store(AT(result, c) + piece.row * x.c_row_stride + col * x.c_col_stride, totals[q],
                  lost[q], x.n - col, &x);
        } else {
            GLOBAL sum *slot = AT(sum, slots) + piece.slot * x.slot_pitch + col;
            *(GLOBAL sums *)slot = totals[q];
            if (COMPENSATED)
                *(GLOBAL sums *)(slot + x.slot_pitch / 2) = lost[q];
        }
    }
}
