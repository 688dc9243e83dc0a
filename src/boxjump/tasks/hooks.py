"""Calls a task's hooks, and checks what they return. Each refusal names the task and the hook."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boxjump.config import Config, Form, TaskValue
from boxjump.kernels.game.observation_layout import ObservationLayout
from boxjump.kernels.state import MAX_PLATFORMS
from boxjump.tasks.data import TaskData, check_data
from boxjump.tasks.interface import Draw, Start, Task, TaskError, Worlds, overrides
from boxjump.tasks.starts import Values, as_numbers, check_start, complete


class blaming:  # a class, as `contextmanager` would cost each hook several microseconds
    """Says where an error arose. With no task, it is the start given to `reset` that is at fault."""

    def __init__(self, task: Task | None, hook: str) -> None:
        self._task, self._hook = task, hook

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Exception):
            task = self._task
            where = "the start given to reset" if task is None else f"{self._hook}() of the task {task.name!r}"
            if isinstance(error, TaskError):
                error.args = (f"In {where}: {error}",)
            else:
                error.add_note(f"This was raised in {where}. Correct it, and call reset().")


def check_result(result: Any, **shapes: tuple[int | None, ...]) -> NDArray[Any]:
    """`shapes` gives each allowed shape by its axes' letters. None is any size."""
    array = as_numbers("the result", result)
    if array.shape in shapes.values():
        return array
    for shape in shapes.values():
        if len(shape) == array.ndim and all(size in (None, got) for size, got in zip(shape, array.shape, strict=True)):
            return array
    allowed = " or ".join(f"{_spell(tuple(letters))} = {_spell(shape, letters)}" for letters, shape in shapes.items())
    raise TaskError(f"the result has shape {array.shape}; return {allowed}, for E worlds of n agents.")


def _spell(sizes: tuple[Any, ...], letters: str = "") -> str:
    return str(tuple(letters[axis] if size is None else size for axis, size in enumerate(sizes))).replace("'", "")


def check_finite(array: NDArray[Any]) -> None:
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise TaskError(
            f"the result holds {'NaN' if np.isnan(array[index]) else 'infinity'} at {index}; "
            f"return finite numbers in all of {array.shape}, for fallen and absent boxes too."
        )


def unpack_start(start: Any, config: Config, worlds: int, bodies: int) -> tuple[Values, Values]:
    """Its checked fields, and its data."""
    if not isinstance(start, Start):
        raise TaskError(f"a boxjump.Start is needed, not {start!r:.60}.")
    return check_start(start, config, worlds, bodies), check_data({} if start.data is None else start.data, worlds)


def form_for(task: Task | None, config: Config, num_worlds: int = 1) -> Form:
    """The form in which an environment begins. A start may yet make it general."""
    general = bool(config.neighbours or config.include_body)
    if task is None:
        return Form(general)
    if task.num_crates and config.version != "v2":
        raise TaskError(
            f"The task {task.name!r} has crates, which the rules of {config.version} lack; use version='v2'."
        )
    lookalikes = {*range(MAX_PLATFORMS + 1), config.num_boxes, config.num_boxes + task.num_crates} - {1}
    if num_worlds in lookalikes and overrides(task, "start"):  # a misplaced axis would broadcast, and raise nothing
        _count_values(task, config)
    return Form(general or task.num_crates > 0, int(task.num_crates), _task_values(task, config))


def _task_values(task: Task, config: Config) -> tuple[TaskValue, ...]:
    names = task.observation_names
    if not overrides(task, "observe"):
        if names:
            raise TaskError(f"The task {task.name!r} has observation_names but no observe(); define it, or drop them.")
        return ()
    if names is None:
        names = [f"task_{index}" for index in range(_count_values(task, config))]
    taken = ObservationLayout(config).names
    if isinstance(names, str) or len({name for name in names if isinstance(name, str)} - {*taken}) != len(names):
        raise TaskError(
            f"The task {task.name!r} has observation_names={names!r}; use a list with a name for each value of "
            f"observe(), all different, and none of {', '.join(taken[:13])}."
        )
    try:
        low, high = (np.broadcast_to(np.asarray(bound, float), len(names)) for bound in task.observation_bounds)
        is_valid = bool((low <= high).all())
    except (ValueError, TypeError):
        is_valid = False
    if not is_valid:
        raise TaskError(
            f"The task {task.name!r} has observation_bounds={task.observation_bounds!r}; use (low, high), each one "
            f"number or {len(names)}, as observe() has that many values."
        )
    return tuple(map(TaskValue, names, low.tolist(), high.tolist()))


def _count_values(task: Task, config: Config) -> int:
    """Observe a trial start. It needs no simulation, so making an environment still compiles nothing."""
    task, bodies, generator = copy.copy(task), config.num_boxes + task.num_crates, np.random.default_rng(0)
    count = next(size for size in (11, 13, 17) if size not in (bodies, config.num_boxes))  # so that axes cannot mix
    draw = Draw(count, lambda size: generator.random((count, size)))
    with blaming(task, "start"):
        given, data = unpack_start(task.start(draw, config), config, count, bodies)
        values = complete(given, config, draw.uniform(0, 1, bodies))
    values |= {"in_play": values["present"], "clock": np.zeros(count, np.int32)}
    with blaming(task, "observe"):
        observed = task.observe(Worlds(**values, data=TaskData(data), config=config))
        return int(check_result(observed, Enk=(count, config.num_boxes, None)).shape[2])
