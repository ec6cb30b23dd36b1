#include "runtime/stream.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/float_mode.h"
#include "runtime/memory.h"
#include "runtime/threads/pool.h"

/* A ticket is its lane's number plus a multiple of LANES. */
enum { LANES = 8, MOST_DEFERRED = 64 };

struct lane {
    struct queued_command *head, *last;
    int64_t issued, finished;
    pthread_t executor;
    pthread_cond_t command_added; /* Initialized as the executor starts. */
    enum { STOPPED, RUNNING, STOPPING } state;
    int streams;
};

struct xs_stream {
    struct xs_stream *next;
    struct lane *lane;
    uint64_t last_ticket;
    bool running_inline;
    xishu_status error;
    char message[XS_MESSAGE_BYTES];
};

struct queued_command {
    struct queued_command *next;
    struct xs_stream *stream;
    struct xs_command command;
    xs_float_mode float_mode;
    alignas(max_align_t) char args[];
};

/* The mutex guards everything here, and the streams' fields. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct xs_stream *streams;
static struct lane lanes[LANES];
static int pauses; /* While positive, no command is accepted. */

static _Thread_local bool is_executor;
static _Thread_local xishu_status (*unsettled)(void);

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static uint64_t latest_ticket(const struct lane *lane)
{
    return (uint64_t)(lane->issued * LANES + (lane - lanes));
}

static bool is_finished(uint64_t ticket)
{
    return (uint64_t)lanes[ticket % LANES].finished >= ticket / LANES;
}

static void await_ticket(uint64_t ticket)
{
    while (!is_finished(ticket))
        pthread_cond_wait(&progress, &mutex);
}

static void await_all(void)
{
    for (int i = 0; i < LANES; i++)
        await_ticket(latest_ticket(&lanes[i]));
}

static xishu_status check_live(const struct xs_stream *stream)
{
    for (const struct xs_stream *live = streams; live; live = live->next)
        if (live == stream)
            return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "stream %p was destroyed, or is not a stream",
                   (void *)stream);
}

/* Entered and left with the lock held. */
static void run_command(struct xs_stream *stream, const struct xs_command *command)
{
    unlock();
    const xishu_status status = command->run(command->args);
    lock();
    if (status != XISHU_OK && stream->error == XISHU_OK) {
        stream->error = status;
        snprintf(stream->message, sizeof stream->message, "%s: %s", command->name, xs_message());
    }
}

bool xs_defer(xishu_status (*settle)(void))
{
    if (is_executor)
        unsettled = settle;
    return is_executor;
}

static xishu_status settle_deferred(const void *unused)
{
    xishu_status (*const settle)(void) = unsettled;
    (void)unused;
    unsettled = NULL;
    return settle();
}

static void *execute(void *context)
{
    struct lane *lane = context;
    int ran = 0;
    is_executor = true;
    lock();
    while (lane->head || lane->state == RUNNING) {
        struct queued_command *queued = lane->head;
        if (!queued) {
            pthread_cond_wait(&lane->command_added, &mutex);
            continue;
        }
        xs_set_float_mode(&queued->float_mode);
        run_command(queued->stream, &queued->command);
        const struct queued_command *next = queued->next;
        const bool goes_on = ++ran < MOST_DEFERRED && next && next->stream == queued->stream &&
                             next->command.run == queued->command.run;
        if (unsettled && !goes_on)
            run_command(queued->stream,
                        &(struct xs_command){.name = queued->command.name, .run = settle_deferred});
        lane->head = queued->next;
        xs_free(queued);
        if (!unsettled) {
            lane->finished += ran;
            ran = 0;
            pthread_cond_broadcast(&progress);
        }
    }
    unlock();
    return NULL;
}

