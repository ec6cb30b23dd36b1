#include "formats/entries.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t xs_keep_distinct(int64_t *list, int64_t count)
{
    int64_t kept = 0;
    qsort(list, (size_t)count, sizeof *list, compare);
    for (int64_t i = 0; i < count; i++)
        if (kept == 0 || list[i] != list[kept - 1])
            list[kept++] = list[i];
    return kept;
}

int64_t xs_find_distinct(const int64_t *list, int64_t count, int64_t index)
{
    const int64_t *found = bsearch(&index, list, (size_t)count, sizeof index, compare);
    return found ? found - list : -1;
}
