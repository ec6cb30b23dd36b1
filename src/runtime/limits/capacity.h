/* How much of the machine this process may use. The system grants far more memory than there is,
 * and kills whoever fills it, so a large block asks here first. */
#ifndef XS_RUNTIME_LIMITS_CAPACITY_H
#define XS_RUNTIME_LIMITS_CAPACITY_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes that it could still fill, swap included; INT64_MAX if the system does not say. It
 * reads files, and so takes a fraction of a millisecond. */
int64_t xs_memory_available(void);

/* The same, from a mock of /proc and /sys in the folder `root`. */
int64_t xs_memory_available_under(const char *root);

/* Takes small amounts on trust. */
bool xs_memory_fits(double bytes);

/* The CPUs' worth of time that its control groups allow, rounded up; INT_MAX without a quota.
 * `root` is "" except in tests. */
int xs_cpu_quota(const char *root);

#endif
