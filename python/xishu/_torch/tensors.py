"""Between tensors and NumPy arrays, without copies; and the type that an operator computes in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import _arrays
from xishu._arrays import BFLOAT16_BITS, Array, DType, as_array, as_indices, check_range
from xishu._sparse import Pattern, Sparse

_NAMES = "bool int8 int16 int32 int64 uint8 float16 float32 float64 complex64 complex128"
NUMPY_TYPES: dict[torch.dtype, DType] = {
    torch.bfloat16: BFLOAT16_BITS,
    **{getattr(torch, name): np.dtype(name) for name in _NAMES.split()},
    **{getattr(torch, f"uint{bits}"): np.dtype(f"uint{bits}") for bits in (16, 32, 64)},
}
_TORCH_TYPES = {dtype: torch_dtype for torch_dtype, dtype in NUMPY_TYPES.items()}
_PRODUCT_TYPES = {key: _TORCH_TYPES[_arrays.product_type(t)] for key, t in NUMPY_TYPES.items()}

is_compiling = torch.compiler.is_compiling


class PassesForTensor(type(Tensor)):  # type: ignore[misc]
    """The metaclass of a subclass that overrides only Python's methods, and no operator.

    On its first call, a graph that PyTorch 2.14 compiled refuses any input whose type is not equal
    to a plain tensor's and has no __torch_dispatch__. Later releases need none of this.
    """

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is Tensor

    __hash__ = type.__hash__


def to_array(tensor: Tensor) -> Array:
    """A view, with BFLOAT16_BITS for bfloat16."""
    if tensor.dtype is torch.bfloat16:
        return tensor.detach().resolve_neg().view(torch.int16).numpy().view(BFLOAT16_BITS)
    return tensor.numpy(force=True)


def to_public_array(tensor: Tensor) -> Array:
    """A view, except for bfloat16 without ml_dtypes, which becomes float32."""
    if tensor.dtype != torch.bfloat16:
        return to_array(tensor)
    try:
        import ml_dtypes
    except ImportError:
        return to_array(tensor.float())
    array: Array = to_array(tensor).view(ml_dtypes.bfloat16)
    return array


def to_tensor(array: Array) -> Tensor:
    """A view, unless PyTorch cannot have one."""
    if is_compiling():
        return torch.from_numpy(array)
    if not array.flags.carray and not _can_be_viewed(array):
        array = array.copy()
    return result_tensor(array)


def result_tensor(array: Array) -> Tensor:
    """A view of a new array. NumPy has no sparse ones, so those are tensors already."""
    if isinstance(array, Tensor):
        return array
    if array.dtype.kind == "V":
        return result_tensor(array.view(np.int16)).view(torch.bfloat16)
    # An empty array has an address and strides that PyTorch would not give it, and export trips.
    tensor = torch.from_numpy(array)
    return tensor if array.size else tensor.new_empty(array.shape)


def _can_be_viewed(array: Array) -> bool:
    whole_strides = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    return whole_strides and array.flags.behaved


def require_cpu(tensor: Tensor, name: str) -> Tensor:
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}, but Xishu runs on the CPU; use .cpu()")
    if tensor.dtype not in NUMPY_TYPES:
        raise TypeError(f"{name} has dtype {tensor.dtype}, which Xishu does not take")
    return tensor


def require_dense(tensor: Tensor, name: str) -> Tensor:
    if tensor.layout is not torch.strided:
        raise TypeError(f"{name} must be dense, but its layout is {tensor.layout}")
    return require_cpu(tensor, name)


def as_tensor(x: Any, name: str) -> Tensor:
    return require_dense(x, name) if isinstance(x, Tensor) else to_tensor(as_array(x, name))


def as_index_tensor(x: Any, name: str) -> Tensor:
    """`x` as a tensor of int32 or int64."""
    if not isinstance(x, Tensor):
        return to_tensor(as_indices(x, name))
    if not is_integer(require_dense(x, name).dtype) or x.dtype == torch.bool:
        raise TypeError(f"{name} must hold integers, but its dtype is {x.dtype}")
    return x if x.dtype == torch.int32 else x.long()


def own_tensor(x: Any) -> Tensor:
    """For one of a sparse operand's arrays, which need no checks."""
    return x if isinstance(x, Tensor) else to_tensor(x)


def twin(a: Sparse) -> Sparse | None:
    if is_compiling():
        return None
    if torch.is_inference_mode_enabled():  # Whose tensors could never be saved for a backward pass.
        with torch.inference_mode(False):
            return twin(a)
    outer, inner, masks = map(to_tensor, a.pattern[:3])
    values = own_tensor(a.values) if a.own else a.values
    return Sparse(Pattern(outer, inner, masks, a.pattern.layout), values, a.own)


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Quicker than `to` where there is nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def check_copy(source: Tensor, target: Tensor) -> None:
    """Refuses a value beyond the target's range, which `copy_` would wrap or make infinite."""
    if torch.can_cast(source.dtype, target.dtype):
        check_range(to_array(source), numpy_type(target.dtype))


def values_as(a: Sparse, dtype: torch.dtype) -> Any:
    """Own values are left alone: their matrix converts them once, and keeps the result."""
    return a.values if a.own else cast(own_tensor(a.values), dtype)


def is_dense(tensor: Tensor) -> bool:
    return tensor.layout is torch.strided


def needs_gradient(x: Any) -> bool:
    return isinstance(x, Tensor) and x.requires_grad and torch.is_grad_enabled()


def type_of(x: Any) -> torch.dtype:
    """Of a tensor, or of a sparse operand's NumPy values."""
    if isinstance(x, Tensor) or is_compiling():
        return own_tensor(x).dtype
    return torch_type(x.dtype)


def torch_type(dtype: DType) -> torch.dtype:
    return _TORCH_TYPES.get(dtype) or to_tensor(np.empty(0, dtype)).dtype


def numpy_type(dtype: torch.dtype) -> DType:
    if dtype not in NUMPY_TYPES:
        raise TypeError(f"dtype is {dtype}, which Xishu does not take")
    return NUMPY_TYPES[dtype]


def is_integer(dtype: torch.dtype) -> bool:
    return not dtype.is_floating_point and not dtype.is_complex


def promote(first: Any, *others: Any) -> torch.dtype:
    dtype = type_of(first)
    for x in others:
        other = type_of(x)
        if other is not dtype:
            dtype = torch.promote_types(dtype, other)
    return dtype


def promote_for_product(*operands: Any) -> torch.dtype:
    """Under autocast, what PyTorch would run a matrix product in."""
    dtype = promote(*operands)
    if torch.is_autocast_enabled("cpu") and dtype.is_floating_point and dtype != torch.float64:
        return torch.get_autocast_dtype("cpu")
    return dtype


def floating(dtype: torch.dtype) -> torch.dtype:
    return torch.get_default_dtype() if is_integer(dtype) else dtype


def product_type(dtype: torch.dtype) -> torch.dtype:
    return _PRODUCT_TYPES[dtype]


def scaled_type(dtype: torch.dtype, *scalars: complex) -> torch.dtype:
    """The type of values of `dtype` once they are multiplied by Python's scalars."""
    if any(isinstance(scalar, complex) for scalar in scalars):
        return torch.promote_types(dtype, torch.complex64)
    if any(isinstance(scalar, float) for scalar in scalars):
        return floating(dtype)
    if dtype is torch.bool and any(scalar not in (0, 1) for scalar in scalars):
        return torch.int64
    return dtype


def conjugate(scalar: complex) -> complex:
    """Also for the symbolic numbers of a trace, which lack the method."""
    return scalar.conjugate() if isinstance(scalar, complex) else scalar
