"""A sparse operand: the library's matrix by its handle, and the same as plain arrays and numbers.

The handle keeps the plans. The arrays are what PyTorch can trace and save. Arrays that no matrix
owns have no handle: they are checked on each call, and used in place without plans.
"""

import operator
import os
import weakref
from typing import Any, NamedTuple

import numpy as np

from xishu import _core
from xishu._arrays import BFLOAT16_BITS, INT64, Array, DType
from xishu._core import FORMATS, coords

FORMAT_NAMES = {code: name for name, code in FORMATS.items()}
NO_MASKS = np.empty(0, INT64)
_MOST_ROWS = 2**48


class Layout(NamedTuple):
    """What the arrays of a pattern mean. The extension knows the fields by their order."""

    rows: int  # These two count after any transposing.
    cols: int
    nnz: int
    slots: int  # The length of the stored values: nnz, and the format's padding.
    format: int
    block_rows: int = 0
    block_cols: int = 0
    transposed: int = 0


class Storage:
    """The arrays of xishu/formats.h, and the matrix that owns them, if one does."""

    def __init__(
        self, outer: Any, inner: Any, masks: Any = NO_MASKS, values: Any = None, handle: Any = None
    ) -> None:
        self.arrays = outer, inner, masks, values
        self.traced: tuple[Any, ...] = *self.arrays, handle  # As PyTorch's operators take them.
        self.matrix: _core.Matrix | None = None


class Pattern(NamedTuple):
    storage: Storage
    layout: Layout

    def transpose(self) -> "Pattern":
        rows, cols, nnz, slots, format, block_rows, block_cols, transposed = self.layout
        layout = Layout(cols, rows, nnz, slots, format, block_rows, block_cols, 1 - transposed)
        return Pattern(self.storage, layout)

    def indices(self) -> list[Array]:
        """The outer indices, the inner ones and the masks, as NumPy's arrays."""
        return [_core.view(x) for x in self.storage.arrays[:3]]


class Sparse(NamedTuple):
    """A pattern with values: [nnz] or [nnz, heads], or if they are its storage's `own`, [slots].

    Own values never change, so plans may repack them. Operators take None in their place.
    """

    pattern: Pattern
    values: Any
    own: bool = False

    def transpose(self) -> "Sparse":
        return Sparse(self.pattern.transpose(), self.values, self.own)

    def matrix(self, dtype: DType | None = None) -> _core.Matrix:
        return _core.matrix_of(self.pattern, None if self.own else self.values, dtype)


# An operator takes only tensors and numbers, so there the handle is a number. It is random because
# a saved graph carries it into other processes, where it must find nothing.
_by_handle: weakref.WeakValueDictionary[int, _core.Matrix] = weakref.WeakValueDictionary()


def new_handle(matrix: _core.Matrix) -> Array:
    handle = int.from_bytes(os.urandom(8), "little", signed=True)
    _by_handle[handle] = matrix
    return np.array([handle])


def find_matrix(storage: Storage) -> None:
    """Gives a storage that came through an operator its matrix back, if that is still alive."""
    if storage.matrix is None and storage.traced[-1] is not None:
        storage.matrix = _by_handle.get(storage.traced[-1].item())


def unpack(matrix: _core.Matrix, dtype: DType | None = None) -> Sparse:
    """Views of a new matrix's arrays. `dtype` tells which bfloat16 the values are, if any."""
    layout = Layout(*matrix.describe())
    if layout.transposed:
        return unpack(matrix.transpose(), dtype).transpose()
    outer, inner, masks, values = matrix.views()
    if dtype is not None and values.dtype == BFLOAT16_BITS:
        values = values.view(dtype)
    storage = Storage(outer, inner, masks, values)
    storage.matrix = matrix
    return Sparse(Pattern(storage, layout), values, True)


def copy(pattern: Pattern, values: Array | None) -> Sparse:
    """A checked copy that keeps its plans. Without values, its own are all False."""
    result = unpack(_core.copy(pattern, values), None if values is None else values.dtype)
    return result.transpose() if pattern.layout.transposed else result


def entry_values(a: Sparse) -> Array:
    """A value for each entry, and none for padding."""
    return _core.unpad(a.pattern, a.values) if a.own else _core.view(a.values)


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


def from_arrays(
    format: str, shape: Any, outer: Any, inner: Any, values: Any, block: tuple[int, int] = (0, 0)
) -> Sparse:
    """CSR, CSC, COO or BSR over the caller's arrays, which are checked when they are used."""
    if len(shape) != 2:
        raise ValueError(f"a matrix has two dimensions, but the shape is {tuple(shape)}")
    rows, cols = map(operator.index, shape)
    if not (0 <= rows <= _MOST_ROWS and 0 <= cols <= _MOST_ROWS):
        raise ValueError(f"the shape is {rows} x {cols}; each must be from 0 to 2^48")
    nnz = len(inner) * (block[0] * block[1] or 1)
    layout = Layout(rows, cols, nnz, nnz, FORMATS[format], *block)
    return with_values(Pattern(Storage(outer, inner), layout), values)


def with_values(pattern: Pattern, values: Any) -> Sparse:
    nnz = pattern.layout.nnz
    if values.ndim not in (1, 2) or values.shape[0] != nnz:
        shape = tuple(values.shape)
        raise ValueError(f"values must have shape ({nnz},) or ({nnz}, heads), not {shape}")
    return Sparse(pattern, values)


def check_product(a: Layout, b: Layout, mask: Layout | None) -> None:
    if a.cols != b.rows:
        raise ValueError(
            f"shapes do not match: A is {a.rows} x {a.cols} and B is {b.rows} x {b.cols}"
        )
    if mask is not None and (mask.rows != a.rows or mask.cols != b.cols):
        raise ValueError(f"mask is {mask.rows} x {mask.cols}, not {a.rows} x {b.cols}")
