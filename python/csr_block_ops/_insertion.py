"""Carries gradients and an optimiser's state over an insertion, which moves rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from csr_block_ops._arguments import Data
from csr_block_ops._building import insert_rows


@dataclass
class Insertion:
    """Whatever is shaped like `data` is data for `meta`, and moves by inserting zeros into it."""

    data: Data
    meta: Tensor
    indices: Tensor
    rows: Any
    replace: bool

    def values(self, arrays: Data) -> tuple[list[Tensor], Tensor]:
        return insert_rows(arrays, self.meta, self.indices, self.rows, replace=self.replace)

    def gradients(self) -> Sequence[Tensor | None]:
        old = [values.grad for values in self.data]
        if all(gradient is None for gradient in old):
            return old
        moved = zip(self.data, self._move(old, reset=False), strict=True)
        return [gradient if values.requires_grad else None for values, gradient in moved]

    def states(self, optimizer: torch.optim.Optimizer) -> dict[Tensor, dict[str, Any]]:
        """The state of each of `data` that has one. New elements get a fresh parameter's."""
        groups = {p: group for group in optimizer.param_groups for p in group["params"]}
        old = dense, scattered = [optimizer.state.get(values, {}) for values in self.data]
        new = [dict(dense), dict(scattered)]
        if not self.data[0].numel() and not dense and "variance" not in scattered:
            new[0] = copy.deepcopy(scattered)  # The first dense rows may be scattered ones.

        for name in {*dense, *scattered} - {"row_var", "col_var"}:
            arrays = [state.get(name) for state in old]
            pairs = zip(arrays, self.data, strict=True)
            if not any(getattr(x, "shape", None) == values.shape for x, values in pairs):
                continue
            if name == "ax":  # ASGD's average of the values themselves.
                moved = self.values(self._filled_in(arrays))[0]
            else:
                moved = self._move(arrays, reset=self.replace)
            if fresh := _fresh_value(name, optimizer.defaults, groups.get(self.data[0], {})):
                moved[0].masked_fill_(self._is_new, fresh)
            for state, array in zip(new, moved, strict=True):
                if name in state:
                    state[name] = array

        if "row_var" in dense:  # Adafactor's, which has one column.
            wide = dense["row_var"].expand_as(self.data[0])
            new[0]["row_var"] = self._move([wide, None], reset=self.replace)[0][:, :1].clone()
        return {p: state for p, state in zip(self.data, new, strict=True) if state and p in groups}

    @cached_property
    def _is_new(self) -> Tensor:
        return self._move([torch.ones_like(x) for x in self.data], reset=self.replace)[0] == 0

    def _move(self, arrays: Sequence[Tensor | None], *, reset: bool) -> list[Tensor]:
        """With zeros for new elements, and with `reset` for all those of the rows inserted."""
        zeros = torch.zeros(1, self.data[0].shape[1]).expand(len(self.indices), -1)
        moved = insert_rows(self._filled_in(arrays), self.meta, self.indices, zeros, replace=reset)
        if not all(x is None or x.is_sparse for x in arrays):
            return moved[0]
        # An entry of zeros stays an entry, since sparse optimisers step the rows that have one.
        marks = self._move([None if x is None else _marks(x) for x in arrays], reset=reset)
        return [x.sparse_mask(mark.to_sparse(1)) for x, mark in zip(moved[0], marks, strict=True)]

    def _filled_in(self, arrays: Sequence[Tensor | None]) -> list[Tensor]:
        given = next(x for x in arrays if x is not None)
        return [
            torch.zeros(values.shape, dtype=given.dtype) if x is None else x.to_dense().contiguous()
            for x, values in zip(arrays, self.data, strict=True)
        ]


def _fresh_value(name: str, defaults: dict[str, Any], group: dict[str, Any]) -> float:
    """The statistics that do not start at zero are Adagrad's and Rprop's."""
    if name == "sum":
        return float(defaults.get("initial_accumulator_value", 0))
    return float(group.get("lr", 0)) if name == "step_size" else 0


def _marks(sparse: Tensor) -> Tensor:
    return torch.zeros(sparse.shape, dtype=sparse.dtype).index_fill_(0, sparse._indices()[0], 1)
