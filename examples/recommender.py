"""Trains a click model over a mapped CSR-Block table, and serves it from a second process.

    python examples/recommender.py

Both processes map one file, so the table is in memory once, and the server sees the training
without loading anything. All data is generated. The default table, [1024, 50000, 512] with 1% of
its rows stored, takes 1 GB on disk.
"""

import argparse
import math
import mmap
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from csr_block_ops import BlockSparseEmbedding, stored_rows

SHAPE = (1024, 50000, 512)  # Fields, ids in each, and the width of a row.
TABLE_RATE, TOWER_RATE = 4.0, 0.01  # A row is in few of the bags that the loss averages over.


class Batch(NamedTuple):
    indices: Tensor  # (field, id) pairs: each user's history, one after another.
    offsets: Tensor
    clicks: Tensor


class Model(nn.Module):
    """Adds up the rows of a user's history, and scores the sum."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.table = BlockSparseEmbedding.empty(shape, fused=True)
        self.tower = nn.Sequential(
            nn.Linear(shape[2], 16), nn.ReLU(), nn.Linear(16, 1), nn.Flatten(0)
        )

    def step(self, batch: Batch) -> Tensor:
        loss = self.train_tower(self.table(batch.indices, batch.offsets), batch)
        self.table.sgd_step(TABLE_RATE)
        return loss

    def train_tower(self, sums: Tensor, batch: Batch) -> Tensor:
        loss = binary_cross_entropy_with_logits(self.tower(sums), batch.clicks)
        loss.backward()
        with torch.no_grad():
            for parameter in self.tower.parameters():
                assert parameter.grad is not None
                parameter.sub_(parameter.grad, alpha=TOWER_RATE).grad = None
        return loss.detach()

    def serve(self, batch: Batch) -> Tensor:
        with torch.inference_mode():
            chances: Tensor = self.tower(self.table(batch.indices, batch.offsets)).sigmoid()
        return chances


def clustered_ids(shape: tuple[int, ...]) -> Tensor:
    """1% of the (field, id) pairs, in runs of 1 to 1000 whose lengths follow a power law."""
    rng, total = np.random.default_rng(0), shape[0] * shape[1]
    lengths = np.minimum(1 / (1 - rng.random(total // 100 + 1)), 1000).astype(int)
    firsts = rng.integers(total, size=len(lengths)) - lengths.cumsum()
    ids = (firsts.repeat(lengths) + np.arange(lengths.sum())) % total
    first_seen = np.sort(np.unique(ids[: len(lengths) * 2], return_index=True)[1])
    return torch.from_numpy(np.stack(divmod(ids[first_seen[: max(total // 100, 1)]], shape[1]), 1))


def create(path: Path, shape: tuple[int, ...]) -> None:
    torch.manual_seed(0)
    model, known = Model(shape), clustered_ids(shape)
    model.table.insert(known, torch.zeros(1, shape[2]).expand(len(known), -1))
    torch.save(model.state_dict(), path)
    with path.open("rb") as file:
        os.fsync(file.fileno())  # Or the first steps would wait for pages on their way to disk.


def attach(path: Path, shape: tuple[int, ...]) -> Model:
    """A model whose parameters are the file itself."""
    model = Model(shape)
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED):
        model.load_state_dict(torch.load(path, mmap=True), assign=True)
    return model


def traffic(
    model: Model, count: int, bags: int, length: int, skew: float, seed: int
) -> list[Batch]:
    """Known ids by Zipf's law, and a tenth at random. Users click if they like most known ones."""
    known, world = stored_rows(model.table.data, model.table.meta).numpy(), np.random.default_rng(0)
    known, likes = known[world.permutation(len(known))], world.standard_normal(len(known))
    rng, popularity = np.random.default_rng(seed), np.arange(1.0, len(known) + 1) ** -skew
    ranks = rng.choice(len(known), (count, bags * length), p=popularity / popularity.sum())
    indices, is_stray = known[ranks], rng.random(ranks.shape) < 0.1
    indices[is_stray] = rng.integers(model.table.shape[:2], size=(is_stray.sum(), 2))
    tastes = (likes[ranks] * ~is_stray).reshape(count, bags, length).sum(2)
    clicks = torch.from_numpy(tastes > np.median(tastes)).float()
    offsets = torch.arange(bags) * length
    return [Batch(torch.from_numpy(i), offsets, c) for i, c in zip(indices, clicks, strict=True)]


def latency(call: Callable[[Batch], object], batches: Iterable[Batch]) -> tuple[float, float]:
    """The 50th and 99th percentiles, in milliseconds."""
    times = []
    for batch in batches:
        start = time.perf_counter()
        call(batch)
        times.append(1e3 * (time.perf_counter() - start))
    return float(np.percentile(times, 50)), float(np.percentile(times, 99))


def memory(path: Path) -> tuple[float, float]:
    """The megabytes of the file that this process maps: with another, and alone."""
    mapping = Path("/proc/self/smaps").read_text().partition(f"{path}\n")[2].partition("VmFlags")[0]
    shared, private = (
        sum(map(int, re.findall(rf"{kind}_(?:Clean|Dirty): *(\d+)", mapping))) * 1024 / 1e6
        for kind in ("Shared", "Private")
    )
    return shared, private


_served: dict[Path, Model] = {}


def serve(path: Path, shape: tuple[int, ...], load: tuple[int, int, int, float]) -> str:
    """Runs in the server, which maps the file once."""
    if path not in _served:
        _served[path] = attach(path, shape)
    model = _served[path]
    batches = traffic(model, *load, seed=2)
    right = torch.cat([model.serve(batch).round() == batch.clicks for batch in batches])
    return (
        f"accuracy {right.float().mean():.1%}; "
        + "p50 {:.2f} ms, p99 {:.2f} ms; ".format(*latency(model.serve, batches))
        + "{:.0f} MB of the file shared, {:.0f} MB alone".format(*memory(path))
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shape", type=int, nargs=3, default=SHAPE, help="fields, ids and width")
    parser.add_argument("--batches", type=int, default=500, help="to train on, and to serve")
    parser.add_argument("--bags", type=int, default=256, help="in a batch")
    parser.add_argument("--length", type=int, default=32, help="the ids in a bag")
    parser.add_argument("--skew", type=float, default=1, help="Zipf's exponent; 0 is uniform")
    parser.add_argument("--folder", type=Path, help="where the temporary file goes")
    options = parser.parse_args(arguments)
    shape, sizes = tuple(options.shape), (options.batches, options.bags, options.length)
    if min(*shape, *sizes) < 1 or not 0 <= options.skew < math.inf:
        parser.error("sizes must be positive, and --skew at least 0")
    if options.folder and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    server = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory(dir=options.folder) as folder, server:
        path, load = Path(folder).resolve() / "model.pt", (*sizes, options.skew)
        create(path, shape)
        model = attach(path, shape)
        print(f"Generated data. {model.table}: {path.stat().st_size / 1e6:.0f} MB")
        print("Server, untrained:", server.submit(serve, path, shape, load).result())
        times = latency(model.step, traffic(model, *load, seed=1))
        print("Trainer: p50 {:.2f} ms, p99 {:.2f} ms a step".format(*times))
        print("Server, trained:", server.submit(serve, path, shape, load).result())


if __name__ == "__main__":
    main()
