"""Dense operands on their way to and from the extension: their types and ranges, and `out`."""

import functools
import math
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import numpy as np

from xishu import _core
from xishu._core import destination as destination
from xishu._core import empty as empty

if TYPE_CHECKING:
    import torch

Array: TypeAlias = np.ndarray[Any, Any]
DType: TypeAlias = np.dtype[Any]
T = TypeVar("T")

# NumPy has no bfloat16 of its own. This carries the bits of PyTorch's, and users never see it.
BFLOAT16_BITS = np.dtype("V2")
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
INT8, INT32, INT64 = np.dtype(np.int8), np.dtype(np.int32), np.dtype(np.int64)

_LIBRARY_TYPES = frozenset(map(np.dtype, "?bhilqBHILQefdFD"))
TENSOR_TYPES = {f"torch.{d}": d for d in _LIBRARY_TYPES} | {"torch.bfloat16": BFLOAT16_BITS}

# The least magnitudes that round to infinity, by the bytes of a float. bfloat16's is apart.
_OVERFLOWS = {2: 65520.0, 4: 2.0**128 - 2.0**103, 8: math.inf}
_BFLOAT16_OVERFLOW = 2.0**128 - 2.0**119

NUMBERS = (int, float, complex)


def is_tensor(x: object) -> TypeGuard["torch.Tensor"]:
    """Tells without importing PyTorch: whoever has a tensor has imported it."""
    module = sys.modules.get("torch")
    return module is not None and isinstance(x, module.Tensor)


def is_scipy_sparse(x: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and isinstance(x, (module.sparray, module.spmatrix))


def require_cpu(tensor: "torch.Tensor", name: str) -> "torch.Tensor":
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}, but Xishu runs on the CPU; use .cpu()")
    if str(tensor.dtype) not in TENSOR_TYPES:
        raise TypeError(f"{name} has dtype {tensor.dtype}, which Xishu does not take")
    return tensor


def require_dense(tensor: "torch.Tensor", name: str) -> "torch.Tensor":
    if tensor.layout is not sys.modules["torch"].strided:
        raise TypeError(f"{name} must be dense, but its layout is {tensor.layout}")
    return require_cpu(tensor, name)


def library_type(dtype: DType, name: str) -> DType:
    """The library's type for values of `dtype`."""
    if dtype in _LIBRARY_TYPES or dtype.name == "bfloat16":
        return dtype
    if dtype.kind in "biufc" and not dtype.isnative:
        return library_type(dtype.newbyteorder("="), name)
    if dtype.type is np.longdouble:
        return FLOAT64
    if dtype.type is np.clongdouble:
        return np.dtype(np.complex128)
    if dtype.type.__module__ == "ml_dtypes" and np.can_cast(dtype, FLOAT32):
        return INT8 if "int" in dtype.name else FLOAT32
    raise TypeError(f"{name} must hold numbers, but its dtype is {dtype}")


def as_array(x: object, name: str) -> Array:
    """`x` as an array of one of the library's types, without a copy if it is one."""
    if type(x) is np.ndarray and x.dtype in _LIBRARY_TYPES:
        return x
    if is_tensor(x):
        array = _core.view(require_dense(x, name))
        return _public_bfloat16(array) if array.dtype.kind == "V" else array
    if is_scipy_sparse(x) or hasattr(x, "nnz"):
        raise TypeError(f"{name} must be dense, but it is a {type(x).__name__}")
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array; say what its gaps hold with .filled()")
    array = np.asarray(x)
    return narrow(array, library_type(array.dtype, name))


def _public_bfloat16(bits: Array) -> Array:
    """A view, or without ml_dtypes a copy as float32."""
    try:
        import ml_dtypes
    except ImportError:
        return _widened(bits)
    array: Array = bits.view(ml_dtypes.bfloat16)
    return array


def _widened(bfloat16: Array) -> Array:
    return np.asarray(bfloat16.view(np.uint16).astype(np.uint32) << 16).view(FLOAT32)


def as_indices(x: object, name: str) -> Array:
    """`x` as an array of int32 or int64."""
    array = as_array(x, name)
    if array.dtype in (INT32, INT64):
        return array
    if array.dtype.kind not in "iu" and array.size:  # NumPy makes floats of an empty list.
        raise TypeError(f"{name} must hold integers, but its dtype is {array.dtype}")
    return array.astype(INT64)


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "biu"


