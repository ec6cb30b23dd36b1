"""Small graphs, and the comparison of an accelerated model with PyTorch Geometric's own."""

import copy

import torch
from torch_geometric import EdgeIndex
from torch_geometric import nn as pyg
from torch_geometric.utils import to_torch_sparse_tensor

import xishu

NODES, WIDTH = 14, 6
LAYOUTS = {"csr": torch.sparse_csr, "coo": torch.sparse_coo, "csc": torch.sparse_csc}


def mlp():
    return torch.nn.Sequential(torch.nn.Linear(WIDTH, 5), torch.nn.Tanh())


LAYERS = {
    "GCNConv": lambda **options: pyg.GCNConv(WIDTH, options.pop("out", 3), **options),
    "SGConv": lambda **options: pyg.SGConv(WIDTH, options.pop("out", 3), **{"K": 2} | options),
    "APPNP": lambda **options: pyg.APPNP(3, 0.2, **options),
    "LGConv": lambda **options: pyg.LGConv(**options),
    "SAGEConv": lambda **options: pyg.SAGEConv(WIDTH, options.pop("out", 3), **options),
    "GraphConv": lambda **options: pyg.GraphConv(WIDTH, options.pop("out", 3), **options),
    "GINConv": lambda **options: pyg.GINConv(mlp(), **options),
    "GATConv": lambda **options: pyg.GATConv(WIDTH, 3, **{"heads": 5} | options),
    "TransformerConv": lambda **options: pyg.TransformerConv(WIDTH, 3, **{"heads": 2} | options),
}
WEIGHTED = ["GCNConv", "SGConv", "APPNP", "LGConv", "GraphConv"]
BIPARTITE = ["SAGEConv", "GraphConv", "GINConv", "GATConv", "TransformerConv"]


def pair_of(model, dtype=torch.float64):
    """An accelerated copy, and the model. No bias is left at zero."""
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model = model.to(dtype)
    return xishu.pyg.accelerate(copy.deepcopy(model)), model


def features(nodes=NODES, width=WIDTH, dtype=torch.float64):
    return torch.randn(nodes, width, dtype=dtype, requires_grad=True)


def edges(sources=NODES, targets=NODES):
    """Unsorted, with doubled edges and a doubled loop. The last two nodes are isolated."""
    pairs = torch.stack([torch.randint(sources - 2, (40,)), torch.randint(targets - 2, (40,))])
    return torch.cat([pairs, pairs[:, :5], torch.tensor([[1, 1, 2], [1, 1, 2]])], 1)


def weights_for(edge_index, dtype=torch.float64):
    return torch.rand(edge_index.shape[1], dtype=dtype) + 0.5


def in_form(form, edge_index, sources=NODES, targets=NODES):
    if form in LAYOUTS:
        values, size = weights_for(edge_index), (targets, sources)
        return to_torch_sparse_tensor(edge_index.flip(0), values, size, layout=LAYOUTS[form])
    if form == "EdgeIndex":
        return EdgeIndex(edge_index, sparse_size=(sources, targets))
    return edge_index


def results_of(model, *args, **kwargs):
    """The output, and the gradients of the parameters and of the arguments that want one."""
    torch.manual_seed(1)
    out = model(*args, **kwargs)
    given = [x for arg in args for x in (arg if isinstance(arg, tuple) else [arg])]
    inputs = [x for x in (*given, *model.parameters()) if getattr(x, "requires_grad", False)]
    if not out.requires_grad:
        return [out]
    direction = torch.linspace(-1, 2, out.numel(), dtype=out.dtype).view(out.shape)
    found = torch.autograd.grad(out, inputs, direction, allow_unused=True)
    return [out, *(None if x is None else x.to_dense() for x in found)]


def check(ours, theirs, *args, left=None, tolerance=1e-9, **kwargs):
    """`left` is a part of the reason why the call should not have run on Xishu."""
    found, expected = (results_of(model, *args, **kwargs) for model in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
    report = xishu.pyg.report(ours)
    assert left in report if left else "left" not in report
