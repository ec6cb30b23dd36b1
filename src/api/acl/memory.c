/* Allocation, copies and fills. */
#include <string.h>
#include <unistd.h>

#include "acl/acl_rt.h"
#include "api/acl/device.h"
#include "api/status.h"
#include "core/strict.h"
#include "core/strict/order.h"
#include "core/submit.h"
#include "runtime/limits/capacity.h"
#include "runtime/registry.h"

/* About what can be copied in the time that waking the executor takes. */
enum { TINY_BYTES = 64 << 10 };

/* Strict mode's fresh device memory: NaN in every floating type, and -1 as an integer or index. */
enum { POISON = 0xFF };

static const struct xs_backend *owner_of(enum xs_owned kind)
{
    return kind == XS_HOST_MEMORY ? &xs_cpu_backend : xs_device();
}

static xishu_status allocate(void **out, size_t size, aclrtMemMallocPolicy policy,
                             enum xs_owned kind)
{
    XS_TRY(xs_check_not_null(out, kind == XS_HOST_MEMORY ? "hostPtr" : "devPtr"));
    *out = NULL;
    if ((unsigned)policy > ACL_MEM_MALLOC_NORMAL_ONLY)
        return XS_FAIL(XISHU_ERROR_VALUE, "policy is %d, which is not an aclrtMemMallocPolicy",
                       (int)policy);

    XS_TRY(xs_check_device());
    const struct xs_backend *owner = owner_of(kind);
    if (owner->accelerator)
        XS_TRY(owner->accelerator->open());
    void *block = owner->allocate(size, policy == ACL_MEM_MALLOC_NORMAL_ONLY);
    if (!block || !xs_register(block, size, kind)) {
        owner->release(block);
        return XISHU_ERROR_MEMORY;
    }
    *out = block;
    if (kind == XS_DEVICE_MEMORY && xs_strict())
        return owner->fill(block, POISON, size);
    /* Recycled memory may begin with the stamp of a plan whose body is gone. */
    return owner->fill(block, 0, size < XS_CACHE_LINE ? size : XS_CACHE_LINE);
}

static xishu_status release(void *block, enum xs_owned kind)
{
    if (!block)
        return XISHU_OK;
    if (xs_strict() && xs_is_registered(block, kind))
        XS_TRY(xs_check_unused(xs_span_of(block, xs_room_at(block, kind),
                                          kind == XS_HOST_MEMORY ? "hostPtr" : "devPtr")));
    xs_wait_for_queue();
    if (!xs_unregister(block, kind) &&
        !(kind == XS_DEVICE_MEMORY && xs_unregister(block, XS_ENDED_MEMORY)))
        return XS_FAIL(XISHU_ERROR_VALUE, "%p was freed, or is not from %s", block,
                       kind == XS_HOST_MEMORY ? "aclrtMallocHost" : "aclrtMalloc");
    owner_of(kind)->release(block);
    return XISHU_OK;
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return ACL_RESULT(allocate(devPtr, size, policy, XS_DEVICE_MEMORY));
}

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return ACL_RESULT(allocate(devPtr, size, policy, XS_DEVICE_MEMORY));
}

aclError aclrtMallocHost(void **hostPtr, size_t size)
{
    return ACL_RESULT(allocate(hostPtr, size, ACL_MEM_MALLOC_HUGE_FIRST, XS_HOST_MEMORY));
}

aclError aclrtFree(void *devPtr)
{
    return ACL_RESULT(release(devPtr, XS_DEVICE_MEMORY));
}

aclError aclrtFreeHost(void *hostPtr)
{
    return ACL_RESULT(release(hostPtr, XS_HOST_MEMORY));
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *freeBytes, size_t *totalBytes)
{
    REQUIRE(ACL_RESULT, freeBytes);
    REQUIRE(ACL_RESULT, totalBytes);
    if (attr != ACL_DDR_MEM && attr != ACL_HBM_MEM)
        return ACL_RESULT(
            XS_FAIL(XISHU_ERROR_VALUE, "attr is %d, which is not an aclrtMemAttr", (int)attr));
    if (xs_check_device() != XISHU_OK)
        return ACL_RESULT(XS_ERROR_NO_DEVICE);
    if (xs_device()->accelerator)
        return ACL_RESULT(xs_device()->accelerator->memory_info(freeBytes, totalBytes));
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    *totalBytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    *freeBytes = (size_t)xs_min(xs_memory_available(), (int64_t)*totalBytes);
    return ACL_SUCCESS;
}

/* A copy, or with no source a fill. */
struct transfer {
    void *dst;
    const void *src;
    size_t count;
    int32_t value;
};

static xishu_status run_transfer(const void *args)
{
    const struct transfer *t = args;
    return t->src ? xs_device()->copy(t->dst, t->src, t->count)
                  : xs_device()->fill(t->dst, t->value, t->count);
}

