#include "cpu/table/kernels/activation.h"

#include "cpu/common/kernels/activation.h"
#include "cpu/simd/exp.h"

static void activate(void *z, int64_t count, enum xs_activation activation)
{
    for (int64_t j = 0; j < count; j += LANES) {
        const int64_t n = xs_min(count - j, LANES);
        vec_store_sums((sum *)z + j, vec_activate(vec_load_sums((sum *)z + j, n), activation), n);
    }
}

/* exp(-x^2 / 2) / sqrt(2 pi) */
INLINE vec normal_density(vec x)
{
    return vec_exp(x * x * (sum)-0.5) * (sum)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

static void pass_back(const void *z, void *gradient, int64_t count, enum xs_activation activation)
{
    for (int64_t j = 0; j < count; j += LANES) {
        const int64_t n = xs_min(count - j, LANES);
        const vec x = vec_load_sums((const sum *)z + j, n),
                  g = vec_load_sums((sum *)gradient + j, n);
        vec_store_sums((sum *)gradient + j,
                       activation == XS_RELU ? vec_keep(~(x <= 0), g)
                                             : g * (vec_normal_cdf(x) + x * normal_density(x)),
                       n);
    }
}

const struct xs_table_activation_kernels TABLE = {.activate = activate, .pass_back = pass_back};
