#include "device/driver/devices.h"

#include <pthread.h>
#include <stdio.h>

#include "runtime/settings.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* For the contexts. */
static struct xs_opencl_device devices[MOST_DEVICES];
static int device_count;
static const char *why_none;
static bool lost;

/* An answer that the driver does not give stays zero. */
static void describe(cl_platform_id platform, struct xs_opencl_device *d)
{
    xishu_device_info *info = &d->info;
    char versions[2][sizeof d->driver / 2] = {""};
    uint64_t type = 0, fp64 = 0;
    uint32_t units = 1;
    xs_cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info->platform, info->platform, NULL);
    xs_cl.GetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof versions[0], versions[0], NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DRIVER_VERSION, sizeof versions[1], versions[1], NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DEVICE_NAME, sizeof info->model, info->model, NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof fp64, &fp64, NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    xs_cl.GetDeviceInfo(d->id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof info->memory_bytes,
                        &info->memory_bytes, NULL);
    snprintf(info->name, sizeof info->name, "opencl:%d", (int)(d - devices));
    snprintf(d->driver, sizeof d->driver, "%s\n%s", versions[0], versions[1]);
    info->compute_units = (int)units;
    info->is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    info->has_fp64 = fp64 != 0;
}

static void lose_driver(void)
{
    lost = true;
}

static void find_devices(void)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    uint32_t platform_count = 0;
    if ((why_none = xs_load_opencl()))
        return;
    pthread_atfork(NULL, NULL, lose_driver);
    why_none = "no OpenCL driver offers one (pocl-opencl-icd runs on any processor)";
    if (xs_cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return;
    for (int p = 0; p < xs_min(platform_count, MOST_PLATFORMS); p++) {
        const uint64_t kinds = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
        cl_device_id ids[MOST_DEVICES];
        uint32_t count = 0;
        if (xs_cl.GetDeviceIDs(platforms[p], kinds, MOST_DEVICES, ids, &count) != CL_SUCCESS)
            continue;
        for (uint32_t i = 0; i < count && device_count < MOST_DEVICES; i++) {
            devices[device_count].id = ids[i];
            describe(platforms[p], &devices[device_count++]);
        }
    }
}

static int preferred_device(void)
{
    for (int i = 0; i < device_count; i++)
        if (devices[i].info.is_gpu)
            return i;
    return 0;
}

xishu_status xs_open_device(const struct xs_opencl_device **out)
{
    pthread_once(&once, find_devices);
    const int choice = xs_device_choice(), index = choice < 0 ? preferred_device() : choice;
    if (lost)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "OpenCL was opened before a fork, so the child has none");
    if (device_count == 0)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED, "there is no OpenCL device: %s", why_none);
    if (index >= device_count)
        return XS_FAIL(XISHU_ERROR_UNSUPPORTED,
                       "there is no device opencl:%d; the last is opencl:%d", index,
                       device_count - 1);

    struct xs_opencl_device *d = &devices[index];
    int32_t code = CL_SUCCESS;
    pthread_mutex_lock(&mutex);
    if (!d->context)
        d->context = xs_cl.CreateContext(NULL, 1, &d->id, NULL, NULL, &code);
    pthread_mutex_unlock(&mutex);
    *out = d;
    return xs_cl_status(code, "clCreateContext");
}

bool xs_describe_device(int index, xishu_device_info *info)
{
    pthread_once(&once, find_devices);
    if (index < device_count)
        *info = devices[index].info;
    return index < device_count;
}

bool xs_driver_is_lost(void)
{
    return lost;
}