/* Any memory will do, but a block of ours has a known end. */
static xishu_status check_extent(const void *pointer, size_t count, const char *name)
{
    if (count == 0)
        return XISHU_OK;
    XS_TRY(xs_check_not_null(pointer, name));
    const int64_t room =
        xs_max(xs_room_at(pointer, XS_DEVICE_MEMORY), xs_room_at(pointer, XS_HOST_MEMORY));
    if (room >= 0 && count > (size_t)room)
        return XS_FAIL(XISHU_ERROR_VALUE,
                       "count is %zu, but %s has %" PRId64 " bytes left in its block", count, name,
                       room);
    if (count > PTRDIFF_MAX)
        return XS_FAIL(XISHU_ERROR_VALUE, "count is %zu, more than any array holds", count);
    return XISHU_OK;
}

static xishu_status admit(const char *name, struct transfer t, aclrtStream stream)
{
    struct xs_operands operands;
    xs_begin_operands(&operands, false, false);
    xs_touch(&operands, xs_span_of(t.src, t.src ? (int64_t)t.count : 0, "src"), XS_READS);
    xs_touch(&operands, xs_span_of(t.dst, (int64_t)t.count, "dst"), XS_WRITES);
    for (int i = 0; i < operands.count; i++)
        if (xs_is_device_address((const void *)operands.uses[i].span.lo))
            XS_TRY(xs_strict_on_device(operands.uses[i].span));
    return xs_admit(name, stream, &operands);
}

static xishu_status check_side(const void *pointer, const char *name, bool on_device,
                               const char *kind)
{
    if (xs_is_device_address(pointer) == on_device)
        return XISHU_OK;
    return XS_STRICT_FAIL(XISHU_ERROR_VALUE, "kind is ACL_MEMCPY_%s, but %s is %s", kind, name,
                          on_device ? "not memory from aclrtMalloc, or was freed"
                                    : "device memory");
}

static xishu_status check_kind(struct transfer t, aclrtMemcpyKind kind)
{
    static const struct {
        const char *name;
        bool from_device, to_device;
    } kinds[] = {[ACL_MEMCPY_HOST_TO_HOST] = {"HOST_TO_HOST", false, false},
                 [ACL_MEMCPY_HOST_TO_DEVICE] = {"HOST_TO_DEVICE", false, true},
                 [ACL_MEMCPY_DEVICE_TO_HOST] = {"DEVICE_TO_HOST", true, false},
                 [ACL_MEMCPY_DEVICE_TO_DEVICE] = {"DEVICE_TO_DEVICE", true, true}};
    if (kind == ACL_MEMCPY_DEFAULT || t.count == 0)
        return XISHU_OK;
    XS_TRY(check_side(t.src, "src", kinds[kind].from_device, kinds[kind].name));
    return check_side(t.dst, "dst", kinds[kind].to_device, kinds[kind].name);
}

static xishu_status submit(const char *name, struct transfer t, size_t dest_max, aclrtStream stream)
{
    XS_TRY(xs_check_device());
    if (t.count > dest_max)
        return XS_FAIL(XISHU_ERROR_VALUE, "count is %zu, but destMax is %zu", t.count, dest_max);
    XS_TRY(check_extent(t.dst, t.count, "dst"));
    if (t.count == 0)
        return xs_stream_check(stream);
    if (xs_strict())
        XS_TRY(admit(name, t, stream));
    if (!stream)
        xs_wait_for_queue();
    return xs_device()->enqueue(stream, &(struct xs_command){name, run_transfer, &t, sizeof t,
                                                             .tiny = t.count <= TINY_BYTES});
}

static xishu_status copy(const char *name, struct transfer t, size_t dest_max, aclrtMemcpyKind kind,
                         aclrtStream stream)
{
    if ((unsigned)kind > ACL_MEMCPY_DEFAULT)
        return XS_FAIL(XISHU_ERROR_VALUE, "kind is %d, which is not an aclrtMemcpyKind", (int)kind);
    XS_TRY(check_extent(t.src, t.count, "src"));
    if (xs_strict())
        XS_TRY(check_kind(t, kind));
    return submit(name, t, dest_max, stream);
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
    return ACL_RESULT(copy(__func__, (struct transfer){dst, src, count, 0}, destMax, kind, NULL));
}

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream)
{
    return ACL_RESULT(copy(__func__, (struct transfer){dst, src, count, 0}, destMax, kind, stream));
}

aclError aclrtMemset(void *dst, size_t destMax, int32_t value, size_t count)
{
    return ACL_RESULT(submit(__func__, (struct transfer){dst, NULL, count, value}, destMax, NULL));
}

aclError aclrtMemsetAsync(void *dst, size_t destMax, int32_t value, size_t count,
                          aclrtStream stream)
{
    return ACL_RESULT(
        submit(__func__, (struct transfer){dst, NULL, count, value}, destMax, stream));
}
