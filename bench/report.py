"""Sums up what a benchmark suite printed, and writes its section of docs/performance.md."""

import argparse
import math
import re
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"


@dataclass
class Case:
    name: str
    column: str
    seconds: float
    peer: str
    peer_seconds: float
    operations: float
    floor_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


@dataclass
class Race:
    name: str
    mean_target: float
    worst_target: float
    detailed: bool
    cases: list[Case] = field(default_factory=list)


@dataclass
class Suite:
    settings: list[str] = field(default_factory=list)
    peers: list[str] = field(default_factory=list)
    races: dict[str, Race] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    plotted: str = ""


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def parse(lines: Iterable[str]) -> Suite:
    """Reads the lines of harness/race.c. A `note` line is Markdown, passed on as it is, and a
    `plot` line names the race whose ratios are plotted."""
    suite = Suite()
    lists = {"setting": suite.settings, "peer": suite.peers, "note": suite.notes}
    for line in lines:
        kind, *fields = line.rstrip("\n").split("\t")
        if kind == "result":
            name, mean, worst, detailed, case, column, seconds, peer, *figures = fields
            race = suite.races.setdefault(
                name, Race(name, float(mean), float(worst), detailed == "1")
            )
            race.cases.append(Case(case, column, float(seconds), peer, *map(float, figures)))
        elif kind == "plot":
            suite.plotted = fields[0]
        else:
            lists[kind].append(fields[0])
    return suite


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *rows]
    )


def summary_row(race: Race) -> list[str]:
    mean = statistics.geometric_mean(case.ratio for case in race.cases)
    worst = min(race.cases, key=lambda case: case.ratio)
    targets = [f"{race.mean_target:.3g}×"] if race.mean_target else []
    if race.worst_target:
        targets.append(f"none under {race.worst_target:.3g}×")
    met = mean >= race.mean_target and worst.ratio >= race.worst_target
    return [
        race.name,
        f"{mean:.2f}×",
        f"{worst.ratio:.2f}× ({worst.name} {worst.column})",
        ", ".join(targets),
        "" if not targets else "met" if met else "**missed**",
    ]


def cell(case: Case) -> str:
    if case.operations:
        return f"{case.ratio:.2f}× ({case.operations / case.seconds / 1e9:.3g})"
    time = f"{case.seconds:.3g} s" if case.seconds >= 0.9995 else f"{case.seconds * 1e3:.3g} ms"
    return f"{case.ratio:.2f}× ({time})"


def detail(race: Race) -> str:
    columns = unique(case.column for case in race.cases)
    cells = {(case.name, case.column): cell(case) for case in race.cases}
    names = unique(case.name for case in race.cases)
    unit = "GFLOP/s" if race.cases[0].operations else "time"
    rows = ([name, *(cells.get((name, column), "") for column in columns)] for name in names)
    return f"{race.name}, with Xishu's {unit} in brackets:\n\n" + table(["", *columns], rows)


def plot_speeds(race: Race, path: Path) -> None:
    """Every case's speed, beside its peer's and the limit of a bare loop."""
    import matplotlib.pyplot as plt  # Slow to import, and tuning runs do not plot.

    names = unique(case.name for case in race.cases)
    across = min(4, len(names))
    down = math.ceil(len(names) / across)
    figure, grid = plt.subplots(
        down, across, figsize=(2.8 * across, 2.1 * down + 0.6), squeeze=False, layout="constrained"
    )
    for axes in grid.flat[len(names) :]:
        axes.set_visible(False)
    for name, axes in zip(names, grid.flat, strict=False):
        cases = [case for case in race.cases if case.name == name]
        places = range(len(cases))
        ours = [case.operations / case.seconds / 1e9 for case in cases]
        peers = [case.operations / case.peer_seconds / 1e9 for case in cases]
        roofs = [case.operations / case.floor_seconds / 1e9 for case in cases]
        axes.bar([x - 0.2 for x in places], ours, 0.4, color="#1f6fb2", label="Xishu")
        axes.bar([x + 0.2 for x in places], peers, 0.4, color="#b0b0b0", label="fastest peer")
        axes.plot(places, roofs, "_", color="#c0392b", markersize=20, label="bare loop")
        axes.set_xticks(places, [case.column for case in cases])
        axes.set_title(name, fontsize=9)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(race.name)
    figure.supylabel("GFLOP/s")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=80)


def plot_ratios(race: Race, path: Path) -> None:
    """Each column's ratios: a curve if the cases' names are a number and a unit, or else dots."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(9, 3.8), layout="constrained")
    first = race.cases[0].name
    unit = first.lstrip("0123456789.")
    for column in unique(case.column for case in race.cases):
        cases = [case for case in race.cases if case.column == column]
        names, ratios = [case.name for case in cases], [case.ratio for case in cases]
        if unit == first:
            axes.plot(names, ratios, "o", alpha=0.8, label=f"width {column}")
        else:
            axes.plot(
                [float(name.removesuffix(unit)) for name in names], ratios, "o-", label=column
            )
    if unit == first:
        plt.setp(axes.get_xticklabels(), rotation=30, ha="right", fontsize=8)
    else:
        axes.set_xlabel(unit)
    axes.axhline(1, color="#b0b0b0", label="fastest peer", zorder=0)
    axes.set(title=race.name, ylabel="speed over the fastest peer", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90)


def processor() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def render(suite: Suite, *, every_case: bool) -> list[str]:
    races = suite.races.values()
    return [
        f"{processor()}, {suite.settings[0]}. Peers: {', '.join(unique(suite.peers)) or 'none'}.",
        table(["race", "geometric mean", "worst case", "target", ""], map(summary_row, races)),
        *(detail(race) for race in races if race.detailed or every_case),
        *(["\n".join(suite.notes)] if suite.notes else []),
    ]


def write_section(name: str, suite: Suite) -> None:
    parts = render(suite, every_case=False)
    for race in suite.races.values():
        for draw, picture, wanted in (
            (plot_ratios, f"plots/{name}.png", race.name == suite.plotted),
            (plot_speeds, f"plots/{name}_roofline.png", all(c.floor_seconds for c in race.cases)),
        ):
            if wanted:
                draw(race, DOCS / picture)
                parts.append(f"![{race.name}]({picture})")

    page = DOCS / "performance.md"
    start, end = f"<!-- bench {name} -->\n", f"<!-- end {name} -->"
    before, found, rest = page.read_text().partition(start)
    if not found or end not in rest:
        sys.exit(f"{page} has no section marked {start.strip()} and {end}")
    page.write_text(before + start + "\n\n".join(parts) + "\n" + rest[rest.index(end) :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=argparse.FileType(), help="a suite's output, or -")
    parser.add_argument("--write", metavar="SUITE", help="update this section of the docs")
    parser.add_argument("--all", action="store_true", help="print every case of every race")
    arguments = parser.parse_args()
    suite = parse(arguments.results)
    if not suite.races:
        sys.exit("there are no results")
    print("\n\n".join(render(suite, every_case=arguments.all)))
    if arguments.write:
        write_section(arguments.write, suite)


if __name__ == "__main__":
    main()
