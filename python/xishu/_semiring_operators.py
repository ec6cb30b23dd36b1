"""The products over a semiring. Each finds its operands' kinds and types, and passes on."""

import operator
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
    choose,
    is_integer,
    is_tensor,
    narrow,
    promote,
)
from xishu._numpy import semirings
from xishu._operands import Operand, as_rows, as_sparse, is_vector
from xishu._operators import SparseLike, SparseT, spmm
from xishu._semiring import Semiring, describe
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
    a = as_rows(A, "A")
    if not is_vector(A):
        return _spmv(a, x, semiring, _row_mask(mask, a), flags, out)
    if mask is not None:
        raise ValueError("A is a vector, so the result is one number, which takes no mask")
    return _kinds.deliver(_spmv(a, x, semiring, None, flags, None).squeeze(0), out)


@untraced
def _spmv(
    a: Sparse, x: Any, semiring: str | Semiring, mask: Array | None, flags: int, out: Any
) -> Any:
    y: Any
    if not is_tensor(x):
        a = _kinds.numpy_sparse(a)
        array = narrow(x, _semiring_type(semiring, a.values, x))
        y = semirings.spmv(_kinds.numpy_bits(a), array, describe(semiring), mask, flags, out)
    elif semiring == "plus_times" and mask is not None and _need_gradients(a.values, x):
        y = _torch.products.spmv_in_rows(a, x, _wanted(mask, flags))
    else:
        _refuse_gradients(a.values, x)
        dtype = _torch.tensors.torch_type(_semiring_type(semiring, a.values, x))
        array = _kinds.bits_of(_kinds.cast(x, dtype))
        y = semirings.spmv(_kinds.numpy_bits(a), array, describe(semiring), mask, flags, None)
        y = _kinds.of_kind(y, x)
    if mask is None or out is None or y is out:
        return _kinds.deliver(y, out)
    return _deliver_rows(y, _wanted(mask, flags), out)


