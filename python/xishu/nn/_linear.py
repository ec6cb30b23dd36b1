"""A linear layer with a sparse weight."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import xishu
from xishu import Matrix, _kinds
from xishu._sparse import Sparse
from xishu._torch import tensors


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

    __module__ = "xishu.nn"  # Pickles name the class by this.

    values: Tensor
    bias: Tensor | None

    def __init__(self, weight: Any, bias: Any = None, *, frozen: bool = False) -> None:
        super().__init__()
        with torch.no_grad():
            matrix = Matrix(weight).to("csr")
        matrix = Matrix._wrap(
            matrix._sparse._replace(values=tensors.own_tensor(matrix._sparse.values))
        )
        self.out_features, self.in_features = matrix.shape
        if matrix._sparse.values.ndim != 1:
            raise ValueError("weight has heads, but a layer takes one value for each entry")
        bias = None if bias is None else tensors.as_tensor(bias, "bias")
        for name, x in ("weight", matrix), ("bias", bias):
            if x is not None and not frozen and tensors.is_integer(x.dtype):
                raise TypeError(f"{name} is {x.dtype}, which cannot train; convert it, or freeze")
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(f"bias has shape {tuple(bias.shape)}, not ({self.out_features},)")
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
        if not isinstance(linear, nn.Linear):
            raise TypeError(f"linear must be an nn.Linear, not {type(linear).__name__}")
        layer = cls(after_pruning(linear, "weight"), after_pruning(linear, "bias"), frozen=frozen)
        for name, parameter in layer.named_parameters():
            source = "weight" if name == "values" else name
            trained = getattr(linear, f"{source}_orig", getattr(linear, source)).requires_grad
            parameter.requires_grad_(trained and not frozen)
        return layer.train(linear.training)

    @property
    def frozen(self) -> bool:
        return "values" in self._buffers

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
            tensors.replace_data(self.values, torch.empty_like(values))
        return values


def after_pruning(linear: nn.Linear, name: str) -> Any:
    """torch.nn.utils.prune brings the attribute itself up to date only in a forward pass."""
    if hasattr(linear, f"{name}_mask"):
        return (getattr(linear, f"{name}_orig") * getattr(linear, f"{name}_mask")).detach()
    value = getattr(linear, name)
    return None if value is None else value.detach()
