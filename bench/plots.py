"""The plots of docs/performance.md."""

import math
from pathlib import Path

import matplotlib.pyplot as plt

from report import Race, unique


def plot_speeds(race: Race, path: Path) -> None:
    """Every case's speed, beside its peer's and the limit of a bare loop."""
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
    figure.savefig(path, dpi=80)


def plot_ratios(race: Race, path: Path) -> None:
    """Each column's ratios: a curve if the cases' names are a number and a unit, or else dots."""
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
    figure.savefig(path, dpi=90)
