"""BoxesWorld as a Gymnasium environment."""

import os
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from boxesworld._model.formatting import short_repr
from boxesworld._model.spaces import TERMINAL, Observation, State
from boxesworld.belief import Belief
from boxesworld.generate import standard_example
from boxesworld.simulation import DEFAULT_MAX_STEPS
from boxesworld.world import BoxWorld
from boxesworld.worldfile import load_world

ENV_ID = "BoxesWorld-v0"


class BoxesWorldEnv(gymnasium.Env[dict[str, Any], int | np.integer[Any]]):
    """`world` is a BoxWorld or the path of a world file; by default, the standard example.

    Action `a` is `world.actions[a]`. An observation has `location` (0 for the spawn, else the box's number) and `item`
    (an index into `world.observations`); with `observe_belief`, also `belief`, the (boxes, items) table of marginals.
    Rewards are not discounted.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        world: BoxWorld | str | os.PathLike[str] | None = None,
        *,
        observe_belief: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if observe_belief not in (True, False):
            raise ValueError(f"observe_belief={short_repr(observe_belief)} is not allowed; use True or False.")
        if isinstance(world, str | os.PathLike):
            world = load_world(world)
        elif world is None:
            world = standard_example()
        elif not isinstance(world, BoxWorld):
            raise ValueError(f"world={short_repr(world)} is not a world; give a BoxWorld or the path of a world file.")
        self.world, self.render_mode, self._observe_belief = world, render_mode, observe_belief
        boxes, items = len(world.boxes), len(world.items)
        parts: dict[str, spaces.Space[Any]] = {
            "location": spaces.Discrete(boxes + 1),
            "item": spaces.Discrete(items + 1),
        }
        if observe_belief:
            parts["belief"] = spaces.Box(0, 1, (boxes, items), np.float32)
        self.observation_space = spaces.Dict(parts)
        self.action_space = spaces.Discrete(boxes + 1)
        self._belief = world.initial_belief()
        self._state: State | None = None  # until the first reset

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "world" and "world" in vars(self):
            sizes = len(self.world.boxes), len(self.world.items)
            if not isinstance(value, BoxWorld) or (len(value.boxes), len(value.items)) != sizes:
                raise ValueError(
                    f"world={short_repr(value)} does not fit the spaces, which are for {sizes[0]} boxes and {sizes[1]} "
                    "items; assign a BoxWorld of that size, or make a new environment."
                )
            self._state = None  # the episode under way was of the other world
        elif name == "render_mode" and value not in (None, "rgb_array"):
            raise ValueError(f'render_mode={short_repr(value)} is unknown; use "rgb_array" or None.')
        super().__setattr__(name, value)

    @property
    def observe_belief(self) -> bool:
        """Fixed once the environment is made, as the spaces depend on it."""
        return self._observe_belief

    @property
    def belief(self) -> Belief:
        """The exact belief, which any BoxesWorld policy accepts."""
        return self._belief

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Draw new contents from the prior. There are no options."""
        if options:
            raise ValueError(f"options={short_repr(options)} is unknown; this environment has none, so leave it out.")
        super().reset(seed=seed)
        self._belief = self.world.initial_belief()
        self._state = self._belief.sample(self.np_random)
        return self._observe(None), {}

    def step(self, action: int | np.integer[Any]) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        world, state = self.world, self._state
        if state is None or state == TERMINAL:
            raise gymnasium.error.ResetNeeded("No episode is under way; call reset() first.")
        too_large = isinstance(action, int) and abs(action) > len(world.boxes)  # Gymnasium 1.2 would overflow
        if isinstance(action, bool) or too_large or not self.action_space.contains(action):
            raise ValueError(
                f"The action {short_repr(action)} is not allowed; give a whole number from 0 to {len(world.boxes)}, "
                "such as world.action_index(Move(1))."
            )
        chosen = world.actions[int(action)]
        self._state = world.transition(state, chosen)
        seen = world.observation(chosen, self._state)
        self._belief = self._belief.update(chosen, seen)
        return self._observe(seen), world.reward(state, chosen), self._belief.is_terminal, False, {}

    def render(self) -> Any:
        """The map with the agent's belief, as a (height, width, 3) array of bytes; None without a render mode."""
        if self.render_mode is None:
            return None
        from boxesworld.plot.world import draw_world

        return np.array(draw_world(self.world, None, self._belief, turned=False).image(dpi=72))

    def _observe(self, seen: Observation) -> dict[str, Any]:
        observation: dict[str, Any] = {
            "location": np.int64(self._belief.box or 0),
            "item": np.int64(self.world.observation_index(seen)),
        }
        if self._observe_belief:
            observation["belief"] = self._belief.marginals().astype(np.float32)
        return observation


# The id "boxesworld.env:BoxesWorld-v0" has Gymnasium import this module first.
gymnasium.register(ENV_ID, "boxesworld.env:BoxesWorldEnv", max_episode_steps=DEFAULT_MAX_STEPS)
