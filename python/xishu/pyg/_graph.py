"""From the graph that a layer is given to a Matrix, with a row for each target node.

Self loops and normalisation are left to PyTorch Geometric's own functions, so that every corner of
them stays as it is. Entries keep the order of the edges.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.index import ptr2index
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops, coalesce, remove_self_loops

from xishu._matrix import Matrix
from xishu._torch.tensors import HALF_TYPES, needs_gradient
from xishu.pyg._cache import GraphCache

FORWARDS, BACKWARDS = "source_to_target", "target_to_source"
_FLOATS = (torch.float32, torch.float64, *HALF_TYPES)
PLAIN_TENSORS = (Tensor, torch.nn.Parameter)
_MISMATCH = "sizes that do not match"


class NotCovered(Exception):
    """Says why a call is left to PyTorch Geometric, which also reports what is wrong with one."""


class Recipe(NamedTuple):
    """What a layer does to its graph."""

    dtype: torch.dtype  # Of the weights, if the graph has none.
    loops: bool = False
    normalize: bool = False
    improved: bool = False
    mean: bool = False
    trim: bool = False  # Whether the matrix may end at the last target that has an edge.


class Form(NamedTuple):
    """What a graph's arrays mean."""

    layout: torch.layout  # Strided for an edge_index.
    flow: str
    targets: int
    sources: int


class Graph(NamedTuple):
    """A call's graph, in the caller's memory."""

    form: Form
    indices: tuple[Tensor, ...]
    weights: Tensor | None
    owners: tuple[Tensor, ...]

    @property
    def is_adjacency(self) -> bool:
        return self.form.layout is not torch.strided

    def matrix(self, recipe: Recipe, cache: GraphCache) -> Matrix:
        """Constant weights count as part of the graph. Those that train are applied each time."""
        trains = needs_gradient(self.weights)
        constants = () if trains or self.weights is None else (self.weights,)
        known = cache.find(self.form, self.indices + constants, self.owners[: 1 + len(constants)])
        matrix: Matrix | None = known.made.get(recipe)
        if matrix is not None and not trains:
            return matrix

        pairs = _pairs(self.form, known.arrays)
        weights = known.arrays[-1] if constants else self.weights
        rows, columns, values = _entries(self.form, pairs, weights, recipe)
        shape = _trimmed(rows, self.form) if recipe.trim else self.form.targets, self.form.sources
        if not trains:
            with torch.inference_mode(False):
                matrix = known.made[recipe] = Matrix.from_coo(rows, columns, values, shape)
            return matrix
        key = recipe, "pattern"
        if key not in known.made:
            known.made[key] = Matrix.from_coo(rows, columns, values.detach(), shape)
        pattern: Matrix = known.made[key]
        return pattern.with_values(values)


def require_floats(x: Any, name: str, *, sparse: bool = False) -> None:
    if type(x) not in PLAIN_TENSORS or not (sparse or x.layout is torch.strided):
        raise NotCovered(f"{name} is no plain, dense tensor")
    if not x.is_cpu:
        raise NotCovered(f"{name} is not on the CPU")
    if x.dtype not in _FLOATS:
        raise NotCovered(f"{name} is of {x.dtype}")


def read_graph(
    edges: Any, weights: Any, flow: str, sources: int, targets: int | None, size: Any
) -> Graph:
    """`sources` and `targets` count the features' rows, and `size` is the layer's argument."""
    if type(edges) not in (*PLAIN_TENSORS, EdgeIndex):
        raise NotCovered(f"the graph is a {type(edges).__name__}")
    if not edges.is_cpu:
        raise NotCovered("the graph is not on the CPU")
    if edges.layout is not torch.strided:
        return _read_adjacency(edges, flow, sources, targets)

    owners = (edges,) if weights is None else (edges, weights)
    if type(edges) is EdgeIndex:
        if flow == BACKWARDS or targets is None:
            raise NotCovered("an EdgeIndex with a reversed flow, or without the targets' features")
        size, edges = edges.sparse_size(), edges.as_tensor()
    if edges.dtype not in (torch.int64, torch.int32) or edges.ndim != 2 or edges.shape[0] != 2:
        raise NotCovered("edge_index is not two rows of int64 or int32")
    if weights is not None:
        require_floats(weights, "edge_weight")
        if weights.shape not in (edges.shape[1:], (edges.shape[1], 1)):
            raise NotCovered(_MISMATCH)
        weights = weights.flatten()

    said_sources, said_targets = (None, None) if size is None else size
    if targets is None:
        targets = sources if said_targets is None else int(said_targets)
    if said_sources not in (None, sources) or said_targets not in (None, targets):
        raise NotCovered(_MISMATCH)
    return Graph(Form(torch.strided, flow, targets, sources), (edges,), weights, owners)


