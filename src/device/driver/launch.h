/* Building and starting kernels. */
#ifndef XS_DEVICE_DRIVER_LAUNCH_H
#define XS_DEVICE_DRIVER_LAUNCH_H

#include "device/driver/memory.h"

/* The build makes xs_<name>_source of each <name>.cl, which holds one kernel of that name. */
struct xs_kernel_source {
    const char *name, *text;
};

/* Builds the kernel, with TYPE and VARIANT defined, the first time that it is asked for. An
 * operator gets all its kernels before it starts one, so that a failure writes nothing. */
xishu_status xs_get_kernel(const struct xs_queue *queue, const struct xs_kernel_source *source,
                           aclDataType type, int variant, cl_kernel *out);

enum { XS_MOST_ARRAYS = 8 };

/* A kernel's parameters are an ARRAY for each place, and then one struct. */
struct xs_launch {
    cl_kernel kernel;
    int items;         /* In a work-group. */
    int64_t groups[2]; /* With none, nothing is started. */
    const void *arguments;
    size_t argument_bytes;
    int array_count;
    struct xs_place arrays[XS_MOST_ARRAYS];
};

/* The last four fields, from the struct and the places. */
#define XS_PASSING(arguments, ...)                                                                 \
    &(arguments), sizeof(arguments), (int)COUNT_OF(((struct xs_place[]){__VA_ARGS__})),            \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

xishu_status xs_launch(const struct xs_queue *queue, const struct xs_launch *launch);

#endif
