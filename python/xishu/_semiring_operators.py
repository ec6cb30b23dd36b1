"""The products over a semiring. Each finds its operands' kinds and types, and passes on."""

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from xishu import _core, _kinds, _operands, _sparse, _torch
from xishu._arrays import (
    BFLOAT16_BITS,
    FLOAT32,
    Array,
    DType,
    as_array,
    check_range,
    choose,
    is_half,
    is_integer,
    is_tensor,
    narrow,
    promote,
)
from xishu._operands import Operand, as_rows, as_sparse, direct, is_vector
from xishu._operators import SparseLike, SparseT, spmm
from xishu._semiring import Description, Semiring, describe, raising_errors
from xishu._sparse import Pattern, Sparse
from xishu._untraced import traced_for_tensors, untraced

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
    if type(semiring) is str and getattr(x, "ndim", 0) == 1 and not (complement and mask is None):
        if semiring == "plus_times" and mask is None:
            y = direct(_core.spmm, A, (x,), ("sum",), out)
        else:
            options = semiring, _mask_flags(mask, complement), _named_identity
            y = direct(_core.plain_spmv, A, (x,), options, out, (mask,), integers=True)
        if y is not None:
            return y
    x = _kinds.as_values(x, "x")
    if x.ndim != 1:
        raise ValueError(f"x must be a vector, but it has shape {tuple(x.shape)}")
    flags = _mask_flags(mask, complement)
    if semiring == "plus_times" and mask is None:
        return spmm(A, x, "sum", out)
    return _spmv(A, x, semiring, mask, flags, out)


@untraced
def _spmv(A: SparseLike, x: Any, semiring: str | Semiring, mask: Any, flags: int, out: Any) -> Any:
    a = as_rows(A, "A")
    if is_vector(A) and mask is not None:
        raise ValueError("A is a vector, so the result is one number, which takes no mask")
    rows, (height, width) = _row_mask(mask, a), a.pattern.layout[:2]
    _core.spmm_shape(height, width, a.values.shape[1:], x.shape)
    wanted: Any = ~rows if rows is not None and flags else rows
    y: Any
    if semiring == "plus_times" and _kinds.needs_gradient(a.values):
        x = _torch.tensors.as_tensor(x, "x")
    if not is_tensor(x):
        a = _kinds.numpy_sparse(a)
    if semiring == "plus_times" and _kinds.needs_gradient(a.values, x):
        y = _product_in_rows(a, x, wanted)
    else:
        dtype, description = _semiring_type(semiring, a.values, x), describe(semiring)
        rounded, dtype = dtype, _working_type(dtype, semiring, a.values, x)
        array = (
            _core.view(_kinds.cast(x, _torch.tensors.torch_type(dtype)))
            if is_tensor(x)
            else narrow(x, dtype)
        )
        may_fail = isinstance(semiring, Semiring)  # Halfway, which must not show in `out`.
        target = None if is_tensor(x) or is_vector(A) or may_fail else out
        y = _core.destination(
            [height], _core.result_type(dtype, description), target, [array, a.values, rows]
        )
        y = out if out is not None and y.base is out else y  # A subclass was viewed as an array.
        if rows is not None and y is not out:  # In `out`, the other rows stay as they are.
            y[...] = _identity(description, dtype)
        with raising_errors(semiring):
            _core.semiring_spmv(_matrix(a, dtype), array, description, rows, flags, y)
        y = _kinds.of_kind(y, x)
        y = y if rounded == dtype else _round(y, rounded, semiring)
    if rows is None or out is None or y is out:
        return _kinds.deliver(y.squeeze(0) if is_vector(A) else y, out)
    return _deliver_rows(y, wanted, out)


def _product_in_rows(a: Sparse, x: Any, wanted: Array) -> Any:
    """a @ x with zeros in the other rows, from which not even a NaN reaches a gradient."""
    values = _torch.tensors.as_tensor(_kinds.entry_values(a), "A")
    values = values.where(
        _kinds.of_kind(wanted[_core.coords(a.pattern)[0]], x), values.new_zeros(())
    )
    operands = _kinds.promoted(True, {"A": values, "x": x}, product=True)
    y = _kinds.run("spmm", True, a.pattern, *operands, "sum")
    return y.where(_kinds.of_kind(wanted.copy(), x), 0)


def _deliver_rows(y: Any, wanted: Array, out: Any) -> Any:
    """The other rows of `out` keep their bits, whatever its type."""
    _core.view(y)[~wanted] = np.zeros(1, _core.view(y).dtype)  # The identity may not fit.
    if is_tensor(y):  # An array's was checked on the way.
        _torch.library.check_out(out, [y])
    result = _kinds.deliver(y, _kinds.copy_of(out))
    np.copyto(_core.view(result), _core.view(out), where=~wanted)
    return _kinds.deliver(result, out)


