"""From what callers pass to the tensors that the operators take. The library checks the rest."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from xishu._torch.tensors import as_index_tensor, as_tensor, require_dense, to_array

Data: TypeAlias = Sequence[Tensor]

_VALUE_TYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def as_table(data: Data, meta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if not isinstance(data, (list, tuple, torch.nn.ParameterList)) or len(data) != 2:
        raise TypeError("data must be the list of two tensors that compress returns")
    return as_stored(data[0], "data[0]"), as_stored(data[1], "data[1]"), as_stored(meta, "meta")


def as_arrays(data: Data, meta: Tensor) -> Any:
    return tuple(map(to_array, as_table(data, meta)))


def as_stored(x: Tensor, name: str) -> Tensor:
    """A table's arrays are never converted, which could copy gigabytes in each call."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")
    return require_dense(x, name)


def as_lookup(data: Data, meta: Tensor, operands: Any, kind: str) -> tuple[Any, ...]:
    """The table, and then the operands of `look_up`."""
    table, (indices, operand, bias, offsets) = as_table(data, meta), operands
    is_bag, is_attention = kind in ("sum", "mean", "max"), kind == "attention"
    dtype = table[1].dtype if table[0].dtype == torch.int8 else table[0].dtype
    if kind != "rows" and not (is_bag and operand is None):
        name = "per_sample_weights" if is_bag else "queries" if is_attention else "weights"
        operand = as_operand(operand, name, dtype)
    if bias is not None:
        bias = as_operand(bias, "bias", dtype)
    if is_bag or is_attention:
        offsets = as_index_tensor(offsets, "offsets")
    return *table, as_index_tensor(indices, "indices"), operand, bias, offsets


def as_equal_bags(indices: Any, offsets: Any, weights: Any) -> tuple[Tensor, Tensor, Any]:
    """The flat indices, offsets and weights of a batch that has a row for each bag."""
    if offsets is not None:
        raise ValueError("equal_bags takes no offsets: each row of indices is a bag")
    batch = as_index_tensor(indices, "indices")
    if batch.ndim not in (2, 3):
        raise ValueError(
            f"indices has {batch.ndim} dimensions; equal bags are [bags, length], or "
            "[bags, length, 2] with (batch, row) pairs"
        )
    if weights is not None:
        weights = as_tensor(weights, "per_sample_weights")
        if weights.shape != batch.shape[:2]:
            raise ValueError(
                f"per_sample_weights has shape {tuple(weights.shape)}, not {tuple(batch.shape[:2])}"
            )
        weights = weights.flatten()
    return batch.flatten(0, 1), torch.arange(batch.shape[0], device="cpu") * batch.shape[1], weights


def as_values(x: Any, name: str, *dimensions: int) -> Tensor:
    """Values that decide a result's type. Lists take PyTorch's default type, not NumPy's."""
    values = torch.tensor(x) if isinstance(x, (list, tuple)) else as_tensor(x, name)
    if values.dtype not in _VALUE_TYPES:
        raise TypeError(
            f"{name} is {values.dtype}; it must be float32, float64, float16 or bfloat16"
        )
    if values.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} has {values.ndim} dimensions, not {wanted}")
    return values


def as_operand(x: Any, name: str, dtype: torch.dtype) -> Tensor:
    """Values in a table's type, since the table is too large to convert to theirs."""
    operand = as_tensor(x, name)
    if operand.dtype == dtype:
        return operand
    if operand.is_complex():
        raise TypeError(f"{name} is {operand.dtype}, but CSR-Block is real")
    return operand.to(dtype)
