/* What becomes of plans when operators share a buffer or a matrix. */
#include <pthread.h>

#include "support/support.h"

#define INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define PLAIN ACL_SPARSE_OP_NON_TRANSPOSE
#define I32 ACL_SPARSE_INDEX_32I
#define SPMM(s) (s)->handle, PLAIN, PLAIN, &one, (s)->a, (s)->ones, &zero, (s)->out, ACL_FLOAT, 0
#define SPMV(s) (s)->handle, PLAIN, &one, (s)->a, (s)->x, &zero, (s)->y, ACL_FLOAT, 0
#define SDDMM(s) (s)->handle, PLAIN, PLAIN, &one, (s)->ones, (s)->ones, &zero, (s)->a, ACL_FLOAT, 0
#define SPGEMM(s, left, p)                                                                         \
    (s)->handle, PLAIN, PLAIN, &one, left, (s)->a, &zero, (p)->c, ACL_FLOAT, 0, (p)->descr

enum { N = 40, NNZ = 2 * N, MEMBERS = 2, BUFFER_BYTES = 1 << 17, COPIES = 12 };
enum operator_kind { BY_SPMM, BY_SPMV, BY_SDDMM, OPERATORS };

static const float one = 1, zero = 0;

/* A is N x N, with entries at (i, i) and (i, i + 1 mod N). Its arrays have room for a batch. */
struct scene {
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t ones, out;
    aclsparseDnVecDescr_t x, y;
    int32_t *offsets, *columns;
    float *values, *results;
    char *buffer;
};

struct product {
    aclsparseSpMatDescr_t c;
    aclsparseSpGEMMDescr_t descr;
    float *values;
};

static float *fill(float *array, int count, float x)
{
    for (int i = 0; i < count; i++)
        array[i] = x;
    return array;
}

static size_t plan_bytes(const struct scene *s, enum operator_kind kind)
{
    size_t size;
    assert_ok(kind == BY_SPMM   ? aclsparseSpMMGetBufferSize(SPMM(s), &size)
              : kind == BY_SPMV ? aclsparseSpMVGetBufferSize(SPMV(s), &size)
                                : aclsparseSDDMMGetBufferSize(SDDMM(s), &size));
    return size;
}

