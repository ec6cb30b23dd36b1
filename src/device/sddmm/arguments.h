/* What the host and SDDMM's kernel agree on. */
#ifndef XS_DEVICE_SDDMM_ARGUMENTS_H
#define XS_DEVICE_SDDMM_ARGUMENTS_H

enum { XS_SDDMM_ITEMS = 128 };

/* The plan lists the entries row by row. `source` is the place of the entry's value. */
struct xs_sample {
    int32_t row, column, source;
};

struct xs_sampled {
    int64_t row_stride, col_stride, is_aligned;
};

struct xs_sddmm_arguments {
    int64_t entries, k, team_shift;
    struct xs_sampled x, y;
    int64_t out_stride, alpha, beta;
};

#endif
