/* Streams and events. */
#include "acl/acl_rt.h"
#include "api/status.h"
#include "core/submit.h"
#include "runtime/streams/event.h"

static xishu_status create_stream(aclrtStream *stream)
{
    XS_TRY(xs_check_not_null(stream, "stream"));
    struct xs_stream *created;
    const xishu_status status = xs_stream_create(&created);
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

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    return ACL_RESULT(xs_event_wait(event, stream));
}

static xishu_status create_event(aclrtEvent *event)
{
    XS_TRY(xs_check_not_null(event, "event"));
    struct xs_event *created;
    const xishu_status status = xs_event_create(&created);
    *event = created;
    return status;
}

aclError aclrtCreateEvent(aclrtEvent *event)
{
    return ACL_RESULT(create_event(event));
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag)
{
    (void)flag;
    return ACL_RESULT(create_event(event));
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
    return ACL_RESULT(xs_event_destroy(event));
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    return ACL_RESULT(xs_event_record(event, stream));
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
    const xishu_status status = xs_stream_check(stream);
    return ACL_RESULT(status == XISHU_OK ? xs_event_reset(event) : status);
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
    return ACL_RESULT(xs_event_wait(event, NULL));
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
    REQUIRE(ACL_RESULT, status);
    int64_t time = -1;
    const xishu_status found = xs_event_time(event, &time);
    *status = time < 0 ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
    return ACL_RESULT(found);
}

static xishu_status elapsed(float *ms, aclrtEvent start_event, aclrtEvent end_event)
{
    int64_t start, end;
    XS_TRY(xs_event_time(start_event, &start));
    XS_TRY(xs_event_time(end_event, &end));
    if (start < 0 || end < 0)
        return XS_FAIL(XISHU_ERROR_VALUE, "%s is not recorded, or not complete yet",
                       start < 0 ? "startEvent" : "endEvent");
    *ms = (float)((double)(end - start) / 1e6);
    return XISHU_OK;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent)
{
    REQUIRE(ACL_RESULT, ms);
    return ACL_RESULT(elapsed(ms, startEvent, endEvent));
}
