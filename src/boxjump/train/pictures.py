"""What a finished run shows: its learning curve, and an episode."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure

from boxjump.policies import load_policy
from boxjump.render.charts import COLOURS, save_chart, style_learning_curves
from boxjump.render.gif import write_gif
from boxjump.render.readouts import Overlay
from boxjump.render.scene import Scene
from boxjump.train.checkpoint import Metrics
from boxjump.train.settings import TrainSettings
from boxjump.vector_env import BoxJumpVectorEnv

MAX_GIF_STEPS = 2000
_LINES = {"best_height": ("best height", COLOURS[0]), "standing_height": ("standing height", COLOURS[1])}


def draw_curve(path: Path, settings: TrainSettings, history: Sequence[Metrics]) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    steps, marker = [row["world_steps"] for row in history], "o" if len(history) < 20 else ""
    for name, (label, colour) in _LINES.items():
        axes.plot(steps, [row[name] for row in history], color=colour, label=label, marker=marker, linewidth=1.2)
    axes.set(title=settings.title, xlabel="World-steps", ylabel=f"Boxes (mean of {settings.worlds} training episodes)")
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    style_learning_curves(axes)
    save_chart(figure, path, dpi=110)


def record_episode(path: Path, settings: TrainSettings, policy_path: Path) -> None:
    with closing(BoxJumpVectorEnv(1, **asdict(settings.env))) as envs:
        scenes = islice(_scenes(envs, policy_path), MAX_GIF_STEPS)
        write_gif(path, scenes, Overlay(caption=f"trained: {settings.learner}"))


def _scenes(envs: BoxJumpVectorEnv, policy_path: Path) -> Iterator[Scene]:
    (observations, _), over = envs.reset(seed=0), False
    policy = load_policy(policy_path, envs, seed=0)
    yield envs._scene(0)
    while not over:
        observations, _, terminated, truncated, _ = envs.step(policy(observations))
        over = terminated[0] or truncated[0]
        yield envs._scene(0)
