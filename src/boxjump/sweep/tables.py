"""A sweep's figures: a CSV with a row for each run, and a table of means over seeds."""

from collections.abc import Mapping

from _boxcommon.tables import csv_text, markdown_text
from boxjump.policies.estimates import estimate_mean
from boxjump.policies.evaluation import MEASURES
from boxjump.policies.saved import Cost
from boxjump.sweep.grid import Grid
from boxjump.sweep.results import Result


def runs_csv(grid: Grid, results: Mapping[str, Result], failed: set[str]) -> str:
    """`results` and `failed` go by the runs' names."""
    varied = [*grid.axes, "seed"]
    costs = [f"training_{name}" for name in Cost._fields]
    rows = []
    for run in grid.runs:
        row: dict[str, object] = {"run": run.name, "status": "failed" if run.name in failed else "unfinished"}
        if result := results.get(run.name):
            row |= {"status": "finished", "episodes": result.episodes, **result.scores}
            row |= {name: round(value, 3) for name, value in zip(costs, result.cost, strict=True)}
        rows.append(row | {name: run.shown(name) for name in varied})
    return csv_text(rows, ["run", "status", *varied, "episodes", *MEASURES, *costs])


def summary_table(grid: Grid, results: Mapping[str, Result]) -> str:
    """Markdown, padded to read as plain text. Runs, not episodes, are the samples: seeds are what differ most."""
    rows = [[*grid.axes, "seeds", *MEASURES]]
    for values, runs in grid.cells().items():
        scores = [results[run.name].scores for run in runs if run.name in results]
        seeds = str(len(runs)) if len(scores) == len(runs) else f"{len(scores)} of {len(runs)}"
        means = [str(estimate_mean([each[measure] for each in scores])) if scores else "-" for measure in MEASURES]
        rows.append([*values, seeds, *means])
    table = markdown_text(rows, range(len(grid.axes), len(rows[0])), padded=True)
    note = (
        f"Means over seeds, with 95 % confidence intervals (Student's t). "
        f"Each run is scored on the same {grid.runs[0].episodes:,} episodes."
    )
    return f"{table}\n\n{note}\n"
