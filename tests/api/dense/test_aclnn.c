#include <float.h>

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_baddbmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_zero.h"
#include "aclnnop/level2/aclnn_gemm.h"
#include "aclnnop/level2/aclnn_matmul.h"
#include "support/support.h"

#define INVALID ACLNN_ERR_PARAM_INVALID
#define NULLPTR ACLNN_ERR_PARAM_NULLPTR
#define DIMS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))
#define FLOATS(...) BUFFER(float, __VA_ARGS__)
#define assert_floats(got, ...)                                                                    \
    assert_memory_equal(got, FLOATS(__VA_ARGS__), sizeof((float[]){__VA_ARGS__}))

static aclTensor *tensors[64];
static size_t tensor_count;
static uint64_t size;
static aclOpExecutor *executor;

static aclTensor *strided(void *data, aclDataType type, int64_t offset, const int64_t *strides,
                          const int64_t *dims, size_t rank)
{
    assert_true(tensor_count < COUNT_OF(tensors));
    aclTensor *t = aclCreateTensor(dims, rank, type, strides, offset, ACL_FORMAT_ND, NULL, 1, data);
    assert_non_null(t);
    return tensors[tensor_count++] = t;
}

static aclTensor *fp32(void *data, const int64_t *dims, size_t rank)
{
    return strided(data, ACL_FLOAT, 0, NULL, dims, rank);
}

static void destroy_tensors(void)
{
    while (tensor_count)
        assert_ok(aclDestroyTensor(tensors[--tensor_count]));
}

static aclnnStatus plan(aclTensor *self, aclTensor *mat1, aclTensor *mat2, aclTensor *out, int math)
{
    return aclnnAddmmGetWorkspaceSize(self, mat1, mat2, NULL, NULL, out, (int8_t)math, &size,
                                      &executor);
}

static void addmm(aclTensor *self, aclTensor *mat1, aclTensor *mat2, aclTensor *out, int math)
{
    assert_ok(plan(self, mat1, mat2, out, math));
    assert_ok(aclnnAddmm(NULL, size, executor, NULL));
}

static void types_mix_on_a_stream_that_outlives_the_descriptors(void **state)
{
    enum { M = 50, N = 61, K = 47, OFFSET = 3 };
    const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    for (int mix = 0; mix < 81; mix += 4) {
        const aclDataType t[] = {types[mix % 3], types[mix / 3 % 3], types[mix / 9 % 3],
                                 types[mix / 27]};
        void *self = small_integers(N, t[0]), *a = small_integers(M * K + OFFSET, t[1]),
             *b = small_integers((int64_t)K * N, t[2]), *out = small_integers((int64_t)M * N, t[3]);
        aclScalar *beta = aclCreateScalar(&(int64_t){-2}, ACL_INT64),
                  *alpha = aclCreateScalar(&(double){0.5}, ACL_DOUBLE);
        assert_ok(aclnnAddmmGetWorkspaceSize(strided(self, t[0], N - 1, (int64_t[]){-1}, DIMS(N)),
                                             strided(a, t[1], OFFSET, NULL, DIMS(M, K)),
                                             strided(b, t[2], 0, (int64_t[]){1, K}, DIMS(K, N)),
                                             beta, alpha, strided(out, t[3], 0, NULL, DIMS(M, N)),
                                             0, &size, &executor));
        destroy_tensors();
        assert_ok(aclDestroyScalar(alpha));
        assert_ok(aclDestroyScalar(beta));
        assert_ok(aclnnAddmm(NULL, size, stream, &executor));
        assert_ok(aclrtSynchronizeStream(stream));
        for (int64_t i = 0; i < (int64_t)M * N; i += 7) {
            double want = -2 * get(self, t[0], N - 1 - i % N);
            for (int64_t p = 0; p < K; p++)
                want += get(a, t[1], OFFSET + i / N * K + p) * get(b, t[2], i % N * K + p) / 2;
            assert_true(get(out, t[3], i) == rounded(want, t[3]));
        }
        free_buffers();
    }
    assert_ok(aclrtDestroyStream(stream));
}

