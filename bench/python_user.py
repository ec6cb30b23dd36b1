"""Xishu as a user times it: from Python with nothing set, counting construction, planning,
allocation and the first call, with resident memory beside the time.

The grid has 800 cases: five sizes and formats, each way round, four types and four widths. Each
call borrows and checks SciPy's arrays anew, and allocates its result, as SciPy does.
"""

import copy
import itertools
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse
import torch

import xishu
from harness import mkl_spmv
from harness.memory import Growth, growth_of
from harness.race import Race, Side, Suite, time_sides
from harness.tensors import csr_tensor

GRID = Race("The grid: `xishu.spmm` on SciPy's own matrix", worst_target=0.9)
ONCE = Race("`Matrix(S) @ B` once: a million vertices, 14 entries a row, width 32", 1.5)
MIXED = Race("`Matrix(S)` of float32, and ten products with a float64 vector", 1.2)
TRANSPOSED = Race("`xishu.spmm(S.T, B)` once, at width 40", 2)
SMALL = Race("96 × 400 tensors at width 32 as a `Matrix`, against PyTorch's CSR", worst_target=1)
SMALL_OWN = Race("The same on PyTorch's own tensor", worst_target=0.7)
SPMV = Race("SpMV with `out=` from 50,000 entries up, against MKL", 1.5)
# These have no peer, and fill tables of their own.
CALLS = Race("Python's cost for a call on a 4 × 4 `Matrix`")
HELD = Race("Memory held after five widths, both layouts and the transpose")
HUGE = Race("1,000 entries in a matrix of (2·10⁸)²")

SIZES = {"1e3": 10**3, "1e4": 10**4, "1e5": 10**5, "1e6": 10**6, "1e7": 10**7}
FORMATS = "csr", "csc", "coo", "bsr", "dia"
# The types of the matrix and of the dense operand.
TYPES = {
    "f32": ("float32", "float32"),
    "f64": ("float64", "float64"),
    "f32·f64": ("float32", "float64"),
    "c128": ("complex128", "complex128"),
}
WIDTHS = 1, 2, 7, 32
PER_ROW, BLOCK = 16, 4

rng = np.random.default_rng(0)


def dense(shape: tuple[int, ...], dtype: Any = "float32") -> Any:
    return rng.random(shape, np.float32).astype(dtype, copy=False)


def scattered(rows: int, cols: int, per_row: int) -> Any:
    """float32 CSR with about `per_row` entries in each row, sorted, at random columns."""
    offsets = np.cumsum(np.append(0, rng.poisson(per_row, rows)), dtype=np.int32)
    columns = rng.integers(0, cols, offsets[-1], np.int32)
    a = scipy.sparse.csr_array((dense(columns.shape), columns, offsets), (rows, cols))
    a.sort_indices()
    return a


def megabytes(size: int) -> str:
    return f"{max(size, 0) / 1e6:.0f} MB"


def fresh_growth(work: Side) -> Growth:
    xishu.release_memory()
    return growth_of(work)


