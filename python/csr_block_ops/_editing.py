"""Adds and removes a module's rows in place, and keeps gradients and optimisers in line with them.

Each edit first makes room, which can fail but changes nothing that can be seen. The library then
edits the table, and the tensors take their new lengths.
"""

import copy
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from csr_block_ops import _optimizers
from csr_block_ops._arguments import as_arrays
from csr_block_ops._backward import Moment
from csr_block_ops._module import TableModule
from csr_block_ops._optimizers import Statistic
from csr_block_ops._rows import Scattering, Spares, blank_like, positions_of, reset
from csr_block_ops._tables import describe
from xishu import _core
from xishu._arrays import Array
from xishu._torch import internals
from xishu._torch.tensors import to_array, to_tensor

# An index that is rebuilt gets room for this share of its table, and this many edits at least.
_SPARE_SHARE, _LEAST_ROOM = 0.5, 64


class Followers:
    """What has a row for each of a table's: its gradient, and its optimisers' statistics."""

    def __init__(self, table: TableModule, optimizers: list[Optimizer]) -> None:
        self._data = table.data
        # Reading them writes out the fused ones, while they still mean the rows of their lookups.
        self._gradients: list[dict[str, Any]] = [{"grad": values.grad} for values in self._data]
        self.dense, self.scattered = (
            [
                *([Statistic(gradient, "grad", 0)] if gradient["grad"] is not None else []),
                *(s for optimizer in optimizers for s in _optimizers.statistics(optimizer, values)),
            ]
            for values, gradient in zip(self._data, self._gradients, strict=True)
        )
        self._states = [self._gradients] + [
            [optimizer.state[values] for values in self._data]
            for optimizer in optimizers
            if optimizer.state.get(self._data[1]) and _optimizers.group_of(optimizer, self._data[0])
        ]

    def counterpart(self, statistic: Statistic) -> Tensor | None:
        """What the scattered values have for a statistic of the dense rows."""
        states = (scattered for dense, scattered in self._states if dense is statistic.state)
        found: Tensor | None = next((state.get(statistic.name) for state in states), None)
        return found

    def start_dense_rows(self) -> None:
        """The first dense rows may be scattered ones, which bring a gradient and state along."""
        values = self._data[0]
        for dense, scattered in self._states:
            is_unused = all(x is None for x in dense.values()) and values.requires_grad
            if not is_unused or "variance" in scattered:  # Adafactor's differs for a matrix.
                continue
            followers = {s.name: s for s in self.scattered if s.state is scattered}
            for name, x in scattered.items():
                dense[name] = blank_like(x, values.shape) if name in followers else copy.deepcopy(x)
            self.dense += [s._replace(state=dense) for s in followers.values()]

    def forget(self, slots: Tensor, positions: Tensor) -> None:
        for statistics, places in (self.dense, slots), (self.scattered, positions):
            for state, name, fresh in statistics:
                state[name] = reset(state[name], places, fresh)

    def restore_gradients(self) -> None:
        for values, gradient in zip(self._data, self._gradients, strict=True):
            # A new tensor, without the mark that a fused gradient has been read.
            values.grad = None if gradient["grad"] is None else gradient["grad"].detach()


