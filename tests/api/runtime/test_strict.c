/* Each mistake that XISHU_STRICT exposes, and beside it the corrected call. What a single operator
 * refuses is among its own tests. */
#include <pthread.h>
#include <signal.h>

#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_zero.h"
#include "support/acl_calls.h"

#define INVALID ACL_ERROR_INVALID_PARAM
#define NN_INVALID ACLNN_ERR_PARAM_INVALID
#define SPARSE_INVALID ACL_SPARSE_STATUS_INVALID_VALUE
#define NO_DEVICE ACL_ERROR_UNINITIALIZE

enum { STREAMS = 3, BYTES = 4 * sizeof(float), WORKSPACE = 1 << 16 };

/* Matrices are 2 x 2. x starts as ones, y as twos, and z as zeros. */
static float *x, *y, *z, host[4];
static aclrtStream streams[STREAMS];
static void *workspaces[STREAMS];
static aclrtEvent event;

static void *on_device(size_t bytes)
{
    void *block;
    assert_ok(aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    return block;
}

static aclError upload(float *to, float value)
{
    return aclrtMemcpy(to, BYTES, (float[]){value, value, value, value}, BYTES,
                       ACL_MEMCPY_HOST_TO_DEVICE);
}

static aclError download(const float *from)
{
    return aclrtMemcpy(host, BYTES, from, BYTES, ACL_MEMCPY_DEVICE_TO_HOST);
}

static float first_of(const float *from)
{
    assert_ok(download(from));
    return host[0];
}

static int open_program(void **state)
{
    set_up(state);
    set_strict(true);
    for (int i = 0; i < STREAMS; i++) {
        assert_ok(aclrtCreateStream(&streams[i]));
        workspaces[i] = on_device(WORKSPACE);
    }
    assert_ok(aclrtCreateEvent(&event));
    assert_ok(upload(x = on_device(BYTES), 1));
    assert_ok(upload(y = on_device(BYTES), 2));
    assert_ok(upload(z = on_device(BYTES), 0));
    return 0;
}

static int close_program(void **state)
{
    for (int i = 0; i < STREAMS; i++) {
        assert_ok(aclrtDestroyStream(streams[i]));
        assert_ok(aclrtFree(workspaces[i]));
    }
    assert_ok(aclrtDestroyEvent(event));
    assert_ok(aclrtFree(x) || aclrtFree(y) || aclrtFree(z));
    return tear_down(state);
}

#define PROGRAM(function) cmocka_unit_test_setup_teardown(function, open_program, close_program)

static aclTensor *view(float *data, int rank, const int64_t *dims, const int64_t *strides)
{
    return aclCreateTensor(dims, rank, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, NULL, 0, data);
}

static uint64_t size;

/* out = a @ b + out. */
static aclOpExecutor *plan(float *a, float *b, float *out, int8_t math)
{
    const int64_t dims[] = {2, 2};
    aclTensor *t[] = {view(out, 2, dims, NULL), view(a, 2, dims, NULL), view(b, 2, dims, NULL)};
    aclOpExecutor *executor;
    assert_ok(
        aclnnInplaceAddmmGetWorkspaceSize(t[0], t[1], t[2], NULL, NULL, math, &size, &executor));
    for (size_t i = 0; i < COUNT_OF(t); i++)
        aclDestroyTensor(t[i]);
    return executor;
}

static aclnnStatus run(xishu_second_phase *phase, aclOpExecutor *executor, int stream)
{
    const aclnnStatus status = phase(workspaces[stream], size, executor, streams[stream]);
    if (status != ACLNN_SUCCESS)
        aclDestroyAclOpExecutor(executor);
    return status;
}

static aclnnStatus multiply(float *a, float *b, float *out, int stream)
{
    return run(aclnnInplaceAddmm, plan(a, b, out, 0), stream);
}

static void link_streams(int from, int to)
{
    assert_ok(aclrtRecordEvent(event, streams[from]));
    assert_ok(aclrtStreamWaitEvent(streams[to], event));
}

/* ---- Memory ---- */

static sigjmp_buf after_fault;

static void leave_fault(int signal)
{
    siglongjmp(after_fault, 1);
}

static bool faults(volatile float *volatile address, volatile bool writing)
{
    struct sigaction before;
    volatile bool faulted = true;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_fault}, &before);
    if (sigsetjmp(after_fault, 1) == 0) {
        *(writing ? address : host) = *(writing ? host : address);
        faulted = false;
    }
    sigaction(SIGSEGV, &before, NULL);
    return faulted;
}

