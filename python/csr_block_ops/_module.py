"""What the module that trains and the one that serves have in common."""

import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from csr_block_ops._arguments import Data, as_arrays, as_equal_bags, as_lookup
from csr_block_ops._building import compress_rows
from csr_block_ops._lookups import MODES, NO_PADDING, Mode
from csr_block_ops._mlp import run_mlp
from csr_block_ops._rows import Spares, aligned
from csr_block_ops._tables import check, describe
from xishu import _core
from xishu._arrays import choose
from xishu._torch.library import is_observed
from xishu._torch.modules import PatternBuffer, PatternedModule
from xishu._torch.tensors import as_index_tensor, is_compiling, to_array, to_tensor
from xishu._torch.tensors import cast as cast_tensor

_ARRAYS = "dense", "scattered"


class Request(NamedTuple):
    """A call of the module, as `look_up` takes it."""

    operands: tuple[Any, Any, None, Any]
    kind: str
    has_last: bool
    padding: int


class TableModule(PatternedModule):
    mode: Any  # A Mode, which EmbeddingBag declares as any string.
    dense: Tensor
    scattered: Tensor
    _shape: tuple[int, ...]  # Outlives `to_empty`, which leaves garbage in `meta`.

    # Version 1 pickles lack these.
    padding_idx: int | None = None
    include_last_offset = False

    def _configure(
        self, meta: Tensor, mode: Mode, padding_idx: int | None, include_last_offset: bool
    ) -> None:
        choose(MODES, mode, "mode")
        self._buffers["meta"], self._shape = meta, describe(meta).shape
        Spares.share(self.dense, self.scattered, meta)
        if padding_idx is not None:
            rows = self._shape[-2]
            if not -rows <= operator.index(padding_idx) < rows:
                raise IndexError(f"padding_idx is {padding_idx}, outside the {rows} rows")
            padding_idx = operator.index(padding_idx) % rows
        self.mode, self.padding_idx = mode, padding_idx
        self.include_last_offset = bool(include_last_offset)

    @property
    def data(self) -> list[Tensor]:
        """With `meta`, what this package's functions take."""
        return self._as_data(self.dense, self.scattered)

    @property
    def meta(self) -> Tensor:
        """The index of the stored rows."""
        return plain(cast(Tensor, self._buffers["meta"]))

    @property
    def shape(self) -> tuple[int, ...]:
        """[batch, rows, width] or [rows, width], absent rows included."""
        return self._shape

    def contains(self, ids: Any) -> Tensor:
        """Whether each of `ids` has a stored row."""
        indices = to_array(as_index_tensor(ids, "ids"))
        with _core.on_pytorch_threads:
            slots = _core.block_find(as_arrays(self.data, self.meta), indices)
        return to_tensor(slots != _core.NO_SLOT)

    def mlp(
        self,
        layers: Iterable[nn.Module],
        indices: Any,
        offsets: Any = None,
        per_sample_weights: Any = None,
        *,
        equal_bags: bool = False,
    ) -> Tensor:
        """`layers(self(indices, ...))` in one pass, for inference.

        `layers` holds `Linear` modules, each of which `ReLU` or `GELU` may follow. `Identity`, and
        `Dropout` in eval mode, are skipped. Other layers, and forward hooks, are refused.
        A few bags at a time go through all of them, so nothing in between is written to memory.

        >>> from csr_block_ops import BlockSparseEmbedding, compress
        >>> table = BlockSparseEmbedding(*compress(torch.ones(4, 8)))
        >>> tower = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU())
        >>> with torch.no_grad():
        ...     table.mlp(tower, [0, 1, 3], [0, 2]).shape
        torch.Size([2, 16])
        """
        arguments = indices, offsets, per_sample_weights
        if is_compiling():  # It is fused already.
            eager: Any = torch.compiler.disable(self.mlp)
            return cast(Tensor, eager(layers, *arguments, equal_bags=equal_bags))
        self._check_values()
        operands, kind, has_last, padding = self._request(*arguments, equal_bags)
        tensors = as_lookup(self.data, self.meta, operands, kind)
        result = run_mlp(layers, tensors, (kind, 1.0, has_last, padding))
        return cast_tensor(result, self.scattered.dtype)

    def extra_repr(self) -> str:
        stored: int | None = None
        with suppress(ValueError):  # On the meta device, or after `to_empty`.
            info = describe(self.meta)
            stored = info.dense_rows - info.free_slots + info.scattered_rows
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.shape}, stored_rows={stored}, mode={self.mode!r}{padding}"

    def _request(self, indices: Any, offsets: Any, weights: Any, equal_bags: bool) -> Request:
        padding = NO_PADDING if self.padding_idx is None else self.padding_idx
        if equal_bags:
            indices, offsets, weights = as_equal_bags(indices, offsets, weights)
        if offsets is not None:
            kind, has_last = choose(MODES, self.mode, "mode"), self.include_last_offset
            return Request(
                (indices, weights, None, offsets), kind, has_last and not equal_bags, padding
            )
        if weights is not None:
            raise ValueError("per_sample_weights needs offsets")
        if self.padding_idx is None:
            return Request((indices, None, None, None), "rows", False, padding)
        indices = as_index_tensor(indices, "indices")
        singles = torch.arange(indices.shape[0], device="cpu")
        return Request((indices, None, None, singles), "sum", False, padding)

    def _as_data(self, dense: Tensor, scattered: Tensor) -> list[Tensor]:
        return [dense, scattered]

    def _has_index(self, meta: Tensor) -> bool:
        return not self.meta.is_meta and torch.equal(meta, self.meta)

    def _adopt(self, data: Data, meta: Tensor) -> None:
        for name, values in zip(_ARRAYS, data, strict=True):
            self._replace_values(name, values)
        self._buffers["meta"] = meta

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for name in () if keep_vars else self._PATTERN:
            destination[prefix + name] = destination[prefix + name].as_subclass(Tensor)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, metadata: Any, *rest: Any
    ) -> None:
        """Takes any table of the same shape, whichever rows it stores, and never a part of one."""
        keys, errors = [prefix + name for name in (*_ARRAYS, "meta")], rest[-1]
        if any(key in state_dict for key in keys):
            try:
                *data, meta = (state_dict[key] for key in keys)
                check(self._as_data(*data), meta)
                if describe(meta).shape != self.shape:
                    raise ValueError(f"its shape is {describe(meta).shape}, not {self.shape}")
                if data[0].is_floating_point() != self.dense.is_floating_point():
                    raise ValueError(f"its rows are {data[0].dtype}, not {self.dense.dtype}")
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                errors.append(f"cannot load the table {', '.join(keys)}: {error!r}")
                return
            if metadata.get("assign_to_params_buffers"):
                Spares.share(*data, meta)
                self._adopt([values.detach() for values in data], meta)
            elif not self._has_index(meta):
                with torch.inference_mode(False):  # Or the table could never train again.
                    types = self.dense.dtype, self.scattered.dtype, torch.uint8
                    *blank, index = map(aligned, (x.shape for x in (*data, meta)), types)
                    self._adopt(blank, index.copy_(meta))
        super()._load_from_state_dict(state_dict, prefix, metadata, *rest)
        self._protect_tensors()


def plain(x: Tensor) -> Tensor:
    return x.plain() if not is_observed(()) and type(x) is PatternBuffer else x


def no_rows(shape: Sequence[int], dtype: torch.dtype | None) -> tuple[list[Tensor], Tensor]:
    if len(shape) not in (2, 3):
        raise ValueError(f"shape has {len(shape)} dimensions, not 2 or 3")
    indices = torch.empty(0, len(shape) - 1, dtype=torch.int64, device="cpu")
    return compress_rows(indices, torch.empty(0, shape[-1], dtype=dtype, device="cpu"), shape)
