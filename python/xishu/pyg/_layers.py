"""A subclass of each covered layer, which `accelerate` makes the class of existing ones.

Pickles name these classes.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from xishu._attention import attention, graph_attention
from xishu._matrix import Matrix
from xishu._torch.tensors import needs_gradient
from xishu.pyg._base import Accelerated
from xishu.pyg._graph import Graph, NotCovered, Recipe
from xishu.pyg._steps import Aggregate, head_scores, plus, without_autocast

# ---- Layers that normalise their graph ----


class _Normalizing(Accelerated):
    def _normalized(
        self,
        x: Any,
        edges: Any,
        weights: Any,
        *,
        normalize: bool,
        loops: bool,
        improved: bool = False,
        lin: Any = None,
    ) -> Aggregate:
        """For the layers that call gcn_norm. With `lin`, it will take what that makes of x."""
        if not isinstance(x, Tensor):
            raise NotCovered("x is no tensor")
        # With cached=True, a layer answers for its first graph whatever it is given.
        if normalize and isinstance(edges, Tensor) and hasattr(self, "_cached_edge_index"):
            if self.cached and self._cached_edge_index is None:
                self._cached_edge_index: Any = gcn_norm(
                    edges, weights, x.size(self.node_dim), improved, loops, self.flow, x.dtype
                )
            if self._cached_edge_index is not None:
                (edges, weights), normalize = self._cached_edge_index, False
        graph = self._read(x, edges, weights, sparse_x=lin is not None)[2]
        recipe = Recipe(x.dtype, loops, True, improved) if normalize else Recipe(x.dtype)
        trains = needs_gradient(x) or (lin is not None and torch.is_grad_enabled())
        return self._aggregate_over(graph, recipe, trains)


class GCNConv(
    _Normalizing,
    pyg.GCNConv,  # type: ignore[misc]
    options="in_channels out_channels improved cached add_self_loops normalize bias",
):
    def _forward(self, x: Tensor, edge_index: Any, edge_weight: Any = None) -> Tensor:
        lin = self.lin
        aggregate = self._normalized(
            x,
            edge_index,
            edge_weight,
            normalize=self.normalize,
            loops=self.add_self_loops,
            improved=self.improved,
            lin=lin,
        )
        if (
            aggregate.commutes_with(lin, x)
            and lin.bias is None
            and not aggregate.prefers_result_of(lin)
        ):
            return functional.linear(aggregate(x), lin.weight, self.bias)
        return aggregate(lin(x), self.bias)


class SGConv(
    _Normalizing,
    pyg.SGConv,  # type: ignore[misc]
    options="in_channels out_channels K cached add_self_loops bias",
):
    _cached_x: Tensor | None

    def _forward(self, x: Tensor, edge_index: Any, edge_weight: Any = None) -> Any:
        if self._cached_x is not None:
            return self.lin(self._cached_x.detach())
        aggregate = self._normalized(
            x, edge_index, edge_weight, normalize=True, loops=self.add_self_loops
        )
        lin, hops = self.lin, self.K
        may_project = hops > 0 and not self.cached and aggregate.commutes_with(lin, x)
        if may_project and aggregate.prefers_result_of(lin):
            x = functional.linear(x, lin.weight)
            for _ in range(hops - 1):
                x = aggregate(x)
            return aggregate(x, lin.bias)
        for _ in range(hops):
            x = aggregate(x)
            self._cached_x = x if self.cached else None
        return lin(x)


class APPNP(
    _Normalizing,
    pyg.APPNP,  # type: ignore[misc]
    options="K alpha dropout cached add_self_loops normalize",
):
    def _forward(self, x: Tensor, edge_index: Any, edge_weight: Any = None) -> Tensor:
        aggregate = self._normalized(
            x, edge_index, edge_weight, normalize=self.normalize, loops=self.add_self_loops
        )
        restart = self.alpha * x
        for _ in range(self.K):
            if self.training and self.dropout > 0:  # As in PyG, a dropped edge stays dropped.
                kept = functional.dropout(aggregate.matrix.values, self.dropout)
                aggregate = aggregate._replace(matrix=aggregate.matrix.with_values(kept))
            x = aggregate(x) * (1 - self.alpha) + restart
        return x


class LGConv(_Normalizing, pyg.LGConv, options="normalize"):  # type: ignore[misc]
    def _forward(self, x: Tensor, edge_index: Any, edge_weight: Any = None) -> Tensor:
        return self._normalized(x, edge_index, edge_weight, normalize=self.normalize, loops=False)(
            x
        )


# ---- Layers that add a node's own features ----


class SAGEConv(
    Accelerated,
    pyg.SAGEConv,  # type: ignore[misc]
    options="in_channels out_channels aggr normalize root_weight project bias",
):
    def _forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        x, x_root, graph = self._read(x, edge_index, size=size)
        projects = self.project and hasattr(self, "lin")
        trains = needs_gradient(x) or (projects and torch.is_grad_enabled())
        aggregate = self._aggregate_over(graph, Recipe(x.dtype, trim=True), trains)
        root = (self.lin_r, x_root) if self.root_weight else (None, None)
        out = aggregate.through(self.lin_l, self.lin(x).relu() if projects else x, *root)
        return functional.normalize(out, dim=-1) if self.normalize else out


class GraphConv(
    Accelerated,
    pyg.GraphConv,  # type: ignore[misc]
    options="in_channels out_channels aggr bias",
):
    def _forward(
        self, x: Any, edge_index: Any, edge_weight: Any = None, size: Any = None
    ) -> Tensor:
        x, x_root, graph = self._read(x, edge_index, edge_weight, size)
        aggregate = self._aggregate_over(graph, Recipe(x.dtype, trim=True), needs_gradient(x))
        return aggregate.through(self.lin_rel, x, self.lin_root, x_root)


class GINConv(Accelerated, pyg.GINConv, options="nn eps train_eps"):  # type: ignore[misc]
    def _forward(self, x: Any, edge_index: Any, size: Any = None) -> Any:
        x, x_root, graph = self._read(x, edge_index, size=size)
        if x_root is not None and x_root.shape[-1] != x.shape[-1]:
            raise NotCovered("x is a pair of different widths")
        aggregate = self._aggregate_over(graph, Recipe(x.dtype), needs_gradient(x))
        if x_root is not None and (
            self.eps.requires_grad or self.eps.any() or self.eps.dtype is not x_root.dtype
        ):
            x_root = (1 + self.eps) * x_root
        return self.nn(aggregate(x, x_root))


# ---- Attention ----


class _Attending(Accelerated):
    def _pattern(self, graph: Graph, loops: bool) -> Matrix:
        graph = graph._replace(weights=None)
        return graph.matrix(Recipe(torch.float32, loops), self._graphs)

    def _obstacle(self) -> str | None:
        if type(self.aggr_module) is not pyg.SumAggregation:
            return f"aggregates with {type(self.aggr_module).__name__}"
        return "has edge_dim" if self.lin_edge is not None else super()._obstacle()

    def _joined_heads(self, out: Tensor, *addends: Tensor | None) -> Tensor:
        """A new tensor, which may be changed in place: attention keeps its own for the gradient."""
        joined = result = out.flatten(1) if self.concat else out.mean(1)
        for addend in addends:
            result = plus(result, addend)
        return result.clone() if result is joined and self.concat and out.requires_grad else result


class GATConv(
    _Attending,
    pyg.GATConv,  # type: ignore[misc]
    options="""in_channels out_channels heads concat negative_slope dropout add_self_loops edge_dim
        fill_value bias residual""",
):
    def _forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Any = None,  # Which plays no part without edge_dim.
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor:
        if return_attention_weights is not None:
            raise NotCovered("asked for its attention weights")
        x, x_target, graph = self._read(x, edge_index, size=size)
        pattern = self._pattern(graph, self.add_self_loops)

        residual = None if self.res is None or x_target is None else self.res(x_target)
        heads = self.heads, self.out_channels
        lin, lin_target = (self.lin_src, self.lin_dst) if self.lin is None else (self.lin,) * 2
        sources = targets = lin(x).unflatten(1, heads)
        if x_target is not x or lin_target is not lin:
            targets = None if x_target is None else lin_target(x_target).unflatten(1, heads)
        with without_autocast():
            if targets is sources:
                row_score, col_score = head_scores(sources, self.att_dst, self.att_src)
            elif targets is not None:
                (row_score,) = head_scores(targets, self.att_dst)
                (col_score,) = head_scores(sources, self.att_src)
            else:
                (col_score,) = head_scores(sources, self.att_src)
                row_score = col_score.new_zeros(pattern.shape[0], self.heads)
            dropout = self.dropout if self.training else 0
            out = graph_attention(
                pattern, row_score, col_score, sources, self.negative_slope, dropout
            )
        return self._joined_heads(out, residual, self.bias)


class TransformerConv(
    _Attending,
    pyg.TransformerConv,  # type: ignore[misc]
    options="in_channels out_channels heads concat beta dropout edge_dim bias root_weight",
):
    def _forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Tensor:
        if return_attention_weights is not None:
            raise NotCovered("asked for its attention weights")
        if edge_attr is not None:
            raise NotCovered("given edge_attr")
        x, x_target, graph = self._read(x, edge_index)
        pattern = self._pattern(graph, loops=False)

        q, k, v = (
            lin(side).unflatten(1, (self.heads, self.out_channels))
            for lin, side in [(self.lin_query, x_target), (self.lin_key, x), (self.lin_value, x)]
        )
        with without_autocast():
            out = attention(pattern, q, k, v, dropout=self.dropout if self.training else 0)
        root = self.lin_skip(x_target) if self.root_weight else None
        if root is None or self.lin_beta is None:
            return self._joined_heads(out, root)
        out = self._joined_heads(out)
        beta: Tensor = self.lin_beta(torch.cat([out, root, out - root], -1)).sigmoid()
        mixed: Tensor = beta * root + (1 - beta) * out
        return mixed