@traced_for_tensors
def spgemm(
    A: SparseT,
    B: SparseLike,
    semiring: str | Semiring = "plus_times",
    mask: SparseLike = None,
    top_k: int | None = None,
    *,
    complement: bool = False,
    threshold: float | None = None,
    keep: Literal["largest", "smallest"] = "largest",
) -> SparseT:
    """A @ B for two sparse matrices. It is sorted, and has an entry wherever it has a term.

    The semiring is "plus_times", "min_plus", "max_plus", "max_times", "max_min", "or_and",
    "plus_pair" or a `Semiring`. Only the places where the sparse `mask` has an entry are computed,
    or with `complement` only the others. Of those greater than `threshold`, each row then keeps its
    `top_k` largest. With keep="smallest" it keeps the smallest of those below the threshold.

    As in SciPy, a matrix and a vector give a vector, and two vectors a number.

    >>> roads = xishu.Matrix([[0.0, 2.0, 9.0], [0.0, 0.0, 3.0], [0.0, 0.0, 0.0]])
    >>> two_steps = xishu.spgemm(roads, roads, "min_plus")
    >>> two_steps.coords, two_steps.values
    ((array([0]), array([2])), array([5.]))
    """
    a, b = as_rows(A, "A"), as_sparse(B, "B")
    as_mask = as_rows if is_vector(A) else as_sparse
    places = None if mask is None else as_mask(mask, "mask").pattern
    flags = _mask_flags(mask, complement)
    flags |= choose({"largest": 0, "smallest": _core.KEEP_SMALLEST}, keep, "keep")
    flags |= 0 if threshold is None else _core.APPLY_THRESHOLD
    cutoff = 0.0 if threshold is None else float(threshold)
    limit = 0 if top_k is None else operator.index(top_k)
    if top_k is not None and not 0 < limit < 2**63:
        raise ValueError(f"top_k is {top_k}; it must be positive, or None for every entry")

    _sparse.check_product(a.pattern.layout, b.pattern.layout, places and places.layout)
    if limit and is_vector(B) and not is_vector(A):
        # top_k chooses within a row, so the product is turned: the built-in semirings commute.
        if isinstance(semiring, Semiring):
            raise ValueError("with top_k and a custom semiring, a vector must be on the left")
        a, b, places = b.transpose(), a.transpose(), places and places.transpose()
    result: SparseT = _product_of_kind(
        A, B, _spgemm(a, b, semiring, places, limit, flags, cutoff), semiring
    )
    return result


def _spgemm(
    a: Sparse, b: Sparse, semiring: str | Semiring, mask: Pattern | None, *options: Any
) -> Sparse:
    if semiring == "plus_times" and any(_is_floating_tensor(v) for v in (a.values, b.values)):
        return _torch.spgemm.spgemm(a, b, mask, *options)
    places = None if mask is None else _core.matrix_of(mask)
    return _sparse_product(_core.spgemm, a, b, semiring, places, *options)


def _sparse_product(
    product: Callable[..., _core.Matrix], a: Sparse, b: Sparse, semiring: str | Semiring, *rest: Any
) -> Sparse:
    rounded = _semiring_type(semiring, a.values, b.values)
    dtype = _working_type(rounded, semiring, a.values, b.values)
    with raising_errors(semiring):
        matrix = product(_matrix(a, dtype), _matrix(b, dtype), describe(semiring), *rest)
    c = _kinds.unpack(matrix, a.values, b.values)
    return c if rounded == dtype else Sparse(c.pattern, _round(c.values, rounded, semiring))


def _product_of_kind(A: SparseLike, B: SparseLike, c: Sparse, semiring: str | Semiring) -> Any:
    """Without the dimension that each vector among A and B was lent."""
    if not is_vector(A) and not is_vector(B):
        # A Matrix keeps plans; but a compiled graph owns its tensors, and so keeps none.
        if isinstance(A, Operand) and not c.own and not _torch.tensors.is_compiling():
            c = _kinds.snapshot(c)
        return _operands.from_sparse(A, c)
    if is_vector(A) != is_vector(B):
        column = c if c.pattern.layout.cols == 1 else c.transpose()
        return _operands.from_column(B if isinstance(A, Operand) else A, column)
    if c.pattern.layout.nnz or _kinds.needs_gradient(c.values):
        return c.values[0] if c.pattern.layout.nnz else c.values.sum()
    identity = _identity(describe(semiring), _core.view(c.values).dtype)
    return _kinds.of_kind(identity, c.values)[0]


