"""Sums up what a benchmark suite printed, beside its targets."""

import argparse
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field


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

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(case.ratio for case in self.cases)

    @property
    def worst(self) -> Case:
        return min(self.cases, key=lambda case: case.ratio)


@dataclass
class Suite:
    machines: list[str] = field(default_factory=list)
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
    lists = {
        "machine": suite.machines,
        "setting": suite.settings,
        "peer": suite.peers,
        "note": suite.notes,
    }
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
    mean, worst = race.mean, race.worst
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


def render(suite: Suite, *, every_case: bool) -> list[str]:
    races = suite.races.values()
    return [
        f"{suite.settings[0]}. Peers: {', '.join(unique(suite.peers)) or 'none'}.",
        table(["race", "geometric mean", "worst case", "target", ""], map(summary_row, races)),
        *(detail(race) for race in races if race.detailed or every_case),
        *(["\n".join(suite.notes)] if suite.notes else []),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=argparse.FileType(), help="a suite's output, or -")
    parser.add_argument("--all", action="store_true", help="print every case of every race")
    arguments = parser.parse_args()
    suite = parse(arguments.results)
    if not suite.races and not suite.notes:
        sys.exit("there are no results")
    print("\n\n".join(render(suite, every_case=arguments.all)))


if __name__ == "__main__":
    main()
