"""The operators without a sparse matrix. A result is a tensor if any operand but indices is."""

import sys
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from xishu import _torch
from xishu._arrays import (
    INT64,
    Array,
    as_array,
    as_indices,
    check_fits,
    is_integer,
    is_tensor,
    promote,
)
from xishu._numpy import dense, vectors

if TYPE_CHECKING:
    from torch import Tensor

_NUMBERS = (int, float, complex)


@overload
def addmm(
    input: ArrayLike,
    mat1: "Tensor",
    mat2: "Tensor",
    beta: complex = ...,
    alpha: complex = ...,
    out: "Tensor | None" = ...,
) -> "Tensor": ...
@overload
def addmm(
    input: ArrayLike,
    mat1: ArrayLike,
    mat2: ArrayLike,
    beta: complex = ...,
    alpha: complex = ...,
    out: Array | None = ...,
) -> Array: ...
def addmm(
    input: Any, mat1: Any, mat2: Any, beta: complex = 1, alpha: complex = 1, out: Any = None
) -> Any:
    """beta * input + alpha * mat1 @ mat2, all dense. `input` is broadcast, and may be `out`.

    >>> xishu.addmm([10.0, 20.0], [[1.0, 2.0]], [[1.0, 0.0], [0.0, 1.0]], alpha=2)
    array([[12., 24.]])
    """
    beta, alpha = _scalar(beta, "beta"), _scalar(alpha, "alpha")
    if type(input) in _NUMBERS:  # As a scale it neither widens the operands' type nor wraps in it.
        input, beta = True, _scalar(beta * input if beta else beta, "input")
    if is_tensor(input) or is_tensor(mat1) or is_tensor(mat2):
        return _torch.dense.addmm(input, mat1, mat2, beta, alpha, out)
    addend, a, b = _promoted({"input": input, "mat1": mat1, "mat2": mat2}, beta, alpha)
    return dense.addmm(addend, a, b, beta, alpha, out)


@overload
def mm(mat1: "Tensor", mat2: "Tensor", out: "Tensor | None" = ...) -> "Tensor": ...
@overload
def mm(mat1: ArrayLike, mat2: ArrayLike, out: Array | None = ...) -> Array: ...
def mm(mat1: Any, mat2: Any, out: Any = None) -> Any:
    """mat1 @ mat2, for two dense matrices.

    >>> xishu.mm([[1.0, 2.0]], [[10.0], [20.0]])
    array([[50.]])
    """
    if is_tensor(mat1) or is_tensor(mat2):
        return _torch.dense.mm(mat1, mat2, out)
    a, b = _promoted({"mat1": mat1, "mat2": mat2})
    return dense.addmm(None, a, b, 0, 1, out)


@overload
def gather(y: "Tensor", indices: ArrayLike, out: "Tensor | None" = ...) -> "Tensor": ...
@overload
def gather(y: ArrayLike, indices: ArrayLike, out: Array | None = ...) -> Array: ...
def gather(y: Any, indices: Any, out: Any = None) -> Any:
    """y[indices] for a vector y, bit for bit. A negative index is an error.

    >>> xishu.gather([10, 20, 30], [2, 0, 2])
    array([30, 10, 30])
    """
    if is_tensor(y):
        return _torch.vectors.gather(y, indices, out)
    return vectors.gather(as_array(y, "y"), as_indices(indices, "indices"), out)


def scatter(y: ArrayLike, indices: ArrayLike, values: ArrayLike, out: Any = None) -> Any:
    """y with y[indices] = values, where the last of equal indices wins. `out=y` works in place.

    >>> xishu.scatter([0, 0, 0], [2, 0, 2], [1, 2, 3])
    array([2, 0, 3])
    """
    if is_tensor(y) or is_tensor(values):
        return _torch.vectors.scatter(y, indices, values, out)
    y, values = _promoted({"y": y, "values": values})
    return vectors.scatter(y, as_indices(indices, "indices"), values, out)


def axpby(
    y: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    alpha: complex = 1,
    beta: complex = 1,
    out: Any = None,
) -> Any:
    """beta * y, with alpha * values added at indices. `out=y` works in place.

    >>> xishu.axpby([1.0, 1.0, 1.0], [2, 0, 2], [1.0, 2.0, 3.0], alpha=10)
    array([21.,  1., 41.])
    """
    alpha, beta = _scalar(alpha, "alpha"), _scalar(beta, "beta")
    if is_tensor(y) or is_tensor(values):
        return _torch.vectors.axpby(y, indices, values, alpha, beta, out)
    y, values = _promoted({"y": y, "values": values}, alpha, beta)
    return vectors.axpby(y, as_indices(indices, "indices"), values, alpha, beta, out)


def spvv(y: ArrayLike, indices: ArrayLike, values: ArrayLike, conjugate: bool = False) -> Any:
    """The sum of values * y[indices], with the values' conjugates if asked.

    >>> float(xishu.spvv([10.0, 20.0, 30.0], [2, 0], [1.0, 2.0]))
    50.0
    """
    if is_tensor(y) or is_tensor(values):
        return _torch.vectors.spvv(y, indices, values, conjugate)
    y, values = _promoted({"y": y, "values": values})
    if conjugate and values.dtype.kind == "c":
        values = values.conj()
    return vectors.spvv(y, as_indices(indices, "indices"), values)[()]


def _scalar(x: Any, name: str) -> complex:
    number = x.item() if isinstance(x, np.generic) else x
    if not isinstance(number, _NUMBERS):
        raise TypeError(f"{name} must be a number, not {type(x).__name__}")
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        if abs(number) > sys.float_info.max:
            raise ValueError(f"{name} is too large for any type")
        return float(number)
    return number


def _promoted(operands: dict[str, Any], *scalars: complex) -> list[Array]:
    """The operands in one type. As in NumPy, Python's numbers set its kind but not its size."""
    arrays = [as_array(x, name) for name, x in operands.items()]
    numbers = [x for x in operands.values() if type(x) in _NUMBERS]
    sized = [a for a, x in zip(arrays, operands.values(), strict=True) if type(x) not in _NUMBERS]
    dtype = (sized or arrays)[0].dtype
    for array in sized[1:]:
        dtype = promote(dtype, array.dtype)
    for scalar in (*numbers, *scalars):
        if isinstance(scalar, complex):
            dtype = promote(dtype, np.dtype(complex if is_integer(dtype) else np.complex64))
        elif isinstance(scalar, float) and is_integer(dtype):
            dtype = np.dtype(float)
        elif dtype.kind == "b" and scalar not in (0, 1):
            dtype = INT64
    for number in numbers:
        check_fits(number, dtype)
    return [array.astype(dtype, copy=False) for array in arrays]
