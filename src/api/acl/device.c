/* Lifetime, the one device, and contexts, which exist only to be created, set and destroyed. */
#include <stdatomic.h>

#include "acl/acl.h"
#include "api/status.h"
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
    current_context = NULL;
    return ACL_RESULT(open_device());
}

aclError aclrtResetDevice(int32_t deviceId)
{
    if (deviceId != 0)
        return no_such_device(__func__, deviceId);
    xs_wait_for_queue();
    return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t *deviceId)
{
    REQUIRE(ACL_RESULT, deviceId);
    *deviceId = 0;
    return ACL_SUCCESS;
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

aclError aclrtSynchronizeDevice(void)
{
    return ACL_RESULT(xs_synchronize_all());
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
    void *created = xs_alloc(1, 1);
    if (!created || !xs_register(created, 1, XS_CONTEXT)) {
        xs_free(created);
        return ACL_RESULT(XISHU_ERROR_MEMORY);
    }
    *context = current_context = created;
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
    return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context)
{
    REQUIRE(ACL_RESULT, context);
    *context = is_context(current_context) ? current_context : &default_context;
    return ACL_SUCCESS;
}
