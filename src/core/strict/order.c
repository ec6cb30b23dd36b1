/* Vector clocks. Each use of memory has a rising number, and a timeline knows, for each stream, the
 * number up to which it follows that stream. What the host follows is simply forgotten. */
#include "core/strict/order.h"

#include <pthread.h>

#include "core/strict.h"
#include "core/strict/intervals.h"
#include "runtime/memory.h"

struct use {
    struct xs_interval span;
    xishu_stack view;
    bool writes;
    const char *function, *name;
    struct timeline *stream;
    uint64_t number;
    struct use *older, *newer; /* On that stream. */
};

struct timeline {
    struct xs_interval handle;
    struct use *oldest, *newest;
    struct mark {
        const void *stream;
        uint64_t number;
    } * marks;
    int mark_count;
    uint64_t resets; /* Before it was made. */
};

/* The mutex guards everything here. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xs_interval *pending, *timelines;
static uint64_t last_number, resets;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static xishu_status unlocked(xishu_status status)
{
    unlock();
    return status;
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* ---- Timelines ---- */

static const void *handle_of(const struct timeline *t)
{
    return (const void *)t->handle.lo;
}

static struct timeline *find(const void *handle)
{
    return xs_interval_at(timelines, handle);
}

static struct timeline *find_or_open(const void *handle)
{
    struct timeline *t = find(handle);
    if (!t && (t = xs_alloc(1, sizeof *t))) {
        *t = (struct timeline){{.lo = (uintptr_t)handle, .hi = (uintptr_t)handle + 1},
                               .resets = resets};
        xs_add_interval(&timelines, &t->handle);
    }
    return t;
}

static uint64_t followed_up_to(const struct timeline *t, const void *stream)
{
    for (int i = 0; t && i < t->mark_count; i++)
        if (t->marks[i].stream == stream)
            return t->marks[i].number;
    return 0;
}

static bool covers_pending_work(struct mark mark)
{
    const struct timeline *stream = find(mark.stream);
    return stream && stream->oldest && stream->oldest->number <= mark.number;
}

/* Other marks are left out, so a clock is no longer than the busy streams. */
static void add_mark(struct timeline *t, struct mark mark)
{
    if (!covers_pending_work(mark))
        return;
    int at = 0;
    while (at < t->mark_count && t->marks[at].stream != mark.stream)
        at++;
    if (at == t->mark_count)
        t->marks[t->mark_count++] = mark;
    else if (t->marks[at].number < mark.number)
        t->marks[at] = mark;
}

static xishu_status follow(struct timeline *follower, const struct timeline *leader)
{
    struct timeline merged = {
        .marks = xs_alloc(follower->mark_count + leader->mark_count + 1, sizeof(struct mark))};
    if (!merged.marks)
        return XISHU_ERROR_MEMORY;
    for (int i = 0; i < follower->mark_count; i++)
        add_mark(&merged, follower->marks[i]);
    for (int i = 0; i < leader->mark_count; i++)
        add_mark(&merged, leader->marks[i]);
    add_mark(&merged, (struct mark){handle_of(leader), last_number});
    xs_free(follower->marks);
    follower->marks = merged.marks;
    follower->mark_count = merged.mark_count;
    return XISHU_OK;
}

static void unlink_use(const struct use *use)
{
    *(use->older ? &use->older->newer : &use->stream->oldest) = use->newer;
    *(use->newer ? &use->newer->older : &use->stream->newest) = use->older;
}

static void forget_up_to(const struct timeline *stream, uint64_t number)
{
    for (struct use *use = stream ? stream->oldest : NULL, *next; use && use->number <= number;
         use = next) {
        next = use->newer;
        unlink_use(use);
        xs_remove_interval(&pending, &use->span);
        xs_free(use);
    }
}

xishu_status xs_note_follows(const void *follower, const void *leader)
{
    lock();
    const struct timeline *ahead = find(leader);
    if (!ahead)
        return unlocked(XISHU_OK);
    if (follower) {
        struct timeline *behind = find_or_open(follower);
        return unlocked(behind ? follow(behind, ahead) : XISHU_ERROR_MEMORY);
    }
    forget_up_to(ahead, last_number);
    for (int i = 0; i < ahead->mark_count; i++)
        forget_up_to(find(ahead->marks[i].stream), ahead->marks[i].number);
    return unlocked(XISHU_OK);
}

void xs_note_host_follows_all(void)
{
    lock();
    while (pending)
        forget_up_to(((struct use *)pending)->stream, last_number);
    unlock();
}

bool xs_follows_pending_work(const void *event)
{
    lock();
    const struct timeline *t = find(event);
    bool follows = false;
    for (int i = 0; t && i < t->mark_count; i++)
        follows |= covers_pending_work(t->marks[i]);
    unlock();
    return follows;
}

xishu_status xs_open_timeline(const struct xs_stream *stream)
{
    lock();
    return unlocked(find_or_open(stream) ? XISHU_OK : XISHU_ERROR_MEMORY);
}

