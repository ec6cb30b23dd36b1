"""The layers of examples/graph_networks.py in plain PyTorch, each in several ways."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn
from torch.nn import functional

import xishu
from graph_networks import Network
from harness.tensors import csr_tensor

Product = Callable[[Tensor], Tensor]
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


def _times(a: Tensor, b: Tensor) -> Tensor:
    """Unlike `a @ b`, this neither clears nor copies its result."""
    c = b.new_empty(a.shape[0], b.shape[1])
    return torch.addmm(c, a, b, beta=0, out=c)


class _CachedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, transpose: Tensor, b: Tensor) -> Tensor:
        ctx.transpose = transpose
        return _times(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, Tensor]:
        return None, None, _times(ctx.transpose, grad.contiguous())


def _cached_product(a: Any) -> Product:
    return partial(_CachedProduct.apply, csr_tensor(a), csr_tensor(a.T))


class _Convolution(nn.Module):
    def __init__(self, layer: Any, product: Product) -> None:
        super().__init__()
        self.weight, self.bias, self.product = layer.weight, layer.bias, product

    def forward(self, _: xishu.Matrix, x: Tensor) -> Tensor:
        return self.product(x @ self.weight).add_(self.bias)


class _Attention(nn.Module):
    def __init__(self, layer: Any, attend_for: Callable[[int], Attend]) -> None:
        super().__init__()
        self.weight, self.scorers, self.bias = layer.weight, layer.scorers, layer.bias
        self.attend = attend_for(layer.scorers.shape[1])

    def forward(self, _: xishu.Matrix, x: Tensor) -> Tensor:
        h = x.flatten(1) @ self.weight
        scorers = torch.cat([torch.block_diag(*heads) for heads in self.scorers])
        own, other = (h @ scorers.T).chunk(2, dim=1)
        mixed: Tensor = self.attend(own, other, h.unflatten(1, self.bias.shape))
        return mixed.add_(self.bias)


def _row_maxima(rows: Tensor, scores: Tensor, nodes: int) -> Tensor:
    maxima = scores.new_full((nodes, scores.shape[1]), -torch.inf)
    return maxima.scatter_reduce_(0, rows[:, None].expand_as(scores), scores.detach(), "amax")


def _attend_by_edges(rows: Tensor, cols: Tensor, own: Tensor, other: Tensor, h: Tensor) -> Tensor:
    """Gathers a message for each edge, and scatters them."""
    scores = functional.leaky_relu(own.index_select(0, rows) + other.index_select(0, cols), 0.2)
    weights = (scores - _row_maxima(rows, scores, len(h)).index_select(0, rows)).exp()
    totals = torch.zeros_like(own).index_add_(0, rows, weights)
    messages = weights[..., None] * h.index_select(0, cols)
    return torch.zeros_like(h).index_add_(0, rows, messages) / totals[..., None]


class _WeightedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, owner: "_AttendByCsr", values: Tensor, b: Tensor) -> Tensor:
        ctx.owner = owner
        ctx.save_for_backward(values, b)
        return _times(_with_values(owner.pattern, values), b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        owner, (values, b), grad = ctx.owner, ctx.saved_tensors, grad.contiguous()
        sampled = torch.sparse.sampled_addmm(owner.pattern, grad, b.T, beta=0)
        transpose = _with_values(owner.transpose, values.index_select(0, owner.order))
        return None, sampled.values(), _times(transpose, grad)


def _with_values(a: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(a.crow_indices(), a.col_indices(), values, a.shape)


class _AttendByCsr:
    """Stores no messages. Every gather and sum is a CSR product whose transpose is cached, and
    the heads are the blocks of one matrix."""

    def __init__(self, a: Any, heads: int) -> None:
        nodes, (rows, cols) = scipy.sparse.eye_array(a.shape[0], format="csr"), a.tocoo().coords
        self.rows = torch.tensor(rows).long()
        self.at_rows, self.at_cols = _cached_product(nodes[rows]), _cached_product(nodes[cols])
        self.row_sums = _cached_product(nodes[rows].T)
        blocks = scipy.sparse.block_diag([a] * heads, "csr")
        blocks.data = np.arange(blocks.nnz)
        self.pattern, self.transpose = csr_tensor(blocks), csr_tensor(blocks.T)
        self.order = torch.tensor(blocks.T.tocsr().data).int()

    def __call__(self, own: Tensor, other: Tensor, h: Tensor) -> Tensor:
        scores = functional.leaky_relu_(self.at_rows(own).add_(self.at_cols(other)), 0.2)
        weights = (scores - self.at_rows(_row_maxima(self.rows, scores, len(h)))).exp_()
        by_head = h.transpose(0, 1)
        mixed: Tensor = _WeightedProduct.apply(self, weights.T.flatten(), by_head.flatten(0, 1))
        return mixed.view(by_head.shape).transpose(0, 1) / self.row_sums(weights)[..., None]


def _rebuilt(model: Network, make_layer: Callable[[nn.Module], nn.Module]) -> Network:
    model = copy.deepcopy(model)
    return Network(make_layer(model.first), model.activation, make_layer(model.second))


def plain_gcns(model: Network, graph: xishu.Matrix) -> dict[str, Network]:
    a = csr_tensor(graph.to_scipy(), torch.int64)
    products: dict[str, Product] = {
        "CSR": partial(torch.sparse.mm, a),
        "COO": partial(torch.sparse.mm, a.to_sparse_coo()),
        "CSR by sum": lambda b: torch.sparse.mm(a, b, "sum"),
    }
    return {k: _rebuilt(model, partial(_Convolution, product=p)) for k, p in products.items()}


def cached_gcns(model: Network, graph: xishu.Matrix) -> dict[str, Network]:
    product = _cached_product(graph.to_scipy())
    return {"cached": _rebuilt(model, partial(_Convolution, product=product))}


def gats(model: Network, graph: xishu.Matrix) -> dict[str, Network]:
    rows, cols = map(torch.from_numpy, graph.coords)
    compiled = torch.compile(_attend_by_edges, dynamic=False)
    ways: dict[str, Callable[[int], Attend]] = {
        "edges": lambda _: partial(_attend_by_edges, rows, cols),
        "edges, compiled": lambda _: partial(compiled, rows, cols),
        "CSR": partial(_AttendByCsr, graph.to_scipy()),
    }
    return {k: _rebuilt(model, partial(_Attention, attend_for=way)) for k, way in ways.items()}
