"""Between tensors and NumPy arrays, without copies; and the type that an operator computes in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import _core
from xishu._arrays import NUMBERS, TENSOR_TYPES, Array, DType, as_array, as_indices, check_fits
from xishu._arrays import require_cpu as require_cpu
from xishu._arrays import require_dense as require_dense
from xishu._sparse import Pattern, Sparse, entry_values

NUMPY_TYPES: dict[torch.dtype, DType] = {
    getattr(torch, name.removeprefix("torch.")): dtype for name, dtype in TENSOR_TYPES.items()
}
_TORCH_TYPES = {dtype: torch_dtype for torch_dtype, dtype in NUMPY_TYPES.items()}
_PRODUCT_TYPES = {key: _TORCH_TYPES[_core.result_type(t)] for key, t in NUMPY_TYPES.items()}
HALF_TYPES = (torch.float16, torch.bfloat16)

to_array = _core.view
result_tensor = _core.as_tensor
is_compiling = torch.compiler.is_compiling


class PassesForTensor(type(Tensor)):  # type: ignore[misc]
    """The metaclass of a subclass that overrides only Python's methods, and no operator.

    On its first call, a graph that PyTorch 2.14 compiled refuses any input whose type is not equal
    to a plain tensor's and has no __torch_dispatch__. Later releases need none of this.
    """

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is Tensor

    __hash__ = type.__hash__


def to_tensor(array: Array) -> Tensor:
    """A view, unless PyTorch cannot have one."""
    if is_compiling():
        return torch.from_numpy(array)
    if not array.flags.carray and not _can_be_viewed(array):
        array = array.copy()
    return result_tensor(array)


def _can_be_viewed(array: Array) -> bool:
    whole_strides = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    return whole_strides and array.flags.behaved


def borrow(array: Array) -> Tensor:
    """`to_tensor` for the caller's memory, whose changes no version counter sees."""
    tensor = to_tensor(array)
    if not is_compiling() and (storage := _storage_of(tensor)) is not None:
        storage.is_borrowed = True
    return tensor


def for_backward(x: Tensor) -> Tensor:
    """What to save of `x`: a copy if it is, or is a view of, a borrowed array."""
    is_borrowed = not x.requires_grad and hasattr(_storage_of(x), "is_borrowed")
    return x.clone() if is_borrowed else x


def _storage_of(x: Tensor) -> Any:
    x = torch.func.debug_unwrap(x)
    return x.untyped_storage() if type(x) is Tensor and x.layout is torch.strided else None


def as_tensor(x: Any, name: str) -> Tensor:
    return require_dense(x, name) if isinstance(x, Tensor) else borrow(as_array(x, name))


def as_index_tensor(x: Any, name: str) -> Tensor:
    """`x` as a tensor of int32 or int64."""
    if not isinstance(x, Tensor):
        return borrow(as_indices(x, name))
    if not is_integer(require_dense(x, name).dtype) or x.dtype == torch.bool:
        raise TypeError(f"{name} must hold integers, but its dtype is {x.dtype}")
    return x if x.dtype == torch.int32 else x.long()


def own_tensor(x: Any) -> Tensor:
    """For one of a sparse operand's arrays, which need no checks."""
    return x if isinstance(x, Tensor) else to_tensor(x)


def constants(arrays: Sequence[Array]) -> tuple[Tensor, ...]:
    if torch.is_inference_mode_enabled():  # Whose tensors could never be saved for a backward pass.
        with torch.inference_mode(False):
            return constants(arrays)
    return tuple(map(result_tensor, arrays))


