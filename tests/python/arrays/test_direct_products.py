"""One-off products of CSC and COO, and float32 values against float64 operands."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import xishu

ROWS, COLS = 3000, 400


@pytest.fixture(autouse=True)
def keep_threads():
    threads = xishu.get_num_threads()
    yield
    xishu.set_num_threads(threads)


def arranged(order, dtype=np.float32):
    """Enough entries to share out, with duplicates, and with most of them in the first rows."""
    rng = np.random.default_rng(1)
    count = 120_000
    row, col = (rng.random(count) ** 2 * ROWS).astype(np.int32), rng.integers(0, COLS, count)
    values = rng.standard_normal(count) + 1j * rng.standard_normal(count)
    values = (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)
    by = {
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
