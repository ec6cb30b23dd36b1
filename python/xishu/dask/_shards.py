"""A CSR-Block table as NumPy arrays, so that workers need no PyTorch, and slices of one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xishu import _core
from xishu._arrays import INT64, Array, DType, as_array

# docs/csr-block-format.md gives these.
_VERSION, _HEADER_WORDS, _PAGE_ROWS = 1, 16, 64
_BLOCKS, _PAGES, _BUCKETS = 8, 12, 15


@dataclass(frozen=True)
class Shard:
    dense: Array
    scattered: Array
    meta: Array

    @classmethod
    def of(cls, data: Any, meta: Any) -> "Shard":
        """Checked views of what csr_block_ops makes, or of the same as NumPy arrays."""
        arrays = (*data, meta) if isinstance(data, (list, tuple)) else ()
        if len(arrays) == 3 and all(isinstance(x, np.ndarray) for x in arrays):
            return cls(*map(as_array, arrays, ("data[0]", "data[1]", "meta"))).checked()
        from csr_block_ops._arguments import as_table
        from xishu._torch.tensors import to_public_array

        return cls(*map(to_public_array, as_table(data, meta))).checked()

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: DType) -> "Shard":
        indices, rows = np.empty((0, len(shape) - 1), INT64), np.empty((0, shape[-1]), dtype)
        return cls(*_core.block_compress_rows(indices, rows, shape, _PAGE_ROWS))

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.dense, self.scattered, self.meta

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_core.block_describe(self.meta)["shape"])

    def checked(self) -> "Shard":
        _core.block_check(self.arrays)
        return self

    def retrieve(self, indices: Array) -> Array:
        return _core.Lookup(self.arrays, indices).forward(
            np.empty((len(indices), self.dense.shape[1]), self.dense.dtype)  # Not from the pool.
        )


class Slicer:
    """Copies ranges of a table's batches. Unlike rebuilding, that leaves scattered rows scattered.

    A slice keeps the whole table's shape and indices. In two dimensions, each row is a batch.
    """

    def __init__(self, table: Shard) -> None:
        info = _core.block_describe(table.meta)
        if info["version"] != _VERSION:
            raise ValueError(f"version {info['version']} of CSR-Block cannot be sharded")
        self._table, self._batch_rows = table, math.prod(table.shape[1:-1])
        meta = np.ascontiguousarray(table.meta)
        words = meta[: len(meta) // 8 * 8].view("<i8")
        pages = int(words[_PAGES])
        lengths = _HEADER_WORDS, words[_BUCKETS] + 1, pages, 4 * pages, info["scattered_rows"] + 1
        self._header, _, self._keys, records, self._offsets, columns = np.split(
            words, np.cumsum(lengths)
        )
        self._records = records.reshape(pages, 4)
        self._columns = columns.view("<u2" if table.shape[-1] <= 2**16 else "<u4")

    def sizes(self) -> tuple[Array, Array]:
        """Batches at which one might cut, and about how many values are stored before each."""
        table, batches = self._table, self._table.shape[0]
        first_rows = self._keys * _PAGE_ROWS
        # Small batches share a page, and the page's start stands for them all.
        starts = first_rows // max(1, self._batch_rows)
        places = np.unique(np.r_[0, starts, starts + 1, batches])
        pages = np.searchsorted(first_rows, places * self._batch_rows)
        ends = np.vstack([self._records[:, 2:], [len(table.dense), len(self._offsets) - 1]])
        return places, ends[pages, 0] * table.shape[-1] + self._offsets[ends[pages, 1]]

    def slice(self, first_batch: int, last_batch: int) -> Shard:
        lo, hi = first_batch * self._batch_rows, last_batch * self._batch_rows
        (dense_lo, row_lo), (dense_hi, row_hi) = self._rows_before(lo), self._rows_before(hi)
        offsets = self._offsets[row_lo : row_hi + 1]
        values = slice(offsets[0], offsets[-1])

        pages = slice(*np.searchsorted(self._keys, [lo // _PAGE_ROWS, -(-hi // _PAGE_ROWS)]))
        keys, records = self._keys[pages], self._records[pages].copy()
        masks = records[:, :2].view("<u8")
        masks[keys == lo // _PAGE_ROWS] &= ~np.uint64(_bits_below(lo))
        masks[keys == hi // _PAGE_ROWS] &= np.uint64(_bits_below(hi))
        records[:, 2:] = np.maximum(records[:, 2:] - [dense_lo, row_lo], 0)
        is_stored = masks.any(axis=1)
        keys, records = keys[is_stored], records[is_stored]

        first_key = int(keys[0]) if len(keys) else 0
        span = int(keys[-1]) - first_key if len(keys) else -1
        shift = (span // max(1, len(keys))).bit_length() if len(keys) else 0
        buckets = (span >> shift) + 1
        directory = np.searchsorted((keys - first_key) >> shift, np.arange(buckets + 1))
        counts = dense_hi - dense_lo, row_hi - row_lo, offsets[-1] - offsets[0], len(keys)
        blocks = min(self._header[_BLOCKS], counts[0] + counts[1])  # A bound; lookups ignore it.
        header = np.r_[self._header[:_BLOCKS], blocks, counts, first_key, shift, buckets]
        words = np.concatenate([header, directory, keys, records.ravel(), offsets - offsets[0]])
        columns = self._columns[values].view("u1")
        meta = np.concatenate([words.view("u1"), columns, np.zeros(-len(columns) % 8, "u1")])
        dense, scattered = self._table.dense[dense_lo:dense_hi], self._table.scattered[values]
        return Shard(dense.copy(), scattered.copy(), meta)

    def _rows_before(self, row_id: int) -> tuple[int, int]:
        """The dense and the scattered rows with lower ids."""
        page = np.searchsorted(self._keys, row_id // _PAGE_ROWS)
        if page == len(self._keys):
            return len(self._table.dense), len(self._offsets) - 1
        dense_mask, scattered_mask, dense, scattered = self._records[page].tolist()
        below = _bits_below(row_id) if self._keys[page] == row_id // _PAGE_ROWS else 0
        return (
            dense + (dense_mask & below).bit_count(),
            scattered + (scattered_mask & below).bit_count(),
        )


def _bits_below(row_id: int) -> int:
    return (1 << row_id % _PAGE_ROWS) - 1