static void self_broadcasts_or_is_the_output(void **state)
{
    float *self = BUFFER(float, 10, 20, 30, 40), *out = buffer(4, sizeof(float));
    aclTensor *a = fp32(FLOATS(1, 2), DIMS(2, 1)), *b = fp32(FLOATS(3, 4), DIMS(1, 2)),
              *c = fp32(out, DIMS(2, 2));
    addmm(fp32(self, NULL, 0), a, b, c, 0);
    assert_floats(out, 13, 14, 16, 18);
    addmm(fp32(self, DIMS(2)), a, b, c, 0);
    assert_floats(out, 13, 24, 16, 28);
    addmm(fp32(self, DIMS(2, 1)), a, b, c, 0);
    assert_floats(out, 13, 14, 26, 28);
    addmm(c, a, b, c, 0);
    assert_floats(out, 16, 18, 32, 36);
    assert_ok(aclnnInplaceAddmmGetWorkspaceSize(c, a, b, NULL, NULL, 0, &size, &executor));
    assert_ok(aclnnInplaceAddmm(NULL, size, executor, NULL));
    assert_floats(out, 19, 22, 38, 44);

    addmm(fp32(self, DIMS(2, 2)), fp32(NULL, DIMS(2, 0)), fp32(NULL, DIMS(0, 2)), c, 0);
    assert_floats(out, 10, 20, 30, 40);
    addmm(fp32(NULL, DIMS(0)), a, fp32(NULL, DIMS(1, 0)), fp32(NULL, DIMS(2, 0)), 0);
    destroy_tensors();
}

static void cube_math_type_rounds_the_factors(void **state)
{
    /* A tie down, a tie up, just over a tie, past fp16's range, under it, and past HF32's. */
    float *x = BUFFER(float, 1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1.1p-11F, 0x1.001p20F, 0x1p-30F,
                      FLT_MAX, NAN);
    const float fp16[] = {1, 1 + 0x1p-9F, 1 + 0x1p-10F, INFINITY, 0, INFINITY};
    const float hf32[] = {1, 1 + 0x1p-9F, 1 + 0x1p-10F, 0x1p20F, 0x1p-30F, INFINITY};
    const float *expected[] = {x, x, fp16, hf32, x};
    float *out = buffer(7, sizeof *out);
    memset(&x[6], 0xFF, sizeof x[6]); /* A NaN that rounding up would carry out of. */
    aclTensor *self = fp32(FLOATS(0), NULL, 0), *unit = fp32(FLOATS(1), DIMS(1, 1));
    aclTensor *operands[2][3] = {{fp32(x, DIMS(7, 1)), unit, fp32(out, DIMS(7, 1))},
                                 {unit, fp32(x, DIMS(1, 7)), fp32(out, DIMS(1, 7))}};
    FOR_EACH_ISA(isa)
        for (int i = 0; i < 10; i++) {
            addmm(self, operands[i % 2][0], operands[i % 2][1], operands[i % 2][2], i / 2);
            assert_memory_equal(out, expected[i / 2], sizeof fp16);
            assert_true(isnan(out[6]));
        }
    addmm(fp32(x, NULL, 0), fp32(x + 1, DIMS(1, 1)), fp32(x + 2, DIMS(1, 1)), fp32(out, DIMS(1, 1)),
          2);
    assert_true(out[0] == x[0] + fp16[1] * fp16[2]);
    destroy_tensors();
}

