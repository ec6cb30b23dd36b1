"""PyTorch's sparse tensors, to and from operands. A batch is one block-diagonal matrix."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import _core, _sparse
from xishu._core import FORMATS
from xishu._sparse import Pattern, Sparse
from xishu._torch import duplicates, tensors

_BY_ROWS = (torch.sparse_csr, torch.sparse_bsr)
_IN_BLOCKS = (torch.sparse_bsr, torch.sparse_bsc)


def batch_shape(a: Tensor) -> tuple[int, ...]:
    return tuple(a.shape[: max(a.ndim - a.dense_dim() - 2, 0)])


def from_torch(a: Tensor, name: str) -> Sparse:
    """Over a's own arrays, unless it is a batch. Gradients reach `a`, and are sparse."""
    batch = batch_shape(tensors.require_cpu(a, name))
    count, shape = math.prod(batch), a.shape[len(batch) : a.ndim - a.dense_dim()]
    if a.dense_dim() > 1 or not shape:
        raise ValueError(f"{name} of shape {tuple(a.shape)} is no matrix, with or without heads")
    if a.dense_dim() and len(shape) == 1:
        raise ValueError(
            f"{name} stores whole rows, as its sparse_dim() is 1; use .to_dense().to_sparse()"
        )
    if a.layout == torch.sparse_coo:
        entries = _from_coo(a, batch, shape)
        if tensors.needs_gradient(a) and not a.is_coalesced():
            return Sparse(entries.pattern, duplicates.stored_values(a, entries.pattern))
        return entries

    outer, inner = _compressed_indices(a)
    values = a.values().flatten(0, len(batch))
    rows, cols = shape if a.layout in _BY_ROWS else shape[::-1]
    name, block = "csr", (0, 0)
    if a.layout in _IN_BLOCKS:
        blocks = values if a.layout in _BY_ROWS else values.transpose(1, 2)
        name, block, values = "bsr", (blocks.shape[1], blocks.shape[2]), blocks.flatten(0, 2)
    if batch:
        size = cols // (block[1] or 1)
        outer, inner = _along_diagonal(outer.flatten(0, -2), inner.flatten(0, -2), size)
    matrix = _sparse.from_arrays(name, (count * rows, count * cols), outer, inner, values, block)
    return matrix if a.layout in _BY_ROWS else matrix.transpose()


def arrays_of(a: Tensor) -> tuple[Any, ...] | None:
    """As `_scipy.arrays_of`."""
    if type(a) is not Tensor or a.requires_grad:
        return None
    layout = a.layout
    if layout is torch.sparse_csr:
        return FORMATS["csr"], a.values(), a.shape, a.crow_indices(), a.col_indices()
    if layout is torch.sparse_csc:
        return FORMATS["csc"], a.values(), a.shape, a.ccol_indices(), a.row_indices()
    if layout is torch.sparse_coo and a.sparse_dim() == 2:
        return FORMATS["coo"], a._values(), a.shape, *a._indices().unbind()
    return None


def stacked(a: Tensor, x: Tensor, side: int, name: str) -> Tensor:
    """A batch of dense operands as one, with as many rows to each as that `side` of a has."""
    batch = batch_shape(a)
    leading = (*batch, a.shape[len(batch) + side])
    if x.shape[: len(leading)] != leading:
        raise ValueError(
            f"A is a batch of {batch}, so {name} must be one too, with {leading[-1]} rows "
            f"to each matrix; but it has {tuple(x.shape[: len(leading)])}"
        )
    return x.flatten(0, len(batch))


def like(model: Tensor, pattern: Pattern, values: Tensor) -> Tensor:
    """A tensor with a copy of the indices of `model`, whose pattern that is, and other values."""
    model = model.detach()
    shape = (*model.shape[: model.ndim - model.dense_dim()], *values.shape[1:])

    def build(v: Tensor) -> Tensor:
        if model.layout == torch.sparse_coo:
            return _coo(model._indices().clone(), v, shape, model.is_coalesced())
        stored = model.values().shape[: model.values().ndim - model.dense_dim()]
        if model.layout == torch.sparse_bsc:
            turned = v.unflatten(0, (*stored[:-2], stored[-1], stored[-2]))
            v = turned.transpose(len(stored) - 2, len(stored) - 1).contiguous()
        outer, inner = (x.clone() for x in _compressed_indices(model))
        return _compressed(outer, inner, v.reshape(*stored, *values.shape[1:]), shape, model.layout)

    return _assemble(values, pattern, build)


