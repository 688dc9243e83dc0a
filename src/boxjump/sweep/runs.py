"""One run of a sweep, wherever it is executed, and the result that it leaves for the report."""

import json
import math
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from _boxcommon.files import check_outputs, write_text
from boxjump.policies.evaluation import evaluate, main_metric, metric_names
from boxjump.policies.saved import Cost
from boxjump.policies.user_code import describe_task_failure
from boxjump.sweep.grid import Run
from boxjump.train import train
from boxjump.train.folder import RUN_FILES

FORMAT = 1
RESULT_FILE, ERROR_FILE = "result.json", "error.txt"


class Result(NamedTuple):
    episodes: int
    scores: dict[str, float]  # each metric's mean over the evaluation's episodes
    cost: Cost
    curve: list[list[float]]  # world-steps and the main metric's mean, for each round of training


class Outcome(NamedTuple):
    run: Run
    error: str | None  # a traceback, or any text whose last line gives the cause


def run_folder(output: Path, run: Run) -> Path:
    return output / "runs" / run.name


def train_and_evaluate(run: Run, folder: Path, threads: int = 1, seconds: float = math.inf) -> str | None:
    """Resume training from the folder's checkpoint for about `seconds`; if that finishes the run, evaluate it.

    Returns the traceback if it fails.
    """
    try:
        progress = train(run.settings, folder, threads=threads, seconds=seconds, pictures=False)
        check_outputs([folder / RESULT_FILE, folder / ERROR_FILE], [folder / name for name in RUN_FILES])
        if progress.finished:
            task, options = run.settings.task, asdict(run.settings.env)
            scored = evaluate(progress.policy, task=task, episodes=run.episodes, threads=threads, **options)
            scores = {name: estimate.mean for name, estimate in scored.metrics.items()}
            curve = [[row["world_steps"], row[main_metric(task)]] for row in progress.history]
            write_result(folder, Result(run.episodes, scores, progress.cost, curve))
    except Exception as error:
        return traceback.format_exc() + (describe_task_failure(error) or "")
    return None


def write_result(folder: Path, result: Result) -> None:
    saved = {"format": FORMAT, **result._asdict(), "cost": result.cost._asdict()}
    write_text(folder / RESULT_FILE, json.dumps(saved) + "\n")


def read_result(folder: Path, run: Run) -> Result | None:
    """None if the run has work left. A damaged result counts as none: the checkpoint soon gives it again."""
    try:
        saved = json.loads((folder / RESULT_FILE).read_bytes())
        if (version := saved["format"]) == FORMAT:
            scores = {name: float(saved["scores"][name]) for name in metric_names(run.settings.task)}
            curve = [[float(steps), float(value)] for steps, value in saved["curve"]]
            complete = saved["episodes"] == run.episodes and len(curve) == run.settings.rounds
            return Result(run.episodes, scores, Cost(**saved["cost"]), curve) if complete else None
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
        return None
    raise ValueError(f"{str(folder / RESULT_FILE)!r} has format {version!r}, not {FORMAT}; upgrade boxjump.")
