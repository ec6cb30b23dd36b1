"""The products over a semiring. Each finds its operands' kinds and types, and passes on."""

import operator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from xishu import _core, _kinds, _operands, _torch
from xishu._arrays import (
    Array,
    DType,
    as_array,
    choose,
    is_tensor,
    promote,
)
from xishu._numpy import semirings
from xishu._operands import as_sparse
from xishu._operators import SparseLike, SparseT, spmm
from xishu._semiring import Semiring, describe
from xishu._untraced import traced_for_tensors

if TYPE_CHECKING:
    from torch import Tensor


@overload
def spmv(
    A: SparseLike,
    x: "Tensor",
    semiring: str | Semiring = ...,
    mask: ArrayLike | None = ...,
    *,
    complement: bool = ...,
    out: "Tensor | None" = ...,
) -> "Tensor": ...
@overload
def spmv(
    A: SparseLike,
    x: ArrayLike,
    semiring: str | Semiring = ...,
    mask: ArrayLike | None = ...,
    *,
    complement: bool = ...,
    out: Array | None = ...,
) -> Array: ...
@traced_for_tensors
def spmv(
    A: SparseLike,
    x: Any,
    semiring: str | Semiring = "plus_times",
    mask: ArrayLike | None = None,
    *,
    complement: bool = False,
    out: Any = None,
) -> Any:
    """A @ x for a dense vector, over any semiring of `spgemm`.

    With a boolean `mask`, only its rows are computed, or with `complement` only the others. The
    rest keep what `out` has, or without `out` are the semiring's identity.

    >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
    >>> xishu.spmv(A, [10.0, 20.0])
    array([50., 60.])
    >>> xishu.spmv(A, [10.0, 20.0], "min_plus", mask=[True, False])
    array([11., inf])
    """
    x = _operands.as_values(x, "x")
    if x.ndim != 1:
        raise ValueError(f"x must be a vector, but it has shape {tuple(x.shape)}")
    flags = _mask_flags(mask, complement)
    if semiring == "plus_times" and mask is None:
        return spmm(A, x, out=out)

    a = as_sparse(A, "A")
    if is_tensor(x):
        _refuse_gradients(a.values, x)
    a, array = _kinds.numpy_sparse(a), as_array(x, "x")
    array = array.astype(_semiring_type(semiring, a.values.dtype, array.dtype), copy=False)
    if not is_tensor(x):
        return semirings.spmv(a, array, describe(semiring), _row_mask(mask), flags, out)
    start = None if out is None else as_array(_torch.library.check_out(out, []), "out").copy()
    y = semirings.spmv(a, array, describe(semiring), _row_mask(mask), flags, start)
    return _torch.library.deliver(_kinds.of_kind(y, x), out)


@traced_for_tensors
def spgemm(
    A: SparseT,
    B: SparseLike,
    semiring: str | Semiring = "plus_times",
    mask: SparseLike = None,
    top_k: int | None = None,
    *,
    complement: bool = False,
    keep: Literal["largest", "smallest"] = "largest",
) -> SparseT:
    """A @ B for two sparse matrices. It is sorted, and has an entry wherever it has a term.

    The semiring is "plus_times", "min_plus", "max_plus", "max_times", "max_min", "or_and",
    "plus_pair" or a `Semiring`. Only the places where the sparse `mask` has an entry are computed,
    or with `complement` only the others. Each row then keeps its `top_k` largest entries.

    >>> roads = xishu.Matrix([[0.0, 2.0, 9.0], [0.0, 0.0, 3.0], [0.0, 0.0, 0.0]])
    >>> two_steps = xishu.spgemm(roads, roads, "min_plus")
    >>> two_steps.coords, two_steps.values
    ((array([0]), array([2])), array([5.]))
    """
    a, b = as_sparse(A, "A"), as_sparse(B, "B")
    places = None if mask is None else as_sparse(mask, "mask").pattern
    flags = _mask_flags(mask, complement)
    flags |= choose({"largest": 0, "smallest": _core.KEEP_SMALLEST}, keep, "keep")
    limit = 0 if top_k is None else operator.index(top_k)
    if top_k is not None and not 0 < limit < 2**63:
        raise ValueError(f"top_k is {top_k}; it must be positive, or None for every entry")

    if semiring == "plus_times" and any(_is_floating_tensor(v) for v in (a.values, b.values)):
        c = _torch.spgemm.spgemm(a, b, places, limit, flags)
        if isinstance(A, _operands.Operand):
            c = _torch.spgemm.keep_plans(c)
        result: SparseT = _operands.from_sparse(A, c)
        return result

    _refuse_gradients(a.values, b.values)
    left, right = _kinds.numpy_sparse(a), _kinds.numpy_sparse(b)
    dtype = _semiring_type(semiring, left.values.dtype, right.values.dtype)
    places = None if places is None else _kinds.numpy_pattern(places)
    product = semirings.spgemm(left, right, dtype, describe(semiring), places, limit, flags)
    result = _operands.from_library(A, product, a, b)
    return result


