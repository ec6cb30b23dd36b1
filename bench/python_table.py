"""A million hashed ids that grow, train and serve, against EmbeddingBag given ready-made slots.

The ids are hashed into 2⁴⁰, and have fp32 rows of width 64. Each call takes a new batch of 1,024
bags of 24 uniformly drawn ids. Xishu is given the ids, and the peers are given their slots.

An Adagrad step is the lookup, its backward pass and the update; Xishu uses `fused=True` and
`FusedAdagrad`. FBGEMM is raced if a build of it for this PyTorch is installed: `fbgemm-gpu-cpu`,
or `fbgemm-gpu-nightly-cpu`.

Growth is `ensure` of 200 new ids at a time, with `normal_` rows and the state of
`torch.optim.Adagrad`, until the table is half as large again. That includes one copy of its rows
and sums, and one new index.
"""

import itertools
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from csr_block_ops import BlockSparseEmbedding, FusedAdagrad, compress_rows
from harness.race import Race, Side, Suite, require_same

HASHED = Race("Serving hashed ids, against `EmbeddingBag` given slots", 0.7)
CONTIGUOUS = Race("Serving contiguous ids, against `EmbeddingBag`", 1)
INT8 = Race("Serving hashed ids from int8, against the same in fp32", 1)
ADAGRAD = Race("An Adagrad step, against `EmbeddingBag` with `optim.Adagrad`", 3)
FBGEMM = Race("An Adagrad step, against FBGEMM's CPU table given slots", detailed=True)
MLP = Race("Bags and three layers, against PyTorch's separate steps", 1.3, detailed=True)
CONTIGUOUS_MLP = Race("Bags of contiguous ids and three layers, against the same", detailed=True)
GROWTH = Race("Growth")

IDS, SHAPE, BAGS, LENGTH, BATCHES, RATE = 1_000_000, (2**40, 64), 1024, 24, 64, 0.01
COLUMN, OFFSETS = f"{BAGS} × {LENGTH}", torch.arange(BAGS) * LENGTH
NEW_IDS = 200


class Batch(NamedTuple):
    slots: Tensor
    ids: Tensor


Call = Callable[[Batch], Any]


def hashed_ids(count: int) -> Tensor:
    """Distinct, since each step of the mixing can be undone."""
    x, mask = np.arange(count, dtype=np.uint64), np.uint64(SHAPE[0] - 1)
    for _ in range(3):
        x = x * np.uint64(0x9E3779B97F4A7C15) & mask
        x ^= x >> np.uint64(20)
    return torch.from_numpy(x.astype(np.int64))


class Tables:
    def __init__(self) -> None:
        self.ids, self.plain = (
            hashed_ids(IDS),
            nn.EmbeddingBag(IDS, SHAPE[1], mode="sum", sparse=True),
        )
        self.batches = [Batch(s, self.ids[s]) for s in torch.randint(IDS, (BATCHES, BAGS * LENGTH))]

    def ours(self, ids: Tensor) -> BlockSparseEmbedding:
        return BlockSparseEmbedding(
            *compress_rows(ids, self.plain.weight.detach(), SHAPE), fused=True
        )

    def race(
        self, suite: Suite, race: Race, name: str, ours: Call, peer: str, theirs: Call
    ) -> None:
        """Both sides take from one stream of batches, so that neither finds its rows cached."""
        stream = itertools.cycle(self.batches)

        def side(call: Call) -> Side:
            return lambda: call(next(stream))

        suite.record(race, name, COLUMN, side(ours), {peer: side(theirs)})

    def serve(
        self, suite: Suite, race: Race, name: str, ours: Call, after: Any = lambda x: x
    ) -> None:
        def theirs(batch: Batch) -> Any:
            return after(self.plain(batch.slots, OFFSETS))

        if race is not INT8:
            require_same(ours(self.batches[0]), theirs(self.batches[0]), race.name)
        self.race(suite, race, name, ours, "PyTorch", theirs)