static void the_host_cannot_touch_device_memory(void **state)
{
    float *pinned;
    assert_true(faults(x, false) && faults(x + 3, true));
    assert_ok(multiply(x, y, z, 0));
    assert_true(faults(z, false));
    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(faults(z, false));

    assert_ok(aclrtMallocHost((void **)&pinned, BYTES));
    assert_ok(aclrtMemcpy(pinned, BYTES, z, BYTES, ACL_MEMCPY_DEVICE_TO_HOST));
    assert_false(faults(pinned, false));
    assert_true(host[0] == 4);
    assert_ok(aclrtFreeHost(pinned));
}

static void fresh_memory_is_poisoned(void **state)
{
    float *sum = on_device(BYTES), *large = on_device(3 << 20);
    assert_true(isnan(first_of(large + (2 << 20) / sizeof *large)));
    assert_ok(multiply(x, y, sum, 0));
    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(isnan(first_of(sum)));

    assert_ok(aclrtMemset(sum, BYTES, 0, BYTES));
    assert_ok(multiply(x, y, sum, 0));
    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(first_of(sum) == 4);
    assert_ok(aclrtFree(sum) || aclrtFree(large));
}

static void a_freed_address_does_not_come_back_at_once(void **state)
{
    float *stale = on_device(BYTES);
    assert_ok(aclrtFree(stale));
    float *next = on_device(BYTES);
    assert_fails(upload(stale, 1), INVALID, "dst is not memory from aclrtMalloc, or was freed");
    assert_true(faults(stale, false));
    assert_ok(upload(next, 1) || aclrtFree(next));
}

static void a_copy_must_be_of_its_kind(void **state)
{
    float other[4] = {0};
    for (int sides = 0; sides < 4; sides++)
        for (int kind = 0; kind <= ACL_MEMCPY_DEFAULT; kind++) {
            float *to = sides & 1 ? z : host, *from = sides & 2 ? x : other;
            const bool right = kind == sides || kind == ACL_MEMCPY_DEFAULT;
            assert_fails(aclrtMemcpy(to, BYTES, from, BYTES, kind), right ? 0 : INVALID,
                         right ? NULL : "aclrtMemcpy: XISHU_STRICT: kind is ACL_MEMCPY_");
        }
    assert_fails(aclrtMemcpyAsync(z, BYTES, x, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, streams[0]),
                 INVALID, "HOST_TO_DEVICE, but src is device memory");
}

static void scalars_lie_where_the_pointer_mode_says(void **state)
{
    aclsparseHandle_t handle;
    aclsparseSpVecDescr_t sparse;
    aclsparseDnVecDescr_t dense;
    float one = 1, dot = 0;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateSpVec(&sparse, 1, 1, z, x + 1, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&dense, 1, y, ACL_FLOAT));
#define DOT(result, buffer) aclsparseSpVV(handle, 0, sparse, dense, result, ACL_FLOAT, buffer)
    assert_fails(aclsparseAxpby(handle, &one, sparse, x, dense), SPARSE_INVALID,
                 "beta is device memory, but the handle is in ACL_SPARSE_POINTER_MODE_HOST");
    assert_fails(DOT(y + 1, workspaces[0]), SPARSE_INVALID, "result is device memory");
    assert_ok(aclsparseAxpby(handle, &one, sparse, &one, dense));

    /* A result on the host is ready on return, so the stream has been waited for. */
    assert_ok(aclsparseSetStream(handle, streams[0]));
    assert_ok(DOT(&dot, workspaces[0]));
    assert_true(dot == 3 && first_of(y) == 3);

    assert_ok(aclsparseSetPointerMode(handle, ACL_SPARSE_POINTER_MODE_DEVICE));
    assert_ok(aclsparseAxpby(handle, x, sparse, x, dense));
    assert_fails(aclrtMemset(x, 4, 0, 4), INVALID, "aclsparseAxpby reads it as");
    assert_null(aclCreateScalar(x, ACL_FLOAT));
    assert_non_null(strstr(aclGetRecentErrMsg(), "value is device memory"));
    aclsparseDestroySpVec(sparse);
    aclsparseDestroyDnVec(dense);
    aclsparseDestroy(handle);
}

/* ---- Order. These products are so small that they have finished when their call returns. ---- */

static void a_blocking_copy_needs_a_synchronized_stream(void **state)
{
    assert_ok(multiply(x, y, z, 0));
    host[0] = -1;
    assert_fails(download(z), INVALID,
                 "aclrtMemcpy: XISHU_STRICT: src is read here, but aclnnInplaceAddmm writes it as "
                 "selfRef on stream");
    assert_true(host[0] == -1);
    assert_fails(upload(y, 9), INVALID,
                 "dst is written here, but aclnnInplaceAddmm reads it as mat2");
    assert_fails(aclrtMemset(x + 3, 4, 0, 4), INVALID, "call aclrtSynchronizeStream");
    assert_ok(download(x));
    assert_ok(aclrtSynchronizeStream(streams[1]));
    assert_fails(download(z), INVALID, "not synchronized");

    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(first_of(z) == 4 && first_of(y) == 2);
    assert_ok(upload(y, 9));
}

