"""One run's work, wherever it is done."""

import math
import traceback
from dataclasses import asdict
from pathlib import Path

from boxjump.policies.evaluation import MEASURES, evaluate
from boxjump.sweep.grid import Run
from boxjump.sweep.results import Result, write_result
from boxjump.train import train


def advance(run: Run, folder: Path, threads: int = 1, seconds: float = math.inf) -> str | None:
    """Train on from the folder's checkpoint for about `seconds`; if that finishes the run, evaluate it.

    Returns the traceback if it fails.
    """
    try:
        progress = train(run.settings, folder, threads=threads, seconds=seconds, pictures=False)
        if progress.finished:
            scored = evaluate(progress.policy, episodes=run.episodes, threads=threads, **asdict(run.settings.env))
            scores = {measure: getattr(scored, measure).mean for measure in MEASURES}
            curve = [[row["world_steps"], row["best_height"]] for row in progress.history]
            write_result(folder, Result(run.episodes, scores, progress.cost, curve))
    except Exception:
        return traceback.format_exc()
    return None
