"""The xishu package against SciPy and PyTorch. Every side allocates its result.

Products are in float32 at width 128, and SDDMM also runs at width 32. PyTorch's side is the faster
of 32- and 64-bit indices. Training is `A.with_values(v) @ B` against `torch.sparse.mm(A, B,
"sum")`, and SDDMM is against `torch.sparse.sampled_addmm`.
"""

from typing import Any

import numpy as np
import scipy.sparse
import torch

import xishu
from harness.race import Race, Side, Suite
from harness.tensors import csr_tensor

WIDTH = 128

SCIPY = Race("`A @ B`, against SciPy", 6)
PYTORCH = Race("`A @ B`, against PyTorch's CSR", 1.7)
IN_PLACE = Race("`xishu.spmm` on PyTorch's CSR itself, with no plan")
TRAINING = Race("Forward and both gradients", 4)
SDDMM = Race("SDDMM", 3)
TINY = Race("A 4 × 3 matrix, against SciPy", 1, 1)
LINEAR = Race("`SparseLinear`, against a dense 768 → 3072 layer", detailed=True)


def csr_tensors(a: Any) -> dict[str, torch.Tensor]:
    """With each type of index, since neither is always the faster."""
    return {f"PyTorch, {dtype}": csr_tensor(a, dtype) for dtype in (torch.int32, torch.int64)}


def race_products(suite: Suite, name: str, a: Any) -> None:
    matrix, b, tensors = xishu.Matrix(a), torch.randn(a.shape[1], WIDTH), csr_tensors(a)
    array, work, column = b.numpy(), 2 * a.nnz * WIDTH, str(WIDTH)
    suite.run(SCIPY, name, column, lambda: matrix @ array, {"SciPy": lambda: a @ array}, work)

    def product(tensor: torch.Tensor) -> Side:
        return lambda: tensor @ b

    peers, own = {peer: product(t) for peer, t in tensors.items()}, next(iter(tensors.values()))
    suite.run(PYTORCH, name, column, lambda: matrix @ b, peers, work)
    suite.run(IN_PLACE, name, column, lambda: xishu.spmm(own, b), peers, work)


def race_training(suite: Suite, name: str, a: Any) -> None:
    matrix, values = xishu.Matrix(a), torch.tensor(a.data, requires_grad=True)
    b, grad = torch.randn(a.shape[1], WIDTH, requires_grad=True), torch.randn(a.shape[0], WIDTH)

    def ours() -> tuple[torch.Tensor, ...]:
        c = matrix.with_values(values) @ b
        return c, *torch.autograd.grad(c, (values, b), grad)

    peer = csr_tensor(a, torch.int64).requires_grad_()

    def theirs() -> tuple[torch.Tensor, ...]:
        c = torch.sparse.mm(peer, b, "sum")
        grad_a, grad_b = torch.autograd.grad(c, (peer, b), grad)
        return c, grad_a.values(), grad_b

    suite.run(TRAINING, name, str(WIDTH), ours, {"PyTorch": theirs}, 6 * a.nnz * WIDTH)


def race_sddmm(suite: Suite, name: str, a: Any, width: int) -> None:
    # Both sides are fastest when Y's columns are contiguous.
    matrix, x, y = xishu.Matrix(a), torch.randn(a.shape[0], width), torch.randn(a.shape[1], width).T

    def sampled(tensor: torch.Tensor) -> Side:
        return lambda: torch.sparse.sampled_addmm(tensor, x, y, beta=0).values()

    peers = {peer: sampled(tensor) for peer, tensor in csr_tensors(a).items()}
    work = 2 * a.nnz * width
    suite.run(SDDMM, name, str(width), lambda: xishu.sddmm(matrix, x, y).values, peers, work)


def race_tiny(suite: Suite, name: str, shape: tuple[int, ...]) -> None:
    a = scipy.sparse.csr_array(np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 0], [0, 5, 6]]))
    matrix, b = xishu.Matrix(a), np.ones(shape)
    suite.run(TINY, name, "", lambda: matrix @ b, {"SciPy": lambda: a @ b})


def race_linear(suite: Suite, zeros: int, tokens: int, frozen: bool) -> None:
    name, column = f"{zeros}% zeros{', frozen' if frozen else ''}", f"batch {tokens}"
    if not suite.wants(LINEAR, name, column):
        return
    dense, x = torch.nn.Linear(768, 3072), torch.randn(tokens, 768)
    with torch.no_grad():
        dense.weight *= torch.rand_like(dense.weight) >= zeros / 100
        sparse = xishu.nn.SparseLinear.from_dense(dense, frozen=frozen)
        suite.run(LINEAR, name, column, lambda: sparse(x), {"PyTorch": lambda: dense(x)})


def main() -> None:
    suite = Suite()
    for name, a in suite.matrices():
        race_products(suite, name, a)
        race_training(suite, name, a)
        for width in 32, 128:
            race_sddmm(suite, name, a, width)
    race_tiny(suite, "vector", (3,))
    race_tiny(suite, "2 columns", (3, 2))
    for zeros, frozen in (50, False), (70, False), (90, False), (90, True), (98, False):
        for tokens in 1, 16, 128:
            race_linear(suite, zeros, tokens, frozen)


if __name__ == "__main__":
    main()
