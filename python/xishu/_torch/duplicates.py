"""The gradients of entries that share a place."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import _core, _sparse
from xishu._arrays import Array
from xishu._sparse import Pattern

# The nodes of autograd that make a sparse tensor from a vector of values, one for each entry.
_CONSTRUCTORS = ("SparseCooTensorWithDimsAndTensorsBackward", "_AssembleBackward")


def attach_sums(values: Tensor, sums: Array, places: tuple[Array, ...]) -> Tensor:
    """`sums` as a function of `values`, each of which was added at its element of `places`."""
    result: Tensor = _Sums.apply(values, sums, places)
    return result


def stored_values(a: Tensor, pattern: Pattern) -> Tensor:
    """The values of uncoalesced COO as they lie, which PyTorch offers only without a gradient."""
    result: Tensor = _StoredValues.apply(a, pattern)
    return result


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, sums: Array, places: tuple[Array, ...]) -> Tensor:
        ctx.places = tuple(map(torch.from_numpy, places))
        return _core.as_tensor(sums)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad.to_dense()[ctx.places], None, None


class _StoredValues(torch.autograd.Function):
    """A sparse tensor's gradient has one number for each place: the mean of its duplicates'.

    Under max, min and softmax theirs differ, and the differences go straight to the values that the
    tensor was made from.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, pattern: Pattern) -> Tensor:
        ctx.indices, ctx.shape, ctx.pattern, ctx.maker = a._indices(), a.shape, pattern, a.grad_fn
        return a._values()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        pattern, grad = ctx.pattern, grad.to_dense()
        keys = _sparse.sort_keys(np.stack(_core.coords(pattern)), pattern.layout)
        found = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        firsts, places, counts = map(torch.from_numpy, found[1:])
        shared = grad[firsts]
        if len(firsts) < len(grad):
            # Taken from the first of each place, so that equal gradients stay exactly as they are.
            steps = _difference(grad, shared[places])
            totals = torch.zeros_like(shared).index_add(0, places, steps)
            shared = shared + totals / counts.reshape(-1, *[1] * (grad.ndim - 1))
            if ctx.maker is not None:
                _pass_differences(ctx.maker, _difference(grad, shared[places]).detach(), grad)
        by_place = torch.sparse_coo_tensor(
            ctx.indices[:, firsts], shared, ctx.shape, is_coalesced=True, check_invariants=False
        )
        return by_place, None


def _difference(x: Tensor, y: Tensor) -> Tensor:
    """Zero between equal infinities too."""
    return (x - y).where(x.isfinite() | (x != y), 0)


def _pass_differences(maker: Any, differences: Tensor, grad: Tensor) -> None:
    if maker.name().startswith(_CONSTRUCTORS):
        hook = maker.register_hook(
            lambda grads, _: None if grads[0] is None else (grads[0] + differences, *grads[1:])
        )
        engine: Any = torch.autograd.Variable._execution_engine
        engine.queue_callback(hook.remove)  # They hold for this backward pass alone.
    elif (differences.abs() > torch.finfo(grad.dtype).eps ** 0.5 * grad.abs().max()).any():
        raise ValueError(
            "duplicates in a COO tensor need different gradients, which PyTorch cannot pass "
            f"through {maker.name()}; make the tensor straight from its values, or use "
            "xishu.Matrix.from_coo, or sum the duplicates with .coalesce()"
        )
