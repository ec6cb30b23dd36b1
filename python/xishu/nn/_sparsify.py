"""Choosing the layers of a model that gain from being sparse."""

from collections import Counter
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import prune

from xishu._torch.internals import hooks_of
from xishu.nn._linear import SparseLinear, kept_places
from xishu.nn._pattern import prefers_bitmap

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def sparsify(
    model: ModuleT, *, tokens: int = 128, max_density: float | None = None, frozen: bool = False
) -> ModuleT:
    """Swaps, in place, each nn.Linear that would run faster as a SparseLinear. Returns the model.

    The choice is an estimate for calls with `tokens` rows of input; `max_density` replaces it with
    a plain threshold. Subclasses, and layers with hooks, extra state or a shared weight, are left
    alone.

    >>> model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 2))
    >>> _ = torch.nn.init.eye_(model[0].weight)
    >>> [type(layer).__name__ for layer in xishu.nn.sparsify(model)]
    ['SparseLinear', 'Linear']
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    if tokens < 1 or not (max_density is None or 0 <= max_density <= 1):
        raise ValueError("tokens must be positive, and max_density from 0 to 1")
    owners = Counter(
        _memory(x) for module in model.modules() for x in _own_tensors(module).values()
    )

    def is_worth_swapping(layer: nn.Linear) -> bool:
        if not _is_plain(layer) or any(owners[_memory(p)] > 1 for p in layer.parameters()):
            return False
        nnz = int(kept_places(layer, frozen).count_nonzero())
        if max_density is not None:
            return nnz <= max_density * layer.out_features * layer.in_features
        dtype = layer.weight.dtype if frozen else None
        return _runs_faster(layer.out_features, layer.in_features, nnz, tokens, dtype)

    swaps: dict[nn.Module | None, Any] = {
        layer: SparseLinear.from_dense(layer, frozen=frozen)
        for layer in model.modules()
        if type(layer) is nn.Linear and is_worth_swapping(layer)
    }
    for parent in list(model.modules()):
        for name, child in list(parent._modules.items()):
            if child in swaps:
                setattr(parent, name, swaps[child])
    result: ModuleT = swaps.get(model, model)
    return result


def _own_tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict([*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)])


def _memory(x: Tensor) -> int:
    """Equal for tied tensors, also where one is a view of the other."""
    return x.data_ptr() if type(x) in (Tensor, nn.Parameter) and x.layout == torch.strided else 0


def _is_plain(layer: nn.Linear) -> bool:
    """Whether a swap would lose nothing that was added to the layer, apart from its pruning."""
    tables = [table for name, table in vars(layer).items() if name.endswith("_hooks")]
    names = {name.removesuffix("_orig").removesuffix("_mask") for name in _own_tensors(layer)}
    return (
        all(isinstance(hook, prune.BasePruningMethod) for t in tables for hook in t.values())
        and not any(map(hooks_of, layer.parameters()))
        and "forward" not in vars(layer)  # Some libraries hook a layer by replacing its method.
        and names <= {"weight", "bias"}
        and not any(True for _ in layer.children())
        and all(type(x) is nn.Parameter and x.is_cpu for x in layer.parameters())
    )


def _runs_faster(rows: int, cols: int, nnz: int, tokens: int, frozen_type: Any) -> bool:
    """Costs count dense multiply-adds, and were fitted to bench/python.py's layer on Zen 3.

    An entry costs 1.6 to 1.9 of them there; the margin is for processors with wider vectors. Both
    sides read their weights once, and the sparse one also transposes its input and output.
    """
    if prefers_bitmap(rows, cols, nnz, frozen_type):  # Which wins at any number of tokens.
        return rows * cols >= 2**16 and nnz <= 0.55 * rows * cols
    dense = rows * cols * (tokens + 7)
    return nnz * (2.5 * tokens + 12) + (rows + cols) * 32 * tokens + 3.8e6 < dense
