/* Device memory. OpenCL 1.2 has buffers but no addresses, so each buffer gets a range of the host's
 * that has no pages behind it. Pointers into it allow arithmetic, and fault if they are read. */
#ifndef XS_DEVICE_DRIVER_MEMORY_H
#define XS_DEVICE_DRIVER_MEMORY_H

#include "device/driver/queue.h"

/* These six are as core/backend.h describes them. */
void *xs_device_allocate(size_t bytes, bool small_pages);
void xs_device_release(const void *address);
xishu_status xs_device_copy(void *to, const void *from, size_t bytes);
xishu_status xs_device_fill(void *to, int byte, size_t bytes);
int64_t xs_device_room_at(const void *address);
xishu_status xs_device_memory_info(size_t *free_bytes, size_t *total_bytes);

/* Where a kernel's input lies, and its output. */
struct xs_place xs_input_at(const void *address);
struct xs_place xs_output_at(const void *address);

#endif
