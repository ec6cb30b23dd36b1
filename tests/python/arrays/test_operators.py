"""SDDMM, softmax, the vector operators and addmm, on NumPy and SciPy."""

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from support import M, assert_same, holey, matrices, numbers, views

import xishu


@given(matrices(), st.integers(0, 20), st.sampled_from([np.float32, np.complex128, np.int64]))
def test_sddmm_keeps_the_order_of_entries(a, k, dtype):
    (rows, cols), (m, n) = a.coords, a.shape
    x, y = numbers((m, 2, k), dtype), numbers((n, 2, k), dtype, seed=1)
    expected = (x[rows] * y[cols]).sum(-1)
    assert_same(xishu.sddmm(a, x, y).values, expected)
    assert_same(xishu.sddmm(a, x[:, 0], y[:, 0].T).values, expected[:, 0])
    x, y = x.sum(-1), y.sum(-1)
    assert_same(xishu.sddmm(a, x, y, "add").values, x[rows] + y[cols])
    assert_same(xishu.sddmm(a, x[:, 1], y[:, 1], "add").values, x[rows, 1] + y[cols, 1])


@given(matrices())
def test_softmax(a):
    for operand in a, a.astype(np.int32), a.with_values(numbers((a.nnz, 3))):
        rows, result = a.coords[0], xishu.softmax(operand).values
        assert result.shape == operand.values.shape
        for i in np.unique(rows):
            expected = scipy.special.softmax(operand.values[rows == i], axis=0)
            np.testing.assert_allclose(result[rows == i], expected, rtol=1e-12)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "dok"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_a_scipy_operand_gives_a_result_of_its_kind(format, kind):
    a = getattr(scipy.sparse, f"{format}_{kind}")(np.array([[1.0, 2.0], [0.0, 3.0]]))
    result = xishu.sddmm(a, [[1.0], [2.0]], [[10.0, 20.0]])
    assert type(result) is type(a)
    assert_same(result.toarray()[0], np.array([10.0, 20.0]))
    assert type(xishu.softmax(a)) is type(a)
    assert type(xishu.spgemm(a, a)) is getattr(scipy.sparse, f"csr_{kind}")


def test_a_result_shares_nothing_with_its_scipy_operand():
    a = scipy.sparse.csr_array(holey(4, 4))
    result = xishu.softmax(a)
    assert not np.shares_memory(result.indices, a.indices)


@pytest.mark.parametrize("dtype", [*"?bhlLefdFD", ml_dtypes.bfloat16])
def test_vector_operators(dtype):
    y, values, indices = numbers(9, dtype), numbers(6, dtype, 1), np.array([8, 0, 3, 3, 8, 1])
    assert_same(xishu.gather(y, indices.reshape(2, 3)), y[indices.reshape(2, 3)])
    scattered, added = y.copy(), y.copy()
    scattered[indices] = values
    np.add.at(added, indices, values)
    assert_same(xishu.scatter(y, indices, values), scattered)
    assert_same(xishu.axpby(y, indices, values), added)
    assert xishu.spvv(y, indices, values) == np.dot(values, y[indices])
    assert xishu.spvv(y, indices, values, conjugate=True) == np.vdot(values, y[indices])


def test_vector_operators_take_any_view_and_work_in_place():
    values = numbers(4)
    for indices in views(np.array([4, 0, 4, 2], np.uint16)).values():
        for y in views(np.arange(5.0)).values():
            assert_same(xishu.gather(y, indices), np.array([4.0, 0.0, 4.0, 2.0]))
            expected = 3 * np.arange(5.0) + 2 * np.bincount([4, 0, 4, 2], values)
            assert xishu.axpby(y, indices, values, 2, 3, out=y) is y
            np.testing.assert_array_equal(y, expected)
    y = np.arange(4.0)
    assert_same(xishu.gather(y, [3, 2, 1, 0], out=y), np.arange(4.0)[::-1])
    assert_same(xishu.gather(y, []), np.empty(0))


