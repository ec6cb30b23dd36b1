"""SpMM, the linear layer and SDDMM, which are one another's gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xishu._arrays import INT32, Array, empty
from xishu._kinds import deliver, entry_values, numpy_pattern
from xishu._numpy import attention
from xishu._numpy import spmm as numpy_spmm
from xishu._sparse import Pattern, Sparse, coords
from xishu._torch import tensors
from xishu._torch.library import Operator, apply_thread_setting, is_observed

Needs = Sequence[bool]
Gradients = tuple[Tensor | None, ...]


def spmm(a: Sparse, b: Tensor, reduce: str, out: Any) -> Tensor:
    dtype = tensors.promote_for_product(a.values, tensors.require_dense(b, "B"))
    if reduce == "mean":
        dtype = tensors.floating(dtype)
    values, b = tensors.values_as(a, dtype), tensors.cast(b, dtype)
    if reduce == "sum":
        return _spmm(a.pattern, values, b, a.own, out=out)
    # Finding the winners costs time, and only gradients need them.
    track = reduce != "mean" and (tensors.needs_gradient(values) or tensors.needs_gradient(b))
    c: Tensor = deliver(_reduce.call(a.pattern, values, b, a.own, reduce, track)[0], out)
    return c


def spmv_in_rows(a: Sparse, x: Tensor, wanted: Array) -> Tensor:
    """a @ x with zeros in the other rows, from which not even a NaN reaches a gradient."""
    numpy_spmm.spmm_shape(a.pattern.layout, a.values.shape, x.shape)
    rows, _ = coords(numpy_pattern(a.pattern))
    values = tensors.own_tensor(entry_values(a))
    values = values.where(torch.from_numpy(wanted[rows]), values.new_zeros(()))
    y = spmm(Sparse(a.pattern, values), x, "sum", None)
    return y.where(torch.from_numpy(wanted.copy()), 0)


def is_plain(*operands: Any) -> bool:
    """Whether they are tensors whose product needs nothing of PyTorch, and may take a short cut."""
    if is_observed(operands) or torch.is_autocast_enabled("cpu"):
        return False
    for x in operands:
        if not isinstance(x, Tensor) or x.requires_grad or not x.is_cpu:
            return False
        if x.layout is not torch.strided or x.dtype not in tensors.NUMPY_TYPES:
            return False
    return True


def direct(product: numpy_spmm.DirectProduct, b: Tensor) -> Tensor | None:
    apply_thread_setting()
    c = product.multiply(tensors.to_array(b))
    return None if c is None else tensors.result_tensor(c)


def linear(a: Sparse, x: Tensor, bias: Any, out: Any) -> Tensor:
    tensors.require_dense(x, "x")
    if bias is None:
        dtype = tensors.promote_for_product(a.values, x)
    else:
        bias = tensors.as_tensor(bias, "bias")
        dtype = tensors.promote_for_product(a.values, x, bias)
        bias = tensors.cast(bias, dtype)
    values, x = tensors.values_as(a, dtype), tensors.cast(x, dtype)
    return _linear(a.pattern, values, x, bias, a.own, out=out)


def sddmm(pattern: Pattern, x: Any, y: Any) -> Tensor:
    if is_plain(x, y) and x.dtype is y.dtype and y.ndim == 2:
        apply_thread_setting()
        arrays = tensors.to_array(x), tensors.to_array(y).T
        return tensors.result_tensor(attention.sddmm(numpy_pattern(pattern), *arrays))
    x, y = tensors.as_tensor(x, "X"), tensors.as_tensor(y, "Y")
    dtype = tensors.promote_for_product(x, y)
    rows_first = y.t() if y.ndim == 2 else y
    return _sddmm(pattern, tensors.cast(x, dtype), tensors.cast(rows_first, dtype))


def _as_heads(x: Tensor) -> Tensor:
    """A vector, matrix or batch as [rows, count, width]."""
    if x.ndim == 1:
        return x[:, None, None]
    return x.unsqueeze(0).flatten(0, -3).transpose(0, 1)


def _save_crosswise(needs: Needs, _: Any, first: Tensor, second: Tensor, *rest: Any) -> Any:
    """Each factor is kept only for the other's gradient, and so may otherwise change in place."""
    return first if needs[1] else None, second if needs[0] else None, first.ndim, *rest[-1:]


def _spmm_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, b: Tensor, ndim: int, own: bool
) -> Gradients:
    grad_values = grad_b = None
    if needs[0] and (ndim == 2 or b.ndim == 2):
        grad_values = _sddmm(a, grad, b.conj())
    elif needs[0]:
        grad_values = _sddmm(a, _as_heads(grad), _as_heads(b.conj())).sum(1)
    if needs[1]:  # Conjugating the other side leaves own values, and their plans, as they are.
        grad_b = _spmm(a.transpose(), values, grad.conj(), own).conj()
    return grad_values, grad_b


