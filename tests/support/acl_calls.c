#include "acl_calls.h"

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_baddbmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_gemm.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_zero.h"

/* Large enough that the matrix products are queued, not run at once. */
enum { N = 300, WIDTH = 24, FEATURES = N * WIDTH, MAX_HELD = 16 };

/* Every stored value of a sparse input, of a dense one, and of an output beforehand. */
enum { SPARSE = 2, DENSE = 3, BEFORE = 7 };

#define I32 ACL_SPARSE_INDEX_32I
#define BASE ACL_SPARSE_INDEX_BASE_ZERO
#define PLAIN ACL_SPARSE_OP_NON_TRANSPOSE

struct client {
    struct acl_options options;
    struct acl_outcome outcome;
    aclsparseHandle_t handle;
    float host_scalars[2], *alpha, *beta;

    const float *output;
    int64_t output_count;
    bool output_on_host;
    float answer;

    void *arrays[MAX_HELD];
    aclsparseSpMatDescr_t sparse_matrices[3];
    aclsparseDnMatDescr_t dense_matrices[2];
    aclsparseDnVecDescr_t dense_vectors[2];
    aclsparseSpVecDescr_t sparse_vector;
    aclsparseSpGEMMDescr_t product;
    aclTensor *tensors[4];
};

/* After a failure, later steps are skipped. Steps do not nest. */
#define STEP(call) (c->outcome.status ? 0 : (c->outcome.status = (int)(call)))

