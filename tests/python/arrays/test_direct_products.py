"""One-off products of CSC, COO, BSR and DIA, and float32 values against float64 operands."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from support import assert_same, holey, numbers, views

import xishu

ROWS, COLS = 3000, 400


def arranged(order, dtype=np.float32):
    """Enough entries to share out, with duplicates, and with most of them in the first rows."""
    rng = np.random.default_rng(1)
    count = 120_000
    row, col = (rng.random(count) ** 2 * ROWS).astype(np.int32), rng.integers(0, COLS, count)
    values = rng.standard_normal(count) + 1j * rng.standard_normal(count)
    values = (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)
    if "banded" in order:
        row = (col * (ROWS // COLS) + row % 150).astype(np.int32)
    by = {
        "csc, banded": np.lexsort((row, col)),
        "csc, banded and shuffled": np.argsort(col, kind="stable"),
        "csc": np.lexsort((row, col)),
        "csc, one column shuffled": np.lexsort((np.where(col == COLS - 9, 0, row), col)),
        "csc, shuffled": np.argsort(col, kind="stable"),
        "coo": np.argsort(row, kind="stable"),
        "coo, nearly sorted": np.roll(np.argsort(row, kind="stable"), 1),
        "coo, shuffled": np.arange(count),
    }[order]
    row, col, values = row[by], col[by].astype(np.int32), values[by]
    if order.startswith("coo"):
        return scipy.sparse.coo_array((values, (row, col)), shape=(ROWS, COLS))
    offsets = np.searchsorted(col, np.arange(COLS + 1))
    return scipy.sparse.csc_array((values, row, offsets), shape=(ROWS, COLS))


ORDERS = [
    "csc",
    "csc, banded",
    "csc, banded and shuffled",
    "csc, one column shuffled",
    "csc, shuffled",
    "coo",
    "coo, nearly sorted",
    "coo, shuffled",
]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_bits_follow_neither_threads_nor_width_nor_layout(order, dtype):
    S = arranged(order, dtype)
    B = np.random.default_rng(2).standard_normal((COLS, 70)).astype(dtype)
    xishu.set_num_threads(1)
    whole = xishu.spmm(S, B)
    np.testing.assert_allclose(whole, S @ B, atol=3000 * np.finfo(dtype).eps * 4)
    for threads in (2, 5):
        xishu.set_num_threads(threads)
        for width in (1, 3, 7, 70):
            np.testing.assert_array_equal(xishu.spmm(S, B[:, :width]), whole[:, :width])
        by_columns = np.full((20, ROWS), np.nan, dtype).T
        xishu.spmm(S, np.asfortranarray(B[:, :20]), out=by_columns)
        np.testing.assert_array_equal(by_columns, whole[:, :20])


@pytest.mark.parametrize("order", ORDERS)
def test_terms_are_added_in_stored_order(order):
    S = arranged(order)
    entries = S if S.format == "coo" else S.tocoo()
    chain = np.zeros(ROWS, np.float32)
    np.add.at(chain, entries.row, entries.data)  # Times 1, a fused multiply-add is an addition.
    np.testing.assert_array_equal(xishu.spmm(S, np.ones(COLS, np.float32)), chain)


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("shape", [(COLS,), (COLS, 5), (COLS, 40), (2, COLS, 3)])
@pytest.mark.parametrize("wrap", [lambda S: S, xishu.Matrix])
def test_float32_values_act_as_their_float64_copy(format, shape, wrap):
    S = arranged("csc").asformat(format)
    S.sum_duplicates()
    B = np.random.default_rng(3).standard_normal(shape)
    found = xishu.spmm(wrap(S), B)
    assert found.dtype == np.float64
    is_widened_as_read = format != "bsr" and len(shape) < 3  # And so has no plan.
    copy = S.astype(np.float64)
    np.testing.assert_array_equal(found, xishu.spmm(copy if is_widened_as_read else wrap(copy), B))


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_float32_values_are_not_copied(format):
    S, x = arranged("csc").asformat(format), np.ones(COLS)
    tracemalloc.start()
    xishu.spmm(S, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < S.data.nbytes / 4


def diagonals(shape, length, dtype):
    """With zeros among the entries, and NaN wherever a diagonal is outside the matrix."""
    offsets = np.array([3, -shape[0] - 1, 0, -40, 70, shape[1] - 1, 1 - shape[0] // 2, -1])
    data, col = numbers((len(offsets), length), dtype), np.arange(length)
    row = col - offsets[:, None]
    inside = (row >= 0) & (row < shape[0]) & (col < shape[1])
    dense = np.zeros(shape, dtype)
    dense[row[inside], np.broadcast_to(col, row.shape)[inside]] = data[inside]
    return scipy.sparse.dia_array((np.where(inside, data, np.nan), offsets), shape), dense


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(900, 300), (300, 900)])
@pytest.mark.parametrize("length", [0, 200, 1000])
def test_diagonals_of_any_length(shape, length, dtype):
    S, dense = diagonals(shape, length, dtype)
    for width in 1, 2, 7, 70:
        B, C = numbers((shape[1], width), np.result_type(dtype, "f8")), numbers((shape[0], width))
        assert_same(xishu.spmm(S, B), dense @ B)
        assert_same(xishu.spmm(S, B.astype(dtype)), dense @ B.astype(dtype))
        assert_same(xishu.Matrix(S).T @ C, dense.T @ C)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("poison", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("place", [(0, 0), (17, 1), (36, 2)])
def test_the_zeros_of_diagonals_never_meet_what_is_not_finite(place, poison, dtype):
    data = np.ones((1, 37), dtype)
    data[0, place[0]] = 0
    S, B = scipy.sparse.dia_array((data, [0]), (37, 37)), numbers((37, 3), dtype)
    expected = data.T * B
    B[place] = complex(0, poison) if B.dtype.kind == "c" else poison
    for layout in views(B).values():
        assert_same(xishu.spmm(S, layout), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("block", [(1, 1), (1, 5), (4, 4), (7, 3), (70, 2)])
def test_blocks_of_any_shape(block, dtype):
    dense = holey(420, 180, dtype, density=0.05)
    S = scipy.sparse.bsr_array(dense, blocksize=block)
    for width in 1, 2, 7, 70:
        for B in numbers((180, width), dtype), numbers((width, 180), np.result_type(dtype, "f8")).T:
            assert_same(xishu.spmm(S, B), dense @ B)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("format", ["dia", "bsr"])
def test_a_plan_splits_no_row_that_is_whole_without_it(format):
    rng = np.random.default_rng(4)
    dense, B = rng.standard_normal((3, 1500)), rng.standard_normal((1500, 8))
    A = xishu.Matrix(dense).to(format, block_shape=(1, 4))
    first, bare = A @ B, A.nbytes
    assert A.prepare(8).nbytes > bare
    assert_same(A @ B, first)


def test_bad_blocks_and_diagonals_are_refused():
    blocks = scipy.sparse.bsr_array(np.eye(4, dtype=complex), blocksize=(2, 2))
    blocks.indices[1] = 2
    with pytest.raises(IndexError, match="is 2"):
        xishu.spmm(blocks, np.ones((4, 3), complex))
    S = scipy.sparse.dia_array((np.ones((2, 4)), [0, 1]), (4, 4))
    S.offsets = np.array([0, 2**62])
    with pytest.raises(IndexError, match="diagonals"):
        xishu.spmm(S, np.ones((4, 3)))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_product_long_enough_to_cancel_has_the_same_bits(order, dtype):
    S = arranged(order)
    B = np.random.default_rng(2).standard_normal((COLS, 300)).astype(dtype)
    for threads in 1, 3:
        xishu.set_num_threads(threads)
        narrow = np.hstack([xishu.spmm(S, B[:, j : j + 100]) for j in (0, 100, 200)])
        np.testing.assert_array_equal(xishu.spmm(S, B), narrow)
