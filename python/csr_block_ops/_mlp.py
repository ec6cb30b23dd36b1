"""From PyTorch's layers to the library's MLP."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from csr_block_ops._arguments import as_operand
from xishu import _core
from xishu._torch.tensors import needs_gradient, result_tensor, to_array


def run_mlp(layers: Iterable[nn.Module], tensors: Sequence[Any], options: Any) -> Tensor:
    """`tensors` and `options` are the arguments of `_core.Lookup`."""
    dtype, found = tensors[1].dtype, _stages_of(layers)
    if torch.is_grad_enabled() and needs_gradient(*tensors, *chain(*found)):
        raise RuntimeError("mlp gives no gradients; call it under torch.no_grad()")
    stages = [
        (as_operand(weight, "weights", dtype), _as_bias(bias, dtype), kind)
        for weight, bias, kind in found
    ]
    arrays: Any = [None if x is None else to_array(x) for x in tensors]
    with _core.on_pytorch_threads:
        return result_tensor(_core.Lookup(arrays[:3], *arrays[3:], *options).mlp(stages))


def _as_bias(x: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if x is None else as_operand(x, "bias", dtype)


def _stages_of(layers: Iterable[nn.Module]) -> list[list[Any]]:
    """The weight, bias and kind of each product. What might compute otherwise is refused."""
    stages: list[list[Any]] = []
    for i, layer in enumerate(layers):
        forward = type(layer).forward
        if getattr(layer, "_forward_hooks", None) or getattr(layer, "_forward_pre_hooks", None):
            raise ValueError(f"layers[{i}] has a forward hook, which mlp would not run")
        is_gelu = forward is nn.GELU.forward and layer.approximate == "none"
        if forward is nn.Linear.forward:
            stages.append([layer.weight, layer.bias, "linear"])
        elif (is_gelu or forward is nn.ReLU.forward) and stages and stages[-1][2] == "linear":
            stages[-1][2] = "gelu" if is_gelu else "relu"
        elif forward is not nn.Identity.forward and (
            forward is not nn.Dropout.forward or layer.training
        ):
            raise ValueError(
                f"layers[{i}] is {layer}; mlp takes Linear, one ReLU or exact GELU after each, "
                "Identity, and Dropout in eval mode"
            )
    return stages
