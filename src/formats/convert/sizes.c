#include "formats/convert/sizes.h"

#include <math.h>

#include "formats/dok.h"

enum { SLICE_ROWS = 16, BITMAP_SIDE = 8, BLOW_UP = 10, NEVER_REFUSED = 256 << 20 };

double xs_layout_bytes(const struct xs_sparse *a, struct xs_layout layout, struct xs_census census)
{
    const double index = fmax((double)xs_max(a->rows, a->cols), census.values) > INT32_MAX ? 8 : 4;
    const double values = census.values * (double)xs_size_of(a->type);
    const int64_t lines = layout.format == XISHU_FORMAT_CSC
                              ? a->cols
                              : xs_ceil_div(a->rows, xs_max(layout.block_rows, 1));
    const double offsets = (double)(lines + 1) * index;
    switch (layout.format) {
    case XISHU_FORMAT_COO:
        return values + 2 * index * census.values;
    case XISHU_FORMAT_DOK:
        return values + 2 * index * census.values + (double)xs_dok_bytes((int64_t)census.values);
    case XISHU_FORMAT_BSR:
        return values + offsets + census.count * index;
    case XISHU_FORMAT_BITMAP:
        return values + offsets + census.count * (index + 8);
    case XISHU_FORMAT_DIA:
        return values + census.count * index + ceil(census.values / 64) * 8;
    default:
        return values + offsets + census.values * index;
    }
}

struct xs_census xs_least_census(const struct xs_sparse *a, struct xs_layout layout)
{
    if (!xs_is_plain(a) || a->nnz == 0)
        return (struct xs_census){0, 0};
    return (struct xs_census){1, layout.format == XISHU_FORMAT_DIA ? (double)a->cols : 1};
}

double xs_default_byte_limit(const struct xs_sparse *a)
{
    /* As COO at least, so that unpacking a compact format is never a blow-up. */
    const double listed = xs_layout_bytes(a, (struct xs_layout){.format = XISHU_FORMAT_COO},
                                          (struct xs_census){0, (double)a->nnz});
    const double offsets = (double)(xs_sparse_outer_count(a) * xs_index_size(a->outer.wide));
    return fmax(NEVER_REFUSED, BLOW_UP * (listed + (a->format == XISHU_FORMAT_COO ? 0 : offsets)));
}

struct xs_layout xs_default_layout(const struct xs_sparse *a, struct xs_layout wanted)
{
    const int64_t rows = wanted.block_rows, cols = wanted.block_cols;
    switch (wanted.format) {
    case XISHU_FORMAT_ELL:
        return (struct xs_layout){wanted.format,
                                  xs_min(rows ? rows : SLICE_ROWS, xs_max(a->rows, 1)), 0};
    case XISHU_FORMAT_BITMAP:
        if (!rows && !cols)
            return (struct xs_layout){wanted.format, BITMAP_SIDE, BITMAP_SIDE};
        /* fall through */
    case XISHU_FORMAT_BSR:
        return (struct xs_layout){wanted.format, rows ? rows : cols, cols ? cols : rows};
    default:
        return (struct xs_layout){.format = wanted.format};
    }
}