class Editor:
    """What a module needs for edits, none of which is copied or saved with it."""

    def __init__(self, table: TableModule) -> None:
        self._table, self._spares = weakref.ref(table), Spares()
        self._optimizers: weakref.WeakSet[Optimizer] = weakref.WeakSet()
        self.knows_optimizers = False  # Also those that hold a state but have not stepped yet.
        self._has_edited = False
        self.is_replicated = False  # By DistributedDataParallel.
        self.moment = Moment()

    @property
    def table(self) -> Any:
        return self._table()

    def follow(self, optimizer: Optimizer) -> None:
        """From now on, edits keep its state in line, and saving it closes the table's gaps."""
        if self._has_edited or _optimizers.is_familiar(optimizer):
            for values in self.table.data:
                _optimizers.catch_up(optimizer, values, self._spares)
        if optimizer not in self._optimizers and self._is_held_by(optimizer):
            self._optimizers.add(optimizer)
            editor = weakref.ref(self)
            optimizer.register_state_dict_pre_hook(lambda saved: _before_saving(editor(), saved))

    def expect(self, optimizer: Optimizer | None) -> None:
        """The caller names the optimiser, which spares a search for it."""
        if optimizer is not None and not _optimizers.is_wrapper(optimizer):
            self.follow(optimizer)
            self.knows_optimizers |= optimizer in self._optimizers

    def find(self, indices: Array) -> Array:
        with _core.on_pytorch_threads:
            return _core.block_find(self._arrays(), indices)

    def add(self, indices: Array, rows: Tensor) -> None:
        """Rows that are all absent and distinct. A backward pass that is under way can cope."""
        with self._edit(may_reset=False) as followers:
            followers.start_dense_rows()
            slots = self._write(followers, indices, rows, len(indices), replace=True)
        later = Moment()
        self.moment.later, self.moment = (slots, self.table.meta, later), later
        self._keep_ranks_alike()

    def insert(self, indices: Array, rows: Tensor, replace: bool) -> None:
        distinct, before = self._distinct(indices)
        is_scattered = before == _core.SCATTERED
        with self._edit(may_reset=replace or bool(is_scattered.any())) as followers:
            scattering = None
            if is_scattered.any():
                scattering = Scattering.of(self._arrays(), distinct[is_scattered])
            followers.start_dense_rows()
            old_rows = None
            if any(statistic.is_average for statistic in followers.dense):
                old_rows = to_tensor(_core.Lookup(self._arrays(), distinct).forward())
            self._write(
                followers, indices, rows, int((before < 0).sum()), replace, distinct[before < 0]
            )

            slots, was_scattered = to_tensor(self.find(distinct)), to_tensor(is_scattered)
            for statistic in followers.dense:
                state, name, fresh = statistic
                if statistic.is_average:
                    state[name][slots[to_tensor(before < 0)]] = 0
                if scattering and (source := followers.counterpart(statistic)) is not None:
                    state[name] = scattering.move(source, state[name], slots[was_scattered], fresh)
                if statistic.is_average:
                    kept = 0 if replace else state[name][slots] - old_rows
                    state[name][slots] = self.table.dense[slots] + kept
                elif replace and name != "grad":
                    state[name] = reset(state[name], slots, fresh)
            if scattering:
                followers.forget(slots[:0], scattering.positions)
                self.table._has_gaps = True
        self._keep_ranks_alike()

    def remove(self, indices: Array) -> int:
        distinct, before = self._distinct(indices)
        count = int((before != _core.NO_SLOT).sum())
        if not count:
            return 0
        with self._edit(may_reset=True) as followers:
            positions = positions_of(self._arrays(), distinct[before == _core.SCATTERED])
            self._make_room(count, len(self.table.dense))
            with self._once_edited(
                lambda: followers.forget(to_tensor(before[before >= 0]), positions)
            ):
                self.table._has_gaps |= len(positions) > 0
                _core.block_remove(self._arrays(), distinct)
        self._keep_ranks_alike()
        return count

    def trim(self) -> None:
        """Gives up the spare room. The next edit moves to new memory, and leaves this as it is."""
        if describe(self.table.meta).room:
            with torch.inference_mode(False):
                self.table._buffers["meta"] = self._smallest_index()
            self.table._protect_tensors()
        self._spares = Spares()

    def close_gaps(self) -> None:
        """Unless an optimiser that was not followed may have been saved already, gaps and all."""
        table = self.table
        if not (table._has_gaps or describe(table.meta).free_slots):
            return
        if self.knows_optimizers or not any(
            optimizer not in self._optimizers and _optimizers.has_learned(optimizer, values)
            for optimizer in _optimizers.search_for_optimizers(table.dense)
            for values in table.data
        ):
            self.compact()

    def compact(self) -> None:
        table = self.table
        with self._edit(may_reset=True) as followers:
            arrays = self._arrays()
            kept = _core.block_stored_rows(arrays)
            before = self.find(kept)
            slots = to_tensor(before[before >= 0])
            positions = positions_of(arrays, kept[before == _core.SCATTERED])
            moved = [
                (state, name, state[name].index_select(0, sources))
                for statistics, sources in (
                    (followers.dense, slots),
                    (followers.scattered, positions),
                )
                for state, name, _ in statistics
            ]
            *data, meta = map(to_tensor, _core.block_split(arrays, [0, table.shape[0]], False)[0])
            TableModule._adopt(table, data, meta)
            for state, name, x in moved:
                state[name] = x
            table._has_gaps = False

    def _smallest_index(self) -> Tensor:
        with _core.on_pytorch_threads:
            return to_tensor(_core.block_reindex(self._arrays(), 0))

    def _arrays(self) -> Any:
        return as_arrays(self.table.data, self.table.meta)

    def _distinct(self, indices: Array) -> tuple[Array, Array]:
        """Each index once, and its slot."""
        slots = self.find(indices)  # Which checks them.
        first = first_occurrences(indices, self.table.shape)
        return indices[first], slots[first]

    def _is_held_by(self, optimizer: Optimizer) -> bool:
        return any(_optimizers.group_of(optimizer, values) for values in self.table.data)

    @contextmanager
    def _edit(self, may_reset: bool) -> Iterator[Followers]:
        """An optimiser that misses an addition catches up at its step. Other edits must find it."""
        table = self.table
        self._has_edited = True
        if may_reset and not self.knows_optimizers:
            for optimizer in _optimizers.search_for_optimizers(table.dense):
                self.follow(optimizer)
            self.knows_optimizers = True
        optimizers = [optimizer for optimizer in self._optimizers if self._is_held_by(optimizer)]
        for optimizer in optimizers:
            self.follow(optimizer)
        with torch.inference_mode(False), torch.no_grad(), _core.on_pytorch_threads:
            followers, table._is_edited = Followers(table, optimizers), True
            try:
                yield followers
            finally:
                followers.restore_gradients()
                table._protect_tensors()
        torch.autograd.graph.increment_version(table.data)
        for optimizer in optimizers:
            internals.forget_history(optimizer)

    @contextmanager
    def _once_edited(self, finish: Any) -> Iterator[None]:
        """The library edits all or nothing, but Ctrl-C may raise just after it has."""
        before = describe(self.table.meta)
        try:
            yield
        finally:
            if describe(self.table.meta) != before:
                finish()

    def _make_room(self, edits: int, slots: int) -> Array:
        """The dense array with its spare rows. What others may share is copied before any edit."""
        table = self.table
        info = describe(table.meta)
        if edits and (info.room < edits or not self._spares.owns(table.meta)):
            room = edits + max(int(_SPARE_SHARE * info.dense_rows), _LEAST_ROOM)
            table._buffers["meta"] = self._spares.adopt(_core.block_reindex(self._arrays(), room))
        if table.scattered.numel() and not self._spares.owns(table.scattered):
            self._spares.reserve(table.scattered, len(table.scattered))
        return self._spares.reserve(table.dense, slots)

    def _write(
        self,
        followers: Followers,
        indices: Array,
        rows: Tensor,
        count: int,
        replace: bool,
        added: Array | None = None,
    ) -> Array:
        """Gives the slots of the `count` rows that need one: `added`, or by default all."""
        table, old = self.table, describe(self.table.meta)
        length = old.dense_rows + max(count - old.free_slots, 0)
        memory = self._make_room(count, length)
        longer = [self._spares.extended(s.state[s.name], length, s.fresh) for s in followers.dense]
        slots, given = np.empty(count, np.int64), to_array(rows)
        if np.may_share_memory(given, memory):
            given = given.copy()

        def finish() -> None:
            table._replace_values("dense", to_tensor(memory[:length]))
            for statistic, x in zip(followers.dense, longer, strict=True):
                statistic.state[statistic.name] = x
            slots[:] = self.find(indices if added is None else added)
            reused = to_tensor(slots[slots < old.dense_rows])
            for statistic in followers.dense:
                state, name, fresh = statistic
                state[name] = reset(state[name], reused, fresh)
                if statistic.is_average:
                    state[name][to_tensor(slots)] = table.dense[to_tensor(slots)]

        with self._once_edited(finish):
            _, scattered, meta = self._arrays()
            _core.block_insert((memory, scattered, meta), indices, given, replace)
        if old.dense_rows == 0 and count > _LEAST_ROOM:
            self._prefer_pages()
        return slots

    def _prefer_pages(self) -> None:
        """The first rows take their slots in order of id, so pages can hold them."""
        with suppress(MemoryError):
            if describe(meta := self._smallest_index()).version == 1:
                self.table._buffers["meta"] = meta

    def _keep_ranks_alike(self) -> None:
        """Or a rank that saves alone would change its index alone."""
        if self.is_replicated:
            self.close_gaps()
            self.trim()


def _before_saving(editor: Editor | None, optimizer: Optimizer) -> None:
    if editor is not None and editor.table is not None and editor._is_held_by(optimizer):
        editor.follow(optimizer)
        editor.close_gaps()


def first_occurrences(indices: Array, shape: tuple[int, ...]) -> Array:
    """Where each distinct index first appears, in order of id."""
    pairs = indices.reshape(len(indices), len(shape) - 1).astype(np.int64, copy=False)
    ids = pairs[:, 0] if len(shape) == 2 else pairs[:, 0] * shape[1] + pairs[:, 1]
    return np.unique(ids, return_index=True)[1]