static xishu_status append(struct xs_stream *stream, const struct xs_command *command)
{
    struct lane *lane = stream->lane;
    if (lane->state == STOPPED) {
        pthread_cond_init(&lane->command_added, NULL);
        if (!xs_start_thread(&lane->executor, execute, lane))
            return XS_FAIL(XISHU_ERROR_MEMORY, "cannot start the thread that runs streams");
        lane->state = RUNNING;
    }
    struct queued_command *queued = xs_alloc(1, sizeof *queued + command->args_bytes);
    if (!queued)
        return XISHU_ERROR_MEMORY;
    *queued = (struct queued_command){.stream = stream, .command = *command};
    queued->command.args = memcpy(queued->args, command->args, command->args_bytes);
    xs_get_float_mode(&queued->float_mode);

    *(lane->head ? &lane->last->next : &lane->head) = queued;
    lane->last = queued;
    lane->issued++;
    stream->last_ticket = latest_ticket(lane);
    pthread_cond_signal(&lane->command_added);
    return XISHU_OK;
}

/* Waits out a tiny command that another thread is running on the stream. */
static xishu_status claim(const struct xs_stream *stream, bool to_submit)
{
    for (;;) {
        XS_TRY(check_live(stream));
        const struct lane *lane = stream->lane;
        const bool full = pauses > 0 || lane->issued - lane->finished >= XS_MAX_QUEUED;
        if (!stream->running_inline && !(to_submit && full))
            return XISHU_OK;
        pthread_cond_wait(&progress, &mutex);
    }
}

static xishu_status submit(struct xs_stream *stream, const struct xs_command *command,
                           xs_accepted *accepted)
{
    lock();
    xishu_status status = claim(stream, true);
    const bool at_once = status == XISHU_OK && command->tiny && is_finished(stream->last_ticket);
    if (status == XISHU_OK && !at_once)
        status = append(stream, command);
    if (status == XISHU_OK && accepted)
        accepted(command->args, stream->last_ticket);
    if (at_once) {
        stream->running_inline = true;
        run_command(stream, command);
        stream->running_inline = false;
        pthread_cond_broadcast(&progress);
    }
    unlock();
    return status;
}

xishu_status xs_enqueue(struct xs_stream *stream, const struct xs_command *command)
{
    return stream ? submit(stream, command, NULL) : command->run(command->args);
}

xishu_status xs_enqueue_and_tell(struct xs_stream *stream, const struct xs_command *command,
                                 xs_accepted *accepted)
{
    if (stream)
        return submit(stream, command, accepted);
    lock();
    accepted(command->args, 0);
    unlock();
    return command->run(command->args);
}

/* On the stack of a caller that waits. The command's arguments are a pointer to it. */
struct awaited {
    xishu_status (*run)(const void *args);
    const void *args;
    uint64_t ticket;
    xishu_status status;
    char message[XS_MESSAGE_BYTES];
};

static void note_ticket(const void *args, uint64_t ticket)
{
    (*(struct awaited *const *)args)->ticket = ticket;
}

static xishu_status run_awaited(const void *args)
{
    struct awaited *awaited = *(struct awaited *const *)args;
    awaited->status = awaited->run(awaited->args);
    if (awaited->status != XISHU_OK)
        snprintf(awaited->message, sizeof awaited->message, "%s", xs_message());
    return XISHU_OK;
}

xishu_status xs_run_in_order(struct xs_stream *stream, xishu_status (*run)(const void *args),
                             const void *args, bool tiny)
{
    if (!stream)
        return run(args);
    struct awaited awaited = {.run = run, .args = args}, *const pointer = &awaited;
    const struct xs_command command = {"", run_awaited, &pointer, sizeof(struct awaited *),
                                       .tiny = tiny};
    XS_TRY(submit(stream, &command, note_ticket));
    XS_TRY(xs_stream_follow(NULL, awaited.ticket));
    return awaited.status == XISHU_OK ? XISHU_OK : XS_FAIL(awaited.status, "%s", awaited.message);
}

static xishu_status take_error(struct xs_stream *stream)
{
    const xishu_status status = stream->error;
    stream->error = XISHU_OK;
    return status == XISHU_OK ? XISHU_OK : XS_FAIL(status, "%s", stream->message);
}

