#include "formats/dok.h"

#include "formats/values.h"
#include "runtime/memory.h"

enum { EMPTY = -1 };

/* Linear probing, at most half full. */
struct xs_dok {
    uint64_t last_slot; /* A power of two, less one. */
    int64_t positions[];
};

static int64_t slots_for(int64_t capacity)
{
    return (int64_t)1 << (64 - __builtin_clzll((uint64_t)xs_max(2 * capacity, 8) - 1));
}

int64_t xs_dok_bytes(int64_t capacity)
{
    return (int64_t)sizeof(struct xs_dok) + slots_for(capacity) * (int64_t)sizeof(int64_t);
}

static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 32) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 29) * 0x9E3779B97F4A7C15;
    return x ^ x >> 32;
}

/* The same for a matrix and its transpose, so that they can share the table. */
static uint64_t home_of(const struct xs_dok *dok, const struct xs_sparse *a, int64_t row,
                        int64_t col)
{
    const uint64_t first = (uint64_t)(a->transposed ? col : row);
    const uint64_t second = (uint64_t)(a->transposed ? row : col);
    return scramble(scramble(first) + second) & dok->last_slot;
}

/* The entry's slot, or the empty one that it would take. */
static uint64_t slot_of(const struct xs_dok *dok, const struct xs_sparse *a, int64_t row,
                        int64_t col)
{
    for (uint64_t slot = home_of(dok, a, row, col);; slot = (slot + 1) & dok->last_slot) {
        const int64_t p = dok->positions[slot];
        if (p == EMPTY || (xs_index(a->outer, p) == row && xs_index(a->inner, p) == col))
            return slot;
    }
}

static uint64_t slot_of_entry(const struct xs_dok *dok, const struct xs_sparse *a, int64_t p)
{
    return slot_of(dok, a, xs_index(a->outer, p), xs_index(a->inner, p));
}

xishu_status xs_dok_index(const struct xs_sparse *a, int64_t capacity, struct xs_dok **out)
{
    struct xs_dok *dok = xs_alloc(xs_dok_bytes(capacity), 1);
    if (!dok)
        return XISHU_ERROR_MEMORY;
    dok->last_slot = (uint64_t)slots_for(capacity) - 1;
    for (uint64_t slot = 0; slot <= dok->last_slot; slot++)
        dok->positions[slot] = EMPTY;
    for (int64_t p = 0; p < a->nnz; p++) {
        int64_t *position = &dok->positions[slot_of_entry(dok, a, p)];
        const int64_t earlier = *position;
        if (earlier != EMPTY) {
            xs_free(dok);
            return XS_FAIL(XISHU_ERROR_INDEX,
                           "entries %" PRId64 " and %" PRId64 " are both at (%" PRId64 ", %" PRId64
                           "), but DOK holds no duplicates",
                           earlier, p, xs_index(a->outer, p), xs_index(a->inner, p));
        }
        *position = p;
    }
    *out = dok;
    return XISHU_OK;
}

int64_t xs_dok_find(const struct xs_dok *dok, const struct xs_sparse *a, int64_t row, int64_t col)
{
    return dok->positions[slot_of(dok, a, row, col)];
}

static void set_coordinates(const struct xs_sparse *a, int64_t p, int64_t row, int64_t col)
{
    xs_set_index((void *)a->outer.data, a->outer.wide, p, row);
    xs_set_index((void *)a->inner.data, a->inner.wide, p, col);
}

void xs_dok_append(struct xs_dok *dok, struct xs_sparse *a, int64_t row, int64_t col)
{
    dok->positions[slot_of(dok, a, row, col)] = a->nnz;
    set_coordinates(a, a->nnz++, row, col);
}

/* Pulls later entries of the run back, so that no tombstones pile up. */
static void vacate(struct xs_dok *dok, const struct xs_sparse *a, uint64_t hole)
{
    for (uint64_t slot = hole;;) {
        slot = (slot + 1) & dok->last_slot;
        const int64_t p = dok->positions[slot];
        if (p == EMPTY)
            break;
        const uint64_t home = home_of(dok, a, xs_index(a->outer, p), xs_index(a->inner, p));
        if (((slot - home) & dok->last_slot) >= ((slot - hole) & dok->last_slot)) {
            dok->positions[hole] = p;
            hole = slot;
        }
    }
    dok->positions[hole] = EMPTY;
}

void xs_dok_remove(struct xs_dok *dok, struct xs_sparse *a, int64_t position)
{
    const int64_t last = --a->nnz;
    vacate(dok, a, slot_of_entry(dok, a, position));
    if (position == last)
        return;
    dok->positions[slot_of_entry(dok, a, last)] = position;
    set_coordinates(a, position, xs_index(a->outer, last), xs_index(a->inner, last));
    xs_copy_value(a->values, position, a->values, last, xs_size_of(a->type));
}
