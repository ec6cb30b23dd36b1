"""Making compressed tensors, and making them dense again."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from csr_block_ops import _gradients
from csr_block_ops._arguments import (
    TABLE,
    Data,
    Table,
    as_indices,
    as_operand,
    as_table,
    as_values,
)
from csr_block_ops._lookups import indexed_retrieve
from csr_block_ops._tables import aligned, dynamic_size, list_rows, read_header
from xishu import _core
from xishu._arrays import Array, DType, deliver, destination, empty
from xishu._torch.library import Operator


def compress(
    dense: Any, block_size: int = 64, density_threshold: float | Literal["auto"] = 0.1
) -> tuple[list[Tensor], Tensor]:
    """`data` and `meta` for a [batch, rows, width] or [rows, width] tensor.

    Rows of zeros take no space. The other rows of a block are stored whole if `density_threshold`
    of their elements are non-zero, or else element by element; "auto" takes the smaller form for
    each row. Only the sign of zero is lost, and only stored elements have a gradient.

    >>> from csr_block_ops import compress, decompress
    >>> data, meta = compress(torch.tensor([[0.0, 0.0], [1.0, 2.0]]))
    >>> data[0].tolist(), decompress(data, meta).tolist()
    ([[1.0, 2.0]], [[0.0, 0.0], [1.0, 2.0]])
    """
    if isinstance(density_threshold, str) and density_threshold != "auto":
        raise ValueError(
            f"density_threshold is {density_threshold!r}; it must be a number or 'auto'"
        )
    threshold = None if density_threshold == "auto" else float(density_threshold)
    *data, meta = _compress.call(
        as_values(dense, "dense", 2, 3), _size(block_size, "block_size"), threshold
    )
    return data, meta


def compress_rows(
    indices: Any, rows: Any, shape: Sequence[int], block_size: int = 64
) -> tuple[list[Tensor], Tensor]:
    """`data` and `meta` for a tensor of `shape` that is zero but for `rows`, [N, width].

    Rows with the same index add up. Every row is stored whole, zeros too, so that it can train.
    """
    rows, sizes = as_values(rows, "rows", 2), [_size(size, "shape") for size in shape]
    *data, meta = _compress_rows.call(
        as_indices(indices), rows, sizes, _size(block_size, "block_size")
    )
    return data, meta


def insert_rows(
    data: Data, meta: Tensor, indices: Any, rows: Any, *, replace: bool = False
) -> tuple[list[Tensor], Tensor]:
    """A new tensor, with `rows` added to those at `indices`. It copies all, so insert in bulk.

    With `replace`, the last row given for an index becomes its value.

    >>> from csr_block_ops import compress, decompress, insert_rows
    >>> data, meta = compress(torch.tensor([[0.0], [1.0]]))
    >>> decompress(*insert_rows(data, meta, [0, 1], [[5.0], [5.0]])).tolist()
    [[5.0], [6.0]]
    """
    table = as_table(data, meta)
    rows = as_operand(rows, "rows", 2, table[0].dtype)
    *inserted, meta = _insert_rows.call(*table, as_indices(indices), rows, replace)
    return inserted, meta


def decompress(
    data: Data, meta: Tensor, *, shape: Sequence[int] | None = None, out: Tensor | None = None
) -> Tensor:
    """The dense tensor.

    `shape` is checked, and tells `torch.compile` the result's sizes. With `fullgraph=True`, a
    tensor of two dimensions needs it.
    """
    sizes = None if shape is None else [_size(size, "shape") for size in shape]
    result = _decompress(*as_table(data, meta), sizes, out=out)
    if shape is None and torch.compiler.is_compiling():
        return result.expand([-1] * result.ndim)  # Fails if the trace took the wrong rank.
    return result


def _size(x: Any, name: str) -> Any:
    if isinstance(x, torch.SymInt):
        return x
    size = x if isinstance(x, int) else operator.index(x)
    if not 0 <= size < 2**63:
        raise ValueError(f"{name} has the value {size}, which is not a size")
    return size


def _allocate(dtype: DType, rows: int, width: int, values: int, meta_bytes: int) -> Table:
    meta = empty((meta_bytes,), np.dtype(np.uint8))
    return aligned((rows, width), dtype), empty((values,), dtype), meta


def _like(values: Array) -> Callable[[int, int, int, int], Table]:
    return functools.partial(_allocate, values.dtype)


def _as_rows(dense: Array) -> Array:
    return dense.reshape(math.prod(dense.shape[:-1]), dense.shape[-1])


def _trace_table(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return (
        values.new_empty(dynamic_size(), values.shape[-1]),
        values.new_empty(dynamic_size()),
        values.new_empty(dynamic_size(), dtype=torch.uint8),
    )


def _as_data(grads: Sequence[Tensor]) -> list[Tensor]:
    """The gradient of a built tensor's values is itself data for its meta."""
    return [grad.to_dense() if grad.is_sparse else grad for grad in grads[:2]]


