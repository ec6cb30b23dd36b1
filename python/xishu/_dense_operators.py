"""The operators without a sparse matrix. A result is a tensor if any operand but indices is."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from xishu import _core, _kinds, _torch
from xishu._arrays import NUMBERS, Array, as_indices, is_tensor
from xishu._operands import direct

if TYPE_CHECKING:
    from torch import Tensor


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
    if type(input) in NUMBERS:  # As a scale it neither widens the operands' type nor wraps in it.
        input, beta = True, _scalar(beta * input if beta else beta, "input")
    return _call("addmm", {"input": input, "mat1": mat1, "mat2": mat2}, out, (beta, alpha))


@overload
def mm(mat1: "Tensor", mat2: "Tensor", out: "Tensor | None" = ...) -> "Tensor": ...
@overload
def mm(mat1: ArrayLike, mat2: ArrayLike, out: Array | None = ...) -> Array: ...
def mm(mat1: Any, mat2: Any, out: Any = None) -> Any:
    """mat1 @ mat2, for two dense matrices.

    >>> xishu.mm([[1.0, 2.0]], [[10.0], [20.0]])
    array([[50.]])
    """
    c = direct(_core.addmm, None, (None, mat1, mat2), (0, 1), out, fields=0)
    if c is not None:
        return c
    tensors = is_tensor(mat1) or is_tensor(mat2)
    a, b = _kinds.promoted(tensors, {"mat1": mat1, "mat2": mat2}, product=True)
    return _kinds.run("addmm", tensors, None, a, b, 0, 1, out=out)


@overload
def gather(y: "Tensor", indices: ArrayLike, out: "Tensor | None" = ...) -> "Tensor": ...
@overload
def gather(y: ArrayLike, indices: ArrayLike, out: Array | None = ...) -> Array: ...
def gather(y: Any, indices: Any, out: Any = None) -> Any:
    """y[indices] for a vector y, bit for bit. A negative index is an error.

    >>> xishu.gather([10, 20, 30], [2, 0, 2])
    array([30, 10, 30])
    """
    return _call("gather", {"y": y}, out, indices=[indices])


def scatter(y: ArrayLike, indices: ArrayLike, values: ArrayLike, out: Any = None) -> Any:
    """y with y[indices] = values, where the last of equal indices wins. `out=y` works in place.

    >>> xishu.scatter([0, 0, 0], [2, 0, 2], [1, 2, 3])
    array([2, 0, 3])
    """
    return _call("scatter", {"y": y, "values": values}, out, indices=[indices])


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
    scalars = _scalar(alpha, "alpha"), _scalar(beta, "beta")
    return _call("axpby", {"y": y, "values": values}, out, scalars, [indices])


def spvv(y: ArrayLike, indices: ArrayLike, values: ArrayLike, conjugate: bool = False) -> Any:
    """The sum of values * y[indices], with the values' conjugates if asked.

    >>> float(xishu.spvv([10.0, 20.0, 30.0], [2, 0], [1.0, 2.0]))
    50.0
    """
    total = _call(
        "spvv",
        {"y": y, "values": _conjugates(values) if conjugate else values},
        None,
        indices=[indices],
    )
    return total if is_tensor(total) else total[()]


def _conjugates(x: Any) -> Any:
    if type(x) in NUMBERS:
        return x.conjugate()
    values = _kinds.as_values(x, "values")
    return values.conj() if "complex" in str(values.dtype) else values


def _call(
    name: str,
    operands: dict[str, Any],
    out: Any,
    scalars: tuple[complex, ...] = (),
    indices: Sequence[Any] = (),
) -> Any:
    """For an operator that takes its operands, then its indices if it has any, then its scalars."""
    dense = tuple(operands.values())
    if dense[0] is not None and complex not in map(type, scalars):
        result = direct(getattr(_core, name), None, dense, scalars, out, tuple(indices), fields=0)
        if result is not None:
            return result
    tensors = any(is_tensor(x) for x in dense)
    converted = _kinds.promoted(tensors, operands, *scalars, product=not indices)
    places = [
        (_torch.tensors.as_index_tensor if tensors else as_indices)(x, "indices") for x in indices
    ]
    return _kinds.run(name, tensors, *converted, *places, *scalars, out=out)


def _scalar(x: Any, name: str) -> complex:
    if type(x) is float or (type(x) is int and -(2**63) <= x < 2**63):
        return x
    number = x.item() if isinstance(x, np.generic) else x
    if not isinstance(number, NUMBERS):
        raise TypeError(f"{name} must be a number, not {type(x).__name__}")
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        if abs(number) > sys.float_info.max:
            raise ValueError(f"{name} is too large for any type")
        return float(number)
    return number
