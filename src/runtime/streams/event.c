#include "runtime/streams/event.h"

#include <stdatomic.h>
#include <time.h>

#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/registry.h"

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
    return xs_is_registered(event, XS_EVENT) ? XISHU_OK : not_an_event(event);
}

static void release(struct xs_event *event)
{
    if (--event->references == 0)
        xs_free(event);
}

xishu_status xs_event_create(struct xs_event **out)
{
    struct xs_event *event = xs_alloc(1, sizeof *event);
    *out = NULL;
    if (!event || !xs_register(event, sizeof *event, XS_EVENT)) {
        xs_free(event);
        return XISHU_ERROR_MEMORY;
    }
    *event = (struct xs_event){.references = 1, .nanoseconds = -1, .last_mark = -1};
    *out = event;
    return XISHU_OK;
}

xishu_status xs_event_destroy(struct xs_event *event)
{
    if (!xs_unregister(event, XS_EVENT))
        return not_an_event(event);
    release(event);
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

xishu_status xs_event_record(struct xs_event *event, struct xs_stream *stream)
{
    XS_TRY(check_event(event));
    const struct recording recording = {event, --event->last_mark};
    const struct xs_command command = {"aclrtRecordEvent", stamp, &recording, sizeof recording,
                                       true};
    return xs_enqueue_and_tell(stream, &command, supersede);
}

xishu_status xs_event_reset(struct xs_event *event)
{
    XS_TRY(check_event(event));
    /* In the other order from a recording's, which then cannot be left without its ticket. */
    event->ticket = 0;
    event->nanoseconds = -1;
    return XISHU_OK;
}

xishu_status xs_event_wait(struct xs_event *event, struct xs_stream *stream)
{
    XS_TRY(check_event(event));
    return xs_stream_follow(stream, event->ticket);
}

xishu_status xs_event_time(struct xs_event *event, int64_t *nanoseconds)
{
    XS_TRY(check_event(event));
    *nanoseconds = xs_max(event->nanoseconds, -1);
    return XISHU_OK;
}