static void each_way_of_waiting_counts(void **state)
{
    aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
    for (int way = 0; way < 5; way++) {
        assert_ok(multiply(x, y, z, 0));
        link_streams(0, 1);
        assert_fails(download(z), INVALID, "not synchronized");
        assert_ok(way == 0   ? aclrtSynchronizeDevice()
                  : way == 1 ? aclrtSynchronizeEvent(event)
                  : way == 2 ? aclrtSynchronizeStream(streams[1])
                             : ACL_SUCCESS);
        while (way == 3 && status != ACL_EVENT_RECORDED_STATUS_COMPLETE)
            assert_ok(aclrtQueryEventStatus(event, &status));
        if (way == 4)
            assert_ok(aclrtDestroyStream(streams[0]) || aclrtCreateStream(&streams[0]));
        assert_true(first_of(z) == 4 * (way + 1));
    }
}

static void streams_need_an_event_between_them(void **state)
{
    link_streams(0, 1); /* Too early. */
    assert_ok(multiply(x, y, z, 0));
    assert_fails(multiply(z, y, x, 1), NN_INVALID, "no event lies between the two streams");
    assert_fails(aclrtMemsetAsync(y, BYTES, 0, BYTES, streams[1]), INVALID, "reads it as mat2");
    assert_ok(aclrtRecordEvent(event, streams[0]) || aclrtResetEvent(event, streams[0]));
    assert_ok(aclrtStreamWaitEvent(streams[1], event));
    assert_fails(multiply(z, y, x, 1), NN_INVALID, "no event");

    /* Order passes through a stream that does no work. */
    link_streams(0, 2);
    link_streams(2, 1);
    assert_ok(multiply(z, y, x, 1));
    assert_fails(multiply(x, y, z, 0), NN_INVALID, "no event");
    assert_ok(aclrtSynchronizeStream(streams[1]));
    assert_true(first_of(x) == 17 && first_of(z) == 4);
}

static void an_event_covers_only_earlier_work(void **state)
{
    assert_ok(multiply(x, y, z, 0));
    assert_ok(aclrtRecordEvent(event, streams[0]));
    assert_ok(multiply(y, y, x, 0));
    assert_ok(aclrtSynchronizeEvent(event));
    assert_true(first_of(z) == 4);
    assert_fails(download(x), INVALID, "not synchronized");
    assert_fails(upload(y, 0), INVALID, "not synchronized");
}

static void timing_needs_a_wait(void **state)
{
    aclrtEvent end;
    float ms;
    assert_ok(aclrtCreateEvent(&end) || aclrtRecordEvent(event, streams[0]));
    assert_ok(multiply(x, y, z, 0) || aclrtRecordEvent(end, streams[0]));
    assert_fails(aclrtEventElapsedTime(&ms, event, end), INVALID, "endEvent was not synchronized");
    assert_ok(aclrtSynchronizeEvent(end) || multiply(x, y, z, 0));
    assert_ok(aclrtEventElapsedTime(&ms, event, end) || aclrtDestroyEvent(end));
}

static aclnnStatus clear_column(int column, int stream)
{
    aclTensor *t = view(y + column, 1, (int64_t[]){2}, (int64_t[]){2});
    aclOpExecutor *executor;
    assert_ok(aclnnInplaceZeroGetWorkspaceSize(t, &size, &executor));
    aclDestroyTensor(t);
    return run(aclnnInplaceZero, executor, stream);
}

/* One of the two halves of the heads in [2, 4, 1, 1]. */
static aclnnStatus fill_heads(float *heads, int first, int stream)
{
    aclTensor *t[] = {view(x, 4, (int64_t[]){2, 1, 1, 1}, NULL),
                      view(x, 3, (int64_t[]){2, 1, 1}, NULL),
                      view(heads + first, 4, (int64_t[]){2, 2, 1, 1}, (int64_t[]){4, 1, 1, 1})};
    aclOpExecutor *executor;
    assert_ok(aclnnMatmulGetWorkspaceSize(t[0], t[1], t[2], 0, &size, &executor));
    for (size_t i = 0; i < COUNT_OF(t); i++)
        aclDestroyTensor(t[i]);
    return run(aclnnMatmul, executor, stream);
}