static void *array(struct client *c, size_t bytes)
{
    void **slot = &c->arrays[c->outcome.arrays++];
    if (c->outcome.arrays == c->options.array_on_host)
        *slot = calloc(1, bytes);
    else
        STEP(aclrtMalloc(slot, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return *slot;
}

/* The host never touches the device's arrays. This one frees `host`. */
static void *sent(struct client *c, void *host, size_t bytes)
{
    void *device = array(c, bytes);
    if (c->outcome.arrays == c->options.array_on_host)
        memcpy(device, host, bytes);
    else if (device)
        STEP(aclrtMemcpy(device, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    free(host);
    return device;
}

static float *filled(struct client *c, int64_t count, float value)
{
    float *values = malloc((size_t)count * sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
    return sent(c, values, (size_t)count * sizeof *values);
}

static int32_t *counting(struct client *c, int count)
{
    int32_t *indices = malloc((size_t)count * sizeof *indices);
    for (int i = 0; i < count; i++)
        indices[i] = i;
    return sent(c, indices, (size_t)count * sizeof *indices);
}

/* Each of its values should become `answer`. */
static float *output(struct client *c, int64_t count, float answer)
{
    float *values = filled(c, count, BEFORE);
    c->output = values;
    c->output_count = values ? count : 0;
    c->output_on_host = c->outcome.arrays == c->options.array_on_host;
    c->answer = answer;
    return values;
}

/* alpha is 1 and beta is 0. */
static void make_scalars(struct client *c)
{
    c->host_scalars[0] = 1;
    c->alpha = c->options.device_scalars ? filled(c, 1, 1) : &c->host_scalars[0];
    c->beta = c->options.device_scalars ? filled(c, 1, 0) : &c->host_scalars[1];
}

static aclsparseSpMatDescr_t diagonal(struct client *c, int slot, float *values)
{
    int32_t *offsets = counting(c, N + 1), *columns = counting(c, N);
    STEP(aclsparseCreateCsr(&c->sparse_matrices[slot], N, N, N, offsets, columns, values, I32, I32,
                            BASE, ACL_FLOAT));
    return c->sparse_matrices[slot];
}

static aclsparseSpMatDescr_t empty_matrix(struct client *c, int64_t cols)
{
    STEP(aclsparseCreateCsr(&c->sparse_matrices[2], N, cols, 0, NULL, NULL, NULL, I32, I32, BASE,
                            ACL_FLOAT));
    return c->sparse_matrices[2];
}

static void give_arrays(struct client *c, aclsparseSpMatDescr_t matrix, int nnz, float answer)
{
    int32_t *offsets = counting(c, N + 1), *columns = counting(c, nnz);
    float *values = output(c, nnz, answer);
    STEP(aclsparseCsrSetPointers(matrix, offsets, columns, values));
}

/* Column-major, so that the operators have to pack it. */
static aclsparseDnMatDescr_t dense_matrix(struct client *c, int slot, int64_t cols, float *values)
{
    STEP(aclsparseCreateDnMat(&c->dense_matrices[slot], N, cols, N, values, ACL_FLOAT,
                              ACL_SPARSE_ORDER_COL));
    return c->dense_matrices[slot];
}

static aclsparseDnVecDescr_t dense_vector(struct client *c, int slot, float *values)
{
    STEP(aclsparseCreateDnVec(&c->dense_vectors[slot], N, values, ACL_FLOAT));
    return c->dense_vectors[slot];
}

static aclsparseSpVecDescr_t sparse_vector(struct client *c, float *values)
{
    int32_t *indices = counting(c, N);
    STEP(aclsparseCreateSpVec(&c->sparse_vector, N, N, indices, values, I32, BASE, ACL_FLOAT));
    return c->sparse_vector;
}

/* Synchronizing between the phases keeps a failed Preprocess from being followed by its product. */
#define THREE_PHASES(name, ...)                                                                    \
    do {                                                                                           \
        size_t bytes = 1;                                                                          \
        make_scalars(c);                                                                           \
        STEP(name##GetBufferSize(c->handle, __VA_ARGS__, ACL_FLOAT, 0, &bytes));                   \
        void *plan = array(c, bytes);                                                              \
        STEP(name##Preprocess(c->handle, __VA_ARGS__, ACL_FLOAT, 0, plan));                        \
        STEP(aclrtSynchronizeStream(c->options.stream));                                           \
        STEP(name(c->handle, __VA_ARGS__, ACL_FLOAT, 0, plan));                                    \
    } while (0)

static void spmm(struct client *c)
{
    aclsparseSpMatDescr_t a = diagonal(c, 0, filled(c, N, SPARSE));
    aclsparseDnMatDescr_t b = dense_matrix(c, 0, WIDTH, filled(c, FEATURES, DENSE));
    aclsparseDnMatDescr_t out = dense_matrix(c, 1, WIDTH, output(c, FEATURES, SPARSE * DENSE));
    THREE_PHASES(aclsparseSpMM, PLAIN, PLAIN, c->alpha, a, b, c->beta, out);
}

static void spmv(struct client *c)
{
    aclsparseSpMatDescr_t a = diagonal(c, 0, filled(c, N, SPARSE));
    aclsparseDnVecDescr_t x = dense_vector(c, 0, filled(c, N, DENSE));
    aclsparseDnVecDescr_t y = dense_vector(c, 1, output(c, N, SPARSE * DENSE));
    THREE_PHASES(aclsparseSpMV, ACL_SPARSE_OP_TRANSPOSE, c->alpha, a, x, c->beta, y);
}

static void sddmm(struct client *c)
{
    aclsparseDnMatDescr_t a = dense_matrix(c, 0, WIDTH, filled(c, FEATURES, DENSE));
    aclsparseDnMatDescr_t b = dense_matrix(c, 1, WIDTH, filled(c, FEATURES, DENSE));
    aclsparseSpMatDescr_t out = diagonal(c, 0, output(c, N, WIDTH * DENSE * DENSE));
    THREE_PHASES(aclsparseSDDMM, PLAIN, ACL_SPARSE_OP_TRANSPOSE, c->alpha, a, b, c->beta, out);
}

static void spgemm(struct client *c)
{
    aclsparseSpMatDescr_t a = diagonal(c, 0, filled(c, N, SPARSE));
    aclsparseSpMatDescr_t b = diagonal(c, 1, filled(c, N, SPARSE));
    aclsparseSpMatDescr_t out = empty_matrix(c, N);
    size_t bytes = 1;
    make_scalars(c);
#define ARGUMENTS                                                                                  \
    c->handle, PLAIN, ACL_SPARSE_OP_TRANSPOSE, c->alpha, a, b, c->beta, out, ACL_FLOAT, 0,         \
        c->product
    STEP(aclsparseSpGEMMCreateDescr(&c->product));
    STEP(aclsparseSpGEMMWorkEstimation(ARGUMENTS, &bytes, NULL));
    void *first = array(c, bytes);
    STEP(aclsparseSpGEMMWorkEstimation(ARGUMENTS, &bytes, first));
    STEP(aclsparseSpGEMMCompute(ARGUMENTS, &bytes, NULL));
    void *second = array(c, bytes);
    STEP(aclsparseSpGEMMCompute(ARGUMENTS, &bytes, second));
    give_arrays(c, out, N, SPARSE * SPARSE);
    STEP(aclsparseSpGEMMCopy(ARGUMENTS));
}

static void to_dense(struct client *c)
{
    int32_t *rows = counting(c, N), *columns = (int32_t *)filled(c, N, 0);
    float *values = filled(c, N, SPARSE);
    STEP(aclsparseCreateCoo(&c->sparse_matrices[0], N, 1, N, rows, columns, values, I32, BASE,
                            ACL_FLOAT));
    aclsparseDnMatDescr_t out = dense_matrix(c, 0, 1, output(c, N, SPARSE));
    size_t bytes = 1;
    STEP(aclsparseSparseToDenseGetBufferSize(c->handle, c->sparse_matrices[0], out, 0, &bytes));
    void *unused = array(c, bytes);
    STEP(aclsparseSparseToDense(c->handle, c->sparse_matrices[0], out, 0, unused));
}

static void from_dense(struct client *c)
{
    enum { COLS = 64, NNZ = N * COLS };
    aclsparseDnMatDescr_t a = dense_matrix(c, 0, COLS, filled(c, NNZ, DENSE));
    aclsparseSpMatDescr_t out = empty_matrix(c, COLS);
    size_t bytes = 1;
    STEP(aclsparseDenseToSparseGetBufferSize(c->handle, a, out, 0, &bytes));
    void *first = array(c, bytes), *second = array(c, bytes);
    STEP(aclsparseDenseToSparseAnalysis(c->handle, a, out, 0, first));
    give_arrays(c, out, NNZ, DENSE);
    STEP(aclsparseDenseToSparseConvert(c->handle, a, out, 0, second));
}

static void gather(struct client *c)
{
    aclsparseDnVecDescr_t y = dense_vector(c, 0, filled(c, N, DENSE));
    aclsparseSpVecDescr_t x = sparse_vector(c, output(c, N, DENSE));
    STEP(aclsparseGather(c->handle, y, x));
}

static void scatter(struct client *c)
{
    aclsparseSpVecDescr_t x = sparse_vector(c, filled(c, N, SPARSE));
    aclsparseDnVecDescr_t y = dense_vector(c, 0, output(c, N, SPARSE));
    STEP(aclsparseScatter(c->handle, x, y));
}

static void axpby(struct client *c)
{
    aclsparseSpVecDescr_t x = sparse_vector(c, filled(c, N, SPARSE));
    aclsparseDnVecDescr_t y = dense_vector(c, 0, output(c, N, SPARSE));
    make_scalars(c);
    STEP(aclsparseAxpby(c->handle, c->alpha, x, c->beta, y));
}

static void spvv(struct client *c)
{
    aclsparseSpVecDescr_t x = sparse_vector(c, filled(c, N, SPARSE));
    aclsparseDnVecDescr_t y = dense_vector(c, 0, filled(c, N, DENSE));
    float *result = output(c, 1, N * SPARSE * DENSE);
    size_t bytes = 1;
    STEP(aclsparseSpVVGetBufferSize(c->handle, PLAIN, x, y, result, ACL_FLOAT, &bytes));
    void *unused = array(c, bytes);
    STEP(aclsparseSpVV(c->handle, PLAIN, x, y, result, ACL_FLOAT, unused));
}

enum { LEFT, RIGHT, OUT, SELF };

static aclTensor *tensor(struct client *c, int slot, int rank, const int64_t *dims, float *values)
{
    STEP(!(c->tensors[slot] =
               aclCreateTensor(dims, rank, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, values)));
    return c->tensors[slot];
}

/* [1, N, WIDTH] times [1, WIDTH, n], without the dimensions that the ranks leave no room for. */
static void make_product(struct client *c, int left_rank, int right_rank, float addend)
{
    const int64_t n = right_rank == 1 ? 1 : WIDTH, skipped = 3 - left_rank;
    const int64_t left[] = {1, N, WIDTH}, right[] = {1, WIDTH, n}, out[] = {1, N, n};
    tensor(c, LEFT, left_rank, left + skipped, filled(c, FEATURES, DENSE));
    tensor(c, RIGHT, right_rank, right + skipped, filled(c, WIDTH * n, DENSE));
    tensor(c, OUT, right_rank, out + skipped, output(c, N * n, WIDTH * DENSE * DENSE + addend));
}

/* A refused executor is still the caller's. */
#define TWO_PHASES(name, ...)                                                                      \
    do {                                                                                           \
        uint64_t bytes = 0;                                                                        \
        aclOpExecutor *executor = NULL;                                                            \
        STEP(name##GetWorkspaceSize(__VA_ARGS__, &bytes, &executor));                              \
        void *workspace = bytes ? array(c, bytes) : NULL;                                          \
        STEP((name)(workspace, bytes, executor, c->options.stream));                               \
        if (c->outcome.status)                                                                     \
            aclDestroyAclOpExecutor(executor);                                                     \
    } while (0)

static void addmm(struct client *c)
{
    aclTensor *const *t = c->tensors;
    aclScalar *beta = NULL;
    make_product(c, 2, 2, 2 * DENSE);
    tensor(c, SELF, 1, (int64_t[]){WIDTH}, filled(c, WIDTH, DENSE));
    STEP(!(beta = aclCreateScalar(&(float){2}, ACL_FLOAT)));
    TWO_PHASES(aclnnAddmm, t[SELF], t[LEFT], t[RIGHT], beta, NULL, t[OUT], 0);
    aclDestroyScalar(beta);
}

static void inplace_addmm(struct client *c)
{
    make_product(c, 2, 2, BEFORE);
    TWO_PHASES(aclnnInplaceAddmm, c->tensors[OUT], c->tensors[LEFT], c->tensors[RIGHT], NULL, NULL,
               0);
}

static void mm(struct client *c)
{
    make_product(c, 2, 2, 0);
    TWO_PHASES(aclnnMm, c->tensors[LEFT], c->tensors[RIGHT], c->tensors[OUT], 0);
}

static void mv(struct client *c)
{
    make_product(c, 2, 1, 0);
    TWO_PHASES(aclnnMv, c->tensors[LEFT], c->tensors[RIGHT], c->tensors[OUT], 0);
}

static void batch_matmul(struct client *c)
{
    make_product(c, 3, 3, 0);
    TWO_PHASES(aclnnBatchMatMul, c->tensors[LEFT], c->tensors[RIGHT], c->tensors[OUT], 0);
}

static void gemm(struct client *c)
{
    aclTensor *const *t = c->tensors;
    make_product(c, 2, 2, BEFORE);
    TWO_PHASES(aclnnGemm, t[LEFT], t[RIGHT], t[OUT], 1, 1, 0, 1, t[OUT], 0);
}

static void baddbmm(struct client *c)
{
    aclTensor *const *t = c->tensors;
    make_product(c, 3, 3, DENSE);
    tensor(c, SELF, 1, (int64_t[]){WIDTH}, filled(c, WIDTH, DENSE));
    TWO_PHASES(aclnnBaddbmm, t[SELF], t[LEFT], t[RIGHT], NULL, NULL, t[OUT], 0);
}

static void inplace_baddbmm(struct client *c)
{
    aclTensor *const *t = c->tensors;
    make_product(c, 3, 3, BEFORE);
    TWO_PHASES(aclnnInplaceBaddbmm, t[OUT], t[LEFT], t[RIGHT], NULL, NULL, 0);
}

/* Each factor is broadcast along one dimension, so it takes more than one job. */
static void matmul(struct client *c)
{
    enum { SQUARE = WIDTH * WIDTH };
    aclTensor *const *t = c->tensors;
    tensor(c, LEFT, 4, (int64_t[]){2, 1, WIDTH, WIDTH}, filled(c, (int64_t)2 * SQUARE, DENSE));
    tensor(c, RIGHT, 3, (int64_t[]){3, WIDTH, WIDTH}, filled(c, (int64_t)3 * SQUARE, DENSE));
    tensor(c, OUT, 4, (int64_t[]){2, 3, WIDTH, WIDTH},
           output(c, (int64_t)6 * SQUARE, WIDTH * DENSE * DENSE));
    TWO_PHASES(aclnnMatmul, t[LEFT], t[RIGHT], t[OUT], 0);
}

static void zero(struct client *c)
{
    tensor(c, OUT, 2, (int64_t[]){N, WIDTH}, output(c, FEATURES, 0));
    TWO_PHASES(aclnnInplaceZero, c->tensors[OUT]);
}

static bool output_is_right(const struct client *c)
{
    const size_t bytes = (size_t)c->output_count * sizeof(float);
    float *values = malloc(bytes);
    bool right = aclrtMemcpy(values, bytes, c->output, bytes,
                             c->output_on_host ? ACL_MEMCPY_HOST_TO_HOST
                                               : ACL_MEMCPY_DEVICE_TO_HOST) == ACL_SUCCESS;
    for (int64_t i = 0; right && i < c->output_count; i++)
        right = values[i] == (c->outcome.status ? BEFORE : c->answer);
    free(values);
    return right;
}

static void release(const struct client *c)
{
    for (size_t i = 0; i < COUNT_OF(c->sparse_matrices); i++)
        aclsparseDestroySpMat(c->sparse_matrices[i]);
    for (size_t i = 0; i < COUNT_OF(c->dense_matrices); i++)
        aclsparseDestroyDnMat(c->dense_matrices[i]);
    for (size_t i = 0; i < COUNT_OF(c->dense_vectors); i++)
        aclsparseDestroyDnVec(c->dense_vectors[i]);
    for (size_t i = 0; i < COUNT_OF(c->tensors); i++)
        aclDestroyTensor(c->tensors[i]);
    aclsparseDestroySpVec(c->sparse_vector);
    aclsparseSpGEMMDestroyDescr(c->product);
    aclsparseDestroy(c->handle);
    for (int i = 0; i < c->outcome.arrays; i++)
        if (i + 1 == c->options.array_on_host)
            free(c->arrays[i]);
        else
            aclrtFree(c->arrays[i]);
}

struct acl_outcome run_acl_operator(int number, struct acl_options options)
{
    static const struct {
        const char *name;
        void (*run)(struct client *c);
    } operators[ACL_OPERATORS] = {
        {"SpMM", spmm},
        {"SpMV", spmv},
        {"SDDMM", sddmm},
        {"SpGEMM", spgemm},
        {"SparseToDense", to_dense},
        {"DenseToSparse", from_dense},
        {"Gather", gather},
        {"Scatter", scatter},
        {"Axpby", axpby},
        {"SpVV", spvv},
        {"Addmm", addmm},
        {"InplaceAddmm", inplace_addmm},
        {"Mm", mm},
        {"Mv", mv},
        {"BatchMatMul", batch_matmul},
        {"Gemm", gemm},
        {"Baddbmm", baddbmm},
        {"InplaceBaddbmm", inplace_baddbmm},
        {"Matmul", matmul},
        {"InplaceZero", zero},
    };
    struct client client = {.options = options, .outcome.name = operators[number].name},
                  *c = &client;
    STEP(aclsparseCreate(&c->handle));
    STEP(aclsparseSetStream(c->handle, options.stream));
    if (options.device_scalars)
        STEP(aclsparseSetPointerMode(c->handle, ACL_SPARSE_POINTER_MODE_DEVICE));
    operators[number].run(c);
    if (!options.forgets_to_synchronize) {
        const aclError late = aclrtSynchronizeStream(options.stream);
        STEP(late);
    }

    c->outcome.right = c->output_count ? output_is_right(c) : c->outcome.status != 0;
    (void)aclrtSynchronizeStream(options.stream);
    release(c);
    return c->outcome;
}
