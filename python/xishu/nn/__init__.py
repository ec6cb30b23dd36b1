"""Pruned layers for PyTorch models. Importing this registers every `torch.library` operator."""

from xishu import _torch
from xishu.nn._linear import SparseLinear
from xishu.nn._sparsify import sparsify

__all__ = ["SparseLinear", "sparsify"]

_torch.register_operators()