_compress = Operator(
    "block_compress",
    "(Tensor dense, int block_size, float? threshold) -> (Tensor, Tensor, Tensor)",
    compute=lambda dense, block_size, threshold: _core.block_compress(
        _as_rows(dense), dense.shape, block_size, threshold or 0, threshold is None, _like(dense)
    ),
    trace=lambda dense, *_: _trace_table(dense),
    save=lambda needs, results, dense, *_: (results[2], dense.shape),
    differentiate=lambda needs, grads, meta, shape: (_decompress(*_as_data(grads), meta, shape),),
)

_compress_rows = Operator(
    "block_compress_rows",
    "(Tensor indices, Tensor rows, SymInt[] shape, int block_size) -> (Tensor, Tensor, Tensor)",
    compute=lambda indices, rows, shape, block_size: _core.block_compress_rows(
        indices, rows, shape, block_size, _like(rows)
    ),
    trace=lambda indices, rows, *_: _trace_table(rows),
    save=lambda needs, results, indices, *_: (results[2], indices),
    differentiate=lambda needs, grads, meta, indices: (
        None,
        indexed_retrieve(_as_data(grads), meta, indices),
    ),
)


def _retrieve(table: Table, indices: Array) -> Array:
    rows = empty((len(indices), table[0].shape[1]), table[0].dtype)
    _core.block_retrieve(table, indices, rows)
    return rows


def _compute_insert_gradients(*arguments: Any) -> tuple[Array, Array, Array]:
    old, grad, (indices, replace) = arguments[:3], arguments[3:6], arguments[6:]
    grad_rows = _retrieve(grad, indices)
    if replace:  # What was replaced, stored or given, has no effect.
        zeros = np.zeros(grad_rows.shape, grad_rows.dtype)
        grad = _core.block_insert_rows(grad, indices, zeros, True, _like(zeros))
        last = len(indices) - 1 - np.unique(indices[::-1], return_index=True, axis=0)[1]
        zeros[last] = grad_rows[last]
        grad_rows = zeros
    kept = list_rows(old)
    entries = _gradients.room_for(old, kept)
    counts = _core.block_retrieve_backward(old, kept, _retrieve(grad, kept), entries)
    return *_gradients.spread(old, _gradients.written(entries, *counts)), grad_rows


_insert_backward = Operator(
    "block_insert_rows_backward",
    f"({TABLE}, Tensor grad_dense, Tensor grad_scattered, Tensor new_meta, Tensor indices,"
    " bool replace) -> (Tensor, Tensor, Tensor)",
    compute=_compute_insert_gradients,
    trace=lambda dense, scattered, *rest: (
        dense.new_empty(dense.shape),
        dense.new_empty(scattered.shape),
        dense.new_empty(rest[-2].shape[0], dense.shape[1]),
    ),
)


def _insert_gradients(
    needs: Sequence[bool], grads: Sequence[Tensor], *saved: Any
) -> tuple[Tensor | None, ...]:
    dense, scattered, rows = _insert_backward.call(*saved[:3], *_as_data(grads), *saved[3:])
    return dense, scattered, None, None, rows


_insert_rows = Operator(
    "block_insert_rows",
    f"({TABLE}, Tensor indices, Tensor rows, bool replace) -> (Tensor, Tensor, Tensor)",
    compute=lambda dense, scattered, meta, indices, rows, replace: _core.block_insert_rows(
        (dense, scattered, meta), indices, rows, replace, _like(dense)
    ),
    trace=lambda dense, *_: _trace_table(dense),
    save=lambda needs, results, dense, scattered, meta, indices, rows, replace: (
        dense,
        scattered,
        meta,
        results[2],
        indices,
        replace,
    ),
    differentiate=_insert_gradients,
)


def _compute_dense(
    dense: Array, scattered: Array, meta: Array, stated: list[int] | None, out: Array | None = None
) -> Array:
    table, shape = (dense, scattered, meta), read_header(meta).shape
    if stated is not None and tuple(stated) != shape:
        raise ValueError(f"shape is {tuple(stated)}, but meta has the shape {shape}")
    result = destination(shape, dense.dtype, out, table, contiguous=True)
    _core.block_decompress(table, _as_rows(result))
    return deliver(result, out)


def _trace_dense(dense: Tensor, scattered: Tensor, meta: Tensor, shape: Any) -> Tensor:
    return dense.new_empty(shape or (dynamic_size(), dynamic_size(), dense.shape[1]))


def _compute_stored_gradients(
    dense: Array, scattered: Array, meta: Array, grad: Array
) -> tuple[Array, Array]:
    table = dense, scattered, meta
    entries = _gradients.room(table, len(dense), len(scattered))
    _core.block_decompress_backward(table, _as_rows(grad), entries)
    return entries[1], entries[3]


_decompress_backward = Operator(
    "block_decompress_backward",
    f"({TABLE}, Tensor grad) -> (Tensor, Tensor)",
    compute=_compute_stored_gradients,
    trace=lambda dense, scattered, *_: (
        dense.new_empty(dense.shape),
        dense.new_empty(scattered.shape),
    ),
)

_decompress: Operator = Operator(
    "block_decompress",
    f"({TABLE}, SymInt[]? shape) -> Tensor",
    compute=_compute_dense,
    trace=_trace_dense,
    save=lambda needs, _, *arguments: arguments[:3],
    differentiate=lambda needs, grad, *table: _decompress_backward.call(*table, grad),
)
