"""Writes the tables and plots of README.md and docs/performance.md from bench/results/."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from plots import plot_ratios, plot_speeds
from report import Race, Suite, parse, table, unique

ROOT = Path(__file__).resolve().parent.parent

# The suites, in the order of the table.
TITLES = {
    "python_user": "From Python, first call included",
    "python_plans": "Plans",
    "python_solver": "SciPy's solvers",
    "python_scikit": "scikit-learn",
    "python_pyg": "PyTorch Geometric",
    "python_graphs": "Graph networks by hand",
    "python_attention": "Attention, against three separate steps",
    "python_compact": "Pruned layers",
    "python_language_model": "SmolLM2-135M, pruned, against dense",
    "python_transformer": "DistilBERT, pruned, against dense",
    "python_table": "A table of a million ids",
    "python_recommender": "A recommender on a mapped file",
    "python_block": "`csr_block_ops`",
    "python": "From Python, repeated, at width 128",
    "python_guest": "Sharing a machine",
    "python_files": "Files, against SciPy",
    "python_dask": "Dask, against one process",
    "spmm": "SpMM from C, against MKL and Eigen",
    "spmv": "SpMV from C, against MKL",
    "sddmm": "SDDMM from C",
    "spgemm": "SpGEMM from C, against MKL and GraphBLAS",
    "spmspv": "SpMSpV from C, against GraphBLAS",
    "gather": "Gather from C, against MKL",
    "formats": "Formats from C, against MKL",
    "gemm": "GEMM from C, against MKL and OpenBLAS",
    "block": "CSR-Block from C",
    "device": "OpenCL",
}

# The README's rows: what each says, its suite, and a pattern for the names of its races.
HEADLINES = [
    ("`A @ B`, against SciPy", "python", "`A @ B`, against SciPy"),
    ("`A @ B`, against PyTorch", "python", "`A @ B`, against PyTorch"),
    ("A training step of PyG's models", "python_pyg", "PyG.s (GCN|GraphSAGE|GIN|GAT), full batch$"),
    ("scikit-learn's estimators", "python_scikit", "scikit-learn"),
    ("A pruned language model's next token, against dense", "python_language_model", "Each token"),
    ("A table's Adagrad step, against PyTorch", "python_table", "An Adagrad step, against `E"),
    ("SpMM from C, against MKL", "spmm", "fp32, row-major, constant"),
]


def machines(suites: dict[str, Suite]) -> str:
    return "; ".join(unique(name for suite in suites.values() for name in suite.machines))


def rows(suites: dict[str, Suite]) -> Iterator[list[str]]:
    for name, title in TITLES.items():
        for number, race in enumerate(suites[name].races.values()):
            worst = race.worst
            where = f"{worst.name} {worst.column}".strip()
            yield [
                "" if number else f"**{title}**",
                race.name,
                f"{race.mean:.2f}×",
                f"{worst.ratio:.2f}× ({where})" if len(race.cases) > 1 else "",
            ]


def headline(label: str, suite: Suite, pattern: str) -> list[str]:
    races = [race for name, race in suite.races.items() if re.match(pattern, name)]
    if not races:
        sys.exit(f"no race's name matches {pattern!r}")
    joined = Race(label, 0, 0, False, [case for race in races for case in race.cases])
    return [label, f"{joined.mean:.2f}×", f"{joined.worst.ratio:.2f}×"]


def draw(suites: dict[str, Suite]) -> Iterator[str]:
    for name, suite in suites.items():
        for race in suite.races.values():
            if race.name != suite.plotted:
                continue
            plots = {f"plots/{name}.png": plot_ratios}
            if all(case.floor_seconds for case in race.cases):
                plots[f"plots/{name}_roofline.png"] = plot_speeds
            for picture, plot in plots.items():
                plot(race, ROOT / "docs" / picture)
                yield f"![{TITLES[name]}: {race.name}]({picture})"


def fill(page: str, section: str, *parts: str) -> None:
    start, end = f"<!-- {section} -->\n", f"<!-- end {section} -->"
    before, found, rest = (ROOT / page).read_text().partition(start)
    if not found or end not in rest:
        sys.exit(f"{page} has no section between {start.strip()} and {end}")
    text = "\n\n".join(parts)
    (ROOT / page).write_text(f"{before}{start}\n{text}\n\n{rest[rest.index(end) :]}")


def main() -> None:
    paths = sorted((ROOT / "bench" / "results").glob("*.tsv"))
    suites = {path.stem: parse(path.read_text().splitlines()) for path in paths}
    if strays := suites.keys() ^ TITLES.keys():
        sys.exit(f"these suites lack either results or a title: {', '.join(strays)}")
    peers = unique(peer for name, s in suites.items() if name != "python_dask" for peer in s.peers)
    setting = f"{machines(suites)}, {suites['spmm'].settings[0]}"
    fill(
        "docs/performance.md",
        "figures",
        f"Measured on {setting}. Peers: {', '.join(peers)}.",
        table(["", "race", "mean", "worst case"], rows(suites)),
    )
    fill("docs/performance.md", "plots", *draw(suites))
    headlines = (headline(label, suites[name], races) for label, name, races in HEADLINES)
    fill(
        "README.md",
        "figures",
        table(["use", "speed, on average", "at worst"], headlines),
        f"On {setting}. [Performance](docs/performance.md) has the method, and the losses.",
    )


if __name__ == "__main__":
    main()
