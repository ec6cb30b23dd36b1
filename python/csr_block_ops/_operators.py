"""CSR-Block's PyTorch operators. A table is the three arguments (dense, scattered, meta)."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from xishu import _core
from xishu._arrays import Array, deliver, destination, empty
from xishu._torch.library import Operator
from xishu._torch.tensors import result_tensor

Needs: TypeAlias = Sequence[bool]
Gradients: TypeAlias = Sequence[Tensor | None]

_TABLE = "Tensor dense, Tensor scattered, Tensor meta"
_THREE = "(Tensor, Tensor, Tensor)"
# The arguments of `_core.Lookup`, and the form of the table's gradient.
_LOOKUP = (
    f"{_TABLE}, Tensor indices, Tensor? operand, Tensor? bias, Tensor? offsets, str kind,"
    " float scale, bool has_last_offset, int padding_row, bool sparse_grad"
)


def _dynamic_size() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def _like(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in tensors)


def _as_rows(dense: Array) -> Array:
    return dense.reshape(math.prod(dense.shape[:-1]), dense.shape[-1])


def _spread(stored: Array, places: Array, values: Array) -> Array:
    gradient = np.zeros(stored.shape, stored.dtype)
    gradient[places] = values
    return gradient


def _whole_gradient(table: Sequence[Array], entries: Sequence[Array]) -> tuple[Array, Array]:
    """From entries for all the stored values, which leave out only what was removed."""
    dense, scattered = (
        values if len(values) == len(stored) else _spread(stored, places, values)
        for stored, places, values in zip(table, entries[::2], entries[1::2], strict=False)
    )
    return dense, scattered


def _coo(stored: Any, places: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(
        places.unsqueeze(0), values, stored.shape, is_coalesced=True, check_invariants=False
    )


def _compute_lookup(*arguments: Any, out: Array | None = None) -> Array:
    return deliver(_core.Lookup(arguments[:3], *arguments[3:11]).forward(out), out)


def _width_of(dense: Tensor) -> int:
    return dense.shape[1] - (_core.BLOCK_INT8_TRAILER if dense.dtype == torch.int8 else 0)


def _trace_lookup(dense: Tensor, scattered: Tensor, *rest: Any) -> Tensor:
    _, indices, operand, _, offsets, kind, _, has_last_offset, _, _ = rest
    if offsets is None:
        width = _width_of(dense) if operand is None else operand.shape[1]
        return scattered.new_empty(indices.shape[0], width)
    bags = operand.shape[0] if kind == "attention" else offsets.shape[0] - int(has_last_offset)
    return scattered.new_empty(bags, _width_of(dense))


def _compute_lookup_gradients(grad: Array, needs: Needs, *arguments: Any) -> tuple[Any, ...]:
    table, operands, is_sparse = arguments[:3], arguments[3:11], arguments[11]
    others = [empty(operands[i].shape, grad.dtype) if needs[i] else None for i in (1, 2)]
    found = _core.Lookup(table, *operands).backward(grad, needs[0], *others)
    stored: list[Any] = [None, None]
    for i, entries in enumerate([found[:2], found[2:]] if found else []):
        if is_sparse:
            stored[i] = _coo(table[i], *map(result_tensor, entries))
        else:
            stored[i] = _spread(table[i], *entries)
    return tuple(np.empty(0, grad.dtype) if x is None else x for x in (*stored, *others))


def _trace_lookup_gradients(grad: Tensor, needs: Needs, *arguments: Any) -> tuple[Tensor, ...]:
    wanted = zip((*arguments[:2], *arguments[4:6]), (needs[0], *needs), strict=True)
    found = [grad.new_empty(x.shape if need else 0) for x, need in wanted]
    if needs[0] and arguments[11]:  # A sparse tensor hides how many entries it has.
        places = grad.new_empty(0, dtype=torch.int64)
        found[:2] = [_coo(x, places, x.new_empty(0, *x.shape[1:])) for x in found[:2]]
    return tuple(found)


def _lookup_gradients(needs: Needs, grad: Tensor, *arguments: Any) -> Gradients:
    wanted = [needs[0] or needs[1], needs[4], needs[5]]
    dense, scattered, operand, bias = lookup_backward.call(grad, wanted, *arguments)
    found = dense, scattered, None, None, operand, bias
    return [x if need else None for x, need in zip(found, needs, strict=False)]


lookup = Operator(
    "block_lookup",
    f"({_LOOKUP}) -> Tensor",
    compute=_compute_lookup,
    trace=_trace_lookup,
    save=lambda needs, _, *arguments: arguments,
    differentiate=_lookup_gradients,
)

# `needs` is for the table, the operand and the bias. A gradient that is not needed is empty.
lookup_backward = Operator(
    "block_lookup_backward",
    f"(Tensor grad, bool[] needs, {_LOOKUP}) -> (Tensor, Tensor, Tensor, Tensor)",
    compute=_compute_lookup_gradients,
    trace=_trace_lookup_gradients,
)

stored_rows = Operator(
    "block_stored_rows",
    f"({_TABLE}) -> Tensor",
    compute=lambda *table: _core.block_stored_rows(table),
    trace=lambda dense, *_: dense.new_empty(_dynamic_size(), _dynamic_size(), dtype=torch.int64),
)


def _trace_table(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return (
        values.new_empty(_dynamic_size(), values.shape[-1]),
        values.new_empty(_dynamic_size()),
        values.new_empty(_dynamic_size(), dtype=torch.uint8),
    )


def _as_table(grads: Sequence[Tensor], meta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The gradient of a built tensor's values is itself data for its meta."""
    return grads[0].to_dense(), grads[1].to_dense(), meta