static void streams_may_share_inputs_and_split_an_output(void **state)
{
    float *heads = on_device(8 * sizeof *heads);
    assert_ok(clear_column(0, 0) || clear_column(1, 1));
    assert_fails(clear_column(1, 2), NN_INVALID, "aclnnInplaceZero writes it");
    assert_ok(fill_heads(heads, 0, 0) || fill_heads(heads, 2, 1));
    assert_fails(fill_heads(heads, 1, 2), NN_INVALID, "aclnnMatmul writes it as out");
    assert_ok(aclrtSynchronizeDevice() || aclrtFree(heads));
}

/* A box in a tensor of [4, 4, 4], which it may run through backwards. */
struct box {
    int64_t lo[3], hi[3];
};

static aclnnStatus clear_box(float *cube, struct box b, int stream)
{
    int64_t dims[3], strides[] = {16, 4, 1};
    for (int d = 0; d < 3; d++) {
        const bool backwards = random_between(0, 1);
        dims[d] = b.hi[d] - b.lo[d];
        cube += strides[d] * (backwards ? b.hi[d] - 1 : b.lo[d]);
        strides[d] *= backwards ? -1 : 1;
    }
    aclTensor *t[] = {view(NULL, 3, (int64_t[]){dims[0], dims[1], 0}, NULL),
                      view(NULL, 3, (int64_t[]){dims[0], 0, dims[2]}, NULL),
                      view(cube, 3, dims, strides)};
    aclOpExecutor *executor;
    assert_ok(aclnnBatchMatMulGetWorkspaceSize(t[0], t[1], t[2], 0, &size, &executor));
    for (size_t i = 0; i < COUNT_OF(t); i++)
        aclDestroyTensor(t[i]);
    return run(aclnnBatchMatMul, executor, stream);
}

static struct box random_box(void)
{
    struct box b;
    for (int d = 0; d < 3; d++) {
        b.lo[d] = random_between(0, 3);
        b.hi[d] = random_between(b.lo[d] + 1, 4);
    }
    return b;
}

static void streams_may_split_a_batch_along_any_dimension(void **state)
{
    float *cube = on_device(64 * sizeof *cube);
    for (int trial = 0; trial < 600; trial++) {
        struct box a = random_box(), b = random_box();
        bool meet = true;
        for (int d = 0; d < 3; d++)
            meet &= a.lo[d] < b.hi[d] && b.lo[d] < a.hi[d];
        if (!meet) {
            a = b = (struct box){{0}, {4, 4, 4}};
            a.hi[trial % 3] = b.lo[trial % 3] = random_between(1, 3);
        }
        assert_ok(clear_box(cube, a, 0));
        assert_fails(clear_box(cube, b, 1), meet ? NN_INVALID : 0, meet ? "no event" : NULL);
        assert_ok(aclrtSynchronizeDevice());
    }
    assert_ok(aclrtFree(cube));
}

static void memory_is_not_freed_while_work_uses_it(void **state)
{
    float *input = on_device(BYTES), *pinned;
    assert_ok(aclrtMallocHost((void **)&pinned, BYTES));
    assert_ok(upload(input, 3) || multiply(x, input, z, 0));
    assert_ok(aclrtMemcpyAsync(pinned, BYTES, z, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, streams[0]));
    assert_fails(
        aclrtFree(input), INVALID,
        "aclrtFree: XISHU_STRICT: devPtr is freed here, but aclnnInplaceAddmm reads it as mat2");
    assert_fails(aclrtFree(workspaces[0]), INVALID, "writes it as workspace");
    assert_fails(aclrtFreeHost(pinned), INVALID, "aclrtMemcpyAsync writes it as dst");

    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(pinned[3] == 6);
    assert_ok(aclrtFree(input) || aclrtFreeHost(pinned));
}

static void a_loop_that_never_waits_takes_no_more_memory(void **state)
{
    int64_t live = 0;
    for (int turn = 0; turn < 200; turn++) {
        assert_ok(multiply(x, y, z, turn % 2));
        link_streams(turn % 2, 1 - turn % 2);
        release_all_that_is_kept();
        live = turn == 10 ? allocations_live() : live;
    }
    assert_int_equal(allocations_live(), live);
}

