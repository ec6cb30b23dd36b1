"""The operators between a sparse vector, as indices and values, and a dense vector y."""

from collections.abc import Sequence

import numpy as np

from xishu import _core
from xishu._arrays import (
    BFLOAT16_BITS,
    FLOAT32,
    Array,
    as_scales,
    check_out,
    deliver,
    destination,
    is_integer,
    product_type,
    sum_type,
)
from xishu._integers import exact_product


def check_shapes(y: Sequence[int], indices: Sequence[int], values: Sequence[int]) -> None:
    if len(y) != 1:
        raise ValueError(f"y must be a vector, but it has shape {tuple(y)}")
    if tuple(values) != tuple(indices):
        raise ValueError(f"indices has shape {tuple(indices)}, but values {tuple(values)}")


def gather(y: Array, indices: Array, out: Array | None = None) -> Array:
    check_shapes(y.shape, indices.shape, indices.shape)
    values = destination(indices.shape, y.dtype, out, (y, indices), contiguous=True)
    _core.gather(y, indices.reshape(-1), values.reshape(-1))
    return deliver(values, out)


def scatter(y: Array, indices: Array, values: Array, out: Array | None = None) -> Array:
    result = _start_from(y, indices, values, out)
    _core.scatter(result, indices.reshape(-1), values.reshape(-1))
    return deliver(result, out)


def axpby(
    y: Array, indices: Array, values: Array, alpha: complex, beta: complex, out: Array | None = None
) -> Array:
    if is_integer(y.dtype):
        zeros, ones = np.zeros(y.shape), np.ones_like(values)
        sums = exact_product(
            lambda v, w: axpby(zeros, indices, v * w, 1, 0), values, ones, values.size, y.dtype
        )
        scales = as_scales([alpha, beta], y.dtype)
        return deliver(scales[0] * sums + scales[1] * y, out)
    scalars = as_scales([alpha, beta], sum_type(y.dtype))
    result = _start_from(y, indices, values, out)
    _core.axpby(result, indices.reshape(-1), values.reshape(-1), scalars)
    return deliver(result, out)


def spvv(y: Array, indices: Array, values: Array) -> Array:
    """An array of no dimensions. PyTorch's bfloat16 gives float32, as NumPy cannot round to it."""
    check_shapes(y.shape, indices.shape, values.shape)
    if is_integer(y.dtype):
        dtype = product_type(y.dtype)
        return exact_product(lambda p, q: spvv(p, indices, q), y, values, values.size, dtype)
    total = np.empty(1, sum_type(y.dtype))
    _core.spvv(y, indices.reshape(-1), values.reshape(-1), total)
    return total.reshape(()).astype(FLOAT32 if y.dtype == BFLOAT16_BITS else y.dtype)


def _start_from(y: Array, indices: Array, values: Array, out: Array | None) -> Array:
    """y itself for an update in place, and otherwise a copy, so that an error spares `out`."""
    check_shapes(y.shape, indices.shape, values.shape)
    if out is not None:
        check_out(out, y.shape, y.dtype)
    in_place = out is y
    result = destination(
        y.shape, y.dtype, out if in_place else None, (indices, values), contiguous=True
    )
    if result is not y:
        result[...] = y
    return result
