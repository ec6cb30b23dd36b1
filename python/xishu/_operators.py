"""Sparse with dense operands. Each operator finds their kinds and types, and passes on."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

from numpy.typing import ArrayLike

from xishu import _kinds, _operands, _torch
from xishu._arrays import (
    FLOAT64,
    Array,
    as_array,
    choose,
    is_integer,
    is_tensor,
    promote,
)
from xishu._numpy import attention
from xishu._numpy import spmm as products
from xishu._operands import as_rows, is_vector
from xishu._sparse import Sparse
from xishu._untraced import traced_for_tensors

if TYPE_CHECKING:
    from torch import Tensor

SparseLike: TypeAlias = Any  # A Matrix, or a sparse matrix of SciPy or PyTorch.
SparseT = TypeVar("SparseT")
Reduction: TypeAlias = Literal["sum", "mean", "max", "min"]


@overload
def spmm(
    A: SparseLike, B: "Tensor", reduce: Reduction = ..., out: "Tensor | None" = ...
) -> "Tensor": ...
@overload
def spmm(
    A: SparseLike, B: ArrayLike, reduce: Reduction = ..., out: Array | None = ...
) -> Array: ...
@traced_for_tensors
def spmm(A: SparseLike, B: Any, reduce: Reduction = "sum", out: Any = None) -> Any:
    """A @ B, or the "mean", "max" or "min" of each row's terms. An empty row gives 0.

    B is [n], [n, width] or a batch [..., n, width]. If A has values [nnz, heads], it is
    [n, heads, width].

    >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
    >>> xishu.spmm(A, [[1.0, 2.0], [3.0, 4.0]])
    array([[ 7., 10.],
           [ 9., 12.]])
    >>> xishu.spmm(A, [[1.0, 2.0], [3.0, 4.0]], "max")
    array([[ 6.,  8.],
           [ 9., 12.]])
    """
    choose(products.REDUCTIONS, reduce, "reduce")
    if _operands.batch_shape(A):
        return _torch.batches.spmm(A, B, reduce, out)
    a = as_rows(A, "A")
    if is_vector(A):
        row = _spmm(a, B, reduce, None)
        return _kinds.deliver(row.squeeze(max(row.ndim - 2, 0)), out)
    return _spmm(a, B, reduce, out)


def _spmm(a: Sparse, B: Any, reduce: str, out: Any) -> Any:
    if is_tensor(B):
        return _torch.products.spmm(a, B, reduce, out)
    a, b = _kinds.numpy_sparse(a), as_array(B, "B")
    return products.spmm(a, b.astype(promote(a.values.dtype, b.dtype), copy=False), reduce, out)


@overload
def linear(
    x: "Tensor", A: SparseLike, bias: "Tensor | None" = ..., out: "Tensor | None" = ...
) -> "Tensor": ...
@overload
def linear(
    x: ArrayLike, A: SparseLike, bias: ArrayLike | None = ..., out: Array | None = ...
) -> Array: ...
@traced_for_tensors
def linear(x: Any, A: SparseLike, bias: Any = None, out: Any = None) -> Any:
    """x @ A.T + bias, for x of shape [..., A.shape[1]]: a layer with sparse weights.

    >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
    >>> xishu.linear([[1.0, 1.0]], A, bias=[10.0, 20.0])
    array([[13., 23.]])
    """
    a = as_rows(A, "A")
    if a.values.ndim != 1:
        raise ValueError("a matrix with heads can only be on the left of a product")
    if is_vector(A):
        return _kinds.deliver(_linear(a, x, bias, None).squeeze(-1), out)
    return _linear(a, x, bias, out)


def _linear(a: Sparse, x: Any, bias: Any, out: Any) -> Any:
    if is_tensor(x):
        return _torch.products.linear(a, x, bias, out)
    a, x = _kinds.numpy_sparse(a), as_array(x, "x")
    dtype = promote(a.values.dtype, x.dtype)
    if bias is not None:
        bias = as_array(bias, "bias")
        dtype = promote(dtype, bias.dtype)
    return products.linear(a, x.astype(dtype, copy=False), bias, out)


@traced_for_tensors
def sddmm(A: SparseT, X: ArrayLike, Y: ArrayLike, op: Literal["dot", "add"] = "dot") -> SparseT:
    """X @ Y at A's entries, or with "add" X[i] + Y[j]. A's own values play no part.

    For "dot", X is [m, k] and Y is [k, n]; with heads they are [m, heads, k] and [n, heads, k].
    For "add" they are [m] and [n], or [m, heads] and [n, heads].

    >>> A = xishu.Matrix([[1, 1], [0, 1]])
    >>> xishu.sddmm(A, [[1.0], [2.0]], [[10.0, 20.0]]).values
    array([10., 20., 40.])
    >>> xishu.sddmm(A, [1.0, 2.0], [10.0, 20.0], "add").values
    array([11., 21., 22.])
    """
    is_dot = choose({"dot": True, "add": False}, op, "op")
    a = as_rows(A, "A", batched=True)
    x, y = _operands.as_values(X, "X"), _operands.as_values(Y, "Y")
    if _operands.batch_shape(A):
        x, y = _torch.batches.sddmm_operands(A, x, y, is_dot)
    if is_tensor(x) or is_tensor(y):
        compute = _torch.products.sddmm if is_dot else _torch.attention.sddmm_add
        return _like(A, a, compute(a.pattern, x, y))

    dtype, pattern = promote(x.dtype, y.dtype), _kinds.numpy_pattern(a.pattern)
    x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
    if is_dot:
        return _like(A, a, attention.sddmm(pattern, x, y.T if y.ndim == 2 else y))
    return _like(A, a, attention.sddmm_add(pattern, x, y))


@traced_for_tensors
def softmax(A: SparseT) -> SparseT:
    """The softmax over each row's stored entries, for each head. A vector is one row.

    >>> xishu.softmax(xishu.Matrix([[5.0, 5.0], [0.0, 3.0]])).values
    array([0.5, 0.5, 1. ])
    """
    a = as_rows(A, "A", batched=True)
    if is_tensor(a.values):
        return _like(A, a, _torch.attention.softmax(a))
    values = a.values.astype(FLOAT64) if is_integer(a.values.dtype) else a.values
    return _like(A, a, attention.softmax(Sparse(_kinds.numpy_pattern(a.pattern), values, a.own)))


def _like(model: SparseT, a: Sparse, values: Any) -> SparseT:
    result: SparseT = _operands.with_values(model, a, values)
    return result
