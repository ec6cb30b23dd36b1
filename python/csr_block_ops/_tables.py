"""What a compressed tensor holds, and changing its values in place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from csr_block_ops import _operators
from csr_block_ops._arguments import Data, as_arrays, as_stored, as_table
from xishu import _core
from xishu._arrays import INT64, Array
from xishu._torch.tensors import to_array


@dataclass(frozen=True)
class TableInfo:
    """The header of a `meta`, whose stored format is `version`.

    A tensor of `shape` has `dense_rows` stored whole, and `scattered_rows` stored as
    `scattered_values` elements. A block is `block_size` rows.
    `blocks` counts those that hold a stored row, or is -1 after edits in place. `free_slots` of the
    `dense_rows` are unused since a removal, and the index has `room` for so many more edits.
    """

    __module__ = "csr_block_ops"

    shape: tuple[int, ...]
    block_size: int
    blocks: int
    dense_rows: int
    scattered_rows: int
    scattered_values: int
    version: int
    free_slots: int = 0
    room: int = 0


def describe(meta: Tensor) -> TableInfo:
    """The shape of a compressed tensor and how it is stored, in constant time.

    >>> from csr_block_ops import compress, describe
    >>> info = describe(compress(torch.eye(100))[1])
    >>> info.shape, info.dense_rows, info.scattered_rows
    ((100, 100), 0, 100)
    """
    return TableInfo(**_core.block_describe(to_array(as_stored(meta, "meta"))))


def check(data: Data, meta: Tensor) -> None:
    """Raises ValueError if the index is damaged. A lookup checks only the part that it reads."""
    _core.block_check(as_arrays(data, meta))


def stored_rows(data: Data, meta: Tensor) -> Tensor:
    """The indices of the stored rows, rising: int64 [n, 2], or [n, 1] in two dimensions."""
    dense, scattered, meta = as_table(data, meta)
    return _operators.stored_rows(dense.detach(), scattered.detach(), meta)


def update(data: Data, meta: Tensor, gradients: Sequence[Tensor | None], alpha: float) -> None:
    """`data += alpha * gradients` in place, at a cost that follows the rows touched.

    `gradients` has a sparse tensor, as `sparse_grad=True` gives, or None for each of `data`.
    """
    table, entries = as_arrays(data, meta), entries_of(data, gradients)
    with _core.on_pytorch_threads:
        _core.block_update(table, alpha, entries)
    for changed in data:
        torch.autograd.graph.increment_version(changed)


def entries_of(data: Data, gradients: Sequence[Tensor | None]) -> tuple[Array, Array, Array, Array]:
    """Sparse gradients as the extension takes them."""
    if len(gradients) != len(data):
        raise ValueError(
            f"there are {len(gradients)} gradients for the {len(data)} tensors of data"
        )
    dense = _entries(gradients[0], data[0], "gradients[0]")
    return *dense, *_entries(gradients[1], data[1], "gradients[1]")


def _entries(gradient: Tensor | None, of: Tensor, name: str) -> tuple[Array, Array]:
    if gradient is None:
        return np.empty(0, INT64), to_array(of)[:0]
    if not isinstance(gradient, Tensor) or not gradient.is_sparse or gradient.sparse_dim() != 1:
        raise TypeError(f"{name} must be a COO tensor with one sparse dimension, or None")
    if gradient.shape != of.shape:
        raise ValueError(f"{name} has shape {tuple(gradient.shape)}, not {tuple(of.shape)}")
    # Autograd forgets that a gradient is coalesced, and coalescing would copy it.
    indices = to_array(gradient._indices())[0]
    if (indices[1:] <= indices[:-1]).any():
        gradient = gradient.coalesce()
    return to_array(gradient._indices())[0], to_array(gradient._values())
