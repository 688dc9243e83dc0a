"""Trains every learner on three seeds in the paper's setting, and prints the table in docs/training.md.

    python examples/train/rank_learners.py FOLDER

It also draws FOLDER/learners.png. If stopped, it resumes. Needs the train extra.
"""

import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from boxjump.policies.evaluation import evaluate
from boxjump.train import LEARNERS, TrainSettings, train
from boxjump.train.toml_files import read_toml

SEEDS = (1, 2, 3)  # 0 was used to choose the defaults


def train_and_score(learner, seed, folder):
    table = read_toml(Path(__file__).with_name("paper.toml"))
    settings = TrainSettings.from_dict(table | {"learner": learner, "seed": seed})
    run = train(settings, folder / f"{learner}-{seed}", threads=1, pictures=False)
    scores = evaluate(run.policy, threads=1, **asdict(settings.env))
    print(settings.title, scores.best_height, scores.team_return, sep="; ", file=sys.stderr)
    return run, [scores.best_height.mean, scores.team_return.mean, run.cost.cpu_seconds]


def main(folder):
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    print("| Learner | Best height | By seed | Team return | CPU seconds a run |")
    for learner in LEARNERS:
        runs, scores = zip(*(train_and_score(learner, seed, folder) for seed in SEEDS), strict=True)
        height, team_return, seconds = np.mean(scores, axis=0)
        by_seed = ", ".join(f"{score[0]:.2f}" for score in scores)
        print(f"| {learner} | {height:.2f} | {by_seed} | {team_return:.2f} | {seconds:.0f} |")
        steps = [row["world_steps"] for row in runs[0].history]
        curves = np.array([[row["best_height"] for row in run.history] for run in runs])
        axes.plot(steps, curves.mean(axis=0), label=learner, linewidth=1.2)
        axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), alpha=0.15, linewidth=0)
    axes.set(xlabel="World-steps", ylabel="Best height, while exploring", title="v0, 8 rotating boxes, three seeds")
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", ncols=3)
    figure.savefig(folder / "learners.png", dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
