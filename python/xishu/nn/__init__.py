"""Pruned layers for PyTorch models. Importing this registers every `torch.library` operator."""

import sys as _sys

import torch as _pytorch

from xishu import _torch
from xishu.nn._linear import SparseLinear
from xishu.nn._sparsify import densify, sparsify

__all__ = ["SparseLinear", "densify", "sparsify"]


def _prepare_transformers(parent: object, name: str, child: object) -> None:
    """However a sparse layer gets into a model, `save_pretrained` has to mark its checkpoint."""
    if isinstance(child, SparseLinear) and "transformers.modeling_utils" in _sys.modules:
        from xishu.nn import _pretrained  # noqa: F401


_pytorch.nn.modules.module.register_module_module_registration_hook(_prepare_transformers)
_torch.register_operators()
