/* Dense products against the faster of MKL and OpenBLAS, and the balance of each schedule.
 *
 * Shapes are m x n x k and row-major; T marks a transposed operand, and n = 1 is GEMV. All three
 * are called through CBLAS. OpenBLAS has its own threads, so each side first waits for the other
 * pool to stop spinning. bf16 and fp16 go through xishu_gemm with fp32 output, against MKL
 * alone. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/mkl_peer.h"
#include "harness/race.h"
#include "xishu.h"

enum kind { S, D, C, Z, BF16, FP16, KINDS };

static const struct {
    const char *name;
    aclDataType in, out;
    int parts;
} kinds[KINDS] = {
    {"S", ACL_FLOAT, ACL_FLOAT, 1},         {"D", ACL_DOUBLE, ACL_DOUBLE, 1},
    {"C", ACL_COMPLEX64, ACL_COMPLEX64, 2}, {"Z", ACL_COMPLEX128, ACL_COMPLEX128, 2},
    {"bf16", ACL_BF16, ACL_FLOAT, 1},       {"fp16", ACL_FLOAT16, ACL_FLOAT, 1},
};

struct blas {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(cblas_cgemm) *cgemm, *zgemm;
    __typeof__(cblas_sgemv) *sgemv;
    __typeof__(cblas_dgemv) *dgemv;
    __typeof__(cblas_cgemv) *cgemv, *zgemv;
};

static const struct blas mkl = {cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm,
                                cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv};
static struct blas ours, openblas;

/* Row-major c = op(a) * op(b). With n == 1 it is a GEMV. */
struct shape {
    int m, n, k;
    const char *ops; /* Such as "NT". */
};

struct call {
    const struct blas *blas;
    enum kind kind;
    int m, n, k, lda, ldb;
    CBLAS_TRANSPOSE op_a, op_b;
    xishu_dense a, b, c;
};

static void find(void *library, const char *prefix, const char *name, void *function)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    void *address = dlsym(library, symbol);
    if (!address)
        die("%s", dlerror());
    memcpy(function, &address, sizeof address);
}

static void *open_blas(const char *path, const char *prefix, struct blas *blas)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        die("%s", dlerror());
    find(library, prefix, "sgemm", &blas->sgemm);
    find(library, prefix, "dgemm", &blas->dgemm);
    find(library, prefix, "cgemm", &blas->cgemm);
    find(library, prefix, "zgemm", &blas->zgemm);
    find(library, prefix, "sgemv", &blas->sgemv);
    find(library, prefix, "dgemv", &blas->dgemv);
    find(library, prefix, "cgemv", &blas->cgemv);
    find(library, prefix, "zgemv", &blas->zgemv);
    return library;
}

static void start_openblas(void)
{
    /* Its threads then spin for 2^22 cycles: all through a burst, but not through the next side's.
     */
    setenv("OPENBLAS_THREAD_TIMEOUT", "22", 1);
    void *library = open_blas(OPENBLAS_LIBRARY, "scipy_cblas_", &openblas);
    void (*set_threads)(int);
    const char *(*config)(void), *(*core)(void);
    find(library, "scipy_openblas_", "set_num_threads", &set_threads);
    find(library, "scipy_openblas_", "get_config", &config);
    find(library, "scipy_openblas_", "get_corename", &core);
    set_threads(xishu_get_num_threads());
    char version[32] = "", text[80];
    sscanf(config(), "OpenBLAS %31s", version);
    snprintf(text, sizeof text, "%s (%s kernels)", version, core());
    record_version("OpenBLAS", text);
}

static const float one32[2] = {1}, zero32[2];
static const double one64[2] = {1}, zero64[2];

static void run_gemv(void *context)
{
    const struct call *x = context;
    const int rows = x->op_a == CblasNoTrans ? x->m : x->k, cols = x->lda;
    const void *a = x->a.data, *b = x->b.data;
    if (x->kind == S)
        x->blas->sgemv(CblasRowMajor, x->op_a, rows, cols, 1, a, cols, b, 1, 0, x->c.data, 1);
    else if (x->kind == D)
        x->blas->dgemv(CblasRowMajor, x->op_a, rows, cols, 1, a, cols, b, 1, 0, x->c.data, 1);
    else if (x->kind == C)
        x->blas->cgemv(CblasRowMajor, x->op_a, rows, cols, one32, a, cols, b, 1, zero32, x->c.data,
                       1);
    else
        x->blas->zgemv(CblasRowMajor, x->op_a, rows, cols, one64, a, cols, b, 1, zero64, x->c.data,
                       1);
}

