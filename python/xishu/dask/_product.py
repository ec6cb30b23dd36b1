"""The tasks of one product, and what each does on its worker."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from xishu import _operators
from xishu._arrays import Array, DType, as_array, sum_type
from xishu._operators import Reduction
from xishu.dask import _cluster
from xishu.dask._routes import Delivery, Routes
from xishu.dask._rows import Block

# The result over the columns so far, and each row's entries in them.
Partial: TypeAlias = tuple[Array, Array]


@dataclass(frozen=True)
class Chunk:
    """One chunk of the result, whose rows run along `axis`."""

    shape: tuple[int, ...]
    dtype: DType
    axis: int
    reduce: Reduction


def product(
    routes: Routes,
    heights: tuple[int, ...],
    b: Any,
    axis: int,
    reduce: Reduction,
    dtype: DType,
) -> da.Array:
    name, pick, add = map(_cluster.new_name, ("spmm", "pick", "partial"))
    chunks = _replace(b.chunks, axis, heights)
    tasks = []
    for place in np.ndindex(*map(len, chunks)):
        shape = tuple(sizes[i] for sizes, i in zip(chunks, place, strict=True))
        chunk, steps = Chunk(shape, dtype, axis, reduce), routes.steps[place[axis]]
        earlier = None
        for number, step in enumerate(steps):
            pieces = []
            for delivery in step.deliveries:
                piece = TaskRef((b.name, *_replace(place, axis, delivery.chunk)))
                if delivery.wanted is not None:
                    key = pick, *place, delivery.chunk
                    tasks.append(Task(key, np.take, piece, TaskRef(delivery.wanted), axis))
                    piece = TaskRef(key)
                pieces.append(piece)
            operands = chunk, TaskRef(step.block), step.deliveries, *pieces
            if len(steps) == 1:
                tasks.append(Task((name, *place), _multiply, *operands))
            elif step is steps[-1]:
                tasks.append(Task((name, *place), _finish, earlier, *operands))
            else:
                tasks.append(Task((add, *place, number), _accumulate, earlier, *operands))
                earlier = TaskRef(tasks[-1].key)
    layer = routes.graph | _cluster.graph_of(tasks)
    graph = HighLevelGraph.from_collections(name, layer, dependencies=[b])
    return da.Array(graph, name, chunks, meta=np.empty((0,) * b.ndim, dtype))


def _replace(items: tuple[Any, ...], axis: int, item: Any) -> tuple[Any, ...]:
    return *items[:axis], item, *items[axis + 1 :]


def _operand(
    chunk: Chunk, block: Block, deliveries: list[Delivery], pieces: tuple[Any, ...]
) -> Array:
    """The rows of B at the block's columns."""
    arrays = [as_array(piece, "B") for piece in pieces]
    if len(arrays) == 1 and deliveries[0].used == deliveries[0].sent:
        return arrays[0]
    b = np.empty(_replace(chunk.shape, chunk.axis, len(block.columns)), arrays[0].dtype)
    lo = 0
    for delivery, array in zip(deliveries, arrays, strict=True):
        hi = lo + delivery.used
        target = b[(slice(None),) * chunk.axis + (slice(lo, hi),)]
        if delivery.used == delivery.sent:
            target[...] = array
        else:  # The default mode would copy twice.
            np.take(array, block.wanted(lo, hi, delivery.first), chunk.axis, target, mode="clip")
        lo = hi
    return b


def _multiply(chunk: Chunk, block: Block, deliveries: list[Delivery], *pieces: Any) -> Array:
    if not pieces:
        return np.zeros(chunk.shape, chunk.dtype)
    # Not from Xishu's pool, which would keep memory that Dask believes it has freed.
    out = np.empty(chunk.shape, chunk.dtype)
    b = _operand(chunk, block, deliveries, pieces)
    return _operators.spmm(block.matrix, b, chunk.reduce, out)


def _accumulate(
    earlier: Partial | None, chunk: Chunk, block: Block, deliveries: list[Delivery], *pieces: Any
) -> Partial:
    """Half types stay in float32, and a mean stays a sum, until the last step."""
    c = np.empty(chunk.shape, sum_type(chunk.dtype))
    b = _operand(chunk, block, deliveries, pieces)
    is_sum = chunk.reduce in ("sum", "mean")
    if c.dtype != chunk.dtype or chunk.reduce == "mean":
        b = b.astype(c.dtype, copy=False)
    _operators.spmm(block.matrix, b, "sum" if is_sum else chunk.reduce, c)
    counts = np.diff(block.rows.offsets).reshape(_replace((1,) * c.ndim, chunk.axis, -1))
    if earlier is None:
        return c, counts

    before, counts_before = earlier
    with np.errstate(all="ignore"):
        if is_sum:
            c += before
        else:  # An empty row's 0 must not win.
            best = np.maximum if chunk.reduce == "max" else np.minimum
            np.copyto(c, before, where=counts == 0)
            best(c, before, out=c, where=counts_before > 0)
    return c, counts.astype(np.int64) + counts_before


def _finish(earlier: Partial, chunk: Chunk, *operands: Any) -> Array:
    c, counts = _accumulate(earlier, chunk, *operands)
    with np.errstate(all="ignore"):
        if chunk.reduce == "mean":
            c /= np.maximum(counts, 1)
        return c.astype(chunk.dtype, copy=False)
