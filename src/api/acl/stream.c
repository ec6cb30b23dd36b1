#include "acl/acl_rt.h"
#include "api/status.h"
#include "core/submit.h"

static xishu_status create_stream(aclrtStream *stream)
{
    XS_TRY(xs_check_not_null(stream, "stream"));
    struct xs_stream *created;
    const xishu_status status = xs_stream_create(&created, xs_device()->accelerator != NULL);
    *stream = created;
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
    return ACL_RESULT(xs_stream_destroy(stream));
}

aclError aclrtSynchronizeStream(aclrtStream stream)
{
    return ACL_RESULT(xs_device()->synchronize(stream));
}
