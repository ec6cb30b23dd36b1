"""Training steps of PyTorch Geometric's own two-layer models, accelerated and as they are.

It runs in the environment of `scripts/python-env oldest`. A step is the forward pass, the loss, the
backward pass and Adam. The peer is the faster of PyG on an edge_index and on a CSR adjacency, which
is built beforehand; Xishu always takes the edge_index. In the mini-batch races every step has a
subgraph that the model does not remember, sampled beforehand with up to 15 and 10 neighbours.
"""

import copy
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
import torch_geometric
from torch import Tensor
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE

import xishu
from harness.race import Race, Side, Suite, require_same

FEATURES, CLASSES, HEADS, WIDTHS = 128, 8, 8, (64, 128)
FANOUTS, ROUNDS, PEER_SECONDS = (15, 10), 5, 2

MODELS: dict[str, Callable[[int], Any]] = {
    "GCN": lambda width: GCN(FEATURES, width, 2, CLASSES),
    "GraphSAGE": lambda width: GraphSAGE(FEATURES, width, 2, CLASSES),
    "GIN": lambda width: GIN(FEATURES, width, 2, CLASSES),
    "GAT": lambda width: GAT(FEATURES, width, 2, CLASSES, heads=HEADS),
}
FULL_BATCH = {
    name: Race(f"PyG's {name}, full batch", target, detailed=True)
    for name, target in {"GCN": 2, "GraphSAGE": 1.4, "GIN": 1.4, "GAT": 6}.items()
}
CACHED = Race("PyG's GCN, full batch, with `cached=True`", detailed=True)
SAMPLED = {
    1024: Race("PyG's models, mini-batches of 1,024 seeds", 1.2, detailed=True),
    64: Race("PyG's models, mini-batches of 64 seeds", 1, detailed=True),
}


class Batch(NamedTuple):
    x: Tensor
    graph: Tensor
    labels: Tensor  # Of the first nodes.


def whole(a: Any) -> Batch:
    edge_index = torch.tensor(np.stack(a.nonzero()), dtype=torch.int64)
    return Batch(torch.randn(a.shape[0], FEATURES), edge_index, torch.randint(CLASSES, a.shape[:1]))


def sampled(a: Any, data: Batch, count: int, rng: np.random.Generator) -> Batch:
    """What NeighborLoader gives, which needs compiled extras: seeds first, and edges by target."""
    nodes = frontier = rng.choice(a.shape[0], count, replace=False)
    hops = []
    for fanout in FANOUTS:
        rows = a[frontier].tocoo()
        shuffled = np.argsort(rows.row + rng.random(rows.nnz))
        ranks = np.arange(rows.nnz) - np.searchsorted(rows.row, rows.row)
        kept = shuffled[ranks < fanout]
        hops.append(np.stack([rows.col[kept], frontier[rows.row[kept]]]))
        frontier = np.setdiff1d(rows.col[kept], nodes)
        nodes = np.concatenate([nodes, frontier])
    places = np.empty(a.shape[0], np.int64)
    places[nodes] = np.arange(len(nodes))
    edge_index = torch.from_numpy(places[np.concatenate(hops, axis=1)])
    return Batch(data.x[nodes], edge_index, data.labels[nodes[:count]])


def with_adjacency(batch: Batch) -> Batch:
    nodes = len(batch.x)
    adjacency = torch_geometric.utils.to_torch_csr_tensor(batch.graph.flip(0), size=nodes)
    return batch._replace(graph=adjacency)


def training(model: Any, batches: Iterator[Batch]) -> Side:
    """Steps of length 0 cost the same, and keep the sides' weights equal."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0)

    def step() -> tuple[Tensor, Tensor]:
        x, graph, labels = next(batches)
        optimizer.zero_grad()
        out = model(x, graph)[: len(labels)]
        torch.nn.functional.cross_entropy(out, labels).backward()
        optimizer.step()
        # An earlier layer's gradient jumps where rounding tips a ReLU.
        return out, [p.grad for p in model.parameters() if p.ndim == 2][-1]

    return step


def seconds_of(side: Side, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        side()
    return (time.perf_counter() - start) / steps


def race(
    suite: Suite, which: Race, name: str, column: str, model: Any, batches: list[Batch]
) -> None:
    """Sides take turns to go through the batches. A peer stops once far behind, or out of time."""
    if not suite.wants(which, name, column):
        return
    steps, stream = len(batches), itertools.cycle(batches)
    fresh = (batch._replace(graph=batch.graph.clone()) for batch in stream)  # Timed with our step.
    ours = training(xishu.pyg.accelerate(copy.deepcopy(model)), stream if steps == 1 else fresh)
    forms = {"edge_index": batches, "CSR": list(map(with_adjacency, batches))}
    peers = {
        f"PyG on {form}": training(copy.deepcopy(model), itertools.cycle(given))
        for form, given in forms.items()
    }
    answer = ours()
    for peer, side in peers.items():
        require_same(answer, side(), f"{which.name}: {name} {column} against {peer}")

    names = list(peers)
    times: dict[str, list[float]] = {label: [] for label in ("Xishu", *names)}
    for _ in range(ROUNDS):
        for label, side in {"Xishu": ours, **peers}.items():
            times[label].append(seconds_of(side, steps))
        best = min(min(times[peer]) for peer in names)
        peers = {
            peer: side
            for peer, side in peers.items()
            if min(times[peer]) < 1.5 * best and steps * sum(times[peer]) < PEER_SECONDS
        }
    medians = {label: statistics.median(x) for label, x in times.items()}
    peer = min(names, key=medians.__getitem__)
    suite.report(which, name, column, medians["Xishu"], peer, medians[peer])


def main() -> None:
    suite, rng = Suite(), np.random.default_rng(0)
    print(f"peer\tPyTorch Geometric {torch_geometric.__version__}")
    squares = {name: a for name, a in suite.matrices() if a.shape[0] == a.shape[1]}
    name = (
        "github-social"
        if "github-social" in squares
        else max(squares, key=lambda name: squares[name].nnz)
    )
    a = squares[name] - scipy.sparse.diags(squares[name].diagonal())
    a.eliminate_zeros()  # No loops, which the GCN treats differently in its two forms of input.
    data = whole(a)

    for width in WIDTHS:
        column = f"width {width}"
        for kind, which in FULL_BATCH.items():
            race(suite, which, name, column, MODELS[kind](width), [data])
        race(suite, CACHED, name, column, GCN(FEATURES, width, 2, CLASSES, cached=True), [data])
    for count, which in SAMPLED.items():
        batches = [sampled(a, data, count, rng) for _ in range(4)]
        for kind, make in MODELS.items():
            race(suite, which, name, kind, make(WIDTHS[0]), batches)


if __name__ == "__main__":
    main()