@traced_for_tensors
def spmspv(
    A: SparseT,
    x: SparseLike,
    semiring: str | Semiring = "plus_times",
    mask: ArrayLike | None = None,
    *,
    complement: bool = False,
) -> SparseT:
    """A @ x for a sparse x of one column or one dimension, at a cost that follows the terms.

    `semiring`, `mask` and `complement` are those of `spmv`. The result has x's dimensions.

    >>> edges = xishu.Matrix([[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    >>> frontier = xishu.Matrix.from_coo([0], [0], [1], (3, 1))
    >>> visited = [True, True, False]
    >>> xishu.spmspv(edges.T, frontier, "or_and", visited, complement=True).coords[0]
    array([2])
    """
    a, vector = as_rows(A, "A"), as_sparse(x, "x")
    if vector.pattern.layout.cols != 1:
        raise ValueError(f"x must have one column, but it has {vector.pattern.layout.cols}")
    flags, rows = _mask_flags(mask, complement), _row_mask(mask, a)
    if semiring == "plus_times" and _kinds.needs_gradient(a.values, vector.values):
        _sparse.check_product(a.pattern.layout, vector.pattern.layout, None)
        # The transposed product is one row of CSR, and so one column of CSC, as below.
        places = (
            None if rows is None else _sparse.unpack(_core.Matrix.from_dense(rows[None])).pattern
        )
        y = _spgemm(vector.transpose(), a.transpose(), semiring, places, 0, flags, 0.0).transpose()
    else:
        y = _sparse_product(_core.spmspv, a, vector, semiring, rows, flags)
    result: SparseT = _product_of_kind(A, x, y, semiring)
    return result


def _matrix(a: Sparse, dtype: DType) -> _core.Matrix:
    if not a.own:
        check_range(_core.view(a.values), dtype)
    return a.matrix(dtype)


def _identity(semiring: Description, operands: DType) -> Array:
    """What a row without entries gives, as an array of one."""
    zero, y = np.zeros(1, operands), np.empty(1, _core.result_type(operands, semiring))
    _core.semiring_spmv(_core.Matrix.from_dense(zero[None]), zero, semiring, None, 0, y)
    return y


_named_identity = functools.cache(_identity)


def _is_floating_tensor(x: Any) -> bool:
    return is_tensor(x) and (x.is_floating_point() or x.is_complex())


def _semiring_type(semiring: str | Semiring, first: Any, second: Any) -> DType:
    """For two operands' values. Tensors promote as in `spmm`, where PyTorch and NumPy differ."""
    if _kinds.needs_gradient(first, second):
        raise ValueError(
            "an operand requires a gradient, which only plus_times has; detach it, or use "
            "torch.no_grad()"
        )
    types = _core.view(first).dtype, _core.view(second).dtype
    if (is_tensor(first) or is_tensor(second)) and not all(map(is_integer, types)):
        tensors = _torch.tensors
        rule = tensors.promote_for_product if semiring == "plus_times" else tensors.promote
        dtype = tensors.numpy_type(rule(*(tensors.as_tensor(v[:0], "A") for v in (first, second))))
    else:
        dtype = promote(*types)
    if not isinstance(semiring, Semiring):
        return dtype
    if dtype == BFLOAT16_BITS:  # Which NumPy has no rules for.
        dtype = semiring.dtype if semiring.dtype.kind == "V" else FLOAT32
    if dtype != semiring.dtype and not np.can_cast(dtype, semiring.dtype, "same_kind"):
        raise TypeError(f"the semiring takes {semiring.dtype}, but the operands are {dtype}")
    return semiring.dtype


def _working_type(dtype: DType, semiring: str | Semiring, *values: Any) -> DType:
    """float32 in place of a half type that would round an operand's integers."""
    if not is_half(dtype) or isinstance(semiring, Semiring) or not any(map(is_tensor, values)):
        return dtype  # NumPy's promotion sees to that.
    types = [_core.view(x).dtype for x in values]
    return FLOAT32 if any(is_integer(t) and t.itemsize > 1 for t in types) else dtype


def _round(result: "Tensor", half: DType, semiring: str | Semiring) -> "Tensor":
    return result.to(_torch.tensors.torch_type(_core.result_type(half, describe(semiring))))


def _mask_flags(mask: Any, complement: bool) -> int:
    if complement and mask is None:
        raise ValueError("complement needs a mask")
    return _core.COMPLEMENT_MASK if complement else 0


def _row_mask(mask: ArrayLike | None, a: Sparse) -> Array | None:
    if mask is None:
        return None
    rows = as_array(mask, "mask")
    if rows.dtype != bool:
        raise TypeError(f"mask must be boolean, but its dtype is {rows.dtype}")
    if rows.shape != (a.pattern.layout.rows,):
        raise ValueError(f"mask has shape {rows.shape}, not ({a.pattern.layout.rows},)")
    return rows
