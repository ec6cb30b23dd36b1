#include "support.h"

static uint64_t random_state;
static int64_t live_at_start;

static int64_t live_allocations(void)
{
    release_all_that_is_kept();
    return allocations_live();
}

int set_up(void **state)
{
    seed_random(1);
    guard_starts(false);
    next_isa(ISAS);
    set_strict(false);
    xishu_set_num_threads(3);
    fail_allocation_after(-1);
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

void seed_random(uint64_t seed)
{
    random_state = seed;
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

void *small_integers(int64_t count, aclDataType type)
{
    void *array = buffer(count, size_of(type));
    for (int64_t i = 0; i < count; i++)
        put(array, type, i,
            (double)(type == ACL_INT8 ? random_between(-128, 127) : random_between(-4, 4)));
    return array;
}

void fail_each_allocation(bool (*attempt)(void *context), void *context)
{
    for (int64_t successes = 0;; successes++) {
        const int64_t live = live_allocations(), made = allocations_made();
        clear_message();
        fail_allocation_after(successes);
        const bool succeeded = attempt(context);
        fail_allocation_after(-1);
        const bool injected = allocations_made() - made > successes;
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
