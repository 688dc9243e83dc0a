"""A sweep's report: which runs have finished, a CSV with a row for each, a summary table and learning curves."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from _boxcommon.files import check_distinct, check_outputs, make_folder, remove_file, skipped_if_in_use, write_text
from _boxcommon.tables import csv_text, markdown_text
from boxjump.policies.estimates import estimate_mean
from boxjump.policies.evaluation import main_metric, metric_label, metric_names
from boxjump.policies.saved import Cost
from boxjump.render.charts import COLOURS, save_chart, style_learning_curves
from boxjump.sweep.grid import Grid, Run
from boxjump.sweep.runs import ERROR_FILE, RESULT_FILE, Outcome, Result, read_result, run_folder
from boxjump.train.folder import REPLACED_FILES

RUNS_CSV, SUMMARY = "results.csv", "summary.md"
_LINES_IN_PANEL, _PANELS_IN_ROW, _PANELS_IN_PICTURE = len(COLOURS), 3, 12
_MAX_POINTS = 50  # a longer run's rounds are averaged in groups


class SweepReport:
    def __init__(self, path: Path, grid: Grid) -> None:
        self._path, self._grid = path, grid
        self._results: dict[str, Result] = {}
        self.failed: set[str] = set()
        self.pending = [run for run in grid.runs if not self._collect(run)]

    def create(self, source: Path) -> None:
        """Refuses to replace `source`, which is the sweep's file, or any file in a folder that no sweep has used."""
        if not (self._path / "runs").is_dir():
            for conflict in (path for name in (RUNS_CSV, SUMMARY, "curves*.png") for path in self._path.glob(name)):
                raise ValueError(f"The sweep would replace {str(conflict)!r}; choose another folder with --output.")
        most_pictures = math.ceil(len(self._grid.groups()) / _PANELS_IN_PICTURE)
        pictures = {_picture_path(self._path, number + 1) for number in range(most_pictures)}
        reports = [self._path / RUNS_CSV, self._path / SUMMARY, *pictures.union(self._path.glob("curves-*.png"))]
        names = (*REPLACED_FILES, RESULT_FILE, ERROR_FILE)
        of_runs = [run_folder(self._path, run) / name for run in self._grid.runs for name in names]
        check_distinct(of_runs + reports, [source])
        check_outputs(reports)
        make_folder(self._path / "runs")

    def record(self, outcome: Outcome) -> str:
        """Record a run that has ended, and return a line that says how it went."""
        run, folder = outcome.run, run_folder(self._path, outcome.run)
        title = self._grid.title(run)
        if outcome.error is None and self._collect(run):
            with skipped_if_in_use():
                remove_file(folder / ERROR_FILE)
            main = main_metric(run.settings.task)
            return f"{title}: {metric_label(main)} {self._results[run.name].scores[main]:.2f}"
        self.failed.add(run.name)
        error = (outcome.error or "It left no result.").strip()
        line = f"{title}: FAILED. {error.splitlines()[-1]}"
        if not folder.is_file():
            try:
                make_folder(folder)
                with skipped_if_in_use():
                    write_text(folder / ERROR_FILE, error + "\n")
            except OSError as failure:  # on a full disk, the run's own error must still be seen
                raise type(failure)(f"{line} {failure}") from None
        return line

    def write(self) -> tuple[str, list[Path]]:
        """Write the CSV, the table and the curves. Returns the table, and the files' paths."""
        table = _summary_table(self._grid, self._results)
        for name, text in ((RUNS_CSV, _runs_csv(self._grid, self._results, self.failed)), (SUMMARY, table)):
            with skipped_if_in_use():
                write_text(self._path / name, text)
        curves = _draw_curves(self._path, self._grid, self._results)
        return table, [self._path / RUNS_CSV, self._path / SUMMARY, *curves]

    def _collect(self, run: Run) -> bool:
        if result := read_result(run_folder(self._path, run), run):
            self._results[run.name] = result
        return result is not None


