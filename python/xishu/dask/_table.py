"""A CSR-Block table in shards, and the routing of queries to them."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef

from xishu import _core
from xishu._arrays import INT64, Array, DType, as_array, as_indices, choose, is_tensor, sum_type
from xishu.dask import _cluster
from xishu.dask._cluster import Graph
from xishu.dask._shards import Shard

_MODES = {mode: mode for mode in ("sum", "mean", "max")}


class ShardedTable:
    """A read-only CSR-Block table, each of whose shards holds a range of batches on one worker.

    `shard_table` and `stack_tables` make one. In two dimensions, the ranges are of rows.
    It has the table's `shape` and `dtype`.
    """

    __module__ = "xishu.dask"

    def __init__(self, shards: Graph, cuts: Array, origins: Array, blank: Shard) -> None:
        self._shards, self._cuts = shards, cuts
        self._origins = origins  # The batch that each shard calls 0.
        self._blank = blank  # Of the same shape and type, without rows.

    @property
    def shape(self) -> tuple[int, ...]:
        return self._blank.shape

    @property
    def dtype(self) -> DType:
        return self._blank.dtype

    @property
    def batch_chunks(self) -> tuple[int, ...]:
        """The batches in each shard."""
        return tuple(np.diff(self._cuts).tolist())

    def indexed_retrieve(self, indices: Any) -> da.Array:
        """The rows at `indices`, in their order, as a lazy [N, width] array. Absent rows are zero.

        The indices are checked and routed now, so a `dask.array` of them is computed first.
        """
        queries, width = self._checked(indices), self.shape[-1]
        name, step = _cluster.new_name("rows"), self._rows_in_a_piece()
        batches = np.split(queries, range(step, len(queries), step))
        tasks = []
        for i, batch in enumerate(batches):
            # Dask would move the shards to the lookups if very many of those had one name.
            lookup = _cluster.new_name("retrieve")
            order, shares = self._route(batch)
            lookups = [
                Task((lookup, s), Shard.retrieve, shard, routed)
                for s, (shard, _, routed) in enumerate(shares)
            ]
            answers = (task.ref() for task in lookups)
            tasks += [*lookups, Task((name, i, 0), _merge, order, width, self.dtype, *answers)]
        return self._as_dask_array(name, tasks, tuple(map(len, batches)))

    def retrieve_bag(
        self,
        indices: Any,
        offsets: Any = None,
        mode: str = "sum",
        per_sample_weights: Any = None,
        *,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        equal_bags: bool = False,
    ) -> da.Array:
        """`csr_block_ops.retrieve_bag`, as a lazy [bags, width] array.

        Each shard pools its own rows, and so sends one row for each bag that it has a part of.
        """
        queries, weights = _as_indices(indices, "indices"), per_sample_weights
        if weights is not None:
            weights = as_array(weights, "per_sample_weights")
            weights = weights.astype(sum_type(self.dtype), casting="same_kind", copy=False)
        if equal_bags:
            queries, offsets, weights = _flattened(queries, offsets, weights)
        starts, has_last = _as_indices(offsets, "offsets"), include_last_offset and not equal_bags
        if padding_idx is not None and padding_idx < 0:
            raise IndexError(f"padding_idx is {padding_idx}, which is negative")
        options = (
            choose(_MODES, mode, "mode"),
            1.0,
            has_last,
            -1 if padding_idx is None else padding_idx,
        )
        widthless = Shard.empty((*self.shape[:-1], 0), sum_type(self.dtype))
        count = len(_core.Lookup(widthless, queries, weights, None, starts, *options).forward())

        bounds = np.append(starts, len(queries))[: count + 1]
        queries = queries.reshape(len(queries), len(self.shape) - 1)
        name, step, tasks = _cluster.new_name("bags"), self._rows_in_a_piece(), []
        pieces = [bounds[first : first + step + 1] for first in range(0, max(count, 1), step)]
        for i, piece in enumerate(pieces):
            members = np.arange(piece[0], piece[-1])
            bag_of = np.repeat(np.arange(len(piece) - 1), np.diff(piece))
            if padding_idx is not None:
                is_kept = queries[members, -1] != padding_idx
                members, bag_of = members[is_kept], bag_of[is_kept]
            lookup, parts = _cluster.new_name("pool"), []
            for s, (shard, share, routed) in enumerate(self._route(queries[members])[1]):
                bags, firsts = np.unique(bag_of[share], return_index=True)
                factors = None if weights is None else weights[members[share]]
                own_mode = "max" if mode == "max" else "sum"
                tasks.append(
                    Task((lookup, s), Shard.pool, shard, routed, firsts, factors, own_mode)
                )
                parts += [bags, tasks[-1].ref()]
            lengths = np.bincount(bag_of, minlength=len(piece) - 1)
            tasks.append(
                Task((name, i, 0), _combine, mode, lengths, self.shape[-1], self.dtype, *parts)
            )
        return self._as_dask_array(name, tasks, tuple(len(piece) - 1 for piece in pieces))

    def __repr__(self) -> str:
        return f"<xishu.dask.ShardedTable {self.shape}, {self.dtype}, shards={len(self._shards)}>"

    def _rows_in_a_piece(self) -> int:
        return max(1, _cluster.piece_bytes() // max(1, self.shape[-1] * self.dtype.itemsize))

    def _route(self, queries: Array) -> tuple[Array, list[tuple[TaskRef, Array, Array]]]:
        """The queries' order by shard. Then each shard that has some, their places, and what it
        calls them."""
        owners = np.searchsorted(self._cuts, queries[:, 0], side="right") - 1
        order = np.argsort(owners, kind="stable")
        routed = queries[order].astype(INT64, copy=False)
        routed[:, 0] -= self._origins[owners[order]]
        ends = np.cumsum(np.bincount(owners))
        shares = zip(self._shards, np.split(order, ends), np.split(routed, ends), strict=False)
        return order, [(TaskRef(key), places, share) for key, places, share in shares if len(share)]

    def _as_dask_array(self, name: str, tasks: list[Task], chunks: tuple[int, ...]) -> da.Array:
        graph, blank = self._shards | _cluster.graph_of(tasks), np.empty((0, 0), self.dtype)
        return da.Array(graph, name, (chunks, (self.shape[-1],)), meta=blank)

    def _checked(self, indices: Any) -> Array:
        queries = _as_indices(indices, "indices")
        _core.Lookup(self._blank, queries).check()
        return queries.reshape(len(queries), len(self.shape) - 1)


def shard_table(data: Any, meta: Any, shards: int | None = None) -> ShardedTable:
    """A snapshot of a table of csr_block_ops, cut into ranges of batches that store equally much.

    A batch is never cut, so there may be fewer than `shards`.

    >>> from csr_block_ops import compress_rows
    >>> data, meta = compress_rows([[0, 5], [2, 7]], [[1.0], [2.0]], shape=(3, 1000, 1))
    >>> table = xishu.dask.shard_table(data, meta, shards=2)
    >>> table.indexed_retrieve([[2, 7], [1, 7], [0, 5]]).compute().tolist()
    [[2.0], [0.0], [1.0]]
    """
    table, name = Shard.of(data, meta), _cluster.new_name("shard")
    cuts, parts = table.split(_cluster.piece_count(shards, "shards", sum(x.nbytes for x in table)))
    tasks = [Task((name, s), Shard.checked, part) for s, part in enumerate(parts)]
    blank = Shard.empty(table.shape, table.dtype)
    return ShardedTable(_cluster.keep(tasks, {}), cuts, np.zeros(len(tasks), INT64), blank)


def stack_tables(parts: Sequence[Any]) -> ShardedTable:
    """The table whose batches are those of `parts` in order, each of which becomes a shard.

    A part is a `dask.delayed` call, or a future, that loads or builds `(data, meta)` on a worker,
    as tensors or NumPy arrays. So no process holds the whole table.
    """
    if not parts:
        raise ValueError("parts is empty")
    name, describe = map(_cluster.new_name, ("shard", "describe"))
    sources = [dask.delayed(_from_pair)(p, dask_key_name=(name, s)) for s, p in enumerate(parts)]
    shards = {source.key: source.dask[source.key] for source in dask.persist(*sources)}
    found = _cluster.fetch(
        [Task((describe, s), _describe, TaskRef(key)) for s, key in enumerate(shards)], shards
    )
    first, dtype = found[0]
    for s, (shape, other) in enumerate(found):
        if (shape[1:], other) != (first[1:], dtype):
            raise ValueError(
                f"parts[{s}] is {other} {shape}, which does not stack on parts[0], {dtype} {first}"
            )
    sizes = [shape[0] for shape, _ in found]
    if sum(sizes) >= 2**63:
        raise ValueError(f"shape has the value {sum(sizes)}, which is not a size")
    blank, cuts = Shard.empty((sum(sizes), *first[1:]), dtype), np.cumsum([0, *sizes])
    return ShardedTable(shards, cuts, cuts[:-1], blank)


def _as_indices(x: Any, name: str) -> Array:
    if is_tensor(x):
        from xishu._torch.tensors import as_index_tensor

        x = as_index_tensor(x, name)
    return as_indices(x, name)


def _flattened(batch: Array, offsets: Any, weights: Any) -> tuple[Array, Array, Any]:
    """The indices, offsets and weights of a batch that has a row for each bag."""
    if offsets is not None or batch.ndim not in (2, 3):
        raise ValueError("equal_bags takes no offsets, and indices with a row for each bag")
    bags, length = batch.shape[:2]
    if weights is not None and weights.shape != (bags, length):
        raise ValueError(f"per_sample_weights has shape {weights.shape}, not {(bags, length)}")
    flat = None if weights is None else weights.ravel()
    return batch.reshape(bags * length, *batch.shape[2:]), np.arange(bags) * length, flat


def _from_pair(part: Any) -> Shard:
    if not isinstance(part, (list, tuple)) or len(part) != 2:
        raise TypeError(f"a part must give (data, meta), not {type(part).__name__}")
    return Shard.of(*part)


def _describe(shard: Shard) -> tuple[tuple[int, ...], DType]:
    return shard.shape, shard.dtype


def _merge(order: Array, width: int, dtype: DType, *answers: Array) -> Array:
    """The shards' answers, laid end to end, are the rows `order` of the result."""
    if len(answers) == 1:
        return answers[0]
    rows, lo = np.empty((len(order), width), dtype), 0
    for answer in answers:
        rows[order[lo : lo + len(answer)]] = answer
        lo += len(answer)
    return rows


def _combine(mode: str, lengths: Array, width: int, dtype: DType, *parts: Array) -> Array:
    """`parts` are, for each shard in turn, the bags that it has rows of, and its answers."""
    total = np.zeros((len(lengths), width), sum_type(dtype))
    if mode == "max":
        total[lengths > 0] = -np.inf
    for bags, answer in zip(parts[::2], parts[1::2], strict=True):
        total[bags] = np.maximum(total[bags], answer) if mode == "max" else total[bags] + answer
    if mode == "mean":
        total /= np.maximum(lengths, 1).astype(total.dtype)[:, None]
    return total.astype(dtype, copy=False)
