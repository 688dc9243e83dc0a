"""What a task's author writes against."""

import inspect
import math
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _boxcommon.checks import check_whole
from boxjump.config import Config

STEP_HOOKS = "reward", "terminated", "observe", "score"  # in the order in which a step calls them


class TaskError(ValueError):
    """A mistake in a task or a start."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Start:
    """How W worlds begin. Each field broadcasts to its shape, and is the plain game's if left out.

    Bodies are the agents, then the task's crates. Units are metres, seconds and radians.
    """

    x: ArrayLike | None = None
    """(W, bodies): of the centre, from the floor's left end."""
    y: ArrayLike | None = None
    """(W, bodies): of the centre, above the floor's surface. By default, resting on the floor."""
    angle: ArrayLike | None = None
    """(W, bodies): anticlockwise."""
    vx: ArrayLike | None = None
    """(W, bodies)."""
    vy: ArrayLike | None = None
    """(W, bodies)."""
    spin: ArrayLike | None = None
    """(W, bodies)."""
    width: ArrayLike | None = None
    """(W, bodies)."""
    height: ArrayLike | None = None
    """(W, bodies)."""
    density: ArrayLike | None = None
    """(W, bodies): 1 by default. A box's forces scale with its mass, so unlike boxes move alike."""
    strength: ArrayLike | None = None
    """(W, bodies): multiplies a box's push and jump."""
    present: ArrayLike | None = None
    """(W, bodies): False leaves a body out of this episode."""
    gravity: ArrayLike | None = None
    """(W,)."""
    friction: ArrayLike | None = None
    """(W,)."""
    platforms: ArrayLike | None = None
    """(W, up to 8, 4): fixed blocks, each as left, right, bottom and top. One of no width is absent."""
    data: Mapping[str, ArrayLike] | None = None
    """The task's memory: arrays of shape (W, ...), or single numbers."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Worlds:
    """One moment of E worlds. The arrays are read-only, and the bodies are the agents in order, then the crates."""

    x: NDArray[np.float32]
    """(E, bodies), as are the fields down to `present`. Each means what it does in `Start`."""
    y: NDArray[np.float32]
    angle: NDArray[np.float32]
    vx: NDArray[np.float32]
    vy: NDArray[np.float32]
    spin: NDArray[np.float32]
    width: NDArray[np.float32]
    height: NDArray[np.float32]
    density: NDArray[np.float32]
    strength: NDArray[np.float32]
    stable: NDArray[np.bool_]
    in_play: NDArray[np.bool_]
    """False for a body that is absent, or has fallen off."""
    present: NDArray[np.bool_]
    gravity: NDArray[np.float32]
    """(E,), as are the fields down to `clock`."""
    friction: NDArray[np.float32]
    best_height: NDArray[np.float64]
    clock: NDArray[np.int32]
    """Steps taken in this episode."""
    platforms: NDArray[np.float32]
    """(E, 8, 4), with zeros for those that are absent."""
    data: MutableMapping[str, Any]
    """The arrays of `Start.data`, now (E, ...). Hooks may write into them; `before` and `after` share them."""
    config: Config
    """The environment's options. `config.num_boxes` is the number of agents, n."""
    actions: Any = None
    """Only in `after`: the step's actions, (E, n), or (E, n, 2) if they are continuous."""
    rewards: Any = None
    """Only in `after`: the plain game's rewards for the step, (E, n)."""

    def __repr__(self) -> str:
        return f"Worlds({len(self.x)} of {self.x.shape[1]} bodies, data={list(self.data)})"


