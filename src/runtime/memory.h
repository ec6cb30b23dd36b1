/* The library's one allocator. */
#ifndef XS_RUNTIME_MEMORY_H
#define XS_RUNTIME_MEMORY_H

#include "runtime/compiler.h"

enum { XS_ALIGNMENT = 128 };

/* count * size bytes, aligned to XS_ALIGNMENT, on huge pages if large. A count of 0 is fine.
 * On failure or overflow: NULL, with the message set for XISHU_ERROR_MEMORY. */
void *xs_alloc(int64_t count, size_t size);
void *xs_alloc_zeroed(int64_t count, size_t size);
void *xs_alloc_copy(const void *from, int64_t count, size_t size);
void *xs_alloc_small_pages(int64_t count, size_t size);

/* Moves the first `used` items of *block to a block of `count`. On failure *block is kept. */
bool xs_grow(void **block, int64_t used, int64_t count, size_t size);

/* Gives back all but the first `bytes` of a block, and returns the rest, which may have moved. On
 * failure it frees the block. */
void *xs_shrink(void *block, int64_t bytes);

void xs_free(const void *block);

/* For tests: the allocation that follows `successes` more fails. Negative turns this off. */
void xs_fail_allocation_after(int64_t successes);
int64_t xs_allocations_made(void);
int64_t xs_allocations_live(void);

#endif
