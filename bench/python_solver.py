"""SciPy's iterative solvers on a Matrix, against SciPy's own matrices, with nothing set.

On the Laplacian of a grid, the peer is the faster of SciPy's CSR and DIA. On graphs of 8
communities with 15 entries a row, it is SciPy's CSR in float64.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse.linalg

import conjugate_gradients
import xishu
from conjugate_gradients import Vector
from harness.race import Race, Suite

# A whole solve takes a few hundred iterations, all alike.
SIDE, ITERATIONS = 100, 5
COMMUNITIES, DEGREE = 8, 14

PRODUCT = Race("One product with a stencil", detailed=True)
STENCIL = Race(f"{ITERATIONS} iterations of `cg` on a stencil", worst_target=1.1, detailed=True)
GRAPH = Race("Solvers on a graph, from making the `Matrix`", worst_target=1.1, detailed=True)


def iterate(a: xishu.Matrix | scipy.sparse.sparray, b: Vector) -> Vector:
    x: Vector = scipy.sparse.linalg.cg(a, b, maxiter=ITERATIONS)[0]
    return x


def race_stencil(suite: Suite, points: int) -> None:
    a, b = conjugate_gradients.laplacian(SIDE, points), np.ones(SIDE**3)
    matrix, name = xishu.Matrix(a), f"{points} points"
    layouts = {"SciPy, CSR": a, "SciPy, DIA": matrix.to("dia").to_scipy()}
    products = {peer: partial(layout.dot, b) for peer, layout in layouts.items()}
    solves = {peer: partial(iterate, layout, b) for peer, layout in layouts.items()}
    suite.run(PRODUCT, name, "float64", partial(matrix.matvec, b), products)
    suite.run(STENCIL, name, "float64", partial(iterate, matrix, b), solves)


def normalised_graph(vertices: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """D^-1/2 (A + I) D^-1/2, where nine edges in ten stay within a community."""
    ends = rng.integers(vertices, size=(2, vertices * DEGREE // 2), dtype=np.int32)
    within = rng.random(ends.shape[1]) < 0.9
    ends[1, within] += ends[0, within] % COMMUNITIES - ends[1, within] % COMMUNITIES
    a = scipy.sparse.coo_array((np.ones(ends.shape[1]), ends), (vertices, vertices))
    a = a + a.T + scipy.sparse.eye_array(vertices)
    scale = scipy.sparse.diags_array(a.sum(1) ** -0.5)
    return scipy.sparse.csr_array(scale @ a @ scale)


def race_graph(suite: Suite, vertices: int, name: str) -> None:
    rng, linalg = np.random.default_rng(0), scipy.sparse.linalg
    graph, x = normalised_graph(vertices, rng), rng.random((vertices, COMMUNITIES))
    laplacian, b = 1.001 * scipy.sparse.eye_array(vertices, format="csr") - graph, x[:, 0].copy()
    solvers: dict[str, tuple[Any, Callable[[Any], Any]]] = {
        "eigsh": (graph, lambda a: linalg.eigsh(a, k=COMMUNITIES, v0=b)[0]),
        "lobpcg": (graph, lambda a: linalg.lobpcg(a, x.copy(), maxiter=10)[0]),
        "cg": (laplacian, lambda a: linalg.cg(a, b, rtol=1e-10)[0]),
    }
    for column, (a, solve) in solvers.items():
        ours, theirs = partial(on_matrix, solve, a), partial(solve, a)
        suite.run_until_clear(GRAPH, name, column, ours, "SciPy", theirs)


def on_matrix(solve: Callable[[Any], Any], a: scipy.sparse.sparray) -> Any:
    return solve(xishu.Matrix(a))


def main() -> None:
    suite = Suite()
    warnings.filterwarnings("ignore", "Exited ")  # lobpcg is stopped early.
    for points in 7, 27:
        if any(suite.wants(race, f"{points} points", "float64") for race in (PRODUCT, STENCIL)):
            race_stencil(suite, points)
    for vertices in 4_000, 20_000, 100_000:
        name = f"{vertices:,} vertices"
        if suite.options.case in name:
            race_graph(suite, vertices, name)


if __name__ == "__main__":
    main()
