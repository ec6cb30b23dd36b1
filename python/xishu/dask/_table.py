"""A CSR-Block table in shards, and the routing of queries to them."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef

from xishu import _core
from xishu._arrays import INT64, Array, DType, as_indices, is_tensor
from xishu.dask import _cluster
from xishu.dask._cluster import Graph
from xishu.dask._shards import Shard


class ShardedTable:
    """A read-only CSR-Block table, each of whose shards holds a range of batches on one worker.

    `shard_table` and `stack_tables` make one. In two dimensions, the ranges are of rows.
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
        dtype: DType = self._blank.dense.dtype
        return dtype

    @property
    def batch_chunks(self) -> tuple[int, ...]:
        """The batches in each shard."""
        return tuple(np.diff(self._cuts).tolist())

    def indexed_retrieve(self, indices: Any) -> da.Array:
        """The rows at `indices`, in their order, as a lazy [N, width] array. Absent rows are zero.

        The indices are checked and routed now, so a `dask.array` of them is computed first.
        """
        queries, width = self._checked(indices), self.shape[-1]
        name, keys = _cluster.new_name("rows"), list(self._shards)
        step = max(1, _cluster.piece_bytes() // max(1, width * self.dtype.itemsize))
        batches = np.split(queries, range(step, len(queries), step))
        tasks = []
        for i, batch in enumerate(batches):
            # Dask would move the shards to the lookups if very many of those had one name.
            lookup = _cluster.new_name("retrieve")
            owners = np.searchsorted(self._cuts, batch[:, 0], side="right") - 1
            order = np.argsort(owners, kind="stable")
            routed = batch[order].astype(INT64, copy=False)
            routed[:, 0] -= self._origins[owners[order]]
            shares = np.split(routed, np.cumsum(np.bincount(owners)))
            lookups = [
                Task((lookup, s), Shard.retrieve, TaskRef(keys[s]), share)
                for s, share in enumerate(shares)
                if len(share)
            ]
            answers = (task.ref() for task in lookups)
            tasks += [*lookups, Task((name, i, 0), _merge, order, width, self.dtype, *answers)]
        graph, chunks = (
            self._shards | _cluster.graph_of(tasks),
            (tuple(map(len, batches)), (width,)),
        )
        return da.Array(graph, name, chunks, meta=np.empty((0, 0), self.dtype))

    def __repr__(self) -> str:
        return f"<xishu.dask.ShardedTable {self.shape}, {self.dtype}, shards={len(self._shards)}>"

    def _checked(self, indices: Any) -> Array:
        if is_tensor(indices):
            from xishu._torch.tensors import as_index_tensor

            indices = as_index_tensor(indices, "indices")
        queries = as_indices(indices, "indices")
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
    blank = Shard.empty(table.shape, table.dense.dtype)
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


def _from_pair(part: Any) -> Shard:
    if not isinstance(part, (list, tuple)) or len(part) != 2:
        raise TypeError(f"a part must give (data, meta), not {type(part).__name__}")
    return Shard.of(*part)


def _describe(shard: Shard) -> tuple[tuple[int, ...], DType]:
    return shard.shape, shard.dense.dtype


def _merge(order: Array, width: int, dtype: DType, *answers: Array) -> Array:
    """The shards' answers, laid end to end, are the rows `order` of the result."""
    if len(answers) == 1:
        return answers[0]
    rows, lo = np.empty((len(order), width), dtype), 0
    for answer in answers:
        rows[order[lo : lo + len(answer)]] = answer
        lo += len(answer)
    return rows
