"""Looking rows up, alone or fused with what follows.

Results have the table's type, to which the other operands are converted. With `sparse_grad`, the
gradients of `data` are COO tensors of the rows touched; otherwise they are as large as `data`.
`out` takes a result that needs no gradient.
"""

from typing import Any, Literal

from torch import Tensor

from csr_block_ops._arguments import (
    Data,
    as_indices,
    as_offsets,
    as_operand,
    as_table,
    as_values,
)
from csr_block_ops._lookup_operator import define_lookup
from xishu import _core
from xishu._arrays import Array, choose, deliver, destination, empty
from xishu._torch.library import Operator
from xishu._torch.tensors import needs_gradient, promote_for_product

MODES = {"sum": 0, "mean": 1}
_ACTIVATIONS = {"relu": 1, "gelu": 2}


def indexed_retrieve(
    data: Data, meta: Tensor, indices: Any, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    """The rows at `indices`, [N, width]. An absent row is zeros."""
    result = _retrieve.shortcut(data, meta, indices, False, out=out)
    if result is not None:
        return result
    return _retrieve(*as_table(data, meta), as_indices(indices), sparse_grad, out=out)


def retrieve_mm(
    data: Data,
    meta: Tensor,
    indices: Any,
    weights: Any,
    bias: Any = None,
    activation: Literal["relu", "gelu"] | None = None,
    *,
    sparse_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`activation(indexed_retrieve(...) @ weights + bias)`, without writing the rows out.

    >>> from csr_block_ops import compress, retrieve_mm
    >>> data, meta = compress(torch.tensor([[0.0, 0.0], [1.0, 2.0]]))
    >>> retrieve_mm(data, meta, [0, 1], [[1.0], [3.0]], [-1.0], "relu").tolist()
    [[0.0], [6.0]]
    """
    kind = 0 if activation is None else choose(_ACTIVATIONS, activation, "activation")
    result = _retrieve_mm.shortcut(data, meta, indices, weights, bias, kind, False, out=out)
    if result is not None:
        return result
    table = as_table(data, meta)
    weights = as_operand(weights, "weights", 2, table[0].dtype)
    bias = None if bias is None else as_operand(bias, "bias", 1, table[0].dtype)
    return _retrieve_mm(*table, as_indices(indices), weights, bias, kind, sparse_grad, out=out)


def retrieve_bag(
    data: Data,
    meta: Tensor,
    indices: Any,
    offsets: Any,
    mode: Literal["sum", "mean"] = "sum",
    per_sample_weights: Any = None,
    *,
    include_last_offset: bool = False,
    sparse_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum or mean of each bag of rows. Bag b starts at `indices[offsets[b]]`.

    An absent row counts in a mean, and an empty bag gives zeros.

    >>> from csr_block_ops import compress, retrieve_bag
    >>> data, meta = compress(torch.tensor([[0.0], [2.0], [5.0]]))
    >>> retrieve_bag(data, meta, [0, 1, 2], offsets=[0, 2], mode="mean").tolist()
    [[1.0], [5.0]]
    """
    options = choose(MODES, mode, "mode"), include_last_offset, sparse_grad
    result = _retrieve_bag.shortcut(
        data, meta, indices, per_sample_weights, offsets, *options, out=out
    )
    if result is not None:
        return result
    table, weights = as_table(data, meta), per_sample_weights
    if weights is not None:
        weights = as_operand(weights, "per_sample_weights", 1, table[0].dtype)
    return _retrieve_bag(
        *table, as_indices(indices), weights, as_offsets(offsets), *options, out=out
    )


def retrieve_attention(
    data: Data,
    meta: Tensor,
    indices: Any,
    offsets: Any,
    queries: Any,
    *,
    scale: float = 1.0,
    sparse_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`softmax(scale * rows @ queries[b]) @ rows` over the rows of each bag b.

    `offsets` may end with the number of indices. An absent row scores 0, as a row of zeros would.

    >>> from csr_block_ops import compress, retrieve_attention
    >>> data, meta = compress(torch.tensor([[2.0], [4.0]]))
    >>> retrieve_attention(data, meta, [0, 1, 0, 1], [0, 2], [[0.0], [100.0]]).tolist()
    [[3.0], [4.0]]
    """
    result = _retrieve_attention.shortcut(
        data, meta, indices, queries, offsets, scale, False, out=out
    )
    if result is not None:
        return result
    if needs_gradient(scale):
        raise TypeError("scale gets no gradient; to train it, multiply the queries by it")
    table = as_table(data, meta)
    queries = as_operand(queries, "queries", 2, table[0].dtype)
    return _retrieve_attention(
        *table, as_indices(indices), queries, as_offsets(offsets), scale, sparse_grad, out=out
    )


def sparse_block_mm(rows: Any, weights: Any, *, out: Tensor | None = None) -> Tensor:
    """`rows @ weights`, where a row of zeros costs no arithmetic and gives zeros, even for NaN."""
    rows, weights = as_values(rows, "rows", 2), as_values(weights, "weights", 2)
    dtype = promote_for_product(rows, weights)
    return _mm(
        as_operand(rows, "rows", 2, dtype), as_operand(weights, "weights", 2, dtype), out=out
    )


def _bag_shape(
    width: int, indices: Any, weights: Any, offsets: Any, mode: int, has_last: bool
) -> tuple[int, int]:
    if has_last and offsets.shape[0] == 0:
        raise ValueError("offsets is empty, so it cannot include the last offset")
    return offsets.shape[0] - int(has_last), width


_retrieve = define_lookup(
    "retrieve",
    "",
    differentiable=0,
    shape=lambda width, indices: (indices.shape[0], width),
    forward=_core.block_retrieve,
    backward=_core.block_retrieve_backward,
)

_retrieve_mm = define_lookup(
    "retrieve_mm",
    "Tensor weights, Tensor? bias, int activation, ",
    differentiable=2,
    shape=lambda width, indices, weights, *_: (indices.shape[0], weights.shape[1]),
    forward=_core.block_retrieve_mm,
    backward=_core.block_retrieve_mm_backward,
)

_retrieve_bag = define_lookup(
    "retrieve_bag",
    "Tensor? weights, Tensor offsets, int mode, bool include_last_offset, ",
    differentiable=1,
    shape=_bag_shape,
    forward=_core.block_retrieve_bag,
    backward=_core.block_retrieve_bag_backward,
)

_retrieve_attention = define_lookup(
    "retrieve_attention",
    "Tensor queries, Tensor offsets, float scale, ",
    differentiable=1,
    shape=lambda width, indices, queries, *_: (queries.shape[0], width),
    forward=_core.block_retrieve_attention,
    backward=_core.block_retrieve_attention_backward,
)


def _compute_product(rows: Array, weights: Array, out: Array | None = None) -> Array:
    result = destination((rows.shape[0], weights.shape[1]), rows.dtype, out, (rows, weights))
    _core.block_mm(rows, weights, result)
    return deliver(result, out)


def _compute_product_gradient(rows: Array, weights: Array, grad: Array, of_rows: bool) -> Array:
    result = empty((rows if of_rows else weights).shape, rows.dtype)
    _core.block_mm_backward(rows, weights, grad, *((result, None) if of_rows else (None, result)))
    return result


_mm_backward = Operator(
    "block_mm_backward",
    "(Tensor rows, Tensor weights, Tensor grad, bool of_rows) -> Tensor",
    compute=_compute_product_gradient,
    trace=lambda rows, weights, grad, of_rows: grad.new_empty((rows if of_rows else weights).shape),
)

_mm = Operator(
    "block_mm",
    "(Tensor rows, Tensor weights) -> Tensor",
    compute=_compute_product,
    trace=lambda rows, weights: rows.new_empty(rows.shape[0], weights.shape[1]),
    save=lambda needs, _, *operands: operands,
    differentiate=lambda needs, grad, rows, weights: (
        _mm_backward(rows, weights, grad, True) if needs[0] else None,
        _mm_backward(rows, weights, grad, False) if needs[1] else None,
    ),
)
