"""The solver of examples/conjugate_gradients.py, against SciPy's own matrices."""

from functools import partial

import numpy as np
import scipy.sparse.linalg
from threadpoolctl import ThreadpoolController

import conjugate_gradients
import xishu
from conjugate_gradients import Vector
from harness.race import Race, Suite

# A whole solve takes a few hundred iterations, all alike.
SIDE, ITERATIONS = 100, 5

SOLVE = Race(f"{ITERATIONS} iterations of `cg`, with BLAS on one thread", detailed=True)
CROWDED = Race("The same, with BLAS left alone", detailed=True)
PRODUCT = Race("One product", detailed=True)


def iterate(a: xishu.Matrix | scipy.sparse.sparray, b: Vector) -> Vector:
    x: Vector = scipy.sparse.linalg.cg(a, b, maxiter=ITERATIONS)[0]
    return x


def race_stencil(suite: Suite, points: int) -> None:
    a, b = conjugate_gradients.laplacian(SIDE, points), np.ones(SIDE**3)
    matrix, name = xishu.Matrix(a), f"{points} points"
    layouts = {"SciPy, CSR": a, "SciPy, DIA": matrix.to("dia").to_scipy()}
    products = {peer: partial(layout.dot, b) for peer, layout in layouts.items()}
    solves = {peer: partial(iterate, layout, b) for peer, layout in layouts.items()}
    with ThreadpoolController().limit(limits=1, user_api="blas"):
        suite.run(PRODUCT, name, "float64", partial(matrix.matvec, b), products)
        suite.run(SOLVE, name, "float64", partial(iterate, matrix, b), solves)
    suite.run(CROWDED, name, "float64", partial(iterate, matrix, b), solves)


def main() -> None:
    suite = Suite()
    for points in 7, 27:
        if suite.options.case in f"{points} points":
            race_stencil(suite, points)


if __name__ == "__main__":
    main()
