/* Messages here begin with the file's name, not the function's. */
#include "xishu/files.h"

#include "api/status.h"
#include "formats/dense.h"
#include "io/read.h"
#include "io/write.h"
#include "ops/matrix/matrix.h"
#include "runtime/settings.h"

xishu_status xishu_read_matrix(const char *path, aclDataType value_type, xishu_banner *banner,
                               const xishu_progress *progress, xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, path);
    XS_TRY(xs_check_environment());
    if (value_type != ACL_DT_UNDEFINED)
        XS_TRY(XISHU_RESULT(xs_check_type(value_type, "the result")));

    struct xs_sparse matrix;
    xishu_banner found;
    XS_TRY(xs_read_matrix(path, value_type, progress, &found, &matrix));
    GIVE(banner, found);
    return xs_matrix_adopt(&matrix, out);
}

xishu_status xishu_write_matrix(const char *path, const xishu_matrix *matrix,
                                const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, path);
    REQUIRE(XISHU_RESULT, matrix);
    return xs_write_sparse(path, &matrix->view, banner ? *banner : (xishu_banner){0}, progress);
}

xishu_status xishu_write_dense(const char *path, const xishu_dense *dense,
                               const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, path);
    XS_TRY(XISHU_RESULT(xs_check_dense(dense, "dense", false)));
    return xs_write_dense(path, dense, banner ? *banner : (xishu_banner){0}, progress);
}
