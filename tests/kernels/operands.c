/* The operands that cases of several families share. */
#include "cpu/gemm/kernels/gemm.h"
#include "harness.h"

bool coin(void)
{
    return random_between(0, 1);
}

int64_t vector_bytes(const struct trial *t)
{
    return xs_gemm_tables[t->isa][ACL_FLOAT]->vector_bytes;
}

void *blank(int64_t count, aclDataType type)
{
    return count ? memset(buffer(count, size_of(type)), 0xFF, (size_t)(count * size_of(type)))
                 : NULL;
}

int64_t extent(int64_t rows, int64_t cols, int64_t ld)
{
    return rows && cols ? (rows - 1) * ld + cols : 0;
}

int64_t *random_indices(int64_t count, int64_t limit)
{
    int64_t *indices = buffer(count, sizeof *indices);
    for (int64_t i = 0; i < count; i++)
        indices[i] = random_between(0, limit - 1);
    return indices;
}

int32_t *narrowed(const int64_t *from, int64_t count)
{
    return index_array(from, count, false, 0);
}

uint64_t random_mask(int64_t bits)
{
    uint64_t mask = 0;
    for (int64_t bit = 0; bit < bits; bit++)
        mask |= (uint64_t)coin() << bit;
    return mask;
}

struct xs_indices stored(const int64_t *from, int64_t count)
{
    const bool wide = coin();
    const int base = coin();
    return (struct xs_indices){index_array(from, count, wide, base), wide, base};
}

struct xs_scaling random_scaling(aclDataType sum)
{
    struct xs_scaling scaling;
    void *pair = buffer(2, size_of(sum));
    put_number(pair, sum, 0, coin() ? 1 : 2 - I);
    put_number(pair, sum, 1, coin() ? 0 : coin() ? 1 : -3 + I);
    memset(&scaling, 0, sizeof scaling);
    memcpy(&scaling.alpha, pair, (size_t)size_of(sum));
    memcpy(&scaling.beta, offset_by(pair, size_of(sum)), (size_t)size_of(sum));
    return scaling;
}

void *output_for(const struct xs_scaling *scaling, int64_t count, aclDataType type)
{
    return scaling->beta.i64 ? small_numbers(count, type) : blank(count, type);
}
