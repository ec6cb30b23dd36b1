/* An OpenCL device as a back end. */
#include "device/common/operands.h"
#include "device/operators.h"

static xishu_status open_chosen(void)
{
    const struct xs_opencl_device *device;
    return xs_open_device(&device);
}

static const char *name(void)
{
    const struct xs_opencl_device *device;
    return xs_open_device(&device) == XISHU_OK ? device->info.model : "no device";
}

static xishu_status describe_chosen(xishu_device_info *info)
{
    const struct xs_opencl_device *device;
    XS_TRY(xs_open_device(&device));
    *info = device->info;
    return XISHU_OK;
}

static const char *lacks(const struct xs_job *job)
{
    static const char *(*const of[XS_OPERATORS])(const struct xs_job *) = {
        [XS_SPMM] = xs_device_lacks_spmm,     [XS_SPMV] = xs_device_lacks_spmm,
        [XS_SDDMM] = xs_device_lacks_sddmm,   [XS_ADDMM] = xs_device_lacks_addmm,
        [XS_VECTOR] = xs_device_lacks_vector, [XS_TABLE] = xs_device_lacks_table,
    };
    return of[job->op](job);
}

/* Nothing is tiny here: on the caller's thread it would wait for the device, or for its compiler.
 */
static xishu_status enqueue(struct xs_stream *stream, const struct xs_command *command)
{
    struct xs_command queued = *command;
    queued.tiny = false;
    return xs_enqueue(stream, &queued);
}

static const struct xs_accelerator accelerator = {
    .open = open_chosen,
    .name = name,
    .describe = xs_describe_device,
    .describe_chosen = describe_chosen,
    .memory_info = xs_device_memory_info,
    .room_at = xs_device_room_at,
    .clear = xs_device_clear,
    .lacks = lacks,
};

const struct xs_backend xs_opencl_backend = {
    .accelerator = &accelerator,
    .allocate = xs_device_allocate,
    .release = xs_device_release,
    .copy = xs_device_copy,
    .fill = xs_device_fill,
    .enqueue = enqueue,
    .synchronize = xs_stream_synchronize,
    .check_indices = xs_device_check_indices,
    .operators = {[XS_SPMM] = &xs_device_spmm,
                  [XS_SPMV] = &xs_device_spmv,
                  [XS_SDDMM] = &xs_device_sddmm,
                  [XS_ADDMM] = &xs_device_addmm,
                  [XS_VECTOR] = &xs_device_vector,
                  [XS_TABLE] = &xs_device_table},
};
