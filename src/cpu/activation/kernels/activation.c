#include "cpu/activation/kernels/activation.h"

#include "cpu/common/kernels/derivative.h"

INLINE value *element(xishu_dense d, int64_t i, int64_t j)
{
    return (value *)d.data + i * d.row_stride + j;
}

static void pass_back(const struct xs_activation_job *job, int64_t lo, int64_t hi, void *totals)
{
    const xishu_dense z = job->z, grad = job->grad, grad_z = job->grad_z;
    memset(totals, 0, (size_t)z.cols * sizeof(sum));
    for (int64_t i = lo; i < hi; i++)
        for (int64_t j = 0; j < z.cols; j += LANES) {
            const int64_t n = xs_min(z.cols - j, LANES);
            const vec passed = vec_pass_back(vec_load_n(element(z, i, j), n),
                                             vec_load_n(element(grad, i, j), n), job->activation);
            vec_store_n(element(grad_z, i, j), passed, n);
            vec_store_sums((sum *)totals + j, vec_load_sums((sum *)totals + j, n) + passed, n);
        }
}

static void add_rows(void *sums, int64_t count, int64_t cols, int64_t pitch)
{
    for (int64_t j = 0; j < cols; j += LANES) {
        const int64_t n = xs_min(cols - j, LANES);
        vec total = vec_splat(0);
        for (int64_t i = 0; i < count; i++)
            total += vec_load_sums((const sum *)xs_at(sums, i * pitch) + j, n);
        vec_store_sums((sum *)sums + j, total, n);
    }
}

const struct xs_activation_kernels TABLE = {.pass_back = pass_back, .add_rows = add_rows};
