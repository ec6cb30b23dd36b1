"""Makes an operator, and its backward, of a lookup of the library."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from csr_block_ops import _gradients
from csr_block_ops._arguments import (
    TABLE,
    Data,
)
from xishu._arrays import Array, deliver, destination, empty
from xishu._torch.library import Operator, apply_thread_setting, is_observed
from xishu._torch.tensors import is_compiling, result_tensor


class Lookup(Operator):
    def shortcut(self, data: Data, meta: Tensor, *operands: Any, out: Any) -> Tensor | None:
        """The result, if the arguments are right as they are and nothing needs a gradient.

        Checking them in Python takes longer than looking up a few hundred rows. The library checks
        them anyway, and what it refuses goes the long way, to be converted or explained.
        """
        if out is not None or is_compiling() or type(data) is not list or len(data) != 2:
            return None
        arguments = [*data, meta, *operands]
        if is_observed(arguments):
            return None
        is_recording = torch.is_grad_enabled()
        try:
            for place, x in enumerate(arguments):
                if place < 4 or isinstance(x, Tensor):
                    if (is_recording and x.requires_grad) or x.dtype is torch.bfloat16:
                        return None
                    arguments[place] = x.numpy()
                elif isinstance(x, (np.ndarray, list, tuple)):
                    return None
            apply_thread_setting()
            return result_tensor(self._compute(*arguments))
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return None


def define_lookup(
    name: str,
    operands: str,
    *,
    differentiable: int,
    shape: Callable[..., tuple[int, int]],
    forward: Callable[..., None],
    backward: Callable[..., tuple[int, int]],
) -> Lookup:
    """An operator of (dense, scattered, meta, indices, *operands, sparse_grad), with its backward.

    The first `differentiable` operands have gradients. `shape(width, indices, *operands)` is the
    result's. The backward operator returns the gradients of `data` and then the operands'.
    Those that are not needed are empty.
    """
    inputs = f"{TABLE}, Tensor indices, {operands}bool sparse_grad"

    def compute(
        dense: Array, scattered: Array, meta: Array, *rest: Any, out: Array | None = None
    ) -> Array:
        table, arguments = (dense, scattered, meta), rest[:-1]
        inputs = () if out is None else [*table, *(x for x in rest if isinstance(x, np.ndarray))]
        result = destination(shape(dense.shape[1], *arguments), dense.dtype, out, inputs)
        forward(table, *arguments, result)
        return deliver(result, out)

    def trace(dense: Tensor, scattered: Tensor, meta: Tensor, *rest: Any) -> Tensor:
        return dense.new_empty(shape(dense.shape[1], *rest[:-1]))

    def compute_gradients(
        dense: Array, scattered: Array, meta: Array, indices: Array, *rest: Any
    ) -> tuple[Any, ...]:
        table = dense, scattered, meta
        *given, is_sparse, grad, (needs_stored, *needs) = rest
        others = [
            empty(x.shape, x.dtype) if need else None for x, need in zip(given, needs, strict=False)
        ]
        entries = _gradients.room_for(table, indices) if needs_stored else None
        counts = backward(table, indices, *given, grad, entries, *others)
        finish = _gradients.as_sparse if is_sparse else _gradients.spread
        stored = finish(table, _gradients.written(entries, *counts)) if entries else (None, None)
        return tuple(np.empty(0, dense.dtype) if x is None else x for x in (*stored, *others))

    def trace_gradients(
        dense: Tensor, scattered: Tensor, meta: Tensor, indices: Tensor, *rest: Any
    ) -> tuple[Tensor, ...]:
        *given, is_sparse, _, (needs_stored, *needs) = rest
        stored = [
            _gradients.trace(x, is_sparse) if needs_stored else x.new_empty(0)
            for x in (dense, scattered)
        ]
        return *stored, *(
            dense.new_empty(x.shape if need else 0) for x, need in zip(given, needs, strict=False)
        )

    gradients = _gradients.GradientOperator(
        f"block_{name}_backward",
        f"({inputs}, Tensor grad, bool[] needs) -> (Tensor, Tensor{', Tensor' * differentiable})",
        compute=compute_gradients,
        trace=trace_gradients,
    )

    def differentiate(needs: Sequence[bool], grad: Tensor, *saved: Any) -> list[Tensor | None]:
        wanted = [needs[0] or needs[1], *needs[4 : 4 + differentiable]]
        dense, scattered, *others = gradients.call(*saved, grad.to_dense(), wanted)
        found = dense, scattered, None, None, *others
        return [x if need else None for x, need in zip(found, needs, strict=False)]

    return Lookup(
        f"block_{name}",
        f"({inputs}) -> Tensor",
        compute=compute,
        trace=trace,
        save=lambda needs, _, *arguments: arguments,
        differentiate=differentiate,
    )
