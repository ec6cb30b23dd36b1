/* Listing the devices, and running a product on one. */
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "cann_ops_sparse.h"
#include "cli.h"

static void list(const struct arguments *args)
{
    int count;
    (void)args;
    check(xishu_list_devices(NULL, 0, &count));
    xishu_device_info *devices = allocate(count, 1, sizeof *devices, "the list of devices"), chosen;
    check(xishu_list_devices(devices, count, &count));
    const xishu_status found = xishu_get_device(&chosen);
    printf("  %-9s %-5s %5s %10s  %s\n", "name", "kind", "units", "memory", "model");
    for (const xishu_device_info *d = devices; d < devices + count; d++)
        printf("%c %-9s %-5s %5d %6.1f GiB  %s (%s)\n",
               found == XISHU_OK && strcmp(d->name, chosen.name) == 0 ? '*' : ' ', d->name,
               d->is_gpu ? "GPU" : "CPU", d->compute_units, (double)d->memory_bytes * 0x1p-30,
               d->model, d->platform);
    fflush(stdout);
    aclrtFreeHost(devices);
    check(found);
}

const struct command devices_command = {
    .name = "devices",
    .files = "",
    .summary = "List the CPU and the OpenCL devices; * marks the one that XISHU_DEVICE chooses",
    .run = list,
};

enum { OFFSETS, COLUMNS, VALUES, B, C, PLAN, BLOCKS };

struct device_product {
    void *blocks[BLOCKS];
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    aclDataType sum_type;
    union {
        float f32;
        double f64;
        int32_t i32;
    } one, zero;
    bool planned;
};

static void require(int status)
{
    if (status != 0)
        fail(EXIT_FAILURE, "%s", aclGetRecentErrMsg());
}

static void *send(const void *from, int64_t count, aclDataType type)
{
    const size_t bytes = (size_t)count * aclDataTypeSize(type);
    void *block;
    require(aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    if (from)
        require(aclrtMemcpy(block, bytes, from, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    return block;
}

static aclsparseIndexType_t index_type(aclDataType type)
{
    return type == ACL_INT64 ? ACL_SPARSE_INDEX_64I : ACL_SPARSE_INDEX_32I;
}

static void send_matrix(struct device_product *p, const xishu_matrix *a)
{
    xishu_matrix *csr;
    xishu_arrays x;
    check(xishu_matrix_convert(a, XISHU_FORMAT_CSR, NULL, &csr));
    check(xishu_matrix_arrays(csr, &x));
    p->blocks[OFFSETS] = send(x.outer, x.outer_count, x.outer_type);
    p->blocks[COLUMNS] = send(x.inner, x.inner_count, x.inner_type);
    p->blocks[VALUES] = send(x.values, x.nnz, x.value_type);
    require(aclsparseCreateCsr(&p->a, x.rows, x.cols, x.nnz,
                               x.outer_count ? p->blocks[OFFSETS] : NULL, p->blocks[COLUMNS],
                               p->blocks[VALUES], index_type(x.outer_type),
                               index_type(x.inner_type), ACL_SPARSE_INDEX_BASE_ZERO, x.value_type));
    xishu_matrix_free(csr);
}

struct device_product *send_product(const xishu_matrix *a, const xishu_dense *b,
                                    const xishu_dense *c)
{
    struct device_product *p = allocate(1, 1, sizeof *p, "the product");
    size_t bytes;
    p->sum_type = c->type == ACL_DOUBLE || c->type == ACL_INT32 ? c->type : ACL_FLOAT;
    check(xishu_dense_copy(&(xishu_dense){&(int32_t){1}, ACL_INT32, 1, 1, 1, 1},
                           &(xishu_dense){&p->one, p->sum_type, 1, 1, 1, 1}));
    require(aclrtSetDevice(0));
    require(aclsparseCreate(&p->handle));
    send_matrix(p, a);
    p->blocks[B] = send(b->data, b->rows * b->cols, b->type);
    p->blocks[C] = send(NULL, c->rows * c->cols, c->type);
    require(aclsparseCreateDnMat(&p->b, b->rows, b->cols, b->cols, p->blocks[B], b->type,
                                 ACL_SPARSE_ORDER_ROW));
    require(aclsparseCreateDnMat(&p->c, c->rows, c->cols, c->cols, p->blocks[C], c->type,
                                 ACL_SPARSE_ORDER_ROW));
    require(aclsparseSpMMGetBufferSize(p->handle, ACL_SPARSE_OP_NON_TRANSPOSE,
                                       ACL_SPARSE_OP_NON_TRANSPOSE, &p->one, p->a, p->b, &p->zero,
                                       p->c, p->sum_type, ACL_SPARSE_SPMM_ALG_DEFAULT, &bytes));
    p->blocks[PLAN] = send(NULL, (int64_t)bytes, ACL_INT8);
    return p;
}

static void call(const struct device_product *p, bool planning)
{
    require((planning ? aclsparseSpMMPreprocess : aclsparseSpMM)(
        p->handle, ACL_SPARSE_OP_NON_TRANSPOSE, ACL_SPARSE_OP_NON_TRANSPOSE, &p->one, p->a, p->b,
        &p->zero, p->c, p->sum_type, ACL_SPARSE_SPMM_ALG_DEFAULT, p->blocks[PLAN]));
}

void run_on_device(struct device_product *product)
{
    if (!product->planned)
        call(product, true);
    product->planned = true;
    call(product, false);
}

void receive_product(struct device_product *product, const xishu_dense *c)
{
    const size_t bytes = (size_t)(c->rows * c->cols) * aclDataTypeSize(c->type);
    require(aclrtMemcpy(c->data, bytes, product->blocks[C], bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    aclsparseDestroySpMat(product->a);
    aclsparseDestroyDnMat(product->b);
    aclsparseDestroyDnMat(product->c);
    aclsparseDestroy(product->handle);
    for (int i = 0; i < BLOCKS; i++)
        aclrtFree(product->blocks[i]);
    aclrtFreeHost(product);
}
