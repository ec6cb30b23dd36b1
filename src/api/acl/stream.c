#include "acl/acl_rt.h"
#include "api/acl/device.h"
#include "api/status.h"
#include "core/strict/order.h"
#include "core/submit.h"
#include "runtime/settings.h"

static xishu_status create_stream(aclrtStream *stream)
{
    XS_TRY(xs_check_not_null(stream, "stream"));
    *stream = NULL;
    XS_TRY(xs_check_device());
    struct xs_stream *created;
    XS_TRY(xs_stream_create(&created, xs_device()->accelerator != NULL));
    if (xs_strict() && xs_open_timeline(created) != XISHU_OK) {
        xs_stream_destroy(created);
        return XISHU_ERROR_MEMORY;
    }
    *stream = created;
    return XISHU_OK;
}

static xishu_status destroy_stream(aclrtStream stream)
{
    /* First, since another thread's new stream may have the same address afterwards. */
    if (xs_strict()) {
        XS_TRY(xs_stream_check(stream));
        XS_TRY(xs_note_follows(NULL, stream));
        xs_close_timeline(stream);
    }
    return xs_stream_destroy(stream);
}

static xishu_status synchronize(aclrtStream stream)
{
    XS_TRY(xs_check_device());
    const xishu_status status = xs_device()->synchronize(stream);
    if (xs_strict())
        XS_TRY(xs_note_follows(NULL, stream));
    return status;
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    return ACL_RESULT(create_stream(stream));
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flags)
{
    (void)priority;
    (void)flags;
    return ACL_RESULT(create_stream(stream));
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    REQUIRE(ACL_RESULT, stream);
    return ACL_RESULT(destroy_stream(stream));
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    return ACL_RESULT(synchronize(stream));
}
