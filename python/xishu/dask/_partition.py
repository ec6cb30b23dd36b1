"""Cutting a matrix, in memory or in files, into row blocks of equal work."""

import functools
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from dask.task_spec import Task, TaskRef

from xishu import _files, _operands
from xishu._arrays import Array, DType, promote
from xishu._settings import release_memory
from xishu._sparse import Layout, Sparse
from xishu.dask import _cluster
from xishu.dask._cluster import Graph
from xishu.dask._rows import GROWTH_WITH_PLANS, Block, Rows

Stamp: TypeAlias = tuple[int, int]

# How many places to cut at each file offers, so that the client need not hear of every row.
_PLACES_IN_A_FILE = 4096


@dataclass(frozen=True)
class Partition:
    """Block i holds the rows from cuts[i] to cuts[i + 1]."""

    blocks: Graph
    cuts: Array
    layout: Layout
    dtype: DType
    heads: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Survey:
    """What the client needs to know of one file."""

    places: Array
    work: Array
    cols: int
    nnz: int
    nbytes: int
    dtype: DType


def of_matrix(a: Sparse, blocks: int | None, dtype: DType | None) -> Partition:
    rows, name = Rows.of(a), _cluster.new_name("block")
    count, work = _cluster.piece_count(blocks, "blocks", rows.__sizeof__()), _work(rows)
    cuts = _cluster.equal_cuts(np.arange(len(work)), work, count)
    dtype = rows.values.dtype if dtype is None else dtype
    planned = _can_keep_plans(rows.__sizeof__())
    tasks = [
        Task((name, i), Block.join, dtype, planned, rows.cut(lo, hi))
        for i, (lo, hi) in enumerate(itertools.pairwise(cuts))
    ]
    return Partition(_cluster.keep(tasks, {}), cuts, a.pattern.layout, dtype, a.values.shape[1:])


def of_files(
    paths: Sequence[str], stamps: Sequence[Stamp], blocks: int | None, dtype: DType | None
) -> Partition:
    """Workers read the files, and pass one another the rows that a block takes from each."""
    read, survey, cut, join = map(_cluster.new_name, ("read", "survey", "cut", "block"))
    sources = enumerate(zip(paths, stamps, strict=True))
    files = _cluster.keep([Task((read, f), _read, *source, dtype) for f, source in sources], {})
    surveys: list[_Survey] = _cluster.fetch(
        [Task((survey, f), _survey, TaskRef(key)) for f, key in enumerate(files)], files
    )
    cols = surveys[0].cols
    for path, found in zip(paths, surveys, strict=True):
        if found.cols != cols:
            raise ValueError(f"{path} has {found.cols} columns, but {paths[0]} has {cols}")
    common = functools.reduce(promote, (s.dtype for s in surveys)) if dtype is None else dtype

    starts = np.cumsum([0, *(found.places[-1] for found in surveys)])
    earlier = np.cumsum([0, *(found.work[-1] for found in surveys)])
    places = np.concatenate([[0], *(s.places[1:] + starts[f] for f, s in enumerate(surveys))])
    work = np.concatenate([[0], *(s.work[1:] + earlier[f] for f, s in enumerate(surveys))])
    nbytes = sum(found.nbytes for found in surveys)
    cuts = _cluster.equal_cuts(places, work, _cluster.piece_count(blocks, "blocks", nbytes))
    planned = _can_keep_plans(nbytes)

    parts, joins = [], []
    for i, (lo, hi) in enumerate(itertools.pairwise(cuts)):
        firsts, lasts = (np.clip(row - starts[:-1], 0, np.diff(starts)) for row in (lo, hi))
        own = [
            Task((cut, i, f), Rows.cut, TaskRef((read, f)), firsts[f], lasts[f])
            for f in np.flatnonzero(firsts < lasts).tolist() or [0]  # A may have no rows.
        ]
        parts += own
        joins.append(Task((join, i), Block.join, common, planned, *(part.ref() for part in own)))
    nnz = sum(found.nnz for found in surveys)
    layout = Layout(int(starts[-1]), cols, nnz, nnz, format=0)
    return Partition(_cluster.keep(joins, files | _cluster.graph_of(parts)), cuts, layout, common)


def as_paths(x: Any) -> list[str] | None:
    """Absolute, since the workers' directory may be another. None if `x` is not files."""
    given = x if isinstance(x, (list, tuple)) else [x]
    if not given or not all(isinstance(path, (str, bytes, os.PathLike)) for path in given):
        return None
    return [os.path.abspath(os.fsdecode(path)) for path in given]


def stamp_files(paths: Sequence[str]) -> list[Stamp]:
    """Asks a worker, since the client need not see the files."""
    task = Task(_cluster.new_name("stamp"), _stamps, tuple(paths))
    stamps: list[Stamp] = _cluster.fetch([task], {})[0]
    return stamps


def _stamps(paths: Sequence[str]) -> list[Stamp]:
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]


def _read(path: str, stamp: Stamp, dtype: DType | None) -> Rows:
    matrix = _files.read(path, dtype)
    # A lost block is read again, and must not then belong to another matrix.
    if _stamps([path]) != [stamp]:
        raise OSError(f"{path} has changed since its matrix was partitioned")
    rows = Rows.of(_operands.as_sparse(matrix, "A"))
    release_memory()  # Dask cannot spill what the pool keeps.
    return rows


def _can_keep_plans(nbytes: int) -> bool:
    """A block that spills loses its plan, and making one costs several products."""
    return _cluster.stays_in_memory(GROWTH_WITH_PLANS * nbytes)


def _work(rows: Rows) -> Array:
    """The work before each row. Writing a row of the result costs about as much as an entry."""
    return rows.offsets + np.arange(len(rows.offsets))


def _survey(rows: Rows) -> _Survey:
    work = _work(rows)
    places = np.arange(len(work))
    if len(places) > _PLACES_IN_A_FILE:
        places = _cluster.equal_cuts(places, work, _PLACES_IN_A_FILE)
    sizes = rows.cols, len(rows.columns), rows.__sizeof__()
    return _Survey(places, work[places], *sizes, rows.values.dtype)