static void run_gemm(void *context)
{
    const struct call *x = context;
#define GEMM(function, one, zero)                                                                  \
    function(CblasRowMajor, x->op_a, x->op_b, x->m, x->n, x->k, one, x->a.data, x->lda, x->b.data, \
             x->ldb, zero, x->c.data, x->n)
    if (x->kind == S)
        GEMM(x->blas->sgemm, 1, 0);
    else if (x->kind == D)
        GEMM(x->blas->dgemm, 1, 0);
    else if (x->kind == C)
        GEMM(x->blas->cgemm, one32, zero32);
    else if (x->kind == Z)
        GEMM(x->blas->zgemm, one64, zero64);
    else if (x->kind == BF16)
        GEMM(cblas_gemm_bf16bf16f32, 1, 0);
    else
        GEMM(cblas_gemm_f16f16f32, 1, 0);
#undef GEMM
}

static void run_checked(void *context)
{
    const struct call *x = context;
    require(xishu_gemm(1, &x->a, &x->b, 0, &x->c));
}

/* Small whole numbers, so that every side must give exactly the same answer. */
static xishu_dense random_matrix(enum kind kind, int rows, int cols, bool transposed)
{
    enum { CHOICES = 5 };
    const aclDataType type = kinds[kind].in, part = kind == C   ? ACL_FLOAT
                                                    : kind == Z ? ACL_DOUBLE
                                                                : type;
    const size_t size = aclDataTypeSize(part);
    const int64_t count = (int64_t)rows * cols * kinds[kind].parts;
    double choices[CHOICES + 1];
    const xishu_dense from = xishu_row_major((double[]){-2, -1, 1, 2, 3}, ACL_DOUBLE, 1, CHOICES),
                      to = xishu_row_major(choices, part, 1, CHOICES);
    require(xishu_dense_copy(&from, &to));
    char *values = allocate(count + 4, size);
    for (int64_t i = 0; i < count; i++) /* The next value covers what this one writes too many. */
        memcpy(values + i * size, (char *)choices + random_bits() % CHOICES * size, sizeof(double));
    return (transposed ? xishu_col_major : xishu_row_major)(values, type, rows, cols);
}

static void compare_answers(const struct side *sides, size_t count, const struct call *x)
{
    const int64_t parts = (int64_t)x->m * x->n * kinds[x->kind].parts;
    const bool wide = x->kind == D || x->kind == Z;
    const size_t bytes = (size_t)parts * (wide ? sizeof(double) : sizeof(float));
    void *expected = allocate(1, bytes);
    for (size_t s = 0; s < count; s++) {
        memset(x->c.data, 0xFF, bytes);
        sides[s].run(sides[s].context);
        if (s == 0)
            memcpy(expected, x->c.data, bytes);
        for (int64_t i = 0; i < parts; i++)
            if (wide ? ((double *)expected)[i] != ((double *)x->c.data)[i]
                     : ((float *)expected)[i] != ((float *)x->c.data)[i])
                die("%d x %d x %d differs from %s's", x->m, x->n, x->k, sides[s].name);
    }
    release(expected);
}

static void race_shape(const struct race *race, struct shape s, enum kind kind, bool checked)
{
    char name[64];
    snprintf(name, sizeof name, "%d×%d×%d %s", s.m, s.n, s.k, s.ops);
    if (!wants_race(race) || !wants_case(name) || !wants_column(kinds[kind].name))
        return;

    const bool a_transposed = s.ops[0] == 'T', b_transposed = s.ops[1] == 'T';
    const aclDataType out = kinds[kind].out;
    struct call calls[3] = {
        {&ours, kind, s.m, s.n, s.k, a_transposed ? s.m : s.k, b_transposed ? s.k : s.n,
         a_transposed ? CblasTrans : CblasNoTrans, b_transposed ? CblasTrans : CblasNoTrans,
         random_matrix(kind, s.m, s.k, a_transposed), random_matrix(kind, s.k, s.n, b_transposed),
         xishu_row_major(allocate((int64_t)s.m * s.n, aclDataTypeSize(out)), out, s.m, s.n)}};
    calls[1] = calls[2] = calls[0];
    calls[1].blas = &mkl;
    calls[2].blas = &openblas;

    const bool half = kind >= BF16; /* Which this OpenBLAS and CBLAS both lack. */
    void (*run)(void *) = s.n == 1 ? run_gemv : run_gemm;
    struct side sides[] = {{"Xishu", checked || half ? run_checked : run, &calls[0], 0},
                           {"MKL", run, &calls[1], 0},
                           {"OpenBLAS", run, &calls[2], 0}};
    const size_t count = half ? 2 : 3;
    compare_answers(sides, count, calls);
    time_sides_apart(sides, count, (double[]){3e-3, 0, 10e-3});
    const int parts = kinds[kind].parts;
    record(race, (struct outcome){.name = name,
                                  .column = kinds[kind].name,
                                  .seconds = sides[0].seconds,
                                  .peer = fastest(sides + 1, count - 1),
                                  .operations = 2.0 * s.m * s.n * s.k * parts * parts});
    release(calls->a.data);
    release(calls->b.data);
    release(calls->c.data);
}

