/* Looking inside the library's matrices. */
#include "acl/acl.h"
#include "cli.h"

const char *const layout_words[] = {NULL, "coordinate", "array"};
const char *const field_words[] = {NULL, "real", "integer", "complex", "pattern"};
const char *const symmetry_words[] = {"general", "symmetric", "skew-symmetric", "hermitian"};

struct coords coords_of(const xishu_matrix *matrix)
{
    const int64_t nnz = xishu_matrix_nnz(matrix);
    int64_t *both = allocate(2, nnz, sizeof *both, "the list of entries");
    check(xishu_matrix_coords(matrix, both, both + nnz));
    return (struct coords){both, both + nnz};
}

void free_coords(struct coords coords)
{
    aclrtFreeHost(coords.row);
}

xishu_matrix *as_pattern(xishu_matrix *matrix, xishu_layout layout)
{
    if (layout != XISHU_LAYOUT_ARRAY)
        return matrix;
    xishu_matrix *nonzeros;
    check(xishu_matrix_drop_zeros(matrix, &nonzeros));
    xishu_matrix_free(matrix);
    return nonzeros;
}

xishu_dense converted(const xishu_dense *from, aclDataType type, const char *what)
{
    const xishu_dense to =
        xishu_row_major(allocate(from->rows, from->cols, aclDataTypeSize(type), what), type,
                        from->rows, from->cols);
    check(xishu_dense_copy(from, &to));
    return to;
}
