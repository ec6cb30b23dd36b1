"""The operators between a sparse vector, as indices and values, and a dense vector y."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xishu._arrays import check_fits
from xishu._numpy import vectors
from xishu._torch import tensors
from xishu._torch.library import Operator


def gather(y: Any, indices: Any, out: Any) -> Tensor:
    return _gather(tensors.as_tensor(y, "y"), tensors.as_index_tensor(indices, "indices"), out=out)


def scatter(y: Any, indices: Any, values: Any, out: Any) -> Tensor:
    return _scatter(*_operands(y, indices, values), out=out)


def axpby(y: Any, indices: Any, values: Any, alpha: complex, beta: complex, out: Any) -> Tensor:
    return _axpby(*_operands(y, indices, values, alpha, beta), alpha, beta, out=out)


def spvv(y: Any, indices: Any, values: Any, conjugate: bool) -> Tensor:
    y, indices, values = _operands(y, indices, values)
    return _spvv(y, indices, values.conj() if conjugate else values).to(
        tensors.product_type(y.dtype)
    )


def _operands(
    y: Any, indices: Any, values: Any, *scalars: complex
) -> tuple[Tensor, Tensor, Tensor]:
    y = tensors.as_tensor(y, "y")
    if type(values) in (int, float, complex):  # It sets the type's kind, but not its size.
        dtype = tensors.scaled_type(y.dtype, values)
        check_fits(values, tensors.NUMPY_TYPES[dtype])
        values = torch.tensor(values, dtype=dtype)
    values = tensors.as_tensor(values, "values")
    dtype = tensors.scaled_type(tensors.promote(y, values), *scalars)
    return y.to(dtype), tensors.as_index_tensor(indices, "indices"), values.to(dtype)


def _add_at(size: int, indices: Tensor, values: Tensor) -> Tensor:
    return _axpby(values.new_zeros(size), indices, values, 1, 1)


def _trace_update(y: Tensor, indices: Tensor, values: Tensor, *_: Any) -> Tensor:
    vectors.check_shapes(y.shape, indices.shape, values.shape)
    return y.new_empty(y.shape)


_gather: Operator = Operator(
    "gather",
    "(Tensor y, Tensor indices) -> Tensor",
    compute=vectors.gather,
    trace=lambda y, indices: _trace_update(y, indices, indices).new_empty(indices.shape),
    save=lambda needs, _, y, indices: (y.shape[0], indices),
    differentiate=lambda needs, grad, size, indices: (_add_at(size, indices, grad),),
)


def _scatter_gradients(
    needs: Sequence[bool], grad: Tensor, indices: Tensor
) -> tuple[Tensor | None, ...]:
    order = torch.arange(indices.numel()).reshape(indices.shape)
    winners = _scatter(order.new_full(grad.shape, -1), indices, order)
    grad_values = _gather(grad, indices).where(_gather(winners, indices) == order, 0)
    return grad.where(winners < 0, 0), None, grad_values


_scatter: Operator = Operator(
    "scatter",
    "(Tensor y, Tensor indices, Tensor values) -> Tensor",
    compute=vectors.scatter,
    trace=_trace_update,
    save=lambda needs, _, y, indices, values: (indices,),
    differentiate=_scatter_gradients,
)

_axpby: Operator = Operator(
    "axpby",
    "(Tensor y, Tensor indices, Tensor values, Scalar alpha, Scalar beta) -> Tensor",
    compute=vectors.axpby,
    trace=_trace_update,
    save=lambda needs, _, y, indices, values, *scalars: (indices, *map(tensors.conjugate, scalars)),
    differentiate=lambda needs, grad, indices, alpha, beta: (
        grad * beta if needs[0] else None,
        None,
        _gather(grad, indices) * alpha if needs[2] else None,
    ),
)

_spvv = Operator(
    "spvv",
    "(Tensor y, Tensor indices, Tensor values) -> Tensor",
    compute=vectors.spvv,
    trace=lambda y, indices, values: _trace_update(y, indices, values).new_empty(
        (), dtype=torch.float32 if y.dtype == torch.bfloat16 else tensors.product_type(y.dtype)
    ),
    save=lambda needs, _, *operands: operands,
    differentiate=lambda needs, grad, y, indices, values: (
        _add_at(y.shape[0], indices, grad * values.conj()) if needs[0] else None,
        None,
        grad * _gather(y, indices).conj() if needs[2] else None,
    ),
)
