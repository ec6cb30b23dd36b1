/* Devices, contexts, streams, events and memory. There is one device, number 0. */
#ifndef XISHU_ACL_ACL_RT_H
#define XISHU_ACL_ACL_RT_H

#include "acl/acl_base.h"

XISHU_BEGIN_DECLS

typedef enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST = 0,
    ACL_MEMCPY_HOST_TO_DEVICE = 1,
    ACL_MEMCPY_DEVICE_TO_HOST = 2,
    ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
    ACL_MEMCPY_DEFAULT = 4
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST = 0,
    ACL_MEM_MALLOC_HUGE_ONLY = 1,
    ACL_MEM_MALLOC_NORMAL_ONLY = 2
} aclrtMemMallocPolicy;

typedef enum aclrtMemAttr { ACL_DDR_MEM = 0, ACL_HBM_MEM = 1 } aclrtMemAttr;

typedef enum aclrtEventRecordedStatus {
    ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
    ACL_EVENT_RECORDED_STATUS_COMPLETE = 1
} aclrtEventRecordedStatus;

/* ---- Device and context. Contexts own nothing: streams and memory outlive them. ---- */

XISHU_API aclError aclrtSetDevice(int32_t deviceId);
XISHU_API aclError aclrtResetDevice(int32_t deviceId);
XISHU_API aclError aclrtGetDevice(int32_t *deviceId);
XISHU_API aclError aclrtGetDeviceCount(uint32_t *count);
XISHU_API const char *aclrtGetSocName(void);

/* Waits for every stream, and reports one error that a stream holds, if any does. */
XISHU_API aclError aclrtSynchronizeDevice(void);

/* The new context becomes this thread's current one. */
XISHU_API aclError aclrtCreateContext(aclrtContext *context, int32_t deviceId);
XISHU_API aclError aclrtDestroyContext(aclrtContext context);
XISHU_API aclError aclrtSetCurrentContext(aclrtContext context);
XISHU_API aclError aclrtGetCurrentContext(aclrtContext *context);

/* ---- Streams. Work runs in order, off the calling thread. Wherever a stream is taken, NULL
 * means none: the work is done when the call returns. ---- */

XISHU_API aclError aclrtCreateStream(aclrtStream *stream);

/* `priority` and `flags` have no effect. */
XISHU_API aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority,
                                               uint32_t flags);

/* Synchronizes first. The stream is destroyed even when that reports an error. */
XISHU_API aclError aclrtDestroyStream(aclrtStream stream);

/* Waits for the stream's work. Returns, once, the first error that the work met. */
XISHU_API aclError aclrtSynchronizeStream(aclrtStream stream);

/* Later work on `stream` waits for the event's latest recording, if it has one. */
XISHU_API aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);

/* ---- Events ---- */

XISHU_API aclError aclrtCreateEvent(aclrtEvent *event);

/* `flag` has no effect: every event can both synchronize and time. */
XISHU_API aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag);
XISHU_API aclError aclrtDestroyEvent(aclrtEvent event);
XISHU_API aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);

/* Forgets the recording. Waits that were already asked for still hold. */
XISHU_API aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
XISHU_API aclError aclrtSynchronizeEvent(aclrtEvent event);

/* An event with no recording is NOT_READY. */
XISHU_API aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status);

/* Both events must be complete. */
XISHU_API aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent);

/* ---- Memory. The host cannot touch device memory under XISHU_STRICT=1 or OpenCL. ---- */

/* Aligned to 128 bytes. Large blocks ask for huge pages unless NORMAL_ONLY. The size may be 0. */
XISHU_API aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy);
XISHU_API aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy);
XISHU_API aclError aclrtMallocHost(void **hostPtr, size_t size);

/* Both wait for queued work and accept NULL. A pointer that is not a live block of the matching
 * allocator is an error. */
XISHU_API aclError aclrtFree(void *devPtr);
XISHU_API aclError aclrtFreeHost(void *hostPtr);

XISHU_API aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *freeBytes, size_t *totalBytes);

/* `count` bytes must fit in `destMax`. The blocking forms first wait for all queued work. */
XISHU_API aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count,
                               aclrtMemcpyKind kind);
XISHU_API aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count,
                                    aclrtMemcpyKind kind, aclrtStream stream);
XISHU_API aclError aclrtMemset(void *dst, size_t destMax, int32_t value, size_t count);
XISHU_API aclError aclrtMemsetAsync(void *dst, size_t destMax, int32_t value, size_t count,
                                    aclrtStream stream);

XISHU_END_DECLS

#endif
