/* What queued work reads and writes, and which work is known to follow which.
 *
 * Work is pending from its call until the host has waited for it. Whether it has finished plays no
 * part, so a program gets the same verdict on every run. Call these only if xs_strict(). */
#ifndef XS_CORE_STRICT_ORDER_H
#define XS_CORE_STRICT_ORDER_H

#include "core/operands.h"
#include "runtime/stream.h"

/* Adds bytes that need no check, and may overlap the others. */
static inline void xs_touch(struct xs_operands *operands, struct xs_span span,
                            enum xs_access access)
{
    if (span.lo < span.hi)
        operands->uses[operands->count++] = (struct xs_operand_use){.span = span, .access = access};
}

/* Refuses work that could race with pending work. With no stream, it is the host's. */
xishu_status xs_check_order_of(const struct xs_stream *stream, const struct xs_operands *operands);

/* Likewise, and the work of the public `function` becomes pending if it has a stream. Should memory
 * then run out, it stays pending until the next wait, though it never ran. */
xishu_status xs_admit(const char *function, const struct xs_stream *stream,
                      const struct xs_operands *operands);

/* Refuses to let go of memory that pending work uses. */
xishu_status xs_check_unused(struct xs_span block);

/* A timeline is a stream or an event. `follower` comes after all that `leader` has, or follows, so
 * far. A NULL follower is the host, and a NULL leader has nothing. */
xishu_status xs_note_follows(const void *follower, const void *leader);
void xs_note_host_follows_all(void);

/* Whether the event was recorded after work that is still pending. */
bool xs_follows_pending_work(const void *event);

xishu_status xs_open_timeline(const struct xs_stream *stream);
void xs_close_timeline(const void *stream_or_event);

/* The device is reset, so the streams that exist take no more work. */
void xs_end_streams(void);

#endif
