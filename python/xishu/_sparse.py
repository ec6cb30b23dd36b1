"""A sparse operand as plain arrays and numbers, and the way from those to the library's matrix.

Being plain, an operand can pass through a PyTorch operator and be traced. The plans are found again
on the other side by the address of `outer`. Arrays that no Matrix owns are checked on each call,
and used in place without plans.
"""

import operator
import weakref
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xishu import _core
from xishu._arrays import BFLOAT16_BITS, INT64, Array, DType, empty, narrow

# The enumerators of xishu_format.
FORMATS = {"csr": 1, "csc": 2, "coo": 3, "bsr": 6, "ell": 7, "dia": 8, "dok": 9, "bitmap": 10}
FORMAT_NAMES = {code: name for name, code in FORMATS.items()}
NO_MASKS = np.empty(0, INT64)
_MOST_ROWS = 2**48


class Layout(NamedTuple):
    """What the arrays of a pattern mean. The order is that of `_core.Matrix.describe`."""

    rows: int  # These two count after any transposing.
    cols: int
    nnz: int
    slots: int  # The length of the stored values: nnz, and the format's padding.
    format: int
    block_rows: int = 0
    block_cols: int = 0
    transposed: int = 0


class Pattern(NamedTuple):
    """The index arrays of xishu/formats.h, all NumPy's or all PyTorch's."""

    outer: Any
    inner: Any
    masks: Any
    layout: Layout

    def transpose(self) -> "Pattern":
        rows, cols, nnz, slots, format, block_rows, block_cols, transposed = self.layout
        layout = Layout(cols, rows, nnz, slots, format, block_rows, block_cols, 1 - transposed)
        return Pattern(self.outer, self.inner, self.masks, layout)


class Sparse(NamedTuple):
    """A pattern with values: [nnz] or [nnz, heads], or if they are its `own`, [slots].

    Own values never change, so plans may repack them.
    """

    pattern: Pattern
    values: Any
    own: bool = False

    def transpose(self) -> "Sparse":
        return Sparse(self.pattern.transpose(), self.values, self.own)


class Store:
    """The library's matrix for one pattern, its variants, and through them the plans."""

    def __init__(self, matrix: _core.Matrix) -> None:
        self.matrix = matrix
        self.values_address = 0
        self._variants: dict[tuple[DType | None, int], _core.Matrix] = {(None, 0): matrix}

    def note_own(self, values: Array) -> None:
        self.values_address = _core.address_of(values)
        self._variants[values.dtype, 0] = self.matrix

    def variant(self, dtype: DType | None, transposed: int) -> _core.Matrix:
        """The matrix with its own values, as `dtype` unless that is None."""
        found = self._variants.get((dtype, transposed))
        if found is None:
            if transposed:
                found = self.variant(dtype, 0).transpose()
            else:
                assert dtype is not None
                found = self.matrix.with_type(dtype)
            self._variants[dtype, transposed] = found
        return found

    @cached_property
    def entry_slots(self) -> Array:
        """Where the entries lie among the padding."""
        return np.flatnonzero(padded_coords(self.matrix)[0] >= 0)


# A store lives as long as any view of its arrays, so an address cannot be mistaken for another's.
_stores: weakref.WeakValueDictionary[int, Store] = weakref.WeakValueDictionary()


def unpack(matrix: _core.Matrix, dtype: DType | None = None, *, keep: bool = True) -> Sparse:
    """Views of a new matrix's arrays. `dtype` tells which bfloat16 the values are, if they are one.

    With `keep`, the matrix keeps its plans and its arrays must never be written or given away.
    """
    layout = Layout(*matrix.describe())
    store = Store(matrix.transpose() if layout.transposed else matrix)
    outer, inner, masks, values = matrix.views(store)
    if dtype is not None and values.dtype == BFLOAT16_BITS:
        values = values.view(dtype)
    if keep and outer.size:
        store.note_own(values)
        _stores[_core.address_of(outer)] = store
    pattern = Pattern(outer, inner, masks, layout._replace(transposed=0))
    return Sparse(pattern.transpose() if layout.transposed else pattern, values, True)


def pack(pattern: Pattern, values: Array | None, *, borrow: bool) -> _core.Matrix:
    """The matrix as it is stored, before any transposing, with a value or False in each slot."""
    rows, cols, _, slots, format, block_rows, block_cols, transposed = pattern.layout
    if transposed:
        rows, cols = cols, rows
    if values is None:
        values = np.zeros(slots, bool)
    outer, inner, masks, _ = pattern
    return _core.Matrix.from_arrays(
        format, rows, cols, outer, inner, masks, values, block_rows, block_cols, borrow
    )


def copy(pattern: Pattern, values: Array | None) -> Sparse:
    """A checked copy that keeps its plans. `values` has one for each slot."""
    result = unpack(pack(pattern, values, borrow=False), None if values is None else values.dtype)
    return result.transpose() if pattern.layout.transposed else result


