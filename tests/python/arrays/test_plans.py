"""The plans that a Matrix keeps: earned by reuse, bounded in size, and never seen in a result."""

import os
import threading

import numpy as np
import pytest
import scipy.sparse as sp

import xishu


def randomised(pattern, dtype=np.float32, seed=0):
    a = sp.csr_array(pattern).astype(dtype)
    a.sum_duplicates()
    a.data[:] = np.random.default_rng(seed).standard_normal(a.nnz)
    return a


def graph(n=3000, degree=10, hubs=True):
    rng = np.random.default_rng(1)
    rows, cols = rng.integers(0, n, (2, n * degree))
    if hubs:  # Rows of every length, up to some that are split.
        rows, cols = (n * rng.random((2, n * degree)) ** 5).astype(int)
        rows[:n], cols[:n] = 7, np.arange(n)
        rows[n : 2 * n], cols[n : 2 * n] = np.arange(n), 9
    return sp.csr_array((np.ones(len(rows)), (rows, cols)), (n, n))


def band(n, reach):
    return sp.diags_array([1.0] * (2 * reach + 1), offsets=range(-reach, reach + 1), shape=(n, n))


PATTERNS = {
    "graph": graph,
    "band": lambda: band(900, 20),
    "wide band": lambda: band(400, 70),
    "elements": lambda: sp.kron(graph(300, 6, False), np.ones((3, 3))),
    "weights": lambda: np.random.default_rng(2).random((150, 2500)) < 0.2,
}


def dense(rows, width, dtype=np.float32, order="C"):
    b = np.random.default_rng(width).standard_normal((rows, width))
    return np.asarray(b, dtype, order=order)


def own_bytes(a):
    return a.data.nbytes + a.indices.nbytes + a.indptr.nbytes


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
@pytest.mark.parametrize("name", PATTERNS)
def test_no_plan_changes_a_bit(name, format, dtype):
    s = randomised(PATTERNS[name]())
    own = xishu.Matrix(s.asformat(format), dtype=dtype)
    for a in own, own.with_values(own.values.copy()):
        cases = [(1, "C"), (3, "C"), (8, "C"), (32, "C"), (100, "C"), (128, "C"), (40, "F")]
        operands = [dense(s.shape[1], width, dtype, order) for width, order in cases]
        first = []
        for b in operands:
            a.drop_plans()
            first.append((a @ b).tobytes())
        for width, order in cases:
            a.drop_plans()
            bare = a.nbytes
            assert a.prepare(width, order=order).nbytes > bare
            # Each plan also stands in for the other widths.
            assert [(a @ b).tobytes() for b in operands] == first


@pytest.mark.parametrize("format", ["dia", "ell", "bsr", "dok"])
def test_no_plan_changes_a_bit_of_long_rows_in_other_formats(format):
    s = randomised(np.ones((6, 1500)))
    a, b = xishu.Matrix(s, format=format), dense(1500, 8)
    first = a @ b
    assert (a.prepare(8) @ b).tobytes() == first.tobytes()


def test_slices_take_any_strides():
    a, b = xishu.Matrix(randomised(graph())), dense(3000, 80)
    views = [b[::-1, :37], b[:, :8], np.broadcast_to(b[0, :19], (3000, 19))]
    for view in views:
        a.drop_plans()
        want = (a @ view).tobytes()
        assert (a.prepare(view.shape[1]) @ view).tobytes() == want


def test_a_reordered_plan_changes_no_bit():
    order = np.random.default_rng(3).permutation(40000)
    s = randomised(sp.csr_array(band(40000, 4))[order][:, order])
    for a in xishu.Matrix(s), xishu.Matrix(s).T:
        b = dense(40000, 128)
        first = a @ b
        assert (a.prepare(128) @ b).tobytes() == first.tobytes()


@pytest.mark.parametrize("scale", ["none", "rows", "all but one"])
def test_equal_values_are_not_kept(scale):
    s = sp.csr_array(graph(hubs=False), dtype=np.float32)
    lengths = np.diff(s.indptr)
    s.data[:] = 0.3 if scale == "none" else np.repeat(1 / lengths.clip(1), lengths)
    if scale == "all but one":
        s.data[-1] = 5
    a, b = xishu.Matrix(s), dense(3000, 32)
    first = a @ b
    assert (a.prepare(32) @ b).tobytes() == first.tobytes()
    for_each_entry = a.drop_plans() / s.nnz
    assert 8 < for_each_entry < 9.5 if scale == "all but one" else for_each_entry < 6


