"""Gradient descent that never writes the table's gradient out.

A backward pass only notes the gradient of each lookup's result, which for bags is far smaller. The
step then adds it straight to the rows.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from csr_block_ops._arguments import Data, as_arrays
from xishu import _core
from xishu._arrays import Array
from xishu._torch.library import apply_thread_setting
from xishu._torch.tensors import to_array


class Note(NamedTuple):
    """The arguments of `block_retrieve_bag_update` that follow the table."""

    indices: Array
    weights: Array | None
    offsets: Array
    mode: int
    grad: Array


class NotedLookup(torch.autograd.Function):
    """`look_up()`, whose backward pass appends to `notes`. With no offsets, each row is a bag."""

    @staticmethod
    def forward(
        ctx: Any,
        notes: list[Note],
        look_up: Any,
        mode: int,
        indices: Tensor,
        weights: Tensor | None,
        offsets: Tensor | None,
        *data: Tensor,
    ) -> Any:
        ctx.notes, ctx.mode = notes, mode
        ctx.save_for_backward(indices, weights, offsets, *data)
        return look_up()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, ...]:
        # Copies, since the caller may refill its buffers before the step.
        indices, weights, offsets = (
            None if x is None else to_array(x).copy() for x in ctx.saved_tensors[:3]
        )
        assert indices is not None
        starts = np.arange(len(indices)) if offsets is None else offsets
        ctx.notes.append(Note(indices, weights, starts, ctx.mode, to_array(grad.to_dense()).copy()))
        return (None,) * len(ctx.needs_input_grad)


def apply(data: Data, meta: Tensor, notes: list[Note], alpha: float) -> None:
    """Adds `alpha` times each note's gradient, and removes the note."""
    table = as_arrays(data, meta)
    apply_thread_setting()
    while notes:
        _core.block_retrieve_bag_update(table, *notes[0], alpha)
        del notes[0]
        for changed in data:
            torch.autograd.graph.increment_version(changed)
