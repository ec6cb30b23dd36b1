"""Which rows of B go to which task. This depends on B's chunks, and not on its values."""

import itertools
from dataclasses import dataclass

import numpy as np
from dask.task_spec import Task, TaskRef

from xishu.dask import _cluster
from xishu.dask._cluster import Graph, Key
from xishu.dask._partition import Partition
from xishu.dask._rows import Block


@dataclass(frozen=True)
class Delivery:
    """`sent` rows of a chunk of B, of which the block uses `used`."""

    chunk: int
    first: int  # The chunk's first row.
    used: int
    sent: int
    wanted: Key | None  # The rows to pick out where the chunk lies, unless it travels whole.


@dataclass(frozen=True)
class Step:
    """One task's share of a row block: all of it, unless that needs too much of B at once."""

    block: Key
    deliveries: list[Delivery]


@dataclass(frozen=True)
class Routes:
    steps: list[list[Step]]  # For each row block.
    graph: Graph


def find_routes(a: Partition, chunks: tuple[int, ...], most_rows: int) -> Routes:
    """For B's rows in `chunks`. A step takes up to `most_rows` of them, or else a single chunk."""
    locate, want, tile = map(_cluster.new_name, ("locate", "wanted", "tile"))
    bounds = np.cumsum([0, *chunks])
    located = _cluster.fetch(
        [Task((locate, i), Block.locate, TaskRef(key), bounds) for i, key in enumerate(a.blocks)],
        a.blocks,
    )
    steps, tasks = [], []
    for i, (key, starts) in enumerate(zip(a.blocks, located, strict=True)):
        block, deliveries = TaskRef(key), []
        for j in np.flatnonzero(np.diff(starts)).tolist():
            lo, hi, first = int(starts[j]), int(starts[j + 1]), int(bounds[j])
            if 2 * (hi - lo) >= chunks[j]:  # A whole chunk also serves the worker's other blocks.
                deliveries.append(Delivery(j, first, hi - lo, chunks[j], None))
            else:
                tasks.append(Task((want, i, j), Block.wanted, block, lo, hi, first))
                deliveries.append(Delivery(j, first, hi - lo, hi - lo, tasks[-1].key))

        groups = _group(deliveries, most_rows)
        if len(groups) == 1:
            steps.append([Step(key, deliveries)])
            continue
        edges = itertools.accumulate((sum(d.used for d in group) for group in groups), initial=0)
        for t, (lo, hi) in enumerate(itertools.pairwise(edges)):
            tasks.append(Task((tile, i, t), Block.tile, block, lo, hi))
        steps.append([Step((tile, i, t), group) for t, group in enumerate(groups)])
    return Routes(steps, a.blocks | _cluster.keep(tasks, a.blocks))


def _group(deliveries: list[Delivery], most_rows: int) -> list[list[Delivery]]:
    groups: list[list[Delivery]] = [[]]
    rows = 0
    for delivery in deliveries:
        if rows and rows + delivery.sent > most_rows:
            groups.append([])
            rows = 0
        groups[-1].append(delivery)
        rows += delivery.sent
    return groups
