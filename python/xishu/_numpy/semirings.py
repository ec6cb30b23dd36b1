"""SpGEMM and the vector products over a semiring."""

from typing import TypeAlias

import numpy as np

from xishu import _core
from xishu._arrays import BFLOAT16_BITS, INT32, Array, DType, destination
from xishu._numpy.spmm import spmm_shape
from xishu._sparse import (
    FORMATS,
    NO_MASKS,
    Layout,
    Pattern,
    Sparse,
    pattern_matrix,
    unpad,
    valued_matrix,
)

# A name; or the addresses of add and multiply, and an array that holds the identity.
Description: TypeAlias = str | tuple[int, int, Array]


def check_product(a: Layout, b: Layout, mask: Layout | None) -> None:
    if a.cols != b.rows:
        raise ValueError(
            f"shapes do not match: A is {a.rows} x {a.cols} and B is {b.rows} x {b.cols}"
        )
    if mask is not None and (mask.rows != a.rows or mask.cols != b.cols):
        raise ValueError(f"mask is {mask.rows} x {mask.cols}, not {a.rows} x {b.cols}")


def spgemm(
    a: Sparse,
    b: Sparse,
    dtype: DType,
    semiring: Description,
    mask: Pattern | None,
    top_k: int,
    flags: int,
) -> _core.Matrix:
    check_product(a.pattern.layout, b.pattern.layout, None if mask is None else mask.layout)
    left, right = valued_matrix(a, dtype), valued_matrix(b, dtype)
    places = None if mask is None else pattern_matrix(mask)
    return _core.spgemm(left, right, semiring, places, top_k, flags)


def spgemm_sampled(a: Sparse, b: Sparse, dtype: DType, places: Pattern) -> Array:
    """a @ b at each entry of `places`."""
    left, right = valued_matrix(a, dtype), valued_matrix(b, dtype)
    product = _core.spgemm_sampled(left, right, "plus_times", pattern_matrix(places), 0, 0)
    return unpad(places, product.views(product)[-1])


def spmspv(
    a: Sparse, x: Sparse, dtype: DType, semiring: Description, mask: Array | None, flags: int
) -> _core.Matrix:
    return _core.spmspv(valued_matrix(a, dtype), valued_matrix(x, dtype), semiring, mask, flags)


def spmv(
    a: Sparse, x: Array, semiring: Description, mask: Array | None, flags: int, out: Array | None
) -> Array:
    """In `out` if that will do, where masked rows stay. In a new array they are the identity."""
    shape = spmm_shape(a.pattern.layout, a.values.shape, x.shape)
    inputs = (x, a.values) if mask is None else (x, a.values, mask)
    y = destination(shape, _result_type(semiring, x.dtype), out, inputs)
    y = out if out is not None and y.base is out else y  # A subclass was viewed as a plain array.
    if mask is not None and y is not out:
        y[...] = identity(semiring, x.dtype)
    _core.semiring_spmv(valued_matrix(a, x.dtype), x, semiring, mask, flags, y)
    return y


def identity(semiring: Description, operands: DType) -> Array:
    """What a row without entries gives, as an array of one."""
    nowhere, y = np.empty(0, INT32), np.empty(1, _result_type(semiring, operands))
    pattern = Pattern(nowhere, nowhere, NO_MASKS, Layout(1, 1, 0, 0, FORMATS["coo"]))
    nothing = valued_matrix(Sparse(pattern, np.empty(0, operands)), operands)
    _core.semiring_spmv(nothing, np.zeros(1, operands), semiring, None, 0, y)
    return y


def _result_type(semiring: Description, operands: DType) -> DType:
    dtype = np.dtype(_core.semiring_result_type(semiring, operands))
    return operands if dtype == BFLOAT16_BITS else dtype
