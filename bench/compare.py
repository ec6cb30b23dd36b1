"""Prints how each race's mean moved between two runs of a suite. usage: compare.py BEFORE NOW"""

import statistics
import sys
from pathlib import Path

from report import Race, parse, table


def own_time(race: Race) -> float:
    return statistics.geometric_mean(case.seconds for case in race.cases)


def row(before: Race, now: Race) -> list[str]:
    changes = (now.mean / before.mean, own_time(before) / own_time(now))
    means = (f"{race.mean:.2f}×" for race in (before, now))
    return [now.name, *means, *(f"{change - 1:+.1%}" for change in changes)]


def main() -> None:
    before, now = (parse(Path(path).read_text().splitlines()).races for path in sys.argv[1:])
    rows = (row(before[name], race) for name, race in now.items() if name in before)
    print(table(["race", "before", "now", "change", "in our own speed"], rows))


if __name__ == "__main__":
    main()
