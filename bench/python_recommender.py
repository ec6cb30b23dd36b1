"""examples/recommender.py against the same model in plain PyTorch, on the same mapped rows."""

import itertools
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

import recommender
from csr_block_ops import stored_rows
from harness.race import Race, Side, Suite, require_same
from recommender import SHAPE, TABLE_RATE, Batch, Model

TRAINING = Race("A training step, against the best plain PyTorch", 2, detailed=True)
SERVING = Race("A serving call, against the best plain PyTorch", 2, detailed=True)
USUAL = Race("Against `searchsorted`, `embedding_bag` and `optim.SGD`", detailed=True)

BAGS, LENGTH, BATCHES = 256, 32, 200
COLUMN = f"{BAGS} × {LENGTH}"

Call = Callable[[Batch], Tensor]
Finder = Callable[[Tensor], tuple[Tensor, Tensor]]  # From ids to slots, and whether each is a hit.


class Plain:
    """Finds slots by searching the sorted ids, or in an array that has a place for every id."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows = model, model.table.dense
        self.keys = self.flatten(stored_rows(model.table.data, model.table.meta))
        self.slots = torch.full((SHAPE[0] * SHAPE[1],), -1, dtype=torch.int32)
        self.slots[self.keys] = torch.arange(len(self.keys), dtype=torch.int32)
        self.optimizer = torch.optim.SGD([self.rows], TABLE_RATE)
        self.bag_of = torch.arange(BAGS).repeat_interleave(LENGTH)

    def flatten(self, indices: Tensor) -> Tensor:
        return torch.add(indices[:, 1], indices[:, 0], alpha=SHAPE[1])

    def search(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        slots = torch.searchsorted(self.keys, ids).clamp_max_(len(self.keys) - 1)
        return slots, self.keys.index_select(0, slots) == ids

    def look_up(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        slots = self.slots.index_select(0, ids)
        return slots.clamp_min(0).long(), slots >= 0

    def serve(self, find: Finder, batch: Batch) -> Tensor:
        with torch.inference_mode():
            slots, hits = find(self.flatten(batch.indices))
            sums = embedding_bag(
                slots,
                self.rows.detach(),
                batch.offsets,
                mode="sum",
                per_sample_weights=hits.float(),
            )
            chances: Tensor = self.model.tower(sums).sigmoid()
        return chances

    def step_by_optimizer(self, find: Finder, batch: Batch) -> Tensor:
        slots, hits = find(self.flatten(batch.indices))
        sums = embedding_bag(
            slots,
            self.rows,
            batch.offsets,
            mode="sum",
            sparse=True,
            per_sample_weights=hits.float(),
        )
        loss = self.model.train_tower(sums, batch)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss

    def step_by_hand(self, add: Callable[[Tensor, Tensor, Tensor], object], batch: Batch) -> Tensor:
        """No autograd for the table: `add(slots, bags, change)` gives rows their bags' change."""
        slots, hits = self.look_up(self.flatten(batch.indices))
        sums = embedding_bag(
            slots, self.rows.detach(), batch.offsets, mode="sum", per_sample_weights=hits.float()
        ).requires_grad_()
        loss = self.model.train_tower(sums, batch)
        assert sums.grad is not None
        found = hits.nonzero()[:, 0]
        add(
            slots.index_select(0, found),
            self.bag_of.index_select(0, found),
            sums.grad.mul_(-TABLE_RATE),
        )
        return loss

    def index_add(self, slots: Tensor, bags: Tensor, change: Tensor) -> None:
        self.rows.detach().index_add_(0, slots, change.index_select(0, bags))

    def addmm(self, slots: Tensor, bags: Tensor, change: Tensor) -> None:
        size, ones = (len(self.rows), BAGS), torch.ones(len(slots))
        self.rows.detach().addmm_(
            torch.sparse_coo_tensor(torch.stack([slots, bags]), ones, size, check_invariants=False),
            change,
        )


def changes(plain: Plain, call: Call, batch: Batch) -> tuple[Tensor, ...]:
    """What a call returns, and what it adds to the parameters, which are then put back."""
    slots, tower = (
        plain.search(plain.flatten(batch.indices))[0],
        plain.model.get_parameter("tower.0.weight"),
    )
    places = [(plain.rows.detach(), slots.unique()), (tower.detach(), torch.arange(len(tower)))]
    before = [values[rows] for values, rows in places]
    state = {name: x.clone() for name, x in plain.model.tower.state_dict().items()}
    result = call(batch)
    added = [values[rows] - old for (values, rows), old in zip(places, before, strict=True)]
    plain.rows.detach()[places[0][1]] = before[0]
    plain.model.tower.load_state_dict(state)
    return result, *added


def race(
    suite: Suite,
    kind: Race,
    name: str,
    plain: Plain,
    ours: Call,
    peers: Mapping[str, Call],
    batches: list[Batch],
) -> None:
    """The first peer is the usual one. All sides take from one stream, and so get new batches."""
    if not suite.wants(kind, name, COLUMN):
        return
    expected, stream = changes(plain, ours, batches[0]), itertools.cycle(batches)
    for peer, call in peers.items():
        require_same(expected, changes(plain, call, batches[0]), f"{kind.name}: {name}, {peer}")

    def side(call: Call) -> Side:
        return lambda: call(next(stream))

    sides, work = {peer: side(call) for peer, call in peers.items()}, kind.name.split(",")[0][2:]
    suite.record(kind, name, COLUMN, side(ours), sides)
    suite.record(USUAL, name, work, side(ours), dict([next(iter(sides.items()))]))
    times = {
        who: recommender.latency(call, batches) for who, call in {"Xishu": ours, **peers}.items()
    }
    for who in "Xishu", min(peers, key=times.__getitem__):
        print("note\t| {}, {} | {} | {:.2f} | {:.2f} |".format(work, name, who, *times[who]))


def main() -> None:
    suite = Suite()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder).resolve() / "model.pt"
        recommender.create(path, SHAPE)
        model = recommender.attach(path, SHAPE)
        plain = Plain(model)
        steps: dict[str, Call] = {
            "`searchsorted`, `optim.SGD`": partial(plain.step_by_optimizer, plain.search),
            "slot array, `optim.SGD`": partial(plain.step_by_optimizer, plain.look_up),
            "slot array, `index_add_`": partial(plain.step_by_hand, plain.index_add),
            "slot array, sparse `addmm_`": partial(plain.step_by_hand, plain.addmm),
        }
        calls: dict[str, Call] = {
            "`searchsorted`": partial(plain.serve, plain.search),
            "slot array": partial(plain.serve, plain.look_up),
        }
        print("note\t| latency | side | p50, ms | p99, ms |\nnote\t| --- | --- | --- | --- |")
        for name, skew in ("Zipf ids", 1), ("uniform ids", 0):
            batches = recommender.traffic(model, BATCHES, BAGS, LENGTH, skew, seed=1)
            for batch in batches:  # So that no side pays for the first write to a page.
                model.step(batch)
            race(suite, TRAINING, name, plain, model.step, steps, batches)
            race(suite, SERVING, name, plain, model.serve, calls, batches)
        print("note\t\nnote\t| memory | MB |\nnote\t| --- | --- |")
        for what, size in {
            "the rows, which the processes share": plain.rows.nbytes,
            "Xishu's index": model.table.meta.nbytes,
            "PyTorch's sorted ids": plain.keys.nbytes,
            "PyTorch's slot array": plain.slots.nbytes,
        }.items():
            print(f"note\t| {what} | {size / 1e6:.1f} |")


if __name__ == "__main__":
    main()
