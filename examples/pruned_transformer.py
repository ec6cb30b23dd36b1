"""Prunes a transformer from Hugging Face by magnitude, and runs it on sparse layers.

    python examples/pruned_transformer.py [--plot speed.png]

Nothing is retrained, so this shows speed and size: a model needs fine-tuning to be of use after
such pruning. On AMD, PyTorch's MKL may run slow generic code, which flatters Xishu here;
docs/performance.md races it at full strength.
"""

import argparse
import copy
import io
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

import xishu

MODEL = "distilbert/distilbert-base-uncased"
SPARSITIES = 0.3, 0.5, 0.7, 0.8, 0.9, 0.95


def load(name: str) -> nn.Module:
    model: nn.Module = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    return model.eval().requires_grad_(False)


def pruned(model: nn.Module, sparsity: float) -> nn.Module:
    """A dense copy, in which that share of each linear layer's weights, the smallest, is zero."""
    model = copy.deepcopy(model)
    for layer in model.modules():
        if isinstance(layer, nn.Linear) and (count := round(sparsity * layer.weight.numel())):
            weights = layer.weight.detach().numpy()
            magnitudes = np.abs(weights)
            weights *= magnitudes > np.partition(magnitudes, count - 1, axis=None)[count - 1]
    return model


def random_tokens(model: nn.Module, count: int) -> Tensor:
    vocabulary = next(m for m in model.modules() if isinstance(m, nn.Embedding)).num_embeddings
    return torch.randint(vocabulary, (1, count), generator=torch.Generator().manual_seed(0))


@torch.inference_mode()
def encode(model: nn.Module, tokens: Tensor) -> Tensor:
    states: Tensor = model(tokens).last_hidden_state
    return states


def saved_bytes(model: nn.Module) -> int:
    """What torch.save writes for the linear layers, dense or sparse."""
    layers = [m for m in model.modules() if isinstance(m, nn.Linear | xishu.nn.SparseLinear)]
    file = io.BytesIO()
    torch.save(nn.ModuleList(layers).state_dict(), file)
    return file.tell()


def milliseconds(model: nn.Module, tokens: Tensor) -> float:
    """A median, since the first call makes the plans."""
    times = []
    for _ in range(7):
        start = time.perf_counter()
        encode(model, tokens)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def plot(model: nn.Module, tokens: Tensor, path: Path) -> None:
    from matplotlib.figure import Figure

    speedups = []
    for sparsity in SPARSITIES:
        # max_density=1 swaps every layer, also where that is a loss.
        sparse = xishu.nn.sparsify(pruned(model, sparsity), max_density=1, frozen=True)
        speedups.append(milliseconds(model, tokens) / milliseconds(sparse, tokens))
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot([100 * sparsity for sparsity in SPARSITIES], speedups, "o-")
    axes.axhline(1, color="gray")
    axes.set(xlabel="zeros (%)", ylabel="speed over dense", title=f"{tokens.numel()} tokens")
    figure.savefig(path)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", default=MODEL, help="an encoder's name, or its folder")
    parser.add_argument("--sparsity", type=float, default=0.9, help="default: %(default)s")
    parser.add_argument("--tokens", type=int, default=128, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw speed against sparsity")
    options = parser.parse_args(arguments)
    if not 0 <= options.sparsity <= 1:
        parser.error("--sparsity must be from 0 to 1")
    if options.plot and not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent}")
    try:
        model = load(options.model)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    longest = getattr(model.config, "max_position_embeddings", options.tokens)
    if not 1 <= options.tokens <= longest:
        parser.error(f"--tokens must be from 1 to {longest}")

    dense = pruned(model, options.sparsity)
    sparse = xishu.nn.sparsify(copy.deepcopy(dense), tokens=options.tokens, frozen=True)

    swapped = sum(isinstance(layer, xishu.nn.SparseLinear) for layer in sparse.modules())
    tokens = random_tokens(model, options.tokens)
    difference = (encode(sparse, tokens) - encode(dense, tokens)).abs().max()
    print(f"{swapped} layers are sparse. Outputs differ by at most {difference:.1e}.")
    for name, version in ("dense", dense), ("sparse", sparse):
        print(
            f"{name}: {milliseconds(version, tokens):.1f} ms for {options.tokens} generated "
            f"tokens; its linear layers are saved in {saved_bytes(version) / 1e6:.3g} MB"
        )
    if options.plot:
        plot(model, tokens, options.plot)


if __name__ == "__main__":
    main()
