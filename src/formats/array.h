/* Checks of flat arrays: that they can exist, and that they do not overlap. */
#ifndef XS_FORMATS_ARRAY_H
#define XS_FORMATS_ARRAY_H

#include "runtime/compiler.h"
#include "runtime/error.h"

/* The limit on any dimension or count. Products with small factors then cannot overflow. */
#define XS_MAX_COUNT ((int64_t)1 << 48)

/* The addresses [lo, hi) of an operand, and what to call it. */
struct xs_span {
    uintptr_t lo, hi;
    const char *name;
};

static inline struct xs_span xs_span_of(const void *data, int64_t bytes, const char *name)
{
    return (struct xs_span){(uintptr_t)data, (uintptr_t)data + (uintptr_t)bytes, name};
}

static inline bool xs_spans_overlap(struct xs_span a, struct xs_span b)
{
    return a.lo < b.hi && b.lo < a.hi && a.lo < a.hi && b.lo < b.hi;
}

static inline xishu_status xs_check_apart(struct xs_span output, struct xs_span other)
{
    if (!xs_spans_overlap(output, other))
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s overlaps %s", output.name, other.name);
}

static inline xishu_status xs_check_count(int64_t count, const char *name)
{
    if (count >= 0 && count <= XS_MAX_COUNT)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%s is %" PRId64 "; it must be from 0 to 2^48", name, count);
}

/* Not NULL unless empty, and aligned for its elements. */
static inline xishu_status xs_check_array(struct xs_span array, int64_t alignment)
{
    if (array.lo == array.hi)
        return XISHU_OK;
    if (!array.lo)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is NULL", array.name);
    if (array.lo & (uintptr_t)(alignment - 1))
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "%s at %#" PRIxPTR " is not aligned to its %" PRId64 "-byte elements",
                       array.name, array.lo, alignment);
    if (array.hi < array.lo)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s reaches past the end of memory", array.name);
    return XISHU_OK;
}

#endif