@pytest.mark.parametrize("operator", ["spmm", "transposed", "spmv", "sddmm"])
def test_the_thousandth_call_is_planned_and_equals_the_first(operator):
    s = randomised(graph(1000))
    a, b = xishu.Matrix(s), dense(1000, 16)
    call = {
        "spmm": lambda: a @ b,
        "transposed": lambda: a.T @ b,
        "spmv": lambda: a @ b[:, 0],
        "sddmm": lambda: xishu.sddmm(a, b, b.T).values,
    }[operator]
    bare = a.nbytes
    first = call().tobytes()
    assert a.nbytes == bare == own_bytes(s)
    try:
        for i in range(1000):
            xishu.set_num_threads(1 + i // 100 % 3)
            assert call().tobytes() == first
    finally:
        xishu.set_num_threads(None)
    planned = a.nbytes - bare
    assert 0 < planned < 12 * s.nnz
    assert a.drop_plans() == planned
    assert call().tobytes() == first
    assert a.nbytes == bare


def test_a_sparse_vector_earns_the_columns():
    s = randomised(graph(hubs=False))
    a, x = xishu.Matrix(s), xishu.Matrix(randomised(np.arange(3000)[:, None] % 500 == 0))
    first = xishu.spmspv(a, x).to_dense()
    assert a.nbytes < 1.5 * own_bytes(s)
    for _ in range(30):
        assert xishu.spmspv(a, x).to_dense().tobytes() == first.tobytes()
    assert a.nbytes > 2 * own_bytes(s)


def test_one_plan_serves_widths_that_would_get_the_same():
    a = xishu.Matrix(randomised(graph(hubs=False))).prepare(8)
    planned = a.nbytes
    for _ in range(100):
        a @ dense(3000, 32)
    assert a.nbytes == planned


@pytest.mark.parametrize("name", ["graph", "weights"])
def test_plans_stay_within_twice_the_matrix(name):
    full = np.random.default_rng(4).random((500, 2000)) < 0.2
    s = randomised(graph(10000, 20, False) if name == "graph" else full)
    a = xishu.Matrix(s)
    for m in a, a.T:
        for order in "CF":
            for width in 1, 8, 32, 128, 512:
                assert own_bytes(s) < m.prepare(width, order=order).nbytes <= 3 * own_bytes(s)


def test_the_least_used_plan_goes_first():
    s = randomised(graph(10000, 20, False))
    a, b = xishu.Matrix(s), dense(10000, 8)
    values = a.with_values(s.data)  # Its plans are half the size, as they hold no values.
    a.T.prepare(8)
    values.prepare(8)
    both = a.nbytes
    values @ b
    a.prepare(8)
    assert a.nbytes == pytest.approx(both, rel=0.02)
    before = a.nbytes
    values.prepare(8)
    assert a.nbytes == before


def test_plans_in_constant_use_do_not_push_one_another_out():
    a, b = xishu.Matrix(randomised(graph(10000, 20, False))), dense(10000, 8)
    sizes = []
    for _ in range(80):
        a @ b, a.T @ b, xishu.sddmm(a, b, b.T)
        sizes.append(a.nbytes)
    assert sizes == sorted(sizes) and len(set(sizes)) == 4


def test_edits_retire_plans():
    a, b = xishu.Matrix(randomised(graph(200)), format="dok"), dense(200, 8)
    before = a.T
    want = before.prepare(8) @ b
    for step in range(6):
        a.prepare(8).prepare(1)
        a[step, 199] = step + 1.0
        if step % 2:
            del a[7, step]
        np.testing.assert_allclose(a @ b, a.to_dense() @ b, atol=1e-4)
        np.testing.assert_allclose(a @ b[:, 0], a.to_dense() @ b[:, 0], atol=1e-4)
    assert (before @ b).tobytes() == want.tobytes()


def test_plans_see_values_that_change():
    s = randomised(graph())
    values, b = np.ones(s.nnz, np.float32), dense(3000, 8)
    a = xishu.Matrix(s).with_values(values).prepare(8)
    a.T.prepare(8)
    values[:] = s.data
    assert (a @ b).tobytes() == (xishu.Matrix(s) @ b).tobytes()
    assert (a.T @ b).tobytes() == (xishu.Matrix(s).T @ b).tobytes()


def test_release_memory_frees_every_matrix_s_plans():
    s = randomised(graph())
    matrices = [xishu.Matrix(s).prepare(8) for _ in range(3)]
    planned = sum(a.nbytes - own_bytes(s) for a in matrices)
    assert xishu.release_memory() >= planned > 0
    assert [a.nbytes for a in matrices] == [own_bytes(s)] * 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_plans_come_and_go_under_other_threads_and_forks():
    a, b = xishu.Matrix(randomised(graph())), dense(3000, 8)
    calls = [lambda: a @ b, lambda: a.T @ b, lambda: a @ b[:, 0]]
    wanted = [call().tobytes() for call in calls]
    stop, wrong = threading.Event(), []

    def multiply(call, want):
        while not stop.is_set():
            if call().tobytes() != want:
                wrong.append(call)

    threads = [threading.Thread(target=multiply, args=x) for x in zip(calls, wanted, strict=True)]
    for thread in threads:
        thread.start()
    try:
        for i in range(60):
            a.prepare(8).prepare(1).T.prepare(8)
            if i % 15 == 0:
                if not (child := os.fork()):
                    a.drop_plans()
                    os._exit((a.prepare(8) @ b).tobytes() != wanted[0])
                assert os.waitpid(child, 0)[1] == 0
            (a.drop_plans if i % 2 else xishu.release_memory)()
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not wrong


def test_prepare_refuses_what_makes_no_sense():
    a = xishu.Matrix(np.eye(3))
    for width in 0, -1, 2**60:
        with pytest.raises(ValueError, match="width"):
            a.prepare(width)
    with pytest.raises(ValueError, match="order"):
        a.prepare(8, order="K")
    with pytest.raises(TypeError):
        a.prepare(8.0)