_spmm = Operator(
    "spmm",
    "(Tensor values, Tensor b, bool own) -> Tensor",
    patterns=["a"],
    compute=lambda a, values, b, own, out=None: numpy_spmm.spmm(
        Sparse(a, values, own), b, "sum", out
    ),
    trace=lambda a, values, b, own: _empty_product(a, values, b),
    save=_save_crosswise,
    differentiate=_spmm_gradients,
)


def _empty_product(a: Pattern, values: Tensor, b: Tensor) -> Tensor:
    shape = numpy_spmm.spmm_shape(a.layout, values.shape, b.shape)
    return b.new_empty(shape, dtype=tensors.product_type(b.dtype))


def _compute_reduce(
    a: Pattern, values: Array, b: Array, own: bool, reduce: str, track: bool
) -> tuple[Array, Array]:
    operand = Sparse(a, values, own)
    if not track:
        return numpy_spmm.spmm(operand, b, reduce), empty((0,), INT32)
    shape = numpy_spmm.spmm_shape(a.layout, values.shape, b.shape)
    winners = empty(shape, numpy_spmm.winners_type(a.layout, b.dtype))
    return numpy_spmm.spmm(operand, b, reduce, winners=winners), winners


def _trace_reduce(
    a: Pattern, values: Tensor, b: Tensor, own: bool, reduce: str, track: bool
) -> tuple[Tensor, Tensor]:
    c = _empty_product(a, values, b)
    is_wide = track and numpy_spmm.winners_type(a.layout, tensors.NUMPY_TYPES[b.dtype]) != INT32
    return c, c.new_empty(c.shape if track else 0, dtype=torch.int64 if is_wide else torch.int32)


def _reduce_gradients(
    needs: Needs, grads: Sequence[Tensor], a: Pattern, values: Tensor, *saved: Any
) -> Gradients:
    wanted = list(needs[:2])
    grad_values, grad_b = _reduce_backward.call(a, grads[0], values, *saved, wanted)
    if needs[0] and values.ndim == 1:
        grad_values = grad_values.sum(1)
    return grad_values if needs[0] else None, grad_b if needs[1] else None


_reduce = Operator(
    "spmm_reduce",
    "(Tensor values, Tensor b, bool own, str reduce, bool track) -> (Tensor, Tensor)",
    patterns=["a"],
    compute=_compute_reduce,
    trace=_trace_reduce,
    save=lambda needs, results, values, b, own, reduce, track: (
        (values, b, results[1] if track else None, own, reduce)
    ),
    differentiate=_reduce_gradients,
)


def _trace_reduce_backward(
    a: Pattern, grad: Tensor, values: Tensor, b: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    count = b.shape[1] if values.ndim == 2 else _as_heads(b).shape[1]
    wants_values, wants_b = rest[-1]
    grad_values = b.new_empty((a.layout.nnz, count) if wants_values else 0)
    return grad_values, b.new_empty(b.shape if wants_b else 0)


_reduce_backward = Operator(
    "spmm_reduce_backward",
    "(Tensor grad, Tensor values, Tensor b, Tensor? winners, bool own, str reduce, bool[] wanted)"
    " -> (Tensor, Tensor)",
    patterns=["a"],
    compute=lambda a, grad, values, b, winners, own, reduce, wanted: numpy_spmm.spmm_backward(
        Sparse(a, values, own), b, reduce, winners, grad, wanted
    ),
    trace=_trace_reduce_backward,
)


def _linear_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, x: Tensor, _: int, own: bool
) -> Gradients:
    def tokens_first(v: Tensor) -> Tensor:
        return v.unsqueeze(0).flatten(0, -2)

    return (
        _sddmm(a, tokens_first(grad).t(), tokens_first(x).t().conj()) if needs[0] else None,
        _linear(a.transpose(), values, grad.conj(), None, own).conj() if needs[1] else None,
        tokens_first(grad).sum(0) if needs[2] else None,
    )


_linear = Operator(
    "linear",
    "(Tensor values, Tensor x, Tensor? bias, bool own) -> Tensor",
    patterns=["a"],
    compute=lambda a, values, x, bias, own, out=None: numpy_spmm.linear(
        Sparse(a, values, own), x, bias, out
    ),
    trace=lambda a, values, x, bias, own: x.new_empty(
        numpy_spmm.linear_shape(a.layout, x.shape, None if bias is None else bias.shape),
        dtype=tensors.product_type(x.dtype),
    ),
    save=_save_crosswise,
    differentiate=_linear_gradients,
)

_sddmm = Operator(
    "sddmm",
    "(Tensor x, Tensor y) -> Tensor",
    patterns=["a"],
    compute=attention.sddmm,
    trace=lambda a, x, y: x.new_empty(
        attention.sddmm_shape(a.layout, x.shape, y.shape), dtype=tensors.product_type(x.dtype)
    ),
    save=_save_crosswise,
    differentiate=lambda needs, grad, a, x, y, *_: (
        _spmm(a, grad, y.conj(), False) if needs[0] else None,
        _spmm(a.transpose(), grad, x.conj(), False) if needs[1] else None,
    ),
)