def to_torch(a: Sparse, values: Tensor, *, compressed: bool = True) -> Tensor:
    """CSR or CSC if `a` is, and is in the order that PyTorch requires; otherwise COO."""
    pattern, offsets = a.pattern, a.pattern.indices()[0]
    name, shape = _sparse.format_name(pattern.layout), (*pattern.layout[:2], *values.shape[1:])
    rows, cols = _core.coords(pattern)
    if compressed and name in ("csr", "csc") and len(offsets):
        lines, places = (rows, cols) if name == "csr" else (cols, rows)
        if _is_canonical(lines, places):
            outer, inner = torch.from_numpy(offsets.astype(np.int64)), torch.from_numpy(places)
            layout = torch.sparse_csr if name == "csr" else torch.sparse_csc
            return _assemble(
                values, a.pattern, lambda v: _compressed(outer, inner, v, shape, layout)
            )
    indices, is_coalesced = torch.from_numpy(np.stack([rows, cols])), _is_canonical(rows, cols)
    return _assemble(values, a.pattern, lambda v: _coo(indices, v, shape, is_coalesced))


def to_vector(column: Sparse, values: Tensor) -> Tensor:
    """COO of one dimension."""
    rows, cols = _core.coords(column.pattern)
    indices, shape = torch.from_numpy(rows[None]), (column.pattern.layout.rows,)
    is_coalesced = _is_canonical(rows, cols)
    return _assemble(values, column.pattern, lambda v: _coo(indices, v, shape, is_coalesced))


def _is_canonical(lines: Any, places: Any) -> bool:
    steps = np.diff(lines)
    return bool(((steps > 0) | ((steps == 0) & (np.diff(places) > 0))).all())


def _from_coo(a: Tensor, batch: tuple[int, ...], shape: tuple[int, ...]) -> Sparse:
    indices, values = a._indices(), a.values() if a.is_coalesced() else a._values()
    if len(shape) == 1:
        return _sparse.from_arrays("coo", (*shape, 1), indices[0], indices[0] * 0, values)
    rows, cols = indices[-2:]
    if batch:
        _check_range(rows, shape[0])
        _check_range(cols, shape[1])
        place = torch.from_numpy(np.ravel_multi_index(tuple(indices[:-2].numpy()), batch))
        rows, cols = rows + place * shape[0], cols + place * shape[1]
    count = math.prod(batch)
    return _sparse.from_arrays("coo", (count * shape[0], count * shape[1]), rows, cols, values)


def _along_diagonal(offsets: Tensor, indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    count, nnz = indices.shape
    _check_range(indices, size)
    if (offsets[:, 0] != 0).any() or (offsets[:, -1] != nnz).any():
        raise IndexError(f"the offsets of each matrix in a batch must run from 0 to {nnz}")
    place = torch.arange(count)[:, None]
    starts = torch.cat([(offsets[:, :-1] + place * nnz).flatten(), torch.tensor([count * nnz])])
    return starts, (indices + place * size).flatten()


def _check_range(indices: Tensor, size: int) -> None:
    """The library cannot see an index that strays into the next matrix of a batch."""
    if ((indices < 0) | (indices >= size)).any():
        raise IndexError(f"a batch of matrices has an index outside 0 to {size - 1}")


def _compressed_indices(a: Tensor) -> tuple[Tensor, Tensor]:
    if a.layout in _BY_ROWS:
        return a.crow_indices(), a.col_indices()
    return a.ccol_indices(), a.row_indices()


def _coo(indices: Tensor, values: Tensor, shape: tuple[int, ...], is_coalesced: bool) -> Tensor:
    return torch.sparse_coo_tensor(
        indices, values, shape, is_coalesced=is_coalesced, check_invariants=False
    )


def _compressed(
    outer: Tensor, inner: Tensor, values: Tensor, shape: tuple[int, ...], layout: torch.layout
) -> Tensor:
    return torch.sparse_compressed_tensor(
        outer, inner, values, shape, layout=layout, check_invariants=False
    )


def _assemble(values: Tensor, pattern: Pattern, build: Callable[[Tensor], Tensor]) -> Tensor:
    result: Tensor = _Assemble.apply(values, pattern, build)
    return result


class _Assemble(torch.autograd.Function):
    """Makes a sparse tensor. The backward of PyTorch's constructors goes through a dense one."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, pattern: Pattern, build: Callable[[Tensor], Tensor]
    ) -> Tensor:
        ctx.pattern, ctx.heads = pattern, values.ndim - 1
        return build(values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        pattern = ctx.pattern
        if grad.layout == torch.strided:
            rows, cols = map(torch.from_numpy, _core.coords(pattern))
            if grad.ndim - ctx.heads == 1:
                return grad[rows], None, None
            stacked = grad.flatten(0, -2 - ctx.heads)
            return stacked[rows, cols % max(stacked.shape[1], 1)], None, None

        given = from_torch(grad.coalesce() if grad.layout == torch.sparse_coo else grad, "grad")
        places = given.pattern
        if places.layout == pattern.layout and all(
            map(np.array_equal, places.indices(), pattern.indices())
        ):
            return given.values, None, None
        then_zero = torch.cat([given.values, given.values.new_zeros(1, *given.values.shape[1:])])
        return then_zero[torch.from_numpy(_sparse.locate(pattern, places))], None, None
