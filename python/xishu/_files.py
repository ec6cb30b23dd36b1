"""Matrix files."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from xishu import _core, _kinds, _operands, _sparse
from xishu._arrays import as_array, choose
from xishu._matrix import Matrix

# The enumerators of xishu/files.h.
_LAYOUTS = {"auto": 0, "coordinate": 1, "array": 2}
_FIELDS = {"auto": 0, "real": 1, "integer": 2, "complex": 3, "pattern": 4}
_SYMMETRIES = {"general": 0, "symmetric": 1, "skew-symmetric": 2, "hermitian": 3}

Path = str | bytes | os.PathLike[Any]
Progress = Callable[[float], object]


def read(path: Path, dtype: Any = None, *, progress: Progress | None = None) -> Matrix:
    """Reads Matrix Market or DLMC .smtx, plain or gzipped. Symmetry is expanded.

    The values are float64, int64 or complex128, as the file says, unless `dtype` is given.
    `progress` is called now and then with the part done; if it raises, reading stops.

    >>> xishu.write(folder / "m.mtx.gz", xishu.Matrix([[1.0, 2.0], [0.0, 3.0]]))
    >>> xishu.read(folder / "m.mtx.gz", np.float32).values
    array([1., 2., 3.], dtype=float32)
    """
    name = _encode(path)
    os.stat(path)  # For FileNotFoundError and its like, where the library has only text.
    model = _kinds.cast(np.empty(0), dtype)
    stored = None if dtype is None else _kinds.bits_of(model).dtype
    entries = _sparse.unpack(_core.read_matrix(name, stored, progress), stored)
    return Matrix._wrap(_kinds.sparse_of_kind(entries, model))


def write(
    path: Path,
    A: Any,
    *,
    layout: str = "auto",
    field: str = "auto",
    symmetry: str = "general",
    progress: Progress | None = None,
) -> None:
    """Writes a sparse or dense matrix as Matrix Market, gzipped if `path` ends in .gz.

    `layout`, `field` and `symmetry` are the words of the banner. One that does not fit the values
    is an error, except that "pattern" drops them. `path` is replaced only by a whole file.
    """
    banner = [
        choose(_LAYOUTS, layout, "layout"),
        choose(_FIELDS, field, "field"),
        choose(_SYMMETRIES, symmetry, "symmetry"),
    ]
    name = _encode(path)
    os.stat(os.fsdecode(os.path.dirname(name)) or os.curdir)  # As in `read`.
    if _operands.is_sparse(A):
        a = _kinds.numpy_bits(_operands.as_sparse(A, "A"))
        _core.write_matrix(name, _sparse.valued_matrix(a, a.values.dtype), banner, progress)
    else:
        dense = as_array(A, "A")
        matrix = dense[:, None] if dense.ndim == 1 else dense
        _core.write_dense(name, matrix, banner, progress)


def _encode(path: Path) -> bytes:
    name: bytes = os.fsencode(path)
    if b"\0" in name:
        raise ValueError(f"the path {path!r} holds a null character")
    return name
