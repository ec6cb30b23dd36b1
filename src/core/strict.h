/* XISHU_STRICT=1: refusing what an NPU would refuse. Call these only if xs_strict(). */
#ifndef XS_CORE_STRICT_H
#define XS_CORE_STRICT_H

#include "formats/array.h"
#include "runtime/registry.h"
#include "runtime/settings.h"

#define XS_STRICT_FAIL(status, ...) XS_FAIL(status, "XISHU_STRICT: " __VA_ARGS__)

/* The CPU, with device addresses that fault when the host uses them. */
const struct xs_backend *xs_strict_backend(void);

static inline bool xs_is_device_address(const void *address)
{
    return xs_room_at(address, XS_DEVICE_MEMORY) >= 0 || xs_room_at(address, XS_ENDED_MEMORY) >= 0;
}

/* `why` says what asks for the host's memory. */
static inline xishu_status xs_strict_on_host(const void *address, const char *name, const char *why)
{
    if (!xs_is_device_address(address))
        return XISHU_OK;
    return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "%s is device memory, but %s", name, why);
}

/* All of it lies in one block from aclrtMalloc. */
static inline xishu_status xs_strict_on_device(struct xs_span array)
{
    const int64_t bytes = (int64_t)(array.hi - array.lo);
    const int64_t room = bytes ? xs_room_at((const void *)array.lo, XS_DEVICE_MEMORY) : 0;
    if (room < 0 && xs_is_device_address((const void *)array.lo))
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "%s is memory that ended with aclrtResetDevice or aclFinalize",
                              array.name);
    if (room < 0)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "%s is not memory from aclrtMalloc, or was freed",
                              array.name);
    if (room < bytes)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "%s needs %" PRId64 " bytes, but its block has %" PRId64 " left",
                              array.name, bytes, room);
    return XISHU_OK;
}

#endif
