/* Each thread's command queue. A stream's executor is a thread, so streams overlap on the device.
 */
#ifndef XS_DEVICE_DRIVER_QUEUE_H
#define XS_DEVICE_DRIVER_QUEUE_H

#include "device/driver/devices.h"

/* A place in device memory. No memory stands for an empty array. */
struct xs_place {
    cl_mem memory;
    int64_t offset;
};

static inline struct xs_place xs_place_after(struct xs_place place, int64_t bytes)
{
    return (struct xs_place){place.memory, place.offset + bytes};
}

struct xs_queue {
    const struct xs_opencl_device *device;
    cl_command_queue commands;
    cl_mem scratch;
    int64_t scratch_bytes;
};

xishu_status xs_open_queue(struct xs_queue **out);

/* Memory that is this queue's until it next asks. It is aligned for any vector. */
xishu_status xs_queue_scratch(struct xs_queue *queue, int64_t bytes, struct xs_place *out);

/* These two wait for the queue's earlier work. */
xishu_status xs_upload(struct xs_queue *queue, struct xs_place to, const void *from, int64_t bytes);
xishu_status xs_download(struct xs_queue *queue, void *to, struct xs_place from, int64_t bytes);

xishu_status xs_fill(struct xs_queue *queue, struct xs_place to, int byte, int64_t bytes);

/* Whatever has enqueued work ends with this. It waits, unless a stream will do so later. */
xishu_status xs_end_work(xishu_status status);

/* Waits for this thread's work, if it has any. */
xishu_status xs_finish_queue(void);

#endif
