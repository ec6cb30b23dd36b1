#include "formats/convert/convert.h"

#include <math.h>

#include "formats/analyser/analyser.h"
#include "formats/convert/canonical.h"
#include "formats/convert/sizes.h"
#include "runtime/memory.h"

struct amount {
    double number;
    const char *unit;
};

static struct amount amount_of(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return (struct amount){bytes, units[unit]};
}

static xishu_status check_size(const struct xs_sparse *a, const struct xs_conversion *how,
                               struct xs_census census, const char *how_exact)
{
    const double bytes = xs_layout_bytes(a, how->layout, census);
    if (bytes <= how->max_bytes)
        return XISHU_OK;
    const struct amount size = amount_of(bytes), limit = amount_of(how->max_bytes);
    return XS_FAIL(XISHU_ERROR_VALUE,
                   "as %s the matrix would take %s %.4g %s, which is over the limit of %.4g %s; "
                   "choose another format, or raise max_bytes",
                   xs_format_name(how->layout.format), how_exact, size.number, size.unit,
                   limit.number, limit.unit);
}

static xishu_status sort(const struct xs_sparse *a, xishu_format format,
                         const struct xs_conversion *how, struct xs_sparse *out)
{
    const xishu_format goal = how->layout.format;
    const bool sum = !how->keep_duplicates || (goal > XISHU_FORMAT_COO && goal != XISHU_FORMAT_ELL);
    XS_TRY(format == XISHU_FORMAT_CSR   ? xs_sorted_csr(a, sum, how->threads, out)
           : format == XISHU_FORMAT_CSC ? xs_sorted_csc(a, sum, how->threads, out)
                                        : xs_sorted_coo(a, sum, how->threads, out));
    if (how->drop_zeros)
        xs_drop_zeros(out);
    return XISHU_OK;
}

static xishu_status to_plain(const struct xs_sparse *a, const struct xs_conversion *how,
                             struct xs_sparse *out)
{
    /* The size is known only once duplicates are summed, and is at most a few times A's. */
    XS_TRY(sort(a, how->layout.format, how, out));
    const xishu_status status =
        check_size(a, how, (struct xs_census){0, (double)out->nnz}, "about");
    if (status != XISHU_OK)
        xs_sparse_free(out);
    return status;
}

static xishu_status measure(const struct xs_sparse *csr, const struct xs_conversion *how,
                            struct xs_census *census, int64_t **diagonals)
{
    switch (how->layout.format) {
    case XISHU_FORMAT_ELL:
        *census = xs_count_slots(csr, how->layout.block_rows);
        return XISHU_OK;
    case XISHU_FORMAT_DIA:
        return xs_find_diagonals(csr, census, diagonals);
    default:
        return xs_count_blocks(csr, how->layout, 1, how->max_bytes / (double)xs_size_of(csr->type),
                               census);
    }
}

static xishu_status build(const struct xs_sparse *csr, struct xs_layout layout,
                          struct xs_census census, const int64_t *diagonals, struct xs_sparse *out)
{
    const bool is_dia = layout.format == XISHU_FORMAT_DIA;
    xishu_status status = XISHU_OK;
    *out = xs_sparse_draft(layout.format, csr, (int64_t)census.values);
    out->count = (int64_t)census.count;
    out->block_rows = layout.block_rows;
    out->block_cols = is_dia ? csr->cols : layout.block_cols;
    XS_TRY(xs_sparse_allocate(out, is_dia || layout.format == XISHU_FORMAT_BITMAP));
    if (is_dia)
        xs_fill_diagonals(csr, diagonals, out);
    else if (layout.format == XISHU_FORMAT_ELL)
        xs_fill_slices(csr, out);
    else
        status = xs_fill_blocks(csr, out);
    if (status != XISHU_OK)
        xs_sparse_free(out);
    return status;
}

static xishu_status to_grouped(const struct xs_sparse *a, struct xs_conversion how,
                               struct xs_sparse *out)
{
    struct xs_sparse csr;
    struct xs_census census;
    int64_t *diagonals = NULL;
    xishu_status status = XISHU_OK;
    /* DIA alone has nothing for each row, and so may be small where CSR would be vast. */
    const bool listed = how.layout.format == XISHU_FORMAT_DIA && xs_is_hypersparse(a->rows, a->nnz);
    XS_TRY(sort(a, listed ? XISHU_FORMAT_COO : XISHU_FORMAT_CSR, &how, &csr));
    if (how.layout.format == XISHU_FORMAT_BSR && !how.layout.block_rows)
        status = xs_choose_blocks(&csr, &how.layout, &census);
    if (status == XISHU_OK)
        status = measure(&csr, &how, &census, &diagonals);
    if (status == XISHU_OK)
        status = check_size(a, &how, census, "about");
    if (status == XISHU_OK)
        status = build(&csr, how.layout, census, diagonals, out);
    xs_free(diagonals);
    xs_sparse_free(&csr);
    return status;
}

xishu_status xs_convert(const struct xs_sparse *a, struct xs_conversion how, struct xs_sparse *out)
{
    if (how.layout.format == XISHU_FORMAT_AUTO) {
        xishu_analysis analysis;
        XS_TRY(xs_analyse(a, how.threads, &analysis));
        const xishu_estimate *best = &analysis.estimates[analysis.advice];
        how.layout = (struct xs_layout){best->format, best->block_rows, best->block_cols};
    }
    how.layout = xs_default_layout(a, how.layout);
    how.max_bytes =
        fmin(how.max_bytes > 0 ? how.max_bytes : xs_default_byte_limit(a), XS_MAX_COUNT);

    struct xs_conversion least = how;
    if (how.layout.format == XISHU_FORMAT_BSR && !how.layout.block_rows)
        least.layout.block_rows = XS_LARGEST_CHOSEN_BLOCK;
    else
        XS_TRY(
            xs_check_block_shape(how.layout.format, how.layout.block_rows, how.layout.block_cols));
    XS_TRY(check_size(a, &least, xs_least_census(a, how.layout), "at least"));

    const bool plain =
        how.layout.format <= XISHU_FORMAT_COO || how.layout.format == XISHU_FORMAT_DOK;
    return plain ? to_plain(a, &how, out) : to_grouped(a, how, out);
}