/* Each has a path of its own through the engine: a vector, a few rows, and many. */
static void every_shape_and_layout_is_rounded(void **state)
{
    enum { K = 70, N = 150 };
    const int64_t rows[] = {1, 3, 40, 140};
    FOR_EACH_ISA(isa)
        for (int how = 0; how < 32; how++) {
            const int64_t m = rows[how % 4];
            float *x = small_integers(m * K, ACL_FLOAT),
                  *y = small_integers((int64_t)K * N, ACL_FLOAT);
            float *want = buffer(m * N, sizeof *want), *out = buffer(m * N, sizeof *out);
            aclTensor *self = fp32(FLOATS(0), NULL, 0),
                      *a = strided(x, ACL_FLOAT, 0, how & 4 ? (int64_t[]){1, m} : NULL, DIMS(m, K)),
                      *b = strided(y, ACL_FLOAT, 0, how & 8 ? (int64_t[]){1, K} : NULL, DIMS(K, N));
            addmm(self, a, b, fp32(want, DIMS(m, N)), 0);
            for (int64_t i = 0; i < m * K; i++)
                x[i] *= 1 + 0x1p-13F;
            for (int64_t i = 0; i < (int64_t)K * N; i++)
                y[i] *= 1 - 0x1p-13F;
            addmm(self, a, b, fp32(out, DIMS(m, N)), how & 16 ? 2 : 3);
            assert_memory_equal(out, want, m * N * sizeof *out);
            destroy_tensors();
            free_buffers();
        }
}

static void an_executor_runs_once_unless_repeatable(void **state)
{
    float *c = BUFFER(float, 0, 1), *a = BUFFER(float, 2, 3), *other = BUFFER(float, 0, 100);
    aclTensor *self = strided(NULL, ACL_FLOAT, 1, NULL, DIMS(1, 1)), *mat = fp32(a, DIMS(1, 1));
    assert_ok(aclnnInplaceAddmmGetWorkspaceSize(self, mat, mat, NULL, NULL, 0, &size, &executor));
    assert_ok(aclSetAclOpExecutorRepeatable(executor));
    assert_fails(aclnnInplaceAddmm(NULL, 0, executor, NULL), NULLPTR, "selfRef's data is NULL");
    assert_ok(AclSetTensorAddr(executor, 0, self, c));
    assert_ok(aclnnInplaceAddmm(NULL, 0, executor, NULL));
    assert_ok(aclnnInplaceAddmm(NULL, 0, executor, NULL));
    assert_ok(AclSetTensorAddr(executor, 3, self, other));
    assert_ok(AclSetTensorAddr(executor, 2, mat, a + 1));
    assert_ok(aclnnInplaceAddmm(NULL, 0, executor, NULL));
    assert_true(c[1] == 9 && other[1] == 106);
    assert_ok(AclSetTensorAddr(executor, 0, self, a));
    assert_fails(aclnnInplaceAddmm(NULL, 0, executor, NULL), INVALID, "selfRef overlaps mat2");
    assert_fails(AclSetTensorAddr(executor, 4, self, c), INVALID, "index is 4");
    assert_ok(aclDestroyAclOpExecutor(executor));
    assert_fails(aclDestroyAclOpExecutor(executor), INVALID, "was destroyed");

    assert_ok(aclnnMmGetWorkspaceSize(mat, mat, self, 0, &size, &executor));
    assert_ok(AclSetTensorAddr(executor, 2, self, c));
    assert_fails(aclnnMm(NULL, 0, executor, c), INVALID, "not a stream");
    assert_ok(aclnnMm(NULL, 0, executor, NULL));
    assert_true(c[1] == 4);
    assert_fails(aclnnMm(NULL, 0, executor, NULL), INVALID, "without being repeatable");
    destroy_tensors();
}

static void mv_takes_strided_vectors(void **state)
{
    float *out = BUFFER(float, 0, 7, 0);
    assert_ok(aclnnMvGetWorkspaceSize(
        fp32(FLOATS(1, 2, 0, 3), DIMS(2, 2)),
        strided(FLOATS(10, 20), ACL_FLOAT, 1, (int64_t[]){-1}, DIMS(2)),
        strided(out, ACL_FLOAT, 0, (int64_t[]){2}, DIMS(2)), 0, &size, &executor));
    assert_ok(aclnnMv(NULL, size, executor, NULL));
    assert_floats(out, 40, 7, 30);
    destroy_tensors();
}

