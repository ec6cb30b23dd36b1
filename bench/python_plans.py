"""What a Matrix's plans cost and save, from its first product to its thousandth.

A Matrix that earns its plans is timed over 1 to 1,000 products, against the better of two others:
one that prepares at once, and one that drops what it has earned after every product.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

import xishu
from harness.race import Race, Suite

COUNTS = 1, 3, 10, 100, 1000

EARNED = Race("Against the better of never planning and at once", worst_target=1 / 3, detailed=True)
MEMORY = Race("Three times a matrix's bytes, against those with its plans", worst_target=1)


def random_graph(vertices: int, degree: int) -> scipy.sparse.csr_array:
    rng = np.random.default_rng(0)
    columns = np.sort(rng.integers(vertices, size=(vertices, degree), dtype=np.int32)).ravel()
    offsets = np.arange(0, columns.size + 1, degree, dtype=np.int32)
    values = rng.random(columns.size, np.float32)
    return scipy.sparse.csr_array((values, columns, offsets), (vertices, vertices))


def operand(rows: int, width: int, order: Any = "C") -> Any:
    return np.ones((rows, width), np.float32, order)


def times_after_counts(call: Callable[[], Any], before: Callable[[], Any]) -> list[float]:
    """The seconds that `before` and the first 1, 3, 10... calls take."""
    start, times = time.perf_counter(), []
    before()
    for count in range(1, COUNTS[-1] + 1):
        call()
        if count in COUNTS:
            times.append(time.perf_counter() - start)
    return times


def race_counts(suite: Suite, name: str, a: xishu.Matrix, width: int) -> None:
    b = operand(a.shape[1], width)

    def unplanned() -> None:
        a @ b
        a.drop_plans()

    a @ b
    sides: list[tuple[Callable[[], Any], Callable[[], Any]]] = [
        (partial(a.__matmul__, b), a.drop_plans),
        (partial(a.__matmul__, b), lambda: (a.drop_plans(), a.prepare(width))),
        (unplanned, a.drop_plans),
    ]
    rounds = [[times_after_counts(*side) for side in sides] for _ in range(3)]
    for count, (earned, at_once, never) in zip(COUNTS, np.median(rounds, axis=0).T, strict=True):
        suite.report(EARNED, name, str(count), earned, "foresight", min(at_once, never))


def race_memory(suite: Suite) -> None:
    a = xishu.Matrix(random_graph(40_000, 50))
    bare = a.nbytes
    for matrix in a, a.T:
        for order in "CF":
            for width in 8, 32, 100, 128, 512:
                matrix.prepare(width, order=order)
    suite.report(MEMORY, "16 MB", "bytes", a.nbytes, "the bound", 3 * bare)


def main() -> None:
    suite = Suite()
    graph = xishu.Matrix(random_graph(3_000, 14))
    weights = xishu.Matrix(np.random.default_rng(0).random((128, 2048), np.float32) // 0.9 * 0.5)
    for name, a in {"graph": graph, "transposed graph": graph.T, "weights": weights}.items():
        for width in 1, 32, 128:
            if suite.wants(EARNED, case := f"{name}, width {width}"):
                race_counts(suite, case, a, width)
    if suite.wants(MEMORY, "16 MB"):
        race_memory(suite)


if __name__ == "__main__":
    main()
