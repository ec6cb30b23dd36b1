"""xishu.csr_array and csc_array against SciPy's own, and what else SciPy's users bring along."""

import io
import os
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import xishu
from xishu import _scipy_arrays

FORMATS = pytest.mark.parametrize("format", ["csr", "csc"])
TYPES = ["bool", "i1", "u2", "i4", "i8", "u8", "f4", "f8", "g", "c8", "c16"]


def numbers(shape, dtype="f8", seed=0):
    rng = np.random.default_rng(seed)
    return (rng.integers(-3, 4, shape) * (rng.random(shape) < 0.5)).astype(dtype)


def pair(format, shape=(7, 5), dtype="f8"):
    theirs = getattr(sp, f"{format}_array")(numbers(shape, dtype))
    return getattr(xishu, f"{format}_array")(theirs), theirs


def assert_same(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if sp.issparse(theirs):
        assert (ours.format, ours.nnz) == (theirs.format, theirs.nnz)
        ours, theirs = ours.toarray(), theirs.toarray()
    assert type(ours) is type(theirs)
    np.testing.assert_array_equal(ours, theirs)


@FORMATS
@pytest.mark.parametrize("dtype", TYPES)
def test_products_have_scipys_types_shapes_and_entries(format, dtype):
    ours, theirs = pair(format, dtype=dtype)
    for other in TYPES:
        for shape in (5,), (5, 1), (5, 3), (5, 0):
            b, left = numbers(shape, other, 1), numbers((7, *shape[1:]), other, 2).T
            assert_same(ours @ b, theirs @ b)
            assert_same(left @ ours, left @ theirs)
        for kind in sp.csr_array, sp.csc_array, sp.coo_array, sp.csr_matrix:
            b, left = kind(numbers((5, 6), other, 3)), kind(numbers((4, 7), other, 4))
            assert_same(ours @ b, theirs @ b)
            assert_same(left @ ours, left @ theirs)


@FORMATS
def test_the_products_are_xishus(format, monkeypatch):
    calls = []
    for name in "spmm", "spgemm":
        real = getattr(_scipy_arrays, name)
        monkeypatch.setattr(_scipy_arrays, name, lambda *x, f=real: calls.append(f) or f(*x))
    ours, theirs = pair(format, (5, 5))
    x = np.ones(5)
    results = [ours @ x, x @ ours, ours.dot(x), ours @ list(x), ours.T @ x]
    results += [ours @ ours, ours @ theirs, theirs @ ours]
    assert len(calls) == len(results)


@FORMATS
def test_it_shares_the_arrays_and_results_stay_in_the_subclass(format):
    ours, theirs = pair(format)
    assert np.shares_memory(ours.data, theirs.data)
    assert np.shares_memory(ours.indices, theirs.indices)
    results = [ours[1:3], ours[:, [0, 2]], ours + ours, 2 * ours, -ours, ours.astype("f4"), ours.T]
    results += [ours.copy(), ours.tocsr(), ours.tocsc(), ours @ ours.T]
    for result in *results, pickle.loads(pickle.dumps(ours)):
        assert type(result) is getattr(xishu, f"{result.format}_array")


@FORMATS
def test_every_edit_is_seen(format):
    ours, theirs = pair(format, (6, 6))
    x = np.arange(12.0).reshape(6, 2)
    for _ in range(20):
        ours @ x
    ours.data[0] = 100
    ours.indices[1] = 5 - ours.indices[1]
    assert_same(ours @ x, theirs @ x)
    ours.indices[0] = 99
    with pytest.raises(IndexError, match="99"):
        ours @ x


@FORMATS
def test_it_takes_a_matrix(format):
    _, theirs = pair(format)
    ours = getattr(xishu, f"{format}_array")(xishu.Matrix(theirs.tocoo()), dtype="f4")
    assert_same(ours, theirs.astype("f4"))


def test_integers_are_exact_and_wrap_as_scipys_do():
    for dtype, big in ("i4", 2**30 + 1), ("i8", 2**62 + 1):
        theirs = sp.csr_array(np.array([[big, 1], [big, big]], dtype))
        for other in np.array([1, 3], dtype), np.float32([1, 1]), theirs:
            assert_same(xishu.csr_array(theirs) @ other, theirs @ other)


def test_what_is_wrong_gets_scipys_error():
    ours, theirs = pair("csr")
    for other in np.ones(4), 2.0, sp.csr_array((4, 4)):
        with pytest.raises(ValueError) as wanted:
            theirs @ other
        with pytest.raises(ValueError) as got:
            ours @ other
        assert str(got.value) == str(wanted.value)


def test_scikit_learn_takes_it_and_finds_the_same(monkeypatch):
    from sklearn.decomposition import TruncatedSVD
    from sklearn.linear_model import LogisticRegression

    ours, theirs = pair("csr", (60, 20))
    labels, calls = np.arange(60) % 3, []
    monkeypatch.setattr(_scipy_arrays, "spmm", lambda *x: calls.append(1) or xishu.spmm(*x))
    for fit in (
        lambda x: TruncatedSVD(3, random_state=0).fit_transform(x),
        lambda x: LogisticRegression().fit(x, labels).predict_proba(x),
    ):
        calls.clear()
        np.testing.assert_allclose(fit(ours), fit(theirs), atol=1e-6)
        assert len(calls) > 5


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz_goes_both_ways(format, tmp_path):
    a, path = sp.csr_array(np.eye(4, 6, dtype="f4") * 3).asformat(format), tmp_path / "a.npz"
    sp.save_npz(path, a)
    for source in path, io.BytesIO(path.read_bytes()):
        assert_same(xishu.read(source).to_dense(), a.toarray())
    assert xishu.read(path, "f8").dtype == np.float64

    path.write_bytes(b"x" * 100_000)
    os.link(path, tmp_path / "linked.npz")
    xishu.write(path, xishu.Matrix(a))
    assert_same(sp.load_npz(tmp_path / "linked.npz").toarray(), a.toarray())


def test_a_bad_npz_is_named_and_a_refused_write_loses_nothing(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, format=b"csr", shape=[2, 2])
    before = path.read_bytes()
    with pytest.raises(ValueError, match="a.npz: this .npz is damaged"):
        xishu.read(path)
    with pytest.raises(ValueError, match="not for .npz"):
        xishu.write(path, np.eye(2), symmetry="symmetric")
    with open(path, "a") as text, pytest.raises(ValueError, match="open for text"):
        xishu.write(text, np.eye(2))
    assert path.read_bytes() == before
    np.savez(path, format=b"csr", shape=[2, 2], data=[1.0], indices=[7], indptr=[0, 1, 1])
    with pytest.raises(ValueError, match="a.npz: this .npz is damaged.* 7"):
        xishu.read(path)


@pytest.mark.parametrize(
    "text",
    ["0,1,2.5\n1,0,3\n", "0,1,2\n1,0,3\n", "0,1\n1,2\n", "row,col,value\n0,1,2\n", "0;1;2,5\n"]
    + ['"a","b"\r\n1,2\r\n', "\ufeffsource,target\n", "0, 1, 2\n1, 0, 3\n", "a\tb\n1\t2\n"],
)
def test_a_csv_is_told_what_it_is(text, tmp_path):
    (tmp_path / "edges.csv").write_text(text)
    for source in tmp_path / "edges.csv", *([io.StringIO(text)] * ("\t" not in text)):
        with pytest.raises(ValueError, match="seems to be a CSV.*from_coo"):
            xishu.read(source)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "c8"])
