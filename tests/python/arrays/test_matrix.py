import copy
import gc
import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FORMATS,
    ROOT,
    SCIPY_VERSION,
    M,
    assert_same,
    dense_of,
    entry_lists,
    holey,
    matrices,
    numbers,
)

import xishu


@given(entry_lists())
def test_entries_stay_in_the_order_given(entries):
    a = xishu.Matrix(entries)
    assert (a.shape, a.nnz, a.format, a.dtype) == (entries.shape, entries.nnz, "coo", float)
    np.testing.assert_array_equal(a.coords, (entries.row, entries.col))
    np.testing.assert_array_equal(a.T.coords, (entries.col, entries.row))
    assert_same(a.T.values, entries.data)
    back = a.to_scipy()
    np.testing.assert_array_equal((back.row, back.col), (entries.row, entries.col))


@given(matrices(), st.sampled_from([*FORMATS, "auto"]))
def test_every_format_holds_the_same_matrix(a, format):
    converted, expected = a.to(format), dense_of(a)
    assert converted.format == format or format == "auto"
    assert len(converted.values) == len(converted.coords[0]) == converted.nnz
    for same in converted, converted.sort(), a.sum_duplicates(), a.drop_zeros():
        assert_same(dense_of(same), expected)
        assert_same(same.to_dense(), expected)
        assert_same(same.to_scipy().toarray(), expected)
        assert_same(xishu.Matrix(same.to_scipy()).to_dense(), expected)

    heads = a.with_values(numbers((a.nnz, 2)))
    assert_same(heads.to(format).to_dense(), dense_of(heads))


@given(matrices(), st.integers(2, pickle.HIGHEST_PROTOCOL))
def test_pickles(a, protocol):
    for original in a, a.with_values(numbers((a.nnz, 2))):
        for twin in pickle.loads(pickle.dumps(original, protocol)), copy.deepcopy(original):
            assert repr(twin) == repr(original)
            np.testing.assert_array_equal(twin.coords, original.coords)
            assert_same(twin.values, original.values)


def test_the_first_release_of_pickles_still_opens():
    stored = pickle.loads((ROOT / "tests/samples/matrices-1.pickle").read_bytes())
    assert [a.format for a in stored] == [*FORMATS, "csc"]
    for a in stored:
        assert_same(a.to_dense(), M)


def test_a_damaged_or_later_pickle_is_refused():
    state = xishu.Matrix(M).__getstate__()
    blank = object.__new__(xishu.Matrix)
    with pytest.raises(IndexError):
        blank.__setstate__({**state, "inner": state["inner"] + 1})
    with pytest.raises(ValueError, match="later release"):
        blank.__setstate__({**state, "version": 2})


def test_it_is_a_snapshot():
    source = scipy.sparse.csr_array(M)
    a = xishu.Matrix(source)
    for arrays in source, a.to_scipy():
        arrays.data[:], arrays.indices[:] = 0, 99
    a.coords[1][:] = 99
    with pytest.raises(ValueError, match="read-only"):
        a.values[0] = 0
    assert_same(a.to_dense(), M)


def test_what_is_made_from_a_matrix_outlives_it():
    a = xishu.Matrix(holey(50, 50))
    values, transposed, expected = a.values, a.T, a.to_dense()
    del a
    gc.collect()
    xishu.Matrix(holey(50, 50, seed=1))
    assert_same(values, expected[expected != 0])
    assert_same(transposed.to_dense(), expected.T)


def test_editing_dok():
    a = xishu.Matrix(M, format="dok")
    earlier, values = a.T, a.values
    assert_same(a @ M, M @ M)
    a[1, 0] = 7
    a[-1, -1] += 1
    del a[0, 1]
    assert (a.nnz, a[1, 0], a[0, 1]) == (3, 7, 0)
    assert_same(a @ M, np.array([[1, 0], [7, 4]], np.float32) @ M)
    earlier[0, 0] = 9
    assert_same(earlier.to_dense(), np.array([[9, 0], [2, 3]], np.float32))
    assert sorted(values) == [1, 2, 3]
    with pytest.raises(IndexError, match="outside"):
        a[2, 0] = 1
    with pytest.raises(TypeError, match="cannot change"):
        xishu.Matrix(M)[0, 0] = 1


