"""SciPy's .npz files, through SciPy."""

import io
import os
import zipfile
from typing import IO, Any

from xishu._matrix import Matrix


def is_npz(file: IO[Any]) -> bool:
    """Whether it is a zip with the member that `save_npz` always writes. It stays where it was."""
    if hasattr(file, "encoding") or not (hasattr(file, "seekable") and file.seekable()):
        return False
    start = file.tell()
    try:
        if file.read(4) != b"PK\3\4":
            return False
        with zipfile.ZipFile(file) as archive:
            return "format.npy" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False  # The reader of archives says what is wrong.
    finally:
        file.seek(start)


def read(name: str, file: IO[bytes]) -> Matrix:
    import scipy.sparse

    try:
        return Matrix(scipy.sparse.load_npz(file))  # SciPy does not check the indices.
    except MemoryError:
        raise
    except Exception as error:  # NumPy, SciPy, zipfile and zlib each have their own.
        raise ValueError(f"{name}: this .npz is damaged: {error}") from error


def encode(matrix: Any) -> bytes:
    import scipy.sparse

    whole = io.BytesIO()
    scipy.sparse.save_npz(whole, matrix.tocoo() if matrix.format == "dok" else matrix)
    return whole.getvalue()


def overwrite(path: bytes, contents: bytes) -> None:
    """In place, which keeps the owner and links, and only once the disk is known to have room."""
    existed = os.path.exists(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            if os.path.isfile(path):
                os.posix_fallocate(file.fileno(), 0, len(contents))
        except OSError:
            os.truncate(path, size) if existed else os.unlink(path)
            raise
        file.write(contents)
        if size > len(contents):
            file.truncate()
