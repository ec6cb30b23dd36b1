import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import M, assert_same, entry_lists, holey, matrices, numbers, reduced, views

import xishu

REDUCTIONS = ["sum", "mean", "max", "min"]
TYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]


@given(
    entry_lists(),
    st.integers(0, 40),
    st.sampled_from(["csr", "csc", "coo", "bsr", "dia", "dok", "lil"]),
)
def test_products_follow_scipy(entries, width, format):
    a = entries.asformat(format)
    b, left = numbers((a.shape[1], width)), numbers((width, a.shape[0]))
    assert_same(xishu.spmm(a, b), entries.toarray() @ b)
    assert_same(xishu.Matrix(a) @ b, entries.toarray() @ b)
    assert_same(left @ xishu.Matrix(a), left @ entries.toarray())
    x = numbers(a.shape[1])
    assert_same(xishu.spmv(a, x), entries.toarray() @ x)


@given(matrices(), st.sampled_from(REDUCTIONS), st.integers(0, 19))
def test_reductions_with_batches_and_heads(a, reduce, width):
    batch = numbers((2, 3, a.shape[1], width))
    expected = np.array([[reduced(a, b, reduce) for b in row] for row in batch])
    np.testing.assert_allclose(xishu.spmm(a, batch, reduce), expected)
    np.testing.assert_allclose(xishu.spmm(a, batch[1, 2], reduce), expected[1, 2])

    heads, features = a.with_values(numbers((a.nnz, 3))), numbers((a.shape[1], 3, width))
    np.testing.assert_allclose(
        xishu.spmm(heads, features, reduce), reduced(heads, features, reduce)
    )


@given(matrices(), st.sampled_from([(), (0,), (1,), (5,), (2, 3)]))
def test_linear(a, leading):
    x, bias = numbers((*leading, a.shape[1])), numbers(a.shape[0])
    assert_same(xishu.linear(x, a, bias), x @ a.to_dense().T + bias)


@pytest.mark.parametrize("first", TYPES, ids=str)
def test_types_promote_as_in_numpy(first):
    a = holey(5, 7, first)
    for second in TYPES:
        b = numbers((7, 3), second)
        expected = a @ b
        if expected.dtype.kind in "iu" and expected.itemsize < 4:
            expected = expected.astype(f"{expected.dtype.kind}4")
        for operand in xishu.Matrix(a), xishu.Matrix(a).with_values(a[a != 0]):
            assert_same(operand @ b, expected)
            assert_same(operand @ b[:, 0], expected[:, 0])
            assert_same(b.T @ operand.T, expected.T)


def test_bfloat16_and_long_double():
    a, b = holey(5, 7, ml_dtypes.bfloat16), numbers((7, 3), ml_dtypes.bfloat16)
    exact = a.astype(float) @ b.astype(float)
    assert_same(xishu.Matrix(a) @ b, exact.astype(ml_dtypes.bfloat16))
    assert_same(xishu.Matrix(a) @ b.astype(np.float16), exact.astype(np.float32))
    assert_same(xishu.Matrix(a) @ b.astype(np.longdouble), exact)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.int32])
def test_large_integers_are_exact_and_wrap(dtype):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    a, b = (rng.integers(limits.min, limits.max, shape, dtype) for shape in [(4, 9), (9, 3)])
    assert_same(xishu.Matrix(a) @ b, a @ b)
    assert_same(xishu.addmm(b[0], a, b), b[0] + a @ b)
    assert_same(xishu.sddmm(xishu.Matrix(np.ones((4, 3))), a, b).to_dense(), a @ b)
    with pytest.raises(ValueError, match="2\\^53"):
        xishu.spmm(xishu.Matrix(a), b, "max")


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_any_view_as_input_or_output(dtype, reduce):
    a, b = xishu.Matrix(holey(6, 5, dtype)), numbers((5, 19), dtype)
    expected = xishu.spmm(a, b, reduce)
    for view, out in itertools.product(views(b).values(), views(expected).values()):
        out[...] = np.nan
        assert xishu.spmm(a, view, reduce, out) is out
        np.testing.assert_allclose(out, expected, rtol=1e-6)
    for values in views(a.values).values():
        np.testing.assert_allclose(
            xishu.spmm(a.with_values(values), b, reduce), expected, rtol=1e-6
        )


def test_strides_that_are_no_whole_values():
    record = np.zeros(2, [("value", np.complex64), ("pad", np.float32)])
    record["value"] = [1j, 2]
    assert_same(xishu.Matrix(M) @ record["value"], np.array([4 + 1j, 6], np.complex64))


def test_out_may_be_wider_and_have_four_dimensions():
    a, b = xishu.Matrix(M), numbers((2, 3, 2, 4), np.float32)
    for out in np.empty((2, 3, 2, 4)), np.empty((4, 2, 3, 2), np.float32).T:
        np.testing.assert_array_equal(xishu.spmm(a, b, out=out), M @ b)
        np.testing.assert_array_equal(
            xishu.linear(b.swapaxes(2, 3), a, out=out.swapaxes(2, 3)), (M @ b).swapaxes(2, 3)
        )


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "A is 2 x 2 and B has shape \\(3, 1\\)", {"B": np.ones((3, 1))}),
        (ValueError, "shapes do not match", {"B": 1.0}),
        (ValueError, "one of sum, mean, max, min", {"reduce": "median"}),
        (TypeError, "B must hold numbers", {"B": [["a"], ["b"]]}),
        (TypeError, "B must hold numbers", {"B": None}),
        (TypeError, "B must be dense", {"B": scipy.sparse.eye(2)}),
        (TypeError, "masked", {"B": np.ma.ones((2, 1))}),
        (TypeError, "A must be a sparse matrix", {"A": M}),
        (TypeError, "complex numbers have no max", {"B": np.ones(2, complex), "reduce": "max"}),
        (ValueError, "out has shape", {"out": np.ones((2, 2))}),
        (ValueError, "read-only", {"out": np.broadcast_to(1.0, (2, 1))}),
        (TypeError, "cannot take", {"out": np.ones((2, 1), int)}),
        (TypeError, "out must be a NumPy array", {"out": [[0], [0]]}),
    ],
)
def test_bad_arguments(error, message, arguments):
    with pytest.raises(error, match=message):
        xishu.spmm(**{"A": xishu.Matrix(M), "B": np.ones((2, 1)), **arguments})
