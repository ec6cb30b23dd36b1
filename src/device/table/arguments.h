/* What the host and CSR-Block's kernels agree on. */
#ifndef XS_DEVICE_TABLE_ARGUMENTS_H
#define XS_DEVICE_TABLE_ARGUMENTS_H

enum { XS_TABLE_ITEMS = 128 };
enum { XS_INDEX_IS_OUTSIDE = 1, XS_META_IS_DAMAGED = 2 };

struct xs_table_arguments {
    int64_t queries, index_cols, index_is_wide, index_row_stride, index_col_stride;
    int64_t batch, rows, width, dense_rows, scattered_rows, scattered_values;
    int64_t pages, buckets, first_key, shift, bin_count;
    int64_t bins, keys, records, offsets, columns; /* In words from the directory. */
    int64_t dense_row_stride, value_size;
    int64_t out_row_stride, out_col_stride;
    int64_t team_shift;
    int64_t aligned_width; /* So much of a dense row can be copied 16 bytes at a time. */
};

struct xs_thin_arguments {
    struct xs_table_arguments t;
    int64_t type, n, weights_row_stride, weights_col_stride, has_bias, bias_stride, activation;
};

#endif
