"""A picture of a pattern."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from xishu._arrays import Array


def spy(rows: Array, cols: Array, shape: tuple[int, int], ax: Axes | None, resolution: int) -> Axes:
    if resolution < 1:
        raise ValueError(f"resolution must be positive, not {resolution}")
    height, width = max(shape[0], 1), max(shape[1], 1)
    down, across = -(-height // resolution), -(-width // resolution)  # The size of a cell.
    grid = -(-height // down), -(-width // across)
    cells = rows // down * grid[1] + cols // across
    counts = np.bincount(cells, minlength=grid[0] * grid[1]).reshape(grid)

    ax = ax or plt.subplots()[1]
    # A lone entry starts at mid-grey, or it would vanish beside a crowded cell.
    shades = np.where(counts, 0.5 + 0.5 * np.log1p(counts) / np.log1p(max(counts.max(), 1)), 0)
    extent = (-0.5, grid[1] * across - 0.5, grid[0] * down - 0.5, -0.5)
    ax.imshow(shades, cmap="Greys", vmin=0, vmax=1, extent=extent)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    ax.set_box_aspect(min(max(height / width, 1 / 8), 8))
    ax.set_aspect("auto")
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_title(f"{shape[0]} x {shape[1]}, {len(rows):,} entries")
    return ax
