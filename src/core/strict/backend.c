/* The CPU, behind addresses that the host cannot use. A block is a range of unreadable pages for
 * the caller, and ordinary memory for the CPU's back end, whose jobs are translated on their way
 * in. */
#include <pthread.h>
#include <sys/mman.h>

#include "core/backend.h"
#include "core/strict.h"
#include "core/strict/intervals.h"
#include "runtime/memory.h"

struct block {
    struct xs_interval pages; /* With the address just past the end, which views may hold. */
    void *memory;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xs_interval *blocks;

/* The pages of the blocks that were freed last stay reserved. The next block would otherwise get
 * the same address, and a stale pointer would go on working. */
static struct xs_span freed[64];
static size_t times_freed;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* ---- Memory ---- */

static void *allocate(size_t bytes, bool small_pages)
{
    struct block *block = xs_alloc(1, sizeof *block);
    void *memory = block ? xs_cpu_backend.allocate(bytes, small_pages) : NULL;
    void *pages = memory ? mmap(NULL, bytes + 1, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                         : MAP_FAILED;
    if (pages == MAP_FAILED) {
        if (memory)
            xs_set_message("out of memory: no addresses are left for %zu bytes", bytes);
        xs_cpu_backend.release(memory);
        xs_free(block);
        return NULL;
    }
    *block = (struct block){{.lo = (uintptr_t)pages, .hi = (uintptr_t)pages + bytes + 1}, memory};
    lock();
    xs_add_interval(&blocks, &block->pages);
    unlock();
    return pages;
}

static void release(const void *pages)
{
    lock();
    struct block *block = xs_interval_at(blocks, pages);
    if (block) {
        xs_remove_interval(&blocks, &block->pages);
        struct xs_span *oldest = &freed[times_freed++ % COUNT_OF(freed)];
        if (oldest->lo)
            munmap((void *)oldest->lo, oldest->hi - oldest->lo);
        *oldest = (struct xs_span){.lo = block->pages.lo, .hi = block->pages.hi};
    }
    unlock();
    if (!block)
        return;
    xs_cpu_backend.release(block->memory);
    xs_free(block);
}

/* The host's own addresses stay as they are. */
static void *behind(const void *address)
{
    lock();
    const struct block *block = xs_interval_at(blocks, address);
    void *memory = block ? xs_at(block->memory, (int64_t)((uintptr_t)address - block->pages.lo))
                         : (void *)address;
    unlock();
    return memory;
}

static xishu_status copy(void *to, const void *from, size_t bytes)
{
    return xs_cpu_backend.copy(behind(to), behind(from), bytes);
}

static xishu_status fill(void *to, int byte, size_t bytes)
{
    return xs_cpu_backend.fill(behind(to), byte, bytes);
}

/* ---- Jobs ---- */

#define TRANSLATE(pointer) ((pointer) = behind(pointer))

static void translate_sparse(struct xs_sparse *a)
{
    TRANSLATE(a->outer.data);
    TRANSLATE(a->inner.data);
    TRANSLATE(a->values);
}

/* Only the operators and operands that the acl functions have. */
static struct xs_job translated(const struct xs_job *job)
{
    struct xs_job j = *job;
    switch (j.op) {
    case XS_SPMM:
        translate_sparse(&j.spmm.a);
        TRANSLATE(j.spmm.values.data);
        TRANSLATE(j.spmm.b.first.data);
        TRANSLATE(j.spmm.c.first.data);
        break;
    case XS_SPMV:
        translate_sparse(&j.spmv.a);
        TRANSLATE(j.spmv.x.data);
        TRANSLATE(j.spmv.y.data);
        break;
    case XS_SDDMM:
        translate_sparse(&j.sddmm.a);
        TRANSLATE(j.sddmm.x.first.data);
        TRANSLATE(j.sddmm.y.first.data);
        TRANSLATE(j.sddmm.out.data);
        break;
    case XS_SPGEMM:
        translate_sparse(&j.spgemm.a);
        translate_sparse(&j.spgemm.b);
        translate_sparse(&j.spgemm.c);
        break;
    case XS_ADDMM:
        TRANSLATE(j.addmm.addend.first.data);
        TRANSLATE(j.addmm.a.first.data);
        TRANSLATE(j.addmm.b.first.data);
        TRANSLATE(j.addmm.out.first.data);
        break;
    case XS_VECTOR:
        TRANSLATE(j.vector.x.indices.data);
        TRANSLATE(j.vector.x.values);
        TRANSLATE(j.vector.y.values);
        TRANSLATE(j.vector.result);
        break;
    case XS_CONVERT:
        translate_sparse(&j.convert.sparse);
        TRANSLATE(j.convert.dense.data);
        break;
    default:
        break;
    }
    return j;
}

struct call {
    const struct xs_operator_table *op;
    struct xs_job job;
    struct xs_plan plan;
};

static struct call on_the_cpu(const struct xs_job *job, const struct xs_plan *plan)
{
    struct call call = {xs_cpu_backend.operators[job->op], translated(job), *plan};
    TRANSLATE(call.plan.memory);
    return call;
}

static xishu_status prepare(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct call call = on_the_cpu(job, plan);
    return call.op->prepare(&call.job, &call.plan);
}

static bool can_run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct call call = on_the_cpu(job, plan);
    return call.op->can_run(&call.job, &call.plan);
}

static xishu_status run(const struct xs_job *job, const struct xs_plan *plan)
{
    const struct call call = on_the_cpu(job, plan);
    return call.op->run(&call.job, &call.plan);
}

static xishu_status check_indices(const struct xs_sparse *a, int threads)
{
    struct xs_sparse readable = *a;
    translate_sparse(&readable);
    return xs_cpu_backend.check_indices(&readable, threads);
}

/* ---- The table: the CPU's, but for the functions that follow a pointer ---- */

static struct xs_backend backend;

static void make_backend(void)
{
    static struct xs_operator_table operators[XS_OPERATORS];
    backend = xs_cpu_backend;
    backend.allocate = allocate;
    backend.release = release;
    backend.copy = copy;
    backend.fill = fill;
    backend.check_indices = check_indices;
    for (int i = 0; i < XS_OPERATORS; i++) {
        const struct xs_operator_table *cpu = xs_cpu_backend.operators[i];
        operators[i] = *cpu;
        operators[i].prepare = cpu->prepare ? prepare : NULL;
        operators[i].can_run = cpu->can_run ? can_run : NULL;
        operators[i].run = run;
        backend.operators[i] = &operators[i];
    }
}

const struct xs_backend *xs_strict_backend(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_backend);
    return &backend;
}

/* Before a fork, handlers run last first. Queued work needs the lock, so the queue must drain
 * before this one takes it: hence the priority, which registers it ahead of the streams'. */
__attribute__((constructor(101))) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}
