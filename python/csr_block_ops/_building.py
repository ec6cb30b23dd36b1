"""Making compressed tensors, and making them dense again."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from csr_block_ops import _operators
from csr_block_ops._arguments import Data, as_operand, as_table, as_values
from xishu._torch.tensors import as_index_tensor


def compress(
    dense: Any, block_size: int = 64, density_threshold: float | Literal["auto"] = 0.1
) -> tuple[list[Tensor], Tensor]:
    """`data` and `meta` for a [batch, rows, width] or [rows, width] tensor.

    Rows of zeros take no space. The other rows of a block are stored whole if `density_threshold`
    of their elements are non-zero, or else element by element; "auto" takes the smaller form for
    each row. Only the sign of zero is lost, and only stored elements have a gradient.

    >>> from csr_block_ops import compress, decompress
    >>> data, meta = compress(torch.tensor([[0.0, 0.0], [1.0, 2.0]]))
    >>> data[0].tolist(), decompress(data, meta).tolist()
    ([[1.0, 2.0]], [[0.0, 0.0], [1.0, 2.0]])
    """
    if isinstance(density_threshold, str) and density_threshold != "auto":
        raise ValueError(
            f"density_threshold is {density_threshold!r}; it must be a number or 'auto'"
        )
    threshold = None if density_threshold == "auto" else float(density_threshold)
    *data, meta = _operators.compress.call(
        as_values(dense, "dense", 2, 3), _size(block_size, "block_size"), threshold
    )
    return data, meta


def compress_rows(
    indices: Any, rows: Any, shape: Sequence[int], block_size: int = 64
) -> tuple[list[Tensor], Tensor]:
    """`data` and `meta` for a tensor of `shape` that is zero but for `rows`, [N, width].

    Rows with the same index add up. Every row is stored whole, zeros too, so that it can train.
    """
    rows, sizes = as_values(rows, "rows", 2), [_size(size, "shape") for size in shape]
    indices, block_size = as_index_tensor(indices, "indices"), _size(block_size, "block_size")
    *data, meta = _operators.compress_rows.call(indices, rows, sizes, block_size)
    return data, meta


def insert_rows(
    data: Data, meta: Tensor, indices: Any, rows: Any, *, replace: bool = False
) -> tuple[list[Tensor], Tensor]:
    """A new tensor, with `rows` added to those at `indices`. It copies all, so insert in bulk.

    With `replace`, the last row given for an index becomes its value.

    >>> from csr_block_ops import compress, decompress, insert_rows
    >>> data, meta = compress(torch.tensor([[0.0], [1.0]]))
    >>> decompress(*insert_rows(data, meta, [0, 1], [[5.0], [5.0]])).tolist()
    [[5.0], [6.0]]
    """
    table = as_table(data, meta)
    if table[0].dtype == torch.int8:
        raise TypeError("an int8 table cannot be changed; change the table that it was made from")
    operands = as_index_tensor(indices, "indices"), as_operand(rows, "rows", table[0].dtype)
    *inserted, meta = _operators.insert_rows.call(*table, *operands, replace)
    return inserted, meta


def decompress(
    data: Data, meta: Tensor, *, shape: Sequence[int] | None = None, out: Tensor | None = None
) -> Tensor:
    """The dense tensor.

    `shape` is checked, and tells `torch.compile` the result's sizes. With `fullgraph=True`, a
    tensor of two dimensions needs it.
    """
    sizes = None if shape is None else [_size(size, "shape") for size in shape]
    result = _operators.decompress(*as_table(data, meta), sizes, out=out)
    if shape is None and torch.compiler.is_compiling():
        return result.expand([-1] * result.ndim)  # Fails if the trace took the wrong rank.
    return result


def _size(x: Any, name: str) -> Any:
    if isinstance(x, torch.SymInt):
        return x
    size = x if isinstance(x, int) else operator.index(x)
    if not 0 <= size < 2**63:
        raise ValueError(f"{name} has the value {size}, which is not a size")
    return size