def _read_adjacency(adjacency: Tensor, flow: str, sources: int, targets: int | None) -> Graph:
    """Its rows are the targets, and its values the weights."""
    if flow == BACKWARDS or adjacency.ndim != 2 or adjacency.dense_dim():
        raise NotCovered("an adjacency with a reversed flow, or more than two dimensions")
    if adjacency.shape[1] != sources or targets not in (None, adjacency.shape[0]):
        raise NotCovered(_MISMATCH)
    owners, layout = (adjacency,), adjacency.layout
    indices: tuple[Tensor, ...]
    if layout is torch.sparse_coo:
        adjacency = adjacency.coalesce()
        indices = (adjacency.indices(),)
    elif layout is torch.sparse_csr:
        indices = adjacency.crow_indices(), adjacency.col_indices()
    elif layout is torch.sparse_csc:
        indices = adjacency.ccol_indices(), adjacency.row_indices()
    else:
        raise NotCovered(f"an adjacency in {layout}")
    form = Form(layout, FORWARDS if layout is torch.sparse_csc else BACKWARDS, *adjacency.shape)
    return Graph(form, indices, adjacency.values(), owners)


def _trimmed(rows: Tensor, form: Form) -> int:
    """A sampled subgraph lists its outermost nodes last. They are many, and receive nothing."""
    receiving = int(rows.numpy().max(initial=-1)) + 1
    return receiving if 4 * receiving <= 3 * form.targets else form.targets


def _pairs(form: Form, arrays: list[Tensor]) -> Tensor:
    """The edges as an edge_index with the form's flow."""
    if form.layout in (torch.strided, torch.sparse_coo):
        pairs = arrays[0].long()
    else:
        pairs = torch.stack([ptr2index(arrays[0]), arrays[1]]).long()
    if pairs.shape[1]:
        first, second = pairs.numpy().view("u8").max(1).tolist()  # A negative index is huge.
        source, target = (first, second) if form.flow == FORWARDS else (second, first)
        if source >= form.sources or target >= form.targets:
            raise NotCovered("an index beyond the nodes")
    return pairs


def _entries(
    form: Form, pairs: Tensor, weights: Tensor | None, recipe: Recipe
) -> tuple[Tensor, Tensor, Tensor]:
    """Their rows, columns and values."""
    nodes, is_adjacency = min(form.targets, form.sources), form.layout is not torch.strided
    if recipe.loops and not recipe.normalize:  # Attention's, which has no weights.
        pairs = remove_self_loops(pairs)[0]
    # gcn_norm keeps the loops that an edge_index has, but adds to those of an adjacency.
    if recipe.loops and (is_adjacency or not recipe.normalize):
        pairs, weights = add_self_loops(pairs, weights, 2.0 if recipe.improved else 1.0, nodes)
        if is_adjacency:
            pairs, weights = coalesce(pairs, weights, max(form.targets, form.sources))
    if recipe.normalize:
        loops = recipe.loops and not is_adjacency
        pairs, weights = gcn_norm(
            pairs, weights, nodes, recipe.improved, loops, form.flow, recipe.dtype
        )

    columns, rows = pairs.unbind() if form.flow == FORWARDS else pairs.unbind()[::-1]
    if weights is None:
        weights = rows.new_ones(len(rows), dtype=recipe.dtype)
    if recipe.mean:  # As weights, it gets the kernels of a plain sum.
        counts = torch.bincount(rows).to(torch.promote_types(weights.dtype, torch.float32))
        weights = weights / counts.index_select(0, rows)
    return rows, columns, weights
