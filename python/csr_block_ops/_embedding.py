"""A compressed tensor as a module."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from csr_block_ops import _fused
from csr_block_ops._arguments import Data, as_indices, as_offsets, as_operand, as_table
from csr_block_ops._building import compress_rows, insert_rows
from csr_block_ops._lookups import MODES, indexed_retrieve, retrieve_bag
from csr_block_ops._tables import aligned, check, describe, update
from xishu._arrays import choose
from xishu._torch.library import is_observed
from xishu._torch.tensors import NUMPY_TYPES, replace_data, to_tensor


class BlockSparseEmbedding(torch.nn.Module):
    """An embedding table whose size follows the rows that it stores. Only those rows train.

    It shares the memory of `data` and `meta`. With `sparse`, a step of SGD, Adagrad or SparseAdam
    costs what the rows touched do; without, the gradients are dense and suit any optimiser.
    `fused` is the fastest way to train, but only `sgd_step` can: the gradient is kept in a shorter
    form than `.grad`, which optimisers do not see.

    >>> from csr_block_ops import BlockSparseEmbedding, compress_rows
    >>> table = BlockSparseEmbedding(*compress_rows([7, 9], torch.zeros(2, 1), (10**12, 1)))
    >>> table([7, 7, 8]).sum().backward()
    >>> torch.optim.SGD(table.parameters(), lr=0.5).step()
    >>> table([7, 8, 9]).tolist()
    [[-1.0], [0.0], [0.0]]
    """

    __module__ = "csr_block_ops"  # Pickles name the class by this.

    meta: Tensor

    def __init__(
        self,
        data: Data,
        meta: Tensor,
        *,
        mode: Literal["sum", "mean"] = "sum",
        sparse: bool = True,
        fused: bool = False,
    ) -> None:
        super().__init__()
        check(data, meta)
        choose(MODES, mode, "mode")
        if fused and not sparse:
            raise ValueError("fused gradients are sparse, so sparse=False cannot go with them")
        dense, scattered, meta = as_table(data, meta)
        self.dense = torch.nn.Parameter(dense.detach())
        self.scattered = torch.nn.Parameter(scattered.detach())
        self.register_buffer("meta", meta)
        self.mode, self.sparse, self.fused = mode, sparse, fused
        self._notes: list[_fused.Note] = []

    @classmethod
    def empty(
        cls,
        shape: Sequence[int],
        *,
        dtype: torch.dtype | None = None,
        mode: Literal["sum", "mean"] = "sum",
        sparse: bool = True,
        fused: bool = False,
    ) -> "BlockSparseEmbedding":
        """A table with no rows yet, for `insert` or `load_state_dict`."""
        if len(shape) not in (2, 3):
            raise ValueError(f"shape has {len(shape)} dimensions, not 2 or 3")
        indices = torch.empty(0, len(shape) - 1, dtype=torch.int64)
        data, meta = compress_rows(indices, torch.empty(0, shape[-1], dtype=dtype), shape)
        return cls(data, meta, mode=mode, sparse=sparse, fused=fused)

    @property
    def data(self) -> list[Tensor]:
        """With `meta`, what this package's functions take."""
        return [self.dense, self.scattered]

    @property
    def shape(self) -> tuple[int, ...]:
        return describe(self.meta).shape

    def forward(self, indices: Any, offsets: Any = None, per_sample_weights: Any = None) -> Tensor:
        """`indexed_retrieve`, or `retrieve_bag` if there are offsets."""
        data, meta, weights = self.data, self.meta, per_sample_weights
        if offsets is None and weights is not None:
            raise ValueError("per_sample_weights needs offsets")

        def look_up() -> Tensor:
            if offsets is None:
                return indexed_retrieve(data, meta, indices, sparse_grad=self.sparse)
            return retrieve_bag(
                data, meta, indices, offsets, self.mode, weights, sparse_grad=self.sparse
            )

        if not self._can_fuse(weights):
            return look_up()
        result: Tensor = _fused.NotedLookup.apply(
            self._notes,
            look_up,
            MODES[self.mode],
            as_indices(indices),
            None
            if weights is None
            else as_operand(weights, "per_sample_weights", 1, data[0].dtype),
            None if offsets is None else as_offsets(offsets),
            *data,
        )
        return result

    def sgd_step(self, lr: float) -> None:
        """Subtracts `lr` times the sparse or fused gradients, and clears them."""
        if not self.sparse:
            raise ValueError("sgd_step takes sparse gradients; with sparse=False, use an optimiser")
        data = self.data
        gradients = [values.grad for values in data]
        if any(gradient is not None for gradient in gradients):
            update(data, self.meta, gradients, -lr)
            for values in data:
                values.grad = None
        _fused.apply(data, self.meta, self._notes, -lr)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops fused gradients too, which a parent's `zero_grad` does not reach."""
        self._notes.clear()
        super().zero_grad(set_to_none)

    @torch.no_grad()
    def insert(
        self,
        indices: Any,
        rows: Any,
        *,
        replace: bool = False,
        optimizer: torch.optim.Optimizer | None = None,
    ) -> None:
        """`insert_rows` in place. Rows move, so give the `optimizer` if it has state to move too.

        Gradients are cleared, so take a pending step first.
        """
        indices = as_indices(indices)
        data, meta = insert_rows(self.data, self.meta, indices, rows, replace=replace)
        if optimizer is not None:
            self._move_state([optimizer.state.get(p, {}) for p in self.data], indices, replace)
        self._adopt(data, meta)

    def extra_repr(self) -> str:
        info = describe(self.meta)
        stored = info.dense_rows + info.scattered_rows
        return f"{info.shape}, stored_rows={stored}, mode={self.mode!r}, sparse={self.sparse}"

    def _can_fuse(self, weights: Any) -> bool:
        """A trace, a frozen part, or weights that train need the ordinary backward pass."""
        return (
            self.fused
            and torch.is_grad_enabled()
            and not is_observed(())
            and all(values.requires_grad for values in self.data)
            and not getattr(weights, "requires_grad", False)
        )

    def _move_state(self, states: list[dict[str, Any]], indices: Tensor, replace: bool) -> None:
        """Each statistic is data for the old meta, and zeros inserted give it the new layout."""
        zeros = self.dense.new_zeros(1, self.dense.shape[1]).expand(len(indices), -1)
        pairs = list(zip(states, self.data, strict=True))
        names = {
            n
            for state, p in pairs
            for n, x in state.items()
            if getattr(x, "shape", None) == p.shape
        }
        moved = {}
        for name in names:
            old = [
                state[name].to_dense() if name in state else torch.zeros_like(p)
                for state, p in pairs
            ]
            moved[name] = insert_rows(old, self.meta, indices, zeros, replace=replace)[0]
        for name, data in moved.items():
            for state, values in zip(states, data, strict=True):
                if name in state:
                    state[name] = values

    def _adopt(self, data: Data, meta: Tensor) -> None:
        for parameter, values in zip(self.data, data, strict=True):
            replace_data(parameter, values)
        self.meta = meta
        self._notes.clear()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Takes any table of the same shape, whichever rows it stores, and never a part of one."""
        keys = [prefix + name for name in ("dense", "scattered", "meta")]
        if any(key in state_dict for key in keys):
            try:
                *data, meta = (state_dict[key] for key in keys)
                check(data, meta)
                if describe(meta).shape != self.shape:
                    raise ValueError(f"its shape is {describe(meta).shape}, not {self.shape}")
            except (KeyError, TypeError, ValueError) as error:
                error_msgs.append(f"cannot load the table {', '.join(keys)}: {error!r}")
                return
            if local_metadata.get("assign_to_params_buffers"):
                self._adopt([values.detach() for values in data], meta)
            elif not torch.equal(meta, self.meta):
                dtype = NUMPY_TYPES[self.dense.dtype]
                blank = [to_tensor(aligned(values.shape, dtype)) for values in data]
                self._adopt(blank, torch.empty_like(meta))
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )
