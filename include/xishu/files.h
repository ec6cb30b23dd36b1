/* Matrix files: Matrix Market and DLMC .smtx, plain or gzipped. Include xishu.h. */
#ifndef XISHU_FILES_H
#define XISHU_FILES_H

#include "xishu/matrix.h"

XISHU_BEGIN_DECLS

/* The three words of a Matrix Market banner. For writing, AUTO follows the data. */
typedef enum xishu_layout {
    XISHU_LAYOUT_AUTO = 0,
    XISHU_LAYOUT_COORDINATE = 1,
    XISHU_LAYOUT_ARRAY = 2
} xishu_layout;

typedef enum xishu_field {
    XISHU_FIELD_AUTO = 0,
    XISHU_FIELD_REAL = 1,
    XISHU_FIELD_INTEGER = 2,
    XISHU_FIELD_COMPLEX = 3,
    XISHU_FIELD_PATTERN = 4
} xishu_field;

typedef enum xishu_symmetry {
    XISHU_SYMMETRY_GENERAL = 0,
    XISHU_SYMMETRY_SYMMETRIC = 1,
    XISHU_SYMMETRY_SKEW = 2,
    XISHU_SYMMETRY_HERMITIAN = 3
} xishu_symmetry;

typedef struct xishu_banner {
    xishu_layout layout;
    xishu_field field;
    xishu_symmetry symmetry;
} xishu_banner;

/* `report` is called now and then with the part done, from 0 to 1. If it returns non-zero, the
 * work stops with XISHU_ERROR_CANCELLED. */
typedef struct xishu_progress {
    int (*report)(void *context, double done);
    void *context;
} xishu_progress;

/* Reads a file, whose kind is told by its contents. Symmetry is expanded, pattern entries are 1,
 * and every element of an array is an entry. With `value_type` ACL_DT_UNDEFINED the values are
 * ACL_DOUBLE, ACL_INT64 or ACL_COMPLEX128, as the file says. `banner` receives the file's banner.
 * `banner` and `progress` may be NULL. An error names the file, the line and the cause. */
XISHU_API xishu_status xishu_read_matrix(const char *path, aclDataType value_type,
                                         xishu_banner *banner, const xishu_progress *progress,
                                         xishu_matrix **out);

/* These write Matrix Market, gzipped if `path` ends in .gz. Values read back exactly. A banner
 * that does not fit the values is an error, but PATTERN drops them. `path` is replaced only when
 * the new file is whole. `banner` and `progress` may be NULL. */
XISHU_API xishu_status xishu_write_matrix(const char *path, const xishu_matrix *matrix,
                                          const xishu_banner *banner,
                                          const xishu_progress *progress);
XISHU_API xishu_status xishu_write_dense(const char *path, const xishu_dense *dense,
                                         const xishu_banner *banner,
                                         const xishu_progress *progress);

XISHU_END_DECLS

#endif
