#include "bandwidth.h"

#include <immintrin.h>
#include <omp.h>
#include <string.h>

#include "xishu.h"

enum { UNIT = 128 };

/* Results go here, so that the work cannot be dropped. */
static _Thread_local volatile int sink;

static int64_t share_start(int64_t bytes, int thread)
{
    return bytes / UNIT * thread / omp_get_num_threads() * UNIT;
}

void copy_with_memcpy(void *to, const void *from, int64_t bytes)
{
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
        const int64_t lo = share_start(bytes, omp_get_thread_num()),
                      hi = share_start(bytes, omp_get_thread_num() + 1);
        memcpy((char *)to + lo, (const char *)from + lo, (size_t)(hi - lo));
    }
}

void copy_with_streaming_stores(void *to, const void *from, int64_t bytes)
{
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
#pragma omp for schedule(static) nowait
        for (int64_t i = 0; i < bytes / 32; i++)
            _mm256_stream_si256((__m256i *)to + i, ((const __m256i *)from)[i]);
        _mm_sfence();
    }
}

void read_once(const void *from, int64_t bytes)
{
#pragma omp parallel num_threads(xishu_get_num_threads())
    {
        __m256i seen = {0};
#pragma omp for schedule(static) nowait
        for (int64_t i = 0; i < bytes / UNIT; i++) {
            const __m256i *p = (const __m256i *)from + 4 * i;
            seen |= (p[0] | p[1]) | (p[2] | p[3]);
        }
        sink = _mm256_testz_si256(seen, seen);
    }
}
