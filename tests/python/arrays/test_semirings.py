import ctypes
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support import SCIPY_VERSION, M, assert_same, holey, matrices, numbers

import xishu

SEMIRINGS = {
    "plus_times": (np.sum, np.multiply, 0),
    "min_plus": (np.min, np.add, np.inf),
    "max_plus": (np.max, np.add, -np.inf),
    "max_times": (np.max, np.multiply, -np.inf),
    "max_min": (np.max, np.minimum, -np.inf),
    "or_and": (np.any, np.logical_and, 0),
    "plus_pair": (np.sum, lambda x, y: 1, 0),
}


def entries_of(a):
    found = {}
    for i, j, value in zip(*a.coords, a.values, strict=True):
        found[i, j] = found.get((i, j), 0) + value
    return found


def product_of(a, b, semiring):
    add, multiply, _ = SEMIRINGS[semiring]
    terms, right = {}, entries_of(b)
    for (i, k), x in entries_of(a).items():
        for j in range(b.shape[1]):
            if (k, j) in right:
                terms.setdefault((i, j), []).append(multiply(x, right[k, j]))
    return {place: add(values) for place, values in terms.items()}


@given(matrices(7, 9), matrices(9, 8), matrices(7, 8), st.sampled_from(list(SEMIRINGS)))
def test_spgemm(a, b, mask, semiring):
    expected, places = product_of(a, b, semiring), entries_of(mask)
    result = xishu.spgemm(a, b, semiring)
    assert list(entries_of(result).items()) == sorted(expected.items())
    for complement in False, True:
        masked = xishu.spgemm(a, b, semiring, mask, complement=complement)
        assert entries_of(masked) == {
            p: v for p, v in expected.items() if (p in places) != complement
        }


@given(matrices(7, 9), matrices(9, 1), st.sampled_from(list(SEMIRINGS)), st.booleans())
def test_vector_products(a, x, semiring, complement):
    mask = numbers(7, bool)
    expected = product_of(a, x, semiring)
    assert entries_of(xishu.spmspv(a, x, semiring)) == expected
    masked = xishu.spmspv(a, x, semiring, mask, complement=complement)
    assert entries_of(masked) == {p: v for p, v in expected.items() if mask[p[0]] != complement}

    full = xishu.Matrix.from_coo(range(9), [0] * 9, numbers(9), (9, 1))
    sums, identity = product_of(a, full, semiring), SEMIRINGS[semiring][2]
    y = np.array([sums.get((i, 0), identity) for i in range(7)], float)
    options = {"semiring": semiring, "mask": mask, "complement": complement}
    assert_same(xishu.spmv(a, full.values, **options), np.where(mask != complement, y, identity))
    out = np.full(7, 99.0)
    assert_same(xishu.spmv(a, full.values, out=out, **options), np.where(mask != complement, y, 99))


def test_top_k():
    a, eye = xishu.Matrix([[3, 1, 2]]), xishu.Matrix(np.eye(3, dtype=int))
    assert_same(xishu.spgemm(a, eye, top_k=2).to_dense(), np.array([[3, 0, 2]]))
    assert_same(xishu.spgemm(a, eye, top_k=1, keep="smallest").to_dense(), np.array([[0, 1, 0]]))


def test_kinds_and_types():
    a, b = holey(5, 5, np.float32), holey(5, 5, np.int64, 1)
    assert_same((xishu.Matrix(a) @ scipy.sparse.csc_array(b)).to_dense(), a @ b)
    assert_same((scipy.sparse.csr_array(b) @ xishu.Matrix(a)).toarray(), b @ a)
    x = b[:, :1] if SCIPY_VERSION < (1, 13) else b[:, 0]  # Its first with one dimension.
    assert_same(xishu.spmspv(scipy.sparse.csr_array(a), scipy.sparse.coo_array(x)).toarray(), a @ x)
    half = xishu.Matrix(a, dtype=ml_dtypes.bfloat16)
    assert_same((half @ half).to_dense(), (a @ a).astype(ml_dtypes.bfloat16))


def test_a_custom_semiring_is_called_from_the_threads():
    binary = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_float)] * 3)

    @binary
    def least(out, x, y):
        out[0] = min(x[0], y[0])

    @binary
    def plus(out, x, y):
        out[0] = x[0] + y[0]

    class Cfunc:  # All that Numba's has to have.
        address = ctypes.cast(plus, ctypes.c_void_p).value

    xishu.set_num_threads(3)
    a = xishu.Matrix(holey(200, 200, density=0.06))
    semiring = xishu.Semiring(least, Cfunc(), np.inf, np.float32)
    expected = xishu.spgemm(a, a, "min_plus").astype(np.float32)
    assert_same(xishu.spgemm(a, a, semiring).values, expected.values)
    x = numbers(200, np.float32)
    assert_same(
        xishu.spmv(a, x, semiring=semiring), xishu.spmv(a.astype("f"), x, semiring="min_plus")
    )
    with pytest.raises(TypeError, match="takes float32"):
        xishu.spgemm(a.astype(complex), a, semiring)
    with pytest.raises(TypeError, match="add must be a ctypes function"):
        xishu.Semiring(min, plus, 0, np.float32)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "min_plus", {"semiring": "tropical"}),
        (TypeError, "semiring must be", {"semiring": min}),
        (ValueError, "shapes do not match", {"B": scipy.sparse.eye(3)}),
        (ValueError, "mask is 3 x 3", {"mask": scipy.sparse.eye(3)}),
        (TypeError, "B must be a sparse", {"B": M}),
        (ValueError, "top_k is 0", {"top_k": 0}),
        (ValueError, "needs a mask", {"complement": True}),
    ],
)
def test_bad_arguments(error, message, arguments):
    with pytest.raises(error, match=message):
        xishu.spgemm(**{"A": xishu.Matrix(M), "B": xishu.Matrix(M), **arguments})


def test_a_semiring_has_an_exact_identity_and_stays_in_its_process():
    for identity in np.inf, 0.5, 2**31:
        with pytest.raises(ValueError, match="does not fit in int32"):
            xishu.Semiring(1, 1, identity, np.int32)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(xishu.Semiring(1, 1, 0, np.int32))


def test_an_exception_in_a_semiring_reaches_the_caller():
    @ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * 3)
    def divide(out, x, y):
        out[0] = x[0] / (y[0] - 1)

    semiring, hook = xishu.Semiring(divide, divide, 0, np.float64), sys.unraisablehook
    A, out = xishu.Matrix(np.eye(3)), np.full(3, 7.0)
    for product in [
        lambda: xishu.spmv(A, np.ones(3), semiring, out=out),
        lambda: xishu.spmv(A, np.ones(3), semiring, [True, False, True], out=out),
        lambda: xishu.spgemm(A, A, semiring),
        lambda: xishu.spmspv(A, xishu.Matrix(np.ones((3, 1))), semiring),
    ]:
        with pytest.raises(ZeroDivisionError):
            product()
    assert out.tolist() == [7] * 3 and sys.unraisablehook is hook