def _deliver_rows(y: Any, wanted: Array, out: Any) -> Any:
    """The other rows of `out` keep their bits, whatever its type."""
    _kinds.bits_of(y)[~wanted] = np.zeros(1, _kinds.bits_of(y).dtype)  # The identity may not fit.
    if is_tensor(y):  # An array's was checked on the way.
        _torch.library.check_out(out, [y])
    result = _kinds.deliver(y, _kinds.copy_of(out))
    np.copyto(_kinds.bits_of(result), _kinds.bits_of(out), where=~wanted)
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
    keep: Literal["largest", "smallest"] = "largest",
) -> SparseT:
    """A @ B for two sparse matrices. It is sorted, and has an entry wherever it has a term.

    The semiring is "plus_times", "min_plus", "max_plus", "max_times", "max_min", "or_and",
    "plus_pair" or a `Semiring`. Only the places where the sparse `mask` has an entry are computed,
    or with `complement` only the others. Each row then keeps its `top_k` largest entries.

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
    limit = 0 if top_k is None else operator.index(top_k)
    if top_k is not None and not 0 < limit < 2**63:
        raise ValueError(f"top_k is {top_k}; it must be positive, or None for every entry")

    if limit and is_vector(B) and not is_vector(A):
        # top_k chooses within a row, so the product is turned: the built-in semirings commute.
        if isinstance(semiring, Semiring):
            raise ValueError("with top_k and a custom semiring, a vector must be on the left")
        semirings.check_product(a.pattern.layout, b.pattern.layout, places and places.layout)
        a, b, places = b.transpose(), a.transpose(), places and places.transpose()
    c = _spgemm(a, b, semiring, places, limit, flags, keep=isinstance(A, Operand))
    result: SparseT = _product_of_kind(A, B, c, semiring)
    return result


def _spgemm(
    a: Sparse,
    b: Sparse,
    semiring: str | Semiring,
    mask: Pattern | None,
    top_k: int,
    flags: int,
    *,
    keep: bool,
) -> Sparse:
    """With `keep`, the result is fit to be a Matrix."""
    if semiring == "plus_times" and any(_is_floating_tensor(v) for v in (a.values, b.values)):
        c = _torch.spgemm.spgemm(a, b, mask, top_k, flags)
        return _torch.spgemm.keep_plans(c) if keep else c

    _refuse_gradients(a.values, b.values)
    dtype = _semiring_type(semiring, a.values, b.values)
    left, right = _kinds.numpy_bits(a), _kinds.numpy_bits(b)
    places = None if mask is None else _kinds.numpy_pattern(mask)
    product = semirings.spgemm(left, right, dtype, describe(semiring), places, top_k, flags)
    return _operands.from_library(product, a, b, keep=keep)


def _product_of_kind(A: SparseLike, B: SparseLike, c: Sparse, semiring: str | Semiring) -> Any:
    """Without the dimension that each vector among A and B was lent."""
    if not is_vector(A) and not is_vector(B):
        return _operands.from_sparse(A, c)
    if is_vector(A) != is_vector(B):
        column = c if c.pattern.layout.cols == 1 else c.transpose()
        return _operands.from_column(B if isinstance(A, Operand) else A, column)
    if c.pattern.layout.nnz or _kinds.needs_gradient(c.values):
        return c.values[0] if c.pattern.layout.nnz else c.values.sum()
    identity = semirings.identity(describe(semiring), _kinds.bits_of(c.values).dtype)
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
    flags, rows, keep = _mask_flags(mask, complement), _row_mask(mask, a), isinstance(A, Operand)
    if semiring == "plus_times" and _need_gradients(a.values, vector.values):
        semirings.check_product(a.pattern.layout, vector.pattern.layout, None)
        # The transposed product is one row of CSR, and so one column of CSC, as below.
        places = None if rows is None else _one_row(rows)
        row = _spgemm(vector.transpose(), a.transpose(), semiring, places, 0, flags, keep=keep)
        y = row.transpose()
    else:
        _refuse_gradients(a.values, vector.values)
        dtype = _semiring_type(semiring, a.values, vector.values)
        left, right = _kinds.numpy_bits(a), _kinds.numpy_bits(vector)
        product = semirings.spmspv(left, right, dtype, describe(semiring), rows, flags)
        y = _operands.from_library(product, a, vector, keep=keep)
    result: SparseT = _product_of_kind(A, x, y, semiring)
    return result


def _one_row(mask: Array) -> Pattern:
    columns = np.flatnonzero(mask)
    offsets = np.array([0, len(columns)])
    return _sparse.from_arrays("csr", (1, len(mask)), offsets, columns, columns).pattern


def _is_floating_tensor(x: Any) -> bool:
    return is_tensor(x) and (x.is_floating_point() or x.is_complex())


def _need_gradients(*values: Any) -> bool:
    return any(_kinds.needs_gradient(v) for v in values)


def _refuse_gradients(*values: Any) -> None:
    if _need_gradients(*values):
        raise ValueError(
            "an operand requires a gradient, which only plus_times has; detach it, or use "
            "torch.no_grad()"
        )


def _semiring_type(semiring: str | Semiring, first: Any, second: Any) -> DType:
    """For two operands' values. Tensors promote as in `spmm`, where PyTorch and NumPy differ."""
    types = _kinds.bits_of(first).dtype, _kinds.bits_of(second).dtype
    if (is_tensor(first) or is_tensor(second)) and not all(map(is_integer, types)):
        tensors = _torch.tensors
        rule = tensors.promote_for_product if semiring == "plus_times" else tensors.promote
        dtype = tensors.numpy_type(rule(first, second))
    else:
        dtype = promote(*types)
    if not isinstance(semiring, Semiring):
        return dtype
    if dtype == BFLOAT16_BITS:  # Which NumPy has no rules for.
        dtype = semiring.dtype if semiring.dtype.kind == "V" else FLOAT32
    if dtype != semiring.dtype and not np.can_cast(dtype, semiring.dtype, "same_kind"):
        raise TypeError(f"the semiring takes {semiring.dtype}, but the operands are {dtype}")
    return semiring.dtype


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


def _wanted(mask: Array, flags: int) -> Array:
    return ~mask if flags & _core.COMPLEMENT_MASK else mask
