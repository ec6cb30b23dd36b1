#include "device/driver/queue.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/stream.h"

enum { MOST_QUEUES = 1024, MOST_KEPT_SCRATCH = 64 << 20, LEAST_SCRATCH = 64 };

/* A thread that ends leaves its queue to the next. It cannot release it, since by then the driver's
 * own thread-local objects are gone. */
static struct seat {
    struct xs_queue queue;
    atomic_bool taken;
} seats[MOST_QUEUES];

static _Thread_local struct xs_queue *own;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t leaver; /* Only its destructor matters. */

/* The driver keeps a buffer until the commands that use it are done. */
static void drop_scratch(struct xs_queue *queue)
{
    if (queue->scratch)
        xs_cl.ReleaseMemObject(queue->scratch);
    queue->scratch = NULL;
    queue->scratch_bytes = 0;
}

static void leave_seat(void *seat)
{
    own = NULL;
    ((struct seat *)seat)->taken = false;
}

static void make_leaver(void)
{
    pthread_key_create(&leaver, leave_seat);
}

static xishu_status take_seat(void)
{
    pthread_once(&once, make_leaver);
    for (struct seat *seat = seats; seat < seats + MOST_QUEUES; seat++)
        if (!atomic_exchange(&seat->taken, true)) {
            pthread_setspecific(leaver, seat);
            own = &seat->queue;
            return XISHU_OK;
        }
    return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory: %d live threads have used the device",
                   MOST_QUEUES);
}

xishu_status xs_open_queue(struct xs_queue **out)
{
    const struct xs_opencl_device *device;
    XS_TRY(xs_open_device(&device));
    if (!own)
        XS_TRY(take_seat());
    *out = own;
    if (own->device == device)
        return XISHU_OK;

    int32_t code;
    drop_scratch(own);
    if (own->commands)
        xs_cl.ReleaseCommandQueue(own->commands);
    own->commands = xs_cl.CreateCommandQueue(device->context, device->id, 0, &code);
    own->device = own->commands ? device : NULL;
    return xs_cl_status(code, "clCreateCommandQueue");
}

xishu_status xs_queue_scratch(struct xs_queue *queue, int64_t bytes, struct xs_place *out)
{
    if (bytes > queue->scratch_bytes) {
        int32_t code;
        drop_scratch(queue);
        bytes = xs_max(bytes, LEAST_SCRATCH);
        queue->scratch = xs_cl.CreateBuffer(queue->device->context, CL_MEM_READ_WRITE,
                                            (size_t)bytes, NULL, &code);
        XS_TRY(xs_cl_status(code, "clCreateBuffer"));
        queue->scratch_bytes = bytes;
    }
    *out = (struct xs_place){queue->scratch, 0};
    return XISHU_OK;
}

xishu_status xs_upload(struct xs_queue *queue, struct xs_place to, const void *from, int64_t bytes)
{
    return bytes ? XS_CL(EnqueueWriteBuffer, queue->commands, to.memory, true, (size_t)to.offset,
                         (size_t)bytes, from, 0, NULL, NULL)
                 : XISHU_OK;
}

xishu_status xs_download(struct xs_queue *queue, void *to, struct xs_place from, int64_t bytes)
{
    return bytes ? XS_CL(EnqueueReadBuffer, queue->commands, from.memory, true, (size_t)from.offset,
                         (size_t)bytes, to, 0, NULL, NULL)
                 : XISHU_OK;
}

xishu_status xs_fill(struct xs_queue *queue, struct xs_place to, int byte, int64_t bytes)
{
    const uint8_t pattern = (uint8_t)byte;
    return bytes ? XS_CL(EnqueueFillBuffer, queue->commands, to.memory, &pattern, 1,
                         (size_t)to.offset, (size_t)bytes, 0, NULL, NULL)
                 : XISHU_OK;
}

static bool has_queue(void)
{
    return own && own->commands && !xs_driver_is_lost();
}

xishu_status xs_finish_queue(void)
{
    if (!has_queue())
        return XISHU_OK;
    if (own->scratch_bytes > MOST_KEPT_SCRATCH)
        drop_scratch(own);
    return XS_CL(Finish, own->commands);
}

xishu_status xs_end_work(xishu_status status)
{
    if (!has_queue())
        return status;
    const xishu_status ended =
        xs_defer(xs_finish_queue) ? XS_CL(Flush, own->commands) : xs_finish_queue();
    return ended != XISHU_OK ? ended : status;
}
