"""Tensors with a row for each slot of a table: its values, a gradient, or an optimiser's state.

A gradient or a momentum may be a COO tensor, with one sparse dimension.
"""

import math
import weakref
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from xishu import _core
from xishu._arrays import Array
from xishu._torch.tensors import NUMPY_TYPES, to_tensor


class Spares:
    """Memory that one table may edit in place, with room past the ends of its tensors.

    A tensor's storage ends with its last row, so nothing that copies or saves it sees the rest.
    """

    _everyones: ClassVar["weakref.WeakSet[Spares]"] = weakref.WeakSet()

    def __init__(self) -> None:
        # By address. Every view keeps alive the array at the root of its bases, and no other.
        self._blocks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._everyones.add(self)

    @classmethod
    def share(cls, *tensors: Tensor) -> None:
        """Another module now reads these, so their owner's next edit must copy them first."""
        for spares in cls._everyones:
            for x in tensors:
                spares._blocks.pop(x.data_ptr(), None)

    def owns(self, x: Tensor) -> bool:
        return x.data_ptr() in self._blocks and x.is_contiguous()

    def adopt(self, array: Array) -> Tensor:
        """A new array, which nobody else holds."""
        self._blocks[array.ctypes.data] = array[:0].base
        return to_tensor(array)

    def reserve(self, x: Tensor, rows: int) -> Array:
        """An array of at least so many rows that starts with `x`, which moves there if it must."""
        dtype, row = NUMPY_TYPES[x.dtype], tuple(x.shape[1:])
        row_bytes = math.prod(row) * dtype.itemsize
        if (
            row_bytes
            and self.owns(x)
            and len(block := self._blocks[x.data_ptr()]) >= rows * row_bytes
        ):
            return np.ndarray((len(block) // row_bytes, *row), dtype, block)
        capacity = rows + rows // 2 + 16
        block = _core.empty([max(capacity * row_bytes, 1)], np.dtype(np.uint8), True)[:0].base
        memory: Array = np.ndarray((capacity, *row), dtype, block)
        x.data = to_tensor(memory[: len(x)]).copy_(x)
        self._blocks[memory.ctypes.data] = block
        return memory

    def extended(self, x: Tensor, rows: int, fresh: Any) -> Tensor:
        """`x` with so many rows, of which the new ones are `fresh`."""
        if rows == len(x):
            return x
        if x.is_sparse:
            return _coo(x._indices()[0], x._values(), (rows, *x.shape[1:]))
        longer = to_tensor(self.reserve(x, rows)[:rows])
        longer[len(x) :] = fresh
        return longer


def aligned(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Uninitialised, on huge pages if it is large: those make rows faster to reach at random."""
    return to_tensor(_core.empty(shape, NUMPY_TYPES[dtype], True))


def reset(x: Tensor, slots: Tensor, fresh: Any) -> Tensor:
    """In place, unless `x` is sparse: that loses its entries."""
    if not len(slots):
        return x
    if not x.is_sparse:
        x[slots] = fresh
        return x
    kept = ~torch.isin(x._indices()[0], slots)
    return _coo(x._indices()[0][kept], x._values()[kept], x.shape)


class Scattering(NamedTuple):
    """The values of some scattered rows: their positions, rising, and whose elements they are."""

    positions: Tensor
    rows: Tensor
    columns: Tensor

    @classmethod
    def of(cls, table: tuple[Array, Array, Array], indices: Array) -> "Scattering":
        """A backward pass picks, for each stored value, its element of the result's gradient."""
        width = table[0].shape[1]
        places = np.arange(len(indices) * width, dtype=np.float64).reshape(len(indices), width)
        unread = np.empty(table[0].shape), np.empty(table[1].shape), table[2]
        *_, positions, found = _core.Lookup(unread, indices).backward(places)
        return cls(*map(to_tensor, (positions, *np.divmod(found.astype(np.int64), width))))

    def move(self, scattered: Tensor, dense: Tensor, slots: Tensor, fresh: float) -> Tensor:
        """`dense`, with what `scattered` has for these rows in their new `slots`."""
        shape = len(slots), int(self.columns.max()) + 1 if dense.shape[1] == 1 else dense.shape[1]
        rows = torch.full(shape, fresh, dtype=dense.dtype)
        picked = scattered.index_select(0, self.positions)
        rows[self.rows, self.columns] = picked.to_dense().to(dense.dtype)
        if dense.is_sparse:  # Sparse optimisers step the rows that have an entry, even of zeros.
            touched = self.rows[picked._indices()[0]].unique()
            return dense + _coo(slots[touched], rows[touched], dense.shape)
        dense[slots] = rows.amax(1, True) if dense.shape[1] == 1 and shape[1] > 1 else rows
        return dense


def positions_of(table: tuple[Array, Array, Array], indices: Array) -> Tensor:
    """Of the values of these scattered rows, in less memory than a `Scattering` takes."""
    zeros = np.zeros(table[0].shape[1], table[0].dtype)
    grad = np.broadcast_to(zeros, (len(indices), len(zeros)))
    return to_tensor(_core.Lookup(table, indices).backward(grad)[2])


def blank_like(scattered: Tensor, shape: Any) -> Tensor:
    """Zeros for the dense rows, in the layout of what the scattered values have."""
    values = torch.zeros(0 if scattered.is_sparse else shape[0], shape[1], dtype=scattered.dtype)
    return _coo(torch.zeros(0, dtype=torch.int64), values, shape) if scattered.is_sparse else values


def _coo(places: Tensor, values: Tensor, shape: Any) -> Tensor:
    return torch.sparse_coo_tensor(places[None], values, shape, check_invariants=False)
