"""A layer's pattern as two tensors, CSR's offsets and columns, and the products over them.

PyTorch's wrappers swap, stack, broadcast and overwrite a module's buffers without telling it. So
the buffers are the only truth, and the Matrix that keeps the plans is a cache, checked on each use.

A compact layer's columns are a bitmap, as in xishu/compact.h. Its product reads the buffers as they
are, so it has that Matrix only once something else asks for it, such as a gradient.
"""

import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

import xishu
from xishu import Matrix, _core
from xishu._arrays import Array
from xishu._operands import direct
from xishu._torch import internals
from xishu._torch.library import is_observed
from xishu._torch.modules import PatternBuffer
from xishu._torch.tensors import product_type, promote_for_product, working_type

COMPACT_TYPES = torch.float32, torch.float16, torch.bfloat16
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def is_bitmap(columns: Tensor) -> bool:
    return columns.ndim == 2


def bitmap_width(in_features: int) -> int:
    return -(-in_features // 64) * 64


def prefers_bitmap(rows: int, cols: int, nnz: int, dtype: torch.dtype) -> bool:
    """For a frozen layer. Below a sixth, CSR's plans are the faster at every batch size."""
    return dtype in COMPACT_TYPES and 0 < rows * bitmap_width(cols) <= 6 * nnz and nnz < 2**31


def column_type(in_features: int) -> torch.dtype:
    return (
        torch.int16 if in_features <= 2**15 else torch.int32 if in_features <= 2**31 else torch.long
    )


def unpack(columns: Tensor, in_features: int) -> Tensor:
    """A layer holds its columns as bytes, since torch.distributed cannot send int16."""
    if columns.dtype != torch.uint8:
        return columns
    dtype = column_type(in_features)
    if is_bitmap(columns):
        places = np.unpackbits(columns.numpy(), axis=1, bitorder="little").view(bool)
        return torch.from_numpy(places.nonzero()[1]).to(torch.promote_types(dtype, torch.int32))
    return columns.contiguous().view(dtype) if columns.numel() else columns.to(dtype)


def bitmap_buffers(places: Array) -> dict[str, Tensor]:
    """The pattern of a weight that has its entries where these booleans are true."""
    (height, width), packed = places.shape, np.packbits(places, axis=1, bitorder="little")
    bits, offsets = (
        np.zeros((height, bitmap_width(width) // 8), np.uint8),
        np.zeros(height + 1, "i4"),
    )
    bits[:, : packed.shape[1]] = packed
    offsets[1:] = _count_bits(bits).cumsum()
    return {"offsets": torch.from_numpy(offsets), "columns": torch.from_numpy(bits)}


def _count_bits(bits: Array) -> Array:
    counts: Array = _BITS_IN_BYTE.take(bits).sum(1, dtype=np.int64)
    return counts


def check_bitmap(offsets: Tensor, bits: Tensor, nnz: int, shape: Any) -> None:
    height, width = shape
    if bits.dtype != torch.uint8 or bits.shape != (height, bitmap_width(width) // 8):
        raise ValueError(f"columns is no bitmap of a {height} x {width} weight")
    ends = np.append(0, _count_bits(bits.numpy()).cumsum())
    if not np.array_equal(offsets.numpy(), ends):
        raise ValueError("a row has another number of bits than its offsets say")
    if np.unpackbits(bits.numpy()[:, width // 8 :], axis=1, bitorder="little")[
        :, width % 8 :
    ].any():
        raise ValueError(f"columns has bits past the last of {width} columns")
    if ends[-1] != nnz:
        raise ValueError(f"there are {nnz} values for {ends[-1]} entries")


def checked_matrix(offsets: Tensor, columns: Tensor, values: Tensor, shape: Any) -> Matrix:
    if is_bitmap(columns):
        check_bitmap(offsets, columns, len(values), shape)
    columns = unpack(columns, shape[1])
    columns = columns.int() if columns.dtype == torch.int16 else columns
    return Matrix.from_csr(offsets, columns, values, shape)


class _Known(NamedTuple):
    contents: tuple[bytearray | memoryview, ...]  # Copies; a bytearray compares by memcmp.
    matrix: Matrix


# By the memory of the columns, and their place in it: vmap passes slices of one tensor.
_known: weakref.WeakKeyDictionary[Any, dict[Any, _Known]] = weakref.WeakKeyDictionary()


def matrix_of(offsets: Tensor, columns: Tensor, in_features: int) -> Matrix:
    """The pattern with its plans. Contents are compared, as `.data` evades version counters."""
    if not columns.is_cpu:
        raise ValueError(f"the layer is on {columns.device}, but Xishu runs on the CPU; use .cpu()")
    slices = _known.setdefault(columns.untyped_storage(), {})
    key = columns.storage_offset(), offsets.dtype, columns.dtype, in_features
    contents = (
        _core.brief_view(offsets.contiguous()).data,
        _core.brief_view(columns.contiguous()).data,
    )
    known = slices.get(key)
    if known is None or known.contents != contents:
        # A byte for each value is the least that a matrix can hold.
        ones = torch.ones(len(unpack(columns, in_features)), dtype=torch.bool, device="cpu")
        matrix = checked_matrix(offsets, columns, ones, (len(offsets) - 1, in_features))
        known = slices[key] = _Known(tuple(map(bytearray, contents)), matrix)
    return known.matrix


@dataclass
class _Seal:
    witnesses: list[Any]  # Of the offsets, columns and values.
    matrix: Matrix | None = None


_seals: weakref.WeakKeyDictionary[Any, _Seal] = (
    weakref.WeakKeyDictionary()
)  # By the values' memory.


def seal(*parts: Tensor) -> None:
    """Until one of the three is written, products compare nothing and plans repack the values."""
    witnesses = [internals.witness_of(x) for x in parts]
    if all(x is not None for x in witnesses):
        _seals[parts[2].untyped_storage()] = _Seal(witnesses)


def seal_of(*parts: Tensor) -> _Seal | None:
    found = _seals.get(parts[2].untyped_storage())
    if found is None or all(map(internals.is_unchanged, parts, found.witnesses)):
        return found
    _seals.pop(parts[2].untyped_storage(), None)
    return None


def weight_of(offsets: Tensor, columns: Tensor, values: Tensor, in_features: int) -> Matrix:
    found = (
        None
        if values.requires_grad or type(values) is not Tensor
        else seal_of(offsets, columns, values)
    )
    if found is None:
        return matrix_of(offsets, columns, in_features).with_values(values)
    if found.matrix is None or found.matrix.shape[1] != in_features:
        with torch.inference_mode(False):
            offsets, columns, values = (x.clone() for x in found.witnesses)
            found.matrix = checked_matrix(offsets, columns, values, (len(offsets) - 1, in_features))
    return found.matrix


def is_readable(pattern: Tensor) -> bool:
    """False in a trace, under a transform such as vmap, and on the meta device."""
    return not is_observed(()) and type(pattern) in (PatternBuffer, Tensor) and not pattern.is_meta


def places_of(
    offsets: Tensor, columns: Tensor, values: Tensor, in_features: int
) -> tuple[Tensor, Tensor]:
    entries = torch.arange(values.shape[0], dtype=offsets.dtype, device=offsets.device)
    rows = torch.searchsorted(offsets, entries, right=True) - 1
    if not is_bitmap(columns):
        return rows, unpack(columns, in_features).long()
    bits = columns[..., None] >> torch.arange(8, dtype=torch.uint8, device=columns.device) & 1
    places = torch.searchsorted(bits.flatten().cumsum(0, dtype=entries.dtype), entries, right=True)
    return rows, places % bitmap_width(in_features)


def to_dense(offsets: Tensor, columns: Tensor, values: Tensor, in_features: int) -> Tensor:
    """In PyTorch's own operators, so that gradients and every transform pass through."""
    zeros = values.new_zeros(offsets.shape[0] - 1, in_features)
    places = places_of(offsets, columns, values, in_features)
    return zeros.index_put(places, values, accumulate=True)


@torch.fx.wrap
def linear(
    offsets: Tensor, columns: Tensor, values: Tensor, x: Tensor, bias: Tensor | None, width: int
) -> Tensor:
    """x @ weight.T + bias, for a weight with `width` columns."""
    if x.is_nested:  # nn.TransformerEncoder makes these of a padded batch.
        if x.layout == torch.jagged:
            rows, nested = linear(offsets, columns, values, x.values(), bias, width), cast(Any, x)
            return torch.nested.nested_tensor_from_jagged(rows, nested.offsets(), nested.lengths())
        parts = [linear(offsets, columns, values, part, bias, width) for part in x.unbind()]
        return torch.nested.as_nested_tensor(parts)
    if is_readable(columns):
        if not is_bitmap(columns):
            return xishu.linear(x, weight_of(offsets, columns, values, width), bias)
        if (found := _compact_product(offsets, columns, values, x, bias, width)) is not None:
            return found
    if x.device != values.device:
        raise ValueError(f"the layer is on {values.device}, but its input is on {x.device}")
    operands = [values, x] if bias is None else [values, x, bias]
    if not torch.compiler.is_compiling() and any(map(has_tangent, operands)):
        raise NotImplementedError("SparseLinear has no forward-mode derivatives")
    result_type = promote_for_product(*operands)
    dtype = working_type(result_type, *operands)
    bias = None if bias is None else bias.to(dtype)
    result: Tensor = _product(offsets, columns, values.to(dtype), x.to(dtype), bias, width, False)
    return result if dtype == result_type else result.to(result_type)


def _compact_product(
    offsets: Tensor, bits: Tensor, values: Tensor, x: Tensor, bias: Tensor | None, width: int
) -> Tensor | None:
    """None unless the operands are plain, and of one type that has kernels."""
    if values.dtype not in COMPACT_TYPES or not (bits.is_cpu and offsets.is_cpu):
        return None
    pattern = offsets, bits, width
    found: Tensor | None = direct(_core.compact_linear, None, (values, x, bias), pattern, fields=0)
    return found


def has_tangent(x: Tensor) -> bool:
    try:
        return forward_ad.unpack_dual(x).tangent is not None
    except RuntimeError:  # Under vmap, which has no rule for the question once there are tangents.
        return True


# These two operators put off finding the matrix until the pattern can be read.
@torch.library.custom_op("xishu::layer_product", mutates_args=())
def _product(
    offsets: Tensor,
    columns: Tensor,
    values: Tensor,
    x: Tensor,
    bias: Tensor | None,
    width: int,
    transposed: bool,
) -> Tensor:
    if is_bitmap(columns) and values.dtype in COMPACT_TYPES and not transposed:
        arrays = [None if v is None else _core.view(v) for v in (values, x, bias, offsets, columns)]
        with _core.on_pytorch_threads:
            return _core.as_tensor(_core.compact_linear(*arrays, width))
    weight = weight_of(offsets, columns, values, width)
    with torch.autocast("cpu", enabled=False):
        return xishu.linear(x, weight.T if transposed else weight, bias)


@torch.library.custom_op("xishu::layer_gradient", mutates_args=())
def _values_gradient(
    offsets: Tensor, columns: Tensor, left: Tensor, right: Tensor, nnz: int
) -> Tensor:
    """left.T @ right at the entries."""
    pattern = matrix_of(offsets, columns, right.shape[1])
    with torch.autocast("cpu", enabled=False):
        values: Tensor = xishu.sddmm(pattern, left.t(), right).values
    return values


@_product.register_fake
def _(offsets: Any, _: Any, values: Any, x: Any, bias: Any, width: int, transposed: bool) -> Any:
    shape = *x.shape[:-1], width if transposed else offsets.shape[0] - 1
    return x.new_empty(shape, dtype=product_type(x.dtype))


@_values_gradient.register_fake
def _(offsets: Any, columns: Any, left: Any, right: Any, nnz: int) -> Any:
    return left.new_empty(nnz)


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[5:]


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (offsets, columns, values, x), (width, transposed) = ctx.saved_tensors, ctx.options
    grads, inputs = (v.unsqueeze(0).flatten(0, -2) for v in (grad, x.conj()))
    found: list[Tensor | None] = [None] * 7
    if ctx.needs_input_grad[2]:
        sides = (inputs, grads) if transposed else (grads, inputs)
        found[2] = _values_gradient(offsets, columns, *sides, values.shape[0])
    if ctx.needs_input_grad[3]:
        found[3] = _product(offsets, columns, values.conj(), grad, None, width, not transposed)
    if ctx.needs_input_grad[4]:
        found[4] = grads.sum(0)
    return tuple(found)


def _differentiate_again(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    offsets, columns, left, right = ctx.saved_tensors
    width = right.shape[1]
    grad_left = _product(offsets, columns, grad, right.conj(), None, width, False)
    grad_right = _product(offsets, columns, grad, left.conj(), None, width, True)
    return None, None, grad_left, grad_right, None


_product.register_autograd(_differentiate, setup_context=_save)
_values_gradient.register_autograd(_differentiate_again, setup_context=_save)
