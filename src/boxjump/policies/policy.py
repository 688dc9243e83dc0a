"""The base class of policies: the forms of observation that they accept, and their checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boxjump.config import Config

Actions = NDArray[np.int64]


class Policy(ABC):
    """A team's behaviour. Get one from `load_policy`."""

    reads_observations: ClassVar[bool] = True  # if not, wrappers are free to rescale them

    def __init__(self, config: Config, observation_size: int, seed: int | None) -> None:
        self._config, self._agents = config, config.agents
        self._world_shape = (config.num_boxes, observation_size)
        self._generator = np.random.default_rng(seed)

    def reset(self) -> None:  # noqa: B027 - optional: only a stateful policy overrides it
        """Clear the state of the episode. The random generator is not reseeded, so episodes differ."""

    @overload
    def __call__(self, observations: Mapping[str, Any]) -> dict[str, int]: ...

    @overload
    def __call__(self, observations: ArrayLike) -> Actions: ...

    def __call__(self, observations: Mapping[str, Any] | ArrayLike) -> dict[str, int] | Actions:
        """Map (worlds, boxes, values) to (worlds, boxes), (boxes, values) to (boxes,), or a dict by agent to a dict."""
        if isinstance(observations, Mapping):
            actions = self._act(self._as_array(self._in_agent_order(observations), allowed_axes=(2,))[None])
            return dict(zip(self._agents, actions[0].tolist(), strict=True))
        array = self._as_array(observations, allowed_axes=(2, 3))
        if array.ndim == 3:
            return self._act(array)
        return self._act(array[None]).reshape(-1)

    @abstractmethod
    def _act(self, observations: NDArray[Any]) -> Actions:
        """Map checked observations (worlds, boxes, values) to a fresh array of actions (worlds, boxes)."""

    def _in_agent_order(self, observations: Mapping[str, Any]) -> list[Any]:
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
