"""The gradient of stored values: the library's entries, as sparse or dense tensors."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from csr_block_ops._arguments import Table
from xishu import _core
from xishu._arrays import INT64, Array, empty
from xishu._torch.library import Operator, apply_thread_setting
from xishu._torch.tensors import result_tensor, to_array

# Slots and their rows, then positions in `scattered` and their values.
Entries: TypeAlias = tuple[Array, Array, Array, Array]


class GradientOperator(Operator):
    """One with several results, which `compute` may give as tensors: NumPy has no sparse ones."""

    def _run(self, arguments: Sequence[Any]) -> tuple[Tensor, ...]:
        apply_thread_setting()
        results = self._compute(*[to_array(x) if isinstance(x, Tensor) else x for x in arguments])
        return tuple(x if isinstance(x, Tensor) else result_tensor(x) for x in results)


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


def as_sparse(table: Table, entries: Entries) -> tuple[Tensor, Tensor]:
    slots, rows, positions, values = map(result_tensor, entries)
    return _coo(slots, rows, table[0].shape), _coo(positions, values, table[1].shape)


def trace(stored: Tensor, is_sparse: bool) -> Tensor:
    """A sparse tensor hides how many entries it has, so that a trace needs no dynamic size."""
    if not is_sparse:
        return stored.new_empty(stored.shape)
    indices = stored.new_empty(0, dtype=torch.int64)
    return _coo(indices, stored.new_empty(0, *stored.shape[1:]), stored.shape)


def _coo(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    return torch.sparse_coo_tensor(
        indices.unsqueeze(0), values, shape, is_coalesced=True, check_invariants=False
    )