def values_of(a: Sparse) -> Tensor:
    if a.own:
        return own_tensor(a.pattern.storage.traced[3])
    return a.values if isinstance(a.values, Tensor) else borrow(a.values)


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Quicker than `to` where there is nothing to do."""
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def needs_gradient(*values: Any) -> bool:
    for x in values:
        if isinstance(x, Tensor) and x.requires_grad:
            return torch.is_grad_enabled()
    return False


def torch_type(dtype: DType) -> torch.dtype:
    return _TORCH_TYPES.get(dtype) or to_tensor(np.empty(0, dtype)).dtype


def numpy_type(dtype: torch.dtype) -> DType:
    if dtype not in NUMPY_TYPES:
        raise TypeError(f"dtype is {dtype}, which Xishu does not take")
    return NUMPY_TYPES[dtype]


def is_integer(dtype: torch.dtype) -> bool:
    return not dtype.is_floating_point and not dtype.is_complex


def promote(first: Tensor, *others: Tensor) -> torch.dtype:
    dtype = first.dtype
    for x in others:
        if x.dtype is not dtype:
            dtype = torch.promote_types(dtype, x.dtype)
    return dtype


def promote_for_product(*operands: Any) -> torch.dtype:
    """Under autocast, what PyTorch would run a matrix product in."""
    dtype = promote(*operands)
    if torch.is_autocast_enabled("cpu") and dtype.is_floating_point and dtype != torch.float64:
        return torch.get_autocast_dtype("cpu")
    return dtype


def working_type(dtype: torch.dtype, *operands: Tensor) -> torch.dtype:
    """float32 in place of a half type that would round the integers among the operands."""
    if dtype in HALF_TYPES and any(is_integer(x.dtype) and x.dtype.itemsize > 1 for x in operands):
        return torch.float32
    return dtype


def product_type(dtype: torch.dtype) -> torch.dtype:
    return _PRODUCT_TYPES[dtype]


def promoted(
    operands: dict[str, Any], scalars: Sequence[complex], a: Sparse | None, product: bool
) -> list[Tensor | None]:
    """PyTorch's side of `_kinds.promoted`."""
    given: list[Any] = [] if a is None else [values_of(a)]
    numbers = []
    for name, x in operands.items():
        if type(x) in NUMBERS:
            numbers.append(x)
        given.append(x if type(x) in NUMBERS else as_tensor(x, name))
    sized = [x for x in given if isinstance(x, Tensor)] if numbers else given
    dtype = promote_for_product(*sized) if product else promote(*sized)
    for scalar in (*numbers, *scalars):
        if isinstance(scalar, complex):
            dtype = torch.promote_types(dtype, torch.complex64)
        elif isinstance(scalar, float) and is_integer(dtype):
            dtype = torch.get_default_dtype()
        elif dtype is torch.bool and scalar not in (0, 1):
            dtype = torch.int64
    for number in numbers:
        check_fits(number, NUMPY_TYPES[dtype])
    # Integers that a half type would round become float32, for `_kinds.run` to find.
    types = [dtype if type(x) in NUMBERS else working_type(dtype, x) for x in given]
    if a is not None and a.own:
        if types[0] is not dtype or all(t is dtype for t in types):
            given[0] = None  # Their matrix converts them once, and keeps the result.
        elif a.pattern.layout.slots != a.pattern.layout.nnz:  # They alone show the result's type.
            given[0] = to_tensor(entry_values(a))
    for i, x in enumerate(given):
        if x is not None:
            given[i] = torch.tensor(x, dtype=dtype) if type(x) in NUMBERS else cast(x, types[i])
    return given


def half_type_among_wider(arguments: Sequence[Any]) -> torch.dtype | None:
    """The result's type, if `promoted` kept integers from it. The work is then in float32."""
    types = [x.dtype for x in arguments if isinstance(x, Tensor)]
    for half in HALF_TYPES:
        if half in types:
            if isinstance(arguments[0], Pattern) and arguments[1] is None:
                own = own_tensor(arguments[0].storage.traced[3])
                if working_type(half, own) is not half:
                    return half
            return half if torch.float32 in types else None
    return None


def widened(x: Any) -> Any:
    return x.float() if isinstance(x, Tensor) and x.dtype in HALF_TYPES else x


def conjugate(scalar: complex) -> complex:
    """Also for the symbolic numbers of a trace, which lack the method."""
    return scalar.conjugate() if isinstance(scalar, complex) else scalar
