"""Solves Poisson's equation in a cube by SciPy's conjugate gradients, with each kind of matrix.

    python examples/conjugate_gradients.py [--side 100] [--points 27]

A xishu.Matrix goes wherever scipy.sparse.linalg takes an operator.
"""

import argparse
import time

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

import xishu

Vector = NDArray[np.float64]


def laplacian(side: int, points: int) -> scipy.sparse.csr_array:
    """The stencil of 7 or 27 points on a grid of side ** 3, which is zero beyond its faces."""
    line = scipy.sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    combine = scipy.sparse.kron if points == 27 else scipy.sparse.kronsum
    a = combine(combine(line, line, "csr"), line, "csr")
    a.data[:] = -1
    a.setdiag(points - 1)
    return a


def solve(a: xishu.Matrix | scipy.sparse.sparray, b: Vector) -> tuple[Vector, int]:
    """Returns x with a @ x = b, and the number of iterations."""
    steps: list[None] = []
    x, failed = scipy.sparse.linalg.cg(a, b, rtol=1e-8, callback=lambda _: steps.append(None))
    if failed:
        raise RuntimeError(f"no solution after {len(steps)} iterations")
    return x, len(steps)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--points", type=int, choices=(7, 27), default=27, help="default: 27")
    options = parser.parse_args(arguments)
    if options.side < 2:
        parser.error("--side must be at least 2")

    a, b = laplacian(options.side, options.points), np.ones(options.side**3)
    print(f"{len(b):,} unknowns, {a.nnz:,} entries")
    for name, convert in ("SciPy", scipy.sparse.csr_array), ("Xishu", xishu.Matrix):
        start = time.perf_counter()
        x, iterations = solve(convert(a), b)
        seconds = time.perf_counter() - start
        residual = np.linalg.norm(b - a @ x) / np.linalg.norm(b)
        print(f"{name}: {iterations} iterations, residual {residual:.1e}, {seconds:.2f} s in all")


if __name__ == "__main__":
    main()