@traced_for_tensors
def spmspv(
    A: SparseT,
    x: SparseLike,
    semiring: str | Semiring = "plus_times",
    mask: ArrayLike | None = None,
    *,
    complement: bool = False,
) -> SparseT:
    """A @ x for a sparse x of one column, at a cost that follows the terms.

    `semiring`, `mask` and `complement` are those of `spmv`. The result has one column too.

    >>> edges = xishu.Matrix([[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    >>> frontier = xishu.Matrix.from_coo([0], [0], [1], (3, 1))
    >>> visited = [True, True, False]
    >>> xishu.spmspv(edges.T, frontier, "or_and", visited, complement=True).coords[0]
    array([2])
    """
    a, vector = as_sparse(A, "A"), as_sparse(x, "x")
    if vector.pattern.layout.cols != 1:
        raise ValueError(f"x must have one column, but it has {vector.pattern.layout.cols}")
    flags = _mask_flags(mask, complement)
    if semiring == "plus_times" and mask is None and _need_gradients(a.values, vector.values):
        return spgemm(A, x)

    _refuse_gradients(a.values, vector.values)
    left, right = _kinds.numpy_sparse(a), _kinds.numpy_sparse(vector)
    dtype = _semiring_type(semiring, left.values.dtype, right.values.dtype)
    product = semirings.spmspv(left, right, dtype, describe(semiring), _row_mask(mask), flags)
    result: SparseT = _operands.from_library(A, product, a, vector)
    return result


def _is_floating_tensor(x: Any) -> bool:
    return is_tensor(x) and (x.is_floating_point() or x.is_complex())


def _need_gradients(*values: Any) -> bool:
    return any(_kinds.needs_gradient(v) for v in values)


def _refuse_gradients(*values: Any) -> None:
    if _need_gradients(*values):
        raise ValueError(
            "an operand requires a gradient, which only plus_times has, and for a vector only "
            "without a mask; detach it, or use torch.no_grad()"
        )


def _semiring_type(semiring: str | Semiring, first: DType, second: DType) -> DType:
    dtype = promote(first, second)
    if not isinstance(semiring, Semiring):
        return dtype
    if dtype != semiring.dtype and not np.can_cast(dtype, semiring.dtype, "same_kind"):
        raise TypeError(f"the semiring takes {semiring.dtype}, but the operands are {dtype}")
    return semiring.dtype


def _mask_flags(mask: Any, complement: bool) -> int:
    if complement and mask is None:
        raise ValueError("complement needs a mask")
    return _core.COMPLEMENT_MASK if complement else 0


def _row_mask(mask: ArrayLike | None) -> Array | None:
    if mask is None:
        return None
    rows = as_array(mask, "mask")
    if rows.dtype != bool:
        raise TypeError(f"mask must be boolean, but its dtype is {rows.dtype}")
    return rows
