"""A sparse operand in another format or order, or dense.

The library does the work on one head at a time, and gradients are attached afterwards. So sums,
errors and choices of format are the same with and without heads or gradients.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from xishu import _core, _kinds, _sparse, _torch
from xishu._arrays import Array, is_tensor
from xishu._sparse import Sparse

Conversion = Callable[[_core.Matrix], _core.Matrix]


def merged(a: Sparse, convert: Conversion) -> Sparse:
    """For a conversion that leaves one entry in each place."""
    if _kinds.can_be_own(a.values):
        return _converted(a, convert)
    first, *others = heads(a)
    result = _converted(first, convert)
    sums = np.empty((result.pattern.layout.nnz, *a.values.shape[1:]), first.values.dtype)
    by_head = np.atleast_2d(sums.T)
    by_head[:1] = _sparse.entry_values(result)
    for values, head in zip(by_head[1:], others, strict=True):
        values[...] = _sparse.entry_values(_converted(head, convert))
    places = (_sparse.locate(a.pattern, result.pattern),) if _kinds.needs_gradient(a.values) else ()
    return Sparse(result.pattern, _as_sums_of(a, sums, places))


def rearranged(a: Sparse, convert: Conversion, *, drops_zeros: bool = False) -> Sparse:
    """For a conversion that moves or drops entries. One is zero if it is in every head."""
    if _kinds.can_be_own(a.values):
        return _converted(a, convert)
    holds_duplicates = _sparse.format_name(a.pattern.layout) in ("csr", "csc", "coo", "ell")
    if not holds_duplicates:
        a = merged(a, _core.Matrix.sum_duplicates)

    pattern, numbers = a.pattern, np.arange(1, a.pattern.layout.nnz + 1)
    if drops_zeros:
        numbers *= np.atleast_2d(_core.view(a.values != 0).T).any(axis=0)
    moved = _converted(Sparse(pattern, numbers), convert)
    if holds_duplicates:
        sources = _sparse.entry_values(moved) - 1
    else:  # The zeros that BSR keeps have lost their numbers.
        sources = _sparse.locate(moved.pattern, pattern)
    return Sparse(moved.pattern, a.values[_kinds.of_kind(sources, a.values)])


def to_dense(a: Sparse, out: Any) -> Any:
    values = _core.view(a.values)
    shape = (*a.pattern.layout[:2], *a.values.shape[1:])
    is_direct = not is_tensor(a.values) and a.values.ndim == 1  # A later head might yet be refused.
    dense = _core.destination(shape, values.dtype, out if is_direct else None, [values])
    for plane, head in zip(np.moveaxis(np.atleast_3d(dense), 2, 0), heads(a), strict=False):
        head.matrix().to_dense(plane)
    places = _core.coords(a.pattern) if _kinds.needs_gradient(a.values) else ()
    return _kinds.deliver(_as_sums_of(a, dense, places), out)


def heads(a: Sparse) -> list[Sparse]:
    """At least one, which is zeros if `a` has none. Their values are arrays."""
    values = _core.view(a.values)
    if values.ndim == 1:
        return [a._replace(values=values)]
    return [Sparse(a.pattern, x) for x in list(values.T) or [np.zeros(len(values), values.dtype)]]


def _converted(a: Sparse, convert: Conversion) -> Sparse:
    return _kinds.unpack(convert(a.matrix()), a.values)


def _as_sums_of(a: Sparse, sums: Array, places: tuple[Array, ...]) -> Any:
    """The sums in a's kind, where each of a's values was added at its element of `places`."""
    if _kinds.needs_gradient(a.values):
        return _torch.duplicates.attach_sums(a.values, sums, places)
    return _kinds.of_kind(sums, a.values)
