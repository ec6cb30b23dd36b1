/* The plan of SpMM and SpMV: rows cut into pieces, and binned by length. It is made on the host,
 * and serves any B and C. */
#ifndef XS_DEVICE_SPMM_PLAN_H
#define XS_DEVICE_SPMM_PLAN_H

#include "device/common/operands.h"

struct xs_piece_plan {
    int64_t pieces, splits, slots;
    struct xs_place piece_list, split_list, columns;
    struct xs_place sources; /* No memory, if the values are in the entries' order. */
};

int64_t xs_piece_plan_bytes(const struct xs_sparse *a);
xishu_status xs_write_piece_plan(const struct xs_sparse *a, void *memory);
xishu_status xs_read_piece_plan(const struct xs_sparse *a, const void *memory,
                                struct xs_piece_plan *plan);

#endif
