/* Where results go. Faulting in a fresh page costs about ten times as much as writing it,
 * so the blocks of large results that have died are kept for the next. The GIL guards them. */
#include "results.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

#include "acl/acl_rt.h"

namespace
{

const size_t most_idle_blocks = 16, most_idle_bytes = size_t{1} << 30;

/* Below this size malloc reuses memory by itself, and is quicker. */
const double smallest_pooled_bytes = 32 << 10;

struct Block {
    void *data;
    size_t size;
};

/* The oldest first. Never destroyed, since arrays may die after static objects do. */
std::vector<Block> &idle = *new std::vector<Block>;
size_t idle_bytes;

/* Eight sizes to each doubling, so that results of nearly one size share their blocks. */
size_t round_up(size_t size)
{
    size_t step = 1;
    while (step <= size / 16)
        step *= 2;
    return (size + step - 1) / step * step;
}

void trim(size_t blocks, size_t bytes)
{
    while (idle.size() > blocks || idle_bytes > bytes) {
        aclrtFreeHost(idle.front().data);
        idle_bytes -= idle.front().size;
        idle.erase(idle.begin());
    }
}

Block take(size_t size)
{
    /* The latest is the likeliest to be in cache. */
    const auto found =
        std::find_if(idle.rbegin(), idle.rend(), [&](Block block) { return block.size == size; });
    if (found != idle.rend()) {
        const Block block = *found;
        idle.erase(std::next(found).base());
        idle_bytes -= size;
        return block;
    }
    Block block = {nullptr, size};
    if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS) {
        trim(0, 0);
        if (aclrtMallocHost(&block.data, size) != ACL_SUCCESS)
            throw_status(XISHU_ERROR_MEMORY);
    }
    return block;
}

void give_back(void *pointer) noexcept
{
    const std::unique_ptr<Block> block(static_cast<Block *>(pointer));
    if (block->size > most_idle_bytes) {
        aclrtFreeHost(block->data);
        return;
    }
    trim(most_idle_blocks - 1, most_idle_bytes - block->size);
    idle.push_back(*block);
    idle_bytes += block->size;
}

nb::object allocate(size_t size)
{
    Block *block = new Block(take(round_up(size)));
    return bytes_view(block->data, size, nb::capsule(block, give_back));
}

/* Whether `out` has the type. Any other fault of it is an error. */
bool check_out(nb::handle out, const Sizes &shape, nb::handle dtype)
{
    if (!nb::isinstance(out, NUMPY("ndarray")))
        fail(PyExc_TypeError, "out must be a NumPy array like the operands, not %S",
             nb::object(out.type().attr("__name__")).ptr());
    if (shape_of(out) != shape)
        fail(PyExc_ValueError, "out has shape %R, but the result has shape %R",
             as_tuple(shape_of(out)).ptr(), as_tuple(shape).ptr());
    if (!is_writable(out, false) && !nb::cast<bool>(out.attr("flags").attr("writeable")))
        fail(PyExc_ValueError, "out is read-only");
    const nb::object given = out.attr(NAME("dtype"));
    if (given.equal(dtype))
        return true;
    if (!nb::cast<bool>(NUMPY("can_cast")(dtype, given, "same_kind")))
        fail(PyExc_TypeError, "out has dtype %S, which cannot take a result of %S", given.ptr(),
             dtype.ptr());
    return false;
}

} // namespace

nb::object empty(const Sizes &shape, nb::handle dtype, bool aligned)
{
    double bytes = nb::cast<double>(dtype.attr(NAME("itemsize")));
    for (const int64_t size : shape)
        bytes *= static_cast<double>(size);
    if (bytes < (aligned ? 1 : smallest_pooled_bytes) || bytes > 0x1p53)
        return NUMPY("empty")(as_tuple(shape), dtype);
    return NUMPY("ndarray")(as_tuple(shape), dtype, allocate(static_cast<size_t>(bytes)));
}

nb::object destination(const Sizes &shape, nb::handle dtype, nb::handle out,
                       const std::vector<nb::handle> &inputs, bool contiguous)
{
    const auto is_spared = [&](nb::handle x) { return x.is_none() || !may_overlap(out, view(x)); };
    if (out.is_none() || !check_out(out, shape, dtype) || !is_writable(out, contiguous) ||
        !std::all_of(inputs.begin(), inputs.end(), is_spared))
        return empty(shape, dtype);
    return is_array(out) ? nb::borrow(out) : NUMPY("asarray")(out);
}

nb::object deliver(nb::object result, nb::handle out)
{
    if (out.is_none() || result.is(out) || !check_out(out, shape_of(result), result.attr("dtype")))
        return result;
    NUMPY("copyto")(out, result);
    return nb::borrow(out);
}

void bind_results(nb::module_ &module)
{
    idle.reserve(most_idle_blocks); /* So that give_back cannot fail. */
    module.def("empty", empty, nb::arg(), nb::arg(), nb::arg() = false);
    module.def("destination", destination, nb::arg(), nb::arg(), nb::arg().none(),
               nb::arg("inputs") = nb::tuple(), nb::arg("contiguous") = false);
    module.def("deliver", deliver);
    module.def("release_memory", [] {
        const size_t released = idle_bytes;
        trim(0, 0);
        return released;
    });
}
