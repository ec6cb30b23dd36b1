"""xishu.Matrix."""

import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from xishu import _conversions, _core, _kinds, _operands, _pickles, _scipy, _sparse, _torch
from xishu._arrays import Array, DType, as_element, as_indices, choose, is_tensor
from xishu._operands import Operand, direct
from xishu._operators import general_spmm, linear
from xishu._semiring_operators import spgemm
from xishu._sparse import FORMAT_NAMES, Layout, Sparse, Storage
from xishu._untraced import untraced

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from torch import Tensor


@dataclass(frozen=True)
class FormatEstimate:
    """What a matrix would be like in one format. Nothing is timed.

    It would take `nbytes` in `format`, with `block_shape`. `speed` is that of SpMV straight from
    those arrays, where CSR's is 1. `refused` says whether `Matrix.to` would by default find it too
    large, and `advised` whether it is what "auto" gives.
    """

    __module__ = "xishu"

    format: str
    block_shape: tuple[int, int] | None
    nbytes: int
    speed: float
    refused: bool
    advised: bool


class Matrix(Operand):
    """A sparse matrix that keeps its plans: a snapshot of a SciPy, PyTorch or dense one.

    Entries stay in the order given, duplicates add up, and a stored zero is an entry. `values`,
    `dtype` and `to_dense()` are PyTorch's if the values came from a tensor, and otherwise NumPy's.
    It has `A @ B`, `B @ A` and `A[i, j]`, and as DOK also `A[i, j] = x` and `del A[i, j]`.

    >>> A = xishu.Matrix([[1, 2], [0, 3]], dtype=np.float32)
    >>> A
    <xishu.Matrix 2 x 2, float32, csr, 3 entries (75% full)>
    >>> A @ np.ones(2, np.float32)
    array([3., 3.], dtype=float32)
    """

    __module__ = "xishu"  # Pickles name the class by this.
    __array_ufunc__ = None  # Makes NumPy leave `B @ A` to __rmatmul__.

    _state: Sparse
    _edited: _core.Matrix | None = None  # DOK's latest contents, while they are ahead of _state.
    _converts_to: DType | None = None  # On each use, for lent values such as byte-swapped ones.

    @untraced
    def __init__(self, a: Any, *, dtype: Any = None, format: str | None = None) -> None:
        if _operands.is_sparse(a):
            source = _operands.as_sparse(a, "a")
            if dtype is not None:  # Padding may hold anything, and so is left out.
                source = Sparse(source.pattern, _kinds.cast(_kinds.entry_values(source), dtype))
            self._state = _published(_kinds.snapshot(source))
        else:
            given = _kinds.as_values(a, "a")
            dense = _kinds.cast(given.detach() if is_tensor(given) else given, dtype)
            self._state = _published(_kinds.unpack(_core.Matrix.from_dense(dense), dense))
        if format is not None and format != self.format:
            self._state = self.to(format)._state

    @classmethod
    def from_coo(
        cls, row: ArrayLike, col: ArrayLike, values: ArrayLike, shape: Sequence[int]
    ) -> "Matrix":
        """A copy of the entries (row[p], col[p], values[p]). Values are [nnz] or [nnz, heads].

        >>> xishu.Matrix.from_coo([0, 0, 0], [1, 0, 1], [2, 1, 5], (1, 2)).to_dense()
        array([[1, 7]])
        """
        return cls._from_arrays("coo", shape, {"row": row, "col": col}, values)

    @classmethod
    def from_csr(
        cls, offsets: ArrayLike, col: ArrayLike, values: ArrayLike, shape: Sequence[int]
    ) -> "Matrix":
        """A copy of CSR arrays: row i has the entries from offsets[i] to offsets[i + 1]."""
        return cls._from_arrays("csr", shape, {"offsets": offsets, "col": col}, values)

    @classmethod
    def from_csc(
        cls, offsets: ArrayLike, row: ArrayLike, values: ArrayLike, shape: Sequence[int]
    ) -> "Matrix":
        """A copy of CSC arrays: column j has the entries from offsets[j] to offsets[j + 1]."""
        return cls._from_arrays("csc", shape, {"offsets": offsets, "row": row}, values)

    @classmethod
    def empty(cls, shape: Sequence[int], dtype: Any = np.float64) -> "Matrix":
        """A DOK matrix without entries, to fill one element at a time.

        >>> A = xishu.Matrix.empty((2, 2))
        >>> A[0, 1] = 5
        >>> A.to_dense()
        array([[0., 5.],
               [0., 0.]])
        """
        return cls.from_coo([], [], _kinds.cast(np.empty(0), dtype), shape).to("dok")

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, cols), even with heads."""
        layout = self._state.pattern.layout
        return layout.rows, layout.cols

    @property
    def ndim(self) -> int:
        """Always 2."""
        return 2

    @property
    def nnz(self) -> int:
        """The number of entries."""
        if self._edited is not None:
            return Layout(*self._edited.describe()).nnz
        return self._state.pattern.layout.nnz

    @property
    def dtype(self) -> Any:
        """The type of the values."""
        return self._state.values.dtype if self._converts_to is None else self._converts_to

    @property
    def format(self) -> str:
        """The name of its format, as `to` takes it."""
        return _sparse.format_name(self._state.pattern.layout)

    @property
    def block_shape(self) -> tuple[int, int] | None:
        """Of BSR and bitmap; otherwise None."""
        layout = self._state.pattern.layout
        shape = layout.block_rows, layout.block_cols
        if self.format not in ("bsr", "bitmap"):
            return None
        return (shape[1], shape[0]) if layout.transposed else shape

    @property
    @untraced
    def coords(self) -> tuple[Array, Array]:
        """Each entry's row and column, as new NumPy arrays of int64."""
        return _core.coords(self._sparse.pattern)

    @property
    def values(self) -> Any:
        """Each entry's value, in the order of `coords`. To change them, use `with_values`."""
        a = self._sparse
        if not a.own:
            return a.values
        if is_tensor(a.values) and a.pattern.layout.slots == a.pattern.layout.nnz:
            return a.values.clone()  # A tensor cannot be read-only.
        view = _sparse.entry_values(a).view()
        view.flags.writeable = False
        return _kinds.of_kind(view, a.values)

    @property
    def T(self) -> "Matrix":
        """The transpose, which shares the arrays and the plans, and has the same entry order."""
        if self._converts_to is not None:
            return self._wrap(self._state.transpose()).with_values(self._state.values)
        return self._wrap(self._sparse.transpose())

    @property
    @untraced
    def nbytes(self) -> int:
        """The bytes of its arrays and its plans. Matrices over one pattern share the plans."""
        a = self._sparse
        return self._stored().nbytes() + (0 if a.own else int(a.values.nbytes))

    @untraced
    def prepare(self, width: int, *, order: str = "C") -> "Matrix":
        """Plans now for `A @ B`, where B has `width` columns, and returns the matrix itself.

        Otherwise a plan is made once products have earned it. `order` is "F" if B and the result
        are stored by columns, as they are for `linear`. No plan changes a result.

        >>> A = xishu.Matrix(np.eye(100))
        >>> A.nbytes < A.prepare(32).nbytes
        True
        """
        by_column = choose({"C": 0, "F": 1}, order, "order")
        self._sparse.matrix().prepare(_size(operator.index(width), "width"), bool(by_column))
        return self

    @untraced
    def drop_plans(self) -> int:
        """Frees the plans, which later products earn again. Returns their bytes."""
        return self._stored().drop_plans()

    def with_values(self, values: ArrayLike) -> "Matrix":
        """The same pattern and plans over other values, [nnz] or [nnz, heads], for training.

        The values are not copied: products see later changes, and send gradients to them.

        >>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
        >>> A.with_values([10.0, 20.0, 30.0]) @ np.ones(2)
        array([30., 30.])
        """
        given = _kinds.as_values(values, "values")
        matrix = self._wrap(_sparse.with_values(self._sparse.pattern, given))
        if isinstance(values, np.ndarray) and given.dtype != values.dtype:
            matrix._state = matrix._state._replace(values=values)
            matrix._converts_to = given.dtype
        return matrix

    def astype(self, dtype: Any) -> "Matrix":
        """A copy with values of a NumPy or PyTorch dtype. One beyond its range is refused.

        The values are of the dtype's kind, but those that need a gradient stay a tensor.
        """
        return Matrix(self, dtype=dtype)

    @untraced
    def conj(self) -> "Matrix":
        """A copy with the complex conjugates."""
        a = self._sparse
        if "complex" in str(self.dtype):
            a = a._replace(values=a.values.conj())
        elif a.own:  # Arrays that never change can be shared.
            return self._wrap(a)
        return self._wrap(_kinds.snapshot(a))

    @untraced
    def to(
        self,
        format: str,
        *,
        block_shape: int | tuple[int, int] | None = None,
        max_bytes: int | None = None,
    ) -> "Matrix":
        """A copy in another format, with duplicates summed.

        The formats are csr, csc, coo, bsr, ell, dia, dok and bitmap; "auto" follows `analyse`,
        and never adds an entry, as bsr does to fill its blocks. Entries are listed by row and
        then column in csr, coo, dok and bitmap, and otherwise as stored. "auto" may give either,
        so take the order for `values` and `with_values` from the result's `coords`.
        `block_shape` is for bsr and bitmap, or the height of ell's slices; the others ignore it.
        A result larger than `max_bytes` is refused beforehand: by default 256 MiB or ten times the
        source, if more.

        >>> xishu.Matrix(np.eye(4)).to("bsr", block_shape=2)
        <xishu.Matrix 4 x 4, float64, bsr, 8 entries (50% full)>
        """
        code = choose(_core.FORMATS, format, "format")
        sides = block_shape if isinstance(block_shape, Sequence) else (block_shape,) * 2
        if len(sides) != 2:
            raise ValueError(f"block_shape must be a number or a pair, not {block_shape}")
        rows, cols = sides
        sizes = (
            _size(rows, "block_shape"),
            _size(cols, "block_shape"),
            _size(max_bytes, "max_bytes"),
        )
        result = self._wrap(_conversions.merged(self._sparse, lambda a: a.convert(code, *sizes)))
        if format == "auto" and result.nnz < self.nnz and "bool" in str(self.dtype):
            # A product with numbers counts each True, which their sum as a bool could not show.
            return Matrix.from_coo(*self.coords, self.values, self.shape).sort()
        return result

    @untraced
    def sum_duplicates(self) -> "Matrix":
        """A sorted copy in the same format, with one entry in each place."""
        return self._wrap(_conversions.merged(self._sparse, _core.Matrix.sum_duplicates))

    @untraced
    def sort(self) -> "Matrix":
        """A copy ordered by row and then column (CSC: the other way), duplicates included."""
        return self._wrap(_conversions.rearranged(self._sparse, _core.Matrix.sort))

    @untraced
    def drop_zeros(self) -> "Matrix":
        """A copy without the entries that are zero, in every head. BSR drops only whole blocks."""
        drop = _core.Matrix.drop_zeros
        return self._wrap(_conversions.rearranged(self._sparse, drop, drops_zeros=True))

    def analyse(self) -> list[FormatEstimate]:
        """An estimate of size and speed for each format, with one head."""
        estimates, advice = _conversions.heads(self._sparse)[0].matrix().analyse()
        return [
            FormatEstimate(FORMAT_NAMES[f], (r, c) if r and c else None, int(n), s, no, i == advice)
            for i, (f, r, c, n, s, no) in enumerate(estimates)
        ]

    @untraced
    def to_dense(self, out: Any = None) -> Any:
        """Every element: [rows, cols], or [rows, cols, heads]."""
        return _conversions.to_dense(self._sparse, out)

    @untraced
    def to_scipy(self) -> Any:
        """A copy as SciPy's sparse array of this format, or as COO if SciPy has none that fits."""
        return _scipy.to_scipy(self._sparse)

    @untraced
    def to_torch(self) -> "Tensor":
        """A copy as a sparse tensor: CSR or CSC if it is, sorted and distinct; otherwise COO."""
        values = _torch.tensors.as_tensor(self.values, "values").clone()
        return _torch.sparse_tensors.to_torch(self._sparse, values)

    def spy(self, ax: "Axes | None" = None, *, resolution: int = 512) -> "Axes":
        """Plots the pattern with matplotlib, in up to `resolution` shaded cells a side."""
        from xishu._plot import spy

        return spy(*self.coords, self.shape, ax, resolution)

    def __matmul__(self, other: Any) -> Any:
        product = direct(_core.spmm, self, (other,), ("sum",))
        if product is not None:
            return product
        return spgemm(self, other) if _operands.is_sparse(other) else general_spmm(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        if _operands.is_sparse(other):
            return spgemm(other, self)
        return linear(other, self.T)

    # These four are what scipy.sparse.linalg asks of an operator. An array gives an array.
    def matvec(self, x: ArrayLike) -> Any:
        """A @ x, for SciPy's solvers: an array gives an array, even if the values train."""
        return self.matmat(x)

    def matmat(self, x: ArrayLike) -> Any:
        """The same as `matvec`."""
        if _kinds.needs_gradient(self._state.values) and not is_tensor(x):
            return self._wrap(_kinds.numpy_sparse(self._sparse)) @ x
        return self @ x

    def rmatvec(self, x: ArrayLike) -> Any:
        """`matvec` with the conjugate transpose."""
        return self.rmatmat(x)

    def rmatmat(self, x: ArrayLike) -> Any:
        """The same as `rmatvec`."""
        array = _kinds.as_values(x, "x")
        if "complex" in str(self.dtype):
            return self.T.matmat(array.conj()).conj()
        return self.T.matmat(array)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Lets a Matrix be an operand of torch.matmul, torch.mm and functional.linear."""
        if getattr(function, "__name__", "") == "linear":
            return _linear(*args, **(kwargs or {}))
        operands = None if kwargs else _torch.overrides.matmul_operands(function, args)
        if operands is None:
            return NotImplemented
        left, right = operands
        return left.__matmul__(right) if isinstance(left, Matrix) else right.__rmatmul__(left)

    def __getitem__(self, index: tuple[int, int]) -> Any:
        """One element, without a gradient. DOK finds it in constant time."""
        a = self._state if self._edited else self._sparse
        value = np.zeros(1, _core.view(a.values).dtype)
        (self._edited or a.matrix()).get(*self._place(index), value)
        return _kinds.of_kind(value, self._state.values)[0]

    def __setitem__(self, index: tuple[int, int], value: complex) -> None:
        """Stores one element of a DOK matrix. Matrices that were made from it do not change."""
        number = as_element(value, _core.view(self._state.values).dtype, "the value")
        array = np.array(_core.view(_kinds.cast(number, self.dtype)))
        self._edit().set(*self._place(index), array)

    def __delitem__(self, index: tuple[int, int]) -> None:
        self._edit().delete(*self._place(index))

    def __repr__(self) -> str:
        (rows, cols), values = self.shape, self._state.values
        heads = f" of {values.shape[1]} heads" if values.ndim == 2 else ""
        full = f" ({100 * self.nnz / (rows * cols):.3g}% full)" if rows * cols else ""
        entries = f"{self.nnz:,} {'entry' if self.nnz == 1 else 'entries'}{heads}{full}"
        return f"<xishu.Matrix {rows} x {cols}, {self.dtype}, {self.format}, {entries}>"

    def __getstate__(self) -> dict[str, Any]:
        return _pickles.state_of(self._sparse)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._state = _published(_pickles.restore(state))

    @property
    def _sparse(self) -> Sparse:
        if self._converts_to is not None:
            return _kinds.numpy_sparse(self._state)
        if self._edited is not None:
            self._state = _published(_kinds.unpack(self._edited, self._state.values))
            self._edited = None
        if self._state.own and _operands.is_traced():
            own = self._state.pattern.storage.traced[3]
            return Sparse(self._state.pattern, _torch.tensors.own_tensor(own), True)
        return self._state

    @classmethod
    def _wrap(cls, a: Sparse) -> "Matrix":
        matrix = object.__new__(Matrix)
        matrix._state = _published(a)
        return matrix

    @classmethod
    @untraced
    def _from_arrays(
        cls, format: str, shape: Sequence[int], indices: dict[str, ArrayLike], values: ArrayLike
    ) -> "Matrix":
        outer, inner = arrays = [as_indices(x, name) for name, x in indices.items()]
        for name, array in zip(indices, arrays, strict=True):
            if array.ndim != 1:
                raise ValueError(f"{name} must be a vector, but it has shape {array.shape}")
        given = _sparse.from_arrays(format, shape, outer, inner, _kinds.as_values(values, "values"))
        rows, cols, nnz = given.pattern.layout[:3]
        length = {"coo": nnz, "csr": rows + 1, "csc": cols + 1}[format]
        if len(outer) != length and (len(outer) or nnz):
            raise ValueError(f"{next(iter(indices))} has length {len(outer)}, not {length}")
        return cls._wrap(_kinds.snapshot(given))

    def _stored(self) -> _core.Matrix:
        """The library's matrix that has the plans."""
        pattern = self._sparse.pattern
        return pattern.storage.matrix or _core.matrix_of(pattern)

    def _edit(self) -> _core.Matrix:
        if self._edited is None:
            if self.format != "dok":
                raise TypeError(f'a {self.format} matrix cannot change; edit A.to("dok")')
            if not self._state.own:
                raise TypeError('these values belong to their caller; edit A.to("dok")')
            # A twin, which the library copies when it is first written to.
            self._edited = self._state.matrix().transpose().transpose()
        return self._edited

    def _place(self, index: tuple[int, int]) -> tuple[int, int]:
        if not isinstance(index, tuple) or len(index) != 2:
            raise TypeError(f"a Matrix is indexed by a row and a column, not by {index!r}")
        (row, col), (rows, cols) = map(operator.index, index), self.shape
        if not (-rows <= row < rows and -cols <= col < cols):
            raise IndexError(f"({row}, {col}) is outside a matrix of {rows} x {cols}")
        return row % rows, col % cols


def _published(a: Sparse) -> Sparse:
    storage = a.pattern.storage
    if storage.traced[-1] is None and storage.matrix is not None:
        _publish(storage, storage.matrix)
    return a


@untraced
def _publish(storage: Storage, matrix: _core.Matrix) -> None:
    """Readies a Matrix for PyTorch's operators: torch.compile traces tensors better than arrays."""
    storage.traced = *storage.arrays, _sparse.new_handle(matrix)
    if "torch" in sys.modules:
        storage.traced = _torch.tensors.constants(storage.traced)


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """Under the names of PyTorch's arguments."""
    return linear(input, weight, bias)


def _size(given: int | None, name: str) -> int:
    """0 asks the library for its default."""
    if given is not None and not 0 < operator.index(given) < 2**63:
        raise ValueError(f"{name} must be positive, not {given}")
    return given or 0
