"""Small operands with whole values, so that results compare exactly."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

import xishu

ROOT = Path(__file__).resolve().parents[2]
SCIPY_VERSION = tuple(map(int, scipy.__version__.split(".")[:2]))
FORMATS = ["csr", "csc", "coo", "bsr", "ell", "dia", "dok", "bitmap"]
M = np.array([[1, 2], [0, 3]], np.float32)


def numbers(shape, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    values = rng.integers(0 if kind in "ub" else -3, 2 if kind == "b" else 4, shape)
    return np.asarray(values + 1j * rng.integers(-3, 4, shape) if kind == "c" else values, dtype)


def holey(rows, cols, dtype=np.float64, seed=0, density=0.4):
    """A dense matrix that is mostly zeros."""
    kept = np.random.default_rng(seed + 1000).random((rows, cols)) < density
    return (numbers((rows, cols), dtype, seed) * kept).astype(dtype)


@st.composite
def entry_lists(draw, rows=None, cols=None):
    """SciPy's COO, unsorted, with duplicates, stored zeros and perhaps nothing at all."""
    rows, cols = (draw(st.integers(0, 20)) if n is None else n for n in (rows, cols))
    nnz = draw(st.integers(0, 60)) if rows and cols else 0
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    places = [rng.integers(0, max(n, 1), nnz) for n in (rows, cols)]
    return scipy.sparse.coo_array((rng.integers(-3, 4, nnz).astype(float), places), (rows, cols))


@st.composite
def matrices(draw, rows=None, cols=None):
    """A Matrix in any format, perhaps as the transpose of what is stored."""
    entries, format = draw(entry_lists(rows, cols)), draw(st.sampled_from([None, *FORMATS]))
    if draw(st.booleans()):
        return xishu.Matrix(entries.T, format=format).T
    return xishu.Matrix(entries, format=format)


def dense_of(a):
    """From its entries alone."""
    dense = np.zeros((*a.shape, *a.values.shape[1:]), a.values.dtype)
    np.add.at(dense, a.coords, a.values)
    return dense


def reduced(a, b, reduce):
    rows, cols = a.coords
    result = np.zeros((a.shape[0], *b.shape[1:]))
    for i in np.unique(rows):
        result[i] = getattr(np, reduce)(a.values[rows == i][..., None] * b[cols[rows == i]], axis=0)
    return result


def views(x):
    """The same values, laid out in every way that NumPy allows."""
    backwards = (slice(None, None, -1),) * x.ndim
    record = np.zeros(x.shape, [("byte", "u1"), ("value", x.dtype)])
    record["value"] = x
    return {
        "plain": x.copy(),
        "fortran": np.asfortranarray(x).copy("F"),
        "reversed": x[backwards].copy()[backwards],
        "spaced": np.repeat(x, 3, axis=-1)[..., ::3],
        "swapped": x.astype(x.dtype.newbyteorder()),
        "misaligned": record["value"],
    }


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def run_alone(code):
    """In a fresh interpreter."""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)
