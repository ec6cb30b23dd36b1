"""From PyTorch's layers to the library's MLP."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from csr_block_ops._arguments import as_operand
from xishu import _core
from xishu._torch.tensors import needs_gradient, result_tensor, to_array


def run_mlp(layers: Iterable[nn.Module], tensors: Sequence[Any], options: Any) -> Tensor:
    """`tensors` and `options` are the arguments of `_core.Lookup`."""
    dtype, found = tensors[1].dtype, _stages_of(layers)
    if needs_gradient(*tensors, *(x for stage in found for x in stage)):
        raise RuntimeError("mlp gives no gradients; call it under torch.no_grad()")
    stages = [
        (_array_of(weight, "weights", dtype).T, _array_of(bias, "bias", dtype), kind)
        for weight, bias, kind in found
    ]
    arrays: Any = [None if x is None else to_array(x) for x in tensors]
    with _core.on_pytorch_threads:
        return result_tensor(_core.Lookup(arrays[:3], *arrays[3:], *options).mlp(stages))


def _array_of(x: Tensor | None, name: str, dtype: torch.dtype) -> Any:
    return None if x is None else to_array(as_operand(x, name, dtype))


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
