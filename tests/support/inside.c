#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"
#include "runtime/stream.h"
#include "support.h"

_Static_assert((int)ISAS == XS_ISA_COUNT && (int)ISA_AVX2 == XS_ISA_AVX2, "the same order");

void set_strict(bool strict)
{
    xs_set_strict(strict);
    if (strict)
        assert_ok(aclrtSetDevice(0));
}

enum isa next_isa(enum isa from)
{
    static bool mentioned[ISAS];
    for (; from < ISAS && !xs_cpu()->runs[from]; from++) {
        if (!mentioned[from])
            print_message("This build or processor cannot run %s.\n",
                          xs_isa_name((enum xs_isa)from));
        mentioned[from] = true;
    }
    xs_cap_isa((enum xs_isa)(from < ISAS ? from : ISAS - 1));
    return from;
}

bool pretend_caches(int machine)
{
    static int64_t sizes[MACHINES][3] = {{0},
                                         {48 << 10, 1 << 20, 32 << 20},  /* Zen 5 */
                                         {48 << 10, 2 << 20, 105 << 20}, /* Sapphire Rapids */
                                         {8 << 10, 32 << 10, 128 << 10}};
    struct xs_cpu *cpu = (struct xs_cpu *)xs_cpu();
    if (!sizes[0][0]) {
        sizes[0][0] = cpu->l1_bytes;
        sizes[0][1] = cpu->l2_bytes;
        sizes[0][2] = cpu->l3_bytes;
    }
    const int64_t *chosen = sizes[machine < MACHINES ? machine : 0];
    cpu->l1_bytes = chosen[0];
    cpu->l2_bytes = chosen[1];
    cpu->l3_bytes = chosen[2];
    return machine < MACHINES;
}

int64_t last_cache_bytes(void)
{
    return xs_cpu()->l3_bytes;
}

int64_t allocations_made(void)
{
    return xs_allocations_made();
}

int64_t allocations_live(void)
{
    return xs_allocations_live();
}

void fail_allocation_after(int64_t successes)
{
    xs_fail_allocation_after(successes);
}

void release_scratch(void)
{
    xs_scratch_release();
}

void release_all_that_is_kept(void)
{
    xs_stop_executor();
    xs_scratch_release();
}

void clear_message(void)
{
    xs_set_message(NO_MESSAGE);
}

static xishu_status wait_at_gate(const void *gate)
{
    sem_wait(*(sem_t *const *)gate);
    return XISHU_OK;
}

void hold_stream(aclrtStream stream, sem_t *gate)
{
    assert_ok(xs_enqueue(
        stream, &(struct xs_command){"gate", wait_at_gate, &gate, sizeof(sem_t *), false}));
}
