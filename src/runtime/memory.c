#include "runtime/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/error.h"
#include "runtime/limits/capacity.h"

enum { HUGE_PAGE = 2 << 20 };

/* Beyond any machine, and low enough that sums of a few sizes cannot overflow. */
static const size_t largest_block = (size_t)1 << 46;

static _Atomic int64_t made, live, failing = -1;

/* One byte's use makes a whole huge page resident, so a block gets its last one only if that wastes
 * little. */
static size_t with_last_huge_page(size_t bytes)
{
    const size_t whole = (size_t)xs_round_up((int64_t)bytes, HUGE_PAGE);
    return whole - bytes <= bytes / 32 ? whole : bytes;
}

/* Only advice, so failure is harmless. */
static void ask_for_huge_pages(char *block, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    const size_t rest = bytes % HUGE_PAGE;
    madvise(block, bytes - rest, MADV_HUGEPAGE);
    if (rest)
        madvise(block + bytes - rest, rest, MADV_NOHUGEPAGE);
#endif
}

static void *allocate(int64_t count, size_t size, bool allow_huge)
{
    const bool injected = atomic_fetch_add(&made, 1) == atomic_load(&failing);
    void *block = NULL;
    size_t bytes;

    if (!injected && count >= 0 && !__builtin_mul_overflow((size_t)count, size, &bytes) &&
        bytes <= largest_block && xs_memory_fits((double)bytes)) {
        const bool huge = allow_huge && bytes >= HUGE_PAGE;
        if (huge)
            bytes = with_last_huge_page(bytes);
        if (posix_memalign(&block, huge ? HUGE_PAGE : XS_ALIGNMENT, bytes ? bytes : 1) != 0)
            block = NULL;
        if (block && huge)
            ask_for_huge_pages(block, bytes);
    }
    if (block)
        atomic_fetch_add(&live, 1);
    else
        xs_set_message("out of memory: %.0f bytes are needed", (double)count * (double)size);
    return block;
}

void *xs_alloc(int64_t count, size_t size)
{
    return allocate(count, size, true);
}

void *xs_alloc_small_pages(int64_t count, size_t size)
{
    return allocate(count, size, false);
}

void *xs_alloc_zeroed(int64_t count, size_t size)
{
    void *block = xs_alloc(count, size);
    if (block)
        memset(block, 0, (size_t)count * size);
    return block;
}

void *xs_alloc_copy(const void *from, int64_t count, size_t size)
{
    void *block = xs_alloc(count, size);
    if (block && count > 0)
        memcpy(block, from, (size_t)count * size);
    return block;
}

bool xs_grow(void **block, int64_t used, int64_t count, size_t size)
{
    void *grown = xs_alloc(count, size);
    if (!grown)
        return false;
    if (used > 0)
        memcpy(grown, *block, (size_t)used * size);
    xs_free(*block);
    *block = grown;
    return true;
}

void *xs_shrink(void *block, int64_t bytes)
{
    void *rest = realloc(block, (size_t)xs_max(bytes, 1));
    if (!rest || (uintptr_t)rest % XS_ALIGNMENT == 0)
        return rest ? rest : block;
    void *aligned = xs_alloc_copy(rest, bytes, 1);
    xs_free(rest);
    return aligned;
}

void xs_free(const void *block)
{
    if (block) {
        atomic_fetch_sub(&live, 1);
        free((void *)block);
    }
}

void xs_fail_allocation_after(int64_t successes)
{
    atomic_store(&failing, successes < 0 ? -1 : atomic_load(&made) + successes);
}

int64_t xs_allocations_made(void)
{
    return atomic_load(&made);
}

int64_t xs_allocations_live(void)
{
    return atomic_load(&live);
}
