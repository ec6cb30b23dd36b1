"""Pruned layers for PyTorch models."""

from xishu.nn._linear import SparseLinear
from xishu.nn._sparsify import sparsify

__all__ = ["SparseLinear", "sparsify"]
