/* What this machine allows, measured on all of Xishu's threads. */
#ifndef BENCH_ROOFLINE_H
#define BENCH_ROOFLINE_H

#include <stdint.h>

/* A bare loop that adds up `count` random rows of b, which has `rows` rows of `width` floats. It
 * has no ends of rows, no values and no stores, and takes the better of prefetching and not. */
double bare_loop_seconds(const float *b, int64_t rows, int64_t width, int64_t count);

#endif
