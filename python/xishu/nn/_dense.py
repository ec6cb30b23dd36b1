"""The dense layers that a SparseLinear stands in for: nn.Linear, and Transformers' Conv1D.

A Conv1D is a linear layer that stores its weight transposed, as [in_features, out_features].
"""

import sys
from typing import Any

import torch
from torch import Tensor, nn

from xishu.nn._linear import SparseLinear, _current

_CONV1D_MODULE = "transformers.pytorch_utils"


def dense_types() -> tuple[type[nn.Module], ...]:
    """No model holds a Conv1D unless its module has been imported."""
    module = sys.modules.get(_CONV1D_MODULE)
    return (nn.Linear,) if module is None else (nn.Linear, module.Conv1D)


def shape_of(layer: Any) -> tuple[int, int]:
    """[out_features, in_features]"""
    rows, cols = layer.weight.shape
    return (rows, cols) if isinstance(layer, nn.Linear) else (cols, rows)


def to_sparse(layer: Any, frozen: bool) -> SparseLinear:
    linear = layer if isinstance(layer, nn.Linear) else _transposed(layer)
    return standing_for(layer, SparseLinear.from_dense(linear, frozen=frozen))


def standing_for(dense: nn.Module, sparse: SparseLinear) -> SparseLinear:
    """Notes on `sparse` what `empty_dense` is to make of it."""
    if not isinstance(dense, nn.Linear):
        vars(sparse)["_was_conv1d"] = True
    return sparse.train(dense.training)


def empty_dense(sparse: SparseLinear) -> nn.Module:
    """A layer of the class that `sparse` replaced, on the meta device."""
    with torch.device("meta"):
        if not vars(sparse).get("_was_conv1d"):
            return nn.Linear(sparse.in_features, sparse.out_features)
        from transformers.pytorch_utils import Conv1D

        return Conv1D(sparse.out_features, sparse.in_features)


def as_parameter(contents: Tensor, owner: nn.Module, name: str) -> nn.Parameter:
    """It trains if the owner's tensor of that name does, pruned or not."""
    original = getattr(owner, f"{name}_orig", getattr(owner, name))
    return nn.Parameter(contents, original.requires_grad)


def _transposed(conv: Any) -> nn.Linear:
    rows, cols = shape_of(conv)
    linear = nn.Linear(cols, rows, bias=False, device="meta")
    linear.weight = as_parameter(_current(conv, "weight").t().contiguous(), conv, "weight")
    if conv.bias is not None:
        linear.bias = as_parameter(_current(conv, "bias"), conv, "bias")
    if hasattr(conv, "weight_mask"):  # It says which weights an all-zero layer keeps.
        linear.register_buffer("weight_mask", conv.weight_mask.t())
        linear.register_parameter("weight_orig", linear.weight)
    return linear
