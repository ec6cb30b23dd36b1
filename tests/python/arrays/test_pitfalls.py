"""The mistakes that sparse libraries make, each on its smallest case."""

import mmap
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from support import FORMATS, M, assert_same

import xishu
from xishu import Matrix


def f32(x):
    return np.array(x, np.float32)


def test_beta_zero_never_reads_the_output():
    assert xishu.spmm(Matrix([[2.0]]), [[3.0]], out=np.full((1, 1), np.nan)) == 6
    assert xishu.spmm(Matrix([[0.0]]), [[3.0]], out=np.full((1, 1), np.nan)) == 0
    assert xishu.addmm([[np.nan]], [[2.0]], [[3.0]], beta=0) == 6


def test_empty_operands():
    assert xishu.addmm([[4.0, 6.0]], np.ones((1, 0)), np.ones((0, 2)), 0.5).tolist() == [[2, 3]]
    assert (Matrix(np.ones((1, 0))) @ np.ones((0, 2))).tolist() == [[0, 0]]
    assert (Matrix([[1.0, 0]]) @ Matrix([[0], [1.0]])).to_scipy().indptr.tolist() == [0, 0]


@pytest.mark.parametrize("format", FORMATS)
def test_duplicates_add_up(format):
    a = Matrix.from_csr([0, 3], [1, 0, 1], f32([2, 1, 5]), (1, 2))
    assert a @ f32([10, 100]) == a.to(format) @ f32([10, 100]) == 710
    assert sorted(a.to(format).values) == [1, 7]


def test_products_are_sorted_and_keep_structural_zeros():
    c = Matrix([[1, 1]]) @ Matrix([[0, 0, 3], [4, 0, 0]])
    assert (c.coords[1].tolist(), c.values.tolist()) == ([0, 2], [4, 3])
    assert (Matrix([[1, 1]]) @ Matrix([[2], [-2]])).values.tolist() == [0]
    zero = Matrix.from_coo([0], [0], [0.0], (1, 1))
    assert xishu.spgemm(zero, Matrix([[5.0]]), "min_plus").values.tolist() == [5]


def test_addresses_are_64_bit():
    size = 65537 * 32768 * 4
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0x4000))
    b = np.frombuffer(memory, np.float32).reshape(65537, 32768)
    b[65536, 0] = 3
    a = Matrix.from_csr(np.int32([0, 1]), np.int32([65536]), f32([2]), (1, 65537))
    assert (a @ b[:, :2]).tolist() == [[6, 0]]


def test_zero_and_negative_strides():
    assert (Matrix(M) @ f32([10, 20])[::-1]).tolist() == [40, 30]
    assert (Matrix(M) @ np.broadcast_to(f32(5), (2, 20))).T.tolist() == [[15, 15]] * 20
    assert (Matrix(M).with_values(np.broadcast_to(f32(2), 3)) @ f32([1, 1])).tolist() == [4, 2]


@pytest.mark.parametrize(
    ("dtype", "value", "count", "total"),
    [(np.float16, 1, 4096, 4096), (ml_dtypes.bfloat16, 1, 4096, 4096), (np.int8, -128, 4, 65536)],
)
def test_narrow_types_have_wide_sums(dtype, value, count, total):
    x = np.full((1, count), value, dtype)
    assert Matrix(x) @ x[0] == total
    assert (Matrix(x) @ x.T.repeat(20, 1) == total).all()
    assert xishu.sddmm(Matrix([[1]]), x, x.T).values == total
    assert xishu.addmm(0, x, x.T) == total


def test_changed_values_are_seen():
    values, source = f32([2]), scipy.sparse.csr_array(f32([[2]]))
    a, b = Matrix([[1.0]]).with_values(values), np.full((1, 20), 3, np.float32)
    assert (a @ b == 6).all() and (xishu.spmm(source, b) == 6).all()
    values[0] = source.data[0] = 5
    assert (a @ b == 15).all() and (xishu.spmm(source, b) == 15).all()


def test_a_dead_matrix_leaves_no_plan_at_its_address():
    for i in range(50):
        a = Matrix.from_csr([0, 1], [i % 2], f32([i]), (1, 2))
        assert xishu.spmm(a, f32([[1, 1], [10, 10]])).tolist() == [[i * 10 ** (i % 2)] * 2]


