/* The machine's OpenCL devices, and the one that is chosen. */
#ifndef XS_DEVICE_DRIVER_DEVICES_H
#define XS_DEVICE_DRIVER_DEVICES_H

#include "device/driver/opencl.h"
#include "xishu/device.h"

/* Devices and their contexts last as long as the process. */
struct xs_opencl_device {
    xishu_device_info info;
    char driver[512]; /* The versions of the platform and the driver. */
    cl_device_id id;
    cl_context context;
};

/* The chosen device, with its context. */
xishu_status xs_open_device(const struct xs_opencl_device **out);

/* False past the last. */
bool xs_describe_device(int index, xishu_device_info *info);

/* A driver's threads and handles do not survive a fork, so a child must not even release them. */
bool xs_driver_is_lost(void);

#endif
