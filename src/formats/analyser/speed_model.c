#include "formats/analyser/speed_model.h"

#include <math.h>

#include "formats/convert/sizes.h"
#include "runtime/settings.h"
#include "runtime/tuning.h"

int xs_vector_lanes(aclDataType type)
{
    static const int bytes[XS_ISA_COUNT] = {
        [XS_ISA_PORTABLE] = 16, [XS_ISA_NEON] = 16, [XS_ISA_AVX2] = 32, [XS_ISA_AVX512] = 64};
    return bytes[xs_isa()] / (int)xs_size_of(xs_types[type].sum);
}

/* Arithmetic and traffic overlap, though not wholly. */
static double with_traffic(double arithmetic, double bytes)
{
    const struct xs_cpu *cpu = xs_cpu();
    const double bytes_per_cycle = bytes <= (double)cpu->l2_bytes   ? XS_L2_BYTES_PER_CYCLE
                                   : bytes <= (double)cpu->l3_bytes ? XS_L3_BYTES_PER_CYCLE
                                                                    : XS_MEMORY_BYTES_PER_CYCLE;
    return hypot(arithmetic, bytes / bytes_per_cycle);
}

static struct xs_cost cost_of(double arithmetic, double bytes)
{
    return (struct xs_cost){bytes, 1 + with_traffic(arithmetic, bytes)};
}

static double column_bytes(const struct xs_sparse *a)
{
    return a->cols <= UINT16_MAX + 1 ? 2 : a->cols <= INT32_MAX ? 4 : 8;
}

struct xs_cost xs_rows_cost(const struct xs_sparse *a, bool gathered)
{
    const double rows = (double)a->rows, entries = (double)a->nnz;
    return cost_of((gathered ? XS_SPMV_GATHERED_CYCLES : XS_SPMV_ENTRY_CYCLES) * entries +
                       XS_SPMV_ROW_CYCLES * rows,
                   entries * ((double)xs_size_of(a->type) + column_bytes(a) + 4 * gathered) +
                       4 * rows);
}

bool xs_can_pack(const struct xs_sparse *a, bool constant)
{
    return xs_types[a->type].kind != XS_COMPLEX && a->cols <= INT32_MAX &&
           (constant || a->nnz <= INT32_MAX);
}

struct xs_cost xs_packing_cost(const struct xs_sparse *a, enum xs_packing packing, int height,
                               double values, bool constant)
{
    const double rows = (double)a->rows, size = (double)xs_size_of(a->type);
    const double gathering = constant ? 0 : XS_SLICE_GATHER_CYCLES, position = constant ? 0 : 4;
    if (packing != XS_PACK_SORTED)
        return cost_of(fmax(1.5 / xs_vector_lanes(a->type), gathering) * values + rows,
                       values * (size + position + 4.0 / height));
    return cost_of((XS_SLICE_VALUE_CYCLES + gathering) * values + 2 * rows,
                   values * (size + position + column_bytes(a)) + 2 * rows);
}

/* As the planner runs a matrix whose values may change, if it has no kernel of its own. */
static double planned_cycles(const struct xs_sparse *a, bool gathered)
{
    const double by_rows = xs_rows_cost(a, gathered).cycles,
                 values = XS_SORTED_PADDING * (double)a->nnz;
    if (!xs_can_pack(a, false))
        return by_rows;
    return fmin(by_rows,
                xs_packing_cost(a, XS_PACK_SORTED, 1, values, false).cycles * (gathered ? 1.3 : 1));
}

static double native_arithmetic(const struct xs_sparse *a, struct xs_layout layout,
                                struct xs_census census)
{
    const double rows = (double)a->rows;
    const int lanes = xs_vector_lanes(a->type);
    switch (layout.format) {
    case XISHU_FORMAT_ELL:
        return 1.7 * census.values + 2 * rows;
    case XISHU_FORMAT_DIA:
        return 4 * census.count * rows / lanes + rows;
    case XISHU_FORMAT_BSR:
        return census.count * (double)xs_ceil_div(layout.block_rows, 4) *
                   (double)(5 + 4 * xs_ceil_div(layout.block_cols, lanes)) +
               8 * rows;
    default:
        return 3.5 * (double)a->nnz + 5 * census.count + 8 * rows;
    }
}

double xs_layout_cycles(const struct xs_sparse *a, struct xs_layout layout, struct xs_census census)
{
    if (layout.format > XISHU_FORMAT_COO && layout.format != XISHU_FORMAT_DOK &&
        xs_types[a->type].kind != XS_COMPLEX)
        return cost_of(native_arithmetic(a, layout, census), xs_layout_bytes(a, layout, census))
            .cycles;
    struct xs_sparse entries = *a;
    if (layout.format == XISHU_FORMAT_BSR)
        entries.nnz = (int64_t)fmin(census.values, (double)XS_MAX_COUNT);
    return planned_cycles(&entries, layout.format != XISHU_FORMAT_CSR);
}
