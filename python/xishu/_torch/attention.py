"""Additive SDDMM and softmax."""

from typing import Any

from torch import Tensor

from xishu._numpy import attention
from xishu._sparse import Pattern, Sparse
from xishu._torch import tensors
from xishu._torch.library import Operator


def sddmm_add(pattern: Pattern, x: Any, y: Any) -> Tensor:
    x, y = tensors.as_tensor(x, "X"), tensors.as_tensor(y, "Y")
    dtype = tensors.promote(x, y)
    return _sddmm_add(pattern, tensors.cast(x, dtype), tensors.cast(y, dtype))


def softmax(a: Sparse) -> Tensor:
    return _softmax(a.pattern, tensors.cast(a.values, tensors.floating(a.values.dtype)), a.own)


_sddmm_add = Operator(
    "sddmm_add",
    "(Tensor x, Tensor y) -> Tensor",
    patterns=["a"],
    compute=attention.sddmm_add,
    trace=lambda a, x, y: x.new_empty(attention.sddmm_add_shape(a.layout, x.shape, y.shape)),
    differentiate=lambda needs, grad, a: (
        _row_sums(a, grad) if needs[0] else None,
        _row_sums(a.transpose(), grad) if needs[1] else None,
    ),
)

_row_sums: Operator = Operator(
    "row_sums",
    "(Tensor values) -> Tensor",
    patterns=["a"],
    compute=attention.row_sums,
    trace=lambda a, values: values.new_empty((a.layout.rows, *values.shape[1:])),
    differentiate=lambda needs, grad, a: (
        _sddmm_add(a, grad, grad.new_zeros((a.layout.cols, *grad.shape[1:]))),
    ),
)

_softmax = Operator(
    "softmax",
    "(Tensor values, bool own) -> Tensor",
    patterns=["a"],
    compute=lambda a, values, own: attention.softmax(Sparse(a, values, own)),
    trace=lambda a, values, own: values.new_empty((a.layout.nnz, *values.shape[1:])),
    save=lambda needs, result, *_: (result,),
    differentiate=lambda needs, grad, a, result: (_softmax_backward(a, result, grad),),
)

_softmax_backward: Operator = Operator(
    "softmax_backward",
    "(Tensor result, Tensor grad) -> Tensor",
    patterns=["a"],
    compute=attention.softmax_backward,
    trace=lambda a, result, grad: result.new_empty(result.shape),
)
