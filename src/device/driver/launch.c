#include "device/driver/launch.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "device/driver/cache.h"
#include "runtime/memory.h"

enum { MOST_KERNELS = 1024 };

/* Entries are only added, so the first `built_count` can be read without the lock. */
static struct built {
    const struct xs_opencl_device *device;
    const struct xs_kernel_source *source;
    aclDataType type;
    int variant;
    cl_kernel kernel;
} built[MOST_KERNELS];
static _Atomic int built_count;

static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t launching = PTHREAD_MUTEX_INITIALIZER; /* Arguments live in the kernel. */

/* NULL unless the cache has it, and the driver accepts it. */
static cl_program load_program(const struct xs_opencl_device *d, const char *key,
                               const char *options)
{
    size_t bytes;
    const void *binary = xs_cached_program(key, &bytes);
    cl_program program =
        binary ? xs_cl.CreateProgramWithBinary(d->context, 1, &d->id, &bytes, &binary, NULL, NULL)
               : NULL;
    xs_free(binary);
    if (!program || xs_cl.BuildProgram(program, 1, &d->id, options, NULL, NULL) == CL_SUCCESS)
        return program;
    xs_cl.ReleaseProgram(program);
    return NULL;
}

static void save_program(cl_program program, const char *key)
{
    size_t bytes = 0;
    xs_cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    void *binary = bytes ? xs_alloc(1, bytes) : NULL;
    if (binary && xs_cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary,
                                       NULL) == CL_SUCCESS)
        xs_cache_program(key, binary, bytes);
    xs_free(binary);
}

static xishu_status report_log(const struct built *b, cl_program program)
{
    size_t bytes = 0;
    xs_cl.GetProgramBuildInfo(program, b->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = xs_alloc_zeroed(1, bytes + 1);
    if (log)
        xs_cl.GetProgramBuildInfo(program, b->device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    xs_set_message("%s cannot build the kernel %s: %s", b->device->info.model, b->source->name,
                   log ? log : "");
    xs_free(log);
    return XISHU_ERROR_IO;
}

static xishu_status compile(const struct built *b, const char *key, const char *options,
                            cl_program *program)
{
    int32_t code;
    *program = xs_cl.CreateProgramWithSource(b->device->context, 1, &b->source->text, NULL, &code);
    XS_TRY(xs_cl_status(code, "clCreateProgramWithSource"));
    if (xs_cl.BuildProgram(*program, 1, &b->device->id, options, NULL, NULL) != CL_SUCCESS)
        return report_log(b, *program);
    save_program(*program, key);
    return XISHU_OK;
}

static xishu_status build(struct built *b)
{
    const struct xs_opencl_device *d = b->device;
    char options[64];
    /* Some drivers print their warnings. */
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w -DTYPE=%d -DVARIANT=%d", (int)b->type,
             b->variant);
    const size_t room = sizeof *d + sizeof options + strlen(b->source->text);
    char *key = xs_alloc(1, room);
    if (!key)
        return XISHU_ERROR_MEMORY;
    snprintf(key, room, "%s\n%s\n%s\n%s", d->info.model, d->driver, options, b->source->text);

    cl_program program = load_program(d, key, options);
    xishu_status status = program ? XISHU_OK : compile(b, key, options, &program);
    if (status == XISHU_OK) {
        int32_t code;
        b->kernel = xs_cl.CreateKernel(program, b->source->name, &code);
        status = xs_cl_status(code, "clCreateKernel");
    }
    if (program)
        xs_cl.ReleaseProgram(program);
    xs_free(key);
    return status;
}

static bool find(struct built *wanted)
{
    for (const struct built *b = built, *end = built + built_count; b < end; b++)
        if (b->source == wanted->source && b->type == wanted->type &&
            b->variant == wanted->variant && b->device == wanted->device)
            wanted->kernel = b->kernel;
    return wanted->kernel != NULL;
}

static xishu_status add(struct built *wanted)
{
    if (find(wanted))
        return XISHU_OK;
    if (built_count == MOST_KERNELS)
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory: %d kernels are built", MOST_KERNELS);
    XS_TRY(build(wanted));
    built[built_count] = *wanted;
    built_count++;
    return XISHU_OK;
}

xishu_status xs_get_kernel(const struct xs_queue *queue, const struct xs_kernel_source *source,
                           aclDataType type, int variant, cl_kernel *out)
{
    struct built wanted = {queue->device, source, type, variant, NULL};
    xishu_status status = XISHU_OK;
    if (!find(&wanted)) {
        pthread_mutex_lock(&building);
        status = add(&wanted);
        pthread_mutex_unlock(&building);
    }
    *out = wanted.kernel;
    return status;
}

static xishu_status start(const struct xs_queue *queue, const struct xs_launch *l)
{
    const size_t local[] = {(size_t)l->items, 1};
    const size_t global[] = {(size_t)(l->groups[0] * l->items), (size_t)l->groups[1]};
    uint32_t next = 0;
    for (const struct xs_place *a = l->arrays; a < l->arrays + l->array_count; a++) {
        XS_TRY(XS_CL(SetKernelArg, l->kernel, next++, sizeof(cl_mem), (const void *)&a->memory));
        XS_TRY(XS_CL(SetKernelArg, l->kernel, next++, sizeof a->offset, &a->offset));
    }
    XS_TRY(XS_CL(SetKernelArg, l->kernel, next, l->argument_bytes, l->arguments));
    return XS_CL(EnqueueNDRangeKernel, queue->commands, l->kernel, 2, NULL, global, local, 0, NULL,
                 NULL);
}

xishu_status xs_launch(const struct xs_queue *queue, const struct xs_launch *launch)
{
    if (launch->groups[0] == 0 || launch->groups[1] == 0)
        return XISHU_OK;
    pthread_mutex_lock(&launching);
    const xishu_status status = start(queue, launch);
    pthread_mutex_unlock(&launching);
    return status;
}
