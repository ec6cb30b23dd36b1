"""Sparse with dense operands. Each operator tries the fast path, then the general route."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

from numpy.typing import ArrayLike

from xishu import _core, _kinds, _operands, _torch
from xishu._arrays import Array, choose, is_tensor
from xishu._kinds import promoted, run
from xishu._operands import Operand, as_rows, batch_shape, direct, is_vector
from xishu._sparse import Sparse
from xishu._untraced import traced_for_tensors

if TYPE_CHECKING:
    from torch import Tensor

SparseLike: TypeAlias = Any  # A Matrix, or a sparse matrix of SciPy or PyTorch.
SparseT = TypeVar("SparseT")
Reduction: TypeAlias = Literal["sum", "mean", "max", "min"]
Activation: TypeAlias = Literal["relu", "gelu"]
_SDDMMS = {"dot": "sddmm", "add": "sddmm_add"}


@overload
def spmm(
    A: SparseLike,
    B: "Tensor",
    reduce: Reduction = ...,
    out: "Tensor | None" = ...,
    *,
    bias: "Tensor | None" = ...,
    activation: Activation | None = ...,
) -> "Tensor": ...
@overload
def spmm(
    A: SparseLike,
    B: ArrayLike,
    reduce: Reduction = ...,
    out: Array | None = ...,
    *,
    bias: ArrayLike | None = ...,
    activation: Activation | None = ...,
) -> Array: ...
def spmm(
    A: SparseLike,
    B: Any,
    reduce: Reduction = "sum",
    out: Any = None,
    *,
    bias: Any = None,
    activation: Activation | None = None,
) -> Any:
    """A @ B, or the "mean", "max" or "min" of each row's terms. An empty row gives 0.

    B is [n], [n, width] or a batch [..., n, width]. If A has values [nnz, heads], it is
    [n, heads, width]. A `bias` that broadcasts to the result is added, and then the `activation`,
    "relu" or "gelu", applied, as the result is stored.

    >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
    >>> xishu.spmm(A, [[1.0, 2.0], [3.0, 4.0]])
    array([[ 7., 10.],
           [ 9., 12.]])
    >>> xishu.spmm(A, [[1.0, 2.0], [3.0, 4.0]], "max")
    array([[ 6.,  8.],
           [ 9., 12.]])
    """
    if bias is not None or activation is not None:
        c = direct(_core.spmm_fused, A, (B, bias), (reduce, activation), out)
        return general_spmm(A, B, reduce, out, bias, activation) if c is None else c
    c = direct(_core.spmm, A, (B,), (reduce,), out)
    return general_spmm(A, B, reduce, out) if c is None else c


@traced_for_tensors
def general_spmm(
    A: SparseLike,
    B: Any,
    reduce: str = "sum",
    out: Any = None,
    bias: Any = None,
    activation: str | None = None,
) -> Any:
    choose(_core.REDUCTIONS, reduce, "reduce")
    a, batch = as_rows(A, "A", batched=True), batch_shape(A)
    is_whole = not batch and not is_vector(A)
    is_fused = bias is not None or activation is not None
    if batch:
        B = _torch.tensors.as_tensor(B, "B")
        B = B.expand(*batch, *B.shape) if B.ndim == 2 else B
        B = _torch.sparse_tensors.stacked(A, B, 1, "B")
    tensors = is_tensor(B) or _kinds.needs_gradient(a.values, bias)
    scalars = _scalars_of(activation, reduce)
    dense = {"B": B} if bias is None else {"B": B, "bias": bias}
    values, b, *biases = promoted(tensors, dense, *scalars, a=a, product=True)
    bias = biases[0] if biases else None
    if bias is not None and batch:
        bias = bias.expand(*A.shape[: len(batch) + 1], *b.shape[1:]).flatten(0, len(batch))
    elif bias is not None and not is_whole and bias.ndim > 1:
        bias = bias[..., None, :]
    name, rest = ("spmm_fused", (bias, reduce, activation)) if is_fused else ("spmm", (reduce,))
    c = run(name, tensors, a.pattern, values, b, *rest, out=out if is_whole else None)
    if batch:
        return _kinds.deliver(c.unflatten(0, A.shape[: len(batch) + 1]), out)
    return c if is_whole else _kinds.deliver(c.squeeze(max(c.ndim - 2, 0)), out)


def _scalars_of(activation: str | None, reduce: str = "sum") -> list[float]:
    """A float, if the result needs floating point."""
    if activation is not None:
        choose(_core.ACTIVATIONS, activation, "activation")
    return [1.0] if activation == "gelu" or reduce == "mean" else []


@overload
def linear(
    x: "Tensor",
    A: SparseLike,
    bias: "Tensor | None" = ...,
    out: "Tensor | None" = ...,
    *,
    activation: Activation | None = ...,
) -> "Tensor": ...
@overload
def linear(
    x: ArrayLike,
    A: SparseLike,
    bias: ArrayLike | None = ...,
    out: Array | None = ...,
    *,
    activation: Activation | None = ...,
) -> Array: ...
def linear(
    x: Any,
    A: SparseLike,
    bias: Any = None,
    out: Any = None,
    *,
    activation: Activation | None = None,
) -> Any:
    """x @ A.T + bias, for x of shape [..., A.shape[1]]: a layer with sparse weights.

    The `activation`, "relu" or "gelu", is applied as the result is stored.

    >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
    >>> xishu.linear([[1.0, 1.0]], A, bias=[10.0, 20.0])
    array([[13., 23.]])
    """
    y = direct(_core.linear_fused, A, (x, bias), (activation,), out)
    return _linear(x, A, bias, out, activation) if y is None else y


@traced_for_tensors
def _linear(x: Any, A: SparseLike, bias: Any, out: Any, activation: str | None) -> Any:
    a = as_rows(A, "A")
    tensors = is_tensor(x) or _kinds.needs_gradient(a.values, bias)
    if a.values.ndim != 1:
        raise ValueError("a matrix with heads can only be on the left of a product")
    dense = {"x": x} if bias is None else {"x": x, "bias": bias}
    operands = [*promoted(tensors, dense, *_scalars_of(activation), a=a, product=True), None][:3]
    name, rest = ("linear", ()) if activation is None else ("linear_fused", (activation,))
    if is_vector(A):
        return _kinds.deliver(run(name, tensors, a.pattern, *operands, *rest).squeeze(-1), out)
    return run(name, tensors, a.pattern, *operands, *rest, out=out)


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
    name = choose(_SDDMMS, op, "op")
    values = direct(getattr(_core, name), A, (X, Y), fields=1)
    result: SparseT = _sddmm(name, A, X, Y) if values is None else _over(A, values)
    return result


@traced_for_tensors
def _sddmm(name: str, A: SparseLike, X: Any, Y: Any) -> Any:
    a, batch = as_rows(A, "A", batched=True), batch_shape(A)
    tensors = bool(batch) or is_tensor(X) or is_tensor(Y)
    if batch:
        X, Y = _torch.tensors.as_tensor(X, "X"), _torch.tensors.as_tensor(Y, "Y")
        has_rows_last = name == "sddmm" and Y.ndim == len(batch) + 2
        Y = _torch.sparse_tensors.stacked(A, Y.mT if has_rows_last else Y, 1, "Y")
        X, Y = _torch.sparse_tensors.stacked(A, X, 0, "X"), Y.t() if has_rows_last else Y
    x, y = promoted(tensors, {"X": X, "Y": Y}, product=name == "sddmm")
    return _operands.with_values(A, a, run(name, tensors, a.pattern, x, y))


def softmax(A: SparseT) -> SparseT:
    """The softmax over each row's stored entries, for each head. A vector is one row.

    >>> xishu.softmax(xishu.Matrix([[5.0, 5.0], [0.0, 3.0]])).values
    array([0.5, 0.5, 1. ])
    """
    given = (A._sparse.values,) if isinstance(A, Operand) else ()
    values = direct(_core.softmax, A, given, fields=1)
    result: SparseT = _softmax(A) if values is None else _over(A, values)
    return result


@traced_for_tensors
def _softmax(A: SparseLike) -> Any:
    a = as_rows(A, "A", batched=True)
    tensors = is_tensor(a.values)
    (values,) = promoted(tensors, {"A": a.values}, 1.0)
    return _operands.with_values(A, a, run("softmax", tensors, a.pattern, values))


def _over(A: Any, values: Any) -> Any:
    return A._wrap(Sparse(A._state.pattern, values))
