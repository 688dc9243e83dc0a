"""A sweep's figures: a CSV with a row for each run, and a table of means over seeds."""

import csv
import io
from collections.abc import Mapping

from boxjump.policies.estimates import estimate_mean
from boxjump.policies.evaluation import MEASURES
from boxjump.policies.saved import Cost
from boxjump.sweep.grid import Grid
from boxjump.sweep.results import Result


def runs_csv(grid: Grid, results: Mapping[str, Result], failed: set[str]) -> str:
    """`results` and `failed` go by the runs' names."""
    text, varied = io.StringIO(), [*grid.axes, "seed"]
    costs = [f"training_{name}" for name in Cost._fields]
    writer = csv.DictWriter(text, ["run", "status", *varied, "episodes", *MEASURES, *costs], lineterminator="\n")
    writer.writeheader()
    for run in grid.runs:
        row: dict[str, object] = {"run": run.name, "status": "failed" if run.name in failed else "unfinished"}
        if result := results.get(run.name):
            row |= {"status": "finished", "episodes": result.episodes, **result.scores}
            row |= {name: round(value, 3) for name, value in zip(costs, result.cost, strict=True)}
        writer.writerow(row | {name: run.shown(name) for name in varied})
    return text.getvalue()


def summary_table(grid: Grid, results: Mapping[str, Result]) -> str:
    """Markdown, padded to read as plain text. Runs, not episodes, are the samples: seeds are what differ most."""
    rows = [[*grid.axes, "seeds", *MEASURES]]
    for values, runs in grid.cells().items():
        scores = [results[run.name].scores for run in runs if run.name in results]
        seeds = str(len(runs)) if len(scores) == len(runs) else f"{len(scores)} of {len(runs)}"
        means = [str(estimate_mean([each[measure] for each in scores])) if scores else "-" for measure in MEASURES]
        rows.append([*values, seeds, *means])
    columns = []
    for index, (heading, *cells) in enumerate(zip(*rows, strict=True)):
        width = max(map(len, [heading, *cells]))
        pad, rule = (str.ljust, "-" * width) if index < len(grid.axes) else (str.rjust, "-" * (width - 1) + ":")
        columns.append([pad(cell, width) for cell in (heading, rule, *cells)])
    note = (
        f"Means over seeds, with 95 % confidence intervals (Student's t). "
        f"Each run is scored on the same {grid.runs[0].episodes:,} episodes."
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True)) + f"\n{note}\n"
