"""Stacks of frozen, pruned layers that leave the caches, against PyTorch's dense layers.

Zeros fall at random. A stack's layers are copies of one, each in memory of its own, and all get the
same input. The two stacks have equally many weights: the cost of a call from Python shows in the
small layers, and hardly in the large. Resident bytes are the growth of the process from making a
stack and running every batch.
"""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

import xishu.nn
from harness.memory import growth_of
from harness.race import Race, Suite


@dataclass(frozen=True)
class Stack:
    layers: int
    inputs: int
    outputs: int
    batches: tuple[int, ...]


STACKS = Stack(40, 1024, 2048, (1, 4, 16, 100)), Stack(5, 4096, 4096, (1, 100))
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}

TARGETS = {
    ("fp32, 50% zeros", 1): 1.8,
    ("fp32, 70% zeros", 1): 2.7,
    ("bf16, 50% zeros", 1): 1.7,
    ("fp32, 50% zeros", 100): 1,
    ("fp32, 70% zeros", 100): 1.6,
    ("bf16, 50% zeros", 100): 1,
}


def race_of(kind: str, batch: int) -> Race:
    target = TARGETS.get((kind, batch))
    if target is None:
        return Race("Frozen layers, the other cases", 1, 1, detailed=True)
    return Race(f"Frozen layers, {kind}, batch {batch}", target, target, detailed=True)


def through(layers: Sequence[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        y: Tensor = layer(x)
    return y


def copies(
    make: Callable[[], nn.Module], count: int, inputs: list[Tensor]
) -> tuple[list[nn.Module], int]:
    """With their resident bytes."""
    layers: list[nn.Module] = []

    def build_and_run() -> None:
        layers.extend(make() for _ in range(count))
        for x in inputs:
            through(layers, x)

    return layers, growth_of(build_and_run).held


def race(suite: Suite, stack: Stack, type_name: str, zeros: float) -> None:
    kind, dtype = f"{type_name}, {zeros:.0%} zeros", TYPES[type_name]
    name = f"{kind}, {stack.layers} of {stack.inputs} → {stack.outputs}"
    batches = [n for n in stack.batches if suite.wants(race_of(kind, n), name, f"batch {n}")]
    if not batches:
        return
    layer = nn.Linear(stack.inputs, stack.outputs)
    layer.weight.mul_(torch.rand(layer.weight.shape) >= zeros)
    layer.to(dtype)
    inputs = [torch.randn(n, stack.inputs, dtype=dtype) for n in batches]
    swapped = partial(xishu.nn.sparsify, layer, frozen=True)
    first, tolerance = swapped(), max(torch.finfo(dtype).eps, 1e-5)
    for x in inputs:  # Which also keeps each library's first use out of the resident bytes.
        torch.testing.assert_close(first(x), layer(x), atol=tolerance, rtol=tolerance)

    dense, dense_bytes = copies(partial(copy.deepcopy, layer), stack.layers, inputs)
    sparse, sparse_bytes = copies(swapped, stack.layers, inputs)
    for n, x in zip(batches, inputs, strict=True):
        ours, theirs = partial(through, sparse, x), partial(through, dense, x)
        suite.record(race_of(kind, n), name, f"batch {n}", ours, {"PyTorch": theirs})
    sizes = f"{dense_bytes / 1e6:.0f} MB | {sparse_bytes / 1e6:.0f} MB"
    print(f"note\t| {name} | {sizes} | {sparse_bytes / dense_bytes:.2f} |")


@torch.no_grad()
def main() -> None:
    suite = Suite()
    print("note\t| | resident, dense | resident, sparse | ratio |")
    print("note\t" + "| --- " * 4 + "|")
    for type_name, zeros, stack in itertools.product(TYPES, (0.5, 0.7), STACKS):
        race(suite, stack, type_name, zeros)


if __name__ == "__main__":
    main()
