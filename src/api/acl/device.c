/* Lifetime, the one device, and contexts, which exist only to be created, set and destroyed. */
#include "api/acl/device.h"

#include <stdatomic.h>

#include "acl/acl.h"
#include "api/status.h"
#include "core/strict.h"
#include "core/strict/order.h"
#include "core/submit.h"
#include "runtime/memory.h"
#include "runtime/registry.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/stream.h"

enum { FRESH, INITIALIZED, FINALIZED };

static atomic_int lifetime = FRESH;
static char default_context;
static _Thread_local aclrtContext current_context;

/* The device lives from the first aclrtSetDevice until every thread that set it has reset it, or
 * until aclFinalize. Its lives are numbered from 1. Only strict mode asks about them. */
enum { NEVER = 0, RESET = -1 };
static _Atomic int64_t life = 1, setters;
static _Thread_local int64_t life_set, life_joined; /* The latter also through a context. */

static xishu_status check_not_finalized(void)
{
    if (lifetime != FINALIZED || !xs_strict())
        return XISHU_OK;
    return XS_STRICT_FAIL(XS_ERROR_NO_DEVICE, "aclFinalize has been called");
}

xishu_status xs_check_device(void)
{
    if (LIKELY(!xs_strict()))
        return XISHU_OK;
    XS_TRY(check_not_finalized());
    if (life_joined != life)
        return XS_STRICT_FAIL(XS_ERROR_NO_DEVICE, "%s; call aclrtSetDevice first",
                              life_joined == NEVER
                                  ? "this thread has no device"
                                  : "the device ended with aclrtResetDevice or aclFinalize");
    if (life_set != life && current_context && current_context != &default_context &&
        !xs_is_registered(current_context, XS_CONTEXT))
        return XS_STRICT_FAIL(XS_ERROR_NO_DEVICE, "this thread's context was destroyed");
    return XISHU_OK;
}

static void end_life(void)
{
    life++;
    setters = 0;
    if (xs_strict()) {
        xs_note_host_follows_all();
        xs_end_streams();
        xs_end_device_memory();
    }
}

static xishu_status open_device(void)
{
    const struct xs_accelerator *accelerator = xs_device()->accelerator;
    return accelerator ? accelerator->open() : XISHU_OK;
}

aclError aclInit(const char *configPath)
{
    (void)configPath;
    xishu_status status = xs_check_environment();
    if (status == XISHU_OK)
        status = open_device();
    if (status != XISHU_OK)
        return ACL_RESULT(status);
    if (atomic_exchange(&lifetime, INITIALIZED) == INITIALIZED)
        return XS_FAIL(ACL_ERROR_REPEAT_INITIALIZE, "aclInit: already initialized");
    return ACL_SUCCESS;
}

aclError aclFinalize(void)
{
    xs_stop_executor();
    xs_scratch_release();
    end_life();
    if (atomic_exchange(&lifetime, FINALIZED) == FINALIZED)
        return XS_FAIL(ACL_ERROR_REPEAT_FINALIZE, "aclFinalize: already finalized");
    return ACL_SUCCESS;
}

static aclError no_such_device(const char *function, int32_t id)
{
    return XS_FAIL(ACL_ERROR_INVALID_DEVICE, "%s: deviceId is %d; the only device is 0", function,
                   (int)id);
}

aclError aclrtSetDevice(int32_t deviceId)
{
    if (deviceId != 0)
        return no_such_device(__func__, deviceId);
    xishu_status status = check_not_finalized();
    if (status == XISHU_OK)
        status = open_device();
    if (status != XISHU_OK)
        return ACL_RESULT(status);
    current_context = NULL;
    setters += life_set != life;
    life_set = life_joined = life;
    return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t deviceId)
{
    if (deviceId != 0)
        return no_such_device(__func__, deviceId);
    xs_wait_for_queue();
    setters -= life_set == life;
    if (setters <= 0)
        end_life();
    life_set = life_joined = RESET;
    return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t *deviceId)
{
    REQUIRE(ACL_RESULT, deviceId);
    const xishu_status status = xs_check_device();
    if (status == XISHU_OK)
        *deviceId = 0;
    return ACL_RESULT(status);
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
    REQUIRE(ACL_RESULT, count);
    *count = 1;
    return ACL_SUCCESS;
}

const char *aclrtGetSocName(void)
{
    const struct xs_accelerator *accelerator = xs_device()->accelerator;
    return accelerator ? accelerator->name() : "XishuCPU";
}

static xishu_status synchronize_device(void)
{
    XS_TRY(xs_check_device());
    const xishu_status status = xs_synchronize_all();
    if (xs_strict())
        xs_note_host_follows_all();
    return status;
}

aclError aclrtSynchronizeDevice(void)
{
    return ACL_RESULT(synchronize_device());
}

static bool is_context(aclrtContext context)
{
    return context == &default_context || xs_is_registered(context, XS_CONTEXT);
}

aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId)
{
    REQUIRE(ACL_RESULT, context);
    *context = NULL;
    if (deviceId != 0)
        return no_such_device(__func__, deviceId);
    if (check_not_finalized() != XISHU_OK)
        return ACL_RESULT(XS_ERROR_NO_DEVICE);
    int64_t *created = xs_alloc(1, sizeof *created); /* The life that it belongs to. */
    if (!created || !xs_register(created, 1, XS_CONTEXT)) {
        xs_free(created);
        return ACL_RESULT(XISHU_ERROR_MEMORY);
    }
    *context = current_context = created;
    *created = life_joined = life;
    return ACL_SUCCESS;
}

aclError aclrtDestroyContext(aclrtContext context)
{
    if (!xs_unregister(context, XS_CONTEXT))
        return ACL_RESULT(XS_FAIL(XISHU_ERROR_VALUE,
                                  "context %p was destroyed, or is not from aclrtCreateContext",
                                  context));
    xs_free(context);
    return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context)
{
    if (!is_context(context))
        return ACL_RESULT(
            XS_FAIL(XISHU_ERROR_VALUE, "context %p was destroyed, or is not a context", context));
    current_context = context;
    life_joined = context != &default_context ? *(int64_t *)context : setters > 0 ? life : RESET;
    return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
    REQUIRE(ACL_RESULT, context);
    const xishu_status status = xs_check_device();
    *context = status != XISHU_OK            ? NULL
               : is_context(current_context) ? current_context
                                             : &default_context;
    return ACL_RESULT(status);
}