@torch.inference_mode()
def race_serving(suite: Suite, tables: Tables) -> None:
    dense, table = tables.ours(torch.arange(IDS)), tables.ours(tables.ids)
    if suite.wants(CONTIGUOUS, "fp32"):
        tables.serve(suite, CONTIGUOUS, "fp32", lambda batch: dense(batch.slots, OFFSETS))
    if suite.wants(HASHED, "fp32"):
        tables.serve(suite, HASHED, "fp32", lambda batch: table(batch.ids, OFFSETS))
    if suite.wants(INT8, "int8"):
        int8, rows = table.quantize(), tables.plain.weight
        bounds = (rows.amax(1) - rows.amin(1)) / 510 + 1e-5
        slots, ids = tables.batches[0]
        errors = (int8(ids, OFFSETS) - tables.plain(slots, OFFSETS)).abs().amax(1)
        if not (errors <= bounds[slots].view(BAGS, LENGTH).sum(1)).all():
            raise SystemExit("int8 is outside its bound")
        tables.serve(suite, INT8, "int8", lambda batch: int8(batch.ids, OFFSETS))
        share = sum(x.nbytes for x in int8.buffers()) / rows.nbytes
        print(f"note\tInt8, with its index, takes {share:.3f} of the fp32 rows' bytes.\nnote\t")
    for widths in (64, 32, 1), (256, 128, 1):
        name, sizes = "layers of {}, {} and {}".format(*widths), (SHAPE[1], *widths)
        pairs = ((nn.Linear(*size), nn.ReLU(inplace=True)) for size in itertools.pairwise(sizes))
        tower = nn.Sequential(*itertools.chain(*pairs))[:-1]

        def fused(batch: Batch, tower: nn.Sequential = tower) -> Tensor:
            return table.mlp(tower, batch.ids, OFFSETS)

        def fused_contiguous(batch: Batch, tower: nn.Sequential = tower) -> Tensor:
            return dense.mlp(tower, batch.slots, OFFSETS)

        for race, ours in (MLP, fused), (CONTIGUOUS_MLP, fused_contiguous):
            if suite.wants(race, name):
                tables.serve(suite, race, name, ours, tower)


def fbgemm_table(rows: Tensor, rowwise: bool) -> Any:
    """None unless FBGEMM is installed, and loads with this PyTorch."""
    try:
        import fbgemm_gpu
        from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe
    except (ImportError, OSError, RuntimeError) as error:
        warnings.warn(f"FBGEMM is left out: {error}", stacklevel=1)
        return None
    if not rowwise:
        print(f"peer\tFBGEMM {fbgemm_gpu.__version__}")
    rule = tbe.OptimType.EXACT_ROWWISE_ADAGRAD if rowwise else tbe.OptimType.EXACT_ADAGRAD
    spec = *rows.shape, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU
    table = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        [spec], optimizer=rule, learning_rate=RATE, eps=1e-10
    )
    table.split_embedding_weights()[0].copy_(rows)
    return table


def race_training(suite: Suite, tables: Tables) -> None:
    """A step is the lookup, its backward pass and the update."""
    grad, closed = torch.randn(BAGS, SHAPE[1]), torch.arange(BAGS + 1) * LENGTH

    def stepper(table: nn.Module, optimizer: Any, field: int, offsets: Tensor = OFFSETS) -> Call:
        def step(batch: Batch) -> Tensor:
            result: Tensor = table(batch[field], offsets)
            torch.autograd.backward(result, grad)
            if optimizer:
                optimizer.step()
                optimizer.zero_grad()
            return result

        return step

    def race(kind: Race, name: str, peer: str, theirs: Call) -> None:
        table = tables.ours(tables.ids)
        ours = stepper(table, FusedAdagrad(table, RATE, rowwise=name == "row-wise"), 1)
        for _ in range(3):
            require_same(ours(tables.batches[0]), theirs(tables.batches[0]), kind.name)
        tables.race(suite, kind, name, ours, peer, theirs)

    if suite.wants(ADAGRAD, "plain"):
        optimizer = torch.optim.Adagrad(tables.plain.parameters(), RATE)
        race(ADAGRAD, "plain", "PyTorch", stepper(tables.plain, optimizer, 0))
    for name in "plain", "row-wise":
        rows = tables.plain.weight.detach()
        if suite.wants(FBGEMM, name) and (peer := fbgemm_table(rows, name == "row-wise")):
            race(FBGEMM, name, "FBGEMM", stepper(peer, None, 0, closed))


def time_growth(size: int) -> None:
    ids, table = hashed_ids(size + size // 2), BlockSparseEmbedding.empty(SHAPE)
    table.ensure(ids[:size])
    optimizer, times = torch.optim.Adagrad(table.parameters()), []
    for batch in ids[size:].split(NEW_IDS):
        start = time.perf_counter()
        table.ensure(batch, nn.init.normal_, optimizer)
        times.append(time.perf_counter() - start)
    if not len(optimizer.state[table.dense]["sum"]) == table.contains(ids).sum() == len(ids):
        raise SystemExit("growth lost a row")
    rate, median = size / 2 / sum(times), 1e3 * np.median(times)
    print(f"note\t| {size:,} | {round(rate, -3):,.0f} | {median:.2f} | {1e3 * max(times):.0f} |")


def main() -> None:
    suite = Suite()
    if suite.options.race != GROWTH.name:
        tables = Tables()
        race_serving(suite, tables)
        race_training(suite, tables)
        del tables
    if sizes := [size for size in (IDS, 10 * IDS) if suite.wants(GROWTH, f"{size:,} ids")]:
        print("note\t| ids at first | added a second | median `ensure`, ms | longest, ms |")
        print("note\t| --- | --- | --- | --- |")
    for size in sizes:
        time_growth(size)


if __name__ == "__main__":
    main()
