"""Matrix files."""

import contextlib
import errno
import functools
import io
import os
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from xishu import _archives, _core, _kinds, _npz, _operands
from xishu._arrays import as_array, choose
from xishu._matrix import Matrix

Path = str | bytes | os.PathLike[Any]
Progress = Callable[[float], object]


def read(path: Path | IO[Any], dtype: Any = None, *, progress: Progress | None = None) -> Matrix:
    """Reads Matrix Market, DLMC .smtx or SciPy's .npz, from a path or an open file.

    Symmetry is expanded. Text may be compressed with gzip, bzip2 or xz, or be in a tar or zip
    archive of one matrix. The values have the type that the file names, unless `dtype` is given.
    `progress` is called now and then with the part done; if it raises, reading stops.

    >>> xishu.write("m.mtx.gz", xishu.Matrix([[1.0, 2.0], [0.0, 3.0]]))
    >>> xishu.read("m.mtx.gz", np.float32).values
    array([1., 2., 3.], dtype=float32)
    """
    model = _kinds.cast(np.empty(0), dtype)
    stored = None if dtype is None else _core.view(model).dtype
    with contextlib.ExitStack() as stack:
        file: Any = path
        size = 0
        if isinstance(path, os.PathLike) or not hasattr(path, "read"):
            file = stack.enter_context(open(os.fspath(file), "rb"))
            size = os.fstat(file.fileno()).st_size

        def report(_: float) -> None:
            if progress:
                progress(min(file.tell() / size, 1.0) if size and file.seekable() else 0.0)

        def parse(name: str, text: IO[bytes]) -> _core.Matrix:
            return _core.read_matrix(os.fsencode(name), text.read, stored, report)

        if _npz.is_npz(file):
            matrix = _npz.read(_name_of(file), file)
            matrix = matrix if dtype is None else Matrix(matrix, dtype=dtype)
        else:
            parsed = _archives.read_matrix(_name_of(file), file, parse)
            matrix = Matrix._wrap(_kinds.unpack(parsed, model))
    if progress:
        progress(1.0)
    return matrix


def write(
    path: Path | IO[Any],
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
    An open file, text or binary, gets plain text at its current position.
    A name that ends in .npz gets SciPy's format instead, which has no banner.
    """
    banner = [
        choose(_core.LAYOUTS, layout, "layout"),
        choose(_core.FIELDS, field, "field"),
        choose(_core.SYMMETRIES, symmetry, "symmetry"),
    ]
    if isinstance(path, os.PathLike) or not hasattr(path, "write"):
        name, send = _encode(path), None
    else:
        name, send = os.fsencode(_name_of(path)), functools.partial(_send, path)
    if name.lower().endswith(b".npz"):
        if (layout, field, symmetry) != ("auto", "auto", "general"):
            raise ValueError("layout, field and symmetry are for Matrix Market, not for .npz")
        if send and hasattr(path, "encoding"):
            raise ValueError("an .npz is binary, but the file is open for text; use mode 'wb'")
        contents = _npz.encode(Matrix(A).to_scipy())
        send(contents) if send else _npz.overwrite(name, contents)
        if progress:
            progress(1.0)
    elif _operands.is_sparse(A):
        _core.write_matrix(name, send, _operands.as_sparse(A, "A").matrix(), banner, progress)
    else:
        dense = as_array(A, "A")
        matrix = dense[:, None] if dense.ndim == 1 else dense
        _core.write_dense(name, send, matrix, banner, progress)


def _send(file: Any, text: bytes) -> None:
    if hasattr(file, "encoding"):
        file.write(text.decode())
    elif isinstance(file, io.RawIOBase):
        while text:  # An unbuffered file may take only a part.
            count = file.write(text)
            if count is None:
                raise BlockingIOError(errno.EAGAIN, "the file is non-blocking, and full")
            text = text[count:]
    else:
        file.write(text)


def _name_of(file: object) -> str:
    name = getattr(file, "name", None)
    return os.fsdecode(name) if name and isinstance(name, str | bytes | os.PathLike) else "<file>"


def _encode(path: Any) -> bytes:
    name: bytes = os.fsencode(path)
    if b"\0" in name:
        raise ValueError(f"the path {path!r} holds a null character")
    return name
