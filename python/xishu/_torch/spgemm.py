"""SpGEMM over plus_times, the one semiring that has gradients."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from xishu import _kinds, _sparse
from xishu._arrays import INT64, Array, DType
from xishu._numpy import semirings
from xishu._sparse import FORMATS, Layout, Pattern, Sparse
from xishu._torch import tensors
from xishu._torch.library import Operator


def spgemm(a: Sparse, b: Sparse, mask: Pattern | None, top_k: int, flags: int) -> Sparse:
    dtype = tensors.promote_for_product(a.values, b.values)
    patterns = [a.pattern, b.pattern, a.pattern if mask is None else mask]
    values = [tensors.values_as(a, dtype), tensors.values_as(b, dtype), a.own, b.own]
    options = [dtype, mask is not None, top_k, flags]
    products, offsets, columns = _spgemm.call(*patterns, *values, *options)
    return Sparse(_product_pattern(a.pattern, b.pattern, offsets, columns), products)


def keep_plans(a: Sparse) -> Sparse:
    """A product that is to be a Matrix. A compiled graph owns its tensors, and so keeps none."""
    return a if torch.compiler.is_compiling() else _kinds.snapshot(a)


def _product_pattern(a: Pattern, b: Pattern, offsets: Tensor, columns: Tensor) -> Pattern:
    nnz = columns.shape[0]
    layout = Layout(a.layout.rows, b.layout.cols, nnz, nnz, FORMATS["csr"])
    return Pattern(offsets, columns, offsets.new_empty(0), layout)


def _compute(
    a: Pattern,
    b: Pattern,
    mask: Pattern,
    a_values: Array,
    b_values: Array,
    a_own: bool,
    b_own: bool,
    dtype: DType,
    masked: bool,
    top_k: int,
    flags: int,
) -> tuple[Array, Array, Array]:
    left, right = Sparse(a, a_values, a_own), Sparse(b, b_values, b_own)
    c = semirings.spgemm(left, right, dtype, "plus_times", mask if masked else None, top_k, flags)
    if Layout(*c.describe()).format != FORMATS["csr"]:
        c = c.convert(FORMATS["csr"], 0, 0, 0)
    (offsets, columns, _, _), values, _ = _sparse.unpack(c, keep=False)
    return values, offsets.astype(INT64, copy=False), columns.astype(INT64, copy=False)


def _trace(
    a: Pattern, b: Pattern, mask: Pattern, values: Tensor, *rest: Any
) -> tuple[Tensor, Tensor, Tensor]:
    dtype, masked = rest[3:5]
    semirings.check_product(a.layout, b.layout, mask.layout if masked else None)
    nnz = torch.library.get_ctx().new_dynamic_size()
    offsets = values.new_empty(a.layout.rows + 1, dtype=torch.int64)
    return values.new_empty(nnz, dtype=dtype), offsets, offsets.new_empty(nnz)


def _gradients(
    needs: Sequence[bool],
    grads: Sequence[Tensor],
    a: Pattern,
    b: Pattern,
    _: Pattern,
    offsets: Tensor,
    columns: Tensor,
    a_values: Tensor,
    b_values: Tensor,
    a_own: bool,
    b_own: bool,
) -> tuple[Tensor | None, ...]:
    c, grad = _product_pattern(a, b, offsets, columns), grads[0].conj()
    return (
        _sampled(c, b.transpose(), a, grad, b_values, False, b_own).conj() if needs[0] else None,
        _sampled(a.transpose(), c, b, a_values, grad, a_own, False).conj() if needs[1] else None,
    )


_OPERANDS = "Tensor a_values, Tensor b_values, bool a_own, bool b_own"

_spgemm = Operator(
    "spgemm",
    f"({_OPERANDS}, ScalarType dtype, bool masked, int top_k, int flags)"
    " -> (Tensor, Tensor, Tensor)",
    patterns=["a", "b", "mask"],
    compute=_compute,
    trace=_trace,
    save=lambda needs, results, *arguments: (*results[1:], *arguments[:4]),
    differentiate=_gradients,
)

# At most one side has own values, and the other has the type to compute in.
_sampled = Operator(
    "spgemm_sampled",
    f"({_OPERANDS}) -> Tensor",
    patterns=["a", "b", "places"],
    compute=lambda a, b, places, a_values, b_values, a_own, b_own: semirings.spgemm_sampled(
        Sparse(a, a_values, a_own),
        Sparse(b, b_values, b_own),
        (b_values if a_own else a_values).dtype,
        places,
    ),
    trace=lambda a, b, places, a_values, b_values, a_own, b_own: (
        b_values if a_own else a_values
    ).new_empty(places.layout.nnz),
)