def test_tails_stay_inside():
    for width in range(1, 66):
        b, c = np.full((1, 80), np.nan, np.float32), np.full((1, 80), 7, np.float32)
        b[:, :width] = 1
        xishu.spmm(Matrix(f32([[2]])), b[:, :width], out=c[:, :width])
        assert c.tolist() == [[2] * width + [7] * (80 - width)]


@pytest.mark.parametrize(
    ("offsets", "columns"), [([0, 3, 2], [0, 1]), ([0, 1, 2], [0, 2]), ([0, 1, 2], [-1, 0])]
)
def test_bad_indices_or_offsets(offsets, columns):
    a, out = scipy.sparse.csr_array(np.eye(2)), np.full((2, 2), 7.0)
    a.indptr[:], a.indices[:] = offsets, columns
    calls = [
        Matrix,
        xishu.softmax,
        lambda a: xishu.spmm(a, M, out=out),
        lambda a: xishu.spgemm(a, a),
    ]
    for call in calls:
        with pytest.raises(IndexError):
            call(a)
    assert (out == 7).all()


def test_aliasing():
    b = f32([[1], [2]])
    assert xishu.spmm(Matrix(f32([[0, 1], [1, 0]])), b, out=b).tolist() == [[2], [1]]
    c = M.copy()
    assert_same(xishu.addmm(c, M, M, out=c), M + M @ M)
    c = M.copy()
    assert_same(xishu.addmm(c.T, c, c, out=c), M.T + M @ M)


def test_inputs_are_left_alone():
    a, x = scipy.sparse.csr_array((f32([4, 9]), [1, 0], [0, 2]), (1, 2)), f32([1, 10])
    for array in a.data, a.indices, a.indptr, x:
        array.flags.writeable = False
    assert xishu.spmv(a, x) == 49
    assert (a.indices.tolist(), a.data.tolist()) == ([1, 0], [4, 9])


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "bsr"])
def test_what_is_absent_ignores_infinity(format):
    a = Matrix(f32([[1, 1], [0, 2]]), format=format)
    assert (a @ f32([np.inf, 3])).tolist() == [np.inf, 6]
    assert (a @ f32([[np.inf] * 20, [3] * 20])).T.tolist() == [[np.inf, 6]] * 20


def test_empty_rows_in_reductions():
    a = Matrix([[1.0, 1.0], [0.0, 0.0]])
    assert xishu.spmm(a, [-4.0, -2.0], "max").tolist() == [-2, 0]
    assert xishu.spmm(a, [-4.0, -2.0], "mean").tolist() == [-3, 0]
    assert xishu.spmm(a, [-np.inf, -np.inf], "max").tolist() == [-np.inf, 0]


def test_bits_repeat_on_any_number_of_threads():
    a, b = Matrix(np.tile(f32([1e8, 1, -1e8]), (1, 10000))), np.ones((30000, 16), np.float32)
    results = set()
    for threads in 1, 2, 3, 5, 2, 1:
        xishu.set_num_threads(threads)
        results.add((a @ b).tobytes())
    assert len(results) == 1


def test_concurrent_callers():
    a = Matrix(M)

    def work(t):
        b = np.full((2, 5000), t, np.float32)
        return all((a @ b == 3 * t).all() for _ in range(50))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("symmetric/2 2 2/1 1 4/2 1 7", [[4, 7], [7, 0]]),
        ("skew-symmetric/2 2 1/2 1 7", [[0, -7], [7, 0]]),
        ("GENERAL\r//  1 4 4/1 1 .5/1 2 +2/1 3 3./1 4 1.5D+02", [[0.5, 2, 3, 150]]),
        ("general/1 1 1/1 1 1,5", None),
        ("general/2 2 3/1 1 1", None),
        ("general/2 2 18446744073709551615/1 1 1", None),
        ("general/2 2 1/0 1 5", None),
    ],
)
def test_matrix_market(tmp_path, text, expected):
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real " + text.replace("/", "\n"))
    if expected is None:
        with pytest.raises(ValueError, match="a.mtx"):
            xishu.read(path)
    else:
        assert xishu.read(path).to_dense().tolist() == expected
