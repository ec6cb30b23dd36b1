"""The gradient of stored values: the library's entries, as sparse or dense tensors."""

from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from csr_block_ops._arguments import Table
from xishu import _core
from xishu._arrays import INT64, Array, empty

# Slots and their rows, then positions in `scattered` and their values.
Entries: TypeAlias = tuple[Array, Array, Array, Array]


def room(table: Table, rows: int, values: int) -> Entries:
    dtype, width = table[0].dtype, table[0].shape[1]
    return (
        empty((rows,), INT64),
        empty((rows, width), dtype),
        empty((values,), INT64),
        empty((values,), dtype),
    )


def room_for(table: Table, indices: Array) -> Entries:
    return room(table, *_core.block_gradient_capacity(table, indices))


def written(entries: Entries, rows: int, values: int) -> Entries:
    return entries[0][:rows], entries[1][:rows], entries[2][:values], entries[3][:values]


def spread(table: Table, entries: Entries) -> tuple[Array, Array]:
    """Arrays like `data`, with zeros where there is no entry."""
    dense, scattered = (np.zeros(stored.shape, stored.dtype) for stored in table[:2])
    dense[entries[0]], scattered[entries[2]] = entries[1], entries[3]
    return dense, scattered


def sparse_like(stored: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_coo_tensor(
        indices[None], values, stored.shape, is_coalesced=True, check_invariants=False
    )
