/* The plainest things that memory can be asked to do, on all of Xishu's threads. */
#ifndef BENCH_BLOCK_BANDWIDTH_H
#define BENCH_BLOCK_BANDWIDTH_H

#include <stdint.h>

/* Addresses are aligned to 128 bytes, and `bytes` is a multiple of that. */
void copy_with_memcpy(void *to, const void *from, int64_t bytes);
void copy_with_streaming_stores(void *to, const void *from, int64_t bytes);
void read_once(const void *from, int64_t bytes);

#endif
