#include "cpu/spgemm/accumulator.h"

#include <math.h>

#include "formats/values.h"
#include "runtime/half.h"

#define TOP_BIT ((uint64_t)1 << 63)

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

static void make_keys(struct xs_row row, aclDataType type, uint64_t flip, uint64_t *keys)
{
    if (type == ACL_FLOAT) /* The usual type, without a switch in its loop. */
        for (int64_t i = 0; i < row.count; i++)
            keys[i] = key_of(row.values, ACL_FLOAT, i, flip);
    else
        for (int64_t i = 0; i < row.count; i++)
            keys[i] = key_of(row.values, type, i, flip);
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

struct xs_row xs_keep_top(struct xs_accumulator *acc, struct xs_row row, int64_t k, bool smallest)
{
    uint64_t *keys = acc->spare_values, *heap = keys + row.count;
    make_keys(row, acc->algebra->sum, smallest ? UINT64_MAX : 0, keys);
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i, keys[i]);
    for (int64_t i = k; i < row.count; i++)
        if (keys[i] > heap[0])
            sift_down(heap, k, 0, keys[i]);

    const uint64_t least = heap[0];
    int64_t ties = 0;
    for (int64_t i = 0; i < k; i++)
        ties += heap[i] == least;
    for (int64_t i = 0, kept = 0; kept < k; i++)
        if (keys[i] > least || (keys[i] == least && ties-- > 0)) {
            acc->spare_columns[kept] = row.columns[i];
            if (kept != i || row.values != acc->values)
                xs_copy_value(acc->values, kept, row.values, i, acc->algebra->sum_size);
            kept++;
        }
    return (struct xs_row){k, acc->spare_columns, acc->values};
}
