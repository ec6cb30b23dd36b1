#include "acl/acl_base.h"

#include "runtime/half.h"
#include "runtime/types.h"

float aclFloat16ToFloat(aclFloat16 value)
{
    return xs_from_f16(value);
}

aclFloat16 aclFloatToFloat16(float value)
{
    return xs_to_f16(value);
}

size_t aclDataTypeSize(aclDataType dataType)
{
    return xs_is_number_type(dataType) ? (size_t)xs_size_of(dataType) : 0;
}
