"""A compressed tensor as a module that trains and grows."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from csr_block_ops import _fused, _optimizers
from csr_block_ops._arguments import Data, as_arrays, as_lookup, as_operand, as_table
from csr_block_ops._backward import Settings, TrainedLookup
from csr_block_ops._editing import Editor, first_occurrences
from csr_block_ops._lookups import Mode, look_up
from csr_block_ops._module import Request, TableModule, no_rows
from csr_block_ops._quantized import QuantizedEmbedding, quantized
from csr_block_ops._tables import check, describe, entries_of
from xishu import _core
from xishu._arrays import Array
from xishu._torch import internals
from xishu._torch.tensors import HALF_TYPES, as_index_tensor, is_compiling, to_array, to_tensor


class BlockSparseEmbedding(TableModule, torch.nn.EmbeddingBag):
    """An embedding table whose size follows the rows that it stores. Only those rows train.

    It shares the memory of `data` and `meta`, until rows are added or removed. With `sparse`, a
    step of SGD, Adagrad or SparseAdam costs what the rows touched do; without, the gradients are
    dense and suit any optimiser. `fused` makes `sgd_step` and `FusedAdagrad` faster, by writing the
    sparse gradients out only if `.grad` is read. With `grow`, a lookup that trains first calls
    `ensure`, whose default `init` is given here. `mode`, `padding_idx` and
    `include_last_offset` are those of `retrieve_bag`. The parameters are `dense` and `scattered`.

    Its parameters are `dense` and `scattered`. With `sparse=False`, if only one of them holds
    values, the other's `.grad` stays None. Sparse gradients of a half type add up in float32.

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

    _PATTERN, _VALUES = ("meta",), ("dense", "scattered")

    # Version 1 pickles lack these.
    grow, init = False, None
    _steps = 0  # Seeds the rounding of half types.
    _is_edited = False  # Whether there may be spare room, or gaps, to leave out when saving.
    _has_gaps = False  # Among the scattered values. The header counts those among the slots.

    def __init__(
        self,
        data: Data,
        meta: Tensor,
        *,
        mode: Mode = "sum",
        sparse: bool = True,
        fused: bool = False,
        grow: bool = False,
        init: Any = None,
        padding_idx: int | None = None,
        include_last_offset: bool = False,
    ) -> None:
        torch.nn.Module.__init__(self)
        check(data, meta)
        if fused and not sparse:
            raise ValueError("fused gradients are sparse, so sparse=False cannot go with them")
        dense, scattered, meta = as_table(data, meta)
        if dense.dtype == torch.int8:
            raise TypeError("data[0] is torch.int8, which cannot train; use QuantizedEmbedding")
        if init is not None and not callable(init) and np.ndim(init) > 1:
            raise ValueError("a table's init is a number, one row or a function, not a matrix")
        self._editor, self._is_edited = Editor(self), _has_spare(meta)
        self.dense = torch.nn.Parameter(dense.detach())
        self.scattered = torch.nn.Parameter(scattered.detach())
        self._configure(meta, mode, padding_idx, include_last_offset)
        self.sparse, self.fused, self.grow = sparse, fused, grow
        vars(self)["init"] = init  # Never a parameter or a child of this module.
        self._protect_tensors()

    @classmethod
    def empty(
        cls, shape: Sequence[int], *, dtype: torch.dtype | None = None, **options: Any
    ) -> "BlockSparseEmbedding":
        """A table with no rows yet, to grow or to load into. The options are the constructor's."""
        return cls(*no_rows(shape, dtype), **options)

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
        if not (self.grow and self.training and torch.is_grad_enabled()):
            return self._look_up(request)
        if is_compiling() and not torch.compiler.is_exporting():  # A graph's shapes are fixed.
            eager: Any = torch.compiler.disable(self._grow_and_look_up)
            return cast(Tensor, eager(request))
        return self._grow_and_look_up(request)

    def ensure(self, ids: Any, init: Any = None, optimizer: Optimizer | None = None) -> int:
        """Adds a row for each absent id, once, and says how many. No other row moves or changes.

        `init` is a number, one row, a row for each of `ids`, or a function that fills a matrix of
        new rows, such as `torch.nn.init.normal_`. By default it is the table's, or else zeros. In
        `optimizer`, a new row has the state of one that was never looked up.

        >>> from csr_block_ops import BlockSparseEmbedding
        >>> table = BlockSparseEmbedding.empty((2**40, 2))
        >>> table.ensure([5, 9, 5], init=1.0), table.ensure([5, 6]), table.remove([9])
        (2, 1, 1)
        >>> table.contains([5, 6, 9]).tolist(), table([5, 6]).tolist()
        ([True, True, False], [[1.0, 1.0], [0.0, 0.0]])
        """
        indices = self._start_edit(ids, optimizer)
        absent = np.flatnonzero(self._editor.find(indices) == _core.NO_SLOT)
        return self._add(indices, absent, self.init if init is None else init)

    def insert(
        self, indices: Any, rows: Any, *, replace: bool = False, optimizer: Optimizer | None = None
    ) -> None:
        """`insert_rows` in place, at a cost that follows the rows given. No other row moves.

        In `optimizer`, new and replaced rows start afresh.
        """
        given = as_operand(rows, "rows", self.dense.dtype).detach()
        self._editor.insert(self._start_edit(indices, optimizer), given, replace)

    def remove(self, ids: Any, optimizer: Optimizer | None = None) -> int:
        """Drops these rows, with their gradients and state, and says how many there were.

        No other row moves. New rows fill the gaps, and saving closes any that are left.
        """
        return self._editor.remove(self._start_edit(ids, optimizer))

    def compact(self, optimizer: Optimizer | None = None) -> None:
        """Rewrites the table with no gaps or spare room, under the index that suits its ids best.

        Rows move, and their gradients and the optimiser's state move with them.
        """
        self._editor.expect(optimizer)
        self._editor.compact()

    @torch.inference_mode(False)
    def quantize(self) -> QuantizedEmbedding:
        """A copy in int8, for serving."""
        return QuantizedEmbedding(
            *quantized([values.detach() for values in self.data], self.meta),
            mode=self.mode,
            padding_idx=self.padding_idx,
            include_last_offset=self.include_last_offset,
        )

    def sgd_step(self, lr: float) -> None:
        """Subtracts `lr` times the sparse or fused gradients, and clears them."""
        if not self.sparse:
            raise ValueError("sgd_step takes sparse gradients; with sparse=False, use an optimiser")
        self._step("sgd", lr, 0, None, None, self._steps)
        vars(self)["_steps"] = self._steps + 1

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, sparse={self.sparse}{', grow=True' if self.grow else ''}"

    def _look_up(self, request: Request) -> Tensor:
        data, meta, (operands, kind, has_last, padding) = self.data, self.meta, request
        self._check_values()
        if not torch.is_grad_enabled() or not self._is_eager():
            # `vmap` cannot stack sparse gradients.
            sparse = self.sparse and not internals.is_transformed(*data, *operands)
            return look_up(data, meta, operands, kind, sparse, None, 1.0, has_last, padding)
        # Autograd would add up a half type's gradients in that type.
        takes_notes = self.sparse and (self.fused or data[0].dtype in HALF_TYPES)
        settings = Settings(kind, has_last, padding, self.sparse, takes_notes, self._editor.moment)
        return cast(Tensor, TrainedLookup.apply(settings, *as_lookup(data, meta, operands, kind)))

    def _is_eager(self) -> bool:
        """Whether the table holds real parameters, which no trace or transform follows."""
        return (
            not (is_compiling() or torch.jit.is_tracing() or internals.tensors_may_have_tangents())
            and all(torch.nn.Parameter in type(values).__mro__ for values in self.data)
            and not internals.is_transformed(*self.data)
        )

    def _grow_and_look_up(self, request: Request) -> Tensor:
        if self._is_eager() and self.dense.requires_grad and id(self.dense) == self._own_dense:
            (ids, _, _, offsets), _, has_last, padding = request
            indices = to_array(as_index_tensor(ids, "indices"))
            if has_last and len(offsets):
                indices = indices[: max(int(offsets[-1]), 0)]
            is_absent = self._editor.find(indices) == _core.NO_SLOT
            if self.padding_idx is not None:
                is_absent &= (indices if indices.ndim == 1 else indices[:, -1]) != padding
            if is_absent.any() and self._editor.is_replicated:
                raise RuntimeError(
                    "with grow=True, ranks would add different rows; call ensure with the same ids "
                    "on every rank, and wrap the model again"
                )
            self._add(indices, np.flatnonzero(is_absent), self.init)
        return self._look_up(request)

    def _start_edit(self, ids: Any, optimizer: Optimizer | None) -> Array:
        self._editor.expect(optimizer)
        return to_array(as_index_tensor(ids, "ids"))

    def _add(self, indices: Array, absent: Array, init: Any) -> int:
        """`absent` are places among the indices."""
        if len(absent):
            absent = absent[first_occurrences(indices[absent], self.shape)]
            with torch.no_grad():
                rows = _initial_rows(init, absent, (len(indices), self.shape[-1]), self.dense.dtype)
            self._editor.add(indices[absent], rows)
        return len(absent)

    def _step(self, rule: str, *settings: Any) -> None:
        """`settings` follow the rule in the extension's optimizer."""
        data, meta, optimizer = self.data, self.meta, (_core.STEP_RULES[rule], *settings)
        if _fused.step(data, meta, optimizer):
            return
        if self.fused and any(map(_fused.was_applied, data)):
            raise RuntimeError(
                "the table has changed since its gradient was read, so this would be a second "
                "step; leave its parameters out of the other optimiser"
            )
        gradients = [values.grad for values in data]
        if any(gradient is not None for gradient in gradients):
            with _core.on_pytorch_threads:
                _core.block_step(as_arrays(data, meta), optimizer, entries_of(data, gradients))
            torch.autograd.graph.increment_version(data)
            self.zero_grad()

    def _may_have_spare(self) -> bool:
        return self._is_edited and self._is_eager() and not self.dense.is_meta

    def _trim(self) -> None:
        if self._may_have_spare():
            self._editor.close_gaps()
            self._editor.trim()

    def _prepare_for_ranks(self) -> None:
        self._editor.is_replicated = True
        self._trim()

    def __getstate__(self) -> dict[str, Any]:
        """Gaps stay, since an optimiser in the same pickle may have been written already."""
        if self._may_have_spare():
            self._editor.trim()
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        del state["_editor"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        notes = state.pop("_notes", [])  # Where version 1 kept fused gradients.
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "_shape" not in state:
            self._shape = describe(self.meta).shape
        self._editor = Editor(self)
        self._protect_tensors()
        for note in notes:
            _fused.add_note(self.data, self.meta, note)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        self._is_edited &= not self.dense.is_meta  # What follows has no index until it is loaded.
        return super()._apply(fn, recurse)

    def _claim_values(self) -> None:
        super()._claim_values()
        dense = self._parameters.get("dense")
        self._own_dense = id(dense)  # `functional_call` lends others.
        if dense is not None:
            _optimizers.call_before_steps(dense, self._editor.follow)

    def _protect_tensors(self) -> None:
        super()._protect_tensors()
        if not self.sparse:
            _hide_unused_gradient(self.dense, self.scattered)
            _hide_unused_gradient(self.scattered, self.dense)

    def _adopt(self, data: Data, meta: Tensor) -> None:
        self.zero_grad()
        is_moved = not self._has_index(meta)
        super()._adopt(data, meta)
        if is_moved:  # Refuses a backward pass over the old layout.
            torch.autograd.graph.increment_version(self.data)
        self._is_edited, self._has_gaps = _has_spare(meta), False

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._editor.knows_optimizers = False  # A new one may load its state alongside.
        super()._load_from_state_dict(*arguments)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        if not keep_vars:
            self._trim()
        super()._save_to_state_dict(destination, prefix, keep_vars)


def _has_spare(meta: Tensor) -> bool:
    info = describe(meta)
    return info.room > 0 or info.free_slots > 0


def _initial_rows(init: Any, chosen: Array, shape: tuple[int, int], dtype: torch.dtype) -> Tensor:
    """For the `chosen` among as many ids as `shape` has rows."""
    wanted = len(chosen), shape[1]
    if callable(init):
        rows = torch.zeros(wanted, dtype=dtype, device="cpu")
        made = init(rows)
        return rows if made is None else as_operand(made, "the result of init", dtype)
    given = as_operand(0 if init is None else init, "init", dtype)
    if given.shape == shape:
        return given[to_tensor(chosen)]
    if given.shape not in ((), shape[1:], (1, shape[1])):
        raise ValueError(
            f"init has shape {tuple(given.shape)}; it must be a number, {shape[1:]} or {shape}"
        )
    return given.expand(shape[1] if given.ndim < 2 else given.shape).contiguous().expand(wanted)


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
