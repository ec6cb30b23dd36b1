"""Reading Matrix Market, against SciPy, at a usual size and at ten times that.

The files are generated, with random places and values of 17 digits. `scipy.io.mmread` parses on
every core. Peak memory is that of a process that only reads the file, less what it had before.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

import xishu
from harness.race import Race, Suite

SIZES = {"1 million entries": 10**6, "10 million entries": 10**7}
READ = Race("Reading a file", mean_target=0.5, worst_target=0.5, detailed=True)

PRINT_PEAK_GROWTH = """
import re, sys, xishu
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
xishu.read(sys.argv[1])
print(1024 * (peak() - before))
"""


def write_files(folder: Path, entries: int) -> dict[str, Path]:
    rng, n = np.random.default_rng(0), entries // 10
    row, col = np.divmod(rng.choice(n * n, entries, replace=False), n)
    a = xishu.Matrix.from_coo(row, col, rng.uniform(-1, 1, entries), (n, n))
    real, pattern, packed = (folder / name for name in ("real.mtx", "pattern.mtx", "real.mtx.gz"))
    xishu.write(real, a)
    xishu.write(pattern, a, field="pattern")
    with real.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    return {"real": real, "pattern": pattern, "real, gzipped": packed}


def peak_bytes(path: Path) -> int:
    return int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_GROWTH, path]))


def race_size(suite: Suite, name: str, entries: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), entries)
        for column, path in files.items():
            ours, peer = partial(xishu.read, path), partial(scipy.io.mmread, path, spmatrix=False)
            a, b = ours(), peer()
            if not all(map(np.array_equal, (*a.coords, a.values), (*b.coords, b.data))):
                sys.exit(f"wrong answer in {name}, {column}")
            suite.record(READ, name, column, ours, {"SciPy": peer})
        sizes = files["real"].stat().st_size, peak_bytes(files["real"])
        print(f"note\t| {name} | " + " | ".join(f"{size / 1e6:.0f} MB" for size in sizes) + " |")


def main() -> None:
    suite = Suite()
    print("note\t| real | file | peak memory |\nnote\t| --- | --- | --- |")
    for name, entries in SIZES.items():
        if suite.wants(READ, name):
            race_size(suite, name, entries)


if __name__ == "__main__":
    main()
