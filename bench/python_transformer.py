"""The model of examples/pruned_transformer.py, against PyTorch's fastest dense float32.

It downloads distilbert/distilbert-base-uncased, prunes each of its 36 linear layers by magnitude,
and encodes one sequence of generated tokens. Nothing is retrained, and accuracy is not measured.
The peer is the same pruned model as the fastest of `nn.Linear`, oneDNN with packed weights, and MKL
with packed weights. Memory is the growth of the resident set.
"""

import copy
import ctypes
import gc
import resource
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

import pruned_transformer as example
import xishu
from harness.race import Race, Side, Suite

TOKENS = 128

SPARSIFIED = Race("90% zeros, after `sparsify`", 2, 2, detailed=True)
SWEEP = Race("Every layer sparse", detailed=True)


class OneDnnLinear(nn.Module):
    def __init__(self, layer: nn.Linear, tokens: int) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, tokens)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return y


class PackedMklLinear(nn.Module):
    def __init__(self, layer: nn.Linear, tokens: int) -> None:
        super().__init__()
        self.packed = torch.ops.mkl._mkl_reorder_linear_weight(layer.weight, tokens)
        self.weight, self.bias, self.tokens = layer.weight, layer.bias, tokens

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkl._mkl_linear(x, self.packed, self.weight, self.bias, self.tokens)
        return y


def with_layers(model: nn.Module, make: Callable[[nn.Linear], nn.Module]) -> nn.Module:
    model = copy.deepcopy(model, {id(p): p for p in model.parameters()})
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            model.set_submodule(name, make(layer))
    return model


def dense_sides(model: nn.Module, tokens: Tensor) -> dict[str, Side]:
    models, count = {"PyTorch": model}, tokens.numel()
    if torch.backends.mkldnn.is_available():
        models["oneDNN, packed"] = with_layers(model, partial(OneDnnLinear, tokens=count))
    if torch.backends.mkl.is_available():
        models["MKL, packed"] = with_layers(model, partial(PackedMklLinear, tokens=count))
    return {name: partial(example.encode, m, tokens) for name, m in models.items()}


def resident_bytes() -> int:
    gc.collect()
    xishu.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def note_sizes(dense: nn.Module, tokens: Tensor) -> None:
    weights = sum(p.nbytes for m in dense.modules() if type(m) is nn.Linear for p in m.parameters())
    print("note\t| linear layers | saved | in memory | with plans |\nnote\t" + "| --- " * 4 + "|")
    print(f"note\t| dense | {example.saved_bytes(dense) / 1e6:.0f} MB | {weights / 1e6:.0f} MB | |")
    models = []  # Kept, so that none can reuse another's memory.
    for name, frozen in ("90% zeros", False), ("90% zeros, frozen", True):
        before = resident_bytes()
        models.append(with_layers(dense, partial(xishu.nn.SparseLinear.from_dense, frozen=frozen)))
        made = resident_bytes() - before
        example.encode(models[-1], tokens)
        planned = resident_bytes() - before
        sizes = (
            f"{size / 1e6:.0f} MB" for size in (example.saved_bytes(models[-1]), made, planned)
        )
        print(f"note\t| {name} | {' | '.join(sizes)} |")


def race_sparsified(suite: Suite, model: nn.Module) -> None:
    dense, tokens = example.pruned(model, 0.9), example.random_tokens(model, TOKENS)
    peers = dense_sides(dense, tokens)
    for name, frozen in ("frozen", True), ("trainable", False):
        sparse = xishu.nn.sparsify(copy.deepcopy(dense), frozen=frozen)
        ours = partial(example.encode, sparse, tokens)
        suite.run(SPARSIFIED, name, f"{TOKENS} tokens", ours, peers)
    note_sizes(dense, tokens)


def race_sweep(suite: Suite, model: nn.Module, sparsity: float) -> None:
    name = f"{sparsity:.0%} zeros"
    if not suite.wants(SWEEP, name, suite.options.column):
        return
    dense = example.pruned(model, sparsity)
    sparse = with_layers(dense, partial(xishu.nn.SparseLinear.from_dense, frozen=True))
    for count in 16, TOKENS:
        tokens = example.random_tokens(model, count)
        ours = partial(example.encode, sparse, tokens)
        suite.run(SWEEP, name, f"{count} tokens", ours, dense_sides(dense, tokens))


def main() -> None:
    suite, model = Suite(), example.load(example.MODEL)
    print(f"peer\tTransformers {transformers.__version__}\nplot\t{SWEEP.name}")
    if suite.options.race in SPARSIFIED.name:
        race_sparsified(suite, model)
    for sparsity in example.SPARSITIES:
        race_sweep(suite, model, sparsity)


if __name__ == "__main__":
    main()
