"""A CSR-Block table as NumPy arrays, so that workers need no PyTorch."""

from typing import Any, NamedTuple

import numpy as np

from xishu import _core
from xishu._arrays import INT64, Array, DType, as_array, is_tensor, sum_type
from xishu.dask import _cluster

# How many places to cut at are weighed for each shard.
_PLACES_IN_A_SHARD = 64


class Shard(NamedTuple):
    dense: Array
    scattered: Array
    meta: Array

    @classmethod
    def of(cls, data: Any, meta: Any) -> "Shard":
        """Checked views of what csr_block_ops makes, or of the same as NumPy arrays."""
        arrays = (*data, meta) if hasattr(data, "__len__") and not hasattr(data, "shape") else ()
        if len(arrays) != 3 or not all(isinstance(x, np.ndarray) or is_tensor(x) for x in arrays):
            raise TypeError("data must be the list of two tensors that compress returns")
        return cls(*map(as_array, arrays, ("data[0]", "data[1]", "meta"))).checked()

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: DType) -> "Shard":
        indices, rows = np.empty((0, len(shape) - 1), INT64), np.empty((0, shape[-1]), dtype)
        return cls(*_core.block_compress_rows(indices, rows, shape, 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_core.block_describe(self.meta)["shape"])

    @property
    def dtype(self) -> DType:
        """Of its results, also if its dense rows are int8."""
        dtype: DType = self.scattered.dtype
        return dtype

    def checked(self) -> "Shard":
        _core.block_check(self)
        return self

    def retrieve(self, indices: Array) -> Array:
        rows = np.empty((len(indices), self.shape[-1]), self.dtype)  # Not from the pool.
        return _core.Lookup(self, indices).forward(rows)

    def pool(self, indices: Array, offsets: Array, weights: Array | None, mode: str) -> Array:
        """The sum or maximum of each bag, in the sum type: half types round only at the end."""
        table, wide = self, sum_type(self.dtype)
        if wide != self.dtype:
            rows, indices = self.retrieve(indices).astype(wide), np.arange(len(indices))
            table = Shard(*_core.block_compress_rows(indices, rows, rows.shape, 1))
        pooled = np.empty((len(offsets), self.shape[-1]), wide)
        return _core.Lookup(table, indices, weights, None, offsets, mode).forward(pooled)

    def split(self, count: int) -> tuple[Array, list["Shard"]]:
        """Cuts of the first index, and copies between them that store equally much."""
        batches = _core.block_stored_rows(self)[:, 0]
        starts = batches[:: max(1, len(batches) // (_PLACES_IN_A_SHARD * count))]
        places = np.unique(np.r_[0, starts, starts + 1, self.shape[0]])
        work = np.cumsum([0, *_core.block_split(self, places.tolist(), True)])
        cuts = _cluster.equal_cuts(places, work, count)
        return cuts, [Shard(*part) for part in _core.block_split(self, cuts.tolist(), False)]
