"""The fused operators: products with a bias and an activation, and attention."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import _core
from xishu._sparse import Pattern, from_arrays
from xishu._torch import operators
from xishu._torch.library import Operator
from xishu._torch.operators import Gradients, Needs

# ---- Bias and activation ----
#
# ReLU's gradient follows from the result. GELU's needs the sums, and those of max and min need the
# winners: they are worked out again, which keeps nothing more than the plain product does.


def _through_activation(grad: Tensor, x: Tensor, activation: str | None) -> Tensor:
    if activation == "relu":
        grad = torch.ops.aten.threshold_backward(grad, x, 0)
    return torch.ops.aten.gelu_backward(grad, x) if activation == "gelu" else grad


def _save(
    needs: Needs, result: Tensor, values: Tensor | None, x: Tensor, bias: Tensor | None, *words: Any
) -> tuple[Any, ...]:
    *reduce, activation = words
    needs_both = activation == "gelu" or reduce not in ([], ["sum"])
    return (
        values if needs[1] or needs_both else None,
        x if needs[0] or needs_both else None,
        result if activation == "relu" else bias if activation == "gelu" else None,
        bias.shape if bias is not None else None,
        operators.has_heads(values),
        *words,
    )


def _spmm_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, b: Tensor, kept: Tensor, *rest: Any
) -> Gradients:
    bias_shape, has_heads, reduce, activation = rest
    if activation == "gelu":
        kept = spmm_fused(a, values, b, kept, reduce, None)
    grad = _through_activation(grad, kept, activation)
    grad_bias = grad.sum_to_size(bias_shape) if needs[2] else None
    if reduce == "sum" or not any(needs[:2]):
        return *operators.sum_gradients(needs, grad, a, values, b, has_heads), grad_bias
    with torch.no_grad():
        winners = None if reduce == "mean" else operators.with_winners(a, values, b, reduce)[1]
    return *operators.reduce_gradients(needs, grad, a, values, b, winners, reduce), grad_bias


spmm_fused: Operator = Operator(
    "spmm_fused",
    "(Tensor? values, Tensor b, Tensor? bias, str reduce, str? activation) -> Tensor",
    patterns=["a"],
    trace=operators.trace_spmm,
    save=_save,
    differentiate=_spmm_gradients,
)


def _linear_gradients(
    needs: Needs, grad: Tensor, a: Pattern, values: Tensor, x: Tensor, kept: Tensor, *rest: Any
) -> Gradients:
    activation = rest[-1]
    if activation == "gelu":
        kept = operators.linear(a, values, x, kept)
    grad = _through_activation(grad, kept, activation)
    return operators.linear_gradients(needs, grad, a, values, x, False)


linear_fused = Operator(
    "linear_fused",
    "(Tensor? values, Tensor x, Tensor? bias, str? activation) -> Tensor",
    patterns=["a"],
    trace=operators.trace_linear,
    save=_save,
    differentiate=_linear_gradients,
)

# ---- Attention ----

_ATTENTION = (
    "Tensor q, Tensor k, Tensor v, Tensor? seed, bool additive, float? factor, float dropout"
)


def seed_tensor(seed: int | None) -> Tensor:
    """A tensor, so that a compiled graph draws a new one each time, and a checkpoint the same."""
    if seed is None:
        return torch.randint(2**63 - 1, (), device="cpu")
    return torch.full((), seed, dtype=torch.int64, device="cpu")


def _attention_gradients(needs: Needs, grad: Tensor, *saved: Any) -> Gradients:
    found = _attention_backward.call(*saved, grad, *needs[:3])
    return tuple(x if wanted else None for x, wanted in zip(found, needs, strict=False))


attention = Operator(
    "attention",
    f"({_ATTENTION}) -> Tensor",
    patterns=["a"],
    trace=lambda a, q, k, v, *_: v.new_empty((a.layout.rows, *v.shape[1:])),
    save=lambda needs, result, *arguments: (*arguments, result),
    differentiate=_attention_gradients,
)


def _dropout_factors(a: Pattern, heads: int, seed: Tensor, dropout: float) -> Tensor:
    """What each weight was multiplied by: attention's result if each entry has a row to itself."""
    count = a.layout.slots
    zeros, ones = np.zeros(count, np.int64), np.ones((1, heads, 1))
    alone = from_arrays("csr", (count, 1), np.arange(count + 1), zeros, zeros).pattern
    scores = np.zeros((count, heads)), np.zeros((1, heads))
    factors = _core.attention(alone, *scores, ones, _core.view(seed), True, 0, dropout)
    return _core.as_tensor(_core.unpad(a, factors[..., 0]))


def _attention_second_gradients(
    needs: Needs, outer: Sequence[Tensor], a: Pattern, *saved: Any
) -> Gradients:
    """Through the separate steps, which do hold a weight for each entry and head."""
    q, k, v, seed, additive, factor, dropout, _, grad, *wanted = saved
    kept: Tensor | float = 1.0
    if dropout:
        kept = _dropout_factors(a, v.shape[1] if v.ndim == 3 else 1, seed, dropout).to(v.dtype)

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Any:
        if v.ndim == 2:
            return attend(q[:, None], k[:, None], v[:, None])[:, 0]
        if additive:
            scores = torch.nn.functional.leaky_relu(operators.sddmm_add(a, q, k), factor)
        else:
            scale = max(q.shape[-1], 1) ** -0.5 if factor is None else factor
            scores = operators.sddmm(a, q, k) * scale
        return operators.spmm(a, operators.softmax(a, scores) * kept, v, "sum")

    def go_back(q: Tensor, k: Tensor, v: Tensor, grad: Tensor) -> list[Tensor]:
        return list(compress(torch.func.vjp(attend, q, k, v)[1](grad), wanted))

    *of_operands, of_grad = torch.func.vjp(go_back, q, k, v, grad)[1](list(compress(outer, wanted)))
    return *of_operands, *[None] * 5, of_grad


_attention_backward = Operator(
    "attention_backward",
    f"({_ATTENTION}, Tensor result, Tensor grad, bool of_q, bool of_k, bool of_v)"
    " -> (Tensor, Tensor, Tensor)",
    patterns=["a"],
    trace=lambda a, *rest: tuple(
        x.new_empty(x.shape if wanted else 0) for x, wanted in zip(rest[:3], rest[-3:], strict=True)
    ),
    save=lambda needs, results, *arguments: arguments,
    differentiate=_attention_second_gradients,
)
