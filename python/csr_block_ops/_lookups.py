"""Looking rows up, alone or fused with what follows.

Results have the table's type, to which the other operands are converted. With `sparse_grad`, the
gradients of `data` are COO tensors of the rows touched; otherwise they are as large as `data`.
`out` takes a result that needs no gradient.
"""

from typing import Any, Literal, TypeAlias, get_args

from torch import Tensor

from csr_block_ops import _operators
from csr_block_ops._arguments import Data, as_equal_bags, as_lookup, as_operand, as_values
from xishu import _core
from xishu._arrays import choose
from xishu._operands import direct
from xishu._torch.tensors import needs_gradient, promote_for_product

Mode: TypeAlias = Literal["sum", "mean", "max"]
Activation: TypeAlias = Literal["relu", "gelu"]
MODES, _ACTIVATIONS = ({name: name for name in get_args(names)} for names in (Mode, Activation))
NO_PADDING = -1


def indexed_retrieve(
    data: Data, meta: Tensor, indices: Any, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    """The rows at `indices`, [N, width]. An absent row is zeros."""
    return look_up(data, meta, (indices, None, None, None), "rows", sparse_grad, out)


def retrieve_mm(
    data: Data,
    meta: Tensor,
    indices: Any,
    weights: Any,
    bias: Any = None,
    activation: Activation | None = None,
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
    kind = "linear" if activation is None else choose(_ACTIVATIONS, activation, "activation")
    return look_up(data, meta, (indices, weights, bias, None), kind, sparse_grad, out)


def retrieve_bag(
    data: Data,
    meta: Tensor,
    indices: Any,
    offsets: Any = None,
    mode: Mode = "sum",
    per_sample_weights: Any = None,
    *,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    equal_bags: bool = False,
    sparse_grad: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum, mean or maximum of each bag of rows. Bag b starts at `indices[offsets[b]]`.

    An absent row counts as zeros, and an empty bag gives zeros. The row `padding_idx`, of any
    batch, is in no bag; nor are indices past an included last offset. With `equal_bags`, there are
    no offsets, and `indices[b]` is bag b.

    >>> from csr_block_ops import compress, retrieve_bag
    >>> data, meta = compress(torch.tensor([[0.0], [2.0], [5.0]]))
    >>> retrieve_bag(data, meta, [0, 1, 2], offsets=[0, 2], mode="mean").tolist()
    [[1.0], [5.0]]
    """
    if padding_idx is not None and padding_idx < 0:
        raise IndexError(f"padding_idx is {padding_idx}, which is negative")
    if equal_bags:
        indices, offsets, per_sample_weights = as_equal_bags(indices, offsets, per_sample_weights)
    operands, kind = (indices, per_sample_weights, None, offsets), choose(MODES, mode, "mode")
    has_last = bool(include_last_offset) and not equal_bags
    padding = NO_PADDING if padding_idx is None else padding_idx
    return look_up(data, meta, operands, kind, sparse_grad, out, 1.0, has_last, padding)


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
    if needs_gradient(scale):
        raise TypeError("scale gets no gradient; to train it, multiply the queries by it")
    return look_up(
        data, meta, (indices, queries, None, offsets), "attention", sparse_grad, out, scale
    )


def sparse_block_mm(rows: Any, weights: Any, *, out: Tensor | None = None) -> Tensor:
    """`rows @ weights`, where a row of zeros costs no arithmetic and gives zeros, even for NaN."""
    rows, weights = as_values(rows, "rows", 2), as_values(weights, "weights", 2)
    dtype = promote_for_product(rows, weights)
    operands = as_operand(rows, "rows", dtype), as_operand(weights, "weights", dtype)
    return _operators.mm(*operands, out=out)


def look_up(
    data: Data,
    meta: Tensor,
    operands: Any,
    kind: str,
    sparse_grad: bool,
    out: Any = None,
    scale: float = 1.0,
    has_last: bool = False,
    padding: int = NO_PADDING,
) -> Tensor:
    """`operands` are the indices, the kind's own operand, its bias, and the offsets."""
    if type(data) is list and len(data) == 2 and isinstance(meta, Tensor):
        indices, operand, bias, offsets = operands
        # The dense array may be int8, so the scattered one stands for the table's type.
        values, others = (data[1], operand, bias), (data[0], meta, indices, offsets)
        result: Tensor | None = direct(
            _look_up_plainly, None, values, (kind, scale, has_last, padding), out, others, 0
        )
        if result is not None:
            return result
    tensors = as_lookup(data, meta, operands, kind)
    return _operators.lookup(*tensors, kind, scale, has_last, padding, sparse_grad, out=out)


def _look_up_plainly(*arrays: Any) -> Any:
    scattered, operand, bias, dense, meta, indices, offsets = arrays[:7]
    lookup = _core.Lookup((dense, scattered, meta), indices, operand, bias, offsets, *arrays[7:11])
    return lookup.forward(*arrays[11:])
