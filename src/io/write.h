/* Writes Matrix Market files, as xishu_write_matrix_to and xishu_write_dense_to do. */
#ifndef XS_IO_WRITE_H
#define XS_IO_WRITE_H

#include "formats/sparse.h"
#include "xishu/files.h"

xishu_status xs_write_sparse(const xishu_destination *to, const struct xs_sparse *a,
                             xishu_banner banner, const xishu_progress *progress);
xishu_status xs_write_dense(const xishu_destination *to, const xishu_dense *d, xishu_banner banner,
                            const xishu_progress *progress);

#endif