static struct scene open_scene(int misalignment)
{
    int32_t *offsets = buffer(N + 1, 4);
    float *ones = fill(buffer(N, N * sizeof(float)), N * N, 1);
    struct scene s = {.offsets = offsets,
                      .columns = buffer(MEMBERS, NNZ * sizeof(int32_t)),
                      .values = fill(buffer(MEMBERS, NNZ * sizeof(float)), MEMBERS * NNZ, 1),
                      .results = buffer(N, N * sizeof(float)),
                      .buffer = (char *)buffer(BUFFER_BYTES + CACHE_LINE, 1) + misalignment};
    for (int i = 0; i <= N; i++)
        offsets[i] = 2 * i;
    for (int p = 0; p < MEMBERS * NNZ; p++)
        s.columns[p] = (p + 1) / 2 % N;
    assert_ok(aclsparseCreate(&s.handle));
    assert_ok(
        aclsparseCreateCsr(&s.a, N, N, NNZ, offsets, s.columns, s.values, I32, I32, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnMat(&s.ones, N, N, N, ones, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateDnMat(&s.out, N, N, N, s.results, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateDnVec(&s.x, N, ones, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&s.y, N, s.results, ACL_FLOAT));
    for (enum operator_kind kind = 0; kind < OPERATORS; kind++)
        assert_true(plan_bytes(&s, kind) <= BUFFER_BYTES);
    return s;
}

static void close_scene(const struct scene *s)
{
    assert_ok(aclsparseDestroySpMat(s->a));
    assert_ok(aclsparseDestroyDnMat(s->ones));
    assert_ok(aclsparseDestroyDnMat(s->out));
    assert_ok(aclsparseDestroyDnVec(s->x));
    assert_ok(aclsparseDestroyDnVec(s->y));
    assert_ok(aclsparseDestroy(s->handle));
    free_buffers();
}

static aclsparseStatus_t preprocess(const struct scene *s, enum operator_kind kind)
{
    return kind == BY_SPMM   ? aclsparseSpMMPreprocess(SPMM(s), s->buffer)
           : kind == BY_SPMV ? aclsparseSpMVPreprocess(SPMV(s), s->buffer)
                             : aclsparseSDDMMPreprocess(SDDMM(s), s->buffer);
}

static aclsparseStatus_t run(const struct scene *s, enum operator_kind kind)
{
    fill(s->results, N * N, NAN);
    return kind == BY_SPMM   ? aclsparseSpMM(SPMM(s), s->buffer)
           : kind == BY_SPMV ? aclsparseSpMV(SPMV(s), s->buffer)
                             : aclsparseSDDMM(SDDMM(s), s->buffer);
}

static void assert_all(const float *array, int count, float x)
{
    for (int i = 0; i < count; i++)
        assert_true(array[i] == x);
}

/* For an A whose values all equal `value`. */
static void assert_right(const struct scene *s, enum operator_kind kind, float value)
{
    assert_ok(run(s, kind));
    if (kind == BY_SDDMM)
        assert_all(s->values, NNZ, N);
    else
        assert_all(s->results, kind == BY_SPMM ? N * N : N, 2 * value);
}

/* Counts left * A in `plan`, and gives the result its arrays. */
static struct product open_product(const struct scene *s, aclsparseSpMatDescr_t left, void *plan)
{
    struct product p;
    size_t size = BUFFER_BYTES;
    int64_t nnz;
    assert_ok(aclsparseCreateCsr(&p.c, N, N, 0, NULL, NULL, NULL, I32, I32, 0, ACL_FLOAT));
    assert_ok(aclsparseSpGEMMCreateDescr(&p.descr));
    assert_ok(aclsparseSpGEMMCompute(SPGEMM(s, left, &p), &size, plan));
    assert_ok(aclsparseSpMatGetSize(p.c, NULL, NULL, &nnz));
    p.values = buffer(nnz, 4);
    assert_ok(aclsparseCsrSetPointers(p.c, buffer(N + 1, 4), buffer(nnz, 4), p.values));
    return p;
}

static void close_product(const struct product *p)
{
    assert_ok(aclsparseDestroySpMat(p->c));
    assert_ok(aclsparseSpGEMMDestroyDescr(p->descr));
}

static void no_plan_passes_for_another_operators(void **state)
{
    for (int i = 0; i < 8 * OPERATORS * OPERATORS; i++) {
        const enum operator_kind first = i % OPERATORS, second = i / OPERATORS % OPERATORS;
        const struct scene s = open_scene(i / (OPERATORS * OPERATORS) * 8);
        assert_ok(preprocess(&s, first));
        assert_ok(preprocess(&s, second));
        assert_right(&s, first, 1);

        fill(s.values, NNZ, 1);
        const struct product p = open_product(&s, s.a, s.buffer);
        assert_right(&s, second, 1);
        assert_ok(aclsparseSpGEMMCopy(SPGEMM(&s, s.a, &p)));
        assert_ok(preprocess(&s, first));
        assert_fails(aclsparseSpGEMMCopy(SPGEMM(&s, s.a, &p)), INVALID, "buffer2 no longer holds");
        close_product(&p);
        close_scene(&s);
    }
}

static void a_spoilt_batch_uses_none_of_its_plans(void **state)
{
    const struct scene s = open_scene(0);
    size_t size;
    assert_ok(aclsparseCsrSetStridedBatch(s.a, MEMBERS, 0, NNZ));
    assert_ok(aclsparseSDDMMGetBufferSize(SDDMM(&s), &size));
    assert_ok(preprocess(&s, BY_SDDMM));

    /* Another plan need not write every byte. */
    memset(s.buffer, 0, 2 * (size_t)CACHE_LINE);
    memset(s.buffer + size / MEMBERS, 0, size / MEMBERS - 2 * (size_t)CACHE_LINE);
    assert_ok(run(&s, BY_SDDMM));
    assert_all(s.values, MEMBERS * NNZ, N);
    close_scene(&s);
}

static void no_older_plan_vouches_for_refused_indices(void **state)
{
    for (enum operator_kind kind = 0; kind < OPERATORS; kind++) {
        const struct scene s = open_scene(0);
        assert_ok(preprocess(&s, kind));
        s.columns[3] = N;
        assert_fails(preprocess(&s, kind), INVALID, "colInd[3] is 40");
        assert_fails(run(&s, kind), INVALID, "colInd[3] is 40");
        close_scene(&s);
    }
}

/* A call that has its plan takes the values that were declared constant from it, and one that has
 * none takes them from A. So changing them behind its back shows which it was. */
static void set_values_unannounced(const struct scene *s, float value)
{
    fill(s->values, NNZ, value);
}

static void declare_values(const struct scene *s, float value)
{
    fill(s->values, NNZ, value);
    assert_ok(xishu_declare_constant_values(s->a));
}

/* Scenes that differ in nothing but their buffers. */
static void copy_scene(struct scene copies[COPIES], const struct scene *s)
{
    for (int i = 0; i < COPIES; i++) {
        copies[i] = *s;
        copies[i].buffer = (char *)buffer(BUFFER_BYTES + CACHE_LINE, 1) + (ptrdiff_t)8 * (i % 8);
    }
}

static void each_of_a_descriptors_buffers_keeps_its_plan(void **state)
{
    const struct scene s = open_scene(0);
    struct scene copies[COPIES];
    copy_scene(copies, &s);
    declare_values(&s, 1);
    for (int i = 0; i < COPIES; i++)
        assert_ok(preprocess(&copies[i], i % 2 ? BY_SPMV : BY_SPMM));
    set_values_unannounced(&s, 5);
    for (int i = 0; i < COPIES; i++) {
        assert_right(&copies[i], i % 2 ? BY_SPMV : BY_SPMM, 1);
        assert_right(&copies[i], i % 2 ? BY_SPMM : BY_SPMV, 5);
    }

    /* A plan that was moved is not the one that the descriptor knows there. */
    memcpy(copies[8].buffer, copies[0].buffer, BUFFER_BYTES);
    assert_right(&copies[8], BY_SPMM, 5);
    assert_right(&copies[0], BY_SPMM, 1);

    declare_values(&s, 3);
    for (int i = 0; i < COPIES; i++)
        assert_right(&copies[i], i % 2 ? BY_SPMV : BY_SPMM, 3);
    close_scene(&s);
}

static void new_arrays_end_the_plan_in_every_buffer(void **state)
{
    for (enum operator_kind kind = 0; kind < OPERATORS; kind++) {
        const struct scene s = open_scene(0);
        struct scene copies[COPIES];
        copy_scene(copies, &s);
        for (int i = 0; i < COPIES; i++)
            assert_ok(preprocess(&copies[i], kind));
        s.columns[3] = N;
        assert_ok(aclsparseCsrSetPointers(s.a, s.offsets, s.columns, s.values));
        for (int i = 0; i < COPIES; i++)
            assert_fails(run(&copies[i], kind), INVALID, "colInd[3] is 40");
        close_scene(&s);
    }
}

static pthread_barrier_t start_together;

static void *keep_preprocessing(void *scene)
{
    bool failed = false;
    pthread_barrier_wait(&start_together);
    for (int round = 0; round < 3 * OPERATORS; round++) /* The last is for SpMM. */
        failed |= preprocess(scene, (round + 1) % OPERATORS) != ACL_SPARSE_STATUS_SUCCESS;
    return failed ? scene : NULL;
}

static void threads_preprocess_one_descriptor_into_their_own_buffers(void **state)
{
    for (int round = 0; round < 10; round++) {
        const struct scene s = open_scene(0);
        struct scene copies[COPIES];
        pthread_t threads[COPIES];
        copy_scene(copies, &s);
        declare_values(&s, 1);
        pthread_barrier_init(&start_together, NULL, COPIES);
        for (int i = 0; i < COPIES; i++) {
            assert_ok(aclsparseCreate(&copies[i].handle));
            assert_ok(pthread_create(&threads[i], NULL, keep_preprocessing, &copies[i]));
        }
        for (int i = 0; i < COPIES; i++) {
            void *failed;
            assert_ok(pthread_join(threads[i], &failed));
            assert_null(failed);
        }
        pthread_barrier_destroy(&start_together);
        set_values_unannounced(&s, 5);
        for (int i = 0; i < COPIES; i++) {
            assert_right(&copies[i], BY_SPMM, 1);
            assert_ok(aclsparseDestroy(copies[i].handle));
        }
        close_scene(&s);
    }
}

static void a_buffer_overwritten_from_either_end_has_no_plan(void **state)
{
    for (int i = 0; i < OPERATORS * 2 * 2 * 8; i++) {
        const enum operator_kind kind = i % OPERATORS;
        const bool at_end = i / OPERATORS & 1, half = i / OPERATORS & 2;
        const struct scene s = open_scene(i / (OPERATORS * 4) * 8);
        const size_t size = plan_bytes(&s, kind), spoilt = half ? size / 2 : 2 * (size_t)CACHE_LINE;
        assert_ok(preprocess(&s, kind));
        memset(s.buffer + (at_end ? size - spoilt : 0), 0xA5, spoilt);
        assert_right(&s, kind, 1);
        s.columns[3] = N; /* Only a call without a plan looks. */
        assert_fails(run(&s, kind), INVALID, "colInd[3] is 40");
        close_scene(&s);
    }
}

static void values_that_sddmm_writes_replace_constant_ones(void **state)
{
    for (enum operator_kind kind = BY_SPMM; kind <= BY_SPMV; kind++) {
        const struct scene s = open_scene(0);
        assert_ok(xishu_declare_constant_values(s.a));
        assert_ok(preprocess(&s, kind));
        assert_right(&s, BY_SDDMM, 1);
        assert_right(&s, kind, N);
        close_scene(&s);
    }
}

static void a_chain_of_products_is_counted_once(void **state)
{
    const struct scene s = open_scene(0);
    const struct product square = open_product(&s, s.a, s.buffer);
    assert_ok(aclsparseSpGEMMCopy(SPGEMM(&s, s.a, &square)));
    const struct product cube = open_product(&s, square.c, buffer(BUFFER_BYTES, 1));
    for (int x = 1; x <= 3; x++) {
        const float term = (float)(x * x * x);
        fill(s.values, NNZ, (float)x);
        assert_ok(aclsparseSpGEMMCopy(SPGEMM(&s, s.a, &square)));
        assert_ok(aclsparseSpGEMMCopy(SPGEMM(&s, square.c, &cube)));
        assert_memory_equal(cube.values, ((float[]){term, 3 * term, 3 * term, term}), 16);
    }
    close_product(&square);
    close_product(&cube);
    close_scene(&s);
}

static void an_output_that_has_grown_needs_new_arrays(void **state)
{
    const struct scene s = open_scene(0);
    assert_ok(aclsparseDenseToSparseAnalysis(s.handle, s.ones, s.a, 0, NULL));
    assert_fails(aclsparseDenseToSparseConvert(s.handle, s.ones, s.a, 0, NULL), INVALID,
                 "colInd is NULL");
    close_scene(&s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_plan_passes_for_another_operators),
        TEST(a_spoilt_batch_uses_none_of_its_plans),
        TEST(no_older_plan_vouches_for_refused_indices),
        TEST(each_of_a_descriptors_buffers_keeps_its_plan),
        TEST(new_arrays_end_the_plan_in_every_buffer),
        TEST(threads_preprocess_one_descriptor_into_their_own_buffers),
        TEST(a_buffer_overwritten_from_either_end_has_no_plan),
        TEST(values_that_sddmm_writes_replace_constant_ones),
        TEST(a_chain_of_products_is_counted_once),
        TEST(an_output_that_has_grown_needs_new_arrays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
