import numpy as np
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
