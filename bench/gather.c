/* Gather of 2^20 random indices against MKL's cblas_sgthr, from tables in each level of cache. */
#include <stdio.h>
#include <string.h>

#include "cann_ops_sparse.h"
#include "harness/mkl_peer.h"
#include "harness/race.h"

enum { COUNT = 1 << 20 };

static const struct race race = {"Gather, fp32", 1.5, 0, true};

struct problem {
    float *table, *out;
    int32_t *indices;
    aclsparseHandle_t handle;
    aclsparseDnVecDescr_t y;
    aclsparseSpVecDescr_t x;
};

static void run_xishu(void *context)
{
    const struct problem *p = context;
    require(aclsparseGather(p->handle, p->y, p->x));
}

static void run_mkl(void *context)
{
    const struct problem *p = context;
    cblas_sgthr(COUNT, p->table, p->out, p->indices);
}

static void race_table(int log_size)
{
    const int64_t size = (int64_t)1 << log_size;
    struct problem p = {allocate(size, sizeof(float)),
                        allocate(COUNT, sizeof(float)),
                        allocate(COUNT, sizeof(int32_t)),
                        NULL,
                        NULL,
                        NULL};
    float *expected = allocate(COUNT, sizeof(float));
    for (int64_t i = 0; i < size; i++)
        p.table[i] = (float)random_unit();
    for (int64_t i = 0; i < COUNT; i++)
        p.indices[i] = (int32_t)(random_unit() * (double)size);
    require(aclsparseCreate(&p.handle));
    require(aclsparseCreateDnVec(&p.y, size, p.table, ACL_FLOAT));
    require(aclsparseCreateSpVec(&p.x, size, COUNT, p.indices, p.out, ACL_SPARSE_INDEX_32I,
                                 ACL_SPARSE_INDEX_BASE_ZERO, ACL_FLOAT));

    cblas_sgthr(COUNT, p.table, expected, p.indices);
    run_xishu(&p);
    for (int64_t i = 0; i < COUNT; i++)
        if (p.out[i] != expected[i])
            die("Gather differs from MKL's");

    struct side sides[] = {{"Xishu", run_xishu, &p, 0}, {"MKL", run_mkl, &p, 0}};
    char column[16];
    time_sides(sides, COUNT_OF(sides));
    snprintf(column, sizeof column, "2^%d", log_size);
    record(&race, (struct outcome){.name = "from a table of",
                                   .column = column,
                                   .seconds = sides[0].seconds,
                                   .peer = &sides[1]});

    aclsparseDestroySpVec(p.x);
    aclsparseDestroyDnVec(p.y);
    aclsparseDestroy(p.handle);
    release(p.table);
    release(p.out);
    release(p.indices);
    release(expected);
}

int main(int argc, char **argv)
{
    start_suite(argc, argv);
    start_mkl();
    for (int log_size = 12; log_size <= 26; log_size += 2)
        race_table(log_size);
    return 0;
}
