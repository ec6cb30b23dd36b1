"""Whatever a user passes as a sparse matrix, results of the same kind, and the way past both."""

import sys
from collections.abc import Callable
from typing import Any

from xishu import _core, _scipy, _torch
from xishu._arrays import is_scipy_sparse, is_tensor
from xishu._sparse import Sparse

_scipy_types: set[type] = set()  # Those met so far. Asking SciPy takes a tenth of a small product.


class Operand:
    """What the operators need of Matrix, which is built on them."""

    _state: Sparse
    _edited: _core.Matrix | None

    @property
    def _sparse(self) -> Sparse:
        raise NotImplementedError

    @classmethod
    def _wrap(cls, a: Sparse) -> Any:
        raise NotImplementedError


def direct(
    operator: Callable[..., Any],
    A: Any,
    dense: tuple[Any, ...],
    options: tuple[Any, ...] = (),
    out: Any = None,
    indices: tuple[Any, ...] = (),
    fields: int = 3,
    integers: bool = False,
) -> Any:
    """The fast path, or None unless the operands are plain: see native/direct.cpp.

    The operator takes this many `fields` of A's Sparse: all, the pattern alone, or none. One that
    takes all may also be given a matrix of SciPy or PyTorch.
    """
    if is_traced():
        return None
    sparse: tuple[Any, ...] | None = ()
    if isinstance(A, Operand):
        sparse = None if A._edited is not None else A._state if fields > 1 else A._state[:fields]
    elif fields > 1 and (type(A) in _scipy_types or _note_if_scipy(A)):
        sparse = _scipy.arrays_of(A, dense[0] if options == ("sum",) else None)
    elif fields:
        sparse = _torch.sparse_tensors.arrays_of(A) if fields > 1 and is_tensor(A) else None
    if sparse is None:
        return None
    return _core.direct(operator, sparse, dense, indices, options, out, integers)


def _note_if_scipy(A: Any) -> bool:
    if found := is_scipy_sparse(A):
        _scipy_types.add(type(A))
    return found


def is_traced() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_sparse_tensor(x: Any) -> bool:
    return is_tensor(x) and x.layout is not sys.modules["torch"].strided


def is_sparse(x: Any) -> bool:
    return isinstance(x, Operand) or is_sparse_tensor(x) or is_scipy_sparse(x)


def is_vector(x: Any) -> bool:
    """For a sparse operand. A Matrix never is one."""
    return not isinstance(x, Operand) and x.ndim == 1


def batch_shape(x: Any) -> tuple[int, ...]:
    if not isinstance(x, Operand) and is_sparse_tensor(x):
        return _torch.sparse_tensors.batch_shape(x)
    return ()


def as_sparse(x: Any, name: str, *, batched: bool = False) -> Sparse:
    """A vector is one column."""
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


def as_rows(x: Any, name: str, *, batched: bool = False) -> Sparse:
    """Likewise for an operand that is taken row by row, where a vector is one row."""
    if isinstance(x, Operand):
        return x._sparse
    a = as_sparse(x, name, batched=batched)
    return a.transpose() if is_vector(x) else a


def with_values(model: Any, a: Sparse, values: Any) -> Any:
    """A result with the pattern and the kind of `model`, which `as_rows` made `a` from."""
    if isinstance(model, Operand):
        return model._wrap(Sparse(a.pattern, values))
    pattern = a.pattern.transpose() if is_vector(model) else a.pattern
    if not is_scipy_sparse(model):
        tensor = _torch.tensors.as_tensor(values, "values")
        return _torch.sparse_tensors.like(model, pattern, tensor)
    if is_vector(model):
        return from_column(model, Sparse(pattern, values))
    return _scipy.to_scipy(Sparse(pattern, values), like=model)


def from_sparse(model: Any, a: Sparse) -> Any:
    """A result of the kind of `model`, from a new operand whose arrays it gives away."""
    if isinstance(model, Operand):
        return model._wrap(a)
    if is_scipy_sparse(model):
        return _scipy.to_scipy(a, copy=False, like=model)
    return _torch.sparse_tensors.to_torch(
        a, _torch.tensors.as_tensor(a.values, "values"), compressed=not model.is_sparse
    )


def from_column(model: Any, column: Sparse) -> Any:
    """Likewise with one dimension, for a `model` of SciPy or PyTorch."""
    if is_scipy_sparse(model):
        return _scipy.to_vector(column, model)
    values = _torch.tensors.as_tensor(column.values, "values")
    return _torch.sparse_tensors.to_vector(column, values)