@pytest.mark.parametrize("keep", ["largest", "smallest"])
@pytest.mark.parametrize("masked", [None, False, True])
def test_a_threshold_keeps_what_filtering_the_product_would(dtype, keep, masked):
    a, b = (xishu.Matrix(numbers(shape, dtype, shape[0])) for shape in ((300, 40), (40, 200)))
    mask = {} if masked is None else {"mask": xishu.Matrix(numbers((300, 200), seed=9))}
    options = {**mask, "complement": bool(masked), "keep": keep}
    whole = xishu.spgemm(a, b, **options)
    sizes = abs(whole.values) if dtype == "c8" else whole.values
    passing = sizes > 3 if keep == "largest" else sizes < 3
    rows, cols = (x[passing] for x in whole.coords)
    wanted = xishu.Matrix.from_coo(rows, cols, whole.values[passing], whole.shape)
    identity = xishu.Matrix(np.eye(200, dtype=dtype))
    for top_k in None, 4:
        got = xishu.spgemm(a, b, threshold=3, top_k=top_k, **options)
        expected = xishu.spgemm(wanted, identity, top_k=top_k, keep=keep)
        assert 0 < got.nnz < whole.nnz
        for x, y in zip(
            (*got.coords, got.values), (*expected.coords, expected.values), strict=True
        ):
            np.testing.assert_array_equal(x, y)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("keep", ["largest", "smallest"])
def test_the_top_of_long_rows_has_nans_and_the_first_of_ties(dtype, keep):
    values = np.random.default_rng(0).integers(1, 150, (6, 700)).astype(dtype)
    values[1].sort()
    values[2] *= -1
    if dtype != "i8":
        values[3, [300, 500, 699]] = np.inf, np.nan, -np.inf
        values[4, ::40] = np.nan
    ranks = -values if keep == "largest" else values
    for k in 1, 7, 100:
        wanted = np.sort(np.lexsort((ranks, ~np.isnan(ranks)))[:, :k])
        got = xishu.spgemm(sp.eye(6, dtype=dtype), sp.csr_array(values), top_k=k, keep=keep).tocsr()
        np.testing.assert_array_equal(got.indices.reshape(6, k), wanted)
        np.testing.assert_array_equal(got.data, np.take_along_axis(values, wanted, 1).ravel())


def test_a_threshold_compares_as_numpy_does_and_passes_gradients():
    values, one = np.float32([[0.8, 0.9, np.nan, -1]]), xishu.Matrix(np.float32([[1]]))
    assert xishu.spgemm(one, xishu.Matrix(values), threshold=0.8).coords[1].tolist() == [1, 2]
    assert xishu.spgemm(one, xishu.Matrix(values), threshold=0).nnz == 3
    w = torch.tensor([1.0, 5.0], requires_grad=True)
    a = xishu.Matrix(np.eye(2, dtype="f4")).with_values(w)
    xishu.spgemm(a, a, threshold=2).values.sum().backward()
    assert w.grad.tolist() == [0, 10]
