"""The pictures of a finished run: its learning curve, and an episode."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from boxjump.policies import load_policy
from boxjump.policies.evaluation import main_metric, metric_label
from boxjump.render.charts import COLOURS, save_chart, style_learning_curves
from boxjump.render.gif import write_gif
from boxjump.render.picture import Overlay
from boxjump.render.scene import Scene
from boxjump.train.folder import Row
from boxjump.train.settings import TrainSettings
from boxjump.vector_env import BoxJumpVectorEnv

MAX_GIF_STEPS = 2000


def draw_curve(path: Path, settings: TrainSettings, history: Sequence[Row]) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    steps, marker = [row["world_steps"] for row in history], "o" if len(history) < 20 else ""
    names = main_metric(settings.task), "standing_height" if settings.task is None else "team_return"
    # Two heights share a scale; a task's score and its return do not.
    panels = [figure.subplots()] * 2 if settings.task is None else list(figure.subplots(1, 2))
    for axes, name, colour in zip(panels, names, COLOURS, strict=False):
        values = [row[name] for row in history]
        axes.plot(steps, values, color=colour, label=metric_label(name), marker=marker, linewidth=1.2)
    for axes in dict.fromkeys(panels):
        axes.set_xlabel("World-steps")
        if min(np.min(line.get_ydata()) for line in axes.lines) >= 0:
            axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        if settings.task is not None:
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        style_learning_curves(axes)
    episodes = f"{settings.worlds} training episodes"
    panels[0].set_ylabel(f"Boxes (mean of {episodes})" if settings.task is None else f"Mean of {episodes}")
    figure.suptitle(settings.title)
    save_chart(figure, path, dpi=110)


def record_episode(path: Path, settings: TrainSettings, policy_path: Path) -> None:
    with closing(BoxJumpVectorEnv(1, task=settings.task, **asdict(settings.env))) as envs:
        scenes = islice(_scenes(envs, policy_path), MAX_GIF_STEPS)
        write_gif(path, scenes, Overlay(caption=f"trained: {settings.learner}"))


def _scenes(envs: BoxJumpVectorEnv, policy_path: Path) -> Iterator[Scene]:
    (observations, _), done = envs.reset(seed=0), False
    policy = load_policy(policy_path, envs, seed=0)
    yield envs._scene(0)
    while not done:
        observations, _, terminated, truncated, _ = envs.step(policy(observations))
        done = terminated[0] or truncated[0]
        yield envs._scene(0)