static void batches_broadcast_and_interleave(void **state)
{
    /* Batches of self and mat2, then m, n and k. */
    const int64_t cases[][5] = {{5, 5, 3, 4, 2}, {1, 40, 17, 20, 33}, {2, 1, 100, 120, 130},
                                {3, 3, 2, 2, 0}, {0, 1, 2, 2, 2},     {1, 1, 1, 5, 5}};
    assert_ok(xishu_set_num_threads(3));
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        const int64_t left = cases[c][0], right = cases[c][1], m = cases[c][2], n = cases[c][3],
                      k = cases[c][4], batch = left == 1 ? right : left;
        float *a = small_integers(left * m * k, ACL_FLOAT),
              *b = small_integers(right * k * n, ACL_FLOAT),
              *out = small_integers(batch * m * n, ACL_FLOAT);
        assert_ok(aclnnBatchMatMulGetWorkspaceSize(
            fp32(a, DIMS(left, m, k)), fp32(b, DIMS(right, k, n)),
            strided(out, ACL_FLOAT, 0, (int64_t[]){n, batch * n, 1}, DIMS(batch, m, n)), 0, &size,
            &executor));
        assert_ok(aclnnBatchMatMul(NULL, size, executor, NULL));
        for (int64_t at = 0; at < batch * m * n; at++) {
            const int64_t i = at / n / batch, item = at / n % batch, j = at % n;
            float want = 0;
            for (int64_t p = 0; p < k; p++)
                want += a[(item % left * m + i) * k + p] * b[(item % right * k + p) * n + j];
            assert_true(out[at] == want);
        }
    }
    destroy_tensors();
}

/* Its dimensions lie in a random order, some with gaps and some backwards. */
struct layout {
    int rank;
    int64_t dims[8], strides[8], offset, length;
};

static void append(struct layout *l, int64_t dim)
{
    l->dims[l->rank++] = dim;
}

static void scatter_dimensions(struct layout *l)
{
    const bool plain = random_between(0, 1);
    int order[8] = {0};
    for (int d = 0; d < l->rank; d++) {
        const int other = plain ? d : (int)random_between(0, d);
        order[d] = order[other];
        order[other] = d;
    }
    l->length = 1;
    for (int i = l->rank - 1; i >= 0; i--) {
        const int d = order[i];
        const bool backwards = !plain && random_between(0, 3) == 0;
        l->length += !plain && random_between(0, 3) == 0;
        l->strides[d] = backwards ? -l->length : l->length;
        l->offset += backwards ? greater(l->dims[d] - 1, 0) * l->length : 0;
        l->length *= greater(l->dims[d], 1);
    }
}

static int64_t elements_of(const struct layout *l)
{
    int64_t count = 1;
    for (int d = 0; d < l->rank; d++)
        count *= l->dims[d];
    return count;
}

/* The layout's dimensions go with the indices that end at `end`, and broadcast. */
static int64_t place_of(const struct layout *l, const int64_t *end)
{
    int64_t place = l->offset;
    for (int d = 0; d < l->rank; d++)
        place += end[d - l->rank] % l->dims[d] * l->strides[d];
    return place;
}

static void unravel(const struct layout *l, int64_t number, int64_t *indices)
{
    for (int d = l->rank - 1; d >= 0; number /= l->dims[d--])
        indices[d] = number % l->dims[d];
}

static aclTensor *laid_out(void *data, aclDataType type, const struct layout *l)
{
    return strided(data, type, l->offset, l->strides, l->dims, (size_t)l->rank);
}

static int64_t random_dim(void)
{
    return random_between(0, 30) ? random_between(1, 3) : 0;
}

