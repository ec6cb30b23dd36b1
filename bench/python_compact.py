"""A stack of frozen, pruned layers that leaves the caches, against PyTorch's dense layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

import xishu.nn
from harness.race import Race, Suite

LAYERS, ROWS, COLUMNS = 24, 2048, 1024
BATCHES = 1, 4, 16, 100

STACK = Race(f"{LAYERS} frozen layers of {COLUMNS} → {ROWS}, against dense", detailed=True)
CASES = [(torch.float32, 0.5), (torch.float32, 0.7), (torch.bfloat16, 0.5), (torch.bfloat16, 0.7)]


def pruned(dtype: torch.dtype, zeros: float) -> nn.Linear:
    layer = nn.Linear(COLUMNS, ROWS, dtype=dtype).requires_grad_(False)
    layer.weight.mul_(torch.rand(ROWS, COLUMNS) >= zeros)
    return layer


def through(layers: Sequence[nn.Module], x: Tensor) -> Tensor:
    for layer in layers:
        y: Tensor = layer(x)
    return y


def race(suite: Suite, name: str, dense: list[nn.Linear]) -> None:
    sparse = [xishu.nn.sparsify(layer, frozen=True) for layer in dense]
    for batch in BATCHES:
        if suite.wants(STACK, name, column := f"batch {batch}"):
            x = torch.randn(batch, COLUMNS, dtype=dense[0].weight.dtype)
            torch.testing.assert_close(through(sparse, x), through(dense, x), atol=1e-4, rtol=1e-2)
            peers = {"PyTorch": lambda x=x: through(dense, x)}
            suite.record(STACK, name, column, lambda x=x: through(sparse, x), peers)
    ours, theirs = (sum(t.nbytes for t in s[0].state_dict().values()) for s in (sparse, dense))
    print(f"note\t{name}: {ours / theirs:.2f} of the dense bytes, and nothing else is kept.")


def main() -> None:
    suite = Suite()
    for dtype, zeros in CASES:
        name = f"{str(dtype).removeprefix('torch.')}, {zeros:.0%} zeros"
        if suite.wants(STACK, name, suite.options.column):
            with torch.no_grad():
                race(suite, name, [pruned(dtype, zeros) for _ in range(LAYERS)])


if __name__ == "__main__":
    main()
