"""Scores as a table, JSON and CSV."""

import json
import math
from dataclasses import asdict
from typing import Any, NamedTuple

from _boxcommon.tables import csv_text
from boxjump.cli.outputs import print_table
from boxjump.config import describe_rotation
from boxjump.policies.estimates import CONFIDENCE, Estimate
from boxjump.policies.evaluation import MEASURES, Evaluation

REPORT_FORMAT = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run a cell that begins with one


class Score(NamedTuple):
    policy: str
    evaluation: Evaluation

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {measure: getattr(self.evaluation, measure) for measure in MEASURES}


def print_scores(scores: list[Score]) -> None:
    first, engines = scores[0].evaluation, dict.fromkeys(score.evaluation.config.engine for score in scores)
    rotation = describe_rotation(first.config)
    headings = ["policy", "boxes", *(measure.replace("_", " ").replace("stable ", "stable\n") for measure in MEASURES)]
    caption = f"{first.episodes:,} episodes from seed {first.seed}; {100 * CONFIDENCE:g} % confidence intervals."
    for engine in engines:
        rows = [
            [score.policy, str(score.evaluation.config.num_boxes), *map(str, score.estimates.values())]
            for score in scores
            if score.evaluation.config.engine == engine
        ]
        title = f"{first.config.version}, {rotation} boxes, {first.config.max_timestep:,} steps, {engine} engine"
        print_table(title, headings, rows, caption)


def scores_json(scores: list[Score]) -> str:
    rows = [
        _heading(score)
        | {"options": asdict(score.evaluation.config)}
        | {measure: _interval(estimate) for measure, estimate in score.estimates.items()}
        for score in scores
    ]
    return json.dumps({"format": REPORT_FORMAT, "confidence": CONFIDENCE, "scores": rows}, indent=2) + "\n"


def scores_csv(scores: list[Score]) -> str:
    rows = []
    for score in scores:
        row = _heading(score)
        if score.policy.lstrip(" ").startswith(_FORMULA_STARTS):
            row["policy"] = f"'{score.policy}"
        for measure, estimate in score.estimates.items():
            row |= {f"{measure}_{part}": value for part, value in _interval(estimate).items()}
        rows.append(row | asdict(score.evaluation.config) | {"format": REPORT_FORMAT})
    return csv_text(rows)


def _heading(score: Score) -> dict[str, Any]:
    evaluation = score.evaluation
    return {
        "policy": score.policy,
        "num_boxes": evaluation.config.num_boxes,
        "engine": evaluation.config.engine,
        "episodes": evaluation.episodes,
        "seed": evaluation.seed,
    }


def _interval(estimate: Estimate) -> dict[str, float | None]:
    parts = {"mean": estimate.mean, "low": estimate.low, "high": estimate.high}
    return {part: None if math.isnan(value) else value for part, value in parts.items()}
