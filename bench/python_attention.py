"""Fused attention against Xishu's own three steps: SDDMM, softmax and SpMM.

The graphs are the square matrices, and a random one of even degree. With gradients, a call is the
forward and the backward pass. Peak memory is measured in a fresh process for each side.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

import xishu
from harness.memory import growth_of
from harness.race import Race, Side, Suite

HEADS, WIDTH = 4, 16
VERTICES, DEGREE = 20_000, 50
COLUMN, PEER = f"{HEADS} heads of {WIDTH}", "three steps"

FORWARD = Race("Fused attention, forward", 1.2, detailed=True)
TRAINING = Race("Fused attention, with gradients", 1.5, detailed=True)
MEMORY = Race("Peak memory")

Attention = Callable[[xishu.Matrix, Tensor, Tensor, Tensor], Tensor]


def fused(graph: xishu.Matrix, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return xishu.attention(graph, q, k, v, scale=1)


def three_steps(graph: xishu.Matrix, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A scale would cost this side one more pass, so neither has one."""
    return xishu.spmm(xishu.softmax(xishu.sddmm(graph, q, k)), v)


def even_graph() -> xishu.Matrix:
    columns = np.sort(np.random.default_rng(0).integers(0, VERTICES, (VERTICES, DEGREE), np.int32))
    offsets = np.arange(0, columns.size + 1, DEGREE, dtype=np.int32)
    ones = np.ones(columns.size, np.float32)
    return xishu.Matrix.from_csr(offsets, columns.ravel(), ones, (VERTICES, VERTICES))


def operands(graph: xishu.Matrix) -> list[Tensor]:
    """q, k, v and the result's gradient."""
    return [torch.randn(graph.shape[side], HEADS, WIDTH).div_(2) for side in (0, 1, 1, 0)]


def training(attention: Attention, graph: xishu.Matrix, tensors: list[Tensor]) -> Side:
    inputs = [x.detach().requires_grad_() for x in tensors[:3]]

    def step() -> tuple[Tensor, ...]:
        out = attention(graph, *inputs)
        return out, *torch.autograd.grad(out, inputs, tensors[3])

    return step


def peak_bytes(attention: Attention) -> int:
    """What the first training step adds to a fresh process: its results, plans and all between."""
    small, graph = xishu.Matrix(np.ones((99, 99), np.float32)), even_graph()
    training(attention, small, operands(small))()
    return growth_of(training(attention, graph, operands(graph))).peak


def race(suite: Suite, name: str, graph: xishu.Matrix) -> None:
    tensors = operands(graph)

    def forward(attention: Attention) -> Side:
        return lambda: attention(graph, *tensors[:3])

    suite.run(FORWARD, name, COLUMN, forward(fused), {PEER: forward(three_steps)})
    ours, theirs = (training(attention, graph, tensors) for attention in (fused, three_steps))
    suite.run(TRAINING, name, COLUMN, ours, {PEER: theirs})


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    suite, even = Suite(), f"degree {DEGREE}"
    for name, a in suite.matrices():
        if a.shape[0] == a.shape[1]:
            race(suite, name, xishu.Matrix(a))
    race(suite, even, even_graph())
    if suite.wants(MEMORY, even):
        ours, theirs = (in_fresh_process(peak_bytes, way) for way in (fused, three_steps))
        print(
            f"note\tOn {VERTICES:,} vertices of degree {DEGREE}, a training step's peak memory is "
            f"{ours / 1e6:.0f} MB fused and {theirs / 1e6:.0f} MB in three steps, with results and "
            f"plans: {ours / theirs:.2f} of it."
        )


if __name__ == "__main__":
    main()
