"""The operators with dense results, under the extension's names and with its arguments.

Their traces give shapes without checking them: the extension does that when they run.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xishu._sparse import Pattern
from xishu._torch.library import Operator
from xishu._torch.tensors import conjugate, needs_gradient, product_type

Needs = Sequence[bool]
Gradients = tuple[Tensor | None, ...]


def _product(x: Tensor, *shape: int) -> Tensor:
    return x.new_empty(shape, dtype=product_type(x.dtype))


def _save_crosswise(needs: Needs, _: Any, first: Any, second: Tensor, *rest: Any) -> Any:
    """Each factor is kept only for the other's gradient, and so may otherwise change in place."""
    return first if needs[1] else None, second if needs[0] else None, has_heads(first)


def has_heads(values: Tensor | None) -> bool:
    return values is not None and values.ndim == 2


def _as_heads(x: Tensor) -> Tensor:
    """A vector, matrix or batch as [rows, count, width]."""
    return x[:, None, None] if x.ndim == 1 else x.unsqueeze(0).flatten(0, -3).transpose(0, 1)


def trace_spmm(a: Pattern, values: Tensor | None, b: Tensor, *_: Any) -> Tensor:
    side = 0 if has_heads(values) else max(b.ndim - 2, 0)
    return _product(b, *b.shape[:side], a.layout.rows, *b.shape[side + 1 :])


def sum_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, b: Tensor, by_head: bool
) -> Gradients:
    grad_values = grad_b = None
    if needs[0] and (by_head or b.ndim == 2):
        grad_values = sddmm(a, grad, _turned(b.conj()))
    elif needs[0]:
        grad_values = sddmm(a, _as_heads(grad), _as_heads(b.conj())).sum(1)
    if needs[1]:  # Conjugating the other side leaves own values, and their plans, as they are.
        grad_b = _spmm(a.transpose(), values, grad.conj(), "sum").conj()
    return grad_values, grad_b


def reduce_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, b: Tensor, *saved: Any
) -> Gradients:
    grad_values, grad_b = _spmm_backward.call(a, values, b, grad, *saved, needs[0], needs[1])
    if needs[0] and values.ndim == 1:
        grad_values = grad_values.sum(1)
    return grad_values if needs[0] else None, grad_b if needs[1] else None


def spmm(a: Pattern, values: Tensor | None, b: Tensor, reduce: str, out: Any = None) -> Any:
    """Finds the winners of max and min only for gradients, as that costs time."""
    if reduce in ("sum", "mean") or out is not None or not needs_gradient(values, b):
        return _spmm(a, values, b, reduce, out=out)
    return with_winners(a, values, b, reduce)[0]


def with_winners(a: Pattern, values: Tensor | None, b: Tensor, reduce: str) -> Any:
    is_wide = b.dtype == torch.float64 or a.layout.slots >= 2**31  # What is written fastest.
    return _spmm_winners.call(a, values, b, reduce, torch.int64 if is_wide else torch.int32)


_spmm: Operator = Operator(
    "spmm",
    "(Tensor? values, Tensor b, str reduce) -> Tensor",
    patterns=["a"],
    trace=trace_spmm,
    save=lambda needs, c, values, b, reduce: (
        _save_crosswise(needs, c, values, b) if reduce == "sum" else (values, b, None, reduce)
    ),
    differentiate=lambda *x: (reduce_gradients if type(x[-1]) is str else sum_gradients)(*x),
)

_spmm_winners = Operator(
    "spmm_winners",
    "(Tensor? values, Tensor b, str reduce, ScalarType dtype) -> (Tensor, Tensor)",
    patterns=["a"],
    trace=lambda *x: (trace_spmm(*x), trace_spmm(*x).to(x[-1])),
    save=lambda needs, results, values, b, reduce, _: (values, b, results[1], reduce),
    differentiate=lambda needs, grads, *saved: reduce_gradients(needs, grads[0], *saved),
)


def _trace_spmm_backward(a: Pattern, values: Tensor, b: Tensor, *rest: Any) -> Gradients:
    count, (of_values, of_b) = (b if has_heads(values) else _as_heads(b)).shape[1], rest[-2:]
    return b.new_empty((a.layout.nnz, count) if of_values else 0), b.new_empty(
        b.shape if of_b else 0
    )


_spmm_backward = Operator(
    "spmm_backward",
    "(Tensor? values, Tensor b, Tensor grad, Tensor? winners, str reduce, bool of_values,"
    " bool of_b) -> (Tensor, Tensor)",
    patterns=["a"],
    trace=_trace_spmm_backward,
)


def trace_linear(a: Pattern, values: Tensor | None, x: Tensor, *_: Any) -> Tensor:
    return _product(x, *x.shape[:-1], a.layout.rows)


def linear_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, x: Tensor, _: bool
) -> Gradients:
    def tokens_first(v: Tensor) -> Tensor:
        return v.unsqueeze(0).flatten(0, -2)

    return (
        sddmm(a, tokens_first(grad).t(), tokens_first(x).conj()) if needs[0] else None,
        linear(a.transpose(), values, grad.conj(), None).conj() if needs[1] else None,
        tokens_first(grad).sum(0) if needs[2] else None,
    )


linear = Operator(
    "linear",
    "(Tensor? values, Tensor x, Tensor? bias) -> Tensor",
    patterns=["a"],
    trace=trace_linear,
    save=_save_crosswise,
    differentiate=linear_gradients,
)


