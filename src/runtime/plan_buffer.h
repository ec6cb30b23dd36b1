/* What every plan in a caller's buffer keeps to, since operators may be given one buffer in turn.
 *
 * A plan starts at the buffer's first cache line, with its stamp, so writing one spoils any other.
 * It repeats the stamp at its end, so that one which was partly written over is unlikely to pass.
 */
#ifndef XS_RUNTIME_PLAN_BUFFER_H
#define XS_RUNTIME_PLAN_BUFFER_H

#include "runtime/compiler.h"

enum { XS_PLAN_SLACK = XS_CACHE_LINE - 1 }; /* The buffer may have any alignment. */

enum xs_plan_kind { XS_SPMM_PLAN, XS_SPMV_PLAN, XS_ROW_PLAN, XS_SPGEMM_PLAN };

/* All tokens have the same top two bits, so no two kinds can share a stamp. */
static inline uint64_t xs_plan_stamp(enum xs_plan_kind kind, uint64_t token)
{
    return token ^ (uint64_t)kind << 62;
}

static inline void *xs_plan_start(const void *buffer)
{
    return xs_at(buffer, (int64_t)(-(uintptr_t)buffer % XS_CACHE_LINE));
}

/* Preprocess starts with this: if it refuses the indices, no older plan may vouch for them. */
static inline void xs_spoil_plan(void *buffer)
{
    *(uint64_t *)xs_plan_start(buffer) = 0;
}

#endif
