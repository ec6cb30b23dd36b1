"""Attention over a pattern: the scores, their softmax and the weighted sum, in one pass."""

import operator
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from xishu import _core, _torch
from xishu._arrays import Array, is_tensor
from xishu._kinds import promoted, run
from xishu._operands import as_sparse, direct
from xishu._operators import SparseLike
from xishu._untraced import traced_for_tensors

if TYPE_CHECKING:
    from torch import Tensor

_SEEDS = 2**63


@overload
def attention(
    A: SparseLike,
    q: "Tensor",
    k: "Tensor",
    v: "Tensor",
    scale: float | None = ...,
    dropout: float = ...,
    *,
    seed: int | None = ...,
) -> "Tensor": ...
@overload
def attention(
    A: SparseLike,
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    scale: float | None = ...,
    dropout: float = ...,
    *,
    seed: int | None = ...,
) -> Array: ...
def attention(
    A: SparseLike,
    q: Any,
    k: Any,
    v: Any,
    scale: float | None = None,
    dropout: float = 0,
    *,
    seed: int | None = None,
) -> Any:
    """softmax(scale * q @ k.T) @ v, where row i attends to the columns of A's entries in that row.

    q is [m, width], and k and v are [n, width]; or each has heads, as [rows, heads, width]. v may
    have another width. The default scale is 1 / sqrt(width). A's values play no part, and an empty
    row gives 0. `dropout` is the chance that a weight is dropped. Without a `seed`, tensors draw
    one from PyTorch's generator.

    >>> A = xishu.Matrix([[1, 1], [0, 1]])
    >>> xishu.attention(A, [[0.0], [0.0]], [[1.0], [2.0]], [[10.0], [20.0]])
    array([[15.],
           [20.]])
    """
    factor = None if scale is None else float(scale)
    return _attend(A, {"q": q, "k": k, "v": v}, seed, (False, factor, float(dropout)))


@overload
def graph_attention(
    A: SparseLike,
    row_score: "Tensor",
    col_score: "Tensor",
    v: "Tensor",
    negative_slope: float = ...,
    dropout: float = ...,
    *,
    seed: int | None = ...,
) -> "Tensor": ...
@overload
def graph_attention(
    A: SparseLike,
    row_score: ArrayLike,
    col_score: ArrayLike,
    v: ArrayLike,
    negative_slope: float = ...,
    dropout: float = ...,
    *,
    seed: int | None = ...,
) -> Array: ...
def graph_attention(
    A: SparseLike,
    row_score: Any,
    col_score: Any,
    v: Any,
    negative_slope: float = 0.2,
    dropout: float = 0,
    *,
    seed: int | None = None,
) -> Any:
    """`attention` with GAT's scores: leaky_relu(row_score[i] + col_score[j]) for an entry (i, j).

    The shapes are [m], [n] and [n, width]; or [m, heads], [n, heads] and [n, heads, width].

    >>> A = xishu.Matrix([[1, 1], [0, 1]])
    >>> xishu.graph_attention(A, [1.0, 2.0], [3.0, 3.0], [[10.0], [20.0]])
    array([[15.],
           [20.]])
    """
    operands = {"row_score": row_score, "col_score": col_score, "v": v}
    return _attend(A, operands, seed, (True, float(negative_slope), float(dropout)))


def _attend(
    A: SparseLike, operands: dict[str, Any], seed: int | None, options: tuple[Any, ...]
) -> Any:
    if seed is not None and not 0 <= operator.index(seed) < _SEEDS:
        raise ValueError(f"seed is {seed}; it must be from 0 to 2^63 - 1")
    dense, drops = tuple(operands.values()), options[-1] != 0
    result = None if drops else direct(_core.attention, A, dense, (None, *options), fields=1)
    return _general(A, tuple(operands), seed, options, *dense) if result is None else result


@traced_for_tensors
def _general(
    A: SparseLike, names: tuple[str, ...], seed: int | None, options: tuple[Any, ...], *dense: Any
) -> Any:
    tensors = any(is_tensor(x) for x in dense)
    operands = promoted(tensors, dict(zip(names, dense, strict=True)), 1.0, product=True)
    drawn: Any = None
    if options[-1] != 0 and tensors:
        drawn = _torch.fused.seed_tensor(seed)
    elif options[-1] != 0:
        drawn = np.array(np.random.default_rng().integers(_SEEDS) if seed is None else seed)
    return run("attention", tensors, as_sparse(A, "A").pattern, *operands, drawn, *options)