class Draw:
    """Random numbers for the W worlds that begin now, each from its own stream. Every result is (W, *shape).

    The limits may be arrays that broadcast to that shape.
    """

    def __init__(self, num_worlds: int, source: Callable[[int], NDArray[np.float64]]) -> None:
        self.num_worlds = num_worlds
        """W."""
        self._source = source

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, *shape: int) -> NDArray[np.float64]:
        """From `low` up to `high`."""
        low, high, unit = self._draw(low, high, shape)
        return low + (high - low) * unit

    def integers(self, low: ArrayLike, high: ArrayLike, *shape: int) -> NDArray[np.int64]:
        """From `low` to `high` - 1."""
        first, stop, unit = self._draw(low, high, shape)
        if (stop <= first).any() or (first % 1).any() or (stop % 1).any():
            raise TaskError(f"draw.integers needs whole numbers with low under high, not {low!r} and {high!r}.")
        return (first + np.floor((stop - first) * unit)).astype(np.int64)

    def normal(self, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0, *shape: int) -> NDArray[np.float64]:
        """Gaussian."""
        mean, deviation, unit = self._draw(mean, deviation, shape)
        radius, angle = np.sqrt(-2 * np.log1p(-unit)), self.uniform(0, math.tau, *shape)  # the Box-Muller transform
        return np.asarray(mean + deviation * radius * np.cos(angle))

    def _draw(self, first: ArrayLike, second: ArrayLike, shape: tuple[int, ...]) -> tuple[NDArray[np.float64], ...]:
        sizes = [check_whole("a draw's size", size, 0, 2**20) for size in shape]
        unit = self._source(math.prod(sizes)).reshape(self.num_worlds, *sizes)
        limits = np.asarray(first, float), np.asarray(second, float)
        try:
            return *(np.broadcast_to(limit, unit.shape) for limit in limits), unit
        except ValueError:
            raise TaskError(
                f"A draw's limits have shapes {limits[0].shape} and {limits[1].shape}, which do not broadcast to "
                f"{unit.shape}; give its sizes after the limits, as in draw.uniform(0, 1, config.num_boxes)."
            ) from None


class Task:
    """Subclass this, and override any of the hooks. What is left out is as in the plain game.

    Hooks see the whole batch at once, and must treat each world by itself. Keep what changes in `worlds.data` rather
    than on `self`, and take random numbers only from `draw`. `check_task` tries all of that.
    """

    name: str = "Task"
    """By default, the class's."""
    version: int = 1
    """Raise it when the task changes, so that older snapshots and results are not mistaken for its own."""
    num_crates: int = 0
    """Bodies that follow the agents, and move but never act."""
    observation_names: Sequence[str] | None = None
    """A name for each value that `observe` appends."""
    observation_bounds: tuple[ArrayLike, ArrayLike] = (-math.inf, math.inf)
    """The least and the greatest of those values: one number each, or one for each value."""

    _arguments: dict[str, Any]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" not in vars(cls):  # so that a changed task never passes for the one that it extends
            cls.name = cls.__name__

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """Notes the constructor's arguments, which stored files record as the task's parameters."""
        task, given = super().__new__(cls), {}
        with suppress(TypeError):  # `__init__` will say what is wrong with them
            bound = inspect.signature(cls.__init__).bind_partial(task, *arguments, **keywords)
            bound.apply_defaults()
            given = dict(list(bound.arguments.items())[1:])
            for name, parameter in bound.signature.parameters.items():
                given |= given.pop(name) if parameter.kind is parameter.VAR_KEYWORD else {}
        vars(task)["_arguments"] = given
        return task

    def __init__(self) -> None:
        pass

    def start(self, draw: Draw, config: Config) -> Start:
        """How the `draw.num_worlds` worlds that begin now do so."""
        return Start()

    def observe(self, worlds: Worlds) -> ArrayLike:
        """(E, n, k): values to append to each agent's observation."""
        return np.zeros((len(worlds.x), worlds.config.num_boxes, 0))

    def reward(self, before: Worlds, after: Worlds) -> ArrayLike:
        """(E,) for everyone, or (E, n). It replaces the plain game's, which is `after.rewards`."""
        return np.asarray(after.rewards)

    def terminated(self, worlds: Worlds) -> ArrayLike:
        """(E,): True where the episode ends now. The options' own endings still apply."""
        return np.zeros(len(worlds.x), np.bool_)

    def score(self, worlds: Worlds) -> ArrayLike:
        """(E,): `info["score"]`. Evaluation reports its value at the end of each episode."""
        return worlds.best_height

    def marks(self, worlds: Worlds) -> ArrayLike:
        """(E, m, 4): rectangles to draw, each as left, right, bottom and top. One of no width is left out."""
        return np.zeros((len(worlds.x), 0, 4))


def overrides(task: Task, hook: str) -> bool:
    return getattr(getattr(task, hook), "__func__", None) is not getattr(Task, hook)