def store_of(pattern: Pattern) -> Store:
    kept = _stores.get(_core.address_of(pattern.outer)) if pattern.outer.size else None
    return kept or Store(pack(pattern, None, borrow=True))


def pattern_matrix(pattern: Pattern) -> _core.Matrix:
    """The library's matrix, for operators that ignore its values."""
    return store_of(pattern).variant(None, pattern.layout.transposed)


def valued_matrix(a: Sparse, dtype: DType) -> _core.Matrix:
    """The library's matrix, with the values as `dtype`."""
    pattern, values, own = a
    store = store_of(pattern)
    if own and store.values_address == _core.address_of(values):
        return store.variant(dtype, pattern.layout.transposed)
    if values.ndim != 1:
        raise ValueError(f"this takes one value for each entry, but A has {values.shape[1]} heads")
    matrix = store.variant(None, pattern.layout.transposed)
    if values.dtype != dtype and BFLOAT16_BITS in (values.dtype, dtype):  # Beyond NumPy.
        return matrix.borrow_values(slot_values(a)).with_type(dtype)
    return matrix.borrow_values(narrow(slot_values(a), dtype))


def pad(pattern: Pattern, values: Array) -> Array:
    """From a value for each entry to one for each slot."""
    if pattern.layout.slots == pattern.layout.nnz:
        return values
    padded = np.zeros((pattern.layout.slots, *values.shape[1:]), values.dtype)
    padded[store_of(pattern).entry_slots] = values
    return padded


def unpad(pattern: Pattern, values: Array) -> Array:
    """From a value for each slot to one for each entry."""
    if pattern.layout.slots == pattern.layout.nnz:
        return values
    entries: Array = values[store_of(pattern).entry_slots]
    return entries


def slot_values(a: Sparse) -> Array:
    values: Array = a.values
    return values if a.own else pad(a.pattern, values)


def entry_values(a: Sparse) -> Array:
    values: Array = a.values
    return unpad(a.pattern, values) if a.own else values


def padded_coords(matrix: _core.Matrix) -> tuple[Array, Array]:
    slots = Layout(*matrix.describe()).slots
    rows, cols = empty((slots,), INT64), empty((slots,), INT64)
    matrix.coords(rows, cols)
    return rows, cols


def coords(pattern: Pattern) -> tuple[Array, Array]:
    rows, cols = padded_coords(pattern_matrix(pattern))
    return unpad(pattern, rows), unpad(pattern, cols)


def format_name(layout: Layout) -> str:
    name = FORMAT_NAMES[layout.format]
    return {"csr": "csc", "csc": "csr"}.get(name, name) if layout.transposed else name


def sort_keys(pairs: Array, layout: Layout) -> Array:
    """A number for each row and column in `pairs`, which rises with the row and then the column."""
    if layout.rows * layout.cols >= 2**63:
        return np.unique(pairs, axis=1, return_inverse=True)[1].reshape(-1)
    keys: Array = pairs[0] * layout.cols + pairs[1]
    return keys


def locate(entries: Pattern, within: Pattern) -> Array:
    """For each entry, its position in a pattern without duplicates; or -1 if it is not there."""
    keys = sort_keys(np.concatenate([coords(entries), coords(within)], axis=1), entries.layout)
    wanted, places = np.split(keys, [entries.layout.nnz])
    if not len(places):
        return np.full(len(wanted), -1)
    order = np.argsort(places, kind="stable")
    found = order[np.searchsorted(places, wanted, sorter=order).clip(max=len(order) - 1)]
    return np.where(places[found] == wanted, found, -1)


def from_arrays(format: str, shape: Any, outer: Any, inner: Any, values: Any) -> Sparse:
    """CSR, CSC or COO over the caller's arrays, which are checked when they are used."""
    if len(shape) != 2:
        raise ValueError(f"a matrix has two dimensions, but the shape is {tuple(shape)}")
    rows, cols = map(operator.index, shape)
    if not (0 <= rows <= _MOST_ROWS and 0 <= cols <= _MOST_ROWS):
        raise ValueError(f"the shape is {rows} x {cols}; each must be from 0 to 2^48")
    layout = Layout(rows, cols, len(inner), len(inner), FORMATS[format])
    return with_values(Pattern(outer, inner, NO_MASKS, layout), values)


def with_values(pattern: Pattern, values: Any) -> Sparse:
    nnz = pattern.layout.nnz
    if values.ndim not in (1, 2) or values.shape[0] != nnz:
        shape = tuple(values.shape)
        raise ValueError(f"values must have shape ({nnz},) or ({nnz}, heads), not {shape}")
    return Sparse(pattern, values)


def in_blocks(grid: Sparse, block_rows: int, block_cols: int, values: Any) -> Sparse:
    """BSR, from the CSR of its blocks and the blocks' values laid end to end."""
    rows, cols, count = grid.pattern.layout[:3]
    nnz = count * block_rows * block_cols
    shape = rows * block_rows, cols * block_cols
    layout = Layout(*shape, nnz, nnz, FORMATS["bsr"], block_rows, block_cols)
    return Sparse(grid.pattern._replace(layout=layout), values)
