/* What the operators' drivers share. */
#ifndef XS_DEVICE_COMMON_OPERANDS_H
#define XS_DEVICE_COMMON_OPERANDS_H

#include "core/backend.h"
#include "device/driver/launch.h"
#include "formats/rows.h"

/* The values in one wide load: 16 bytes, or for fp64 two such. */
static inline int64_t xs_packet_lanes(aclDataType type)
{
    return xs_max(16 / xs_size_of(type), 4);
}

/* Whether every `lanes` elements along a row can be loaded at once. Buffers are aligned as their
 * addresses are. */
static inline bool xs_has_aligned_rows(const xishu_dense *d, int64_t lanes)
{
    return d->col_stride == 1 && (d->rows <= 1 || d->row_stride % lanes == 0) &&
           (uintptr_t)d->data % (uintptr_t)(lanes * xs_size_of(d->type)) == 0;
}

/* A team is the 2^shift work-items that share a row: the fewest that reach `wanted`. */
static inline int xs_team_shift(int64_t wanted, int most_shift)
{
    int shift = 0;
    while (shift < most_shift && 1 << shift < wanted)
        shift++;
    return shift;
}

/* What keeps a matrix or a type off the device, or NULL. */
const char *xs_device_lacks_type(aclDataType type);
const char *xs_device_lacks_matrix(const struct xs_sparse *a);

/* A word of scratch that a kernel sets bits of, with `more` bytes from XS_CACHE_LINE after it; and
 * its value, once the queue's work is done. */
xishu_status xs_watch_faults(struct xs_queue *queue, int64_t more, struct xs_place *fault);
xishu_status xs_read_faults(struct xs_queue *queue, struct xs_place fault, int32_t *bits);

/* A host copy of an array, from xs_alloc. The host names a fault that a kernel has found. */
xishu_status xs_fetch(struct xs_span array, const void **copy);

xishu_status xs_device_check_indices(const struct xs_sparse *a, int threads);

/* The pattern of a checked matrix, on the host. Release it with xs_rows_free. Without
 * `with_columns`, CSR gives only its offsets. */
xishu_status xs_fetch_rows(const struct xs_sparse *a, bool with_columns, struct xs_rows *rows);

/* `can_run` for an operator that always needs a plan. */
static inline bool xs_has_plan(const struct xs_job *job, const struct xs_plan *plan)
{
    (void)job;
    return plan->memory != NULL;
}

#endif
