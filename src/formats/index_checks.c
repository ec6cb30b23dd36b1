#include "formats/index_checks.h"

#include <stdatomic.h>

#include "runtime/error.h"
#include "runtime/parallel.h"
#include "runtime/settings.h"

/* Waking a thread takes longer than scanning fewer: bench/python_user.py, on Ice Lake. */
enum { INDICES_WORTH_THREADS = 1 << 17 };

struct scan {
    struct xs_indices x;
    int64_t count, limit;
    bool rising; /* Check the order, not the range. */
    atomic_bool failed;
};

static void scan_range(void *context, int64_t lo, int64_t hi, int worker)
{
    struct scan *scan = context;
    const struct xs_indices_kernels *kernels = xs_indices_tables[xs_isa()];
    const struct xs_indices x = xs_indices_from(scan->x, lo);
    const int64_t count = hi - lo;
    (void)worker;
    if (!(scan->rising ? kernels->all_rising(x, count) : kernels->all_below(x, count, scan->limit)))
        scan->failed = true;
}

/* Only says whether: finding the place is left to a slow loop that good input never runs. */
static bool passes(struct scan *scan, int threads)
{
    xs_parallel_ranges(scan->count >= INDICES_WORTH_THREADS ? threads : 1, scan->count, 0.25,
                       scan_range, scan);
    return !scan->failed;
}

xishu_status xs_check_indices(struct xs_indices x, int64_t count, int64_t limit, const char *name,
                              int threads)
{
    if (passes(&(struct scan){.x = x, .count = count, .limit = limit}, threads))
        return XISHU_OK;
    int64_t i = 0;
    while (i < count - 1 && (uint64_t)xs_index(x, i) < (uint64_t)limit)
        i++;
    return XS_FAIL(XISHU_ERROR_INDEX, "%s[%" PRId64 "] is %" PRId64 ", outside [%d, %" PRId64 ")",
                   name, i, xs_stored_index(x, i), x.base, limit + x.base);
}

xishu_status xs_check_offsets(struct xs_indices x, int64_t count, int64_t nnz, const char *name,
                              int threads)
{
    if (count == 0)
        return XISHU_OK;
    if (xs_index(x, 0) != 0)
        return XS_FAIL(XISHU_ERROR_INDEX, "%s[0] is %" PRId64 "; it must be %d", name,
                       xs_stored_index(x, 0), x.base);
    if (xs_index(x, count - 1) != nnz)
        return XS_FAIL(XISHU_ERROR_INDEX,
                       "%s[%" PRId64 "] is %" PRId64 "; for %" PRId64
                       " entries it must be %" PRId64,
                       name, count - 1, xs_stored_index(x, count - 1), nnz, nnz + x.base);
    if (passes(&(struct scan){.x = x, .count = count - 1, .rising = true}, threads))
        return XISHU_OK;
    int64_t i = 1;
    while (i < count - 1 && xs_stored_index(x, i - 1) <= xs_stored_index(x, i))
        i++;
    return XS_FAIL(XISHU_ERROR_INDEX,
                   "%s[%" PRId64 "] is %" PRId64 ", less than the %" PRId64 " before it", name, i,
                   xs_stored_index(x, i), xs_stored_index(x, i - 1));
}
