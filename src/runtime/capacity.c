#include "runtime/capacity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/compiler.h"

/* The number after `key`, on the first line that starts with it; -1 if there is none. */
static int64_t read_number(const char *path, const char *key)
{
    FILE *file = fopen(path, "re");
    char line[128], *end;
    int64_t number = -1;
    if (!file)
        return -1;
    while (number < 0 && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0) {
            const int64_t parsed = strtoll(line + strlen(key), &end, 10);
            number = end > line + strlen(key) ? parsed : -1;
        }
    fclose(file);
    return number;
}

int64_t xs_memory_available(void)
{
    static const char *const container_limits[] = {"/sys/fs/cgroup/memory.max",
                                                   "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    const int64_t free_kib = read_number("/proc/meminfo", "MemAvailable:");
    int64_t bytes = free_kib < 0 ? INT64_MAX : 1024 * free_kib;
    for (size_t i = 0; i < COUNT_OF(container_limits); i++) {
        const int64_t limit = read_number(container_limits[i], "");
        bytes = limit < 0 ? bytes : xs_min(bytes, limit);
    }
    const int64_t swap = 1024 * xs_max(read_number("/proc/meminfo", "SwapFree:"), 0);
    return xs_min(bytes, INT64_MAX - swap) + swap;
}

bool xs_memory_fits(double bytes)
{
    return bytes < 0x1p28 || bytes <= (double)xs_memory_available();
}
