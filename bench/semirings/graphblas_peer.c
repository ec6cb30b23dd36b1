#include "graphblas_peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../harness/race.h"
#include "xishu.h"

enum { HUGE_PAGE = 2 << 20, GRB_NONBLOCKING = 0, GRB_MAJOR_VERSION = 11, GRB_THREADS = 7086 };

extern struct grb_object *const GrB_GLOBAL;
int GxB_init(int mode, void *(*)(size_t), void *(*)(size_t, size_t), void *(*)(void *, size_t),
             void (*)(void *));
int GrB_Global_set_INT32(grb global, int32_t value, int field);
int GrB_Global_get_INT32(grb global, int32_t *out, int field);

void *huge_malloc(size_t bytes)
{
    if (bytes < HUGE_PAGE)
        return malloc(bytes);
    bytes = (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *block = aligned_alloc(HUGE_PAGE, bytes);
    if (block)
        madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

void *huge_calloc(size_t count, size_t size)
{
    void *block = huge_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *huge_realloc(void *block, size_t bytes)
{
    return block ? realloc(block, bytes) : huge_malloc(bytes);
}

static void require_one_pool(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "/libgomp-"))
            die("GraphBLAS has loaded its own libgomp, so a race would not be fair");
    if (maps)
        fclose(maps);
}

void start_graphblas(void)
{
    int32_t version[3];
    char text[64];
    require_one_pool();
    require_grb(GxB_init(GRB_NONBLOCKING, huge_malloc, huge_calloc, huge_realloc, free));
    require_grb(GrB_Global_set_INT32(GrB_GLOBAL, xishu_get_num_threads(), GRB_THREADS));
    for (int part = 0; part < 3; part++)
        require_grb(GrB_Global_get_INT32(GrB_GLOBAL, &version[part], GRB_MAJOR_VERSION + part));
    snprintf(text, sizeof text, "%d.%d.%d", version[0], version[1], version[2]);
    record_version("SuiteSparse:GraphBLAS", text);
}

void require_grb(int info)
{
    if (info != 0)
        die("GraphBLAS failed with status %d", info);
}