/* Against a model that keeps every write, and which streams know of it. */
static void random_programs_get_the_verdict_of_a_model(void **state)
{
    enum { STEPS = 3000, LENGTH = 4000, HOST = 1 << STREAMS };
    static struct {
        int64_t lo, hi;
        unsigned known;
    } writes[STEPS];
    char *block = on_device(LENGTH);
    int count = 0, refused = 0;
    for (int step = 0; step < STEPS; step++) {
        const int s = (int)random_between(0, STREAMS - 1), other = (s + 1) % STREAMS;
        const int64_t action = random_between(0, 99), lo = random_between(0, LENGTH - 100),
                      hi = lo + random_between(1, 100);
        if (action < 8) {
            if (action == 0)
                assert_ok(aclrtSynchronizeStream(streams[s]));
            else
                link_streams(s, other);
            for (int i = 0; i < count; i++)
                writes[i].known |= writes[i].known >> s & 1 ? (action ? 1U << other : HOST) : 0;
            continue;
        }
        bool races = false;
        for (int i = 0; i < count; i++)
            races |=
                writes[i].lo < hi && lo < writes[i].hi && !(writes[i].known & (HOST | 1U << s));
        assert_fails(aclrtMemsetAsync(block + lo, hi - lo, 0, hi - lo, streams[s]),
                     races ? INVALID : 0, NULL);
        writes[count].lo = lo, writes[count].hi = hi, writes[count].known = 1U << s;
        count += !races;
        refused += races;
    }
    assert_true(count > STEPS / 10 && refused > STEPS / 10);
    assert_ok(aclrtSynchronizeDevice() || aclrtFree(block));
}

/* ---- aclnn ---- */

static void the_workspace_is_checked(void **state)
{
    aclOpExecutor *executor = plan(x, y, z, 0);
    assert_true(size > 0);
    char *fitting = on_device(size);
#define RUN(workspace, bytes) aclnnInplaceAddmm(workspace, bytes, executor, streams[0])
    assert_fails(RUN(NULL, size), NN_INVALID, "aclnnInplaceAddmm: XISHU_STRICT: workspace is NULL");
    assert_fails(RUN(fitting, size - 1), NN_INVALID, "workspaceSize is");
    assert_fails(RUN(fitting + 1, size), NN_INVALID, "workspace needs");
    assert_fails(RUN(buffer((int64_t)size, 1), size), NN_INVALID, "workspace is not memory from");
    assert_true(first_of(z) == 0);
    assert_ok(RUN(fitting, size));

    executor = plan(y, y, workspaces[2], 0);
    assert_fails(RUN(workspaces[2], size), NN_INVALID, "workspace overlaps");
    assert_fails(aclnnInplaceAddmm(fitting, size, executor, streams[1]), NN_INVALID,
                 "workspace is written here");
    assert_ok(aclDestroyAclOpExecutor(executor) || aclrtSynchronizeStream(streams[0]));
    assert_true(first_of(z) == 4);
    assert_ok(aclrtFree(fitting));
}

static uint64_t workspace_for(int64_t batch, int64_t heads, int64_t m, int64_t k, int64_t n)
{
    aclTensor *t[] = {view(NULL, 4, (int64_t[]){batch, 1, m, k}, NULL),
                      view(NULL, 3, (int64_t[]){heads, k, n}, NULL),
                      view(NULL, 4, (int64_t[]){batch, heads, m, n}, NULL)};
    aclOpExecutor *executor;
    assert_ok(aclnnMatmulGetWorkspaceSize(t[0], t[1], t[2], 0, &size, &executor));
    for (size_t i = 0; i < COUNT_OF(t); i++)
        aclDestroyTensor(t[i]);
    assert_ok(aclDestroyAclOpExecutor(executor));
    return size;
}

static void the_workspace_grows_with_every_dimension(void **state)
{
    for (int d = 0; d < 5; d++)
        assert_true(workspace_for(2 + (d == 0), 4 + (d == 1), 2 + (d == 2), 2 + (d == 3),
                                  2 + (d == 4)) > workspace_for(2, 4, 2, 2, 2));
}

static void spgemm_needs_its_first_buffer(void **state)
{
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a, c;
    aclsparseSpGEMMDescr_t descr;
    const aclsparseIndexType_t index = ACL_SPARSE_INDEX_32I;
    const float one = 1, zero = 0;
    size_t bytes = WORKSPACE;
    void *first = on_device(bytes);
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseSpGEMMCreateDescr(&descr));
    assert_ok(aclsparseCreateCoo(&a, 1, 1, 1, z, z, y, index, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateCsr(&c, 1, 1, 0, NULL, NULL, NULL, index, index, 0, ACL_FLOAT));
#define SPGEMM(phase, buffer)                                                                      \
    aclsparseSpGEMM##phase(handle, 0, 0, &one, a, a, &zero, c, ACL_FLOAT, 0, descr, &bytes, buffer)
    assert_fails(SPGEMM(Compute, workspaces[0]), SPARSE_INVALID, "descr has no buffer1");
    assert_ok(SPGEMM(WorkEstimation, first) || aclrtFree(first));
    assert_fails(SPGEMM(Compute, workspaces[0]), SPARSE_INVALID, "buffer1 is not memory from");
    assert_ok(SPGEMM(WorkEstimation, workspaces[1]));
    assert_ok(SPGEMM(Compute, workspaces[0]) || SPGEMM(Compute, workspaces[0]));
    aclsparseDestroySpMat(a);
    aclsparseDestroySpMat(c);
    aclsparseSpGEMMDestroyDescr(descr);
    aclsparseDestroy(handle);
}