static void check_matmul(int left_rank, int right_rank, aclrtStream stream)
{
    const int batch_rank = (int)greater(greater(left_rank, right_rank) - 2, 0);
    const int64_t m = random_dim(), n = random_dim(), k = random_dim();
    struct layout a = {0}, b = {0}, c = {0};
    for (int d = batch_rank; d > 0; d--) {
        const int64_t dim = random_dim();
        const int64_t left = d <= left_rank - 2 && random_between(0, 2) ? dim : 1;
        const int64_t right = d <= right_rank - 2 && random_between(0, 2) ? dim : 1;
        if (d <= left_rank - 2)
            append(&a, left);
        if (d <= right_rank - 2)
            append(&b, right);
        append(&c, left == 1 ? right : left);
    }
    if (left_rank > 1)
        append(&a, m), append(&c, m);
    append(&a, k), append(&b, k);
    if (right_rank > 1)
        append(&b, n), append(&c, n);
    scatter_dimensions(&a), scatter_dimensions(&b), scatter_dimensions(&c);

    float *x = small_integers(a.length, ACL_FLOAT), *y = small_integers(b.length, ACL_FLOAT);
    float *out = small_integers(c.length, ACL_FLOAT), *want = buffer_of(out, c.length, sizeof *out);
    for (int64_t number = 0; number < elements_of(&c); number++) {
        int64_t at[8] = {0};
        unravel(&c, number, at);
        float *sum = &want[place_of(&c, at + c.rank)];
        const int64_t i = at[batch_rank], j = at[greater(c.rank - 1, 0)];
        *sum = 0;
        for (int64_t p = 0; p < k; p++) {
            at[batch_rank] = i, at[batch_rank + 1] = p;
            const float factor = x[place_of(&a, at + batch_rank + 2)];
            at[batch_rank] = p, at[batch_rank + 1] = j;
            *sum += factor * y[place_of(&b, at + batch_rank + 1 + (right_rank > 1))];
        }
    }
    assert_ok(aclnnMatmulGetWorkspaceSize(laid_out(x, ACL_FLOAT, &a), laid_out(y, ACL_FLOAT, &b),
                                          laid_out(out, ACL_FLOAT, &c), 1, &size, &executor));
    destroy_tensors();
    assert_ok(aclnnMatmul(NULL, size, executor, stream));
    assert_ok(aclrtSynchronizeStream(stream));
    for (int64_t i = 0; i < c.length; i++)
        if (out[i] != want[i])
            fail_msg("ranks %d and %d: out[%" PRId64 "] is %g, not %g", left_rank, right_rank, i,
                     out[i], want[i]);
    free_buffers();
}

static void matmul_takes_every_pair_of_ranks(void **state)
{
    aclrtStream stream;
    assert_ok(aclrtCreateStream(&stream));
    for (int trial = 0; trial < 36 * 20; trial++)
        check_matmul(1 + trial % 6, 1 + trial / 6 % 6, trial % 5 ? NULL : stream);
    assert_ok(aclrtDestroyStream(stream));
}

static void matmul_checks_all_of_its_batches(void **state)
{
    float *x = buffer(64, sizeof(float)), *y = buffer(64, sizeof(float));
    aclTensor *a = fp32(x, DIMS(2, 1, 2, 2)), *b = fp32(x + 8, DIMS(3, 2, 2));
    aclTensor *outs[] = {fp32(y, DIMS(3, 2, 2, 2)), fp32(y, DIMS(6, 2, 2)),
                         strided(y, ACL_FLOAT, 0, (int64_t[]){8, 4, 2, 1}, DIMS(2, 3, 2, 2)),
                         strided(x, ACL_FLOAT, 30, (int64_t[]){-12, 4, 2, 1}, DIMS(2, 3, 2, 2))};
    const char *reasons[] = {"out is [3, 2, 2, 2]", "out is [6, 2, 2]", "overlaps itself",
                             "out overlaps mat2"};
    for (size_t i = 0; i < COUNT_OF(outs); i++)
        assert_fails(aclnnMatmulGetWorkspaceSize(a, b, outs[i], 0, &size, &executor), INVALID,
                     reasons[i]);
    aclTensor *seven = fp32(x, DIMS(1, 1, 1, 1, 1, 1, 1));
    assert_fails(aclnnMatmulGetWorkspaceSize(seven, seven, seven, 0, &size, &executor), INVALID,
                 "rank 6 at most");
    assert_fails(aclnnMatmulGetWorkspaceSize(fp32(x, NULL, 0), b, b, 0, &size, &executor), INVALID,
                 "self is []");
    destroy_tensors();
}

