/* Messages here begin with the file's name, not the function's. */
#include "xishu/files.h"

#include "api/status.h"
#include "core/matrix.h"
#include "formats/dense.h"
#include "io/read.h"
#include "io/system.h"
#include "io/write.h"
#include "runtime/settings.h"

static xishu_status read_matrix(const char *function, const xishu_source *source,
                                aclDataType value_type, xishu_banner *banner,
                                const xishu_progress *progress, xishu_matrix **out)
{
    XS_TRY(xs_check_environment());
    if (value_type != ACL_DT_UNDEFINED)
        XS_TRY(xs_result(function, xs_check_type(value_type, "the result")));

    struct xs_sparse matrix;
    xishu_banner found;
    XS_TRY(xs_restore_errno(xs_read_matrix(source, value_type, progress, &found, &matrix)));
    GIVE(banner, found);
    return xs_matrix_adopt(&matrix, out);
}

xishu_status xishu_read_matrix(const char *path, aclDataType value_type, xishu_banner *banner,
                               const xishu_progress *progress, xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, path);
    return read_matrix(__func__, &(xishu_source){.name = path}, value_type, banner, progress, out);
}

xishu_status xishu_read_matrix_from(const xishu_source *source, aclDataType value_type,
                                    xishu_banner *banner, const xishu_progress *progress,
                                    xishu_matrix **out)
{
    REQUIRE(XISHU_RESULT, out);
    *out = NULL;
    REQUIRE(XISHU_RESULT, source);
    REQUIRE(XISHU_RESULT, source->name);
    return read_matrix(__func__, source, value_type, banner, progress, out);
}

xishu_status xishu_write_matrix(const char *path, const xishu_matrix *matrix,
                                const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, path);
    REQUIRE(XISHU_RESULT, matrix);
    return xishu_write_matrix_to(&(xishu_destination){.name = path}, matrix, banner, progress);
}

xishu_status xishu_write_matrix_to(const xishu_destination *destination, const xishu_matrix *matrix,
                                   const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, destination);
    REQUIRE(XISHU_RESULT, destination->name);
    REQUIRE(XISHU_RESULT, matrix);
    return xs_restore_errno(xs_write_sparse(destination, &matrix->view,
                                            banner ? *banner : (xishu_banner){0}, progress));
}

xishu_status xishu_write_dense(const char *path, const xishu_dense *dense,
                               const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, path);
    XS_TRY(XISHU_RESULT(xs_check_dense(dense, "dense", false)));
    return xishu_write_dense_to(&(xishu_destination){.name = path}, dense, banner, progress);
}

xishu_status xishu_write_dense_to(const xishu_destination *destination, const xishu_dense *dense,
                                  const xishu_banner *banner, const xishu_progress *progress)
{
    REQUIRE(XISHU_RESULT, destination);
    REQUIRE(XISHU_RESULT, destination->name);
    XS_TRY(XISHU_RESULT(xs_check_dense(dense, "dense", false)));
    return xs_restore_errno(
        xs_write_dense(destination, dense, banner ? *banner : (xishu_banner){0}, progress));
}
