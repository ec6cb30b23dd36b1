"""Recognises a graph by its contents.

No version counter sees a write through `.data` or NumPy, so each call compares the caller's arrays
with copies. That reads far less than one product does.
"""

import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

MOST_GRAPHS = 64  # Enough for the edge types of a heterogeneous graph.


class KnownGraph:
    """Copies of a graph's arrays, and what has been `made` of them."""

    def __init__(self, key: Hashable, arrays: Sequence[Tensor], owners: Sequence[Tensor]) -> None:
        self.key = key
        with torch.inference_mode(False):  # Whose tensors could not serve a later training step.
            self.arrays = [x.detach().clone(memory_format=torch.contiguous_format) for x in arrays]
        self.owners = [weakref.ref(x) for x in owners]
        self.made: dict[Hashable, Any] = {}

    def is_outdated(self, newcomer: "KnownGraph") -> bool:
        """Whether the caller has dropped its tensors, or edited them into the newcomer."""
        owners = [owner() for owner in self.owners]
        if any(owner is None for owner in owners):
            return True
        return self.key == newcomer.key and all(
            owner is other() for owner, other in zip(owners, newcomer.owners, strict=True)
        )


class GraphCache:
    """The graphs that a model's layers have seen lately. Its copies and pickles are empty.

    An outdated graph stays until a new one comes, as a model may build an equal one at each step.
    """

    def __init__(self) -> None:
        self.graphs: list[KnownGraph] = []  # Latest first. Replaced whole, for threads' sake.

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphCache, ()

    def find(
        self, meaning: Hashable, arrays: Sequence[Tensor], owners: Sequence[Tensor]
    ) -> KnownGraph:
        """`owners` are the caller's tensors, in which the arrays lie."""
        key = meaning, len(owners), *[(x.shape, x.dtype) for x in arrays]
        graphs = self.graphs
        for graph in graphs:
            if graph.key == key and all(map(torch.equal, graph.arrays, arrays)):
                if any(owner() is None for owner in graph.owners):
                    graph.owners = [weakref.ref(x) for x in owners]
                others = [other for other in graphs if other is not graph]
                break
        else:
            graph = KnownGraph(key, arrays, owners)
            others = [other for other in graphs if not other.is_outdated(graph)]
        self.graphs = [graph, *others[: MOST_GRAPHS - 1]]
        return graph
