#include "cpu/spgemm/semiring/algebra.h"

#include <string.h>

#include "formats/values.h"
#include "runtime/half.h"

struct xs_algebra xs_with_kernels(struct xs_algebra algebra)
{
    static const aclDataType by_size[] = {
        [1] = ACL_UINT8, [2] = ACL_UINT16, [4] = ACL_UINT32, [8] = ACL_UINT64};
    const aclDataType type = algebra.sum;
    if (algebra.kind == XISHU_CUSTOM_SEMIRING) {
        const bool complex = xs_types[type].kind == XS_COMPLEX;
        algebra.kernels =
            xs_semiring_tables[XS_BUILT_IN_SEMIRINGS][complex ? type : by_size[algebra.sum_size]];
        return algebra;
    }
    const struct xs_semiring_kernels *const *by_type =
        xs_semiring_tables[type == ACL_BOOL ? XISHU_OR_AND : algebra.kind];
    /* Unsigned types borrow the signed ones' kernels where order plays no part. */
    algebra.kernels =
        by_type[type] ? by_type[type] : by_type[type == ACL_UINT32 ? ACL_INT32 : ACL_INT64];
    return algebra;
}

void xs_widen(const struct xs_algebra *algebra, const void *operands, int64_t stride, int64_t count,
              void *sums)
{
    const aclDataType from = algebra->operand == algebra->sum ? ACL_DT_UNDEFINED : algebra->operand;
    for (int64_t i = 0, p = 0; i < count; i++, p += stride)
        switch (from) {
        case ACL_FLOAT16:
            ((float *)sums)[i] = xs_from_f16(((const uint16_t *)operands)[p]);
            break;
        case ACL_BF16:
            ((float *)sums)[i] = xs_from_bf16(((const uint16_t *)operands)[p]);
            break;
        case ACL_INT8:
            ((int32_t *)sums)[i] = (int32_t)((const int8_t *)operands)[p];
            break;
        case ACL_INT16:
            ((int32_t *)sums)[i] = ((const int16_t *)operands)[p];
            break;
        case ACL_UINT8:
        case ACL_BOOL:
            ((uint32_t *)sums)[i] = ((const uint8_t *)operands)[p];
            break;
        case ACL_UINT16:
            ((uint32_t *)sums)[i] = ((const uint16_t *)operands)[p];
            break;
        default:
            xs_copy_value(sums, i, operands, p, algebra->sum_size);
        }
}

void xs_narrow(const struct xs_algebra *algebra, const void *sums, int64_t count, void *results)
{
    if (algebra->result == algebra->sum) {
        if (count > 0 && sums != results)
            memcpy(results, sums, (size_t)(count * algebra->sum_size));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const float sum = ((const float *)sums)[i];
        const uint16_t half = algebra->result == ACL_BF16 ? xs_to_bf16(sum) : xs_to_f16(sum);
        xs_copy_value(results, i, &half, 0, sizeof half);
    }
}