def test_block_shapes_and_the_analyser():
    a = xishu.Matrix(np.kron(np.eye(64), np.ones((4, 4))))
    assert a.to("bsr", block_shape=(2, 4)).T.block_shape == (4, 2)
    assert a.to("bsr", block_shape=4).to_scipy().blocksize == (4, 4)
    estimates = a.analyse()
    assert sorted(e.format for e in estimates) == sorted(FORMATS)
    assert [e.format for e in estimates if e.advised] == [a.to("auto").format]
    with pytest.raises(ValueError, match="bytes|MiB|KiB"):
        a.to("dia", max_bytes=100)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_scipy_solves_with_it(dtype):
    dense = holey(30, 30, dtype) + 40 * np.eye(30)
    b = numbers(30, dtype)
    for solve in scipy.sparse.linalg.gmres, scipy.sparse.linalg.bicg, scipy.sparse.linalg.lsqr:
        np.testing.assert_allclose(dense @ solve(xishu.Matrix(dense), b)[0], b, atol=1e-3)
    hermitian = dense + dense.conj().T
    relative = "tol" if SCIPY_VERSION < (1, 12) else "rtol"
    x, info = scipy.sparse.linalg.cg(xishu.Matrix(hermitian), b, atol=0, **{relative: 1e-12})
    assert info == 0
    np.testing.assert_allclose(hermitian @ x, b, atol=1e-9)
    assert_same(xishu.Matrix(dense).conj().to_dense(), dense.conj())


def test_spy_shows_each_entry_at_any_scale():
    assert_same(xishu.Matrix(M).spy().images[0].get_array().data > 0, M != 0)
    huge = xishu.Matrix.from_coo([10**12 - 1], [0], [1.0], (10**12, 10**12))
    assert np.argwhere(huge.spy(resolution=100).images[0].get_array()).tolist() == [[99, 0]]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "dimensions", lambda: xishu.Matrix([1.0, 2.0])),
        (TypeError, "numbers", lambda: xishu.Matrix("graph.mtx")),
        (TypeError, "numbers", lambda: xishu.Matrix(M, dtype=object)),
        (ValueError, "one of csr", lambda: xishu.Matrix(M).to("lil")),
        (ValueError, "a pair", lambda: xishu.Matrix(M).to("bsr", block_shape=(1, 2, 3))),
        (ValueError, "positive", lambda: xishu.Matrix(M).to("bsr", block_shape=0)),
        (ValueError, r"shape \(3,\)", lambda: xishu.Matrix(M).with_values([1.0])),
        (ValueError, r"shape \(1,\)", lambda: xishu.Matrix.from_coo([0], [0], [1, 2], (1, 1))),
        (ValueError, "", lambda: xishu.Matrix.from_coo([0, 0], [0], [1], (1, 1))),
        (ValueError, "", lambda: xishu.Matrix.from_csr([0, 1], [0], [1], (2, 1))),
        (ValueError, "2\\^48", lambda: xishu.Matrix.from_coo([], [], [], (-1, 2**70))),
        (TypeError, "integers", lambda: xishu.Matrix.from_coo([0.5], [0], [1], (1, 1))),
        (IndexError, "", lambda: xishu.Matrix.from_csc([0, 1], [1], [1], (1, 1))),
        (TypeError, "row and a column", lambda: xishu.Matrix(M)[0]),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message or None):
        call()


def test_an_index_array_of_the_wrong_length_is_named():
    with pytest.raises(ValueError, match="row has length 2, not 1"):
        xishu.Matrix.from_coo([0, 1], [0], [1.0], (2, 2))
    with pytest.raises(ValueError, match="offsets has length 3, not 4"):
        xishu.Matrix.from_csc([0, 1, 1], [0], [1.0], (2, 3))


def test_heads_merge_in_a_matrix_of_more_than_2_to_the_63_elements():
    far = 2**40 - 1
    a = xishu.Matrix.from_coo([far, 0, far], [1, far, 1], [[1, 2], [3, 4], [5, 6]], (far + 1,) * 2)
    assert a.sum_duplicates().values.tolist() == [[3, 4], [6, 8]]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("i1", 300), ("u8", -1), ("i4", np.nan), ("i4", 2.5), (bool, 2), ("f4", 1j), ("f4", [1, 2])],
)
def test_an_edit_that_would_change_the_number_is_refused(dtype, value):
    a = xishu.Matrix.empty((1, 1), dtype)
    a[0, 0] = 1 + 0j
    with pytest.raises(ValueError, match="does not fit|one number"):
        a[0, 0] = value
    assert a[0, 0] == 1