static void gemm_transposes_and_rebinds_in_its_own_order(void **state)
{
    const float want[4][4] = {
        {39, 45, 87, 101}, {53, 61, 77, 89}, {35, 47, 79, 107}, {47, 63, 69, 93}};
    float *a = FLOATS(1, 2, 3, 4), *b = FLOATS(5, 6, 7, 8);
    for (int trans = 0; trans < 4; trans++) {
        float *c = FLOATS(2, 2, 2, 2);
        float *data[] = {a, b, c, c};
        aclTensor *t = fp32(NULL, DIMS(2, 2));
        assert_ok(aclnnGemmGetWorkspaceSize(t, t, t, 2, 0.5F, trans & 1, trans & 2, t, 1, &size,
                                            &executor));
        for (size_t i = 0; i < COUNT_OF(data); i++)
            assert_ok(AclSetTensorAddr(executor, i, t, data[i]));
        assert_ok(aclnnGemm(NULL, size, executor, NULL));
        assert_memory_equal(c, want[trans], sizeof want[trans]);
    }
    aclTensor *row = fp32(a, DIMS(1, 2)), *out = fp32(b, DIMS(1, 1));
    assert_fails(aclnnGemmGetWorkspaceSize(row, row, out, 1, 0, 1, 1, out, 0, &size, &executor),
                 INVALID, "op(A) is [2, 1], op(B) is [2, 1]");
    assert_fails(aclnnGemmGetWorkspaceSize(row, NULL, out, 1, 0, 0, 0, out, 0, &size, &executor),
                 NULLPTR, "B is NULL");
    destroy_tensors();
}

static void baddbmm_broadcasts_self(void **state)
{
    float *self = FLOATS(10, 20, 30, 40), *out = buffer(4, sizeof(float));
    aclTensor *a = fp32(FLOATS(1, 2), DIMS(2, 1, 1)), *b = fp32(FLOATS(3, 4, 5, 6), DIMS(2, 1, 2)),
              *c = fp32(out, DIMS(2, 1, 2));
    aclTensor *selves[] = {fp32(self, NULL, 0), fp32(self, DIMS(2)), fp32(self, DIMS(2, 1, 1)),
                           fp32(self, DIMS(2, 1, 2))};
    const float want[4][4] = {
        {23, 24, 30, 32}, {23, 44, 30, 52}, {23, 24, 50, 52}, {23, 44, 70, 92}};
    aclScalar *two = aclCreateScalar(&(double){2}, ACL_DOUBLE);
    for (size_t i = 0; i < COUNT_OF(selves); i++) {
        assert_ok(aclnnBaddbmmGetWorkspaceSize(selves[i], a, b, two, NULL, c, 0, &size, &executor));
        assert_ok(aclnnBaddbmm(NULL, size, executor, NULL));
        assert_memory_equal(out, want[i], sizeof want[i]);
    }
    assert_ok(aclnnInplaceBaddbmmGetWorkspaceSize(c, a, b, NULL, two, 0, &size, &executor));
    assert_ok(aclnnInplaceBaddbmm(NULL, size, executor, NULL));
    assert_floats(out, 29, 52, 90, 116);
    assert_fails(aclnnBaddbmmGetWorkspaceSize(fp32(self, DIMS(3, 1, 1)), a, b, NULL, NULL, c, 0,
                                              &size, &executor),
                 INVALID, "[3, 1, 1], which does not broadcast to [2, 1, 2]");
    aclDestroyScalar(two);
    destroy_tensors();
}

