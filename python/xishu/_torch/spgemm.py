"""SpGEMM over plus_times, the one semiring that has gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xishu import _core, _sparse
from xishu._arrays import INT64, Array, DType
from xishu._core import FORMATS, matrix_of
from xishu._sparse import Layout, Pattern, Sparse, Storage
from xishu._torch import tensors
from xishu._torch.library import Operator


def spgemm(a: Sparse, b: Sparse, mask: Pattern | None, *options: float) -> Sparse:
    """The options are top_k, the flags and the threshold."""
    given = tensors.values_of(a), tensors.values_of(b)
    rounded = tensors.promote_for_product(*given)
    dtype = tensors.working_type(rounded, *given)
    patterns = [a.pattern, b.pattern, a.pattern if mask is None else mask]
    values = [None if x.own else tensors.cast(tensors.values_of(x), dtype) for x in (a, b)]
    products, *indices = _spgemm.call(*patterns, *values, dtype, mask is not None, *options)
    c = _product_pattern(a.pattern, b.pattern, *indices)
    rows = c.layout.rows
    if _is_listed(a.pattern) and not tensors.is_compiling() and rows <= 16 * a.pattern.layout.nnz:
        outer = torch.searchsorted(indices[0], torch.arange(rows + 1, device="cpu"))
        storage = Storage(outer, *c.storage.arrays[1:3])
        c = Pattern(storage, c.layout._replace(format=FORMATS["csr"]))
    return Sparse(c, tensors.cast(products, rounded))


def _is_listed(a: Pattern) -> bool:
    """Whether the operator gives COO, as CSR's offsets might dwarf the entries.

    A trace may not know the number of entries, so this asks only the shape and the format.
    """
    return _sparse.format_name(a.layout) in ("coo", "dok", "csc") and a.layout.rows > 2**20


def _product_pattern(a: Pattern, b: Pattern, outer: Tensor, columns: Tensor) -> Pattern:
    nnz = columns.shape[0]
    layout = Layout(
        a.layout.rows, b.layout.cols, nnz, nnz, FORMATS["coo" if _is_listed(a) else "csr"]
    )
    return Pattern(Storage(outer, columns, outer.new_empty(0)), layout)


def _compute(
    a: Pattern,
    b: Pattern,
    mask: Pattern,
    x: Array,
    y: Array,
    dtype: DType,
    masked: bool,
    *options: Any,
) -> tuple[Array, Array, Array]:
    places = matrix_of(mask) if masked else None
    c = _core.spgemm(matrix_of(a, x, dtype), matrix_of(b, y, dtype), "plus_times", places, *options)
    format = "coo" if _is_listed(a) else "csr"
    if _sparse.format_name(Layout(*c.describe())) != format:
        c = c.convert(FORMATS[format], 0, 0, 0)
    outer, columns, _, values = c.views()
    return values, outer.astype(INT64, copy=False), columns.astype(INT64, copy=False)


def _trace(a: Pattern, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    nnz = torch.library.get_ctx().new_dynamic_size()
    outer = a.storage.arrays[0].new_empty(
        nnz if _is_listed(a) else a.layout.rows + 1, dtype=torch.int64
    )
    return outer.new_empty(nnz, dtype=rest[4]), outer, outer.new_empty(nnz)


def _gradients(
    needs: Sequence[bool], grads: Sequence[Tensor], a: Pattern, b: Pattern, _: Pattern, *saved: Any
) -> tuple[Tensor | None, ...]:
    outer, columns, a_values, b_values = saved
    c, grad = _product_pattern(a, b, outer, columns), grads[0].conj()
    return (
        _sampled(c, b.transpose(), a, grad, b_values).conj() if needs[0] else None,
        _sampled(a.transpose(), c, b, a_values, grad).conj() if needs[1] else None,
    )


_spgemm = Operator(
    "spgemm",
    "(Tensor? x, Tensor? y, ScalarType dtype, bool masked, int top_k, int flags,"
    " float threshold) -> (Tensor, Tensor, Tensor)",
    patterns=["a", "b", "mask"],
    compute=_compute,
    trace=_trace,
    save=lambda needs, results, *arguments: (*results[1:], *arguments[:2]),
    differentiate=_gradients,
)


def _compute_sampled(a: Pattern, b: Pattern, places: Pattern, x: Array, y: Array) -> Array:
    """At most one side has its own values, and the other has the type to compute in."""
    dtype = (y if x is None else x).dtype
    left, right = matrix_of(a, x, dtype), matrix_of(b, y, dtype)
    product = _core.spgemm_sampled(left, right, "plus_times", matrix_of(places), 0, 0, 0.0)
    return _core.unpad(places, product.views()[-1])


_sampled = Operator(
    "spgemm_sampled",
    "(Tensor? x, Tensor? y) -> Tensor",
    patterns=["a", "b", "places"],
    compute=_compute_sampled,
    trace=lambda a, b, places, x, y: (y if x is None else x).new_empty(places.layout.nnz),
)
