/* ViennaCL and CLBlast, in one context of their own on Xishu's device. */
#include <clblast.h>

#include <memory>
#include <string>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/matrix.hpp>
#include <viennacl/version.hpp>

#include "entrants.h"
#include "xishu.h"

namespace
{

using buffer = viennacl::ocl::handle<cl_mem>;
using matrix = viennacl::matrix<float>;

cl_command_queue queue()
{
    return viennacl::ocl::get_queue().handle().get();
}

buffer new_buffer(size_t bytes, const void *from = nullptr)
{
    return viennacl::ocl::current_context().create_memory(CL_MEM_READ_WRITE, bytes,
                                                          const_cast<void *>(from));
}

buffer floats(int64_t count, const float *from = nullptr)
{
    return new_buffer(count * sizeof(float), from);
}

void fetch(const buffer &from, size_t first, size_t count, float *to)
{
    VIENNACL_ERR_CHECK(clEnqueueReadBuffer(queue(), from.get(), CL_TRUE, first * sizeof *to,
                                           count * sizeof *to, to, 0, nullptr, nullptr));
}

void fetch(const matrix &from, float *to)
{
    std::vector<float> padded(from.internal_size());
    fetch(from.handle().opencl_handle(), 0, padded.size(), padded.data());
    for (size_t i = 0; i < from.size1(); i++)
        std::copy_n(&padded[i * from.internal_size2()], from.size2(), to + i * from.size2());
}

/* Its matrices are laid out as Xishu's are. Its own would pad each row to 128 values. */
class viennacl_spmm
{
    viennacl::compressed_matrix<float> a;
    buffer right, result;
    matrix b, c;

  public:
    explicit viennacl_spmm(const problem &p)
        : right(floats(p.k * p.n, p.right)), result(floats(p.m * p.n)), b(right.get(), p.k, p.n),
          c(result.get(), p.m, p.n)
    {
        a.set(p.pattern->offsets, p.pattern->columns, p.left, p.m, p.k, p.pattern->nnz);
    }

    void run()
    {
        viennacl::linalg::prod_impl(a, b, c);
    }
    void finish(float *to) const
    {
        fetch(c, to);
    }
};

/* Here they are padded, which its fast kernel needs. */
class viennacl_gemm
{
    matrix a, b, c;

  public:
    explicit viennacl_gemm(const problem &p) : a(p.m, p.k), b(p.k, p.n), c(p.m, p.n)
    {
        send(p.left, a);
        send(p.right, b);
    }

    static void send(const float *from, matrix &to)
    {
        std::vector<float> padded(to.internal_size());
        for (size_t i = 0; i < to.size1(); i++)
            std::copy_n(from + i * to.size2(), to.size2(), &padded[i * to.internal_size2()]);
        viennacl::fast_copy(padded.data(), padded.data() + padded.size(), to);
    }

    void run()
    {
        viennacl::linalg::prod_impl(a, b, c, 1.0F, 0.0F);
    }
    void finish(float *to) const
    {
        fetch(c, to);
    }
};

void require_clblast(clblast::StatusCode status)
{
    if (status != clblast::StatusCode::kSuccess)
        die("CLBlast gave status %d", static_cast<int>(status));
}

/* It gets its temporary buffer ahead, so that no call allocates. */
class clblast_gemm
{
    static constexpr auto by_rows = clblast::Layout::kRowMajor;
    static constexpr auto as_is = clblast::Transpose::kNo;
    size_t m, n, k;
    buffer a, b, c, temporary;

  public:
    explicit clblast_gemm(const problem &p)
        : m(p.m), n(p.n), k(p.k), a(floats(p.m * p.k, p.left)), b(floats(p.k * p.n, p.right)),
          c(floats(p.m * p.n, std::vector<float>(m * n).data()))
    {
        cl_command_queue commands = queue();
        size_t bytes = 0;
        require_clblast(clblast::GemmTempBufferSize<float>(by_rows, as_is, as_is, m, n, k, 0, k, 0,
                                                           n, 0, n, &commands, bytes));
        if (bytes > 0)
            temporary = new_buffer(bytes);
    }

    void run() const
    {
        cl_command_queue commands = queue();
        require_clblast(clblast::Gemm(by_rows, as_is, as_is, m, n, k, 1.0F, a.get(), 0, k, b.get(),
                                      0, n, 0.0F, c.get(), 0, n, &commands, nullptr,
                                      temporary.get()));
    }

    void finish(float *to) const
    {
        fetch(c, 0, m * n, to);
    }
};

template <typename Peer> entrant enter(const char *name, const problem *p)
{
    const auto run = [](void *peer) {
        static_cast<Peer *>(peer)->run();
        VIENNACL_ERR_CHECK(clFinish(queue()));
    };
    const auto finish = [](void *peer, float *result) {
        std::unique_ptr<Peer>(static_cast<Peer *>(peer))->finish(result);
    };
    return {{name, run, new Peer(*p), 0}, finish};
}

} // namespace

void start_opencl_peers()
{
    xishu_device_info chosen;
    require(xishu_get_device(&chosen));
    std::vector<viennacl::ocl::device> all;
    for (viennacl::ocl::platform &platform : viennacl::ocl::get_platforms())
        for (const viennacl::ocl::device &device : platform.devices(CL_DEVICE_TYPE_ALL))
            all.push_back(device);
    const viennacl::ocl::device device = all.at(std::stoul(chosen.name + sizeof "opencl"));
    if (device.name() != chosen.model)
        die("Xishu has %s, but the peers have %s", chosen.model, device.name().c_str());
    viennacl::ocl::setup_context(0, device);

    const std::string viennacl = std::to_string(VIENNACL_MAJOR_VERSION) + "." +
                                 std::to_string(VIENNACL_MINOR_VERSION) + "." +
                                 std::to_string(VIENNACL_PATCH_VERSION);
    record_version("ViennaCL", viennacl.c_str());
    record_version("CLBlast", CLBLAST_PACKAGE_VERSION);
}

entrant enter_viennacl_spmm(const problem *p)
{
    return enter<viennacl_spmm>("ViennaCL", p);
}

entrant enter_viennacl_gemm(const problem *p)
{
    return enter<viennacl_gemm>("ViennaCL", p);
}

entrant enter_clblast_gemm(const problem *p)
{
    return enter<clblast_gemm>("CLBlast", p);
}
