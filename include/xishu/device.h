/* Choosing what device 0 of the acl* functions is. Include xishu.h. */
#ifndef XISHU_DEVICE_H
#define XISHU_DEVICE_H

#include "xishu/core.h"

XISHU_BEGIN_DECLS

typedef struct xishu_device_info {
    char name[24]; /* What chooses it: "cpu", or such as "opencl:0". */
    char model[256], platform[256];
    int is_gpu, has_fp64, compute_units;
    int64_t memory_bytes;
} xishu_device_info;

/* Describes the CPU and then each OpenCL device, as far as `capacity` allows, and sets *count to
 * how many there are. A machine without OpenCL has one. */
XISHU_API xishu_status xishu_list_devices(xishu_device_info *devices, int capacity, int *count);

/* `name` is "cpu", "opencl:N", or "opencl" for the first GPU or else the first OpenCL device. It
 * replaces XISHU_DEVICE, for the whole process. Call it before making streams, while no block from
 * aclrtMalloc is live and no other thread is using Xishu. A failure changes nothing.
 *
 * On an OpenCL device the host cannot read what aclrtMalloc gives. The acl* operators take only
 * such memory. A xishu_* operator runs where its operands are, which must all be in one place. */
XISHU_API xishu_status xishu_set_device(const char *name);

/* Opens the chosen device, and describes it. */
XISHU_API xishu_status xishu_get_device(xishu_device_info *info);

XISHU_END_DECLS

#endif
