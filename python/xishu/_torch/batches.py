"""Dense operands for a batch of sparse tensors, which is multiplied as one matrix."""

from typing import Any

from torch import Tensor

from xishu._kinds import deliver
from xishu._torch import products, tensors
from xishu._torch.sparse_tensors import batch_shape, from_torch


def spmm(a: Tensor, b: Any, reduce: str, out: Any) -> Tensor:
    batch = batch_shape(a)
    rows, cols = a.shape[len(batch) :][:2]
    b = tensors.as_tensor(b, "B")
    if b.ndim == 2:
        b = b.expand(*batch, *b.shape)
    product = products.spmm(from_torch(a, "A"), _stacked(b, (*batch, cols), "B"), reduce, None)
    c: Tensor = deliver(product.unflatten(0, (*batch, rows)), out)
    return c


def sddmm_operands(a: Any, x: Any, y: Any, is_dot: bool) -> tuple[Tensor, Tensor]:
    batch = batch_shape(a)
    rows, cols = a.shape[len(batch) :][:2]
    x, y = tensors.as_tensor(x, "X"), tensors.as_tensor(y, "Y")
    has_rows_last = is_dot and y.ndim == len(batch) + 2
    y = _stacked(y.mT if has_rows_last else y, (*batch, cols), "Y")
    return _stacked(x, (*batch, rows), "X"), y.t() if has_rows_last else y


def _stacked(x: Tensor, leading: tuple[int, ...], name: str) -> Tensor:
    if x.shape[: len(leading)] != leading:
        raise ValueError(
            f"A is a batch of {leading[:-1]}, so {name} must be one too, with {leading[-1]} rows "
            f"to each matrix; but it has {tuple(x.shape[: len(leading)])}"
        )
    return x.flatten(0, len(leading) - 1)
