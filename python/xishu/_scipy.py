"""SciPy's sparse arrays and matrices. SciPy is imported only to make one."""

from typing import Any

import numpy as np

from xishu import _core, _kinds, _sparse
from xishu._arrays import FLOAT32, INT32, Array, as_array, as_indices, is_half
from xishu._core import FORMATS
from xishu._sparse import Layout, Pattern, Sparse, Storage

_NO_INDICES = np.empty(0, INT32)


def from_scipy(a: Any) -> Sparse:
    """Over a's own arrays, in every format that has them."""
    if len(a.shape) == 1:
        a = a.tocoo().reshape((a.shape[0], 1))
    if len(a.shape) != 2:
        raise ValueError(f"a matrix has two dimensions, but the shape is {a.shape}")
    if a.format == "lil":
        a = a.tocsr()
    if a.format == "dok":
        return _sparse.unpack(from_scipy(a.tocoo()).matrix().convert(FORMATS["dok"], 0, 0, 0))

    values = as_array(a.data, "A")
    if a.format == "coo":
        row, col = as_indices(a.row, "row"), as_indices(a.col, "col")
        return _sparse.from_arrays("coo", a.shape, row, col, values)
    if a.format == "dia":
        rows, cols = a.shape
        layout = Layout(rows, cols, 0, values.size, FORMATS["dia"])
        storage = Storage(as_indices(a.offsets, "offsets"), _NO_INDICES)
        diagonals = _sparse.copy(Pattern(storage, layout), values.reshape(-1))
        if _sparse.entry_values(diagonals).all():
            return diagonals
        return _sparse.unpack(diagonals.matrix().drop_zeros())  # To SciPy they are filler.

    offsets, indices = as_indices(a.indptr, "indptr"), as_indices(a.indices, "indices")
    if len(offsets) and 0 <= offsets[-1] < len(indices):  # SciPy allows spare room at the end.
        indices, values = indices[: offsets[-1]], values[: offsets[-1]]
    if a.format != "bsr":
        return _sparse.from_arrays(a.format, a.shape, offsets, indices, values)
    return _sparse.from_arrays("bsr", a.shape, offsets, indices, values.reshape(-1), a.blocksize)


def arrays_of(a: Any, summed: Any) -> tuple[Any, ...] | None:
    """For the fast path: its format, values, shape, and outer and inner indices, if it has them.

    `summed` is the dense operand of a plain product, and otherwise None.
    """
    format = a.format
    if format in ("csr", "csc", "bsr"):
        return FORMATS[format], a.data, a.shape, a.indptr, a.indices
    if format == "coo" and len(shape := a.shape) == 2:
        return FORMATS[format], a.data, shape, a.row, a.col
    # The zeros of DIA are filler, which only finite numbers leave out of a sum.
    if format == "dia" and _core.is_finite(summed):
        return FORMATS[format], a.data, a.shape, a.offsets, _NO_INDICES
    return None


def to_scipy(a: Sparse, *, copy: bool = True, like: Any = None) -> Any:
    """In the same format where SciPy has it, or else COO. A `*_matrix` only if `like` is one."""
    import scipy.sparse

    kind = "matrix" if isinstance(like, scipy.sparse.spmatrix) else "array"
    (outer, inner, _), layout = a.pattern.indices(), a.pattern.layout
    name, values = _sparse.format_name(layout), _entry_values(a, like is not None)

    def make(format: str, *arrays: Array | tuple[Array, Array]) -> Any:
        return getattr(scipy.sparse, f"{format}_{kind}")(arrays, shape=layout[:2], copy=copy)

    if name in ("csr", "csc") and len(outer):
        return make(name, values, inner, outer)
    if name == "bsr" and not layout.transposed and layout.slots == layout.nnz > 0:
        height, width = layout.block_rows, layout.block_cols
        if layout.rows % height == 0 and layout.cols % width == 0:
            return make(name, values.reshape(-1, height, width), inner, outer)
    if name == "dia" and not layout.transposed and len(outer):
        diagonals = make(name, _core.pad(a.pattern, values).reshape(len(outer), -1), outer)
        if diagonals.nnz == layout.nnz and values.all():  # SciPy cannot tell gaps from zeros.
            return diagonals
    entries = make("coo", values, _core.coords(a.pattern))
    return entries.asformat(name) if name in ("csr", "csc", "dok") else entries


def to_vector(column: Sparse, like: Any) -> Any:
    """A copy with one dimension: CSR or DOK if `like` is such a vector, and otherwise COO."""
    import scipy.sparse

    values, shape = _entry_values(column).copy(), (column.pattern.layout.rows,)
    places = _core.coords(column.pattern)[0]
    if like.format == "csr" and len(like.shape) == 1:  # From COO, SciPy would sum duplicates.
        return scipy.sparse.csr_array((values, places, [0, len(places)]), shape=shape)
    entries = scipy.sparse.coo_array((values, (places,)), shape=shape)
    return entries.todok() if like.format == "dok" and len(like.shape) == 1 else entries


def _entry_values(a: Sparse, is_result: bool = True) -> Array:
    if _kinds.needs_gradient(a.values) and is_result:
        raise TypeError(
            "a SciPy result cannot carry gradients; pass xishu.Matrix of the SciPy operand"
        )
    if a.values.ndim != 1:
        raise ValueError("a SciPy matrix cannot hold a value for each of several heads")
    values = as_array(_kinds.entry_values(a), "A")
    return values.astype(FLOAT32) if is_half(values.dtype) else values  # SciPy has no half types.
