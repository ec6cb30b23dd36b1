#include "formats/values.h"

#include <math.h>

#include "formats/number.h"

/* Assembled matrices are mostly duplicates, so the usual types have a short way. */
static bool sum_floats(const void *values, int64_t count, aclDataType type, void *total)
{
    double sum = 0;
    for (int64_t p = 0; p < count; p++)
        sum += type == ACL_FLOAT ? ((const float *)values)[p] : ((const double *)values)[p];
    if (isinf(type == ACL_FLOAT ? (float)sum : sum))
        return false;
    if (type == ACL_FLOAT)
        *(float *)total = (float)sum;
    else
        *(double *)total = sum;
    return true;
}

xishu_status xs_sum_values(const void *values, int64_t count, aclDataType type, void *total)
{
    if ((type == ACL_FLOAT || type == ACL_DOUBLE) && sum_floats(values, count, type, total))
        return XISHU_OK;
    struct xs_total sum = {0};
    for (int64_t p = 0; p < count; p++)
        xs_add_to_total(&sum, xs_at(values, p * xs_size_of(type)), type);
    return xs_store_total(sum, total, type);
}

void xs_conjugate_values(void *values, int64_t count, aclDataType type)
{
    if (type == ACL_COMPLEX64)
        for (int64_t p = 0; p < count; p++)
            ((float *)values)[2 * p + 1] = -((float *)values)[2 * p + 1];
    else if (type == ACL_COMPLEX128)
        for (int64_t p = 0; p < count; p++)
            ((double *)values)[2 * p + 1] = -((double *)values)[2 * p + 1];
}
