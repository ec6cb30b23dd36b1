#include "cpu/common/scalars.h"

#include "formats/number.h"
#include "runtime/settings.h"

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

void xs_scale_dense(const xishu_dense *c, aclDataType value_type, const union xs_scalar *beta)
{
    enum { WIDTH = 256 };
    static const union xs_scalar zeros[WIDTH];
    const struct xs_scaling scaling = {.alpha.c128 = {0, 0}, .beta = *beta};
    for (int64_t j = 0; j < c->cols; j += WIDTH)
        xs_panel_tables[xs_isa()][value_type]->finish(
            zeros, 0, c->rows, xs_min(WIDTH, c->cols - j), &scaling,
            (struct xs_strided){xs_dense_at(c, 0, j), c->row_stride, c->col_stride});
}
