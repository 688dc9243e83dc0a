"""The style that every chart shares."""

import os

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from _boxcommon.files import atomic_write

COLOURS = ("#2563c9", "#d9541e", "#1d9a6c", "#9333a8", "#c99700", "#555555")


def style_axes(axes: Axes) -> None:
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def style_learning_curves(axes: Axes, legend_size: str = "medium") -> None:
    """For lines already drawn against world-steps. They rise, which leaves the lower right to the legend."""
    style_axes(axes)
    axes.set_xlim(0, None)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.legend(frameon=False, loc="lower right", fontsize=legend_size, ncols=1 + (len(axes.lines) > 3))


def save_chart(figure: Figure, path: str | os.PathLike[str], dpi: int = 100) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=dpi)
