#ifndef XISHU_PYTHON_OPERAND_HPP
#define XISHU_PYTHON_OPERAND_HPP

#include "array.hpp"

/* An operand as the pointer that the library takes, which is NULL for None. */
template <typename View> class Operand
{
  public:
    Operand(nb::handle values, const char *name, bool is_output = false)
    {
        if (values.is_none())
            return;
        const int ndim = std::is_same_v<View, xishu_stack> ? 3 : Array::MATRIX_OR_COLUMN;
        const Array array = (is_output ? Array::output : Array::input)(values, ndim, name);
        owner = array.owner;
        if constexpr (std::is_same_v<View, xishu_stack>)
            view = array.stack();
        else
            view = array.dense();
    }

    operator const View *() const
    {
        return owner ? &view : nullptr;
    }

  private:
    nb::object owner;
    View view = {};
};

using Dense = Operand<xishu_dense>;
using Stack = Operand<xishu_stack>;
const bool OUTPUT = true;

#endif