def _turned(y: Tensor) -> Tensor:
    """SDDMM's y has its rows last, unless it has heads."""
    return y.t() if y.ndim == 2 else y


sddmm = Operator(
    "sddmm",
    "(Tensor x, Tensor y) -> Tensor",
    patterns=["a"],
    trace=lambda a, x, y: _product(x, a.layout.nnz, *x.shape[1:-1]),
    save=_save_crosswise,
    differentiate=lambda needs, grad, a, x, y, _: (
        _spmm(a, grad, _turned(y).conj(), "sum") if needs[0] else None,
        _turned(_spmm(a.transpose(), grad, x.conj(), "sum")) if needs[1] else None,
    ),
)


def _trace_entries(a: Pattern, x: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty((a.layout.nnz, *x.shape[1:]))


sddmm_add = Operator(
    "sddmm_add",
    "(Tensor x, Tensor y) -> Tensor",
    patterns=["a"],
    trace=_trace_entries,
    differentiate=lambda needs, grad, a: (
        _row_sums(a, grad) if needs[0] else None,
        _row_sums(a.transpose(), grad) if needs[1] else None,
    ),
)

_row_sums: Operator = Operator(
    "row_sums",
    "(Tensor values) -> Tensor",
    patterns=["a"],
    trace=lambda a, values: values.new_empty((a.layout.rows, *values.shape[1:])),
    differentiate=lambda needs, grad, a: (
        sddmm_add(a, grad, grad.new_zeros((a.layout.cols, *grad.shape[1:]))),
    ),
)

softmax = Operator(
    "softmax",
    "(Tensor values) -> Tensor",
    patterns=["a"],
    trace=_trace_entries,
    save=lambda needs, result, _: (result,),
    differentiate=lambda needs, grad, a, result: (_softmax_backward(a, result, grad),),
)


def _softmax_second_gradients(
    needs: Needs, outer: Tensor, a: Pattern, result: Tensor, grad: Tensor
) -> Gradients:
    """Of result * (grad - the mean of grad), where a row's mean is weighted by the result."""

    def mean(x: Tensor) -> Tensor:
        sums = _row_sums(a, result * x)
        return sddmm_add(a, sums, sums.new_zeros((a.layout.cols, *sums.shape[1:])))

    return (
        outer * (grad - mean(grad)) - grad * mean(outer) if needs[0] else None,
        _softmax_backward(a, result, outer) if needs[1] else None,
    )


_softmax_backward: Operator = Operator(
    "softmax_backward",
    "(Tensor result, Tensor grad) -> Tensor",
    patterns=["a"],
    trace=_trace_entries,
    save=lambda needs, _, result, grad: (result, grad),
    differentiate=_softmax_second_gradients,
)

addmm: Operator = Operator(
    "addmm",
    "(Tensor? addend, Tensor a, Tensor b, Scalar beta, Scalar alpha) -> Tensor",
    trace=lambda addend, a, b, *_: _product(a, *a.shape[:1], *b.shape[1:]),
    save=lambda needs, _, addend, a, b, *scalars: (
        addend.shape if needs[0] else None,
        a if needs[2] else None,
        b if needs[1] else None,
        *map(conjugate, scalars),
    ),
    differentiate=lambda needs, grad, shape, a, b, beta, alpha: (
        grad.sum_to_size(shape) * beta if needs[0] else None,
        addmm(None, grad, b.mH, 0, alpha) if needs[1] else None,
        addmm(None, a.mH, grad, 0, alpha) if needs[2] else None,
    ),
)

gather: Operator = Operator(
    "gather",
    "(Tensor y, Tensor indices) -> Tensor",
    trace=lambda y, indices: y.new_empty(indices.shape),
    save=lambda needs, _, y, indices: (y.shape[0], indices),
    differentiate=lambda needs, grad, size, indices: (
        axpby(grad.new_zeros(size), grad, indices, 1, 1),
    ),
)


def _scatter_gradients(needs: Needs, grad: Tensor, indices: Tensor) -> Gradients:
    order = torch.arange(indices.numel()).reshape(indices.shape)
    winners = scatter(order.new_full(grad.shape, -1), order, indices)
    grad_values = gather(grad, indices).where(gather(winners, indices) == order, 0)
    return grad.where(winners < 0, 0), grad_values


scatter: Operator = Operator(
    "scatter",
    "(Tensor y, Tensor values, Tensor indices) -> Tensor",
    trace=lambda y, *_: y.new_empty(y.shape),
    save=lambda needs, _, y, values, indices: (indices,),
    differentiate=_scatter_gradients,
)

axpby: Operator = Operator(
    "axpby",
    "(Tensor y, Tensor values, Tensor indices, Scalar alpha, Scalar beta) -> Tensor",
    trace=lambda y, *_: y.new_empty(y.shape),
    save=lambda needs, _, y, values, indices, *scalars: (indices, *map(conjugate, scalars)),
    differentiate=lambda needs, grad, indices, alpha, beta: (
        grad * beta if needs[0] else None,
        gather(grad, indices) * alpha if needs[1] else None,
    ),
)

spvv = Operator(
    "spvv",
    "(Tensor y, Tensor values, Tensor indices) -> Tensor",
    trace=lambda y, *_: _product(y),
    save=lambda needs, _, *operands: operands,
    differentiate=lambda needs, grad, y, values, indices: (
        axpby(y.new_zeros(y.shape), grad * values.conj(), indices, 1, 1) if needs[0] else None,
        grad * gather(y, indices).conj() if needs[1] else None,
    ),
)
