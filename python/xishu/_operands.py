"""Whatever a user passes as a sparse matrix, and results of the same kind."""

from typing import Any

from xishu import _core, _kinds, _scipy, _sparse, _torch
from xishu._arrays import as_array, is_scipy_sparse, is_tensor
from xishu._sparse import Sparse


class Operand:
    """What the operators need of Matrix, which is built on them."""

    @property
    def _sparse(self) -> Sparse:
        raise NotImplementedError

    def __matmul__(self, other: Any) -> Any:
        raise NotImplementedError

    def with_values(self, values: Any) -> Any:
        raise NotImplementedError

    @classmethod
    def _wrap(cls, a: Sparse) -> Any:
        raise NotImplementedError


def is_sparse_tensor(x: Any) -> bool:
    return is_tensor(x) and not _torch.tensors.is_dense(x)


def is_sparse(x: Any) -> bool:
    return isinstance(x, Operand) or is_sparse_tensor(x) or is_scipy_sparse(x)


def batch_shape(x: Any) -> tuple[int, ...]:
    if not isinstance(x, Operand) and is_sparse_tensor(x):
        return _torch.sparse_tensors.batch_shape(x)
    return ()


def as_sparse(x: Any, name: str, *, batched: bool = False) -> Sparse:
    if isinstance(x, Operand):
        return x._sparse
    if is_scipy_sparse(x):
        return _scipy.from_scipy(x)
    if not is_sparse_tensor(x):
        raise TypeError(
            f"{name} must be a sparse matrix of Xishu, SciPy or PyTorch, but it is a "
            f"{type(x).__name__}; xishu.Matrix makes one of a dense matrix"
        )
    if batch_shape(x) and not batched:
        raise ValueError(f"{name} has shape {tuple(x.shape)}, but this takes no batch of matrices")
    return _torch.sparse_tensors.from_torch(x, name)


def as_values(x: Any, name: str) -> Any:
    """A dense tensor as it is, and anything else as an array."""
    if is_tensor(x):
        return _torch.tensors.require_dense(x, name)
    return as_array(x, name)


def with_values(model: Any, a: Sparse, values: Any) -> Any:
    """A result with the pattern and the kind of `model`, which `a` was made from."""
    if isinstance(model, Operand):
        return model.with_values(values)
    if is_scipy_sparse(model):
        return _to_scipy(model, Sparse(a.pattern, values), copy=True)
    return _torch.sparse_tensors.like(model, a.pattern, _torch.tensors.as_tensor(values, "values"))


def from_library(model: Any, matrix: _core.Matrix, *operands: Sparse) -> Any:
    """A new matrix as a result of the kind of `model`, and tensors if any operand has them."""
    values = [operand.values for operand in operands]
    tensor = next((v for v in values if is_tensor(v)), None)
    bfloat16 = next((v.dtype for v in values if not is_tensor(v) and v.dtype.kind == "V"), None)
    result = _sparse.unpack(matrix, bfloat16, keep=isinstance(model, Operand))
    return from_sparse(model, _kinds.sparse_of_kind(result, tensor))


def from_sparse(model: Any, a: Sparse) -> Any:
    """Likewise for a new operand, whose arrays it gives away."""
    if isinstance(model, Operand):
        return model._wrap(a)
    if is_scipy_sparse(model):
        return _to_scipy(model, a, copy=False)
    return _torch.sparse_tensors.to_torch(
        a, _torch.tensors.as_tensor(a.values, "values"), compressed=not model.is_sparse
    )


def _to_scipy(model: Any, a: Sparse, *, copy: bool) -> Any:
    if _kinds.needs_gradient(a.values):
        raise TypeError("a SciPy result cannot carry gradients; pass xishu.Matrix(A) for A")
    return _scipy.to_scipy(_kinds.numpy_sparse(a), copy=copy, like=model)
