"""Runs clang-tidy over a build's sources. usage: tidy.py BUILD [FILE...]

A kernel is compiled many times. Checking each build of it would take too long, so it is checked
only as often as it takes to meet every instruction set and value type once.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The analyser's steps for each function. It would spend its far larger default on unrolling loops.
BUDGET = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]


def commands(build: Path, wanted: set[Path]) -> Iterator[list[str]]:
    seen: set[str] = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        traits = {str(source), *re.findall(r"simd/(?:vec|value)/\w+", entry["command"])}
        is_ours = ROOT in source.parents and build not in source.parents
        if not is_ours or traits <= seen or (wanted and source not in wanted):
            continue
        seen |= traits
        words = shlex.split(entry["command"])
        yield ["clang-tidy", "--quiet", str(source), "--", *words[1 : words.index("-o")], *BUDGET]


def passes(command: list[str]) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> None:
    build, *wanted = (Path(word).resolve() for word in sys.argv[1:])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, commands(build, set(wanted))))
    print(f"clang-tidy: {sum(results)} of {len(results)} clean")
    sys.exit(0 if results and all(results) else 1)


if __name__ == "__main__":
    main()
