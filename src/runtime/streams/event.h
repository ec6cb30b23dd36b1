/* Events: timed points in a stream. */
#ifndef XS_RUNTIME_STREAMS_EVENT_H
#define XS_RUNTIME_STREAMS_EVENT_H

#include "runtime/streams/stream.h"

struct xs_event;

xishu_status xs_event_create(struct xs_event **out);
xishu_status xs_event_destroy(struct xs_event *event);
xishu_status xs_event_record(struct xs_event *event, struct xs_stream *stream);
xishu_status xs_event_reset(struct xs_event *event);

/* Later work on the stream, or with none the caller, waits for the latest recording. */
xishu_status xs_event_wait(struct xs_event *event, struct xs_stream *stream);

/* When the stream reached the latest recording, or -1 if it has not or there is none. */
xishu_status xs_event_time(struct xs_event *event, int64_t *nanoseconds);

#endif
