"""One world and the team that plays it, seen as scenes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boxjump.box_env import BoxJumpEnvironment
    from boxjump.policies import Policy
    from boxjump.render.scene import Scene


class Game:
    """Starts at the beginning of its first episode. Later episodes continue the seed's stream."""

    def __init__(self, env: "BoxJumpEnvironment", policy: "Policy", seed: int | None) -> None:
        self._env, self._policy = env, policy
        self.restart(seed)

    @property
    def scene(self) -> "Scene":
        return self._env._scene(0)

    @property
    def is_over(self) -> bool:
        return not self._env.agents

    def restart(self, seed: int | None = None) -> None:
        self._observations, _ = self._env.reset(seed=seed)
        self._policy.reset()

    def step(self, overrides: Mapping[int, int] | None = None) -> None:
        """Let the team act, except for the boxes that `overrides` gives an action."""
        actions = self._policy(self._observations)
        for box, action in (overrides or {}).items():
            actions[self._env.agents[box]] = action
        self._observations, *_ = self._env.step(actions)

    def episode(self) -> Iterator["Scene"]:
        """Play the next episode, yielding its start and the scene after each step."""
        if self.is_over:
            self.restart()
        yield self.scene
        while not self.is_over:
            self.step()
            yield self.scene


@contextmanager
def open_game(options: dict[str, Any], team: str, seed: int | None) -> Iterator[Game]:
    from boxjump.policies.loading import find_policy, load_policy

    find_policy(team)  # a wrong name need not wait for the engine

    from boxjump.box_env import BoxJumpEnvironment

    with closing(BoxJumpEnvironment(**options)) as env:
        yield Game(env, load_policy(team, env, seed=seed), seed)
