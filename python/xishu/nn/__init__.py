"""Pruned layers for PyTorch models. Importing this registers every `torch.library` operator."""

import sys as _sys

import torch as _pytorch

from xishu import _torch
from xishu.nn import _linear
from xishu.nn._linear import SparseLinear
from xishu.nn._sparsify import densify, sparsify

__all__ = ["SparseLinear", "densify", "sparsify"]


def _prepare_transformers(part: _pytorch.nn.Module | None) -> None:
    """However a sparse layer gets into a model, `save_pretrained` has to mark its checkpoint."""
    if part is None or "transformers.modeling_utils" not in _sys.modules:
        return
    if any(isinstance(module, SparseLinear) for module in part.modules()):
        from xishu.nn import _pretrained  # noqa: F401


_linear.unpickling_hooks.append(_prepare_transformers)
_pytorch.nn.modules.module.register_module_module_registration_hook(
    lambda parent, name, child: _prepare_transformers(child)
)
_torch.register_operators()
