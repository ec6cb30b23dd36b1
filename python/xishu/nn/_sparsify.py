"""Swapping a model's dense layers for sparse ones, where that gains, and back."""

import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import prune

from xishu._reports import lines_by_outcome
from xishu._torch.internals import hooks_of
from xishu.nn import _dense, _pattern
from xishu.nn._linear import SparseLinear, _current, kept_places

ModuleT = TypeVar("ModuleT", bound=nn.Module)

_SWAPPED = "swapped"
_logger = logging.getLogger("xishu.nn")


def sparsify(
    model: ModuleT, *, tokens: int = 128, max_density: float | None = None, frozen: bool = False
) -> ModuleT:
    """Swaps, in place, each layer that would run faster as a SparseLinear. Returns the model.

    It takes nn.Linear and Transformers' Conv1D. The choice is an estimate for calls with `tokens`
    rows of input; `max_density` replaces it with a plain threshold. Subclasses, and layers with
    hooks, extra state or a shared weight, are left alone.

    What was swapped, and what was left and why, is logged to "xishu.nn" at level INFO. If nothing
    was swapped, that report is a warning.

    >>> model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 2))
    >>> _ = torch.nn.init.eye_(model[0].weight)
    >>> [type(layer).__name__ for layer in xishu.nn.sparsify(model)]
    ['SparseLinear', 'Linear']
    """
    _require_module(model)
    if tokens < 1 or not (max_density is None or 0 <= max_density <= 1):
        raise ValueError("tokens must be positive, and max_density from 0 to 1")
    owners = Counter(
        _memory(x)
        for module in model.modules()
        for name, x in _own_tensors(module).items()
        # Asking a frozen layer for the address of its values would slow it for good.
        if name == "bias" or not isinstance(module, SparseLinear)
    )

    def reason_to_leave(layer: Any) -> str | None:
        if isinstance(layer, SparseLinear):
            return "already sparse"
        if loss := _loss_in_swap(layer, _dense.dense_types(), {"weight", "bias"}):
            return loss
        if not all(type(x) is nn.Parameter and x.is_cpu for x in layer.parameters()):
            return "not plain parameters on the CPU"
        if any(owners[_memory(p)] > 1 for p in layer.parameters()):
            return "tied to another module"
        nnz, (rows, cols) = int(kept_places(layer, frozen).count_nonzero()), _dense.shape_of(layer)
        if max_density is not None:
            return None if nnz <= max_density * rows * cols else "denser than max_density"
        if _runs_faster(rows, cols, nnz, tokens, layer.weight.dtype if frozen else None):
            return None
        if _runs_faster(rows, cols, nnz, tokens, layer.weight.dtype) and not frozen:
            return "would gain with frozen=True"
        return f"too dense or too small to run faster at {tokens} tokens"

    swaps, outcomes = {}, defaultdict(list)
    for name, layer in model.named_modules():
        if isinstance(layer, (SparseLinear, *_dense.dense_types())):
            reason = reason_to_leave(layer)
            outcomes[f"left, {reason}" if reason else _SWAPPED].append(name or "the model itself")
            if not reason:
                swaps[layer] = _dense.to_sparse(layer, frozen)
    if swaps:
        _logger.info(_report(outcomes))
    else:
        warnings.warn(_report(outcomes), stacklevel=2)
    return swap_layers(model, swaps)


@torch.inference_mode(False)  # Whose tensors could never train.
def densify(model: ModuleT) -> ModuleT:
    """Swaps, in place, each SparseLinear for a dense layer with the same weight. Returns the model.

    A layer that `sparsify` made of a Conv1D becomes a Conv1D again, and any other an nn.Linear.
    Ties, types, training mode and `requires_grad` are kept; a frozen layer does not train.

    >>> xishu.nn.densify(torch.nn.Sequential(xishu.nn.SparseLinear(torch.eye(2))))[0].weight.data
    tensor([[1., 0.],
            [0., 1.]])
    """
    _require_module(model)
    swaps: dict[nn.Module, nn.Module] = {}
    weights: dict[object, nn.Parameter] = {}  # By the tensors that tied layers share.
    for name, layer in model.named_modules():
        if not isinstance(layer, SparseLinear):
            continue
        if loss := _loss_in_swap(layer, (SparseLinear,), {"offsets", "columns", "values", "bias"}):
            raise ValueError(f"cannot densify {name or 'the layer'} without losing a part: {loss}")
        dense = swaps[layer] = _dense.empty_dense(layer).train(layer.training)
        tie = type(dense), id(layer.values), id(layer.columns)
        if tie not in weights:
            values = _current(layer, "values")
            weight = _pattern.to_dense(layer.offsets, layer.columns, values, layer.in_features)
            weight = weight if isinstance(dense, nn.Linear) else weight.t().contiguous()
            weights[tie] = _dense.as_parameter(weight, layer, "values")
        dense.weight = weights[tie]
        bias: Any = layer.bias
        if hasattr(layer, "bias_mask"):
            bias = _dense.as_parameter(_current(layer, "bias"), layer, "bias")
        dense.register_parameter("bias", bias)
    return swap_layers(model, swaps)


def _require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")


def swap_layers(model: ModuleT, swaps: Mapping[Any, Any]) -> ModuleT:
    for parent in list(model.modules()):
        for name, child in list(parent._modules.items()):
            if child in swaps:
                setattr(parent, name, swaps[child])
    result: ModuleT = swaps.get(model, model)
    return result


def _report(outcomes: Mapping[str, list[str]]) -> str:
    if not outcomes:
        return "sparsify swapped nothing: the model has no nn.Linear or Conv1D"
    total = sum(map(len, outcomes.values()))
    heading = f"sparsify swapped {len(outcomes.get(_SWAPPED, ()))} of {total} linear layers"
    return "\n".join([heading, *lines_by_outcome(outcomes, first=_SWAPPED)])


def _own_tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict([*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)])


def _memory(x: Tensor) -> int:
    """Equal for tied tensors, also where one is a view of the other."""
    return x.data_ptr() if type(x) in (Tensor, nn.Parameter) and x.layout == torch.strided else 0


def _loss_in_swap(layer: nn.Module, types: tuple[type, ...], tensors: set[str]) -> str | None:
    """What was added to a layer of those types and tensors, apart from its pruning."""
    if type(layer) not in types:
        return f"a subclass ({type(layer).__name__})"
    tables = [table for name, table in vars(layer).items() if name.endswith("_hooks")]
    if (
        not all(isinstance(hook, prune.BasePruningMethod) for t in tables for hook in t.values())
        or any(map(hooks_of, layer.parameters()))
        or "forward" in vars(layer)  # Some libraries hook a layer by replacing its method.
    ):
        return "has hooks"
    names = {name.removesuffix("_orig").removesuffix("_mask") for name in _own_tensors(layer)}
    if names - tensors or any(True for _ in layer.children()):
        return "has extra tensors or modules"
    return None


def _runs_faster(rows: int, cols: int, nnz: int, tokens: int, frozen_type: Any) -> bool:
    """Costs count dense multiply-adds, and were fitted to bench/python.py's layer on Zen 3.

    An entry costs 1.6 to 1.9 of them there; the margin is for processors with wider vectors. Both
    sides read their weights once, and the sparse one also transposes its input and output.
    """
    if _pattern.prefers_bitmap(rows, cols, nnz, frozen_type):  # Which wins at any number of tokens.
        return rows * cols >= 2**16 and nnz <= 0.55 * rows * cols
    dense = rows * cols * (tokens + 7)
    return nnz * (2.5 * tokens + 12) + (rows + cols) * 32 * tokens + 3.8e6 < dense
