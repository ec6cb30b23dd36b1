#include "cpu/common/epilogue.h"

#include "formats/number.h"

bool xs_scalar_equals(const union xs_scalar *x, aclDataType value_type, int number)
{
    /* The usual types do without a long double, as a tiny product asks three times. */
    const aclDataType type = xs_types[value_type].sum;
    if (type == ACL_FLOAT)
        return x->f32 == (float)number;
    if (type == ACL_DOUBLE)
        return x->f64 == number;
    const struct xs_number n = xs_load_number(x, type);
    return n.real == number && n.imaginary == 0;
}
