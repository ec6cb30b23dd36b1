/* Estimates of each format's size, and of SpMV's speed in it, from the pattern alone. */
#ifndef XS_FORMATS_ANALYSER_ANALYSER_H
#define XS_FORMATS_ANALYSER_ANALYSER_H

#include "formats/analyser/merge.h"
#include "formats/convert/builders.h"
#include "xishu/formats.h"

enum { XS_LARGEST_CHOSEN_BLOCK = 32 };

/* A is checked. */
xishu_status xs_analyse(const struct xs_sparse *a, int threads, xishu_analysis *out);

/* The square blocks in which sorted CSR takes the fewest bytes. The census is from a sample. */
xishu_status xs_choose_blocks(const struct xs_sparse *csr, struct xs_layout *layout,
                              struct xs_census *census);

struct xs_packing_estimate {
    enum xs_packing packing;
    int slice_rows;
    double bytes, cycles;
};

/* The fastest form. Values that are not constant stay where they are, and are gathered. */
struct xs_packing_estimate xs_choose_packing(const struct xs_rows *a, aclDataType type,
                                             bool constant);

#endif
