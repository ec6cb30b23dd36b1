"""xishu.dask on two worker processes, against one process that has all the memory it needs.

This measures what distributing costs. The workers have a thread each, and talk over loopback. A
time is the median of three calls, each with a new B that is already on the workers, where the
result stays. The first call is checked and not timed. "beyond memory" is larger than a worker's
limit, so its blocks spill to disk, which the page cache may serve.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import distributed
import numpy as np
import scipy.sparse
from distributed import Client, futures_of, wait

import xishu
import xishu.dask
from harness.cluster import loopback_cluster

# harness.race is not used: each worker imports this file, and PyTorch would fill its memory.
WORKERS, REPEATS = 2, 3
SMALL_WORKER, LARGE_WORKER = 512 << 20, 4 << 30
BAND = 1 << 14
FILES = 64

Side = Callable[[], Any]


def make_rows(lo: int, hi: int, cols: int, degree: int, reach: int) -> Any:
    """Rows lo to hi of a matrix whose entries lie at random within `reach` of the diagonal."""
    rng = np.random.default_rng(lo)
    steps = np.sort(rng.integers(-reach, reach, (hi - lo, degree), np.int32))
    columns = (np.arange(lo, hi, dtype=np.int32)[:, None] + steps) % cols
    offsets = np.arange(0, columns.size + 1, degree, dtype=np.int32)
    values = rng.random(columns.size, np.float32)
    return scipy.sparse.csr_array((values, columns.ravel(), offsets), (hi - lo, cols))


def make_dense(a: xishu.dask.PartitionedMatrix, width: int, seed: int) -> Any:
    chunks = a.row_chunks, width
    rng = da.random.default_rng(seed)
    return finish(rng.random((a.shape[1], width), np.float32, chunks=chunks))


def finish(array: Any) -> Any:
    """Computes it, and leaves it on the workers."""
    persisted = array.persist()
    wait(persisted)
    return persisted


def gather(array: Any) -> Any:
    """`compute` would join the chunks on a worker, which may have no room for them."""
    futures = sorted(futures_of(finish(array)), key=lambda future: future.key)
    return np.concatenate([future.result() for future in futures])


def seconds_of(work: Side) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bytes_sent(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def peak_memory(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10


def megabytes(nbytes: float) -> str:
    return f"{nbytes / 1e6:,.0f}" if nbytes >= 1e7 else f"{nbytes / 1e6:.2g}"


def race(
    client: Client, name: str, prepare: Callable[[int], Side], alone: Side, delivered: int
) -> str:
    """Returns a row of the table. Round 0 makes each side's plans, and is checked."""
    if not np.allclose(gather(prepare(0)()), np.asarray(alone()), rtol=1e-4):
        sys.exit(f"wrong answer in {name}")
    rounds = []
    for number in range(1, REPEATS + 1):
        ours, before = prepare(number), bytes_sent(client)
        start = time.perf_counter()
        finish(ours())
        seconds = time.perf_counter() - start
        rounds.append((seconds, seconds_of(alone), bytes_sent(client) - before))
    seconds, peer_seconds, moved = map(statistics.median, zip(*rounds, strict=True))
    fields = "Two workers against one process", 0, 0, 0, name, "", seconds, "Xishu", peer_seconds
    print("result", *fields, 0, 0, sep="\t", flush=True)
    times_ms = f"{seconds * 1e3:,.0f} | {peer_seconds * 1e3:,.3g}"
    return f"| {name} | {times_ms} | {megabytes(delivered)} | {megabytes(moved)} |"


def race_product(client: Client, name: str, a: Any, whole: Any, width: int) -> str:
    def prepare(seed: int) -> Side:
        """A new B each time, since workers keep their copies of an old one's chunks."""
        b = make_dense(a, width, seed)
        return lambda: a @ b

    matrix, first = xishu.Matrix(whole), make_dense(a, width, 0)
    dense, delivered = gather(first), a.bytes_delivered(first)
    del first
    return race(client, name, prepare, lambda: matrix @ dense, delivered)


def race_table(client: Client, queries: int = 1 << 15) -> str:
    import torch

    import csr_block_ops as ops

    rng, shape = np.random.default_rng(0), (100, 10_000, 512)
    stored = np.argwhere(rng.random(shape[:2]) < 0.05)
    data, meta = ops.compress_rows(stored, torch.rand(len(stored), shape[2]), shape)
    table, indices = xishu.dask.shard_table(data, meta), rng.choice(stored, queries)
    return race(
        client,
        f"table, {queries:,} rows of {shape[2]}",
        lambda _: lambda: table.indexed_retrieve(indices),
        lambda: ops.indexed_retrieve(data, meta, indices),
        queries * shape[2] * 4,
    )


def within_memory() -> list[str]:
    rows = []
    with loopback_cluster(WORKERS, LARGE_WORKER) as client:
        for name, n, reach in (
            ("tiny", 64, 8),
            ("banded", 1 << 20, BAND),
            ("uniform", 1 << 20, 1 << 19),
        ):
            a = make_rows(0, n, n, 16, reach)
            rows.append(race_product(client, name, xishu.dask.partition(a), a, 32))
        return [*rows, race_table(client)]


def beyond_memory(n: int = 1 << 22, degree: int = 20, width: int = 8) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        paths, height = [Path(folder, f"{f}.npz") for f in range(FILES)], n // FILES
        bands = [make_rows(lo, lo + height, n, degree, BAND) for lo in range(0, n, height)]
        for path, band in zip(paths, bands, strict=True):
            scipy.sparse.save_npz(path, band, compressed=False)
        whole, nbytes = scipy.sparse.vstack(bands), sum(map(os.path.getsize, paths))
        if nbytes <= SMALL_WORKER:
            sys.exit("the matrix fits in a worker")

        with loopback_cluster(WORKERS, SMALL_WORKER) as client:
            pids, start = set(client.run(os.getpid).values()), time.perf_counter()
            a = xishu.dask.partition(paths)
            finish(a @ make_dense(a, width, 0))
            first_seconds = time.perf_counter() - start
            row = race_product(client, "beyond memory", a, whole, width)
            if pids != set(client.run(os.getpid).values()):
                sys.exit("a worker ran out of memory")
            return row, (
                f'In "beyond memory", A is {megabytes(nbytes)} MB in {FILES} files, cut into '
                f"{len(a.row_chunks)} blocks. A worker's limit is {megabytes(SMALL_WORKER)} MB, "
                f"and the larger peak was {megabytes(max(map(peak_memory, pids)))} MB. "
                f"From the files to the first product took {first_seconds:.1f} s."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", help="ignored: the matrices are generated")
    parser.add_argument("--case", choices=["within", "beyond"], help="only these, of memory")
    case = parser.parse_args().case
    print(f"setting\t{xishu.get_isa()}, Dask {distributed.__version__}")
    print(f"peer\tXishu in one process, on {xishu.get_num_threads()} threads")
    notes = [
        "| case | cluster, ms | one process, ms | given to tasks, MB | sent between workers, MB |",
        "| --- | --- | --- | --- | --- |",
    ]
    if case != "beyond":
        notes += within_memory()
    if case != "within":
        row, summary = beyond_memory()
        notes += [row, "", summary]
    for note in notes:
        print("note", note, sep="\t")


if __name__ == "__main__":
    main()
