#include "eigen_peer.h"

#include <Eigen/Sparse>
#include <string>

#include "xishu.h"

namespace
{

template <typename T>
void multiply(const pattern &a, const void *values, const void *b, void *c, int64_t n)
{
    using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    const Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>> sparse(
        a.rows, a.cols, a.nnz, a.offsets, a.columns, static_cast<const T *>(values));
    Eigen::setNbThreads(xishu_get_num_threads());
    Eigen::Map<Dense>(static_cast<T *>(c), a.rows, n).noalias() =
        sparse * Eigen::Map<const Dense>(static_cast<const T *>(b), a.cols, n);
}

} // namespace

const char *eigen_version(void)
{
    static const std::string text = std::to_string(EIGEN_WORLD_VERSION) + "." +
                                    std::to_string(EIGEN_MAJOR_VERSION) + "." +
                                    std::to_string(EIGEN_MINOR_VERSION);
    return text.c_str();
}

void eigen_spmm(const pattern *a, const void *values, const void *b, void *c, int64_t n, bool fp64)
{
    (fp64 ? multiply<double> : multiply<float>)(*a, values, b, c, n);
}