void xs_close_timeline(const void *stream_or_event)
{
    lock();
    struct timeline *t = find(stream_or_event);
    if (t) {
        forget_up_to(t, last_number);
        xs_remove_interval(&timelines, &t->handle);
        xs_free(t->marks);
        xs_free(t);
    }
    unlock();
}

void xs_end_streams(void)
{
    lock();
    resets++;
    unlock();
}

/* ---- Uses of memory ---- */

static struct use use_of(const struct xs_operand_use *operand, struct timeline *stream)
{
    const struct xs_span span = operand->span;
    const xishu_stack view = operand->first
                                 ? (xishu_stack){*operand->first, operand->members, operand->stride}
                                 : xishu_single(xishu_row_major((void *)span.lo, ACL_UINT8, 1,
                                                                (int64_t)(span.hi - span.lo)));
    return (struct use){{.lo = span.lo, .hi = span.hi},
                        view,
                        operand->access == XS_WRITES,
                        .name = span.name,
                        .stream = stream};
}

static struct use *find_pending(xs_interval_test *wanted, const struct use *use)
{
    return xs_find_interval(pending, use->span.lo, use->span.hi, wanted, use);
}

static bool races(const void *node, const void *context)
{
    const struct use *earlier = node, *use = context;
    return (earlier->writes || use->writes) && earlier->stream != use->stream &&
           earlier->number > followed_up_to(use->stream, handle_of(earlier->stream)) &&
           xs_check_stacks_apart(&earlier->view, "", &use->view, "") != XISHU_OK;
}

static xishu_status refuse(const struct use *use, const char *verb, const struct use *earlier)
{
    return XS_STRICT_FAIL(
        XISHU_ERROR_VALUE, "%s is %s here, but %s %s it as %s on stream %p, and %s", use->name,
        verb, earlier->function, earlier->writes ? "writes" : "reads", earlier->name,
        handle_of(earlier->stream),
        use->stream ? "no event lies between the two streams; call aclrtRecordEvent and "
                      "aclrtStreamWaitEvent first"
                    : "that stream was not synchronized; call aclrtSynchronizeStream first");
}

static xishu_status check(const struct xs_stream *stream, const struct xs_operands *operands)
{
    struct timeline *t = stream ? find_or_open(stream) : NULL;
    if (stream && !t)
        return XISHU_ERROR_MEMORY;
    if (t && t->resets != resets)
        return XS_STRICT_FAIL(XISHU_ERROR_VALUE,
                              "stream %p ended with aclrtResetDevice or aclFinalize",
                              (const void *)stream);
    for (int i = 0; i < operands->count; i++) {
        const struct use use = use_of(&operands->uses[i], t), *earlier = find_pending(races, &use);
        if (earlier)
            return refuse(&use, use.writes ? "written" : "read", earlier);
    }
    return XISHU_OK;
}

static bool is_repeated(const void *node, const void *context)
{
    const struct use *earlier = node, *use = context;
    const xishu_dense *a = &earlier->view.first, *b = &use->view.first;
    return earlier->stream == use->stream && earlier->writes == use->writes && a->data == b->data &&
           a->type == b->type && a->rows == b->rows && a->cols == b->cols &&
           a->row_stride == b->row_stride && a->col_stride == b->col_stride &&
           earlier->view.count == use->view.count && earlier->view.stride == use->view.stride;
}

/* A repeated use replaces the earlier one, so a loop that never synchronizes takes no more memory.
 */
static xishu_status note(const char *function, struct use draft)
{
    struct use *use = find_pending(is_repeated, &draft);
    if (use)
        unlink_use(use);
    else if ((use = xs_alloc_copy(&draft, 1, sizeof draft)))
        xs_add_interval(&pending, &use->span);
    else
        return XISHU_ERROR_MEMORY;
    use->function = function;
    use->name = draft.name;
    use->number = ++last_number;
    use->newer = NULL;
    use->older = use->stream->newest;
    *(use->older ? &use->older->newer : &use->stream->oldest) = use;
    use->stream->newest = use;
    return XISHU_OK;
}

xishu_status xs_check_order_of(const struct xs_stream *stream, const struct xs_operands *operands)
{
    XS_TRY(xs_stream_check(stream));
    lock();
    return unlocked(check(stream, operands));
}

xishu_status xs_admit(const char *function, const struct xs_stream *stream,
                      const struct xs_operands *operands)
{
    XS_TRY(xs_stream_check(stream));
    lock();
    xishu_status status = check(stream, operands);
    for (int i = 0; stream && status == XISHU_OK && i < operands->count; i++)
        status = note(function, use_of(&operands->uses[i], find(stream)));
    return unlocked(status);
}

xishu_status xs_check_unused(struct xs_span block)
{
    const struct use use = use_of(&(struct xs_operand_use){.span = block}, NULL);
    lock();
    const struct use *earlier = find_pending(NULL, &use);
    return unlocked(earlier ? refuse(&use, "freed", earlier) : XISHU_OK);
}
