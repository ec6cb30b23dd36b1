"""A compressed tensor as a module."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import torch
from torch import Tensor

from csr_block_ops import _fused
from csr_block_ops._arguments import Data, as_lookup, as_table
from csr_block_ops._building import compress_rows
from csr_block_ops._insertion import Insertion
from csr_block_ops._lookups import MODES, Mode, look_up
from csr_block_ops._tables import check, describe, update
from xishu import _core
from xishu._arrays import choose
from xishu._torch import internals
from xishu._torch.library import is_observed
from xishu._torch.modules import PatternBuffer, PatternedModule
from xishu._torch.tensors import HALF_TYPES, NUMPY_TYPES, as_index_tensor, to_tensor


class BlockSparseEmbedding(PatternedModule, torch.nn.EmbeddingBag):
    """An embedding table whose size follows the rows that it stores. Only those rows train.

    It shares the memory of `data` and `meta`. With `sparse`, a step of SGD, Adagrad or SparseAdam
    costs what the rows touched do; without, the gradients are dense and suit any optimiser.
    `fused` makes `sgd_step` faster, by writing the sparse gradients out only if `.grad` is read.

    >>> from csr_block_ops import BlockSparseEmbedding, compress_rows
    >>> table = BlockSparseEmbedding(*compress_rows([7, 9], torch.zeros(2, 1), (10**12, 1)))
    >>> table([7, 7, 8]).sum().backward()
    >>> torch.optim.SGD(table.parameters(), lr=0.5).step()
    >>> table([7, 8, 9]).tolist()
    [[-1.0], [0.0], [0.0]]
    """

    __module__ = "csr_block_ops"  # Pickles name the class by this.

    # DistributedDataParallel takes sparse gradients only from PyTorch's two embedding classes.
    # Nothing else of the base applies, as there is no `weight`.
    from_pretrained: Any = property()
    reset_parameters: Any = property()

    mode: Mode
    _PATTERN, _VALUES = ("meta",), ("dense", "scattered")

    def __init__(
        self,
        data: Data,
        meta: Tensor,
        *,
        mode: Mode = "sum",
        sparse: bool = True,
        fused: bool = False,
    ) -> None:
        torch.nn.Module.__init__(self)
        check(data, meta)
        choose(MODES, mode, "mode")
        if fused and not sparse:
            raise ValueError("fused gradients are sparse, so sparse=False cannot go with them")
        dense, scattered, meta = as_table(data, meta)
        self.dense = torch.nn.Parameter(dense.detach())
        self.scattered = torch.nn.Parameter(scattered.detach())
        self._buffers["meta"] = meta
        self._shape = describe(meta).shape  # Outlives `to_empty`, which leaves garbage in `meta`.
        self.mode, self.sparse, self.fused = mode, sparse, fused
        self._protect_tensors()

    @classmethod
    def empty(
        cls,
        shape: Sequence[int],
        *,
        dtype: torch.dtype | None = None,
        mode: Mode = "sum",
        sparse: bool = True,
        fused: bool = False,
    ) -> "BlockSparseEmbedding":
        """A table with no rows yet, for `insert` or `load_state_dict`."""
        if len(shape) not in (2, 3):
            raise ValueError(f"shape has {len(shape)} dimensions, not 2 or 3")
        indices = torch.empty(0, len(shape) - 1, dtype=torch.int64, device="cpu")
        rows = torch.empty(0, shape[-1], dtype=dtype, device="cpu")
        data, meta = compress_rows(indices, rows, shape)
        return cls(data, meta, mode=mode, sparse=sparse, fused=fused)

    @property
    def data(self) -> list[Tensor]:
        """With `meta`, what this package's functions take."""
        return [self.dense, self.scattered]

    @property
    def meta(self) -> Tensor:
        """The index of the stored rows."""
        meta = cast(Tensor, self._buffers["meta"])
        return meta.plain() if not is_observed(()) and type(meta) is PatternBuffer else meta

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    def forward(self, indices: Any, offsets: Any = None, per_sample_weights: Any = None) -> Tensor:
        """`indexed_retrieve`, or `retrieve_bag` if there are offsets."""
        data, meta, weights = self.data, self.meta, per_sample_weights
        if offsets is None and weights is not None:
            raise ValueError("per_sample_weights needs offsets")
        self._check_values()
        # `vmap` cannot stack sparse gradients.
        sparse = self.sparse and not internals.is_transformed(*data, indices, offsets, weights)
        operands = indices, weights, None, offsets
        kind = "rows" if offsets is None else choose(MODES, self.mode, "mode")
        # Autograd would add up a half type's gradients in that type.
        takes_notes = self.fused or data[0].dtype in HALF_TYPES
        is_fused = takes_notes and sparse and torch.is_grad_enabled() and _fused.can_note(data)
        if not is_fused or getattr(weights, "requires_grad", False):
            return look_up(data, meta, operands, kind, sparse)
        return cast(Tensor, _fused.NotedLookup.apply(kind, *as_lookup(data, meta, operands, kind)))

    def sgd_step(self, lr: float) -> None:
        """Subtracts `lr` times the sparse or fused gradients, and clears them."""
        if not self.sparse:
            raise ValueError("sgd_step takes sparse gradients; with sparse=False, use an optimiser")
        data, meta = self.data, self.meta
        if _fused.step(data, meta, -lr):
            return
        if self.fused and any(map(_fused.was_applied, data)):
            raise RuntimeError(
                "the table has changed since its gradient was read, so this would be a second "
                "step; leave its parameters out of the optimiser, or do not call sgd_step"
            )
        gradients = [values.grad for values in data]
        if any(gradient is not None for gradient in gradients):
            update(data, meta, gradients, -lr)
            self.zero_grad()

    @torch.inference_mode(False)
    @torch.no_grad()
    def insert(
        self,
        indices: Any,
        rows: Any,
        *,
        replace: bool = False,
        optimizer: torch.optim.Optimizer | None = None,
    ) -> None:
        """`insert_rows` in place. Rows move, and their gradients move with them.

        So does the state of `optimizer`, in which new and replaced rows start afresh.
        """
        insertion = Insertion(
            self.data, self.meta, as_index_tensor(indices, "indices"), rows, replace
        )
        data, meta = insertion.values(self.data)
        gradients = insertion.gradients()
        if optimizer is not None:
            internals.forget_history(optimizer)
            optimizer.state.update(insertion.states(optimizer))
        self._adopt(data, meta)
        for values, gradient in zip(self.data, gradients, strict=True):
            values.grad = gradient
        self._protect_tensors()

    def extra_repr(self) -> str:
        stored: int | None = None
        with suppress(ValueError):  # On the meta device, or after `to_empty`.
            info = describe(self.meta)
            stored = info.dense_rows + info.scattered_rows
        return f"{self.shape}, stored_rows={stored}, mode={self.mode!r}, sparse={self.sparse}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        notes = state.pop("_notes", [])  # Where version 1 kept fused gradients.
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_shape" not in state:
            self._shape = describe(self.meta).shape
        self._protect_tensors()
        for note in notes:
            _fused.add_note(self.data, self.meta, note)

    def _protect_tensors(self) -> None:
        super()._protect_tensors()
        if not self.sparse:
            _hide_unused_gradient(self.dense, self.scattered)
            _hide_unused_gradient(self.scattered, self.dense)

    def _has_index(self, meta: Tensor) -> bool:
        return not self.meta.is_meta and torch.equal(meta, self.meta)

    def _adopt(self, data: Data, meta: Tensor) -> None:
        self.zero_grad()
        is_moved = not self._has_index(meta)
        for name, values in zip(self._VALUES, data, strict=True):
            self._replace_values(name, values)
        if is_moved:  # Refuses a backward pass over the old layout.
            torch.autograd.graph.increment_version(self.data)
        self._buffers["meta"] = meta

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not keep_vars:
            destination[prefix + "meta"] = destination[prefix + "meta"].as_subclass(Tensor)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, metadata: Any, *rest: Any
    ) -> None:
        """Takes any table of the same shape, whichever rows it stores, and never a part of one."""
        keys, errors = [prefix + name for name in ("dense", "scattered", "meta")], rest[-1]
        if any(key in state_dict for key in keys):
            try:
                *data, meta = (state_dict[key] for key in keys)
                check(data, meta)
                if describe(meta).shape != self.shape:
                    raise ValueError(f"its shape is {describe(meta).shape}, not {self.shape}")
            except (KeyError, TypeError, ValueError) as error:
                errors.append(f"cannot load the table {', '.join(keys)}: {error!r}")
                return
            if metadata.get("assign_to_params_buffers"):
                self._adopt([values.detach() for values in data], meta)
            elif not self._has_index(meta):
                with torch.inference_mode(False):  # Or the table could never train again.
                    dtype = NUMPY_TYPES[self.dense.dtype]
                    blank = [to_tensor(_core.empty(x.shape, dtype, True)) for x in data]
                    self._adopt(blank, meta.clone())
        super()._load_from_state_dict(state_dict, prefix, metadata, *rest)
        self._protect_tensors()


def _hide_unused_gradient(values: Tensor, other: Tensor) -> None:
    """Leaves `.grad` None if a table uses only its other array, as most do.

    Adafactor divides by a parameter's size, and no maximum norm exists for an empty one. The
    backward pass must still reach it, or `autograd.grad` and DistributedDataParallel would object.
    """
    if values.numel() or not other.numel() or values.is_inference():
        return
    values.grad = None
    if _drop_later not in internals.hooks_of(values):
        trains = values.requires_grad
        with torch.inference_mode(False):
            values.requires_grad_().register_post_accumulate_grad_hook(_drop_later)
        values.requires_grad_(trains)


def _drop_later(values: Tensor) -> None:
    if not values.numel():
        internals.after_backward(lambda: setattr(values, "grad", None))
