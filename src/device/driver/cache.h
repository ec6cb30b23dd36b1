/* Built programs on disk. A file is used only if it holds the very key, and is whole. */
#ifndef XS_DEVICE_DRIVER_CACHE_H
#define XS_DEVICE_DRIVER_CACHE_H

#include <stddef.h>

/* A block from xs_alloc, or NULL. */
void *xs_cached_program(const char *key, size_t *bytes);

/* A cache that cannot be written is no error. */
void xs_cache_program(const char *key, const void *binary, size_t bytes);

#endif
