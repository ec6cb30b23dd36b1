"""race.c and matrices.c for the Python suites: the same timing, filters and output lines."""

import argparse
import ctypes
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

import xishu

ROUNDS, BURST_SECONDS = 7, 2e-3
LONG_CALL_SECONDS = 0.1  # Refilling the caches is no part of such a call, so it is not warmed.
FEWEST_ROUNDS, LONG_RACE_SECONDS = 3, 3
CLEAR_LEAD = 1.5

Side = Callable[[], Any]


@dataclass(frozen=True)
class Race:
    name: str
    mean_target: float = 0
    worst_target: float = 0
    detailed: bool = False


class Suite:
    """Takes the options of race.h from the command line."""

    def __init__(self) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--matrices", type=Path, metavar="FOLDER")
        for name in "race", "case", "column":
            parser.add_argument(f"--{name}", default="", metavar="TEXT")
        self.options = parser.parse_args()
        warnings.filterwarnings("ignore", "Sparse ")
        torch.manual_seed(0)
        _require_full_strength_mkl()
        print(f"setting\t{xishu.get_isa()}, {xishu.get_num_threads()} threads")
        print(f"peer\tPyTorch {torch.__version__}\npeer\tSciPy {scipy.__version__}")

    def wants(self, race: Race, name: str, column: str = "") -> bool:
        given = self.options
        return given.race in race.name and given.case in name and given.column in ("", column)

    def run(
        self,
        race: Race,
        name: str,
        column: str,
        ours: Side,
        peers: Mapping[str, Side],
        operations: float = 0,
        pause: float = 0,
    ) -> None:
        """Checks our answer against each peer's, times all, and records the fastest peer."""
        if not self.wants(race, name, column):
            return
        for peer, side in peers.items():
            require_same(ours(), side(), f"{race.name}: {name} {column} against {peer}")
        self.record(race, name, column, ours, peers, operations, pause)

    def run_until_clear(
        self, race: Race, name: str, column: str, ours: Side, peer: str, theirs: Side
    ) -> None:
        """For long calls, or hundreds of cases: the rounds end once either side is far ahead.

        Long calls count from the first, whose answer is checked on a thousand of its rows.
        """
        if not self.wants(race, name, column):
            return
        (answer, first), (expected, peers_first) = _sample(ours), _sample(theirs)
        require_same(answer, expected, f"{race.name}: {name} {column} against {peer}")
        is_long = first + peers_first > LONG_CALL_SECONDS / 2
        bursts = [first], [peers_first]
        while True:
            counted = [times if is_long else times[1:] for times in bursts]
            if len(counted[0]) >= (1 if is_long else FEWEST_ROUNDS):
                medians = [statistics.median(times) for times in counted]
                if len(counted[0]) == ROUNDS or max(medians) > CLEAR_LEAD * min(medians):
                    break
            for side, times in zip((ours, theirs), bursts, strict=True):
                times.append(_time_burst(side, math.ceil(BURST_SECONDS / times[-1])))
        self.report(race, name, column, medians[0], peer, medians[1])

    def record(
        self,
        race: Race,
        name: str,
        column: str,
        ours: Side,
        peers: Mapping[str, Side],
        operations: float = 0,
        pause: float = 0,
    ) -> None:
        """For sides whose answers change from call to call, and which the suite has checked."""
        seconds, *others = time_sides([ours, *peers.values()], pause)
        peer_seconds, peer = min(zip(others, peers, strict=True))
        self.report(race, name, column, seconds, peer, peer_seconds, operations)

    def report(
        self,
        race: Race,
        name: str,
        column: str,
        seconds: float,
        peer: str,
        peer_seconds: float,
        operations: float = 0,
    ) -> None:
        """For figures that the suite has taken itself."""
        fields = race.name, race.mean_target, race.worst_target, int(race.detailed), name, column
        print("result", *fields, seconds, peer, peer_seconds, operations, 0, sep="\t", flush=True)

    def matrices(self) -> Iterator[tuple[str, Any]]:
        """Those of the folder, or generated stand-ins: SciPy's CSR with random float32 values."""
        rng, folder = np.random.default_rng(0), self.options.matrices
        makers: dict[str, Side] = {
            "rmat-12": lambda: _rmat(12, 5, rng),
            "rmat-15": lambda: _rmat(15, 12, rng),
            "pruned-70": lambda: rng.random((2048, 512)) < 0.3,
            "pruned-90": lambda: rng.random((768, 3072)) < 0.1,
        }
        paths = {p.name.split(".")[0]: p for p in sorted(folder.glob("*.*mtx*"))} if folder else {}
        if folder and not paths:
            sys.exit(f"{folder} holds no matrix files")
        for name in paths or makers:
            if self.options.case in name:
                a = xishu.read(paths[name]).to_scipy() if paths else makers[name]()
                a = scipy.sparse.csr_array(a, dtype=np.float32)
                a.sum_duplicates()
                a.data[:] = rng.uniform(-1, 1, a.nnz)
                yield name, a


def time_sides(sides: list[Side], pause: float = 0) -> list[float]:
    """Sides take turns in short bursts, and each one's time is its median burst.

    Where they do not share their threads, a `pause` lets one side's workers fall asleep first.
    """
    bursts: list[list[float]] = [[] for _ in sides]
    for done in range(ROUNDS):
        if done >= FEWEST_ROUNDS and sum(map(sum, bursts)) > LONG_RACE_SECONDS:
            break
        for side, times in zip(sides, bursts, strict=True):
            if pause:
                time.sleep(pause)
            # The first call takes the caches back from the side before, and sizes the burst.
            warming = _time_burst(side, 1)
            calls = math.ceil(BURST_SECONDS / (times[-1] if times else warming))
            times.append(warming if warming > LONG_CALL_SECONDS else _time_burst(side, calls))
    return [statistics.median(times) for times in bursts]


def _time_burst(side: Side, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        side()
    return (time.perf_counter() - start) / calls


def _sample(side: Side) -> tuple[Any, float]:
    """Some rows of its answer, and the seconds that it took."""
    start = time.perf_counter()
    answer = side()
    seconds = time.perf_counter() - start
    return answer[:: 1 + len(answer) // 1000].copy(), seconds


def require_same(ours: Any, theirs: Any, case: str) -> None:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    for pair in pairs:
        x, y = (torch.as_tensor(v).detach() for v in pair)
        if x.shape != y.shape or not (x - y).norm() <= 1e-4 * y.norm():
            sys.exit(f"wrong answer in {case}")


def _require_full_strength_mkl() -> None:
    if torch.backends.mkl.is_available():
        library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
        if library.mkl_serv_cpu_detect() == 0:
            sys.exit("PyTorch's MKL is running generic code; preload libmkl_on_amd.so")


def _rmat(scale: int, degree: int, rng: np.random.Generator) -> Any:
    """A graph with power-law degrees and shuffled vertices."""
    n = 1 << scale
    quadrants = rng.choice(4, (n * degree, scale), p=[0.57, 0.19, 0.19, 0.05])
    bits, labels = 1 << np.arange(scale), rng.permutation(n)
    edges = labels[quadrants // 2 @ bits], labels[quadrants % 2 @ bits]
    return scipy.sparse.coo_array((np.ones(n * degree), edges), (n, n))
