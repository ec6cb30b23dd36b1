/* What the host and the shared kernels agree on. Arguments are 64 bits wide, so that every compiler
 * lays them out alike. */
#ifndef XS_DEVICE_COMMON_ARGUMENTS_H
#define XS_DEVICE_COMMON_ARGUMENTS_H

enum { XS_CHECK_ITEMS = 256, XS_CHECKS_PER_ITEM = 8 };

struct xs_check_arguments {
    int64_t count, wide, base, limit;
    int64_t are_offsets; /* They rise from 0 to `limit`. Otherwise each is below it. */
};

#endif