def _runs_csv(grid: Grid, results: Mapping[str, Result], failed: set[str]) -> str:
    """`results` and `failed` are keyed by the runs' names."""
    varied = [*grid.axes, "seed"]
    costs = [f"training_{name}" for name in Cost._fields]
    rows = []
    for run in grid.runs:
        row: dict[str, object] = {"run": run.name, "status": "failed" if run.name in failed else "unfinished"}
        if result := results.get(run.name):
            row |= {"status": "finished", "episodes": result.episodes, **result.scores}
            row |= {name: round(value, 3) for name, value in zip(costs, result.cost, strict=True)}
        rows.append(row | {name: run.value_text(name) for name in varied})
    return csv_text(rows, ["run", "status", *varied, "episodes", *metric_names(grid.task), *costs])


def _summary_table(grid: Grid, results: Mapping[str, Result]) -> str:
    """Markdown, padded to read as plain text. Runs, not episodes, are the samples: seeds are what differ most."""
    rows = [[*grid.axes, "seeds", *metric_names(grid.task)]]
    for values, runs in grid.groups().items():
        scores = [results[run.name].scores for run in runs if run.name in results]
        seeds = str(len(runs)) if len(scores) == len(runs) else f"{len(scores)} of {len(runs)}"
        means = [
            str(estimate_mean([each[name] for each in scores])) if scores else "-" for name in metric_names(grid.task)
        ]
        rows.append([*values, seeds, *means])
    table = markdown_text(rows, range(len(grid.axes), len(rows[0])), padded=True)
    note = (
        f"Means over seeds, with 95 % confidence intervals (Student's t). "
        f"Each run is scored on the same {grid.runs[0].episodes:,} episodes."
    )
    return f"{table}\n\n{note}\n"


class _Line(NamedTuple):
    label: str
    colour: str
    results: list[Result]  # one for each finished seed


def _draw_curves(output: Path, grid: Grid, results: Mapping[str, Result]) -> list[Path]:
    """A line for each value on the first axis, in a panel for each combination of the others. Returns the paths."""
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
        drawn = np.concatenate([np.asarray(line.get_ydata()) for axes in figure.axes for line in axes.lines])
        # A band from few seeds can be far taller than the lines.
        figure.axes[0].set_ylim(min(0, 1.2 * drawn.min()), max(1, 1.2 * drawn.max()))
        label = f"{metric_label(main_metric(grid.task)).capitalize()} while training"
        figure.supylabel(label + " (boxes)" * (grid.task is None), fontsize="medium")
        figure.supxlabel("World-steps. Lines are means over seeds; bands are 95 % intervals.", fontsize="medium")
        with skipped_if_in_use():
            save_chart(figure, paths[-1])
    number = len(paths) + 1
    while (stale := _picture_path(output, number)).is_file():
        with skipped_if_in_use():
            remove_file(stale)  # from an earlier grid
        number += 1
    return paths


def _picture_path(output: Path, number: int) -> Path:
    return output / (f"curves-{number}.png" if number > 1 else "curves.png")


def _panels(grid: Grid, results: Mapping[str, Result]) -> dict[tuple[str, int], list[_Line]]:
    groups = grid.groups()
    along = 1 if len(grid.axes) > 1 and len({values[0] for values in groups}) == 1 else 0  # past a lone learner
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values[along] for values in groups))}
    panels: dict[tuple[str, int], list[_Line]] = {}
    for values, runs in groups.items():
        labels = [values[0], *(f"{axis} = {value}" for axis, value in zip(grid.axes[1:], values[1:], strict=True))]
        label, (part, colour) = labels.pop(along), divmod(numbers[values[along]], _LINES_IN_PANEL)
        if finished := [results[run.name] for run in runs if run.name in results]:
            panels.setdefault(("\n".join(labels), part), []).append(_Line(label, COLOURS[colour], finished))
    return panels


def _draw_panel(axes: Axes, title: str, lines: list[_Line]) -> None:
    for label, colour, results in lines:
        curves = np.array([result.curve for result in results])  # seeds, rounds, (steps, value)
        size = math.ceil(curves.shape[1] / _MAX_POINTS)
        groups = [curves[:, first : first + size] for first in range(0, curves.shape[1], size)]
        steps = [group[..., 0].mean() for group in groups]
        mean, margin = np.array([estimate_mean(group[..., 1].mean(axis=1)) for group in groups]).T
        axes.plot(steps, mean, color=colour, label=label, linewidth=1.4, marker="o" if len(steps) < 10 else "")
        axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0)
    axes.set_title(title, fontsize="medium")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    style_learning_curves(axes, legend_size="small")
