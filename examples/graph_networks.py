"""Trains a two-layer graph convolutional network (GCN), and a graph attention network (GAT).

    python examples/graph_networks.py [graph.mtx.gz]

The graph is the file's, or a generated one. Features and labels are always generated.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import xishu


class Convolution(nn.Module):
    """Each node takes a fixed, weighted sum of its neighbours."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, graph: xishu.Matrix, x: Tensor) -> Tensor:
        h: Tensor = graph @ xishu.mm(x, self.weight)
        return h.add_(self.bias)


class Attention(nn.Module):
    """Each node weighs its neighbours by learned scores, once for each head."""

    def __init__(self, inputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, heads * width)))
        self.scorers = nn.Parameter(torch.randn(2, heads, width) / width)
        self.bias = nn.Parameter(torch.zeros(heads, width))

    def forward(self, graph: xishu.Matrix, x: Tensor) -> Tensor:
        h = xishu.mm(x.flatten(1), self.weight)
        scorers = torch.cat([torch.block_diag(*heads) for heads in self.scorers])
        own, other = xishu.mm(h, scorers.T).chunk(2, dim=1)
        scores = xishu.sddmm(graph, own, other, "add").values  # [edges, heads]
        weights = xishu.softmax(graph.with_values(functional.leaky_relu_(scores, 0.2)))
        mixed: Tensor = weights @ h.unflatten(1, self.bias.shape)  # [nodes, heads, width]
        return mixed.add_(self.bias)


class Network(nn.Module):
    def __init__(self, first: nn.Module, activation: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.activation, self.second = first, activation, second

    def forward(self, graph: xishu.Matrix, x: Tensor) -> Tensor:
        logits: Tensor = self.second(graph, self.activation(self.first(graph, x)))
        return logits.flatten(1)


def gcn(features: int, hidden: int, classes: int) -> Network:
    return Network(
        Convolution(features, hidden), nn.ReLU(inplace=True), Convolution(hidden, classes)
    )


def gat(features: int, heads: int, width: int, classes: int) -> Network:
    return Network(
        Attention(features, heads, width),
        nn.ELU(inplace=True),
        Attention(heads * width, 1, classes),
    )


def random_graph(nodes: int, degree: int = 5) -> xishu.Matrix:
    """Edges that favour a few hubs, as those of real networks do."""
    starts, ends = np.random.default_rng(0).random((2, nodes * degree))
    rows, cols = (nodes * starts).astype(int), (nodes * ends**3).astype(int)
    return xishu.Matrix.from_coo(rows, cols, np.ones(len(rows)), (nodes, nodes))


def normalize(edges: xishu.Matrix) -> xishu.Matrix:
    """Makes the graph undirected, gives each node a loop, and weighs edges by 1 / sqrt(degrees)."""
    if edges.shape[0] != edges.shape[1] or not edges.shape[0]:
        raise ValueError(f"a graph is square and has nodes, but the shape is {edges.shape}")
    (starts, ends), nodes = edges.coords, np.arange(edges.shape[0])
    rows, cols = np.r_[starts, ends, nodes], np.r_[ends, starts, nodes]
    graph = xishu.Matrix.from_coo(rows, cols, np.ones(len(rows)), edges.shape).to("csr")
    rows, cols = graph.coords
    degrees = np.bincount(rows)
    return graph.with_values((degrees[rows] * degrees[cols]) ** -0.5).astype(np.float32)


def random_task(graph: xishu.Matrix, features: int, classes: int) -> tuple[Tensor, Tensor]:
    """Features, and labels that follow from those of the nodes within two steps."""
    x = torch.randn(graph.shape[0], features)
    return x, (graph @ (graph @ (x @ torch.randn(features, classes)))).argmax(1)


class Trainer:
    def __init__(self, model: Network, graph: xishu.Matrix, x: Tensor, labels: Tensor) -> None:
        self.model, self.graph, self.x, self.labels = model, graph, x, labels
        self.optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)

    def epoch(self) -> float:
        """One step on the whole graph. Returns the loss before it."""
        self.optimizer.zero_grad()
        logits = self.model(self.graph, self.x)
        # With the nodes last, PyTorch vectorizes over them instead of over a few classes.
        loss = functional.cross_entropy(logits.T[None], self.labels[None])
        loss.backward()
        self.optimizer.step()
        return loss.item()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph", nargs="?", type=Path, help="a Matrix Market or .smtx file")
    sizes = {"nodes": 20000, "features": 128, "classes": 8, "hidden": 16, "epochs": 100}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args(arguments)
    if any(getattr(options, name) < 1 for name in sizes):
        parser.error("sizes must be positive")
    try:
        edges = xishu.read(options.graph) if options.graph else random_graph(options.nodes)
        graph = normalize(edges)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"{options.graph or 'A generated graph'}: {graph}, with generated features and labels")

    torch.manual_seed(0)
    x, labels = random_task(graph, options.features, options.classes)
    models = {
        "GCN": gcn(options.features, options.hidden, options.classes),
        "GAT": gat(options.features, 8, 8, options.classes),
    }
    for name, model in models.items():
        trainer = Trainer(model, graph, x, labels)
        start = time.perf_counter()
        losses = [trainer.epoch() for _ in range(options.epochs)]
        milliseconds = 1e3 * (time.perf_counter() - start) / options.epochs
        accuracy = (model(graph, x).argmax(1) == labels).float().mean()
        print(
            f"{name}: loss {losses[0]:.3f} to {losses[-1]:.3f}, "
            f"training accuracy {accuracy:.0%}, {milliseconds:.1f} ms an epoch"
        )


if __name__ == "__main__":
    main()
