/* Reads a matrix file of either kind. */
#ifndef XS_IO_READ_H
#define XS_IO_READ_H

#include "formats/sparse.h"
#include "xishu/files.h"

/* As xishu_read_matrix_from. The caller owns the arrays of `out`, which are from xs_alloc. */
xishu_status xs_read_matrix(const xishu_source *source, aclDataType type,
                            const xishu_progress *progress, xishu_banner *banner,
                            struct xs_sparse *out);

#endif
