"""The operators that give or take a value for each entry: SDDMM, row sums and softmax."""

from collections.abc import Callable, Sequence

from xishu import _core
from xishu._arrays import Array, DType, empty, is_integer, product_type
from xishu._integers import exact_product
from xishu._sparse import Layout, Pattern, Sparse, coords, pad, pattern_matrix, slot_values, unpad


def sddmm_shape(layout: Layout, x: Sequence[int], y: Sequence[int]) -> tuple[int, ...]:
    """For x and y with their rows first, and perhaps heads second."""
    rows, cols, nnz = layout[:3]
    if len(x) not in (2, 3) or x[0] != rows or tuple(y) != (cols, *x[1:]):
        given = tuple(y[::-1] if len(y) == 2 else y)
        raise ValueError(
            f"A is {rows} x {cols}, so X and Y must have shapes ({rows}, k) and (k, {cols}), or "
            f"({rows}, heads, k) and ({cols}, heads, k), not {tuple(x)} and {given}"
        )
    return (nnz, *x[1:-1])


def sddmm_add_shape(layout: Layout, x: Sequence[int], y: Sequence[int]) -> tuple[int, ...]:
    rows, cols, nnz = layout[:3]
    if len(x) not in (1, 2) or x[0] != rows or tuple(y) != (cols, *x[1:]):
        raise ValueError(
            f"A is {rows} x {cols}, so X and Y must have shapes ({rows},) and ({cols},), or "
            f"({rows}, heads) and ({cols}, heads), not {tuple(x)} and {tuple(y)}"
        )
    return (nnz, *x[1:])


def sddmm(pattern: Pattern, x: Array, y: Array) -> Array:
    shape = sddmm_shape(pattern.layout, x.shape, y.shape)
    if is_integer(x.dtype):
        dtype = product_type(x.dtype)
        return exact_product(lambda p, q: sddmm(pattern, p, q), x, y, x.shape[-1], dtype)
    stacks = [v[None] if v.ndim == 2 else v.transpose(1, 0, 2) for v in (x, y)]
    return _entry_values(_core.sddmm, pattern, stacks, shape, x.dtype)


def sddmm_add(pattern: Pattern, x: Array, y: Array) -> Array:
    shape = sddmm_add_shape(pattern.layout, x.shape, y.shape)
    if is_integer(x.dtype):
        rows, cols = coords(pattern)
        sums: Array = x[rows] + y[cols]
        return sums
    return _entry_values(_core.sddmm_add, pattern, [x, y], shape, x.dtype)


def row_sums(pattern: Pattern, values: Array) -> Array:
    sums = empty((pattern.layout.rows, *values.shape[1:]), values.dtype)
    _core.row_sums(pattern_matrix(pattern), pad(pattern, values), sums)
    return sums


def softmax(a: Sparse) -> Array:
    if a.values.dtype.kind == "c":
        raise TypeError("softmax takes real values, but A is complex")
    values = slot_values(a)
    return _entry_values(_core.softmax, a.pattern, [values], values.shape, values.dtype)


def softmax_backward(pattern: Pattern, result: Array, grad: Array) -> Array:
    inputs = [pad(pattern, v) for v in (result, grad)]
    return _entry_values(_core.softmax_backward, pattern, inputs, result.shape, result.dtype)


def _entry_values(
    compute: Callable[..., None],
    pattern: Pattern,
    inputs: Sequence[Array],
    shape: Sequence[int],
    dtype: DType,
) -> Array:
    values = empty((pattern.layout.slots, *shape[1:]), dtype)
    compute(pattern_matrix(pattern), *inputs, values)
    return unpad(pattern, values)
