/* Streams, served by one executor thread from one queue.
 *
 * A second thread that owns an OpenMP team slows every region tenfold or more, hence one executor.
 * Commands get rising tickets and finish in that order, so a point in any stream is just a ticket.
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

xishu_status xs_stream_create(struct xs_stream **out);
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

/* These wait, then return and clear a kept error. */
xishu_status xs_stream_synchronize(struct xs_stream *stream);
xishu_status xs_synchronize_all(void);

/* Later work on the stream follows `ticket`. With no stream, waits for it. */
xishu_status xs_stream_follow(struct xs_stream *stream, uint64_t ticket);

/* Waits for all queued work, and leaves its errors to their streams. */
void xs_wait_for_queue(void);

/* Likewise, then ends the executor. The next command starts another. */
void xs_stop_executor(void);

#endif