static xishu_status await_stream(const struct xs_stream *stream)
{
    XS_TRY(claim(stream, false));
    await_ticket(stream->last_ticket);
    return claim(stream, false); /* Waiting let go of the lock. */
}

xishu_status xs_stream_synchronize(struct xs_stream *stream)
{
    if (!stream)
        return XISHU_OK;
    lock();
    xishu_status status = await_stream(stream);
    if (status == XISHU_OK)
        status = take_error(stream);
    unlock();
    return status;
}

xishu_status xs_synchronize_all(void)
{
    xishu_status status = XISHU_OK;
    lock();
    await_all();
    for (struct xs_stream *stream = streams; stream && status == XISHU_OK; stream = stream->next)
        status = take_error(stream);
    unlock();
    return status;
}

xishu_status xs_stream_create(struct xs_stream **out, bool overlaps)
{
    struct xs_stream *stream = *out = xs_alloc_zeroed(1, sizeof *stream);
    if (!stream)
        return XISHU_ERROR_MEMORY;
    lock();
    stream->lane = lanes;
    for (int i = 1; overlaps && i < LANES; i++)
        if (lanes[i].streams < stream->lane->streams)
            stream->lane = &lanes[i];
    stream->lane->streams++;
    stream->next = streams;
    streams = stream;
    unlock();
    return XISHU_OK;
}

xishu_status xs_stream_destroy(struct xs_stream *stream)
{
    lock();
    xishu_status status = claim(stream, false);
    if (status == XISHU_OK) {
        struct xs_stream **link = &streams;
        while (*link != stream)
            link = &(*link)->next;
        *link = stream->next;
        stream->lane->streams--;
        await_ticket(stream->last_ticket);
        status = take_error(stream);
        xs_free(stream);
    }
    unlock();
    return status;
}

xishu_status xs_stream_check(const struct xs_stream *stream)
{
    lock();
    const xishu_status status = stream ? check_live(stream) : XISHU_OK;
    unlock();
    return status;
}

/* It holds its lane up. That cannot deadlock, since the ticket was issued before it. */
static xishu_status await_other_lane(const void *ticket)
{
    return xs_stream_follow(NULL, *(const uint64_t *)ticket);
}

xishu_status xs_stream_follow(struct xs_stream *stream, uint64_t ticket)
{
    lock();
    const xishu_status status = stream ? check_live(stream) : XISHU_OK;
    const bool pending = stream && status == XISHU_OK && !is_finished(ticket);
    const bool elsewhere = pending && stream->lane != &lanes[ticket % LANES];
    if (!stream)
        await_ticket(ticket);
    else if (pending && !elsewhere && ticket > stream->last_ticket)
        stream->last_ticket = ticket;
    unlock();
    if (!elsewhere)
        return status;
    const struct xs_command wait = {"", await_other_lane, &ticket, .args_bytes = sizeof ticket};
    return submit(stream, &wait, NULL);
}

void xs_wait_for_queue(void)
{
    lock();
    await_all();
    unlock();
}

/* Leaves the lock held and the queue empty. */
static void pause_queue(void)
{
    lock();
    pauses++;
    await_all();
}

static void resume_queue(void)
{
    pauses--;
    pthread_cond_broadcast(&progress);
    unlock();
}

void xs_stop_executor(void)
{
    pause_queue();
    for (struct lane *lane = lanes; lane < lanes + LANES; lane++) {
        if (lane->state != RUNNING)
            continue;
        lane->state = STOPPING;
        pthread_cond_signal(&lane->command_added);
        unlock();
        pthread_join(lane->executor, NULL);
        lock();
        lane->state = STOPPED;
    }
    resume_queue();
}

/* The child has the forking thread alone, so nothing is waiting or running. */
static void restart_in_child(void)
{
    pthread_cond_init(&progress, NULL);
    for (struct xs_stream *stream = streams; stream; stream = stream->next)
        stream->running_inline = false;
    for (int i = 0; i < LANES; i++)
        lanes[i].state = STOPPED;
    pauses = 0;
    unlock();
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(pause_queue, resume_queue, restart_in_child);
}