def is_half(dtype: DType) -> bool:
    """float16, or either bfloat16."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def check_fits(number: complex, dtype: DType) -> None:
    """Refuses a number that `dtype` would change by more than the rounding of a float."""
    fits = dtype.kind == "c" or number.imag == 0
    if is_integer(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = fits and low <= number.real <= high and number.real % 1 == 0
    else:
        size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
        overflow = _BFLOAT16_OVERFLOW if dtype.kind == "V" else _OVERFLOWS[size]
        for part in abs(number.real), abs(number.imag):
            fits = fits and not (part != math.inf and float(part) >= overflow)
    if not fits:
        raise ValueError(f"{number} does not fit in {'bfloat16' if dtype.kind == 'V' else dtype}")


def check_range(values: Array, dtype: DType) -> None:
    """Likewise for a cast, which may also drop fractions, and make anything true or false."""
    if dtype.kind == "b" or values.dtype == dtype or np.can_cast(values.dtype, dtype):
        return
    if values.dtype.kind == "V":
        values = _widened(values)
    if values.dtype.kind == "c":
        if dtype.kind != "c" and values.imag.any():
            check_fits(values[values.imag != 0][0].item(), dtype)
        check_range(values.imag, dtype)
        values = values.real
    extremes = np.array([values.min(initial=0), values.max(initial=0)])
    if values.dtype.kind == "f" and is_integer(dtype):
        extremes = np.trunc(extremes)
    elif not np.isfinite(extremes).all():
        return check_range(values[np.isfinite(values)], dtype)
    for number in extremes.tolist():
        check_fits(number, dtype)


def narrow(values: Array, dtype: DType) -> Array:
    """The values as `dtype`, without a copy if they are, unless one is beyond its range."""
    if values.dtype == dtype:
        return values
    check_range(values, dtype)
    is_real = values.dtype.kind == "c" and dtype.kind not in "cb"
    return (values.real if is_real else values).astype(dtype)


def as_element(x: object, dtype: DType, name: str) -> Array:
    """An array of the one number `x`, which fits `dtype` but is not yet of it."""
    array = as_array(x, name)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, but it has shape {array.shape}")
    check_fits(array.item(), dtype)
    return array.reshape(1) if dtype.kind == "c" else array.reshape(1).real


def promote(first: DType, second: DType) -> DType:
    """NumPy's promotion, with float32 for bfloat16 wherever NumPy has no rule for it."""
    if first == second:
        return first
    try:
        return np.promote_types(first, second)
    except TypeError:
        return np.promote_types(*(FLOAT32 if d.kind == "V" else d for d in (first, second)))


def promoted(
    operands: dict[str, Any], scalars: Sequence[complex], keep_first: bool = False
) -> list[Any]:
    """NumPy's side of `_kinds.promoted`. With `keep_first`, the first operand is not converted."""
    arrays, numbers, types = [], [], []
    for name, x in operands.items():
        arrays.append(as_array(x, name))
        if type(x) in NUMBERS:
            numbers.append(x)
        else:
            types.append(arrays[-1].dtype)
    dtype = functools.reduce(promote, types) if types else arrays[0].dtype
    for scalar in (*numbers, *scalars):
        if isinstance(scalar, complex):
            dtype = promote(dtype, np.dtype(complex if is_integer(dtype) else np.complex64))
        elif isinstance(scalar, float) and is_integer(dtype):
            dtype = FLOAT64
        elif dtype.kind == "b" and scalar not in (0, 1):
            dtype = INT64
    for number in numbers:
        check_fits(number, dtype)
    return arrays[:keep_first] + [array.astype(dtype, copy=False) for array in arrays[keep_first:]]


def sum_type(dtype: DType) -> DType:
    return FLOAT32 if is_half(dtype) else dtype


def choose(options: Mapping[str, T], choice: str, name: str) -> T:
    if not isinstance(choice, str) or choice not in options:
        raise ValueError(f"{name} is {choice!r}; it must be one of {', '.join(options)}")
    return options[choice]


def deliver(result: Array, out: Array | None) -> Array:
    """Gives the result to the caller, in `out` if there is one."""
    if out is None or _core.deliver(result, out) is out:
        return result if out is None else out
    check_range(result, out.dtype)
    np.copyto(out, result)
    return out
