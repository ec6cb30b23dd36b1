"""The two kinds of array, NumPy's and PyTorch's. After `promoted`, calls treat them alike."""

from typing import Any

import numpy as np

from xishu import _arrays, _core, _integers, _sparse, _torch
from xishu._arrays import Array, as_array, is_tensor, library_type, narrow
from xishu._sparse import Sparse

_FUSED = "spmm_fused", "linear_fused", "attention"


def promoted(
    as_tensors: bool,
    operands: dict[str, Any],
    *scalars: complex,
    a: Sparse | None = None,
    product: bool = False,
) -> list[Any]:
    """The operands in one kind and type, after the values of `a`, which are None if its own.

    Python's numbers set the type's kind but not its size. A `product` follows autocast.
    """
    if as_tensors:
        return _torch.tensors.promoted(operands, scalars, a, product)
    if a is None:
        return _arrays.promoted(operands, scalars)
    values, *dense = _arrays.promoted({"A": a.values, **operands}, scalars, keep_first=a.own)
    return [None if a.own else values, *dense]


def run(name: str, as_tensors: bool, *arguments: Any, out: Any = None) -> Any:
    """The extension's operator of this name, by way of PyTorch's for tensors."""
    if not as_tensors:
        return _integers.compute(name, *arguments, out=out)
    operator = getattr(_torch.fused if name in _FUSED else _torch.operators, name)
    half = _torch.tensors.half_type_among_wider(arguments)
    if half is None:
        return operator(*arguments, out=out)
    return deliver(operator(*map(_torch.tensors.widened, arguments)).to(half), out)


def deliver(result: Any, out: Any) -> Any:
    """Gives a result to the caller, in `out` if there is one."""
    return (_torch.library if is_tensor(result) else _arrays).deliver(result, out)


def as_values(x: Any, name: str) -> Any:
    """A dense tensor as it is, and anything else as an array."""
    return _arrays.require_dense(x, name) if is_tensor(x) else as_array(x, name)


def copy_of(x: Any) -> Any:
    return x.clone() if is_tensor(x) else x.copy()


def of_kind(array: Array, model: Any) -> Any:
    """The array, as a tensor if `model` is one."""
    return _torch.tensors.to_tensor(array) if is_tensor(model) else array


def unpack(matrix: _core.Matrix, *models: Any) -> Sparse:
    """A new matrix, whose values are a tensor if any of the `models` is one."""
    if not any(map(is_tensor, models)):
        return _sparse.unpack(matrix, next((x.dtype for x in models if x.dtype.kind == "V"), None))
    pattern, values, _ = _sparse.unpack(matrix)
    return Sparse(pattern, _core.as_tensor(values), True)


def numpy_sparse(a: Sparse) -> Sparse:
    """For work whose result is NumPy's."""
    return a._replace(values=as_array(a.values, "A"))


def cast(values: Any, dtype: Any) -> Any:
    """The values as `dtype`, unless one is beyond its range.

    They are of the dtype's kind, NumPy's or PyTorch's, except that a gradient is never lost.
    """
    if dtype is None:
        return values
    if type(dtype).__module__ != "torch":
        dtype = library_type(np.dtype(dtype), "dtype")
        if not needs_gradient(values):
            return narrow(as_array(values, "values"), dtype)
        dtype = _torch.tensors.torch_type(dtype)
    tensor = _torch.tensors.as_tensor(values, "values")
    _arrays.check_range(_core.view(tensor), _torch.tensors.numpy_type(dtype))
    return tensor.to(dtype)


def entry_values(a: Sparse) -> Any:
    """A value for each entry and none for padding, of the values' kind."""
    if not a.own or a.pattern.layout.slots == a.pattern.layout.nnz:
        return a.values
    return of_kind(_sparse.entry_values(a), a.values)


def needs_gradient(*values: Any) -> bool:
    return any(map(is_tensor, values)) and _torch.tensors.needs_gradient(*values)


def can_be_own(values: Any) -> bool:
    """Whether the library's matrix can hold these values, and nothing be lost."""
    return values.ndim == 1 and not needs_gradient(values)


def snapshot(a: Sparse) -> Sparse:
    """A checked copy, which keeps its plans."""
    if not can_be_own(a.values):
        return Sparse(_sparse.copy(a.pattern, None).pattern, copy_of(a.values))
    pattern, values, _ = _sparse.copy(a.pattern, _core.view(a.values))
    return Sparse(pattern, of_kind(values, a.values), True)
