import contextlib
import errno
import gzip
import io
import os
import signal
import subprocess
import threading
import zipfile

import numpy as np
import packed_files
import pytest
import scipy.io
import scipy.sparse
from support import FORMATS, M, assert_same, holey

import xishu


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.complex128])
@pytest.mark.parametrize("name", ["a.mtx", "稀疏.mtx.gz"])
def test_files_agree_with_scipy(tmp_path, dtype, name):
    dense, path = holey(6, 5, dtype), tmp_path / name
    for a in dense, scipy.sparse.csc_array(dense), *map(xishu.Matrix(dense).to, FORMATS):
        xishu.write(path, a)
        assert_same(scipy.sparse.coo_array(scipy.io.mmread(path)).toarray(), dense)
        assert_same(xishu.read(str(path)).to_dense(), dense)


def test_banners_and_smtx(tmp_path):
    path = tmp_path / "a"
    xishu.write(path, xishu.Matrix(M + M.T), field="pattern", symmetry="symmetric")
    assert path.read_text().startswith("%%MatrixMarket matrix coordinate pattern symmetric")
    assert_same(xishu.read(path, np.float16).to_dense(), np.ones((2, 2), np.float16))
    path.write_text("2, 2, 3\n0 2 3\n0 1 1\n")
    assert_same(xishu.read(path).to_dense(), np.array([[1.0, 1.0], [0.0, 1.0]]))


def test_progress_can_stop_the_work(tmp_path):
    path, a, seen = tmp_path / "a.mtx", xishu.Matrix(np.ones((600, 600))), []
    xishu.write(path, a)
    xishu.read(path, progress=seen.append)
    assert seen and all(0 <= done <= 1 for done in seen)

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        xishu.write(path, a.with_values(a.values * 2), progress=interrupt)
    assert xishu.read(path)[0, 0] == 1


def test_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        xishu.read(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        xishu.write(tmp_path / "absent" / "a.mtx", M)
    with pytest.raises(ValueError, match="null"):
        xishu.write(tmp_path / "a\0b", M)
    with pytest.raises(ValueError, match="symmetric"):
        xishu.write(tmp_path / "a.mtx", xishu.Matrix(M), symmetry="symmetric")
    (tmp_path / "junk").write_bytes(b"%%MatrixMarket matrix \xff\xfe real general\n")
    with pytest.raises(ValueError, match="junk"):
        xishu.read(tmp_path / "junk")


DOWNLOADED = np.array([[0.0, 7.0], [0.0, 25.0]])


class Trickle(io.RawIOBase):
    """A pipe at its worst: it cannot seek, and moves a few bytes at a time."""

    def __init__(self, data=b""):
        self.data = data

    def read(self, size):
        piece, self.data = self.data[:3], self.data[3:]
        return piece

    def write(self, data):
        self.data += data[:3]
        return len(data[:3])


def test_packed_files_are_read(tmp_path):
    for name, data in packed_files.readable():
        (tmp_path / name).write_bytes(data)
        later = io.BytesIO(b"before" + data)
        later.seek(6)
        for source in tmp_path / name, io.BytesIO(data), Trickle(data), later:
            assert_same(xishu.read(source).to_dense(), DOWNLOADED)


def test_damaged_and_ambiguous_files_are_refused(tmp_path):
    for name, data, message in packed_files.refused():
        (tmp_path / name).write_bytes(data)
        for source in tmp_path / name, Trickle(data):
            with pytest.raises(ValueError, match=message):
                xishu.read(source)


def test_open_files(tmp_path):
    a, path = xishu.Matrix(DOWNLOADED), tmp_path / "a.gz"
    for opener, mode in (open, ""), (open, "b"), (gzip.open, "t"), (gzip.open, "b"):
        with opener(path, "w" + mode) as file:
            xishu.write(file, a)
        with opener(path, "r" + mode) as file:
            assert_same(xishu.read(file).to_dense(), DOWNLOADED)
            assert not file.closed
    text, pipe = io.StringIO(), Trickle()
    xishu.write(text, a)
    xishu.write(pipe, a)
    assert text.getvalue().encode() == pipe.data == packed_files.TEXT
    with pytest.raises(ValueError, match="closed"):
        xishu.write(file, DOWNLOADED)
    with path.open("w") as file, pytest.raises(io.UnsupportedOperation):
        xishu.read(file)


def test_system_errors_have_their_number(tmp_path):
    for call, path, number in (
        (xishu.read, tmp_path, errno.EISDIR),
        (lambda path: xishu.write(path, M), tmp_path, errno.EISDIR),
        (lambda path: xishu.write(path, M), "/dev/full", errno.ENOSPC),
    ):
        with pytest.raises(OSError) as caught:
            call(path)
        assert (caught.value.errno, caught.value.filename) == (number, str(path))


@contextlib.contextmanager
def signals_every_millisecond(handler):
    before = signal.signal(signal.SIGUSR1, handler)
    stop, main = threading.Event(), threading.get_ident()

    def send():
        while not stop.wait(0.001):
            signal.pthread_kill(main, signal.SIGUSR1)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()
        signal.signal(signal.SIGUSR1, before)


def test_a_handled_signal_does_not_abort_a_pipe(tmp_path):
    pipe, dense = tmp_path / "pipe", np.arange(90000.0).reshape(300, 300)
    os.mkfifo(pipe)
    slow_echo = """sleep 0.05; { sleep 0.05; text=$(cat); } < "$0"
                   sleep 0.05; { sleep 0.05; echo "$text"; } > "$0" """
    with (
        subprocess.Popen(["sh", "-c", slow_echo, pipe]),
        signals_every_millisecond(lambda *_: None),
    ):
        xishu.write(pipe, dense)
        assert_same(xishu.read(pipe).to_dense(), dense)


def test_a_zip_with_backslashes(tmp_path):
    text = "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 {}\n"
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("a\\", "")
        archive.writestr("a\\a_b.mtx", text.format(1))
        archive.writestr("a\\a.mtx", text.format(2))
    assert xishu.read(tmp_path / "download.zip").values.tolist() == [2]