static void race_cubes(const struct race *race, const int *sizes, size_t count, enum kind first,
                       enum kind last, bool checked)
{
    for (size_t i = 0; i < count; i++)
        for (enum kind kind = first; kind <= last; kind++)
            race_shape(race, (struct shape){sizes[i], sizes[i], sizes[i], "NN"}, kind, checked);
}

static void race_shapes(const struct race *race, const struct shape *shapes, size_t count,
                        enum kind last)
{
    for (size_t i = 0; i < count; i++)
        for (enum kind kind = S; kind <= last; kind++)
            race_shape(race, shapes[i], kind, false);
}

static void print_balance(void)
{
    const struct shape shapes[] = {{2048, 2048, 2048, ""},
                                   {1000, 1100, 4000, ""},
                                   {200, 300, 20000, ""},
                                   {16, 4096, 4096, ""},
                                   {64, 64, 65536, ""}};
    const int threads[] = {8, 24, 56, 96, 128};
    puts("note\tBalance, **computed** from the partitioner for fp32 and not timed: the threads' "
         "mean "
         "arithmetic over the busiest one's, for sliced-K / split-K / Stream-K. The library's "
         "choice, in bold, also weighs packing and partial sums.\nnote\t");
    printf("note\t| threads |");
    for (size_t t = 0; t < COUNT_OF(threads); t++)
        printf(" %d |", threads[t]);
    puts("\nnote\t| --- | --- | --- | --- | --- | --- |");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const struct shape s = shapes[i];
        printf("note\t| %d×%d×%d |", s.m, s.n, s.k);
        for (size_t t = 0; t < COUNT_OF(threads); t++) {
            xishu_schedule chosen;
            require(xishu_gemm_balance(ACL_FLOAT, s.m, s.n, s.k, threads[t], XISHU_SCHEDULE_AUTO,
                                       &chosen, NULL));
            for (xishu_schedule each = XISHU_SCHEDULE_SLICED_K; each <= XISHU_SCHEDULE_STREAM_K;
                 each++) {
                double balance;
                require(
                    xishu_gemm_balance(ACL_FLOAT, s.m, s.n, s.k, threads[t], each, NULL, &balance));
                printf(each == chosen ? " **%.2f** %c" : " %.2f %c", balance,
                       each == XISHU_SCHEDULE_STREAM_K ? '|' : '/');
            }
        }
        puts("");
    }
}

int main(int argc, char **argv)
{
    static const struct race square = {"square, S and D", 0.95, 0, true},
                             other_types = {"square, C, Z, bf16 and fp16", 0.9, 0, true},
                             skinny = {"skinny and deep", 1.3, 0, true},
                             small = {"small", 0.95, 0, true}, gemv = {"GEMV", 0.95, 0, true},
                             transposed = {"transposed and ragged", 0, 0, true},
                             checked = {"with xishu_gemm's checks, 16³ to 64³", 0, 0, false};
    const int squares[] = {256, 512, 1024, 2048}, smalls[] = {16, 32, 64, 24, 50, 100, 128};
    const struct shape skinnies[] = {
        {16, 4096, 4096, "NN"}, {16, 4096, 4096, "NT"}, {4, 4096, 4096, "NN"},
        {4096, 16, 4096, "NN"}, {64, 64, 65536, "NN"},  {64, 64, 65536, "TN"},
        {16, 16, 262144, "NN"}, {20000, 32, 256, "NN"}, {20000, 256, 32, "NN"}};
    const struct shape vectors[] = {{128, 1, 128, "NN"},   {128, 1, 128, "TN"},
                                    {500, 1, 500, "NN"},   {500, 1, 500, "TN"},
                                    {2048, 1, 2048, "NN"}, {2048, 1, 2048, "TN"}};
    const struct shape others[] = {{512, 512, 512, "NT"},
                                   {512, 512, 512, "TN"},
                                   {512, 512, 512, "TT"},
                                   {701, 703, 699, "NN"},
                                   {64, 64, 64, "NT"}};

    start_suite(argc, argv);
    start_mkl();
    start_openblas();
    open_blas(XISHU_BLAS_LIBRARY, "cblas_", &ours);
    race_cubes(&square, squares, COUNT_OF(squares), S, D, false);
    race_cubes(&other_types, squares, COUNT_OF(squares), C, FP16, false);
    race_shapes(&skinny, skinnies, COUNT_OF(skinnies), D);
    race_cubes(&small, smalls, COUNT_OF(smalls), S, D, false);
    race_shapes(&gemv, vectors, COUNT_OF(vectors), Z);
    race_shapes(&transposed, others, COUNT_OF(others), D);
    race_cubes(&checked, smalls, 3, S, D, true);
    print_balance();
    return 0;
}