static void a_refused_preprocess_keeps_the_earlier_plan(void **state)
{
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnMatDescr_t b, c;
    const aclsparseIndexType_t index = ACL_SPARSE_INDEX_32I;
    const float one = 1;
    assert_ok(aclrtMemcpy(z, BYTES, (int32_t[]){0, 1}, 8, ACL_MEMCPY_HOST_TO_DEVICE));
    assert_ok(aclsparseCreate(&handle) || aclsparseSetStream(handle, streams[0]));
    assert_ok(aclsparseCreateCsr(&a, 1, 1, 1, z, z, y, index, index, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnMat(&b, 1, 1, 1, y, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_ok(aclsparseCreateDnMat(&c, 1, 1, 1, x, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
#define SPMM(function) function(handle, 0, 0, &one, a, b, &one, c, ACL_FLOAT, 0, workspaces[0])
    assert_ok(SPMM(aclsparseSpMMPreprocess) || aclsparseSetStream(handle, streams[1]));
    assert_fails(SPMM(aclsparseSpMMPreprocess), SPARSE_INVALID, "buffer is written here");
    assert_ok(aclsparseSetStream(handle, streams[0]) || SPMM(aclsparseSpMM));
    assert_ok(aclrtSynchronizeStream(streams[0]));
    assert_true(first_of(x) == 5);
    aclsparseDestroySpMat(a);
    aclsparseDestroyDnMat(b);
    aclsparseDestroyDnMat(c);
    aclsparseDestroy(handle);
}

static void a_sparse_buffer_is_checked(void **state)
{
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t sparse;
    aclsparseDnMatDescr_t dense;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateCoo(&sparse, 2, 2, 1, z, z, y, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnMat(&dense, 2, 2, 2, x, ACL_FLOAT, ACL_SPARSE_ORDER_ROW));
    assert_fails(aclsparseSparseToDense(handle, sparse, dense, 0, NULL), SPARSE_INVALID,
                 "buffer is NULL");
    assert_fails(aclsparseSparseToDense(handle, sparse, dense, 0, y), SPARSE_INVALID,
                 "buffer needs 64 bytes");
    assert_ok(aclsparseSparseToDense(handle, sparse, dense, 0, workspaces[0]));
    assert_true(first_of(x) == 2); /* With no stream, there is nothing to wait for. */
    aclsparseDestroySpMat(sparse);
    aclsparseDestroyDnMat(dense);
    aclsparseDestroy(handle);
}

static void preprocess_reads_only_the_pattern(void **state)
{
    aclsparseHandle_t handle;
    aclsparseSpMatDescr_t a;
    aclsparseDnVecDescr_t in, out;
    const float one = 1;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseSetStream(handle, streams[0]));
    assert_ok(aclsparseCreateCoo(&a, 1, 1, 1, z, z, x, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&in, 1, y, ACL_FLOAT));
    assert_ok(aclsparseCreateDnVec(&out, 1, y + 1, ACL_FLOAT));
    assert_ok(
        aclsparseSpMVPreprocess(handle, 0, &one, a, in, &one, out, ACL_FLOAT, 0, workspaces[0]));
    assert_ok(upload(x, 5) || upload(y, 6));
    assert_fails(upload(z, 0), INVALID, "aclsparseSpMVPreprocess reads it");
    assert_ok(aclsparseSetStream(handle, streams[1]));
    assert_fails(aclsparseSpMV(handle, 0, &one, a, in, &one, out, ACL_FLOAT, 0, workspaces[0]),
                 SPARSE_INVALID, "buffer is read here");
    aclsparseDestroySpMat(a);
    aclsparseDestroyDnVec(in);
    aclsparseDestroyDnVec(out);
    aclsparseDestroy(handle);
}

static void an_executor_belongs_to_its_operator(void **state)
{
    assert_fails(run(aclnnMm, plan(x, y, z, 0), 0), NN_INVALID,
                 "aclnnMm: XISHU_STRICT: executor was made by aclnnInplaceAddmmGetWorkspaceSize");
    assert_fails(run(aclnnAddmm, plan(x, y, z, 0), 0), NN_INVALID, "for another operator");
    assert_true(first_of(z) == 0);
    assert_ok(run(aclnnInplaceAddmm, plan(x, y, z, 0), 0));
}

static void cube_math_type_1_rounds_to_hf32(void **state)
{
    const float fine = 0x1.001p20F; /* Beyond fp16's range, and HF32's precision. */
    assert_ok(upload(y, fine));
    for (int8_t math = 0; math < 2; math++) {
        assert_ok(upload(z, 0) || run(aclnnInplaceAddmm, plan(x, y, z, math), 0));
        assert_ok(aclrtSynchronizeStream(streams[0]));
        assert_true(first_of(z) == (math ? 0x1p21F : 2 * fine));
    }
}

/* ---- The device's life ---- */

struct visit {
    aclrtContext context;
    bool sets_device;
    aclError status, probe;
    char message[200];
};

static void *visit_device(void *argument)
{
    struct visit *v = argument;
    v->probe = aclrtGetDevice(&(int32_t){-1});
    v->status = v->context       ? aclrtSetCurrentContext(v->context)
                : v->sets_device ? aclrtSetDevice(0)
                                 : ACL_SUCCESS;
    if (v->status == ACL_SUCCESS)
        v->status = upload(z, 1);
    snprintf(v->message, sizeof v->message, "%s", aclGetRecentErrMsg());
    if (v->sets_device)
        aclrtResetDevice(0);
    return NULL;
}

static void each_thread_needs_a_device(void **state)
{
    struct visit visits[] = {{0}, {.sets_device = true}, {0}};
    assert_ok(aclrtGetCurrentContext(&visits[2].context));
    for (size_t i = 0; i < COUNT_OF(visits); i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, visit_device, &visits[i]), 0);
        pthread_join(thread, NULL);
        assert_int_equal(visits[i].probe, NO_DEVICE);
        assert_int_equal(visits[i].status, i ? ACL_SUCCESS : NO_DEVICE);
    }
    assert_non_null(strstr(visits[0].message, "this thread has no device; call aclrtSetDevice"));
    assert_ok(multiply(x, y, z, 0)); /* Another thread's reset left this one its device. */
}

static void assert_no_work_is_taken(aclOpExecutor *executor, const char *text)
{
    void *made;
    assert_fails(aclrtMalloc(&made, 1, 0), NO_DEVICE, text);
    assert_fails(aclrtCreateStream(&made), NO_DEVICE, text);
    assert_fails(aclrtGetMemInfo(ACL_HBM_MEM, &(size_t){0}, &(size_t){0}), NO_DEVICE, text);
    assert_fails(aclrtRecordEvent(event, streams[0]), NO_DEVICE, text);
    assert_fails(aclrtSynchronizeStream(streams[0]), NO_DEVICE, text);
    assert_fails(aclrtMemset(z, BYTES, 0, BYTES), NO_DEVICE, text);
    assert_fails(run(aclnnInplaceAddmm, executor, 0), NO_DEVICE, text);

    aclsparseHandle_t handle;
    aclsparseSpVecDescr_t sparse;
    aclsparseDnVecDescr_t dense;
    assert_ok(aclsparseCreate(&handle));
    assert_ok(aclsparseCreateDnVec(&dense, 1, y, ACL_FLOAT));
    assert_ok(aclsparseCreateSpVec(&sparse, 1, 1, z, x, ACL_SPARSE_INDEX_32I, 0, ACL_FLOAT));
    assert_fails(aclsparseScatter(handle, sparse, dense), ACL_SPARSE_STATUS_NOT_INITIALIZED, text);
    aclsparseDestroySpVec(sparse);
    aclsparseDestroyDnVec(dense);
    aclsparseDestroy(handle);
}

static void assert_only_new_things_work(void)
{
    float *fresh = on_device(BYTES);
    assert_fails(download(x), INVALID, "src is memory that ended with");
    assert_fails(aclrtMemsetAsync(fresh, BYTES, 0, BYTES, streams[0]), INVALID, "ended with");
    assert_ok(upload(fresh, 1) || aclrtFree(fresh));
}

static void nothing_outlives_a_reset(void **state)
{
    aclOpExecutor *executor = plan(x, y, z, 0);
    assert_ok(aclrtSetDevice(0) || multiply(x, y, z, 0) || aclrtResetDevice(0));
    assert_no_work_is_taken(executor, "ended with aclrtResetDevice");
    assert_ok(aclrtSetDevice(0));
    assert_only_new_things_work();
    assert_ok(aclrtResetDevice(0)); /* Clients destroy their streams after it. */
}

static void nothing_outlives_finalize(void **state)
{
    aclOpExecutor *executor = plan(x, y, z, 0);
    assert_ok(aclFinalize());
    assert_no_work_is_taken(executor, "aclFinalize has been called");
    assert_fails(aclrtSetDevice(0), NO_DEVICE, "aclFinalize has been called");
    assert_ok(aclInit(NULL) || aclrtSetDevice(0));
    assert_only_new_things_work();
}

static void a_context_stands_in_for_a_device(void **state)
{
    aclrtContext context;
    assert_ok(aclrtResetDevice(0));
    assert_ok(aclrtCreateContext(&context, 0));
    assert_only_new_things_work();
    assert_ok(aclrtDestroyContext(context));
    assert_fails(aclrtSynchronizeDevice(), NO_DEVICE, "context was destroyed");
}

/* ---- Every operator ---- */

static void every_array_must_come_from_the_device(void **state)
{
    struct acl_options options = {.stream = streams[0], .device_scalars = true};
    for (int number = 0; number < ACL_OPERATORS; number++) {
        options.array_on_host = 0;
        const struct acl_outcome right = run_acl_operator(number, options);
        assert_ok(right.status);
        assert_true(right.right && right.arrays >= 2);

        while (++options.array_on_host <= right.arrays) {
            const struct acl_outcome strict = run_acl_operator(number, options);
            if (!strict.status || !strict.right ||
                !strstr(aclGetRecentErrMsg(), "is not memory from aclrtMalloc"))
                fail_msg("%s with array %d on the host: status %d, \"%s\"", strict.name,
                         options.array_on_host, strict.status, aclGetRecentErrMsg());

            set_strict(false);
            const struct acl_outcome lenient = run_acl_operator(number, options);
            set_strict(true);
            assert_ok(lenient.status);
            assert_true(lenient.right);
        }
    }
}

static void every_output_must_be_waited_for(void **state)
{
    const struct acl_options options = {streams[0], .device_scalars = true,
                                        .forgets_to_synchronize = true};
    for (int number = 0; number < ACL_OPERATORS; number++) {
        clear_message();
        const struct acl_outcome outcome = run_acl_operator(number, options);
        if (outcome.status || outcome.right || !strstr(aclGetRecentErrMsg(), "not synchronized"))
            fail_msg("%s: status %d, \"%s\"", outcome.name, outcome.status, aclGetRecentErrMsg());
    }
}

static bool attempt_operator(void *number)
{
    struct acl_options options = {.device_scalars = true};
    if (aclrtCreateStream(&options.stream) != ACL_SUCCESS)
        return false;
    const struct acl_outcome outcome = run_acl_operator(*(int *)number, options);
    assert_true(outcome.right);
    assert_ok(aclrtDestroyStream(options.stream));
    return outcome.status == 0;
}

static void each_allocation_may_fail(void **state)
{
    for (int number = 0; number < ACL_OPERATORS; number++)
        fail_each_allocation(attempt_operator, &number);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROGRAM(the_host_cannot_touch_device_memory),
        PROGRAM(fresh_memory_is_poisoned),
        PROGRAM(a_freed_address_does_not_come_back_at_once),
        PROGRAM(a_copy_must_be_of_its_kind),
        PROGRAM(scalars_lie_where_the_pointer_mode_says),
        PROGRAM(a_blocking_copy_needs_a_synchronized_stream),
        PROGRAM(each_way_of_waiting_counts),
        PROGRAM(streams_need_an_event_between_them),
        PROGRAM(an_event_covers_only_earlier_work),
        PROGRAM(timing_needs_a_wait),
        PROGRAM(streams_may_share_inputs_and_split_an_output),
        PROGRAM(streams_may_split_a_batch_along_any_dimension),
        PROGRAM(memory_is_not_freed_while_work_uses_it),
        PROGRAM(a_loop_that_never_waits_takes_no_more_memory),
        PROGRAM(random_programs_get_the_verdict_of_a_model),
        PROGRAM(the_workspace_is_checked),
        PROGRAM(the_workspace_grows_with_every_dimension),
        PROGRAM(spgemm_needs_its_first_buffer),
        PROGRAM(a_refused_preprocess_keeps_the_earlier_plan),
        PROGRAM(a_sparse_buffer_is_checked),
        PROGRAM(preprocess_reads_only_the_pattern),
        PROGRAM(an_executor_belongs_to_its_operator),
        PROGRAM(cube_math_type_1_rounds_to_hf32),
        PROGRAM(each_thread_needs_a_device),
        PROGRAM(nothing_outlives_a_reset),
        PROGRAM(nothing_outlives_finalize),
        PROGRAM(a_context_stands_in_for_a_device),
        PROGRAM(every_array_must_come_from_the_device),
        PROGRAM(every_output_must_be_waited_for),
        PROGRAM(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
