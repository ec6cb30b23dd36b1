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
 * `banner` and `progress` may be NULL. An error names the file, the line and the cause. After
 * XISHU_ERROR_IO from any function here, errno has the system's reason. */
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

/* Where a file's bytes come from. Its callbacks get `context`, and may be NULL. */
typedef struct xishu_source {
    /* The path to open if there is no `read`; otherwise what messages call the file. */
    const char *name;
    /* Stores 1 to `capacity` bytes, and returns their count; or 0 at the end, or -1 with errno set.
     * After EINTR it is called again. */
    int64_t (*read)(void *context, void *to, int64_t capacity);
    /* Receives the comments in pieces, each line without its % and with a line feed at its end.
     * If it returns non-zero, the work stops with XISHU_ERROR_CANCELLED. */
    int (*comment)(void *context, const char *text, int64_t bytes);
    void *context;
} xishu_source;

/* As xishu_read_matrix. With a `read` callback the length is unknown, so `progress` is told 0 until
 * the end. */
XISHU_API xishu_status xishu_read_matrix_from(const xishu_source *source, aclDataType value_type,
                                              xishu_banner *banner, const xishu_progress *progress,
                                              xishu_matrix **out);

/* Where a file's text goes. All but `name` may be NULL. */
typedef struct xishu_destination {
    /* The path to write if there is no `write`; otherwise what messages call the file. */
    const char *name;
    /* Takes all the bytes, which are never gzipped, and returns 0; or -1 with errno set. */
    int (*write)(void *context, const char *text, int64_t bytes);
    void *context;
    /* Lines to write after the banner, each behind a %. */
    const char *comments;
} xishu_destination;

/* As xishu_write_matrix and xishu_write_dense. */
XISHU_API xishu_status xishu_write_matrix_to(const xishu_destination *destination,
                                             const xishu_matrix *matrix, const xishu_banner *banner,
                                             const xishu_progress *progress);
XISHU_API xishu_status xishu_write_dense_to(const xishu_destination *destination,
                                            const xishu_dense *dense, const xishu_banner *banner,
                                            const xishu_progress *progress);

XISHU_END_DECLS

#endif