compress = Operator(
    "block_compress",
    f"(Tensor dense, int block_size, float? threshold) -> {_THREE}",
    compute=lambda dense, block_size, threshold: _core.block_compress(
        _as_rows(dense), dense.shape, block_size, threshold or 0, threshold is None
    ),
    trace=lambda dense, *_: _trace_table(dense),
    save=lambda needs, results, dense, *_: (results[2], dense.shape),
    differentiate=lambda needs, grads, meta, shape: [decompress(*_as_table(grads, meta), shape)],
)

compress_rows = Operator(
    "block_compress_rows",
    f"(Tensor indices, Tensor rows, SymInt[] shape, int block_size) -> {_THREE}",
    compute=_core.block_compress_rows,
    trace=lambda indices, rows, *_: _trace_table(rows),
    save=lambda needs, results, indices, *_: (results[2], indices),
    differentiate=lambda needs, grads, meta, indices: (
        None,
        lookup(*_as_table(grads, meta), indices, None, None, None, "rows", 1.0, False, -1, False),
    ),
)


def _compute_insert_gradients(*arguments: Any) -> tuple[Array, Array, Array]:
    grad, old, (indices, replace) = arguments[:3], arguments[3:6], arguments[6:]
    grad_rows = _core.Lookup(grad, indices).forward()
    if replace:  # What was replaced, stored or given, has no effect.
        zeros = np.zeros(grad_rows.shape, grad_rows.dtype)
        grad = _core.block_insert_rows(grad, indices, zeros, True)
        last = len(indices) - 1 - np.unique(indices[::-1], return_index=True, axis=0)[1]
        zeros[last] = grad_rows[last]
        grad_rows = zeros
    kept = _core.block_stored_rows(old)
    found = _core.Lookup(old, kept).backward(_core.Lookup(grad, kept).forward())
    return *_whole_gradient(old, found), grad_rows


def _insert_gradients(needs: Needs, grads: Any, new_meta: Tensor, *saved: Any) -> Gradients:
    dense, scattered, rows = _insert_backward.call(*_as_table(grads, new_meta), *saved)
    return dense, scattered, None, None, rows


_insert_backward = Operator(
    "block_insert_rows_backward",
    f"(Tensor grad_dense, Tensor grad_scattered, Tensor new_meta, {_TABLE}, Tensor indices,"
    f" bool replace) -> {_THREE}",
    compute=_compute_insert_gradients,
    trace=lambda *x: (*_like(*x[3:5]), x[3].new_empty(x[6].shape[0], x[3].shape[1])),
)

insert_rows = Operator(
    "block_insert_rows",
    f"({_TABLE}, Tensor indices, Tensor rows, bool replace) -> {_THREE}",
    compute=lambda *arguments: _core.block_insert_rows(arguments[:3], *arguments[3:]),
    trace=lambda dense, *_: _trace_table(dense),
    save=lambda needs, results, *arguments: (results[2], *arguments[:4], arguments[5]),
    differentiate=_insert_gradients,
)


def _compute_dense(
    dense: Array, scattered: Array, meta: Array, stated: list[int] | None, out: Array | None = None
) -> Array:
    table, shape = (dense, scattered, meta), _core.block_describe(meta)["shape"]
    if stated is not None and tuple(stated) != shape:
        raise ValueError(f"shape is {tuple(stated)}, but meta has the shape {shape}")
    result = destination(shape, scattered.dtype, out, table, contiguous=True)
    _core.block_decompress(table, _as_rows(result))
    return deliver(result, out)


def _trace_dense(dense: Tensor, scattered: Tensor, meta: Tensor, shape: Any) -> Tensor:
    return scattered.new_empty(shape or (_dynamic_size(), _dynamic_size(), _width_of(dense)))


_decompress_backward = Operator(
    "block_decompress_backward",
    f"(Tensor grad, {_TABLE}) -> (Tensor, Tensor)",
    compute=lambda grad, *table: _whole_gradient(
        table, _core.block_decompress_backward(table, _as_rows(grad))
    ),
    trace=lambda grad, dense, scattered, meta: _like(dense, scattered),
)

decompress: Operator = Operator(
    "block_decompress",
    f"({_TABLE}, SymInt[]? shape) -> Tensor",
    compute=_compute_dense,
    trace=_trace_dense,
    save=lambda needs, _, *arguments: arguments[:3],
    differentiate=lambda needs, grad, *table: _decompress_backward.call(grad, *table),
)


_mm_backward = Operator(
    "block_mm_backward",
    "(Tensor rows, Tensor weights, Tensor grad, bool of_rows) -> Tensor",
    compute=_core.block_mm_backward,
    trace=lambda rows, weights, grad, of_rows: grad.new_empty((rows if of_rows else weights).shape),
)

mm = Operator(
    "block_mm",
    "(Tensor rows, Tensor weights) -> Tensor",
    compute=lambda rows, weights, out=None: deliver(_core.block_mm(rows, weights, out), out),
    trace=lambda rows, weights: rows.new_empty(rows.shape[0], weights.shape[1]),
    save=lambda needs, _, *operands: operands,
    differentiate=lambda needs, grad, rows, weights: (
        _mm_backward(rows, weights, grad, True) if needs[0] else None,
        _mm_backward(rows, weights, grad, False) if needs[1] else None,
    ),
)