static void zero_clears_its_elements_and_no_others(void **state)
{
    const aclDataType types[] = {ACL_BOOL, ACL_FLOAT16, ACL_INT32, ACL_INT64, ACL_COMPLEX128};
    for (int trial = 0; trial < 9 * 5 * 4; trial++) {
        const aclDataType type = types[trial % 5];
        const size_t each = aclDataTypeSize(type);
        struct layout l = {0};
        while (l.rank < trial % 9)
            append(&l, random_dim());
        scatter_dimensions(&l);
        char *data = memset(buffer(l.length, (int64_t)each), 7, l.length * each),
             *want = buffer_of(data, l.length, (int64_t)each);
        for (int64_t number = 0, at[8] = {0}; number < elements_of(&l); number++) {
            unravel(&l, number, at);
            memset(want + place_of(&l, at + l.rank) * each, 0, each);
        }
        assert_ok(aclnnInplaceZeroGetWorkspaceSize(laid_out(data, type, &l), &size, &executor));
        assert_ok(aclnnInplaceZero(NULL, size, executor, NULL));
        assert_memory_equal(data, want, l.length * each);
        destroy_tensors();
        free_buffers();
    }
    assert_fails(aclnnInplaceZeroGetWorkspaceSize(NULL, &size, &executor), NULLPTR, "selfRef");
}

static void bad_arguments(void **state)
{
    float *x = buffer(64, sizeof(float)), *y = buffer(64, sizeof(float));
    aclTensor *a = fp32(x, DIMS(2, 3)), *b = fp32(x, DIMS(3, 4)), *c = fp32(y, DIMS(2, 4));
    assert_fails(plan(NULL, a, b, c, 0), NULLPTR, "aclnnAddmmGetWorkspaceSize: self is NULL");
    assert_fails(plan(c, a, b, NULL, 0), NULLPTR, "out is NULL");
    assert_fails(aclnnMmGetWorkspaceSize(a, b, c, 0, NULL, &executor), NULLPTR, "workspaceSize");
    assert_fails(aclnnAddmm(NULL, 0, NULL, NULL), NULLPTR, "executor is NULL");
    assert_fails(plan(c, a, a, c, 0), INVALID, "mat1 is [2, 3], mat2 is [2, 3] and out is [2, 4]");
    assert_fails(plan(c, fp32(x, DIMS(1, 2, 3)), b, c, 0), INVALID, "mat1 is [1, 2, 3]");
    assert_fails(plan(fp32(x, DIMS(2)), a, b, c, 0), INVALID,
                 "[2], which does not broadcast to [2, 4]");
    assert_fails(plan(fp32(x, DIMS(1, 2, 4)), a, b, c, 0), INVALID, "does not broadcast");
    assert_fails(plan(c, a, b, c, 5), INVALID, "cubeMathType is 5");
    assert_fails(plan(c, strided(x, ACL_INT32, 0, NULL, DIMS(2, 3)), b, c, 0), INVALID,
                 "mat1 is ACL_INT32");
    assert_fails(plan(c, strided(x, 99, 0, NULL, DIMS(2, 3)), b, c, 0), INVALID,
                 "mat1 has type 99");
    assert_fails(plan(c, fp32(y, DIMS(2, 3)), b, c, 0), INVALID, "out overlaps mat1");
    assert_fails(aclnnInplaceAddmmGetWorkspaceSize(fp32(y, DIMS(1, 4)), a, b, NULL, NULL, 0, &size,
                                                   &executor),
                 INVALID, "selfRef is [1, 4]");
    assert_fails(aclnnMvGetWorkspaceSize(a, b, c, 0, &size, &executor), INVALID,
                 "[m, k], [k] and [m]");

    aclTensor *two = fp32(x, DIMS(2, 2, 2));
    aclTensor *outs[] = {fp32(y, DIMS(3, 2, 2)), fp32(x + 6, DIMS(2, 2, 2)),
                         strided(y, ACL_FLOAT, 0, (int64_t[]){3, 2, 1}, DIMS(2, 2, 2)),
                         strided(y, ACL_FLOAT, 0, (int64_t[]){INT64_MAX, 2, 1}, DIMS(2, 2, 2))};
    const char *reasons[] = {"out is [3, 2, 2]", "out overlaps self", "overlaps itself", "2^48"};
    for (size_t i = 0; i < COUNT_OF(outs); i++)
        assert_fails(aclnnBatchMatMulGetWorkspaceSize(two, two, outs[i], 0, &size, &executor),
                     INVALID, reasons[i]);
    assert_null(executor);

    tensors[tensor_count++] =
        aclCreateTensor(DIMS(2, 3), ACL_FLOAT, NULL, 0, ACL_FORMAT_FRACTAL_NZ, NULL, 0, x);
    assert_fails(plan(c, tensors[tensor_count - 1], b, c, 0), INVALID, "FRACTAL_NZ");
    assert_null(aclCreateTensor(DIMS(2, -3), ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, x));
    assert_non_null(strstr(aclGetRecentErrMsg(), "aclCreateTensor: a dimension is -3"));
    assert_null(aclCreateTensor(NULL, 9, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, x));
    assert_null(aclCreateScalar(NULL, ACL_FLOAT));
    assert_null(aclCreateScalar(x, ACL_STRING));
    destroy_tensors();
}

