"""The public calls for products: they check operands, and remember partitions."""

import itertools
import math
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize

from xishu import _kinds, _operands, _operators
from xishu._arrays import Array, DType, as_array, choose, library_type
from xishu._core import REDUCTIONS, spmm_shape
from xishu._matrix import Matrix
from xishu._operators import Reduction
from xishu._sparse import Sparse
from xishu.dask import _cluster, _partition
from xishu.dask._product import product
from xishu.dask._routes import Routes, find_routes

# An iteration meets two ways of chunking B: that of its first operand, and that of its results.
_ROUTES_KEPT = 2
# Narrower products would spend their time reading A.
_NARROWEST_CHUNK = 16


class PartitionedMatrix:
    """A sparse matrix in row blocks, which stay on the workers while it or a product of it lives.

    `partition` makes one. It has the matrix's `shape`, `nnz` and `dtype`, and `P @ B`.
    """

    __module__ = "xishu.dask"
    __array_ufunc__ = None

    def __init__(self, parts: _partition.Partition) -> None:
        self._parts = parts
        self._routes: dict[Hashable, Routes] = {}

    @property
    def shape(self) -> tuple[int, int]:
        return self._parts.layout.rows, self._parts.layout.cols

    @property
    def nnz(self) -> int:
        return self._parts.layout.nnz

    @property
    def dtype(self) -> DType:
        return self._parts.dtype

    @property
    def row_chunks(self) -> tuple[int, ...]:
        """The rows in each block, and so in each chunk of a product."""
        return tuple(np.diff(self._parts.cuts).tolist())

    def bytes_delivered(self, B: Any) -> int:
        """The bytes of B that a product's tasks are given. Those already in place do not move."""
        b, axis = self._chunked(_as_dense(B))
        steps = itertools.chain.from_iterable(self._routes_for(b, axis).steps)
        rows = sum(delivery.sent for step in steps for delivery in step.deliveries)
        return rows * int(b.nbytes) // max(1, self.shape[1])

    def __matmul__(self, other: Any) -> da.Array:
        return spmm(self, other)

    def __repr__(self) -> str:
        (rows, cols), blocks = self.shape, len(self.row_chunks)
        sizes = f"{rows} x {cols}, {self.dtype}, nnz={self.nnz:,}, blocks={blocks}"
        return f"<xishu.dask.PartitionedMatrix {sizes}>"

    def _times(self, dense: Array | da.Array, reduce: Reduction) -> da.Array:
        b, axis = self._chunked(dense)
        # One machine's product of nothing gives the result's type, or its error.
        nothing = Matrix.from_coo([], [], np.empty(0, self.dtype), (0, 0))
        dtype = _operators.spmm(nothing, np.empty((0, 1), b.dtype), reduce).dtype
        return product(self._routes_for(b, axis), self.row_chunks, b, axis, reduce, dtype)

    def _chunked(self, b: Any) -> tuple[da.Array, int]:
        """B in chunks that suit the blocks, and the axis of its rows."""
        parts, heights = self._parts, self.row_chunks
        spmm_shape(*parts.layout[:2], parts.heads, b.shape)
        axis = 0 if parts.heads or b.ndim == 1 else b.ndim - 2
        if not isinstance(b, da.Array):
            rows, cols = self.shape
            cuts = heights if rows == cols else max(1, math.ceil(cols / len(heights)))
            chunks = tuple(cuts if i == axis else -1 for i in range(b.ndim))
            b = da.from_array(b, chunks, name=False)
        if parts.heads:
            b = b.rechunk({1: -1})
        if b.ndim > 1 and b.size:
            column_bytes = max(1, *heights) * _row_bytes(b, axis) // b.chunksize[-1]
            widest = max(_NARROWEST_CHUNK, _cluster.piece_bytes() // column_bytes)
            if b.chunksize[-1] >= 2 * widest:
                b = b.rechunk({b.ndim - 1: widest - widest % _NARROWEST_CHUNK})
        return b, axis

    def _routes_for(self, b: da.Array, axis: int) -> Routes:
        key = b.chunks[axis], _cluster.piece_bytes() // max(1, _row_bytes(b, axis))
        routes = self._routes.pop(key, None) or find_routes(self._parts, *key)
        self._routes = dict([*self._routes.items(), (key, routes)][-_ROUTES_KEPT:])
        return routes


def partition(A: Any, blocks: int | None = None, *, dtype: Any = None) -> PartitionedMatrix:
    """A snapshot of A, cut into row blocks of equal work and sent to the workers.

    A is a sparse matrix, or a list of files that hold its rows in order: those of `xishu.read` or
    `scipy.sparse.save_npz`. By default each of the cluster's threads gets as many blocks as keep
    them small. A row is never cut, so there may be fewer than `blocks`.

    >>> A = xishu.Matrix([[1, 1, 1, 1, 1], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]])
    >>> xishu.dask.partition(A, blocks=2).row_chunks
    (1, 3)
    """
    stored = None if dtype is None else library_type(np.dtype(dtype), "dtype")
    if paths := _partition.as_paths(A):
        parts = _partition.of_files(paths, _partition.stamp_files(paths), blocks, stored)
    else:
        parts = _partition.of_matrix(_as_sparse(A), blocks, stored)
    return PartitionedMatrix(parts)


def spmm(A: Any, B: Any, reduce: Reduction = "sum") -> da.Array:
    """`xishu.spmm` as a lazy `dask.array`, with a chunk for each row block of A.

    A is a `PartitionedMatrix`, or whatever `partition` takes, and B may be a `dask.array`. The
    partition of a matrix is reused while that lives and is unchanged, as is that of the last files.
    """
    choose(REDUCTIONS, reduce, "reduce")
    if isinstance(A, PartitionedMatrix):
        return A._times(_as_dense(B), reduce)
    if paths := _partition.as_paths(A):
        b, stamps = _as_dense(B), _partition.stamp_files(paths)
        known = _remembered(
            "files", (paths, stamps), lambda: _partition.of_files(paths, stamps, None, None)
        )
        return known._times(b, reduce)

    a, b = _as_sparse(A), _as_dense(B)
    spmm_shape(*a.pattern.layout[:2], a.values.shape[1:], b.shape)  # Before anything is sent.
    is_matrix = isinstance(A, Matrix)
    owner = a.pattern.storage if is_matrix else A  # A.T comes and goes, but shares this.
    slot = id(owner), a.pattern.layout.transposed
    if slot not in _partitions:
        weakref.finalize(owner, _partitions.pop, slot, None)
    contents = (
        None if is_matrix and a.own else tokenize(a.pattern.indices(), a.pattern.layout, a.values)
    )
    return _remembered(slot, contents, lambda: _partition.of_matrix(a, None, None))._times(
        b, reduce
    )


_partitions: dict[Hashable, tuple[object, PartitionedMatrix]] = {}


def _remembered(
    slot: Hashable, contents: object, make: Callable[[], _partition.Partition]
) -> PartitionedMatrix:
    client, known = _cluster.current_client(), _partitions.get(slot)
    state = client and (client.id, client.generation), contents  # A restart starts a generation.
    if known is None or known[0] != state:
        known = _partitions[slot] = state, PartitionedMatrix(make())
    return known[1]


def _as_sparse(A: Any) -> Sparse:
    a = _operands.as_sparse(A, "A")
    if _operands.is_vector(A):
        raise ValueError(f"A must have two dimensions, but it has shape {tuple(A.shape)}")
    _refuse_gradient(a.values, "A")
    return _kinds.numpy_sparse(a)


def _as_dense(B: Any) -> Array | da.Array:
    if not isinstance(B, da.Array):
        _refuse_gradient(B, "B")
        return as_array(B, "B")
    as_array(da.utils.meta_from_array(B), "B")
    if math.isnan(B.size):
        raise ValueError("the sizes of B's chunks are unknown; call B.compute_chunk_sizes()")
    return B


def _refuse_gradient(x: Any, name: str) -> None:
    if _kinds.needs_gradient(x):
        raise TypeError(f"{name} requires a gradient, which a dask.array cannot carry; detach it")


def _row_bytes(b: da.Array, axis: int) -> int:
    """Of one row of B's largest chunk."""
    sizes = (size for i, size in enumerate(b.chunksize) if i != axis)
    return int(math.prod(sizes) * b.dtype.itemsize)
