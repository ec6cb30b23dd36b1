/* Adding rows to a CSR-Block tensor and removing them, in place, at a cost that follows the change.
 * No row ever leaves its slot, so gradients and an optimiser's state stay valid. Include xishu.h.
 *
 * An edit needs room in `meta`, which xishu_block_reindex makes, and nobody else may use the tensor
 * meanwhile. A call that fails, for lack of room or of memory, changes nothing. `slots` is one
 * ACL_INT64 column with a row for each index; an edit also takes NULL. */
#ifndef XISHU_BLOCK_EDIT_H
#define XISHU_BLOCK_EDIT_H

#include "xishu/block.h"

XISHU_BEGIN_DECLS

enum { XISHU_BLOCK_NO_SLOT = -1, XISHU_BLOCK_SCATTERED = -2 };

/* slots[q] = the slot of the row, XISHU_BLOCK_SCATTERED, or XISHU_BLOCK_NO_SLOT if it is absent. */
XISHU_API xishu_status xishu_block_find(const xishu_block_tensor *tensor,
                                        const xishu_dense *indices, const xishu_dense *slots);

/* Writes another `meta` for the same rows in the same slots, with room to add or remove `room`
 * rows. Its cost follows the tensor, so ask for room in proportion to that. A `room` of 0 gives the
 * smallest index, for saving. The first call gives the size that the second must be given. A tensor
 * with room has fewer than 2^32 - 1 slots. */
XISHU_API xishu_status xishu_block_reindex_bytes(const xishu_block_tensor *tensor, int64_t room,
                                                 int64_t *meta_bytes);
XISHU_API xishu_status xishu_block_reindex(const xishu_block_tensor *tensor, int64_t room,
                                           void *meta, int64_t meta_bytes);

/* Adds each absent row once, and leaves the others alone. A new row is the first of `rows` that is
 * given for it, or zeros if `rows` is NULL. It takes a free slot if there is one, and otherwise
 * raises tensor->dense.rows, up to the `capacity` rows for which that array has memory.
 *
 * slots[q] is the slot taken if q is the first index of a new row, and else XISHU_BLOCK_NO_SLOT. */
XISHU_API xishu_status xishu_block_ensure(xishu_block_tensor *tensor, int64_t capacity,
                                          const xishu_dense *indices, const xishu_dense *rows,
                                          const xishu_dense *slots);

/* Likewise, but every row given counts, as in xishu_block_builder_add; `flags` is 0 or
 * XISHU_BLOCK_REPLACE. A scattered row becomes dense, and so takes a slot. */
XISHU_API xishu_status xishu_block_insert(xishu_block_tensor *tensor, int64_t capacity,
                                          const xishu_dense *indices, const xishu_dense *rows,
                                          unsigned flags, const xishu_dense *slots);

/* Makes these rows absent, and overwrites their values with zeros. A builder from the tensor leaves
 * out the space that they took. slots[q] is what xishu_block_find gave if q is the first index of a
 * row, and else XISHU_BLOCK_NO_SLOT. */
XISHU_API xishu_status xishu_block_remove(const xishu_block_tensor *tensor,
                                          const xishu_dense *indices, const xishu_dense *slots);

XISHU_END_DECLS

#endif
