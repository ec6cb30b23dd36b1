/* Any format to any other, through sorted CSR. Sources are checked, and results own their arrays.
 * DOK comes out as COO, for the caller to index. */
#ifndef XS_FORMATS_CONVERT_CONVERT_H
#define XS_FORMATS_CONVERT_CONVERT_H

#include "formats/convert/builders.h"

struct xs_conversion {
    struct xs_layout layout; /* Parameters that are 0 take their defaults. */
    double max_bytes;        /* 0 for the default. */
    bool keep_duplicates;    /* If the format can hold them. */
    bool drop_zeros;
    int threads;
};

xishu_status xs_convert(const struct xs_sparse *a, struct xs_conversion how, struct xs_sparse *out);

#endif
