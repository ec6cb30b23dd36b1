"""The steps that layers are made of, in the types that PyTorch Geometric's would give."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import Linear

from xishu._matrix import Matrix
from xishu._operators import Reduction, spmm
from xishu._torch.tensors import cast, promote
from xishu.pyg._graph import PLAIN_TENSORS

# What an entry costs for each column, in dense multiply-adds: bench/python_pyg.py, on Ice Lake.
_ENTRY_COST = 8


def without_autocast() -> AbstractContextManager[Any]:
    """Autocast would narrow Xishu's products, but not the scatters that they stand for."""
    is_on = torch.is_autocast_enabled("cpu")
    return torch.autocast("cpu", enabled=False) if is_on else nullcontext()


class Aggregate(NamedTuple):
    """Reduces the features of each target's sources."""

    matrix: Matrix
    reduce: Reduction
    weight_type: torch.dtype | None  # None if the layer would not multiply by weights.
    trimmed: int  # The last targets, which the matrix leaves out and `through` puts back.

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        dtype = x.dtype if addend is None else promote(x, addend)
        with without_autocast():
            out = spmm(self.matrix, x, self.reduce, bias=addend)
        return cast(out, torch.promote_types(dtype, self.weight_type or dtype))

    def commutes_with(self, layer: Any, x: Tensor) -> bool:
        """Whether it is all one if the layer's weights are applied before this or after it."""
        return (
            self.reduce == "sum"
            and is_bare_linear(layer, x.dtype)
            and x.layout is torch.strided
            and self.weight_type in (None, x.dtype)
            and not torch.is_autocast_enabled("cpu")
        )

    def prefers_result_of(self, layer: Any) -> bool:
        """To its input. That must be a third narrower, as it always needs a backward product."""
        (targets, sources), (narrow, wide) = self.matrix.shape, layer.weight.shape
        saved = _ENTRY_COST * self.matrix.nnz * (wide - 1.5 * narrow)
        return bool(saved >= (sources - targets) * wide * narrow)

    def through(self, layer: Any, x: Tensor, root: Any, x_root: Tensor | None) -> Tensor:
        """layer(self(x)) + root(x_root)"""
        out: Tensor
        if not self.commutes_with(layer, x):
            out = layer(self._padded(self(x)))
            return plus(out, None if x_root is None else root(x_root))
        if self.prefers_result_of(layer):
            gathered = self(functional.linear(x, layer.weight))
        else:
            gathered = functional.linear(self(x), layer.weight)
        if x_root is None or not is_bare_linear(root, x.dtype) or root.bias is not None:
            out = plus(self._padded(gathered), layer.bias)
            return plus(out, None if x_root is None else root(x_root))
        out = functional.linear(x_root, root.weight, layer.bias)
        (out[..., : -self.trimmed, :] if self.trimmed else out).add_(gathered)
        return out

    def _padded(self, x: Tensor) -> Tensor:
        return functional.pad(x, (0, 0, 0, self.trimmed)) if self.trimmed else x


def plus(x: Tensor, addend: Tensor | None) -> Tensor:
    return x if addend is None else x + addend


def is_bare_linear(layer: Any, dtype: torch.dtype) -> bool:
    """Whether its weight and bias say all that it does. A lazy layer has a hook at first."""
    if type(layer) not in (Linear, nn.Linear) or not is_bare(layer):
        return False
    weight = layer.weight
    return type(weight) in PLAIN_TENSORS and weight.dtype is dtype


def is_bare(module: nn.Module) -> bool:
    """Whether nobody would miss a call of it."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in vars(module)
    )


def head_scores(x: Tensor, *vectors: Tensor) -> tuple[Tensor, ...]:
    """(x * vector).sum(-1) for each, as one product with their heads along a diagonal."""
    heads, width = x.shape[1:]
    diagonal = torch.eye(heads, dtype=x.dtype, device=x.device).view(heads, 1, 1, heads)
    weights = (torch.cat(vectors).permute(1, 2, 0).unsqueeze(-1) * diagonal).reshape(
        heads * width, -1
    )
    return (cast(x, weights.dtype).flatten(1) @ weights).chunk(len(vectors), 1)
