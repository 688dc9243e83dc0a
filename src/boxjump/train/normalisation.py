"""The scales of a task's own observed values, which may be in any unit."""

from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from boxjump.policies import load_policy
from boxjump.policies.features import TaskInput, View, fallen
from boxjump.train.settings import TrainSettings
from boxjump.vector_env import BoxJumpVectorEnv

_WORLDS, _STEPS, _STEPS_PER_SAMPLE = 64, 200, 10


def measured_view(settings: TrainSettings) -> View:
    """Measured in random play on fixed seeds, so that inputs keep one meaning throughout a run, resumed or not."""
    view, rows = settings.view, []
    if not view.task_inputs:
        return view
    options = asdict(replace(settings.env, engine="native"))
    with closing(BoxJumpVectorEnv(_WORLDS, task=settings.task, threads=1, **options)) as envs:
        (observations, _), policy = envs.reset(seed=0), load_policy("random", envs, seed=0)
        for step in range(_STEPS):
            if step % _STEPS_PER_SAMPLE == 0:
                rows.append(observations[~fallen(envs.config, observations), -len(view.task_inputs) :])
            observations, *_ = envs.step(policy(observations))
        space: Any = envs.single_observation_space
        limits = np.maximum(-space.low, space.high)[0, -len(view.task_inputs) :]
    inputs, columns = [], np.concatenate(rows).astype(np.float64).T
    for (name, _, _), values, limit in zip(view.task_inputs, columns, limits, strict=True):
        centre = 0.0 if values.min() < 0 < values.max() else values.mean()  # an offset keeps its sign
        spread = np.abs(values - centre)
        scale = max(np.sqrt(np.mean(spread**2)), spread.max() / 4)  # the second is for a flag that is seldom set
        if np.ptp(values) <= 1e-4 * abs(centre):  # random play never moves it
            scale = max(1, abs(centre))
        if limit <= 1:  # the task has scaled it. Random play may barely move what a trained team moves a long way
            scale = max(scale, limit / 3)
        inputs.append(TaskInput(name, float(np.float32(centre)), float(np.float32(scale))))
    return view._replace(task_inputs=tuple(inputs))
