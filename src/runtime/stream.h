/* Streams. Each belongs to a lane: a queue, and the executor thread that serves it.
 *
 * Work on the CPU uses every core, so its streams share one lane. A device's are spread over all.
 * A lane's commands get rising tickets and finish in that order, so a point in any stream is just a
 * ticket. Those of different lanes do not compare.
 */
#ifndef XS_RUNTIME_STREAM_H
#define XS_RUNTIME_STREAM_H

#include "runtime/compiler.h"
#include "xishu/core.h"

/* A caller that gets this far ahead waits, so that memory stays flat. */
enum { XS_MAX_QUEUED = 1024 };

struct xs_stream;

struct xs_command {
    const char *name; /* The public function, for an error that is reported later. */
    xishu_status (*run)(const void *args);
    const void *args; /* Plain data, which is copied if the command is queued. */
    size_t args_bytes;
    bool tiny; /* Cheaper to run than to hand over. */
};

xishu_status xs_stream_create(struct xs_stream **out, bool overlaps);
xishu_status xs_stream_destroy(struct xs_stream *stream);
xishu_status xs_stream_check(const struct xs_stream *stream);

/* With no stream, runs the command and returns its status. With one, the command's status is kept
 * for the next synchronize, even if the command was tiny and ran at once. */
xishu_status xs_enqueue(struct xs_stream *stream, const struct xs_command *command);

/* Likewise. Once the command is sure to run, and before it does, `accepted` is told the ticket that
 * finishes it. No two such calls overlap. */
typedef void xs_accepted(const void *args, uint64_t ticket);
xishu_status xs_enqueue_and_tell(struct xs_stream *stream, const struct xs_command *command,
                                 xs_accepted *accepted);

/* For a caller that needs the result: runs after the stream's work, waits, and returns the status
 * of `run`. The stream keeps the errors of its earlier work. */
xishu_status xs_run_in_order(struct xs_stream *stream, xishu_status (*run)(const void *args),
                             const void *args, bool tiny);

/* For a command that has started work elsewhere. If this returns true, the command may return, and
 * this thread calls `settle` before the work counts as finished. Commands of the stream with the
 * same `run` may start before that, and must keep their own order. So a device is kept fed. */
bool xs_defer(xishu_status (*settle)(void));

/* These wait, then return and clear a kept error. */
xishu_status xs_stream_synchronize(struct xs_stream *stream);
xishu_status xs_synchronize_all(void);

/* Later work on the stream follows `ticket`. With no stream, waits for it. */
xishu_status xs_stream_follow(struct xs_stream *stream, uint64_t ticket);

/* Waits for all queued work, and leaves its errors to their streams. */
void xs_wait_for_queue(void);

/* Likewise, then ends the executors. The next command starts one again. */
void xs_stop_executor(void);

#endif
