"""Xishu as a guest: beside another process, in memory, and when Ctrl-C is pressed.

A process for each core repeats SpMV on the default threads, against the same processes on one
thread each. Memory is the growth of the resident set. Ctrl-C is sent into calls that would take
seconds.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import xishu
from harness.race import Race, Side, Suite, require_same

CROWD = Race("A process for each core doing SpMV, against a thread each", 0, 0.8, detailed=True)
MEMORY = Race("Memory of results")
INTERRUPT = Race("Ctrl-C")

RNG = np.random.default_rng(0)


def random_matrix(rows: int, per_row: int) -> scipy.sparse.csr_array:
    columns = RNG.integers(rows, size=rows * per_row, dtype=np.int32)
    offsets = np.arange(rows + 1, dtype=np.int32) * per_row
    values = RNG.random(len(columns), np.float32)
    return scipy.sparse.csr_array((values, columns, offsets), (rows, rows))


def serve_products(a: xishu.Matrix, x: Any, orders: Connection) -> None:
    y = np.empty_like(x)
    while True:
        xishu.set_num_threads(orders.recv())
        for _ in range(200_000_000 // a.nnz):
            xishu.spmv(a, x, out=y)
        orders.send(y[:100])


def race_crowd(suite: Suite, rows: int) -> None:
    name, s, x = f"{16 * rows:,} entries", random_matrix(rows, 16), np.ones(rows, np.float32)
    if not suite.wants(CROWD, name, "float32"):
        return
    forking, a = multiprocessing.get_context("fork"), xishu.Matrix(s)
    pipes = [forking.Pipe() for _ in range(xishu.get_num_threads())]
    crowd = [forking.Process(target=serve_products, args=(a, x, end)) for _, end in pipes]

    def on_threads(count: int | None) -> Any:
        for end, _ in pipes:
            end.send(count)
        return np.mean([end.recv() for end, _ in pipes], axis=0)

    for process in crowd:
        process.daemon = True
        process.start()
    require_same(on_threads(None), (s @ x)[:100], name)
    peers = {"one thread": partial(on_threads, 1)}
    suite.run(CROWD, name, "float32", partial(on_threads, None), peers)
    for process in crowd:
        process.terminate()
        process.join()


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def measure_results() -> None:
    a, b = xishu.Matrix(random_matrix(8397, 4)), np.ones((8397, 64), np.float32)
    for _ in range(100):
        a @ b
    before = resident_bytes()
    results = [a @ b for _ in range(200)]
    alive = (resident_bytes() - before) / (200 * b.nbytes)
    del results
    print(
        f"note\t200 results of {b.nbytes / 2**20:.2f} MiB take {alive:.2f}× their size. "
        f"Once they have died, the pool keeps {xishu.release_memory() / 2**20:.0f} MiB."
    )


def long_calls() -> Iterator[tuple[str, Side]]:
    """Each would take seconds."""
    s = random_matrix(40_000, 1_000)
    a, wide = xishu.Matrix(s), np.ones((40_000, 4_000), np.float32)
    yield "spgemm", partial(xishu.spgemm, a, a, top_k=10)
    yield "spgemm, masked", partial(xishu.spgemm, a, a, mask=a)
    yield "spmm", partial(xishu.spmm, a, wide)
    yield "spmm, transposed", partial(xishu.spmm, s.T, wide)
    yield "spmm, max", partial(xishu.spmm, a, wide, "max")
    yield "sddmm", partial(xishu.sddmm, a, wide, wide.T)
    yield "mm", partial(xishu.mm, wide.T, wide)
    yield "sort", xishu.Matrix(random_matrix(4_000_000, 20)).sort


def seconds_to_answer(call: Callable[[], Any], after: float) -> float:
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    pressed = time.perf_counter() + after
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - pressed
    timer.cancel()
    sys.exit("a long call ended before Ctrl-C")


def measure_interrupts(suite: Suite) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    delays = [
        f"{name} {max(seconds_to_answer(call, after) for after in (0.05, 0.6)):.2f} s"
        for name, call in long_calls()
        if suite.wants(INTERRUPT, name)
    ]
    print(f"note\tThe longer of two waits after Ctrl-C: {'; '.join(delays)}.")


def main() -> None:
    suite = Suite()
    for rows in 3_000, 20_000, 200_000:
        race_crowd(suite, rows)
    if suite.options.race in MEMORY.name:
        measure_results()
    if suite.options.race in INTERRUPT.name:
        measure_interrupts(suite)


if __name__ == "__main__":
    main()
