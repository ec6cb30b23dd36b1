/* CSR-Block: a [batch, rows, width] or [rows, width] tensor in which few rows are non-zero.
 * This header builds and describes one; xishu/block_ops.h uses it, and xishu/block_edit.h adds and
 * removes rows in place. Include xishu.h.
 *
 * Values are ACL_FLOAT, ACL_DOUBLE, ACL_FLOAT16 or ACL_BF16. `indices` is always an ACL_INT32 or
 * ACL_INT64 matrix with one row for each query: (batch, row), or (row) in two dimensions. */
#ifndef XISHU_BLOCK_H
#define XISHU_BLOCK_H

#include "xishu/dense.h"

XISHU_BEGIN_DECLS

/* A view of the caller's three arrays, which hold no pointers and may be mapped from files.
 * `meta` says where each row is, and serves values of any type. It needs no alignment and is not
 * trusted: damage gives XISHU_ERROR_PARSE or other rows, never a crash. */
typedef struct xishu_block_tensor {
    xishu_dense dense; /* dense_rows x width, with col_stride 1. Its row numbers are "slots". */
    void *scattered;   /* The values that are stored one by one, of the type of `dense`. */
    int64_t scattered_values;
    void *meta;
    int64_t meta_bytes;
} xishu_block_tensor;

typedef struct xishu_block_shape {
    int dimensions; /* 3, or 2 with a batch of 1. */
    int64_t batch, rows, width;
} xishu_block_shape;

/* A row of zeros takes no space. The other rows of each run of `block_size` rows in a batch are
 * stored dense if at least `density_threshold` of their elements are non-zero, or else scattered.
 * NULL stands for {64, 0.1}. Leave the fields that you do not set 0. */
typedef struct xishu_block_options {
    int64_t block_size;
    double density_threshold;
    int automatic; /* Ignore the threshold: each row takes the form with fewer bytes. */
    int64_t reserved[4];
} xishu_block_options;

typedef struct xishu_block_info {
    int version;      /* Of the stored format. */
    aclDataType type; /* The one that it was built with, which data_bytes counts in. */
    xishu_block_shape shape;
    int64_t block_size, blocks; /* The blocks that hold a stored row; -1 after edits in place. */
    int64_t dense_rows, scattered_rows, scattered_values;
    int64_t data_bytes, meta_bytes;
    int64_t free_slots; /* Those of the dense_rows that xishu_block_remove has left unused. */
    int64_t room;       /* The rows that can still be added or removed in place. */
    int64_t reserved[2];
} xishu_block_info;

/* Reads the header of `meta`, in constant time. */
XISHU_API xishu_status xishu_block_describe(const void *meta, int64_t meta_bytes,
                                            xishu_block_info *info);

/* Checks the whole index, which a lookup has no time for. */
XISHU_API xishu_status xishu_block_check(const xishu_block_tensor *tensor);

/* Writes every element of `out`, which is (batch * rows) x width. */
XISHU_API xishu_status xishu_block_decompress(const xishu_block_tensor *tensor,
                                              const xishu_dense *out);

/* Writes the rising indices of the dense_rows - free_slots + scattered_rows stored rows. */
XISHU_API xishu_status xishu_block_stored_rows(const xishu_block_tensor *tensor,
                                               const xishu_dense *indices);

/* An int8 tensor, for serving, has the same `meta`. Its `dense` is ACL_INT8, with this many more
 * columns: after a row's codes come its scale and offset, as fp32. A value is offset + scale *
 * code. Its `scattered` values, operands and results are ACL_FLOAT. It has no attention or
 * gradients, and cannot be changed. */
enum { XISHU_BLOCK_INT8_TRAILER = 8 };

/* Writes the `dense` of such a tensor. Each value is kept within (max - min) / 510 of itself, over
 * its row, plus rounding in fp32. One that is not finite, or beyond 1e38, is XISHU_ERROR_VALUE. */
XISHU_API xishu_status xishu_block_quantize(const xishu_block_tensor *tensor,
                                            const xishu_dense *out);

/* To build a tensor: make a builder, add rows if you wish, ask it for the sizes, allocate the
 * arrays, and have it write them. One thread uses a builder at a time. A function that makes one
 * sets *out to NULL if it fails. */
typedef struct xishu_block_builder xishu_block_builder;

/* Compresses `dense`, which is (batch * rows) x width. Only the sign of zero may be lost. `dense`
 * is read again by xishu_block_builder_write, and must stay as it is until then. */
XISHU_API xishu_status xishu_block_builder_from_dense(const xishu_block_shape *shape,
                                                      const xishu_dense *dense,
                                                      const xishu_block_options *options,
                                                      xishu_block_builder **out);

/* Starts with no rows. batch * rows may be up to 2^63 - 1. */
XISHU_API xishu_status xishu_block_builder_create(const xishu_block_shape *shape, aclDataType type,
                                                  const xishu_block_options *options,
                                                  xishu_block_builder **out);

/* Starts with the rows of `tensor`, whose arrays must stay as they are while the builder lives. */
XISHU_API xishu_status xishu_block_builder_from_tensor(const xishu_block_tensor *tensor,
                                                       xishu_block_builder **out);

enum {
    XISHU_BLOCK_BORROW = 1, /* Spare the copy: `rows` stays as it is while the builder lives. */
    XISHU_BLOCK_REPLACE = 2 /* The last row given for an index is its value. */
};

/* Adds each of `rows` to the row at its index, in the order given; half types add up in fp32.
 * Every row given is stored dense, even one of zeros, so that it can train. A call that fails adds
 * nothing. Not for a builder made from a dense tensor. */
XISHU_API xishu_status xishu_block_builder_add(xishu_block_builder *builder,
                                               const xishu_dense *indices, const xishu_dense *rows,
                                               unsigned flags);

/* From now on, describes and writes only the rows whose first index is from `first` up to `last`.
 * The shape and the indices stay, and so does each row's form. Select again for another part: each
 * costs what it stores, plus the rows added. Not for a builder made from a dense tensor. */
XISHU_API xishu_status xishu_block_builder_select(xishu_block_builder *builder, int64_t first,
                                                  int64_t last);

/* Chooses the format of `meta`. Version 1 keeps a bitmap for each 64 ids, and version 2 hashes the
 * ids, unless rows are scattered. With 0, the default, a builder hashes many ids that lie far
 * apart, but one made from a dense tensor never does. */
XISHU_API xishu_status xishu_block_builder_set_version(xishu_block_builder *builder, int version);

/* What xishu_block_builder_write would write now. */
XISHU_API xishu_status xishu_block_builder_describe(xishu_block_builder *builder,
                                                    xishu_block_info *info);

/* Fills the arrays of `out`, which have exactly the sizes described. aclrtMalloc gives `dense` the
 * alignment (128 bytes) and the huge pages that make lookups fastest. */
XISHU_API xishu_status xishu_block_builder_write(xishu_block_builder *builder,
                                                 const xishu_block_tensor *out);

/* Accepts NULL. */
XISHU_API void xishu_block_builder_free(xishu_block_builder *builder);

XISHU_END_DECLS

#endif
