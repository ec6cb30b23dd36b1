/* Lifetime, memory, streams and events. */
#include <semaphore.h>

#include "support/spmm_case.h"

#define INVALID ACL_ERROR_INVALID_PARAM

static sem_t gate;

/* A stream that gets no further until sem_post(&gate). */
static aclrtStream held_stream(void)
{
    aclrtStream stream;
    sem_init(&gate, 0, 0);
    assert_ok(aclrtCreateStream(&stream));
    hold_stream(stream, &gate);
    return stream;
}

static void init_and_finalize_report_repeats_and_stay_usable(void **state)
{
    for (int round = 0; round < 2; round++) {
        assert_ok(aclInit(NULL));
        assert_fails(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE, "already");
        aclrtStream stream = held_stream();
        sem_post(&gate);
        assert_ok(aclrtResetDevice(0));
        assert_ok(aclFinalize());
        assert_ok(aclrtDestroyStream(stream));
        assert_fails(aclFinalize(), ACL_ERROR_REPEAT_FINALIZE, "already");
    }
}

static void there_is_one_device_and_any_number_of_contexts(void **state)
{
    uint32_t count;
    int32_t device = -1;
    aclrtContext first, made, current;
    assert_ok(aclrtGetDeviceCount(&count));
    assert_ok(aclrtGetDevice(&device));
    assert_true(count == 1 && device == 0);
    assert_fails(aclrtSetDevice(1), ACL_ERROR_INVALID_DEVICE, "deviceId is 1");
    assert_fails(aclrtGetDevice(NULL), INVALID, "deviceId is NULL");
    assert_ok(aclrtGetCurrentContext(&first));
    assert_ok(aclrtCreateContext(&made, 0));
    assert_ok(aclrtGetCurrentContext(&current));
    assert_true(current == made && made != first);
    assert_ok(aclrtDestroyContext(made));
    assert_fails(aclrtSetCurrentContext(made), INVALID, "was destroyed");
    assert_fails(aclrtDestroyContext(first), INVALID, "not from aclrtCreateContext");
    assert_ok(aclrtSetCurrentContext(first));
}

