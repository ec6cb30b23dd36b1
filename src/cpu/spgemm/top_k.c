#include "cpu/spgemm/accumulator.h"

#include <math.h>

#include "formats/values.h"
#include "runtime/half.h"

#define TOP_BIT ((uint64_t)1 << 63)

enum { PASSED_TOGETHER = 32 };

/* A key is an unsigned number that rises with the value, or falls if `flip` is all ones. */
static inline uint64_t real_key(double x, uint64_t flip)
{
    uint64_t bits;
    x += 0; /* -0 ties with 0. */
    memcpy(&bits, &x, sizeof bits);
    return isnan(x) ? UINT64_MAX : bits ^ (-(bits >> 63) | TOP_BIT) ^ flip;
}

static inline uint64_t signed_key(int64_t x, uint64_t flip)
{
    return (uint64_t)x ^ TOP_BIT ^ flip;
}

INLINE uint64_t key_of(const void *values, aclDataType type, int64_t i, uint64_t flip)
{
    const float *f32 = values;
    const double *f64 = values;
    switch (type) {
    case ACL_FLOAT:
        return real_key(f32[i], flip);
    case ACL_DOUBLE:
        return real_key(f64[i], flip);
    case ACL_FLOAT16:
        return real_key(xs_from_f16(((const uint16_t *)values)[i]), flip);
    case ACL_BF16:
        return real_key(xs_from_bf16(((const uint16_t *)values)[i]), flip);
    case ACL_COMPLEX64:
        return real_key((double)f32[2 * i] * f32[2 * i] + (double)f32[2 * i + 1] * f32[2 * i + 1],
                        flip);
    case ACL_COMPLEX128:
        return real_key(hypot(f64[2 * i], f64[2 * i + 1]), flip);
    case ACL_INT8:
        return signed_key(((const int8_t *)values)[i], flip);
    case ACL_INT16:
        return signed_key(((const int16_t *)values)[i], flip);
    case ACL_INT32:
        return signed_key(((const int32_t *)values)[i], flip);
    case ACL_INT64:
        return signed_key(((const int64_t *)values)[i], flip);
    case ACL_UINT16:
        return ((const uint16_t *)values)[i] ^ flip;
    case ACL_UINT32:
        return ((const uint32_t *)values)[i] ^ flip;
    case ACL_UINT64:
        return ((const uint64_t *)values)[i] ^ flip;
    default:
        return ((const uint8_t *)values)[i] ^ flip;
    }
}

/* The reverse of real_key. */
static double real_of(uint64_t key, uint64_t flip)
{
    double x;
    key ^= flip;
    key ^= key & TOP_BIT ? TOP_BIT : UINT64_MAX;
    memcpy(&x, &key, sizeof x);
    return x;
}

/* The first place from i on whose key may exceed `least`. Nearly all of a long row is passed over
 * here, several values at a time. */
INLINE int64_t next_contender(struct xs_row row, aclDataType type, int64_t i, uint64_t least,
                              uint64_t flip)
{
    const float *f32 = row.values, sign = flip ? -1 : 1;
    const double *f64 = row.values, bar = real_of(least, flip) * sign;
    for (; i + PASSED_TOGETHER <= row.count; i += PASSED_TOGETHER) {
        int losers = 0;
        for (int j = 0; j < PASSED_TOGETHER; j++)
            losers +=
                type == ACL_FLOAT ? f32[i + j] * sign <= (float)bar : f64[i + j] * sign <= bar;
        if (losers < PASSED_TOGETHER)
            break;
    }
    return i;
}

/* Puts `key` in the place of heap[hole], in a heap with its least on top. */
static void sift_down(uint64_t *heap, int64_t size, int64_t hole, uint64_t key)
{
    for (int64_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1] < heap[child];
        if (heap[child] >= key)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = key;
}

static void keep_entry(struct xs_accumulator *acc, int64_t to, struct xs_row row, int64_t from)
{
    acc->spare_columns[to] = row.columns[from];
    if (to != from || row.values != acc->values)
        xs_copy_value(acc->values, to, row.values, from, acc->algebra->sum_size);
}

/* The entries that were among the best k when they were met, with their keys. The heap is left with
 * the best k keys of all. */
INLINE struct xs_row shortlist(struct xs_accumulator *acc, struct xs_row row, aclDataType type,
                               int64_t k, uint64_t flip, uint64_t *keys, uint64_t *heap)
{
    int64_t count = k;
    for (int64_t i = 0; i < k; i++) {
        keys[i] = key_of(row.values, type, i, flip);
        keep_entry(acc, i, row, i);
    }
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i, keys[i]);
    for (int64_t i = k; i < row.count;) {
        if (type == ACL_FLOAT || type == ACL_DOUBLE)
            i = next_contender(row, type, i, heap[0], flip);
        for (const int64_t end = xs_min(i + PASSED_TOGETHER, row.count); i < end; i++) {
            const uint64_t key = key_of(row.values, type, i, flip);
            if (key <= heap[0])
                continue;
            sift_down(heap, k, 0, key);
            keys[count] = key;
            keep_entry(acc, count++, row, i);
        }
    }
    return (struct xs_row){count, acc->spare_columns, acc->values};
}

struct xs_row xs_keep_top(struct xs_accumulator *acc, struct xs_row row, int64_t k, bool smallest)
{
    const aclDataType type = acc->algebra->sum;
    const uint64_t flip = smallest ? UINT64_MAX : 0;
    uint64_t *keys = acc->spare_values, *heap = keys + row.count;
    if (type == ACL_FLOAT) /* The usual types, without a switch in their loops. */
        row = shortlist(acc, row, ACL_FLOAT, k, flip, keys, heap);
    else if (type == ACL_DOUBLE)
        row = shortlist(acc, row, ACL_DOUBLE, k, flip, keys, heap);
    else
        row = shortlist(acc, row, type, k, flip, keys, heap);

    const uint64_t least = heap[0];
    int64_t ties = 0;
    for (int64_t i = 0; i < k; i++)
        ties += heap[i] == least;
    for (int64_t i = 0, kept = 0; kept < k; i++)
        if (keys[i] > least || (keys[i] == least && ties-- > 0))
            keep_entry(acc, kept++, row, i);
    return (struct xs_row){k, acc->spare_columns, acc->values};
}
