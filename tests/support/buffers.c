#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

enum { MAX_BUFFERS = 4096 };

static struct {
    void *start;
    size_t bytes;
} mappings[MAX_BUFFERS];
static int mapping_count;
static bool guarding_starts;

void *buffer(int64_t count, int64_t size)
{
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = count * size,
                  usable = round_up(bytes, page);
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
