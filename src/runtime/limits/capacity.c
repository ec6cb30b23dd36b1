#include "runtime/limits/capacity.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/compiler.h"
#include "runtime/limits/cgroup.h"

/* Version 1 writes "no limit" as a number near 2^63. Two amounts below this add up safely. */
static const int64_t unlimited = (int64_t)1 << 61;

/* The numbers after `key`, on the file's first line that starts with it. Those that are
 * missing, or are words such as "max", are -1. */
static void read_numbers(const char *folder, const char *name, const char *key, int count,
                         int64_t *numbers)
{
    char path[PATH_MAX], line[128];
    for (int i = 0; i < count; i++)
        numbers[i] = -1;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);

    char *next = line + strlen(key), *end;
    for (int i = 0; found && i < count; i++, next = end) {
        const int64_t number = strtoll(next, &end, 10);
        numbers[i] = end > next ? xs_clamp(number, -1, unlimited) : -1;
    }
}

static int64_t read_number(const char *folder, const char *name, const char *key)
{
    int64_t number;
    read_numbers(folder, name, key, 1, &number);
    return number;
}

static int64_t read_amount(const char *folder, const char *name, const char *key)
{
    return xs_max(read_number(folder, name, key), 0);
}

static int64_t read_limit(const char *folder, const char *name, const char *key)
{
    const int64_t limit = read_number(folder, name, key);
    return limit < 0 ? unlimited : limit;
}

/* The bytes left under the tightest limit so far on memory, on swap, and on their sum. */
struct room {
    int64_t memory, swap, both;
};

/* Usage counts cached files, which the kernel drops before it kills anyone. */
static int64_t reclaimable(const char *folder, int version)
{
    if (version == 1)
        return read_amount(folder, "memory.stat", "total_active_file ") +
               read_amount(folder, "memory.stat", "total_inactive_file ");
    return read_amount(folder, "memory.stat", "active_file ") +
           read_amount(folder, "memory.stat", "inactive_file ") +
           read_amount(folder, "memory.stat", "slab_reclaimable ");
}

static void tighten(int64_t *room, int64_t limit, int64_t used)
{
    *room = xs_min(*room, xs_clamp(limit - used, 0, limit));
}

static void tighten_less_cache(int64_t *room, int64_t limit, const char *folder, const char *usage,
                               int version)
{
    if (limit < unlimited)
        tighten(room, limit, read_amount(folder, usage, "") - reclaimable(folder, version));
}

static void apply_memory_limits(void *context, const char *folder, int version)
{
    struct room *room = context;
    if (version == 2) {
        tighten_less_cache(&room->memory, read_limit(folder, "memory.max", ""), folder,
                           "memory.current", version);
        tighten(&room->swap, read_limit(folder, "memory.swap.max", ""),
                read_amount(folder, "memory.swap.current", ""));
        return;
    }
    /* memory.stat also knows the limits of ancestors that a container does not mount. */
    const int64_t memory = xs_min(read_limit(folder, "memory.limit_in_bytes", ""),
                                  read_limit(folder, "memory.stat", "hierarchical_memory_limit "));
    const int64_t both = xs_min(read_limit(folder, "memory.memsw.limit_in_bytes", ""),
                                read_limit(folder, "memory.stat", "hierarchical_memsw_limit "));
    tighten_less_cache(&room->memory, memory, folder, "memory.usage_in_bytes", version);
    tighten_less_cache(&room->both, both, folder, "memory.memsw.usage_in_bytes", version);
}

static int64_t from_kib(int64_t kib)
{
    return 1024 * xs_min(kib, unlimited / 1024);
}

int64_t xs_memory_available_under(const char *root)
{
    struct room room = {.memory = from_kib(read_limit(root, "proc/meminfo", "MemAvailable:")),
                        .swap = from_kib(read_amount(root, "proc/meminfo", "SwapFree:")),
                        .both = unlimited};
    xs_visit_cgroups(root, "memory", apply_memory_limits, &room);
    const int64_t bytes = xs_min(room.memory + room.swap, room.both);
    return bytes < unlimited ? bytes : INT64_MAX;
}

int64_t xs_memory_available(void)
{
    return xs_memory_available_under("");
}

bool xs_memory_fits(double bytes)
{
    return bytes < 0x1p28 || bytes <= (double)xs_memory_available();
}

static void apply_cpu_quota(void *context, const char *folder, int version)
{
    enum { QUOTA, PERIOD };
    int64_t *cpus = context, microseconds[2];
    if (version == 2) {
        read_numbers(folder, "cpu.max", "", 2, microseconds);
    } else {
        microseconds[QUOTA] = read_number(folder, "cpu.cfs_quota_us", "");
        microseconds[PERIOD] = read_number(folder, "cpu.cfs_period_us", "");
    }
    if (microseconds[QUOTA] > 0 && microseconds[PERIOD] > 0)
        *cpus = xs_min(*cpus, xs_ceil_div(microseconds[QUOTA], microseconds[PERIOD]));
}

int xs_cpu_quota(const char *root)
{
    int64_t cpus = INT_MAX;
    xs_visit_cgroups(root, "cpu", apply_cpu_quota, &cpus);
    return (int)cpus;
}
