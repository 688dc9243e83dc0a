"""What a run leaves for the report: its result, or why it failed."""

import json
from pathlib import Path
from typing import NamedTuple

from _boxcommon.files import write_text
from boxjump.policies.evaluation import MEASURES
from boxjump.policies.saved import Cost
from boxjump.sweep.grid import Run

FORMAT = 1
RESULT, ERROR = "result.json", "error.txt"


class Result(NamedTuple):
    episodes: int
    scores: dict[str, float]  # for each of MEASURES, its mean over the evaluation's episodes
    cost: Cost
    curve: list[list[float]]  # world-steps and mean best height, for each round of training


class Ending(NamedTuple):
    run: Run
    error: str | None  # a traceback, or any text whose last line gives the cause


def run_folder(output: Path, run: Run) -> Path:
    return output / "runs" / run.name


def write_result(folder: Path, result: Result) -> None:
    saved = {"format": FORMAT, **result._asdict(), "cost": result.cost._asdict()}
    write_text(folder / RESULT, json.dumps(saved) + "\n")


def read_result(folder: Path, run: Run) -> Result | None:
    """None if the run has work left. A damaged result counts as none: the checkpoint soon gives it again."""
    try:
        saved = json.loads((folder / RESULT).read_bytes())
        if (version := saved["format"]) == FORMAT:
            scores = {measure: float(saved["scores"][measure]) for measure in MEASURES}
            curve = [[float(steps), float(height)] for steps, height in saved["curve"]]
            complete = saved["episodes"] == run.episodes and len(curve) == run.settings.rounds
            return Result(run.episodes, scores, Cost(**saved["cost"]), curve) if complete else None
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
        return None
    raise ValueError(f"{str(folder / RESULT)!r} has format {version!r}, not {FORMAT}; upgrade boxjump.")
