#include "patterns.h"

struct pattern lopsided_pattern(int64_t rows, int64_t cols, int64_t longest, int64_t giant)
{
    struct pattern a = {rows, cols, 0, buffer(rows + 1, sizeof(int64_t)), NULL};
    for (int64_t i = 0; i < rows; i++)
        a.offsets[i + 1] = a.nnz += giant && i == rows / 2 ? giant : random_between(0, longest);
    a.columns = buffer(a.nnz, sizeof(int64_t));
    for (int64_t p = 0; p < a.nnz; p++)
        a.columns[p] = random_between(0, cols - 1);
    return a;
}

struct pattern random_pattern(int64_t rows, int64_t cols, int64_t longest)
{
    return lopsided_pattern(rows, cols, longest, 0);
}

static struct pattern sorted_pattern(int64_t rows, int64_t cols, int64_t reach, double density)
{
    struct pattern a = {rows, cols, 0, buffer(rows + 1, sizeof(int64_t)),
                        buffer(rows * lesser(cols, 2 * reach + 1), sizeof(int64_t))};
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = greater(0, i - reach); j < lesser(cols, i + reach + 1); j++)
            if (fabs(random_real()) < density)
                a.columns[a.nnz++] = j;
        a.offsets[i + 1] = a.nnz;
    }
    return a;
}

struct pattern pruned_pattern(int64_t rows, int64_t cols, double density)
{
    return sorted_pattern(rows, cols, rows + cols, density);
}

struct pattern banded_pattern(int64_t rows, int64_t reach)
{
    return sorted_pattern(rows, rows, reach, 0.95);
}

void *index_array(const int64_t *from, int64_t count, bool wide, int base)
{
    void *array = buffer(count, index_size(wide));
    for (int64_t i = 0; i < count; i++)
        set_index(array, wide, i, from[i] + base);
    return array;
}

int64_t *row_indices(const struct pattern *a)
{
    int64_t *rows = buffer(a->nnz, sizeof *rows);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t p = a->offsets[i]; p < a->offsets[i + 1]; p++)
            rows[p] = i;
    return rows;
}
