/* The product of a layer whose columns are bits. */
#include "results.hpp"

namespace
{

nb::object compact_linear(nb::handle values, nb::handle x, nb::handle bias, nb::handle offsets,
                          nb::handle bits, int64_t width)
{
    Sizes shape = shape_of(x);
    if (shape.empty() || shape.back() != width)
        fail(PyExc_ValueError, "x has shape %R, but the weight has %lld columns",
             as_tuple(shape).ptr(), static_cast<long long>(width));
    const Array starts =
                    Array::contiguous_input(brief_view(offsets), 1, "offsets").with_type(ACL_INT32),
                map = Array::contiguous_input(brief_view(bits), 2, "columns").with_type(ACL_UINT8),
                entries = Array::contiguous_input(values, 1, "values");
    const int64_t rows = map.shape[0];
    if (starts.shape[0] != rows + 1 || map.shape[1] != (width + 63) / 64 * 8)
        fail(PyExc_ValueError, "columns has shape %R, which does not fit the offsets and the width",
             as_tuple(shape_of(map.owner)).ptr());
    const xishu_compact w = {rows,
                             width,
                             entries.shape[0],
                             static_cast<const int32_t *>(starts.data),
                             static_cast<const uint8_t *>(map.data),
                             entries.data,
                             entries.type};

    int64_t tokens = 1;
    for (size_t d = 0; d + 1 < shape.size(); d++)
        tokens *= shape[d];
    shape.back() = rows;
    nb::object result = empty(shape, values.attr(NAME("dtype")));
    const Array input = Array::input(x.attr(NAME("reshape"))(tokens, width), 2, "x"),
                output = Array::output(result.attr(NAME("reshape"))(tokens, rows), 2, "out"),
                addend = bias.is_none() ? entries : Array::contiguous_input(bias, 1, "bias");
    const xishu_dense from = input.dense(), to = output.dense(),
                      added = xishu_row_major(addend.data, addend.type, 1, addend.shape[0]);
    run([&] {
        return xishu_compact_linear(&from, &w, bias.is_none() ? nullptr : &added,
                                    XISHU_ACTIVATION_NONE, &to);
    });
    return result;
}

} // namespace

void bind_compact(nb::module_ &module)
{
    const auto given = nb::arg();
    module.def("compact_linear", compact_linear, given, given, nb::arg().none(), given, given,
               given);
}
