"""The base class of policies: the forms of observation that they accept, and their checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boxjump.config import Config
from boxjump.kernels.game.observation_layout import BODY_VALUES, Column

Actions = NDArray[np.int64]
ACTION_PAIRS = np.array([(0, 0), (-1, 0), (1, 0), (0, 1)], np.float32)  # the continuous actions that play as each


def _fill_absent(observations: Mapping[str, Any], agents: list[str]) -> list[Any]:
    """A row for every agent. PettingZoo leaves out an absent one, which here reads as fallen, with another's clock."""
    absent = np.array(next(iter(observations.values())), np.float32, ndmin=1)
    absent[: len(BODY_VALUES)] = 0
    absent[Column.HEIGHT : Column.HEIGHT + 1] = -1
    return [observations.get(agent, absent) for agent in agents]


class Policy(ABC):
    """A team's behaviour. Get one from `load_policy`."""

    reads_observations: ClassVar[bool] = True  # if not, wrappers are free to rescale them
    _has_task = False  # so that some agents may be absent

    def __init__(self, config: Config, observation_size: int, seed: int | None) -> None:
        self._config, self._agents = config, config.agents
        self._world_shape = (config.num_boxes, observation_size)
        self._generator = np.random.default_rng(seed)

    def reset(self) -> None:  # noqa: B027 - optional: only a stateful policy overrides it
        """Clear the state of the episode. The random generator is not reseeded, so episodes differ."""

    @overload
    def __call__(self, observations: Mapping[str, Any]) -> dict[str, Any]: ...

    @overload
    def __call__(self, observations: ArrayLike) -> NDArray[Any]: ...

    def __call__(self, observations: Mapping[str, Any] | ArrayLike) -> dict[str, Any] | NDArray[Any]:
        """Map (worlds, boxes, values) to (worlds, boxes), (boxes, values) to (boxes,), or a dict by agent to a dict.

        With `continuous_actions`, each action is a pair.
        """
        if isinstance(observations, Mapping):
            actions = self._play(self._as_array(self._in_agent_order(observations), allowed_axes=(2,))[None])[0]
            each = zip(self._agents, actions.tolist() if actions.ndim == 1 else actions, strict=True)
            return {agent: action for agent, action in each if agent in observations}
        array = self._as_array(observations, allowed_axes=(2, 3))
        return self._play(array) if array.ndim == 3 else np.asarray(self._play(array[None])[0])

    def _play(self, observations: NDArray[Any]) -> NDArray[Any]:
        actions = self._act(observations)
        return ACTION_PAIRS[actions] if self._config.continuous_actions and actions.ndim == 2 else actions

    @abstractmethod
    def _act(self, observations: NDArray[Any]) -> NDArray[Any]:
        """Map checked observations (worlds, boxes, values) to a fresh array of actions (worlds, boxes), or pairs."""

    def _in_agent_order(self, observations: Mapping[str, Any]) -> list[Any]:
        if self._has_task and observations and observations.keys() < set(self._agents):
            return _fill_absent(observations, self._agents)
        if observations.keys() != set(self._agents):
            missing = [agent for agent in self._agents if agent not in observations]
            problem = f"lack {missing[0]!r}" if missing else f"include {(observations.keys() - self._agents).pop()!r}"
            raise ValueError(
                f"The observations {problem}, but this policy plays {self._agents[0]} to {self._agents[-1]}; "
                "pass the whole dict from the environment that it was loaded for."
            )
        return [observations[agent] for agent in self._agents]

    def _as_array(self, observations: Any, allowed_axes: tuple[int, ...]) -> NDArray[Any]:
        try:
            array = np.asarray(observations)
        except ValueError:  # ragged, as the (observations, info) pair from reset() is
            array = np.empty(0, object)
        if array.dtype.kind not in "fiu":
            raise ValueError(
                f"The observations ({type(observations).__name__}) are not an array of numbers; "
                "pass only the first value that reset() or step() returned."
            )
        if array.ndim not in allowed_axes or array.shape[-2:] != self._world_shape:
            boxes, values = self._world_shape
            raise ValueError(
                f"The observations have shape {array.shape}, but this policy takes ({boxes}, {values}) or "
                f"(worlds, {boxes}, {values}); call load_policy with the environment that they come from."
            )
        return array
