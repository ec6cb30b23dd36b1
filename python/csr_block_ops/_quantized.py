"""A table in int8, for serving."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from csr_block_ops._arguments import Data, as_arrays, as_table
from csr_block_ops._lookups import Mode, look_up
from csr_block_ops._module import TableModule, no_rows, plain
from csr_block_ops._tables import check
from xishu import _core
from xishu._torch.tensors import cast, to_tensor


class QuantizedEmbedding(TableModule):
    """What `BlockSparseEmbedding.quantize` gives. It is called the same way, and does not train.

    A row of `dense` is int8, with a scale and an offset that keep each value within
    (max - min) / 510 of what it was, over that row. Arithmetic is in float32. Results take the type
    of `scattered`. `mode`, `padding_idx` and `include_last_offset` are those of `retrieve_bag`.

    >>> from csr_block_ops import BlockSparseEmbedding, compress_rows
    >>> table = BlockSparseEmbedding(*compress_rows([7], [[0.0, 2.4, 255.0]], (10**12, 3)))
    >>> table.quantize()([7, 8]).tolist()
    [[0.0, 2.0, 255.0], [0.0, 0.0, 0.0]]
    """

    __module__ = "csr_block_ops"  # Pickles name the class by this.

    _PATTERN, _VALUES = ("meta", "dense"), ("scattered",)  # Codes must not be averaged or cast.

    def __init__(
        self,
        data: Data,
        meta: Tensor,
        *,
        mode: Mode = "sum",
        padding_idx: int | None = None,
        include_last_offset: bool = False,
    ) -> None:
        super().__init__()
        dense, scattered, meta = as_table(data, meta)
        if dense.dtype != torch.int8:
            raise TypeError(
                f"data[0] is {dense.dtype}; BlockSparseEmbedding.quantize makes it int8"
            )
        check(self._as_data(dense, scattered), meta)
        self._buffers.update(dense=dense, scattered=scattered.detach())
        self._configure(meta, mode, padding_idx, include_last_offset)
        self._protect_tensors()

    @classmethod
    def empty(
        cls, shape: Sequence[int], *, dtype: torch.dtype | None = None, **options: Any
    ) -> "QuantizedEmbedding":
        """A table with no rows, for `load_state_dict`. The options are the constructor's."""
        return cls(*quantized(*no_rows(shape, dtype)), **options)

    def forward(
        self,
        indices: Any,
        offsets: Any = None,
        per_sample_weights: Any = None,
        *,
        equal_bags: bool = False,
    ) -> Tensor:
        """`indexed_retrieve`, or `retrieve_bag` if there are offsets or `equal_bags`."""
        request = self._request(indices, offsets, per_sample_weights, equal_bags)
        operands, kind, has_last, padding = request
        result = look_up(self.data, self.meta, operands, kind, False, None, 1.0, has_last, padding)
        return cast(result, self.scattered.dtype)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._protect_tensors()

    def _as_data(self, dense: Tensor, scattered: Tensor) -> list[Tensor]:
        return [plain(dense), cast(scattered, torch.float32)]


def quantized(data: Data, meta: Tensor) -> tuple[list[Tensor], Tensor]:
    """Copies, under the index that suits the rows best, with nothing to spare."""
    table = as_arrays(data, meta)
    whole = [0, _core.block_describe(table[2])["shape"][0]]
    with _core.on_pytorch_threads:
        codes = _core.block_quantize(table), _core.view(data[1].float()), table[2]
        dense, scattered, meta = map(to_tensor, _core.block_split(codes, whole, False)[0])
    return [dense, scattered.to(data[1].dtype)], meta