static void strict_mode_follows_the_atlas_a2(void **state)
{
    double x[] = {3, 4};
    aclTensor *wide = strided(x, ACL_DOUBLE, 0, NULL, DIMS(1, 1)),
              *wide_out = strided(x, ACL_DOUBLE, 1, NULL, DIMS(1, 1));
    aclTensor *a = fp32(x, DIMS(1, 1)), *c = fp32(x + 1, DIMS(1, 1));
    addmm(wide, wide, wide, wide_out, 0);
    assert_true(x[1] == 12);
    set_strict(true);
    assert_fails(plan(wide, wide, wide, wide_out, 0), INVALID, "XISHU_STRICT: self is ACL_DOUBLE");
    assert_fails(plan(a, a, a, c, 4), INVALID, "XISHU_STRICT: cubeMathType");
    assert_fails(plan(a, a, a, c, 0), INVALID, "not memory from aclrtMalloc");
    destroy_tensors();
}

static bool attempt_addmm(void *context)
{
    float *out = FLOATS(5);
    aclTensor *in =
        aclCreateTensor(DIMS(1, 1), ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, context);
    aclTensor *c = aclCreateTensor(DIMS(1, 1), ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, out);
    aclnnStatus status = in && c ? plan(c, in, in, c, 0) : ACL_ERROR_BAD_ALLOC;
    if (status == ACLNN_SUCCESS) {
        status = aclnnAddmm(NULL, size, executor, NULL);
        if (status != ACLNN_SUCCESS)
            assert_ok(aclDestroyAclOpExecutor(executor));
    }
    assert_true(status == ACLNN_SUCCESS ? *out == 14 : status == ACL_ERROR_BAD_ALLOC && *out == 5);
    aclDestroyTensor(in);
    aclDestroyTensor(c);
    release_scratch();
    return status == ACLNN_SUCCESS;
}

static void each_allocation_may_fail(void **state)
{
    fail_each_allocation(attempt_addmm, FLOATS(3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(types_mix_on_a_stream_that_outlives_the_descriptors),
        TEST(self_broadcasts_or_is_the_output),
        TEST(cube_math_type_rounds_the_factors),
        TEST(every_shape_and_layout_is_rounded),
        TEST(an_executor_runs_once_unless_repeatable),
        TEST(mv_takes_strided_vectors),
        TEST(batches_broadcast_and_interleave),
        TEST(matmul_takes_every_pair_of_ranks),
        TEST(matmul_checks_all_of_its_batches),
        TEST(gemm_transposes_and_rebinds_in_its_own_order),
        TEST(baddbmm_broadcasts_self),
        TEST(zero_clears_its_elements_and_no_others),
        TEST(bad_arguments),
        TEST(strict_mode_follows_the_atlas_a2),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
