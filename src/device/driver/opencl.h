/* The part of OpenCL 1.2 that Xishu calls. It is declared here and found at run time, so that
 * neither building nor running on the CPU needs OpenCL. */
#ifndef XS_DEVICE_DRIVER_OPENCL_H
#define XS_DEVICE_DRIVER_OPENCL_H

#include "runtime/compiler.h"
#include "runtime/error.h"

typedef struct cl_platform *cl_platform_id;
typedef struct cl_device *cl_device_id;
typedef struct cl_context *cl_context;
typedef struct cl_queue *cl_command_queue;
typedef struct cl_mem *cl_mem;
typedef struct cl_program *cl_program;
typedef struct cl_kernel *cl_kernel;

enum {
    CL_SUCCESS = 0,
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_BUFFER_SIZE = -61,

    CL_DEVICE_TYPE_CPU = 1 << 1,
    CL_DEVICE_TYPE_GPU = 1 << 2,
    CL_DEVICE_TYPE_ACCELERATOR = 1 << 3,
    CL_MEM_READ_WRITE = 1,

    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,
};

/* What ends a query, and an enqueued command. */
#define XS_CL_ANSWER uint32_t, size_t, void *, size_t *
#define XS_CL_EVENTS uint32_t, const void *, void *

#define XS_CL_FUNCTIONS(F)                                                                         \
    F(int32_t, GetPlatformIDs, uint32_t, cl_platform_id *, uint32_t *)                             \
    F(int32_t, GetPlatformInfo, cl_platform_id, XS_CL_ANSWER)                                      \
    F(int32_t, GetDeviceIDs, cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *)       \
    F(int32_t, GetDeviceInfo, cl_device_id, XS_CL_ANSWER)                                          \
    F(cl_context, CreateContext, const intptr_t *, uint32_t, const cl_device_id *, void *, void *, \
      int32_t *)                                                                                   \
    F(cl_command_queue, CreateCommandQueue, cl_context, cl_device_id, uint64_t, int32_t *)         \
    F(int32_t, ReleaseCommandQueue, cl_command_queue)                                              \
    F(int32_t, Flush, cl_command_queue)                                                            \
    F(int32_t, Finish, cl_command_queue)                                                           \
    F(cl_mem, CreateBuffer, cl_context, uint64_t, size_t, void *, int32_t *)                       \
    F(int32_t, ReleaseMemObject, cl_mem)                                                           \
    F(int32_t, EnqueueReadBuffer, cl_command_queue, cl_mem, uint32_t, size_t, size_t, void *,      \
      XS_CL_EVENTS)                                                                                \
    F(int32_t, EnqueueWriteBuffer, cl_command_queue, cl_mem, uint32_t, size_t, size_t,             \
      const void *, XS_CL_EVENTS)                                                                  \
    F(int32_t, EnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t,        \
      XS_CL_EVENTS)                                                                                \
    F(int32_t, EnqueueFillBuffer, cl_command_queue, cl_mem, const void *, size_t, size_t, size_t,  \
      XS_CL_EVENTS)                                                                                \
    F(cl_program, CreateProgramWithSource, cl_context, uint32_t, const char *const *,              \
      const size_t *, int32_t *)                                                                   \
    F(cl_program, CreateProgramWithBinary, cl_context, uint32_t, const cl_device_id *,             \
      const size_t *, const void *const *, int32_t *, int32_t *)                                   \
    F(int32_t, BuildProgram, cl_program, uint32_t, const cl_device_id *, const char *, void *,     \
      void *)                                                                                      \
    F(int32_t, GetProgramInfo, cl_program, XS_CL_ANSWER)                                           \
    F(int32_t, GetProgramBuildInfo, cl_program, cl_device_id, XS_CL_ANSWER)                        \
    F(int32_t, ReleaseProgram, cl_program)                                                         \
    F(cl_kernel, CreateKernel, cl_program, const char *, int32_t *)                                \
    F(int32_t, SetKernelArg, cl_kernel, uint32_t, size_t, const void *)                            \
    F(int32_t, EnqueueNDRangeKernel, cl_command_queue, cl_kernel, uint32_t, const size_t *,        \
      const size_t *, const size_t *, XS_CL_EVENTS)

#define XS_CL_POINTER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(*-parentheses) */
extern struct xs_opencl {
    XS_CL_FUNCTIONS(XS_CL_POINTER)
} xs_cl;

/* Fills xs_cl. Returns NULL, or why it could not. Called once. */
const char *xs_load_opencl(void);

/* OpenCL's `code` from `function` as a status, with its message. */
xishu_status xs_cl_status(int32_t code, const char *function);
#define XS_CL(name, ...) xs_cl_status(xs_cl.name(__VA_ARGS__), "cl" #name)

#endif
