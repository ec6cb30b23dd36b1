"""Between tensors and NumPy arrays, without copies; and the type that an operator computes in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu._arrays import BFLOAT16_BITS, Array, DType, as_array, as_indices
from xishu._sparse import Pattern, Sparse

_NAMES = "bool int8 int16 int32 int64 uint8 float16 float32 float64 complex64 complex128"
NUMPY_TYPES: dict[torch.dtype, DType] = {
    torch.bfloat16: BFLOAT16_BITS,
    **{getattr(torch, name): np.dtype(name) for name in _NAMES.split()},
    **{getattr(torch, f"uint{bits}"): np.dtype(f"uint{bits}") for bits in (16, 32, 64)},
}


def to_array(tensor: Tensor) -> Array:
    """A view, with BFLOAT16_BITS for bfloat16."""
    if tensor.dtype == torch.bfloat16:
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
    return to_array(tensor).view(np.dtype(ml_dtypes.bfloat16))


def to_tensor(array: Array) -> Tensor:
    if torch.compiler.is_compiling():
        return torch.from_numpy(array)
    if not array.flags.writeable or any(s < 0 or s % array.itemsize for s in array.strides):
        array = array.copy()
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def require_cpu(tensor: Tensor, name: str) -> Tensor:
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}, but Xishu runs on the CPU; use .cpu()")
    if tensor.dtype not in NUMPY_TYPES:
        raise TypeError(f"{name} has dtype {tensor.dtype}, which Xishu does not take")
    return tensor


def require_dense(tensor: Tensor, name: str) -> Tensor:
    if tensor.layout != torch.strided:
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


def _own_tensor(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else to_tensor(x)


def torch_pattern(pattern: Pattern) -> Pattern:
    outer, inner, masks, layout = pattern
    return Pattern(_own_tensor(outer), _own_tensor(inner), _own_tensor(masks), layout)


def torch_sparse(a: Sparse) -> Sparse:
    return Sparse(torch_pattern(a.pattern), _own_tensor(a.values), a.own)


def values_as(a: Sparse, dtype: torch.dtype) -> Tensor:
    """Own values are left alone: their matrix converts them once, and keeps the result."""
    values: Tensor = a.values
    return values if a.own else values.to(dtype)


def is_integer(dtype: torch.dtype) -> bool:
    return not dtype.is_floating_point and not dtype.is_complex


def promote(*tensors: Tensor) -> torch.dtype:
    dtype = tensors[0].dtype
    for tensor in tensors[1:]:
        if tensor.dtype != dtype:
            dtype = torch.promote_types(dtype, tensor.dtype)
    return dtype


def promote_for_product(*tensors: Tensor) -> torch.dtype:
    """Under autocast, what PyTorch would run a matrix product in."""
    dtype = promote(*tensors)
    if dtype.is_floating_point and dtype != torch.float64 and torch.is_autocast_enabled("cpu"):
        return torch.get_autocast_dtype("cpu")
    return dtype


def floating(dtype: torch.dtype) -> torch.dtype:
    return torch.get_default_dtype() if is_integer(dtype) else dtype


def product_type(dtype: torch.dtype) -> torch.dtype:
    return torch.int32 if dtype == torch.int8 else dtype


def scaled_type(dtype: torch.dtype, *scalars: complex) -> torch.dtype:
    """The type of values of `dtype` once they are multiplied by Python's scalars."""
    if any(isinstance(scalar, complex) for scalar in scalars):
        return torch.promote_types(dtype, torch.complex64)
    return floating(dtype) if any(isinstance(scalar, float) for scalar in scalars) else dtype


def conjugate(scalar: complex) -> complex:
    """Also for the symbolic numbers of a trace, which lack the method."""
    return scalar.conjugate() if isinstance(scalar, complex) else scalar
