/* For a share that starts a tile and leaves it unfinished: adds the slots of the shares that
 * follow, in the order of k, and finishes the tile. An item takes four columns. */
#include "device/gemm/epilogue.h"

KERNEL(XS_GEMM_ITEMS)
join_tiles(ARRAY(addend), ARRAY(out), ARRAY(rows), ARRAY(starts), ARRAY(slots),
           struct xs_gemm_arguments x)
{
    const GLOBAL int64_t *starts = AT(int64_t, starts);
    const int64_t number = starts[GROUP_X + 1] / x.steps, before = number * x.steps;
    if (before == starts[GROUP_X + 1] || before < starts[GROUP_X])
        return;

    const int own = (int)GROUP_Y * XS_GEMM_ITEMS + ITEM;
    const GLOBAL float4 *slots = AT(float4, slots) + own;
    float4 sums = slots[slot_of(&x, GROUP_X, before == starts[GROUP_X])];
    for (int64_t share = GROUP_X + 1; starts[share] < before + x.steps; share++)
        sums = sums + slots[slot_of(&x, share, true)];
    const struct tile tile = tile_of(&x, number);
    finish(&x, AT(struct xs_found_row, rows), AT(char, addend), AT(char, out), tile.member,
           tile.i + own * 4 / TILE, tile.j + own * 4 % TILE, sums);
}
