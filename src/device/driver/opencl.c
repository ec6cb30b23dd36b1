#include "device/driver/opencl.h"

#include <dlfcn.h>
#include <string.h>

struct xs_opencl xs_cl;

const char *xs_load_opencl(void)
{
#define ENTRY(result, name, ...) {"cl" #name, (void *)&xs_cl.name},
    static const struct {
        const char *name;
        void *pointer;
    } entries[] = {XS_CL_FUNCTIONS(ENTRY)};

    /* What is already in the process comes first: that is how Oclgrind steps in. */
    void *library = RTLD_DEFAULT;
    if (!dlsym(library, entries[0].name) && !(library = dlopen("libOpenCL.so.1", RTLD_NOW)))
        return "libOpenCL.so.1 is not installed";
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const void *address = dlsym(library, entries[i].name);
        if (!address)
            return "the OpenCL library is older than version 1.2";
        memcpy(entries[i].pointer, (const void *)&address, sizeof address);
    }
    return NULL;
}

xishu_status xs_cl_status(int32_t code, const char *function)
{
    if (code == CL_SUCCESS)
        return XISHU_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
        code == CL_INVALID_BUFFER_SIZE)
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory on the device: %s gave error %d",
                       function, (int)code);
    return XS_FAIL(XISHU_ERROR_IO, "the OpenCL driver failed: %s gave error %d", function,
                   (int)code);
}
