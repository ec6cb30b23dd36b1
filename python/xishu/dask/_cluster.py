"""Running task graphs, and what the cluster's size means for the pieces of work."""

import math
import operator
import uuid
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask.config
import dask.threaded
import numpy as np
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task
from dask.utils import parse_bytes
from distributed import Client

from xishu._arrays import Array

Key: TypeAlias = Any
Graph: TypeAlias = dict[Key, Any]

# A task holds its inputs, a copy or two, and its result, while Dask fetches those of the next and
# keeps up to 60% of the worker's memory in finished ones.
_PIECES_IN_MEMORY = 32
_SHARE_OF_MEMORY = 0.4


def current_client() -> Client | None:
    try:
        client: Client = Client.current()
    except ValueError:
        return None
    return client


def new_name(purpose: str) -> str:
    return f"xishu-{purpose}-{uuid.uuid4().hex}"


def graph_of(tasks: Sequence[Task]) -> Graph:
    return {task.key: task for task in tasks}


def fetch(tasks: Sequence[Task], inputs: Graph) -> list[Any]:
    """Runs the tasks and brings their results here."""
    client, keys = current_client(), [task.key for task in tasks]
    get = client.get if client else dask.threaded.get
    return list(get(inputs | graph_of(tasks), keys)) if keys else []


def keep(tasks: Sequence[Task], inputs: Graph) -> Graph:
    """Starts the tasks, whose results stay on the workers as long as the returned graph lives."""
    client, keys = current_client(), [task.key for task in tasks]
    if client is None or not keys:
        return {key: DataNode(key, x) for key, x in zip(keys, fetch(tasks, inputs), strict=True)}
    # Dask would advise scattering large arguments, but scattered data dies with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures = client.get(inputs | graph_of(tasks), keys, sync=False)
    return dict(zip(keys, futures, strict=True))


def piece_bytes() -> int:
    """The size to keep a task's operands to: Dask's chunk size, or less on small workers."""
    shares = [
        worker["memory_limit"] // (worker["nthreads"] * _PIECES_IN_MEMORY)
        for worker in _workers()
        if worker["memory_limit"]
    ]
    return max(1, min([parse_bytes(dask.config.get("array.chunk-size")), *shares]))


def stays_in_memory(nbytes: int) -> bool:
    """Whether the workers can hold this much beside their operands, without spilling it."""
    limits = [worker["memory_limit"] for worker in _workers()]
    return not limits or not all(limits) or nbytes <= _SHARE_OF_MEMORY * sum(limits)


def piece_count(given: int | None, name: str, nbytes: int) -> int:
    """By default the same number for each of the cluster's threads, and never one alone."""
    if given is not None:
        if operator.index(given) < 1:
            raise ValueError(f"{name} must be positive, not {given}")
        return operator.index(given)
    threads = max(2, sum(worker["nthreads"] for worker in _workers()) or CPU_COUNT)
    return threads * max(1, math.ceil(nbytes / piece_bytes() / threads))


def equal_cuts(places: Array, work: Array, count: int) -> Array:
    """Those of the rising `places` that best cut `work`, the total before each, into equal parts.

    The first and the last are always among them. No part is empty, so there may be fewer.
    """
    if len(places) <= 2:
        return places[[0, -1]]
    goals = np.linspace(0, work[-1], min(count, len(places) - 1) + 1)[1:-1]
    after = np.searchsorted(work, goals).clip(1, len(work) - 1)
    nearest = after - (goals - work[after - 1] < work[after] - goals)
    return np.unique(places[np.r_[0, nearest, -1]])


def _workers() -> list[dict[str, Any]]:
    client = current_client()
    return list(client.scheduler_info(n_workers=-1)["workers"].values()) if client else []
