/* How much more memory this process could fill. The system grants far more than that, and kills
 * whoever uses it, so a large block asks here first. */
#ifndef XS_RUNTIME_CAPACITY_H
#define XS_RUNTIME_CAPACITY_H

#include <stdbool.h>
#include <stdint.h>

/* In bytes; INT64_MAX if the system does not say. It reads files, and so takes microseconds. */
int64_t xs_memory_available(void);

/* Takes small amounts on trust. */
bool xs_memory_fits(double bytes);

#endif
