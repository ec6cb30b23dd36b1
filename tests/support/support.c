#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/half.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/stream.h"

enum { MAX_BUFFERS = 4096 };

static struct {
    void *start;
    size_t bytes;
} mappings[MAX_BUFFERS];
static int mapping_count;
static bool guarding_starts;
static uint64_t random_state;
static int64_t live_at_start;

static int64_t live_allocations(void)
{
    xs_stop_executor();
    xs_scratch_release();
    return xs_allocations_live();
}

int set_up(void **state)
{
    random_state = 1;
    guarding_starts = false;
    xs_cap_isa(XS_ISA_COUNT - 1);
    xs_set_strict(false);
    xs_set_threads(3);
    xs_fail_allocation_after(-1);
    live_at_start = live_allocations();
    return 0;
}

int tear_down(void **state)
{
    const int64_t leaked = live_allocations() - live_at_start;
    free_buffers();
    if (leaked)
        print_error("%" PRId64 " blocks leaked\n", leaked);
    return leaked != 0;
}

void check_status(int status, int expected, const char *text, const char *file, int line)
{
    if (status == expected && (!text || strstr(aclGetRecentErrMsg(), text)))
        return;
    print_error("status %d, \"%s\"; expected %d, \"%s\"\n", status, aclGetRecentErrMsg(), expected,
                text ? text : "");
    _fail(file, line);
}

enum xs_isa next_isa(enum xs_isa from)
{
    static bool mentioned[XS_ISA_COUNT];
    for (; from < XS_ISA_COUNT && !xs_cpu()->runs[from]; from++) {
        if (!mentioned[from])
            print_message("This build or processor cannot run %s.\n", xs_isa_name(from));
        mentioned[from] = true;
    }
    xs_cap_isa(from < XS_ISA_COUNT ? from : XS_ISA_COUNT - 1);
    return from;
}

void *buffer(int64_t count, int64_t size)
{
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = count * size,
                  usable = xs_round_up(bytes, page);
    if (bytes == 0)
        return NULL;
    char *start = mmap(NULL, (size_t)(usable + 2 * page), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(start != MAP_FAILED && mapping_count < MAX_BUFFERS);
    assert_int_equal(mprotect(start + page, (size_t)usable, PROT_READ | PROT_WRITE), 0);
    mappings[mapping_count].start = start;
    mappings[mapping_count++].bytes = (size_t)(usable + 2 * page);
    return start + page + (guarding_starts ? 0 : usable - bytes);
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
    while (mapping_count > 0) {
        mapping_count--;
        munmap(mappings[mapping_count].start, mappings[mapping_count].bytes);
    }
}

static uint64_t random_bits(void)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return random_state >> 11;
}

int64_t random_between(int64_t lo, int64_t hi)
{
    return lo + (int64_t)((double)random_bits() * 0x1p-53 * (double)(hi - lo + 1));
}

double random_real(void)
{
    return (double)random_bits() * 0x1p-52 - 1;
}

double get(const void *array, aclDataType type, int64_t i)
{
    switch (type) {
    case ACL_FLOAT:
        return ((const float *)array)[i];
    case ACL_DOUBLE:
        return ((const double *)array)[i];
    case ACL_FLOAT16:
        return xs_from_f16(((const uint16_t *)array)[i]);
    case ACL_BF16:
        return xs_from_bf16(((const uint16_t *)array)[i]);
    case ACL_INT8:
        return ((const int8_t *)array)[i];
    case ACL_INT32:
        return ((const int32_t *)array)[i];
    default:
        assert_int_equal(type, ACL_INT64);
        return (double)((const int64_t *)array)[i];
    }
}

void put(void *array, aclDataType type, int64_t i, double x)
{
    if (type == ACL_FLOAT)
        ((float *)array)[i] = (float)x;
    else if (type == ACL_DOUBLE)
        ((double *)array)[i] = x;
    else if (type == ACL_FLOAT16 || type == ACL_BF16)
        ((uint16_t *)array)[i] = type == ACL_BF16 ? xs_to_bf16((float)x) : xs_to_f16((float)x);
    else if (type == ACL_INT8)
        ((int8_t *)array)[i] = (int8_t)x;
    else
        xs_set_index(array, type == ACL_INT64, i, (int64_t)x);
}

double element(const xishu_dense *d, int64_t i, int64_t j)
{
    return get(d->data, d->type, i * d->row_stride + j * d->col_stride);
}

void set_element(const xishu_dense *d, int64_t i, int64_t j, double x)
{
    put(d->data, d->type, i * d->row_stride + j * d->col_stride, x);
}

void *small_integers(int64_t count, aclDataType type)
{
    void *array = buffer(count, xs_size_of(type));
    for (int64_t i = 0; i < count; i++)
        put(array, type, i,
            (double)(type == ACL_INT8 ? random_between(-128, 127) : random_between(-4, 4)));
    return array;
}

double rounded(double x, aclDataType type)
{
    void *slot = malloc(sizeof x);
    put(slot, type, 0, x);
    x = get(slot, type, 0);
    free(slot);
    return x;
}

void fail_each_allocation(bool (*attempt)(void *context), void *context)
{
    for (int64_t successes = 0;; successes++) {
        const int64_t live = live_allocations(), made = xs_allocations_made();
        xs_set_message("no message");
        xs_fail_allocation_after(successes);
        const bool succeeded = attempt(context);
        xs_fail_allocation_after(-1);
        const bool injected = xs_allocations_made() - made > successes;
        assert_int_equal(live_allocations(), live);
        assert_int_equal(succeeded, !injected);
        if (succeeded) {
            assert_true(successes > 0);
            return;
        }
        if (!strstr(aclGetRecentErrMsg(), "out of memory"))
            fail_msg("allocation %" PRId64 " failed with \"%s\"", successes, aclGetRecentErrMsg());
    }
}
