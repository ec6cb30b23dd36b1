/* Events: timed points in a stream. */
#include <stdatomic.h>
#include <time.h>

#include "acl/acl_rt.h"
#include "api/acl/device.h"
#include "api/status.h"
#include "core/strict.h"
#include "core/strict/order.h"
#include "runtime/memory.h"
#include "runtime/registry.h"
#include "runtime/settings.h"
#include "runtime/stream.h"

struct xs_event {
    atomic_int references; /* The caller's, and one for each recording that is still queued. */
    _Atomic uint64_t ticket;
    /* When the latest recording ran, or until then its negative mark. One word holds both, so that
     * a superseded recording cannot overwrite a later one. */
    _Atomic int64_t nanoseconds;
    _Atomic int64_t last_mark;
};

struct recording {
    struct xs_event *event;
    int64_t mark;
};

static xishu_status not_an_event(const struct xs_event *event)
{
    return XS_FAIL(XISHU_ERROR_VALUE, "event %p was destroyed, or is not an event", (void *)event);
}

static xishu_status check_event(const struct xs_event *event)
{
    XS_TRY(xs_check_device());
    return xs_is_registered(event, XS_EVENT) ? XISHU_OK : not_an_event(event);
}

static void release(struct xs_event *event)
{
    if (--event->references == 0)
        xs_free(event);
}

static xishu_status create_event(aclrtEvent *out)
{
    XS_TRY(xs_check_not_null(out, "event"));
    *out = NULL;
    XS_TRY(xs_check_device());
    struct xs_event *event = xs_alloc(1, sizeof *event);
    if (!event || !xs_register(event, sizeof *event, XS_EVENT)) {
        xs_free(event);
        return XISHU_ERROR_MEMORY;
    }
    *event = (struct xs_event){.references = 1, .nanoseconds = -1, .last_mark = -1};
    *out = event;
    return XISHU_OK;
}

static xishu_status stamp(const void *args)
{
    const struct recording *recording = args;
    struct xs_event *event = recording->event;
    int64_t mark = recording->mark;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    atomic_compare_exchange_strong(&event->nanoseconds, &mark,
                                   (int64_t)now.tv_sec * 1000000000 + now.tv_nsec);
    release(event);
    return XISHU_OK;
}

/* A recording supersedes the last only once it is accepted, so a refused one changes nothing. */
static void supersede(const void *args, uint64_t ticket)
{
    const struct recording *recording = args;
    recording->event->references++;
    recording->event->nanoseconds = recording->mark;
    recording->event->ticket = ticket;
}

static xishu_status record(struct xs_event *event, struct xs_stream *stream)
{
    XS_TRY(check_event(event));
    const struct recording recording = {event, --event->last_mark};
    const struct xs_command command = {"aclrtRecordEvent", stamp, &recording, sizeof recording,
                                       true};
    XS_TRY(xs_enqueue_and_tell(stream, &command, supersede));
    if (!xs_strict())
        return XISHU_OK;
    xs_close_timeline(event);
    return xs_note_follows(event, stream);
}

static xishu_status reset(struct xs_event *event, aclrtStream stream)
{
    XS_TRY(xs_stream_check(stream));
    XS_TRY(check_event(event));
    /* In the other order from a recording's, which then cannot be left without its ticket. */
    event->ticket = 0;
    event->nanoseconds = -1;
    if (xs_strict())
        xs_close_timeline(event);
    return XISHU_OK;
}

/* Later work on the stream, or with none the caller, waits for the latest recording. */
static xishu_status follow(struct xs_event *event, struct xs_stream *stream)
{
    XS_TRY(check_event(event));
    XS_TRY(xs_stream_follow(stream, event->ticket));
    return xs_strict() ? xs_note_follows(stream, event) : XISHU_OK;
}

/* When the stream reached the latest recording, or -1 if it has not or there is none. */
static xishu_status time_of(struct xs_event *event, int64_t *nanoseconds)
{
    XS_TRY(check_event(event));
    *nanoseconds = xs_max(event->nanoseconds, -1);
    return XISHU_OK;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    return ACL_RESULT(follow(event, stream));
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
    if (!xs_unregister(event, XS_EVENT))
        return ACL_RESULT(not_an_event(event));
    if (xs_strict())
        xs_close_timeline(event);
    release(event);
    return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    return ACL_RESULT(record(event, stream));
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream)
{
    return ACL_RESULT(reset(event, stream));
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
    return ACL_RESULT(follow(event, NULL));
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
    REQUIRE(ACL_RESULT, status);
    int64_t time = -1;
    const xishu_status found = time_of(event, &time);
    *status = time < 0 ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
    return ACL_RESULT(time >= 0 && xs_strict() ? xs_note_follows(NULL, event) : found);
}

static xishu_status check_awaited(aclrtEvent event, const char *name)
{
    if (!xs_strict() || !xs_follows_pending_work(event))
        return XISHU_OK;
    return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                          "%s was not synchronized; call aclrtSynchronizeEvent first", name);
}

static xishu_status elapsed(float *ms, aclrtEvent start_event, aclrtEvent end_event)
{
    int64_t start, end;
    XS_TRY(time_of(start_event, &start));
    XS_TRY(time_of(end_event, &end));
    XS_TRY(check_awaited(end_event, "endEvent"));
    XS_TRY(check_awaited(start_event, "startEvent"));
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
