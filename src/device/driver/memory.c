#include "device/driver/memory.h"

#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/memory.h"

enum { NOTES = 16 };

struct block {
    uintptr_t start;
    size_t bytes;
    cl_mem memory;
    /* The latest words that the host wrote, until anything else may have. Every product reads its
     * plan's stamps and counts, and would otherwise stop the device to do so. */
    struct note {
        int64_t offset, bytes;
        uint64_t word;
    } notes[NOTES];
    unsigned notes_taken;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static size_t bytes_held;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* A block's end belongs to it, so a pointer just past an array is not taken for the host's. */
static int compare(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    return a->start + a->bytes < b->start ? -1 : b->start + b->bytes < a->start;
}

static struct block *find(const void *address)
{
    struct block key;
    key.start = (uintptr_t)address;
    key.bytes = 0;
    struct block *const *node = tfind(&key, &tree, compare);
    return node ? *node : NULL;
}

static int64_t offset_in(const struct block *block, const void *address)
{
    return (int64_t)((uintptr_t)address - block->start);
}

static void free_block(struct block *block)
{
    if (block->memory && !xs_driver_is_lost())
        xs_cl.ReleaseMemObject(block->memory);
    if (block->start)
        munmap((void *)block->start, block->bytes + 1);
    xs_free(block);
}

static bool place_block(const struct xs_opencl_device *device, struct block *block)
{
    int32_t code;
    if (block->bytes > (size_t)device->info.memory_bytes)
        return false;
    block->memory = xs_cl.CreateBuffer(device->context, CL_MEM_READ_WRITE,
                                       block->bytes ? block->bytes : 1, NULL, &code);
    void *start = code == CL_SUCCESS ? mmap(NULL, block->bytes + 1, PROT_NONE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                     : MAP_FAILED;
    if (start == MAP_FAILED)
        return false;
    block->start = (uintptr_t)start;
    lock();
    const bool added = tsearch(block, &tree, compare) != NULL;
    bytes_held += added ? block->bytes : 0;
    unlock();
    return added;
}

void *xs_device_allocate(size_t bytes, bool small_pages)
{
    const struct xs_opencl_device *device;
    (void)small_pages;
    struct block *block =
        xs_open_device(&device) == XISHU_OK ? xs_alloc_zeroed(1, sizeof *block) : NULL;
    if (!block)
        return NULL;
    block->bytes = bytes;
    if (place_block(device, block))
        return (void *)block->start;
    free_block(block);
    xs_set_message("out of memory: %s has no room for a block of %zu bytes", device->info.model,
                   bytes);
    return NULL;
}

void xs_device_release(const void *address)
{
    lock();
    struct block *block = find(address);
    if (block) {
        tdelete(block, &tree, compare);
        bytes_held -= block->bytes;
    }
    unlock();
    if (block)
        free_block(block);
}

int64_t xs_device_room_at(const void *address)
{
    lock();
    const struct block *block = find(address);
    const int64_t room = block ? (int64_t)block->bytes - offset_in(block, address) : -1;
    unlock();
    return room;
}

/* OpenCL does not say what other programs hold. */
xishu_status xs_device_memory_info(size_t *free_bytes, size_t *total_bytes)
{
    const struct xs_opencl_device *device;
    XS_TRY(xs_open_device(&device));
    *total_bytes = (size_t)device->info.memory_bytes;
    lock();
    *free_bytes = bytes_held < *total_bytes ? *total_bytes - bytes_held : 0;
    unlock();
    return XISHU_OK;
}

/* ---- Places, and notes of what is there ---- */

/* Drops the notes of the bytes from `lo` to `hi` around the address, which are about to change. */
static struct xs_place place_of(const void *address, int64_t lo, int64_t hi)
{
    struct xs_place place = {0};
    lock();
    struct block *block = find(address);
    if (block)
        place = (struct xs_place){block->memory, offset_in(block, address)};
    for (int i = 0; block && lo < hi && i < NOTES; i++) {
        struct note *note = &block->notes[i];
        if (note->offset - place.offset < hi && note->offset + note->bytes - place.offset > lo)
            note->bytes = 0;
    }
    unlock();
    return place;
}

struct xs_place xs_input_at(const void *address)
{
    return place_of(address, 0, 0);
}

struct xs_place xs_output_at(const void *address)
{
    return place_of(address, INT64_MIN, INT64_MAX);
}

static void take_note(const void *address, const void *word, size_t bytes)
{
    lock();
    struct block *block = find(address);
    if (block) {
        struct note *note = &block->notes[block->notes_taken++ % NOTES];
        *note = (struct note){offset_in(block, address), (int64_t)bytes, 0};
        memcpy(&note->word, word, bytes);
    }
    unlock();
}

static bool recall(void *word, const void *address, size_t bytes)
{
    bool found = false;
    lock();
    const struct block *block = find(address);
    for (int i = 0; block && !found && i < NOTES; i++) {
        const struct note *note = &block->notes[i];
        found = note->offset == offset_in(block, address) && note->bytes == (int64_t)bytes;
        if (found)
            memcpy(word, &note->word, bytes);
    }
    unlock();
    return found;
}

/* ---- Copies ---- */

static xishu_status check_room(const void *address, size_t bytes)
{
    const int64_t room = xs_device_room_at(address);
    if (room < 0 || (size_t)room >= bytes)
        return XISHU_OK;
    return XS_FAIL(XISHU_ERROR_VALUE, "%zu bytes at %p pass the end of its block", bytes, address);
}

static xishu_status copy_within(struct xs_queue *queue, struct xs_place to, struct xs_place from,
                                int64_t bytes)
{
    if (to.memory != from.memory || to.offset + bytes <= from.offset ||
        from.offset + bytes <= to.offset)
        return XS_CL(EnqueueCopyBuffer, queue->commands, from.memory, to.memory,
                     (size_t)from.offset, (size_t)to.offset, (size_t)bytes, 0, NULL, NULL);
    /* OpenCL refuses an overlap. */
    struct xs_place between;
    XS_TRY(xs_queue_scratch(queue, bytes, &between));
    XS_TRY(XS_CL(EnqueueCopyBuffer, queue->commands, from.memory, between.memory,
                 (size_t)from.offset, 0, (size_t)bytes, 0, NULL, NULL));
    return XS_CL(EnqueueCopyBuffer, queue->commands, between.memory, to.memory, 0,
                 (size_t)to.offset, (size_t)bytes, 0, NULL, NULL);
}

xishu_status xs_device_copy(void *to, const void *from, size_t bytes)
{
    struct xs_queue *queue;
    if (bytes == 0)
        return XISHU_OK;
    XS_TRY(check_room(to, bytes));
    XS_TRY(check_room(from, bytes));
    const struct xs_place target = place_of(to, 0, (int64_t)bytes), source = xs_input_at(from);
    if (!target.memory && !source.memory) {
        memmove(to, from, bytes);
        return XISHU_OK;
    }
    XS_TRY(xs_open_queue(&queue));
    if (!target.memory)
        return recall(to, from, bytes) ? XISHU_OK : xs_download(queue, to, source, (int64_t)bytes);
    if (source.memory)
        return xs_end_work(copy_within(queue, target, source, (int64_t)bytes));
    XS_TRY(xs_upload(queue, target, from, (int64_t)bytes));
    if (bytes <= sizeof(uint64_t))
        take_note(to, from, bytes);
    /* A blocking write promises only that the source is free again. */
    return xs_end_work(XISHU_OK);
}

xishu_status xs_device_fill(void *to, int byte, size_t bytes)
{
    struct xs_queue *queue;
    XS_TRY(check_room(to, bytes));
    const struct xs_place target = place_of(to, 0, (int64_t)bytes);
    if (!target.memory) {
        memset(to, byte, bytes);
        return XISHU_OK;
    }
    XS_TRY(xs_open_queue(&queue));
    return xs_end_work(xs_fill(queue, target, byte, (int64_t)bytes));
}
