/* XISHU_STRICT=1: refusing what an NPU would refuse. Call these only if xs_strict(). */
#ifndef XS_CORE_STRICT_H
#define XS_CORE_STRICT_H

#include "formats/array.h"
#include "runtime/registry.h"
#include "runtime/settings.h"

#define XS_STRICT_FAIL(status, ...) XS_FAIL(status, "XISHU_STRICT: " __VA_ARGS__)

/* All of it lies in one block from aclrtMalloc. */
static inline xishu_status xs_strict_on_device(struct xs_span array)
{
    const int64_t bytes = (int64_t)(array.hi - array.lo);
    const int64_t room = bytes ? xs_room_at((const void *)array.lo, XS_DEVICE_MEMORY) : 0;
    if (room < 0)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "%s is not memory from aclrtMalloc", array.name);
    if (room < bytes)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "%s needs %" PRId64 " bytes, but its block has %" PRId64 " left",
                              array.name, bytes, room);
    return XISHU_OK;
}

#endif
