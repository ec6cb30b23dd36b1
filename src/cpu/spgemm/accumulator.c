#include "cpu/spgemm/accumulator.h"

#include <string.h>

#include "runtime/scratch.h"
#include "runtime/settings.h"

/* A collision costs a mispredicted branch, so a table that stays in cache is kept emptier. */
static int table_bits_for(int64_t count)
{
    const int64_t entries = count * (count <= 2048 ? 8 : 2);
    return 64 - __builtin_clzll((uint64_t)xs_max(entries, 2) - 1);
}

struct xs_accumulator *xs_accumulators(const struct xs_algebra *algebra,
                                       struct xs_accumulator_shape shape, int64_t workers)
{
    const int64_t stretches = xs_stretches_for(shape.width),
                  held = shape.held_values ? shape.longest : 0;
    const int64_t list_bytes = (shape.longest + XS_LIST_SLACK) * (int64_t)sizeof(int32_t);
    const int64_t table_bits =
        xs_max(table_bits_for(shape.hashed), table_bits_for(xs_min(shape.hashed, 2048)));

    int64_t each = 0, heads = 0;
    const int64_t stamps_at = xs_place(&each, shape.width * (int64_t)sizeof(uint32_t));
    const int64_t bitmap_at = xs_place(&each, stretches * XS_STRETCH_BYTES);
    const int64_t summary_at = xs_place(&each, xs_summary_bytes(stretches));
    const int64_t sums_at = xs_place(&each, shape.sums * algebra->sum_size);
    const int64_t found_at = xs_place(&each, shape.width);
    const int64_t table_at = xs_place(&each, (int64_t)sizeof(struct xs_hash_entry) << table_bits);
    const int64_t columns_at = xs_place(&each, list_bytes);
    const int64_t spare_columns_at = xs_place(&each, list_bytes);
    const int64_t values_at = xs_place(&each, held * algebra->sum_size);
    const int64_t spare_values_at = xs_place(&each, held * 16);
    xs_place(&heads, workers * (int64_t)sizeof(struct xs_accumulator));

    struct xs_accumulator *all = xs_scratch(heads + workers * each);
    for (int64_t w = 0; all && w < workers; w++) {
        char *own = (char *)all + heads + w * each;
        all[w] = (struct xs_accumulator){
            .algebra = algebra,
            .sets = xs_column_sets(xs_isa()),
            .shape = shape,
            .worker = (int)w,
            .stamps = (void *)(own + stamps_at),
            .latest_stamp = UINT32_MAX,
            .bitmap = {.words = (void *)(own + bitmap_at), .summary = (void *)(own + summary_at)},
            .sums = own + sums_at,
            .found = (void *)(own + found_at),
            .table = (void *)(own + table_at),
            .columns = (void *)(own + columns_at),
            .spare_columns = (void *)(own + spare_columns_at),
            .values = own + values_at,
            .spare_values = own + spare_values_at,
        };
    }
    return all;
}

uint32_t xs_take_stamps(struct xs_accumulator *acc, int64_t count)
{
    if (acc->latest_stamp + count >= UINT32_MAX) {
        memset(acc->stamps, 0, (size_t)acc->shape.width * sizeof *acc->stamps);
        acc->latest_stamp = 0;
    }
    acc->latest_stamp += (uint32_t)count;
    return acc->latest_stamp - (uint32_t)count;
}

struct xs_bitmap xs_take_bitmap(struct xs_accumulator *acc, int64_t lo_stretch, int64_t hi_stretch)
{
    if (!acc->bitmap_is_clear)
        memset(acc->bitmap.words, 0, (size_t)xs_stretches_for(acc->shape.width) * XS_STRETCH_BYTES);
    acc->bitmap_is_clear = true;
    return (struct xs_bitmap){acc->bitmap.words, lo_stretch, hi_stretch, acc->bitmap.summary};
}

void *xs_take_sums(struct xs_accumulator *acc)
{
    if (!acc->sums_are_clear)
        xs_clear_sums(acc->algebra, acc->sums, acc->shape.sums);
    acc->sums_are_clear = true;
    return acc->sums;
}

void xs_start_table(struct xs_accumulator *acc, int64_t count)
{
    acc->table_bits = table_bits_for(count);
    memset(acc->table, 0xFF, sizeof *acc->table << acc->table_bits);
}
