#include "formats/entries.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/limits/capacity.h"
#include "runtime/memory.h"
#include "runtime/threads/cancel.h"

struct xs_entries xs_entries_start(int64_t rows, int64_t cols, int64_t most, aclDataType type)
{
    const struct xs_indices none = {.wide = rows > INT32_MAX || cols > INT32_MAX};
    return (struct xs_entries){.coo = {.format = XISHU_FORMAT_COO,
                                       .rows = rows,
                                       .cols = cols,
                                       .outer = none,
                                       .inner = none,
                                       .type = type},
                               .most = most};
}

int64_t xs_grown_capacity(int64_t capacity, int64_t most)
{
    return capacity >= 1 << 20 ? most : xs_min(xs_max(64, 2 * capacity), most);
}

static xishu_status grow(struct xs_entries *list)
{
    struct xs_sparse *a = &list->coo;
    const int64_t capacity = xs_grown_capacity(list->capacity, list->most);
    const double bytes =
        (double)capacity * (double)(2 * xs_index_size(a->outer.wide) + xs_size_of(a->type));
    if (!xs_memory_fits(bytes))
        return XS_FAIL(XISHU_ERROR_MEMORY, "out of memory: %" PRId64 " entries need %.3g GB",
                       capacity, bytes / 1e9);
    if (!xs_grow((void **)&a->outer.data, a->nnz, capacity, xs_index_size(a->outer.wide)) ||
        !xs_grow((void **)&a->inner.data, a->nnz, capacity, xs_index_size(a->inner.wide)) ||
        !xs_grow((void **)&a->values, a->nnz, capacity, xs_size_of(a->type)))
        return XISHU_ERROR_MEMORY;
    list->capacity = capacity;
    return XISHU_OK;
}

xishu_status xs_entries_add(struct xs_entries *list, int64_t row, int64_t col, struct xs_number x)
{
    struct xs_sparse *a = &list->coo;
    if (a->nnz == list->capacity)
        XS_TRY(grow(list));
    XS_TRY(xs_store_number(x, xs_at(a->values, a->nnz * xs_size_of(a->type)), a->type));
    xs_set_index((void *)a->outer.data, a->outer.wide, a->nnz, row);
    xs_set_index((void *)a->inner.data, a->inner.wide, a->nnz, col);
    a->nnz++;
    return XISHU_OK;
}

void xs_entries_free(struct xs_entries *list)
{
    xs_sparse_free(&list->coo);
}

static xishu_status note_coordinate(void *context, int64_t row, int64_t col, int64_t position)
{
    struct xs_coordinate **next = context;
    *(*next)++ = (struct xs_coordinate){row, col, position};
    return XISHU_OK;
}

enum { SORTED_AT_ONCE = 1 << 16 };

typedef int comparison(const void *left, const void *right);

/* A merge sort over qsort, which by itself cannot be cancelled. `spare` holds half the list. */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the list. */
static void sort_until_cancelled(struct xs_coordinate *list, int64_t count, comparison *compare,
                                 struct xs_coordinate *spare)
{
    if (xs_cancelled())
        return;
    if (count <= SORTED_AT_ONCE) {
        qsort(list, (size_t)count, sizeof *list, compare);
        return;
    }
    const int64_t half = count / 2;
    sort_until_cancelled(list, half, compare, spare);
    sort_until_cancelled(list + half, count - half, compare, spare);
    if (xs_cancelled())
        return;
    memcpy(spare, list, (size_t)half * sizeof *list);
    for (int64_t left = 0, right = half, to = 0; left < half; to++) {
        if (to % SORTED_AT_ONCE == 0 && xs_cancelled())
            return;
        list[to] = right < count && compare(&list[right], &spare[left]) < 0 ? list[right++]
                                                                            : spare[left++];
    }
}

xishu_status xs_sorted_coordinates(const struct xs_sparse *a,
                                   int (*compare)(const void *, const void *),
                                   struct xs_coordinate **out)
{
    struct xs_coordinate *next = *out = xs_alloc(a->nnz, sizeof **out);
    struct xs_coordinate *spare = xs_alloc(a->nnz > SORTED_AT_ONCE ? a->nnz / 2 : 0, sizeof *spare);
    xishu_status status = XISHU_ERROR_MEMORY;
    if (next && spare) {
        xs_sparse_visit(a, note_coordinate, &next);
        sort_until_cancelled(*out, next - *out, compare, spare);
        status = xs_cancellation();
    }
    xs_free(spare);
    if (status != XISHU_OK) {
        xs_free(*out);
        *out = NULL;
    }
    return status;
}

static int compare_for_pairing(const void *left, const void *right)
{
    const struct xs_coordinate *a = left, *b = right;
    int64_t order = xs_max(a->row, a->col) - xs_max(b->row, b->col);
    if (order == 0)
        order = xs_min(a->row, a->col) - xs_min(b->row, b->col);
    if (order == 0)
        order = b->row - a->row;
    if (order == 0)
        order = a->position - b->position;
    return (order > 0) - (order < 0);
}

xishu_status xs_pair_mirrors(const struct xs_sparse *a, struct xs_coordinate **out)
{
    return xs_sorted_coordinates(a, compare_for_pairing, out);
}