class UserSuite(Suite):
    """Also gathers tables, which follow the races."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {}

    def note(self, heading: tuple[str, ...], *row: str) -> None:
        self.tables.setdefault(heading, []).append(row)

    def run_with_memory(self, race: Race, name: str, ours: Side, scipys: Side) -> None:
        peaks = [megabytes(fresh_growth(side).peak) for side in (ours, scipys)]
        self.note(("resident memory added, at its peak", "Xishu", "SciPy"), name, *peaks)
        self.run_until_clear(race, name, self.options.column, ours, "SciPy", scipys)

    def print_tables(self) -> None:
        for heading, rows in self.tables.items():
            for row in heading, ("---",) * len(heading), *rows:
                print("note\t| " + " | ".join(row) + " |")
            print("note\t")


# ---- The grid ----


@cache
def grid_matrix(format: str, entries: int) -> Any:
    """Twice as tall as wide, so that the transpose differs."""
    rows = entries // PER_ROW
    if format == "dia":
        offsets = np.arange(-PER_ROW // 2, PER_ROW // 2) * 3
        return scipy.sparse.dia_array((1 + dense((PER_ROW, rows)), offsets), (rows, rows))
    if format == "bsr":
        blocks = scattered(rows // BLOCK, rows // BLOCK // 2, PER_ROW // BLOCK)
        arrays = dense((blocks.nnz, BLOCK, BLOCK)), blocks.indices, blocks.indptr
        return scipy.sparse.bsr_array(arrays, tuple(BLOCK * n for n in blocks.shape))
    return scattered(rows, rows // 2, PER_ROW).asformat(format)


@cache
def grid_numbers(count: int, dtype: str) -> Any:
    """What the dense operands are cut from."""
    return dense((count,), dtype)


def race_grid(suite: UserSuite, size: str) -> None:
    """A case is named like "1e5 csc.T f64", and its column is the width."""
    for format, types, turn in itertools.product(FORMATS, TYPES, ("", ".T")):
        name = f"{size} {format}{turn} {types}"
        widths = [width for width in WIDTHS if suite.wants(GRID, name, str(width))]
        if not widths:
            continue
        a = copy.copy(grid_matrix(format, SIZES[size]))
        a.data = a.data.astype(TYPES[types][0], copy=False)
        a = a.T if turn else a
        numbers = grid_numbers(SIZES[size] // PER_ROW * max(WIDTHS), TYPES[types][1])
        for width in widths:
            b = numbers[: a.shape[1] * width].reshape(-1, width).squeeze()
            ours, theirs = partial(xishu.spmm, a, b), partial(a.__matmul__, b)
            suite.run_until_clear(GRID, name, str(width), ours, "SciPy", theirs)
    grid_matrix.cache_clear()
    grid_numbers.cache_clear()


# ---- Work that is done once ----


def race_one_off_work(suite: UserSuite) -> None:
    if suite.wants(ONCE, name := "one product"):
        graph, b = scattered(10**6, 10**6, 14), dense((10**6, 32))
        suite.run_with_memory(ONCE, name, lambda: xishu.Matrix(graph) @ b, lambda: graph @ b)

    tall = cache(lambda: scattered(40_000, 20_000, 400))
    if suite.wants(MIXED, name := "ten mixed products"):
        s, x = tall(), dense((20_000,), "float64")

        def ten_products(a: Any) -> Any:
            return sum(a @ x for _ in range(10))

        suite.run_with_memory(
            MIXED, name, lambda: ten_products(xishu.Matrix(s)), lambda: ten_products(s)
        )
    if suite.wants(TRANSPOSED, name := "one transposed product"):
        s, c = tall(), dense((40_000, 40))
        suite.run_with_memory(TRANSPOSED, name, lambda: xishu.spmm(s.T, c), lambda: s.T @ c)


# ---- Small products ----


def race_small_tensors(suite: UserSuite, percent: int) -> None:
    a, b = dense((96, 400)) * (dense((96, 400)) < percent / 100), torch.randn(400, 32)
    own, narrow = csr_tensor(a, torch.int64), csr_tensor(a, torch.int32)
    matrix, name = xishu.Matrix(own), f"{percent}% full"
    peers = {"PyTorch, int64": lambda: own @ b, "PyTorch, int32": lambda: narrow @ b}
    suite.run(SMALL, name, "", lambda: matrix @ b, peers)
    suite.run(SMALL_OWN, name, "", lambda: xishu.spmm(narrow, b), peers)


def race_spmv(suite: UserSuite, name: str, a: Any) -> None:
    a = scipy.sparse.csr_array((a.data, a.indices.astype("i"), a.indptr.astype("i")), a.shape)
    matrix, x, y = xishu.Matrix(a), dense((a.shape[1],)), dense((a.shape[0],))
    peers = {
        "MKL": mkl_spmv.product(a, x, optimized=False),
        "MKL, optimized": mkl_spmv.product(a, x, optimized=True),
    }
    matrix.prepare(1)  # Like MKL's, its plan is made before the race.
    suite.run(SPMV, name, "", lambda: xishu.spmv(matrix, x, out=y), peers, 2 * a.nnz, pause=0.02)


def small_calls(kind: Callable[[Any], Any]) -> Mapping[str, Side]:
    """Every operator, on arrays or on tensors."""
    x, y, b = kind(dense((4,))), kind(dense((4,))), kind(dense((4, 4)))
    a, column = xishu.Matrix(b), xishu.Matrix(b[:, :1])
    mask, places = kind(np.arange(4) < 2), kind(np.arange(4))
    return {
        "`A @ x`": lambda: a @ x,
        "`spmm`": lambda: xishu.spmm(a, b),
        '`spmm`, "max"': lambda: xishu.spmm(a, b, "max"),
        "`spmv(out=)`": lambda: xishu.spmv(a, x, out=y),
        '`spmv`, "min_plus" with a mask': lambda: xishu.spmv(a, x, "min_plus", mask),
        "`linear`": lambda: xishu.linear(b, a, x),
        "`sddmm`": lambda: xishu.sddmm(a, b, b),
        "`softmax`": lambda: xishu.softmax(a),
        "`spgemm`": lambda: xishu.spgemm(a, a),
        '`spmspv`, "min_plus"': lambda: xishu.spmspv(a, column, "min_plus"),
        "`mm`": lambda: xishu.mm(b, b),
        "`addmm`": lambda: xishu.addmm(b, b, b),
        "`gather`": lambda: xishu.gather(x, places),
    }


@torch.no_grad()
def time_calls(suite: UserSuite) -> None:
    heading = CALLS.name, "arrays", "tensors"
    on_arrays, on_tensors = small_calls(np.asarray), small_calls(torch.from_numpy)
    for name in on_arrays:
        if suite.wants(CALLS, name):
            times = time_sides([on_arrays[name], on_tensors[name]])
            suite.note(heading, name, *(f"{1e6 * t:.1f} µs" for t in times))
    for name, frozen in ("`SparseLinear`", False), ("`SparseLinear`, frozen", True):
        if suite.wants(CALLS, name):
            layer = xishu.nn.SparseLinear.from_dense(torch.nn.Linear(4, 4), frozen=frozen)
            (seconds,) = time_sides([partial(layer, torch.randn(4, 4))])
            suite.note(heading, name, "", f"{1e6 * seconds:.1f} µs")


# ---- Memory ----


def measure_held_memory(suite: UserSuite) -> None:
    s = scattered(40_000, 40_000, 50)
    size = s.data.nbytes + s.indices.nbytes + s.indptr.nbytes
    operands = [dense((40_000, width)) for width in (1, 8, 32, 100, 512)]
    operands += [np.asfortranarray(b) for b in operands]

    def use(rounds: int, kept: list[xishu.Matrix]) -> None:
        matrix = xishu.Matrix(s)
        for b, a in itertools.product(operands, (matrix, matrix.T)):
            for _ in range(max(1, rounds * 8 // max(b.shape[1], 8))):
                a @ b
        kept.append(matrix)

    for name, rounds in ("one product each", 1), ("up to 100 each", 100):
        if suite.wants(HELD, name):
            kept: list[xishu.Matrix] = []
            in_all = fresh_growth(partial(use, rounds, kept)).held
            by_matrix = -growth_of(kept.clear).held
            heading = f"{HELD.name}, for a matrix of {megabytes(size)}", "by it", "in all"
            suite.note(heading, name, f"{by_matrix / size:.1f}×", f"{in_all / size:.1f}×")


def measure_huge_shape(suite: UserSuite) -> None:
    side = 2 * 10**8
    rows, cols = rng.choice(rng.integers(0, side, 500), (2, 1000))
    a = xishu.Matrix.from_coo(rows, cols, dense((1000,)), (side, side))
    t = a.with_values(torch.rand(1000, requires_grad=True))
    column = xishu.Matrix.from_coo(cols[:10], [0] * 10, dense((10,)), (side, 1))
    work: dict[str, Side] = {
        '`to("auto")`': lambda: a.to("auto"),
        "`analyse`": a.analyse,
        "`sum_duplicates`": a.sum_duplicates,
        "`softmax`": lambda: xishu.softmax(a),
        "`softmax` and its gradient": lambda: xishu.softmax(t).values.sum().backward(),
        "`A @ A`": lambda: a @ a,
        "`A @ A` of tensors, and its gradient": lambda: (t @ t).values.sum().backward(),
        "`spmspv`": lambda: xishu.spmspv(a, column),
    }
    for name, call in work.items():
        if suite.wants(HUGE, name):
            (seconds,), peak = time_sides([call]), fresh_growth(call).peak
            heading = HUGE.name, "time", "resident memory added"
            suite.note(heading, name, f"{1e3 * seconds:.2f} ms", megabytes(peak))


def main() -> None:
    suite = UserSuite()
    race_one_off_work(suite)
    for percent in 2, 10:
        race_small_tensors(suite, percent)
    time_calls(suite)
    measure_held_memory(suite)
    measure_huge_shape(suite)
    for size in SIZES:
        race_grid(suite, size)
    for name, a in suite.matrices() if suite.options.race in SPMV.name else ():
        if a.nnz >= 50_000:
            race_spmv(suite, name, a)
    suite.print_tables()


if __name__ == "__main__":
    main()