@pytest.mark.parametrize("index", [-1, 3, 2**40, 2**64 - 1])
def test_a_bad_index_is_an_index_error(index):
    y = np.ones(3)
    with pytest.raises(IndexError):
        xishu.gather(y, np.array([index]))
    for update in xishu.scatter, xishu.axpby:
        with pytest.raises(IndexError):
            update(y, np.array([0, index], np.array(index).dtype), [5.0, 5.0], out=y)
    assert_same(y, np.ones(3))


@given(st.tuples(*[st.integers(0, 20)] * 3), st.sampled_from("efdFDlb"), st.integers(0, 4))
def test_addmm(sizes, dtype, broadcast):
    m, k, n = sizes
    addend = numbers([(), (n,), (m, 1), (1, n), (m, n)][broadcast], dtype)
    a, b = numbers((m, k), dtype), numbers((n, k), dtype, 1).T
    result = np.int32 if dtype == "b" else dtype
    expected = 2 * addend.astype(result) - 3 * (a.astype(result) @ b.astype(result))
    assert_same(xishu.addmm(addend, a, b, beta=2, alpha=-3), expected)


def test_addmm_scalars_set_the_kind_but_not_the_size():
    assert xishu.addmm(1.0, M, M, alpha=0.5).dtype == np.float32
    assert_same(xishu.addmm(0, M, M, alpha=1j), (1j * M @ M).astype(np.complex64))
    assert_same(xishu.addmm([[1]], [[2]], [[3]], alpha=0.5), np.array([[4.0]]))


@pytest.mark.parametrize("schedule", ["sliced_k", "split_k", "stream_k", "auto"])
def test_gemm_schedules(schedule):
    xishu.set_gemm_schedule(schedule)
    assert xishu.get_gemm_schedule() == schedule
    a = numbers((40, 900))
    assert_same(xishu.addmm(0, a, a.T), a @ a.T)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"not \(2, 3\) and \(2, 3\)", lambda a: xishu.sddmm(a, *np.ones((2, 2, 3)))),
        (ValueError, "must have shapes", lambda a: xishu.sddmm(a, np.ones(2), np.ones(3), "add")),
        (ValueError, "one of dot, add", lambda a: xishu.sddmm(a, M, M, "mul")),
        (TypeError, "real", lambda a: xishu.softmax(a.astype(complex))),
        (ValueError, "bias has shape", lambda a: xishu.linear(M, a, np.ones(3))),
        (ValueError, "must end in 2", lambda a: np.ones(3) @ a),
        (ValueError, "must be a vector", lambda a: xishu.spmv(a, M)),
        (ValueError, "must be a vector", lambda a: xishu.gather(M, [0])),
        (TypeError, "integers", lambda a: xishu.gather(M[0], [0.0])),
        (TypeError, "integers", lambda a: xishu.gather(M[0], [True])),
        (ValueError, "indices has shape", lambda a: xishu.scatter(M[0], [0], [1, 2])),
        (ValueError, "broadcast", lambda a: xishu.addmm(np.ones(3), M, M)),
        (ValueError, "mat1 and mat2", lambda a: xishu.addmm(0, M, np.ones((3, 2)))),
        (TypeError, "mat1 must be dense", lambda a: xishu.addmm(0, a, M)),
        (TypeError, "alpha must be a number", lambda a: xishu.addmm(0, M, M, alpha="2")),
        (ValueError, "-1", lambda a: xishu.set_num_threads(-1)),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call(xishu.Matrix(M))


def test_a_python_number_never_wraps_into_a_narrow_type():
    x = np.ones((1, 2), np.int8)
    assert xishu.addmm(1000, x, x.T, beta=2).tolist() == [[2002]]
    assert xishu.addmm(0, x, x.T, alpha=2**70).tolist() == [[2.0**71]]
    assert xishu.addmm(np.nan, x, x.T, beta=0).tolist() == [[2]]
    with pytest.raises(ValueError, match="1000 does not fit in int8"):
        xishu.scatter(x[0], 1, 1000)
    with pytest.raises(ValueError, match="alpha is too large"):
        xishu.addmm(0, x, x.T, alpha=10**400)