static void blocks_are_aligned_and_tracked(void **state)
{
    void *block, *host;
    size_t free_bytes, total_bytes;
    for (size_t size = 0; size < 9000000; size = size * 50 + 1) {
        assert_ok(aclrtMalloc(&block, size, size % 3));
        assert_true(block && (uintptr_t)block % 128 == 0);
        assert_ok(aclrtMemset(block, size, 1, size));
        assert_fails(aclrtMemset(block, SIZE_MAX, 1, size + 1), INVALID, "bytes left in its block");
        assert_ok(aclrtFree(block));
        assert_fails(aclrtFree(block), INVALID, "was freed");
    }
    assert_ok(aclrtMallocHost(&host, 64));
    assert_fails(aclrtFree(host), INVALID, "not from aclrtMalloc");
    assert_fails(aclrtFreeHost((char *)host + 1), INVALID, "not from aclrtMallocHost");
    assert_ok(aclrtFreeHost(host));
    assert_ok(aclrtFree(NULL));
    assert_fails(aclrtMalloc(&block, SIZE_MAX, 0), ACL_ERROR_BAD_ALLOC, "out of memory");
    assert_null(block);
    assert_fails(aclrtMalloc(&block, 1, 9), INVALID, "policy is 9");
    assert_ok(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
    assert_in_range(free_bytes, 1, total_bytes);
}

static void copies_check_their_arguments(void **state)
{
    char text[] = "abcdef";
    assert_fails(aclrtMemcpy(text, 2, "xyz", 3, ACL_MEMCPY_DEFAULT), INVALID,
                 "count is 3, but destMax is 2");
    assert_fails(aclrtMemcpy(text, 6, NULL, 3, ACL_MEMCPY_DEFAULT), INVALID, "src is NULL");
    assert_fails(aclrtMemcpy(NULL, 6, text, 3, ACL_MEMCPY_DEFAULT), INVALID, "dst is NULL");
    assert_fails(aclrtMemcpy(text, 6, "xyz", 3, 5), INVALID, "kind is 5");
    assert_ok(aclrtMemcpy(NULL, 0, NULL, 0, ACL_MEMCPY_DEFAULT));
    assert_ok(aclrtMemcpy(text + 1, 5, text, 4, ACL_MEMCPY_DEVICE_TO_DEVICE));
    assert_string_equal(text, "aabcdf");
}

static void work_runs_later_in_order_and_a_blocking_copy_waits(void **state)
{
    aclrtStream stream = held_stream();
    char a[2] = "0", b[2] = "0", c[2] = "0";
    assert_ok(aclrtMemsetAsync(a, 1, '1', 1, stream));
    assert_ok(aclrtMemcpyAsync(b, 1, a, 1, ACL_MEMCPY_DEFAULT, stream));
    assert_ok(aclrtMemsetAsync(a, 1, '2', 1, stream));
    assert_true(*a == '0' && *b == '0');
    sem_post(&gate);
    assert_ok(aclrtMemcpy(c, 1, b, 1, ACL_MEMCPY_DEFAULT));
    assert_true(*a == '2' && *c == '1');
    assert_ok(aclrtDestroyStream(stream));
    assert_fails(aclrtSynchronizeStream(stream), INVALID, "was destroyed");
    assert_fails(aclrtMemsetAsync(a, 1, 0, 1, stream), INVALID, "was destroyed");
}

static void events_order_streams_and_time_them(void **state)
{
    aclrtStream first = held_stream(), second;
    aclrtEvent start, end, abandoned;
    aclrtEventRecordedStatus status;
    char from = 0, to = 0;
    float ms;
    assert_ok(aclrtCreateStreamWithConfig(&second, 0, 0));
    assert_ok(aclrtCreateEvent(&start));
    assert_ok(aclrtCreateEventWithFlag(&end, 8));
    assert_ok(aclrtCreateEvent(&abandoned));
    assert_ok(aclrtRecordEvent(start, NULL));
    assert_ok(aclrtMemsetAsync(&from, 1, 7, 1, first));
    assert_ok(aclrtRecordEvent(end, first));
    assert_ok(aclrtRecordEvent(abandoned, first));
    assert_ok(aclrtDestroyEvent(abandoned));
    assert_ok(aclrtStreamWaitEvent(second, end));
    assert_ok(aclrtMemcpyAsync(&to, 1, &from, 1, ACL_MEMCPY_DEFAULT, second));

    assert_ok(aclrtQueryEventStatus(end, &status));
    assert_int_equal(status, ACL_EVENT_RECORDED_STATUS_NOT_READY);
    assert_fails(aclrtEventElapsedTime(&ms, start, end), INVALID, "endEvent is not recorded");
    sem_post(&gate);
    assert_ok(aclrtSynchronizeEvent(end));
    assert_ok(aclrtQueryEventStatus(end, &status));
    assert_int_equal(status, ACL_EVENT_RECORDED_STATUS_COMPLETE);
    assert_ok(aclrtEventElapsedTime(&ms, start, end));
    assert_ok(aclrtSynchronizeStream(second));
    assert_true(ms > 0 && to == 7);

    assert_ok(aclrtResetEvent(end, first));
    assert_ok(aclrtQueryEventStatus(end, &status));
    assert_int_equal(status, ACL_EVENT_RECORDED_STATUS_NOT_READY);
    assert_ok(aclrtDestroyEvent(start));
    assert_ok(aclrtDestroyEvent(end));
    assert_fails(aclrtRecordEvent(end, first), INVALID, "was destroyed");
    assert_ok(aclrtDestroyStream(first));
    assert_ok(aclrtDestroyStream(second));
}

static void only_the_latest_recording_of_an_event_counts(void **state)
{
    aclrtStream stream = held_stream();
    aclrtEvent start = NULL, end = NULL, forgotten = NULL;
    aclrtEventRecordedStatus status;
    float before, after;
    assert_ok(aclrtCreateEvent(&start) || aclrtCreateEvent(&end) || aclrtCreateEvent(&forgotten));
    assert_ok(aclrtRecordEvent(start, NULL));
    assert_ok(aclrtRecordEvent(end, stream) || aclrtRecordEvent(end, NULL));
    assert_ok(aclrtRecordEvent(forgotten, stream) || aclrtResetEvent(forgotten, stream));
    assert_ok(aclrtEventElapsedTime(&before, start, end));
    sem_post(&gate);
    assert_ok(aclrtDestroyStream(stream));
    assert_ok(aclrtEventElapsedTime(&after, start, end));
    assert_true(after == before);
    assert_ok(aclrtQueryEventStatus(forgotten, &status));
    assert_int_equal(status, ACL_EVENT_RECORDED_STATUS_NOT_READY);
    assert_ok(aclrtDestroyEvent(start) || aclrtDestroyEvent(end) || aclrtDestroyEvent(forgotten));
}

static void a_refused_recording_leaves_the_last_one(void **state)
{
    aclrtStream stream = held_stream();
    aclrtEvent events[2]; /* One is complete at the refusal, and one still queued. */
    aclrtEventRecordedStatus status;
    for (int i = 0; i < 2; i++) {
        assert_ok(aclrtCreateEvent(&events[i]));
        assert_ok(aclrtRecordEvent(events[i], i ? stream : NULL));
        fail_allocation_after(0);
        assert_fails(aclrtRecordEvent(events[i], stream), ACL_ERROR_BAD_ALLOC, "out of memory");
    }
    sem_post(&gate);
    for (int i = 0; i < 2; i++) {
        assert_ok(aclrtSynchronizeEvent(events[i]));
        assert_ok(aclrtQueryEventStatus(events[i], &status));
        assert_int_equal(status, ACL_EVENT_RECORDED_STATUS_COMPLETE);
        assert_ok(aclrtDestroyEvent(events[i]));
    }
    assert_ok(aclrtDestroyStream(stream));
}

static void queued_work_owns_its_descriptors_and_host_scalars(void **state)
{
    for (aclsparsePointerMode_t mode = 0; mode <= 1; mode++) {
        aclrtStream stream = held_stream();
        struct spmm_case t = open_spmm((struct pattern){1, 1, 1, (int64_t[]){0, 1}, (int64_t[]){0}},
                                       1, (struct spmm_options){0});
        float alpha = 1, beta = 0;
        put(t.values, ACL_FLOAT, 0, 2);
        fill_dense(&t.b, 3);
        fill_dense(&t.c, 100);
        assert_ok(aclsparseSetStream(t.handle, stream));
        assert_ok(aclsparseSetPointerMode(t.handle, mode));
        assert_ok(preprocess_spmm(&t));
        assert_ok(aclsparseSpMM(t.handle, 0, 0, &alpha, t.mat_a, t.mat_b, &beta, t.mat_c, ACL_FLOAT,
                                0, t.plan));
        close_spmm(&t);
        alpha = 10;
        beta = 1;
        sem_post(&gate);
        assert_ok(aclrtSynchronizeDevice());
        assert_true(element(&t.c, 0, 0) == (mode == ACL_SPARSE_POINTER_MODE_DEVICE ? 160 : 6));
        assert_ok(aclrtDestroyStream(stream));
    }
}

static bool use_one_of_everything(void *unused)
{
    static char large[1 << 20];
    aclrtStream stream = NULL;
    aclrtEvent event = NULL;
    aclrtContext context = NULL;
    aclsparseHandle_t handle = NULL;
    void *block = NULL, *host = NULL;
    const bool done = !aclrtCreateContext(&context, 0) && !aclrtCreateStream(&stream) &&
                      !aclrtCreateEvent(&event) && !aclsparseCreate(&handle) &&
                      !aclrtMalloc(&block, 9, 0) && !aclrtMallocHost(&host, 9) &&
                      !aclrtMemsetAsync(large, sizeof large, 1, sizeof large, stream);
    assert_ok(aclrtFree(block) || aclrtFreeHost(host) || aclsparseDestroy(handle) ||
              (event && aclrtDestroyEvent(event)) || (stream && aclrtDestroyStream(stream)) ||
              (context && aclrtDestroyContext(context)));
    return done;
}

static void every_allocation_may_fail(void **state)
{
    fail_each_allocation(use_one_of_everything, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(init_and_finalize_report_repeats_and_stay_usable),
        TEST(there_is_one_device_and_any_number_of_contexts),
        TEST(blocks_are_aligned_and_tracked),
        TEST(copies_check_their_arguments),
        TEST(work_runs_later_in_order_and_a_blocking_copy_waits),
        TEST(events_order_streams_and_time_them),
        TEST(only_the_latest_recording_of_an_event_counts),
        TEST(a_refused_recording_leaves_the_last_one),
        TEST(queued_work_owns_its_descriptors_and_host_scalars),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
