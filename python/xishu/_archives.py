"""Finds the matrix in a file that may be an archive, by the rules of cli/input.c."""

import contextlib
import enum
import errno
import io
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Generator, Iterator
from pathlib import PurePosixPath
from typing import IO, Any, TypeVar

from xishu._streams import CHUNK, Damaged, decompressed, joined, pieces_of

T = TypeVar("T")
_Members = Generator[tuple[str, Iterator[bytes]], None, None]

_MATRIX_NAME = re.compile(r"(.*)\.(?:mtx|smtx|mm)(?:\.(?:gz|bz2|xz|zst))?", re.IGNORECASE)
# A right-hand side, a solution or coordinates: alone, a sign that the matrix has been lost.
_ATTACHMENTS = "_b.mtx", "_x.mtx", "_coord.mtx"
_MAX_PADDING = 64 << 20
_NAMES_SHOWN = 4


class _Role(enum.IntEnum):
    """SuiteSparse ships NAME/NAME.mtx, the principal, with companions such as NAME/NAME_b.mtx."""

    OTHER = 1
    COMPANION = 2
    MATRIX = 3
    PRINCIPAL = 4


def read_matrix(name: str, file: Any, parse: Callable[[str, IO[bytes]], T]) -> T:
    """Calls `parse` with the name and the text of the one matrix in `file`."""
    try:
        at_start = isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable()
        at_start = at_start and file.tell() == 0
        stored = joined(pieces_of(file))
        stream = decompressed(stored)
        if _is_tar(stream.peek()):
            members = _tar_members(stream)
        elif stream.peek().startswith((b"PK\3\4", b"PK\5\6")):
            members = _zip_members(file if at_start and stream is stored else stream)
        else:
            return parse(name, stream)
        with contextlib.closing(members):
            return _choose(name, members, parse)
    except (Damaged, tarfile.TarError) as error:
        cause = error if isinstance(error, Damaged) else f"damaged or cut short: {error}"
        raise ValueError(f"{name}: {cause}") from None


def _role(member: PurePosixPath, archive: str) -> _Role:
    match = _MATRIX_NAME.fullmatch(member.name)
    if not match:
        return _Role.OTHER
    title = member.parent.name or PurePosixPath(archive).name.partition(".")[0]
    if match[1] == title:
        return _Role.PRINCIPAL
    return _Role.COMPANION if match[1].startswith(title + "_") else _Role.MATRIX


def _choose(archive: str, members: _Members, parse: Callable[[str, IO[bytes]], T]) -> T:
    """In one pass, as a pipe allows no more: parses each member that outranks those before it."""
    roles: list[_Role] = []
    matrices: list[str] = []
    outcome: T | Exception | None = None
    best = 0
    for name, pieces in members:
        path = PurePosixPath(name)
        if path.name.startswith("._") or "__MACOSX" in path.parts:
            continue
        role = _role(path, archive)
        roles.append(role)
        if role != _Role.OTHER:
            matrices.append(name)
        if role > best:
            best = role
            try:
                outcome = parse(f"{archive}({name})", decompressed(joined(pieces)))
            except (ValueError, TypeError, MemoryError) as error:
                if role >= _Role.MATRIX:
                    raise
                outcome = error

    if not matrices and (len(roles) != 1 or isinstance(outcome, ValueError)):
        raise ValueError(f"{archive}: the archive holds no .mtx or .smtx file")
    if len(matrices) > 1 and (roles.count(_Role.PRINCIPAL) != 1 or _Role.MATRIX in roles):
        shown = ", ".join(matrices[:_NAMES_SHOWN]) + ", ..." * (len(matrices) > _NAMES_SHOWN)
        raise ValueError(
            f"{archive}: the archive holds {len(matrices)} matrices ({shown}); "
            "open the one you want"
        )
    if best == _Role.COMPANION and matrices[0].lower().endswith(_ATTACHMENTS):
        raise ValueError(
            f"{archive}: the archive holds {matrices[0]}, but not the matrix that it goes with"
        )
    if isinstance(outcome, Exception):
        raise outcome
    assert outcome is not None
    return outcome


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return head.startswith(bytes(tarfile.BLOCKSIZE))  # An empty archive.
    return True


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(error) from None


def _tar_members(stream: IO[bytes]) -> _Members:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, pieces_of(archive.extractfile(member))
        # The compression's checksum comes last.
        for count, piece in enumerate(pieces_of(archive.fileobj)):
            if piece.strip(b"\0") or count * CHUNK > _MAX_PADDING:
                raise Damaged("damaged: there is data after the end")


@contextlib.contextmanager
def _zip_errors() -> Iterator[None]:
    """On bad data zipfile raises a dozen kinds of exception, its decompressors' among them."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Damaged(f"damaged or cut short: {error}") from None


def _zip_pieces(member: IO[bytes]) -> Iterator[bytes]:
    with _zip_errors():
        yield from pieces_of(member)


def _zip_members(file: IO[bytes]) -> _Members:
    with contextlib.ExitStack() as stack:
        if not file.seekable():  # The list of members is at the end.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        with _zip_errors():
            archive = stack.enter_context(zipfile.ZipFile(file))
        for info in archive.infolist():
            if info.flag_bits & 1:
                raise Damaged("the archive is encrypted; unpack it first")
            with _zip_errors():
                member = archive.open(info)
            with member:
                name = info.filename.replace("\\", "/")  # As some tools of Windows write it.
                if not name.endswith("/") and not stat.S_ISLNK(info.external_attr >> 16):
                    yield name, _zip_pieces(member)
