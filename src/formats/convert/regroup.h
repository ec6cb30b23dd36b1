/* Moves entries into rows: the step that all conversions to CSR share. */
#ifndef XS_FORMATS_CONVERT_REGROUP_H
#define XS_FORMATS_CONVERT_REGROUP_H

#include "formats/sparse.h"

/* What the result has for values. */
enum xs_payload {
    XS_CARRY_VALUES,
    XS_CARRY_POSITIONS, /* Where each value is among A's, as ACL_INT32 or ACL_INT64. */
};

/* A checked matrix as CSR, by a counting sort: each row keeps the stored order. A is not CSR. */
xishu_status xs_regroup(const struct xs_sparse *a, enum xs_payload payload, int threads,
                        struct xs_sparse *out);

#endif
