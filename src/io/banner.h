/* The words of a Matrix Market banner, and what a symmetry means. */
#ifndef XS_IO_BANNER_H
#define XS_IO_BANNER_H

#include "formats/number.h"
#include "xishu/files.h"

static const char *const xs_layout_words[] = {"", "coordinate", "array"};
static const char *const xs_field_words[] = {"", "real", "integer", "complex", "pattern"};
static const char *const xs_symmetry_words[] = {"general", "symmetric", "skew-symmetric",
                                                "hermitian"};

/* A(j, i), given A(i, j). */
static inline struct xs_number xs_mirror(struct xs_number x, xishu_symmetry symmetry)
{
    if (symmetry == XISHU_SYMMETRY_SKEW)
        x.real = -x.real;
    if (symmetry == XISHU_SYMMETRY_SKEW || symmetry == XISHU_SYMMETRY_HERMITIAN)
        x.imaginary = -x.imaginary;
    return x;
}

/* The first row of column j that an array file stores. */
static inline int64_t xs_first_stored_row(int64_t j, xishu_symmetry symmetry)
{
    return symmetry == XISHU_SYMMETRY_GENERAL ? 0 : j + (symmetry == XISHU_SYMMETRY_SKEW);
}

static inline xishu_status xs_check_banner(xishu_banner banner, int64_t rows, int64_t cols,
                                           xishu_status failure)
{
    const char *symmetry = xs_symmetry_words[banner.symmetry];
    if (banner.symmetry != XISHU_SYMMETRY_GENERAL && rows != cols)
        return XS_FAIL(failure, "a %s matrix must be square, not %" PRId64 " x %" PRId64, symmetry,
                       rows, cols);
    if (banner.field == XISHU_FIELD_PATTERN && banner.layout == XISHU_LAYOUT_ARRAY)
        return XS_FAIL(failure, "an array cannot have the field 'pattern'");
    return XISHU_OK;
}

#endif
