/* The constants are fitted to the race of formats in bench/spmv.c, on Zen 3. */
#include "formats/speed_model.h"

#include <math.h>

#include "formats/sizes.h"
#include "runtime/settings.h"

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
    const double bytes_per_cycle = bytes <= (double)cpu->l2_bytes   ? 30
                                   : bytes <= (double)cpu->l3_bytes ? 18
                                                                    : 6;
    return hypot(arithmetic, bytes / bytes_per_cycle);
}

static double arithmetic_of(const struct xs_sparse *a, struct xs_layout layout,
                            struct xs_census census)
{
    const double rows = (double)a->rows, entries = (double)a->nnz;
    const int lanes = xs_vector_lanes(a->type);
    const double by_rows = entries + 8 * rows;

    /* Without a kernel of its own, a format's values are first gathered into rows. */
    if (xs_types[a->type].kind == XS_COMPLEX && layout.format != XISHU_FORMAT_CSR)
        return by_rows +
               (layout.format == XISHU_FORMAT_BSR ? 2 * census.values - entries : entries);
    switch (layout.format) {
    case XISHU_FORMAT_CSR:
        return by_rows;
    case XISHU_FORMAT_ELL:
        return 1.1 * census.values + 2 * rows;
    case XISHU_FORMAT_DIA:
        return 1.5 * census.count * rows / lanes + rows;
    case XISHU_FORMAT_BSR:
        return census.count * (double)(layout.block_rows + 2) *
                   (double)xs_ceil_div(layout.block_cols, lanes) +
               6 * rows;
    case XISHU_FORMAT_BITMAP:
        return 2.5 * entries + 15 * census.count + rows;
    default:
        return by_rows + entries;
    }
}

double xs_layout_cycles(const struct xs_sparse *a, struct xs_layout layout, struct xs_census census)
{
    if (layout.format == XISHU_FORMAT_DOK)
        layout.format = XISHU_FORMAT_COO; /* Products do not read the table. */
    return 1 + with_traffic(arithmetic_of(a, layout, census), xs_layout_bytes(a, layout, census));
}

double xs_packing_cycles(const struct xs_sparse *a, enum xs_packing packing, double values,
                         double bytes)
{
    const double rows = (double)a->rows, vectors = values / xs_vector_lanes(a->type);
    return 1 + with_traffic(packing == XS_PACK_SORTED ? 0.65 * values + 2 * rows
                                                      : 1.5 * vectors + 2 * rows,
                            bytes);
}
