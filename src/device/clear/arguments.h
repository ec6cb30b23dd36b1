/* What the host and InplaceZero's kernel agree on. */
#ifndef XS_DEVICE_CLEAR_ARGUMENTS_H
#define XS_DEVICE_CLEAR_ARGUMENTS_H

enum { XS_CLEAR_ITEMS = 256 };

struct xs_clear_arguments {
    int64_t members, rows, cols, member_stride, row_stride, col_stride;
    int64_t size, parts; /* A complex value has two parts, which are aligned to their own size. */
};

#endif
