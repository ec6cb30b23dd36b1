/* Any bytes as a matrix file. What is read must also be written, and read back the same. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "acl/acl.h"
#include "input.h"

static const int64_t *coords_of(const xishu_matrix *a)
{
    const int64_t nnz = xishu_matrix_nnz(a);
    int64_t *coords = array(2 * nnz + 1, sizeof *coords);
    EXPECT(xishu_matrix_coords(a, coords, coords + nnz) == XISHU_OK);
    return coords;
}

static void expect_equal(const xishu_matrix *a, const xishu_matrix *b)
{
    const int64_t nnz = xishu_matrix_nnz(a);
    EXPECT(xishu_matrix_rows(a) == xishu_matrix_rows(b) &&
           xishu_matrix_cols(a) == xishu_matrix_cols(b) && nnz == xishu_matrix_nnz(b));
    EXPECT(memcmp(coords_of(a), coords_of(b), 2 * (size_t)nnz * sizeof(int64_t)) == 0);
    if (xishu_matrix_type(a) != ACL_DOUBLE)
        return;
    const double *x = xishu_matrix_values(a), *y = xishu_matrix_values(b);
    for (int64_t p = 0; p < nnz; p++)
        EXPECT(x[p] == y[p] || (x[p] != x[p] && y[p] != y[p]));
}

struct pieces {
    const uint8_t *next;
    size_t left;
};

/* In sizes that the bytes themselves choose. */
static int64_t read_pieces(void *context, void *to, int64_t capacity)
{
    struct pieces *p = context;
    size_t count = p->left ? 1 + (size_t)*p->next % 7 : 0;
    count = count < p->left ? count : p->left;
    count = count < (size_t)capacity ? count : (size_t)capacity;
    memcpy(to, p->next, count);
    p->next += count;
    p->left -= count;
    return (int64_t)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const aclDataType types[] = {ACL_DT_UNDEFINED, ACL_DOUBLE, ACL_FLOAT,    ACL_FLOAT16,
                                        ACL_INT8,         ACL_UINT64, ACL_COMPLEX64};
    static char path[32];
    static int file;
    if (!file) {
        file = memfd_create("matrix", 0);
        snprintf(path, sizeof path, "/dev/fd/%d", file);
    }
    xishu_matrix *first, *second;
    start_input(data, size);
    const xishu_source source = {path, read_pieces, NULL, &(struct pieces){data, size}};
    if (xishu_read_matrix_from(&source, types[size % (sizeof types / sizeof *types)], NULL, NULL,
                               &first) != XISHU_OK) {
        EXPECT(!first && strstr(xishu_last_error(), path));
        return 0;
    }

    EXPECT(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0);
    EXPECT(xishu_write_matrix(path, first, NULL, NULL) == XISHU_OK);
    EXPECT(xishu_read_matrix(path, xishu_matrix_type(first), NULL, NULL, &second) == XISHU_OK);
    expect_equal(first, second);
    xishu_matrix_free(first);
    xishu_matrix_free(second);
    return 0;
}
