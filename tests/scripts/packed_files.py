"""Files as people download them, which Python and the command line must treat alike."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

BANNER = b"%%MatrixMarket matrix coordinate real general\n"
TEXT = BANNER + b"2 2 2\n1 2 7\n2 2 25\n"
VECTOR = b"%%MatrixMarket matrix array real general\n2 1\n1\n2\n"
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


def tar_of(members):
    """Bytes are a file's contents, a string is a link's target, and None is a folder."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, contents in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(contents, bytes):
                info.size = len(contents)
            else:
                info.type = tarfile.SYMTYPE if contents else tarfile.DIRTYPE
                info.linkname = contents or ""
            archive.addfile(info, io.BytesIO(contents) if info.size else None)
    return packed.getvalue()


def zip_of(members, compression=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, contents in members.items():
            info = zipfile.ZipInfo(name + "/" * (contents is None))
            info.external_attr = 0o120777 << 16 if isinstance(contents, str) else 0
            archive.writestr(info, contents or b"", compression)
    return packed.getvalue()


def archives(members):
    yield "m.tar", tar_of(members)
    yield "m.zip", zip_of(members)
    for ending, compress in COMPRESSORS.items():
        yield f"m.tar.{ending}", compress(tar_of(members))


def changed(data, old, new):
    assert old in data
    return data.replace(old, new, 1)


def flipped(data, place):
    result = bytearray(data)
    result[place] ^= 0x55
    return bytes(result)


SUITESPARSE = {
    "m": None,
    "m/m_b.mtx": VECTOR,
    "m/m.mtx": TEXT,
    "m/m_coord.mtx": VECTOR,
    "m/m_nodename.txt": b"a\nb\n",
}


def readable():
    """(name, bytes) of files that hold TEXT."""
    yield "m.mtx", TEXT.replace(b"real", b"float")
    for encoding in "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be":
        yield "m.mtx", ("\ufeff" + TEXT.decode()).encode(encoding)
    for ending, compress in COMPRESSORS.items():
        yield f"m.mtx.{ending}", compress(TEXT)
        yield "misnamed.mtx", compress(TEXT[:-2]) + compress(TEXT[-2:]) + bytes(8)
        yield "m.zip", zip_of({f"a.mtx.{ending}": compress(TEXT)})
    for members in (
        SUITESPARSE,
        {"./m/m_x.mtx": b"not read", "./m/m.mtx": TEXT},
        {"README": b"Hello", "稀疏/矩阵.MTX": TEXT, "latest.mtx": "稀疏/矩阵.MTX"},
        {"__MACOSX/._a.mtx": b"\0\5\26\7", "._a.mtx": b"\0\5\26\7", "a.mtx": TEXT},
        {"data/data_1.mtx": TEXT, "data/empty": b""},
        {"matrix.txt": TEXT},
    ):
        yield from archives(members)


def refused():
    """(name, bytes, a pattern that the message matches)."""
    yield "m.mtx", b"", "is empty"
    yield "m.tar", tar_of({}), "holds no .mtx"
    yield "m.mtx", TEXT.decode().encode("utf-16-le"), "convert it with iconv"
    yield "m.mtx", TEXT.decode().encode("utf-16")[:-3], "UTF-16 text is cut short"
    for members, message in (
        ({"README": b"Hello"}, "holds no .mtx"),
        ({"m/m_b.mtx": VECTOR, "m/m.mtx": "../elsewhere"}, "but not the matrix"),
        ({"a.txt": TEXT, "b.txt": TEXT}, "holds no .mtx"),
        ({"a.mtx": TEXT, "b.mtx": TEXT}, r"2 matrices \(a.mtx, b.mtx\)"),
        ({"a.mtx": TEXT, "a_new.mtx": TEXT}, "2 matrices"),
        ({"m/m_1.mtx": TEXT, "m/m_2.mtx": TEXT}, "2 matrices"),
        (SUITESPARSE | {"n/n.mtx": TEXT}, "4 matrices"),
        (SUITESPARSE | {"m/m.mtx": TEXT[:-7]}, r"\(m/m.mtx\):3: the file ends"),
        ({"m/m_1.mtx": TEXT[:-7]}, r"\(m/m_1.mtx\):3: the file ends"),
    ):
        for name, data in archives(members):
            yield name, data, message

    damaged = "damaged|cut short"
    tar = tar_of(SUITESPARSE)
    for ending, compress in COMPRESSORS.items():
        for name, data in (f"m.mtx.{ending}", TEXT), (f"m.tar.{ending}", tar):
            yield name, compress(data[:-2]) + flipped(compress(data[-2:]), 0), damaged
            yield name, compress(data)[:-1], damaged
            yield name, flipped(compress(data), -5), damaged
    stored = gzip.compress(tar, compresslevel=0)
    yield "m.tar.gz", changed(stored, b"2 2 25", b"2 2 26"), damaged
    header = tar.index(b"m/m.mtx")
    for data in (
        tar[:header],
        tar[: header + 100],
        tar[: header + 512 + len(TEXT) - 2],
        flipped(tar, header + 4),
        tar[:header] + bytes(1024) + tar[header + 1024 :],
    ):
        yield "m.tar", data, damaged
    stored = zip_of(SUITESPARSE, zipfile.ZIP_STORED)
    header = stored.index(b"m/m.mtx") - 30
    for data in (
        changed(stored, b"2 2 25", b"2 2 26"),
        stored[:header],
        stored[:-30],
        flipped(stored, header),
    ):
        yield "m.zip", data, damaged
