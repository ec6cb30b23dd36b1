"""Sparse times dense."""

import math
from collections.abc import Sequence

import numpy as np

from xishu import _core
from xishu._arrays import (
    FLOAT64,
    INT8,
    INT32,
    INT64,
    Array,
    DType,
    choose,
    deliver,
    destination,
    empty,
    is_integer,
    product_type,
)
from xishu._integers import exact_product, fits_float64
from xishu._sparse import Layout, Sparse, entry_values, pad, pattern_matrix, unpad, valued_matrix

# The enumerators of xishu_reduction.
REDUCTIONS = {"sum": 0, "mean": 1, "max": 2, "min": 3}


def spmm_shape(layout: Layout, values: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    rows, cols = layout[:2]
    if len(values) == 2:
        if len(b) != 3 or b[0] != cols or b[1] != values[1]:
            raise ValueError(
                f"A is {rows} x {cols} with {values[1]} heads, so B must have shape "
                f"({cols}, {values[1]}, width), not {tuple(b)}"
            )
        return (rows, b[1], b[2])
    if len(b) == 1 and b[0] == cols:
        return (rows,)
    if len(b) < 2 or b[-2] != cols:
        raise ValueError(f"shapes do not match: A is {rows} x {cols} and B has shape {tuple(b)}")
    return (*b[:-2], rows, b[-1])


def linear_shape(layout: Layout, x: Sequence[int], bias: Sequence[int] | None) -> tuple[int, ...]:
    rows, cols = layout[:2]
    if not x or x[-1] != cols:
        raise ValueError(
            f"shapes do not match: the dense operand has shape {tuple(x)}, and must end in {cols}"
        )
    if bias is not None and tuple(bias) != (rows,):
        raise ValueError(f"bias has shape {tuple(bias)}, not ({rows},)")
    return (*x[:-1], rows)


def winners_type(layout: Layout, dtype: DType) -> DType:
    """What the library writes fastest."""
    return INT64 if dtype.itemsize == 8 or layout.slots >= 2**31 else INT32


def spmm(
    a: Sparse, b: Array, reduce: str, out: Array | None = None, winners: Array | None = None
) -> Array:
    shape = spmm_shape(a.pattern.layout, a.values.shape, b.shape)
    is_plain = reduce == "sum" and b.ndim <= 2
    if is_integer(b.dtype) and not (is_plain and b.dtype == INT8):
        return deliver(_integer_spmm(a, b, reduce), out)

    c = destination(shape, product_type(b.dtype), out, (b, a.values), contiguous=b.ndim > 3)
    if not is_plain:
        reduction, heads = choose(REDUCTIONS, reduce, "reduce"), a.values.ndim == 2
        if b.dtype.kind == "c" and reduce in ("max", "min"):
            raise TypeError(f"complex numbers have no {reduce}")
        found = None if winners is None else _stack(winners, heads)
        _core.spmm_reduce(reduction, *_left(a, b.dtype), _stack(b, heads), _stack(c, heads), found)
    else:
        _core.multiply(valued_matrix(a, b.dtype), b, 0.0, c)
    return deliver(c, out)


class DirectProduct:
    """a @ b in the fewest steps, for an `a` with its own values."""

    def __init__(self, a: Sparse) -> None:
        self._rows, self._cols = a.pattern.layout[:2]
        self._matrix = valued_matrix(a, a.values.dtype)
        self._dtype = None if is_integer(a.values.dtype) else a.values.dtype

    def multiply(self, b: Array) -> Array | None:
        """None unless b is a vector or matrix of the right shape and the same type."""
        shape, dtype = b.shape, b.dtype
        if dtype is not self._dtype or len(shape) not in (1, 2) or shape[0] != self._cols:
            return None
        c = empty((self._rows,) + shape[1:], b.dtype)
        _core.multiply(self._matrix, b, 0.0, c)
        return c


def spmm_backward(
    a: Sparse,
    b: Array,
    reduce: str,
    winners: Array | None,
    grad: Array,
    wanted: Sequence[bool],
) -> tuple[Array, Array]:
    """The gradients of the values, [nnz, heads or batch], and of b. One not wanted is empty."""
    heads = a.values.ndim == 2
    b_stack = _stack(b, heads)
    grad_values = empty((a.pattern.layout.slots, len(b_stack)) if wanted[0] else (0,), b.dtype)
    grad_b = empty(b.shape if wanted[1] else (0,), b.dtype)
    _core.spmm_reduce_backward(
        REDUCTIONS[reduce],
        *_left(a, b.dtype),
        b_stack,
        None if winners is None else _stack(winners, heads),
        _stack(grad, heads),
        _stack(grad_b, heads) if wanted[1] else None,
        grad_values if wanted[0] else None,
    )
    return unpad(a.pattern, grad_values) if wanted[0] else grad_values, grad_b


def linear(a: Sparse, x: Array, bias: Array | None, out: Array | None = None) -> Array:
    shape = linear_shape(a.pattern.layout, x.shape, None if bias is None else bias.shape)
    tokens, dtype = math.prod(shape[:-1]), product_type(x.dtype)
    b = x.reshape(tokens, x.shape[-1]).T
    if is_integer(x.dtype):
        product = np.ascontiguousarray(spmm(a, b, "sum").T).reshape(shape)
        return deliver(product if bias is None else product + bias, out)

    matrix = valued_matrix(a, x.dtype)
    inputs = (x, a.values) if bias is None else (x, a.values, bias)
    y = destination(shape, dtype, out, inputs, contiguous=x.ndim > 2)
    if bias is not None:
        y[...] = bias
    _core.multiply(matrix, b, float(bias is not None), y.reshape(tokens, shape[-1]).T)
    return deliver(y, out)


def _left(a: Sparse, dtype: DType) -> tuple[_core.Matrix, Array | None]:
    """The matrix and the values that the library's reductions take."""
    if a.values.ndim == 1:
        return valued_matrix(a, dtype), None
    return pattern_matrix(a.pattern), pad(a.pattern, a.values.astype(dtype, copy=False))


def _stack(x: Array, heads: bool) -> Array:
    """A view as [count, rows, cols], of an output too unless it has four dimensions or more."""
    if heads:
        return x.transpose(1, 0, 2)
    if x.ndim == 1:
        return x[None, :, None]
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _integer_spmm(a: Sparse, b: Array, reduce: str) -> Array:
    def product(values: Array, dense: Array) -> Array:
        return spmm(Sparse(a.pattern, values), dense, reduce)

    values, dtype = entry_values(a), product_type(b.dtype)
    if reduce == "mean":
        return product(values, b.astype(FLOAT64))
    if reduce != "sum" and not fits_float64(values, b, 1):
        raise ValueError(f"the {reduce} of integer products is offered only below 2^53")
    return exact_product(product, values, b, len(values) if reduce == "sum" else 1, dtype)
