"""Sparse operands between their two kinds of array, NumPy's and PyTorch's."""

import sys
from typing import Any

import numpy as np

from xishu import _arrays, _sparse, _torch
from xishu._arrays import Array, as_array, check_range, is_tensor, library_type, narrow
from xishu._sparse import Pattern, Sparse


def bits_of(x: Any) -> Array:
    """A view of an array or tensor, with BFLOAT16_BITS for PyTorch's bfloat16."""
    if is_tensor(x):
        return _torch.tensors.to_array(x)
    array: Array = x
    return array


def copy_of(x: Any) -> Any:
    return x.clone() if is_tensor(x) else x.copy()


def numpy_pattern(pattern: Pattern) -> Pattern:
    if type(pattern.outer) is np.ndarray:
        return pattern
    outer, inner, masks, layout = pattern
    return Pattern(bits_of(outer), bits_of(inner), bits_of(masks), layout)


def numpy_bits(a: Sparse) -> Sparse:
    """Views of all its arrays, for work whose result goes back to the values' kind."""
    return Sparse(numpy_pattern(a.pattern), bits_of(a.values), a.own)


def numpy_sparse(a: Sparse) -> Sparse:
    """Likewise, for work whose result is NumPy's."""
    if not is_tensor(a.values):
        return a if not is_tensor(a.pattern.outer) else numpy_bits(a)
    return Sparse(numpy_pattern(a.pattern), _torch.tensors.to_public_array(a.values), a.own)


def of_kind(array: Array, model: Any) -> Any:
    """The array, as a tensor if `model` is one."""
    if is_tensor(model):
        return _torch.tensors.to_tensor(array)
    return array


def sparse_of_kind(a: Sparse, model: Any) -> Sparse:
    return Sparse(a.pattern, of_kind(a.values, model), a.own)


def twin(a: Sparse) -> Sparse | None:
    """Tensors over its pattern and own values, if PyTorch is in use and the pattern is NumPy's."""
    if "torch" not in sys.modules or is_tensor(a.pattern.outer):
        return None
    return _torch.tensors.twin(a)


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
    check_range(bits_of(tensor), _torch.tensors.numpy_type(dtype))
    return tensor.to(dtype)


def entry_values(a: Sparse) -> Any:
    """A value for each entry and none for padding, of the values' kind."""
    if not a.own or a.pattern.layout.slots == a.pattern.layout.nnz:
        return a.values
    return of_kind(_sparse.entry_values(numpy_bits(a)), a.values)


def deliver(result: Any, out: Any) -> Any:
    """Gives an array or a tensor to the caller, in `out` if there is one."""
    if not is_tensor(result):
        return _arrays.deliver(result, out)
    if is_tensor(out) and not _torch.library.is_observed([result]):
        _torch.tensors.check_copy(result, out)
    return _torch.library.deliver(result, out)


def needs_gradient(values: Any) -> bool:
    return is_tensor(values) and _torch.tensors.needs_gradient(values)


def can_be_own(values: Any) -> bool:
    """Whether the library's matrix can hold these values, and nothing be lost."""
    return values.ndim == 1 and not needs_gradient(values)


def snapshot(a: Sparse) -> Sparse:
    """A checked copy, which keeps its plans."""
    arrays = numpy_bits(a)
    if can_be_own(a.values):
        return sparse_of_kind(_sparse.copy(arrays.pattern, _sparse.slot_values(arrays)), a.values)
    return Sparse(_sparse.copy(arrays.pattern, None).pattern, copy_of(a.values))
