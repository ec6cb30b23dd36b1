/* What the host and Gather's kernel agree on. */
#ifndef XS_DEVICE_GATHER_ARGUMENTS_H
#define XS_DEVICE_GATHER_ARGUMENTS_H

enum { XS_GATHER_ITEMS = 256, XS_GATHERED_PER_ITEM = 4 };

struct xs_gather_arguments {
    int64_t count, wide, base, limit;
    int64_t size, parts; /* A complex value has two parts, which are aligned to their own size. */
};

#endif
