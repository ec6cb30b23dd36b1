/* Checks of the contents of index arrays. A message names the first bad position. */
#ifndef XS_FORMATS_INDEX_CHECKS_H
#define XS_FORMATS_INDEX_CHECKS_H

#include "formats/indices.h"
#include "xishu/core.h"

/* Each of the `count` indices is in [0, limit). */
xishu_status xs_check_indices(struct xs_indices x, int64_t count, int64_t limit, const char *name,
                              int threads);

/* The `count` offsets rise from 0 to `nnz`. */
xishu_status xs_check_offsets(struct xs_indices x, int64_t count, int64_t nnz, const char *name,
                              int threads);

#endif
