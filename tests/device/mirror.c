/* Runs tests of api/ on an OpenCL device, unchanged. It stands in for support/buffers.c.
 *
 * A buffer is a block from aclrtMalloc. Between jobs the test reads and writes pages that are
 * mapped at those same addresses. Around each job they are sent to the device, made to fault as
 * they do for a user, and fetched again. */
#include <sys/mman.h>

#include "api/aclnn/series.h"
#include "core/submit.h"
#include "support/support.h"

enum { MAX_BUFFERS = 4096, VECTOR_BYTES = 16 };

static struct mirror {
    char *block;
    char *on_device; /* A host copy of what the device has. */
    size_t bytes;
} mirrors[MAX_BUFFERS];
static int mirror_count;
static int submissions; /* Under way. A series may submit a job. */
static bool guarding_starts;

static void protect(const struct mirror *m, int access)
{
    assert_int_equal(mprotect(m->block, m->bytes, access), 0);
}

/* Oclgrind guards the block's end. The start is as misaligned as it is on the host. */
void *buffer(int64_t count, int64_t size)
{
    const size_t bytes = (size_t)(count * size), lead = guarding_starts ? 0 : -bytes % VECTOR_BYTES;
    if (bytes == 0)
        return NULL;
    assert_true(mirror_count < MAX_BUFFERS);
    struct mirror *m = &mirrors[mirror_count++];
    *m = (struct mirror){xs_device()->allocate(lead + bytes, false), calloc(lead + bytes, 1),
                         lead + bytes};
    assert_true(m->block && m->on_device);
    assert_ok(xs_device()->fill(m->block, 0, m->bytes));
    protect(m, PROT_READ | PROT_WRITE);
    return m->block + lead;
}

void *buffer_of(const void *from, int64_t count, int64_t size)
{
    return count > 0 ? memcpy(buffer(count, size), from, (size_t)(count * size)) : NULL;
}

void guard_starts(bool starts)
{
    guarding_starts = starts;
}

void free_buffers(void)
{
    while (mirror_count > 0) {
        xs_device()->release(mirrors[--mirror_count].block);
        free(mirrors[mirror_count].on_device);
    }
}

static void hand_to_device(void)
{
    if (submissions++ > 0)
        return;
    for (const struct mirror *m = mirrors; m < mirrors + mirror_count; m++) {
        if (memcmp(m->on_device, m->block, m->bytes) != 0)
            assert_ok(
                xs_device()->copy(m->block, memcpy(m->on_device, m->block, m->bytes), m->bytes));
        protect(m, PROT_NONE);
    }
}

static xishu_status take_back(xishu_status status)
{
    if (--submissions > 0)
        return status;
    xs_wait_for_queue();
    for (const struct mirror *m = mirrors; m < mirrors + mirror_count; m++) {
        protect(m, PROT_READ | PROT_WRITE);
        assert_ok(xs_device()->copy(m->on_device, m->block, m->bytes));
        memcpy(m->block, m->on_device, m->bytes);
    }
    return status;
}

/* NOLINTBEGIN(*-reserved-identifier): the linker chooses these names. */
xishu_status __real_xs_submit(const struct xs_job *job, struct xs_stream *stream,
                              unsigned delivery);
xishu_status __wrap_xs_submit(const struct xs_job *job, struct xs_stream *stream,
                              unsigned delivery);
xishu_status __real_xs_submit_series(const struct xs_series *series, struct xs_stream *stream);
xishu_status __wrap_xs_submit_series(const struct xs_series *series, struct xs_stream *stream);
enum isa __wrap_next_isa(enum isa from);
int64_t __wrap_allocations_live(void);
int64_t __real_allocations_live(void);
int __real__cmocka_run_group_tests(const char *name, const struct CMUnitTest *tests, size_t count,
                                   CMFixtureFunction before, CMFixtureFunction after);
int __wrap__cmocka_run_group_tests(const char *name, const struct CMUnitTest *tests, size_t count,
                                   CMFixtureFunction before, CMFixtureFunction after);

xishu_status __wrap_xs_submit(const struct xs_job *job, struct xs_stream *stream, unsigned delivery)
{
    assert_non_null(xs_backend_of(job)->accelerator);
    hand_to_device();
    return take_back(__real_xs_submit(job, stream, delivery));
}

xishu_status __wrap_xs_submit_series(const struct xs_series *series, struct xs_stream *stream)
{
    hand_to_device();
    return take_back(__real_xs_submit_series(series, stream));
}

/* The processor's instruction sets make no difference here, so one turn is enough. */
enum isa __wrap_next_isa(enum isa from)
{
    return from == ISA_PORTABLE ? ISA_PORTABLE : ISAS;
}

/* A test need not free its buffers, each of which is one of the library's allocations. */
int64_t __wrap_allocations_live(void)
{
    return __real_allocations_live() - mirror_count;
}

/* Runs those that DEVICE_TESTS names, with commas between. */
int __wrap__cmocka_run_group_tests(const char *name, const struct CMUnitTest *tests, size_t count,
                                   CMFixtureFunction before, CMFixtureFunction after)
{
    struct CMUnitTest chosen[64];
    size_t used = 0;
    char *names = getenv("DEVICE_TESTS");
    if (xishu_set_device("opencl") != XISHU_OK) {
        print_error("%s\n", xishu_last_error());
        return 1;
    }
    if (!names)
        return __real__cmocka_run_group_tests(name, tests, count, before, after);
    for (const char *wanted; used < COUNT_OF(chosen) && (wanted = strsep(&names, ","));) {
        size_t i = 0;
        while (i < count && strcmp(tests[i].name, wanted) != 0)
            i++;
        if (i == count) {
            print_error("there is no test %s\n", wanted);
            return 1;
        }
        chosen[used++] = tests[i];
    }
    return __real__cmocka_run_group_tests(name, chosen, used, before, after);
}
/* NOLINTEND(*-reserved-identifier) */
