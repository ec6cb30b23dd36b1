"""The bytes of an open file, decompressed, with damage reported rather than taken for the end."""

import errno
import io
import zlib
from collections.abc import Callable, Iterator
from typing import Any

CHUNK = 1 << 18
_PACKED_CHUNK = 1 << 15  # A decompressor copies what it leaves unread.


class Damaged(Exception):
    """Compressed data or an archive that cannot be trusted."""


class _Pieces(io.RawIOBase):
    """Fills every read, so that a peek at a pipe sees as much as one at a file."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        filled = 0
        while filled < len(buffer):
            self._rest = self._rest or memoryview(next(self._pieces, b""))
            count = min(len(self._rest), len(buffer) - filled)
            if count == 0:
                break
            buffer[filled : filled + count] = self._rest[:count]
            self._rest, filled = self._rest[count:], filled + count
        return filled


def joined(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pieces(pieces))


def pieces_of(file: Any) -> Iterator[bytes]:
    """Text comes as UTF-8."""
    while piece := file.read(CHUNK):
        yield piece.encode(errors="replace") if isinstance(piece, str) else piece
    if piece is None:
        raise BlockingIOError(errno.EAGAIN, "the file is non-blocking, and has nothing ready")


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    # Python may have been built without bz2 or lzma, so each is imported on need.
    head = stream.peek()
    if head.startswith(b"\x1f\x8b"):
        return joined(_unpack(stream, "gzip", lambda: zlib.decompressobj(31), zlib.error))
    if head.startswith(b"BZh"):
        import bz2

        return joined(_unpack(stream, "bzip2", bz2.BZ2Decompressor, OSError))
    if head.startswith(b"\xfd7zXZ"):
        import lzma

        return joined(
            _unpack(stream, "xz", lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError)
        )
    return stream


def _unpack(
    stream: io.BufferedReader, kind: str, start: Callable[[], Any], error: type[Exception]
) -> Iterator[bytes]:
    """Not bz2.open or lzma.open, which take a member with a damaged header for the end."""
    data = b""
    while data or (data := stream.read(_PACKED_CHUNK)):
        if not (data := data.lstrip(b"\0")):  # Padding, as on a tape.
            continue
        member = start()
        while not member.eof:
            try:
                piece = member.decompress(data, CHUNK)
            except error:
                raise Damaged(f"the {kind} data is damaged") from None
            data = getattr(member, "unconsumed_tail", b"")
            if piece:
                yield piece
            elif not (member.eof or data or (data := stream.read(_PACKED_CHUNK))):
                raise Damaged(f"the {kind} data is cut short")
        data = member.unused_data
