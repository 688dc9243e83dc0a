"""Tries a task for its author, for the mistakes that one step cannot reveal."""

import copy
from collections.abc import Iterator
from dataclasses import fields
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.tasks import Start, Task, TaskError, make_task
from boxjump.tasks.hooks import blaming
from boxjump.tasks.interface import overrides
from boxjump.vector_env import BoxJumpVectorEnv

_EPISODE_STEPS = 60  # unless `max_timestep` is given
_PARTIAL_RESET_STEP = 7  # so that the worlds' episodes begin at different steps
_TRIAL_STARTS = 1000  # a start that is seldom refused would otherwise first show in training
_MISNAMED_HOOKS = {  # as other libraries have them
    "start": ("reset", "reset_world_at"),
    "observe": ("observation", "observations", "obs"),
    "reward": ("rewards",),
    "terminated": ("done", "terminate", "termination", "terminal"),
}
_START_FIELDS = [field.name for field in fields(Start) if field.name != "data"]

Moment = dict[str, list[NDArray[Any]]]  # by hook: what shows its work, a row per world


def check_task(task: Task | type[Task] | str, **options: Any) -> None:
    """Play a few short episodes at random, and raise `TaskError` at the first mistake.

    It checks shapes, bounds, seeding, independence of the batch, and snapshots. `options` are the game's.
    """
    task = make_task(task)
    for hook, names in _MISNAMED_HOOKS.items():
        for name in names:
            if callable(getattr(task, name, None)) and not overrides(task, hook):
                raise TaskError(
                    f"In the task {task.name!r}, {name}() is not a hook; rename it {hook}(), or if it is a "
                    f"helper, _{name}()."
                )
    options |= {"copy": True, "autoreset_mode": "next_step"}  # which `_play` relies on, and no hook can see
    if "max_cycles" not in options:
        options.setdefault("max_timestep", _EPISODE_STEPS)
    unused = copy.deepcopy(task)
    bodies = options.get("num_boxes", 4) + task.num_crates
    count = next(size for size in (5, 7, 11) if size not in (bodies, bodies - task.num_crates))  # so axes cannot mix
    envs = BoxJumpVectorEnv(count, task=task, **options)
    envs.action_space.seed(0)
    actions = np.array([envs.action_space.sample() for _ in range(2 * envs.max_timestep + 10)])
    restarted = np.arange(count) % 2 == 1

    first = list(_play(envs, 0, actions, restarted))
    for moment in first:
        _check_bounds(envs, task, moment["observe"][0])
    again = list(_play(envs, 0, actions, restarted))
    fault = "gives different results for the same seed"
    remedy = "take random numbers only from `draw`, never a global generator, and keep nothing on self"
    _compare(task, first, again, slice(None), fault, remedy)

    for world in range(count):
        one = np.s_[world : world + 1]
        alone = BoxJumpVectorEnv(1, task=copy.deepcopy(unused), **options)
        fault = f"gives world {world} different results alone and in a batch"
        remedy = "never reduce or index across axis 0, the worlds, and draw as many numbers whatever they hold"
        _compare(task, first, list(_play(alone, world, actions[:, one], restarted[one])), one, fault, remedy)

    middle = max(envs.max_timestep // 2, _PARTIAL_RESET_STEP + 1)
    list(islice(_play(envs, 0, actions, restarted), middle + 1))
    restored = BoxJumpVectorEnv(count, task=unused, **options)
    restored.restore(envs.snapshot())
    rest = [_moment(restored, *restored.step(each)) for each in actions[middle:]]
    fault, remedy = "gives different results after a snapshot", "keep what changes in worlds.data, not on self"
    _compare(task, first[middle + 1 :], rest, slice(None), fault, remedy)

    for _ in range(_TRIAL_STARTS // count):
        _check_bounds(envs, task, envs.reset()[0])


def _play(envs: BoxJumpVectorEnv, seed: int, actions: NDArray[Any], restarted: NDArray[np.bool_]) -> Iterator[Moment]:
    obs, info = envs.reset(seed=seed)
    zeros = np.zeros(envs.num_envs)
    yield _moment(envs, obs, zeros, zeros, zeros, info)
    for step, each in enumerate(actions):
        if step == _PARTIAL_RESET_STEP:
            envs.reset(options={"reset_mask": restarted})
        yield _moment(envs, *envs.step(each))


def _moment(envs: BoxJumpVectorEnv, obs: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> Moment:
    """In the order in which a difference would spread."""
    worlds, simulation = envs.worlds, envs._simulation
    assert simulation.runner
    data, fresh = [array.copy() for array in worlds.data.values()], worlds.clock == 0
    return {
        "start": [getattr(worlds, name) for name in _START_FIELDS] + [np.where(fresh, array.T, 0).T for array in data],
        "reward": [info["agent_rewards"]],
        "terminated": [terminated],
        "observe": [obs],
        "score": [info["score"]],
        "marks": [simulation.runner.marks(simulation.state)],
        "": data,
    }


def _check_bounds(envs: BoxJumpVectorEnv, task: Task, obs: NDArray[np.float32]) -> None:
    layout = envs._simulation.layout
    low, high = layout.bounds()
    for column in range(layout.offsets["task"], layout.size):
        values = obs[..., column]
        if len(outside := values[(values < low[column]) | (values > high[column])]):
            with blaming(task, "observe"):
                raise TaskError(
                    f"{layout.names[column]} reads {outside[0]:g}, outside its bounds of {low[column]:g} to "
                    f"{high[column]:g}; clip it, or widen observation_bounds."
                )


def _compare(task: Task, expected: list[Moment], got: list[Moment], worlds: slice, fault: str, remedy: str) -> None:
    for wanted, found in zip(expected, got, strict=True):
        for hook, arrays in wanted.items():
            if len(arrays) != len(found[hook]) or not all(map(_are_close, [a[worlds] for a in arrays], found[hook])):
                where = f"{hook}()" if hook else "a hook that writes to data"
                raise TaskError(f"In the task {task.name!r}, {where} {fault}; {remedy}.")


def _are_close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """NumPy may sum in another order for another size of batch."""
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True)
