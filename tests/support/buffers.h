/* The one source of memory for operands: whatever an acl* operator reads or writes comes from here,
 * unless the test is about aclrtMalloc's own. */
#ifndef TESTS_BUFFERS_H
#define TESTS_BUFFERS_H

#include <stdbool.h>
#include <stdint.h>

/* Zeros that last until free_buffers or the end of the test. They lie against an unreadable page,
 * which sanitizers cannot match for masked accesses: at their end, or after guard_starts(true) at
 * their start. An empty buffer is NULL. */
void *buffer(int64_t count, int64_t size);
void *buffer_of(const void *from, int64_t count, int64_t size);
void guard_starts(bool starts);
void free_buffers(void);

/* A buffer that holds the listed values. */
#define BUFFER(type, ...)                                                                          \
    ((type *)buffer_of((type[]){__VA_ARGS__}, 1, sizeof((type[]){__VA_ARGS__})))

#endif
