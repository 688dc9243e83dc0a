"""A sweep's learning curves: a line for each value on the first axis, in a panel for each combination of the others."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boxjump.policies.estimates import estimate_mean
from boxjump.render.charts import COLOURS, save_chart, style_learning_curves
from boxjump.sweep.grid import Grid
from boxjump.sweep.results import Result

_LINES_IN_PANEL, _PANELS_IN_ROW, _PANELS_IN_PICTURE = len(COLOURS), 3, 12
_MAX_POINTS = 50  # a longer run's rounds are averaged in groups


class _Line(NamedTuple):
    label: str
    colour: str
    results: list[Result]  # one for each finished seed


def draw_curves(output: Path, grid: Grid, results: Mapping[str, Result]) -> list[Path]:
    """Write curves.png, and curves-2.png and so on if there are many panels. Returns their paths."""
    panels, paths = list(_panels(grid, results).items()), list[Path]()
    for first in range(0, len(panels), _PANELS_IN_PICTURE):
        paths.append(_picture_path(output, len(paths) + 1))
        shown = panels[first : first + _PANELS_IN_PICTURE]
        rows = math.ceil(len(shown) / _PANELS_IN_ROW)
        columns = math.ceil(len(shown) / rows)
        figure = Figure(figsize=(3 + 3.5 * columns, 1 + 3 * rows), layout="constrained")
        for place, ((title, _), lines) in enumerate(shown, 1):
            axes = figure.add_subplot(rows, columns, place, sharey=figure.axes[0] if figure.axes else None)
            _draw_panel(axes, title, lines)
        highest = max(np.max(line.get_ydata()) for axes in figure.axes for line in axes.lines)
        figure.axes[0].set_ylim(0, max(1, 1.2 * highest))  # a band from few seeds can be far taller than the lines
        figure.supylabel("Best height while training (boxes)", fontsize="medium")
        figure.supxlabel("World-steps. Lines are means over seeds; bands are 95 % intervals.", fontsize="medium")
        save_chart(figure, paths[-1])
    number = len(paths) + 1
    while (stale := _picture_path(output, number)).is_file():
        stale.unlink()  # from an earlier grid
        number += 1
    return paths


def _picture_path(output: Path, number: int) -> Path:
    return output / (f"curves-{number}.png" if number > 1 else "curves.png")


def _panels(grid: Grid, results: Mapping[str, Result]) -> dict[tuple[str, int], list[_Line]]:
    cells = grid.cells()
    along = 1 if len(grid.axes) > 1 and len({values[0] for values in cells}) == 1 else 0  # past a lone learner
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values[along] for values in cells))}
    panels: dict[tuple[str, int], list[_Line]] = {}
    for values, runs in cells.items():
        labels = [values[0], *(f"{axis} = {value}" for axis, value in zip(grid.axes[1:], values[1:], strict=True))]
        label, (part, colour) = labels.pop(along), divmod(numbers[values[along]], _LINES_IN_PANEL)
        if finished := [results[run.name] for run in runs if run.name in results]:
            panels.setdefault(("\n".join(labels), part), []).append(_Line(label, COLOURS[colour], finished))
    return panels


def _draw_panel(axes: Axes, title: str, lines: list[_Line]) -> None:
    for label, colour, results in lines:
        curves = np.array([result.curve for result in results])  # seeds, rounds, (steps, height)
        size = math.ceil(curves.shape[1] / _MAX_POINTS)
        groups = [curves[:, first : first + size] for first in range(0, curves.shape[1], size)]
        steps = [group[..., 0].mean() for group in groups]
        mean, margin = np.array([estimate_mean(group[..., 1].mean(axis=1)) for group in groups]).T
        axes.plot(steps, mean, color=colour, label=label, linewidth=1.4, marker="o" if len(steps) < 10 else "")
        axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0)
    axes.set_title(title, fontsize="medium")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    style_learning_curves(axes, legend_size="small")
