"""A module's lookup and its backward pass, between which the table may gain rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from csr_block_ops import _fused, _operators
from csr_block_ops._arguments import Data, as_arrays
from csr_block_ops._lookups import look_up
from xishu import _core
from xishu._arrays import Array
from xishu._torch.internals import gradients_may_wait, version_of
from xishu._torch.tensors import for_backward, to_array, to_tensor


@dataclass
class Moment:
    """A link in a table's history of additions. The table holds the last, and a lookup the one of
    its time, so history is kept only while a backward pass may need it."""

    later: "tuple[Array, Tensor, Moment] | None" = None  # The slots taken, and `meta` afterwards.


class Settings(NamedTuple):
    kind: str
    has_last: bool
    padding: int
    sparse: bool
    takes_notes: bool
    moment: Moment


class TrainedLookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Settings, *tensors: Any) -> Any:
        dense, scattered, meta, indices, weights, _, offsets = tensors
        # Checkpointing would unpack stand-ins for the parameters, were they saved.
        ctx.settings, ctx.data, ctx.meta = settings, (dense, scattered), meta
        ctx.version, ctx.slots = _version(ctx.data), len(dense)
        operands = indices, weights, offsets
        ctx.save_for_backward(*(None if x is None else for_backward(x) for x in operands))
        kind, has_last, padding = settings[:3]
        return look_up(
            [dense, scattered], meta, tensors[3:], kind, False, None, 1.0, has_last, padding
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        settings, (indices, weights, offsets) = ctx.settings, ctx.saved_tensors
        of_weights, (meta, added) = ctx.needs_input_grad[5], _history(ctx)
        kind, has_last = settings.kind, settings.has_last
        if has_last and not of_weights:
            end, has_last = int(offsets[-1]), False
            indices, offsets = indices[:end], offsets[:-1]
            weights = None if weights is None else weights[:end]

        used = indices[: int(offsets[-1])] if has_last else indices
        if added and (is_late := _is_among(ctx.data, meta, used, added)).any():
            if of_weights or kind == "max":
                raise RuntimeError(
                    "a row that this lookup missed was added before its backward pass, which needs "
                    "the values that the lookup saw; call ensure before the lookup"
                )
            ones = grad.new_ones(len(indices))  # A row that was absent then gains nothing now.
            weights = (ones if weights is None else weights).masked_fill(is_late, 0)
            if offsets is None:
                kind, offsets = "sum", torch.arange(len(indices), device="cpu")

        is_noted = settings.takes_notes and kind != "max" and not of_weights
        if is_noted and gradients_may_wait() and _fused.can_note(ctx.data):
            note = _note_of(indices, weights, offsets, grad, kind == "mean", settings.padding)
            _fused.add_note(ctx.data, meta, note)
            return (None,) * 8

        needs = ctx.needs_input_grad
        dense, scattered, of_operand, _ = _operators.lookup_backward.call(
            grad,
            [needs[1] or needs[2], of_weights, False],
            *(values.detach() for values in ctx.data),
            *(meta, indices, None if weights is None else weights.detach(), None, offsets),
            *(kind, 1.0, has_last, settings.padding, settings.sparse),
        )
        if needs[1] and len(ctx.data[0]) != ctx.slots:
            dense = _deliver_apart(ctx.data[0], dense)
        found = None, dense, scattered, None, None, of_operand, None, None
        return tuple(x if need else None for x, need in zip(found, needs, strict=True))


def _version(data: Data) -> int:
    return version_of(data[0]) + version_of(data[1])


def _history(ctx: Any) -> tuple[Tensor, list[Array]]:
    """The index as it is now, and the slots taken since the lookup."""
    meta, moment, added = ctx.meta, ctx.settings.moment, []
    while moment.later:
        slots, meta, moment = moment.later
        added.append(slots)
    if _version(ctx.data) > ctx.version + 2 * len(added):
        raise RuntimeError(
            "the table was modified by an inplace operation between a lookup and its backward "
            "pass; only adding rows is allowed there"
        )
    return meta, added


def _is_among(data: Data, meta: Tensor, indices: Tensor, added: list[Array]) -> Tensor:
    with _core.on_pytorch_threads:
        slots = _core.block_find(as_arrays(data, meta), to_array(indices))
    return to_tensor(np.isin(slots, np.concatenate(added)))


def _note_of(
    indices: Tensor, weights: Any, offsets: Any, grad: Tensor, is_mean: bool, padding: int
) -> _fused.Note:
    """Of copies, since the caller may refill its buffers before the step."""
    return _fused.Note(
        to_array(indices).copy(),
        None if weights is None else to_array(weights).copy(),
        np.arange(len(indices)) if offsets is None else to_array(offsets).copy(),
        is_mean,
        to_array(grad.to_dense()).copy(),
        padding,
    )


def _deliver_apart(values: Tensor, gradient: Tensor) -> Any:
    """The graph knows the old shape, and would refuse the gradient of a table that has grown."""
    if not gradients_may_wait():
        raise RuntimeError(
            "the table has grown since this lookup, so only a plain backward() gives its gradient"
        )
    torch.autograd.backward([values], [gradient])
