/* What this machine allows, measured on all of Xishu's threads. */
#ifndef BENCH_ROOFLINE_H
#define BENCH_ROOFLINE_H

#include <stdint.h>

/* The longer of: `operations` in fp32 at the peak rate, and one read of an array of `bytes` from
 * whichever cache holds it. */
double roofline_seconds(double operations, int64_t bytes);

#endif
