"""Epochs of examples/graph_networks.py, against the same networks in plain PyTorch.

An epoch is a forward pass over the whole graph, the loss, the gradients and a step of Adam, with no
dropout, on 128 generated features and 8 generated classes. Each peer has the same weights and the
same remaining code, and is the fastest of its ways. Those of `torch.sparse.mm` are COO, CSR, and
CSR with "sum". The cached transpose is an autograd function on MKL's CSR product that keeps both
matrices. GAT gathers and scatters, with and without `torch.compile`, or uses CSR products and
`sampled_addmm`.

Xishu pools its results, while PyTorch's large temporaries often fault in fresh pages. The races
with "tuned malloc" take that advantage away, by making glibc keep all freed memory.
"""

import copy
import ctypes
import sys
import timeit
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import graph_networks
import xishu
from graph_networks import Network, Trainer
from harness import torch_graph_peers as peers
from harness.race import Race, Side, Suite

FEATURES, MANY_FEATURES, CLASSES, EPOCHS = 128, 500, 8, 20
GRAPHS = "pubmed", "github-social"
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

PLAIN = Race("GCN, against `torch.sparse.mm`", 1.5, detailed=True)
CACHED = Race("GCN, against a cached transpose", 1, 1, detailed=True)
WIDE = Race(f"GCN of {MANY_FEATURES} features, against a cached transpose", 1, 1)
GAT = Race("GAT, against PyTorch's best", 2, 2, detailed=True)


@dataclass
class Contest:
    race: Race
    column: str
    features: int
    model: Network
    others: Mapping[str, Network]


def contests(graph: xishu.Matrix) -> Iterator[Contest]:
    for hidden in 16, 128:
        column = f"width {hidden}"
        model, wide = (graph_networks.gcn(n, hidden, CLASSES) for n in (FEATURES, MANY_FEATURES))
        yield Contest(PLAIN, column, FEATURES, model, peers.plain_gcns(model, graph))
        yield Contest(CACHED, column, FEATURES, model, peers.cached_gcns(model, graph))
        yield Contest(WIDE, column, MANY_FEATURES, wide, peers.cached_gcns(wide, graph))
    model = graph_networks.gat(FEATURES, 8, 8, CLASSES)
    yield Contest(GAT, "8 heads of 8", FEATURES, model, peers.gats(model, graph))


def standing_epoch(trainer: Trainer) -> Side:
    """Steps of length 0 cost the same, and keep the sides' weights equal."""
    trainer.optimizer.param_groups[0]["lr"] = 0
    # The first layer's gradient jumps where rounding tips a ReLU, so loss_gap checks that one.
    return lambda: (trainer.epoch(), trainer.model.get_parameter("second.weight").grad)


def finalists(sides: Mapping[str, Side]) -> dict[str, Side]:
    """Those near the fastest in a short heat, fastest first. The rest would take minutes."""
    times = {name: min(timeit.repeat(side, number=1, repeat=3)) for name, side in sides.items()}
    ranked = sorted(times, key=times.__getitem__)
    return {name: sides[name] for name in ranked if times[name] < 1.5 * times[ranked[0]]}


def loss_gap(ours: Trainer, theirs: Trainer) -> float:
    """The largest relative difference between their losses, as both train."""
    for trainer in ours, theirs:
        trainer.optimizer.param_groups[0]["lr"] = trainer.optimizer.defaults["lr"]
        trainer.optimizer.state.clear()
    return max(abs(ours.epoch() / theirs.epoch() - 1) for _ in range(EPOCHS))


def run(suite: Suite, name: str, graph: xishu.Matrix, contest: Contest) -> tuple[Trainer, Trainer]:
    """Returns our trainer and the fastest peer's."""
    x, labels = graph_networks.random_task(graph, contest.features, CLASSES)
    ours = Trainer(copy.deepcopy(contest.model), graph, x, labels)
    theirs = {f"PyTorch, {k}": Trainer(m, graph, x, labels) for k, m in contest.others.items()}
    sides = finalists({way: standing_epoch(trainer) for way, trainer in theirs.items()})
    suite.run(contest.race, name, contest.column, standing_epoch(ours), sides)
    return ours, theirs[next(iter(sides))]


def main() -> None:
    suite = Suite()
    squares = {name: a for name, a in suite.matrices() if a.shape[0] == a.shape[1]}
    names = [name for name in GRAPHS if name in squares] or squares
    graphs = {name: graph_networks.normalize(xishu.Matrix(squares[name])) for name in names}

    gaps = []
    for name, graph in graphs.items():
        for contest in contests(graph):
            if suite.wants(contest.race, name, contest.column):
                trainers = run(suite, name, graph, contest)
                if contest.race in (PLAIN, GAT):
                    gaps.append(loss_gap(*trainers))
    if not all(gap < 1e-4 for gap in gaps):
        sys.exit(f"the losses do not follow PyTorch's: they differ by {gaps}")
    if gaps:
        print(f"note\tOver {EPOCHS} epochs, losses differ from PyTorch's by at most", end=" ")
        print(f"{max(gaps):.0e} of their value.")

    # Xishu pools its results. This spares PyTorch's their page faults too, and cannot be undone.
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
    for name, graph in graphs.items():
        for contest in contests(graph):
            race = replace(contest.race, name=f"{contest.race.name}, tuned malloc", detailed=False)
            if contest.race in (CACHED, GAT) and suite.wants(race, name, contest.column):
                run(suite, name, graph, replace(contest, race=race))


if __name__ == "__main__":
    main()
