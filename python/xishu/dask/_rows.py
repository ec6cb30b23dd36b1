"""Runs of a matrix's rows, as workers cut, join and hold them."""

from dataclasses import dataclass

import numpy as np

from xishu import _core, _sparse
from xishu._arrays import INT32, INT64, Array, DType
from xishu._matrix import Matrix
from xishu._sparse import Sparse

# A matrix and its plan for one width, over the matrix alone.
GROWTH_WITH_PLANS = 3
# A table over a block's columns beats sorting them, until it is this many times as long.
_LONGEST_TABLE = 8


@dataclass(frozen=True)
class Rows:
    """CSR arrays that keep duplicates apart, since each counts in a mean, max or min."""

    offsets: Array
    columns: Array
    values: Array
    cols: int

    @classmethod
    def of(cls, a: Sparse) -> "Rows":
        """Checks `a`, and shares its arrays if it is CSR."""
        (outer, inner, _), layout = a.pattern.indices(), a.pattern.layout
        _core.matrix_of(a.pattern)
        values = _sparse.entry_values(a)
        if _sparse.format_name(layout) == "csr" and len(outer):
            return cls(outer, inner, values, layout.cols)
        rows, columns = _core.coords(a.pattern)
        order = np.argsort(rows, kind="stable")
        offsets = _offsets(np.bincount(rows, minlength=layout.rows))
        columns = columns.astype(_index_type(layout.cols), copy=False)
        return cls(offsets, columns[order], values[order], layout.cols)

    def __sizeof__(self) -> int:
        return self.offsets.nbytes + self.columns.nbytes + self.values.nbytes

    def borrowed(self) -> Matrix:
        """Over the same arrays, which are then checked in each product and get no plan."""
        shape = len(self.offsets) - 1, self.cols
        return Matrix._wrap(
            _sparse.from_arrays("csr", shape, self.offsets, self.columns, self.values)
        )

    def cut(self, lo: int, hi: int) -> "Rows":
        """A copy, since a view would keep the rest in memory without Dask's knowing."""
        first, last = self.offsets[lo], self.offsets[hi]
        entries = self.columns[first:last].copy(), self.values[first:last].copy()
        return Rows(self.offsets[lo : hi + 1] - first, *entries, self.cols)


@dataclass(frozen=True)
class Block:
    """Rows without their empty columns: column j of `matrix` is column `columns[j]` of A."""

    stored: Matrix | Rows  # Only a Matrix keeps plans, and only Rows spill without being copied.
    columns: Array

    @classmethod
    def join(cls, dtype: DType, planned: bool, *parts: Rows) -> "Block":
        offsets = _offsets(np.concatenate([np.diff(part.offsets) for part in parts]))
        used, columns = _renumber(_concatenate([part.columns for part in parts]))
        values = _concatenate([part.values.astype(dtype, copy=False) for part in parts])
        return cls._from_csr(offsets, columns, values, used, planned)

    def __sizeof__(self) -> int:
        """What Dask spills by."""
        growth = GROWTH_WITH_PLANS if isinstance(self.stored, Matrix) else 1
        return growth * self.rows.__sizeof__() + self.columns.nbytes

    @property
    def rows(self) -> Rows:
        if isinstance(self.stored, Rows):
            return self.stored
        pattern, values, _ = self.stored._sparse
        (offsets, columns, _), layout = pattern.indices(), pattern.layout
        return Rows(offsets, columns, values, layout.cols)

    @property
    def matrix(self) -> Matrix:
        return self.stored if isinstance(self.stored, Matrix) else self.stored.borrowed()

    def locate(self, bounds: Array) -> Array:
        """How many of its columns lie before each of A's columns `bounds`."""
        return np.searchsorted(self.columns, bounds)

    def wanted(self, lo: int, hi: int, first: int) -> Array:
        """The rows that its columns lo to hi need, of a chunk of B that starts at row `first`."""
        return self.columns[lo:hi] - first

    def tile(self, lo: int, hi: int) -> "Block":
        """Its columns lo to hi."""
        rows = self.rows
        kept = np.flatnonzero((rows.columns >= lo) & (rows.columns < hi))
        offsets, used = np.searchsorted(kept, rows.offsets), self.columns[lo:hi].copy()
        planned = isinstance(self.stored, Matrix)
        return self._from_csr(offsets, rows.columns[kept] - lo, rows.values[kept], used, planned)

    @classmethod
    def _from_csr(
        cls, offsets: Array, columns: Array, values: Array, used: Array, planned: bool
    ) -> "Block":
        index = _index_type(len(columns))
        indices = offsets.astype(index, copy=False), columns.astype(index, copy=False)
        rows = Rows(*indices, values, len(used))
        return cls(Matrix(rows.borrowed()) if planned else rows, used)


def _index_type(limit: int) -> DType:
    return INT32 if limit < 2**31 else INT64


def _offsets(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, INT64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _concatenate(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _renumber(columns: Array) -> tuple[Array, Array]:
    """The distinct columns, rising, and each entry's place among them."""
    if not len(columns) or np.ptp(columns) > _LONGEST_TABLE * len(columns):
        used, places = np.unique(columns, return_inverse=True)
        return used.astype(INT64), places
    first = columns.min()
    shifted = columns - first
    table = np.zeros(int(shifted.max()) + 1, _index_type(len(columns)))
    table[shifted] = 1
    used = np.flatnonzero(table)
    table[used] = np.arange(len(used))
    return used + first, table[shifted]
