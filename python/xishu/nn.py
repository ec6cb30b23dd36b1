"""Pruned layers for PyTorch models."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import prune

import xishu
from xishu import Matrix, _kinds
from xishu._sparse import Sparse
from xishu._torch import tensors

__all__ = ["SparseLinear", "sparsify"]

ModuleT = TypeVar("ModuleT", bound=nn.Module)


class SparseLinear(nn.Module):
    """nn.Linear with a sparse weight of shape [out_features, in_features]. Its pattern is fixed.

    The parameters are `values`, one for each entry, and `bias`. A `frozen` layer is for serving:
    its values are a buffer that must not be written, which lets the plans repack them for speed.

    >>> dense = torch.nn.Linear(4, 2)
    >>> _ = torch.nn.init.eye_(dense.weight)
    >>> layer = xishu.nn.SparseLinear.from_dense(dense)
    >>> layer
    SparseLinear(in_features=4, out_features=2, nnz=2, bias=True)
    >>> x = torch.randn(3, 4)
    >>> torch.allclose(layer(x), dense(x))
    True
    """

    values: Tensor
    bias: Tensor | None

    def __init__(self, weight: Any, bias: Tensor | None = None, *, frozen: bool = False) -> None:
        super().__init__()
        with torch.no_grad():
            matrix = Matrix(weight).to("csr")
        matrix = Matrix._wrap(
            matrix._sparse._replace(values=tensors.own_tensor(matrix._sparse.values))
        )
        self.out_features, self.in_features = matrix.shape
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(f"bias has shape {tuple(bias.shape)}, not ({self.out_features},)")
        self.frozen = frozen
        if frozen:
            self.register_buffer("values", None)
        else:
            self.values = nn.Parameter(matrix.values)
        self._adopt(matrix)
        self.register_parameter("bias", None)
        if bias is not None:
            self.bias = nn.Parameter(bias.detach().clone(), requires_grad=not frozen)

    @classmethod
    def from_dense(cls, linear: nn.Linear, *, frozen: bool = False) -> "SparseLinear":
        """A copy of `linear` without its zero weights, also if torch.nn.utils.prune made them."""
        layer = cls(_pruned(linear, "weight"), _pruned(linear, "bias"), frozen=frozen)
        for name, parameter in layer.named_parameters():
            source = "weight" if name == "values" else name
            trained = getattr(linear, f"{source}_orig", getattr(linear, source)).requires_grad
            parameter.requires_grad_(trained and not frozen)
        return layer.train(linear.training)

    @property
    def weight(self) -> Matrix:
        """The weight as a Matrix over `values`."""
        values, own = tensors.require_cpu(self.values, "the weight"), self.frozen
        return self._matrix._derive(lambda a: Sparse(a.pattern, values, own))

    def forward(self, input: Tensor) -> Tensor:
        return xishu.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        shape = f"in_features={self.in_features}, out_features={self.out_features}"
        frozen = ", frozen=True" if self.frozen else ""
        return f"{shape}, nnz={self._matrix.nnz}, bias={self.bias is not None}{frozen}"

    def _adopt(self, matrix: Matrix) -> None:
        """Takes the pattern of a CSR matrix and, if frozen, its own values."""
        if self.frozen:
            self._matrix, self.values = matrix, matrix._sparse.values
        else:  # A byte for each value is the least that a matrix can hold.
            self._matrix = Matrix(matrix.with_values(torch.ones(matrix.nnz, dtype=torch.bool)))

    def _refreeze(self) -> None:
        if self.frozen and self.values.is_cpu and self.values is not self._matrix._sparse.values:
            self._adopt(Matrix(self._matrix.with_values(self.values)))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "SparseLinear":
        nn.Module._apply(self, fn, recurse)
        self._refreeze()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        self._refreeze()

    # The pattern is saved as `offsets` and `columns`. They are no buffers, since loading would
    # overwrite those in place, under the plans.
    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        offsets, columns, _, _ = _kinds.numpy_pattern(self._matrix._sparse.pattern)
        narrow = np.int16 if self.in_features <= 2**15 else columns.dtype
        destination[prefix + "offsets"] = torch.from_numpy(offsets.copy())
        destination[prefix + "columns"] = torch.from_numpy(columns.astype(narrow))
        if self.frozen:
            destination[prefix + "values"] = self.values.clone()

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        keys = [prefix + name for name in ("offsets", "columns", "values")]
        given = [key for key in keys if key in state_dict]
        rest = {key: value for key, value in state_dict.items() if key not in keys[:2]}
        if given == keys:
            try:
                rest[keys[2]] = self._load_weight(*(state_dict[key] for key in keys))
            except (ValueError, TypeError, IndexError) as error:
                error_msgs.append(f"While loading the sparse weight {keys[2]}: {error}")
                return
        else:  # Values mean nothing without their pattern.
            missing_keys.extend(key for key in keys[:2] if key not in given)
            rest.pop(keys[2], None)
        super()._load_from_state_dict(
            rest, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )

    def _load_weight(self, offsets: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        """Takes the pattern, and returns the values for Module to load."""
        values = values.detach().to(self.values.dtype)
        columns = columns.int() if columns.dtype == torch.int16 else columns
        self._adopt(Matrix.from_csr(offsets, columns, values, self._matrix.shape))
        if self.frozen:
            return self.values
        if self.values.shape != values.shape:
            self.values.data, self.values.grad = torch.empty_like(values), None
        return values


def sparsify(
    model: ModuleT, *, tokens: int = 128, max_density: float | None = None, frozen: bool = False
) -> ModuleT:
    """Swaps, in place, each nn.Linear that would run faster as a SparseLinear. Returns the model.

    The choice is an estimate for calls with `tokens` rows of input; `max_density` replaces it with
    a plain threshold. Subclasses, and layers with hooks or a shared weight, are left alone.

    >>> model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 2))
    >>> _ = torch.nn.init.eye_(model[0].weight)
    >>> [type(layer).__name__ for layer in xishu.nn.sparsify(model)]
    ['SparseLinear', 'Linear']
    """
    if tokens < 1 or not (max_density is None or 0 <= max_density <= 1):
        raise ValueError("tokens must be positive, and max_density from 0 to 1")
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))

    def is_worth_swapping(layer: nn.Linear) -> bool:
        hooks = [*layer._forward_hooks.values(), *layer._forward_pre_hooks.values()]
        hooks += [*layer._backward_hooks.values(), *layer._backward_pre_hooks.values()]
        if not all(isinstance(hook, prune.BasePruningMethod) for hook in hooks):
            return False
        if "forward" in vars(layer):  # Some libraries hook a layer by replacing its method.
            return False
        if any(owners[id(p)] > 1 or not p.is_cpu for p in layer.parameters()):
            return False
        weight: Tensor = _pruned(layer, "weight")
        nnz = int(weight.count_nonzero())
        if max_density is not None:
            return nnz <= max_density * weight.numel()
        return _runs_faster(layer.out_features, layer.in_features, nnz, tokens)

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


def _runs_faster(rows: int, cols: int, nnz: int, tokens: int) -> bool:
    """Costs count dense multiply-adds, and were fitted to bench/python.py's layer on Zen 3.

    An entry costs 1.6 to 1.9 of them there; the margin is for processors with wider vectors. Both
    sides read their weights once, and the sparse one also transposes its input and output.
    """
    dense = rows * cols * (tokens + 7)
    return nnz * (2.5 * tokens + 12) + (rows + cols) * 32 * tokens + 3.8e6 < dense


def _pruned(linear: nn.Linear, name: str) -> Any:
    """torch.nn.utils.prune brings the attribute itself up to date only in a forward pass."""
    if hasattr(linear, f"{name}_mask"):
        return (getattr(linear, f"{name}_orig") * getattr(linear, f"{name}_mask")).detach()
    value = getattr(linear, name)
    return None if value is None else value.detach()
