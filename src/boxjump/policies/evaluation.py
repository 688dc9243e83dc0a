"""Score a team on fixed seeds."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from _boxcommon.checks import check_whole
from boxjump.config import Config, make_config
from boxjump.policies.estimates import Estimate, estimate_mean
from boxjump.policies.loading import load_policy
from boxjump.policies.readings import fallen, stable_heights

EVALUATION_SEED = 1_000_000_000  # seeds from here up are kept out of tuning and training
DEFAULT_EPISODES, MAX_EPISODES = 200, 10_000_000
MEASURES = ("best_height", "best_stable_height", "falls", "team_return")
_BATCH_WORLDS = 256  # fixed, so that a policy's own random draws do not depend on the machine

Team = Callable[[NDArray[np.float32]], ArrayLike]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Means over the episodes, each with its 95 % confidence interval."""

    config: Config
    episodes: int
    seed: int
    best_height: Estimate  # the red line at the end
    best_stable_height: Estimate  # the greatest height at which a box was stable after a step
    falls: Estimate  # boxes that are fallen at the end
    team_return: Estimate


def evaluate(
    policy: str | os.PathLike[str] | Team,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = EVALUATION_SEED,
    threads: int | None = None,
    **env_options: Any,
) -> Evaluation:
    """Play `episodes` episodes, of which the i-th starts from `seed` + i. Other keywords are the game's options.

    `policy` is a name or a path, as for `load_policy`, or any function from observations (worlds, boxes, values) to
    actions (worlds, boxes). If that has a `reset()` method, it is called before each batch of up to 256 episodes.
    """
    episodes, seed = check_episodes(episodes), check_whole("seed", seed, 0)
    config = make_config(**env_options)
    scores = np.concatenate(list(_play_batches(policy, episodes, seed, threads, env_options)), axis=1)
    estimates = dict(zip(MEASURES, map(estimate_mean, scores), strict=True))
    return Evaluation(config=config, episodes=episodes, seed=seed, **estimates)


def check_episodes(episodes: Any, name: str = "episodes") -> int:
    return check_whole(name, episodes, 1, MAX_EPISODES)


def find_misfit(policy: str | os.PathLike[str] | Team, **env_options: Any) -> ValueError | None:
    """The refusal that `evaluate` would give this policy in this game, if any. A fault of the game itself is raised."""
    from boxjump.vector_env import BoxJumpVectorEnv

    with closing(BoxJumpVectorEnv(threads=1, **env_options)) as envs:
        try:
            _team(policy, envs, seed=0)
        except ValueError as refusal:
            return refusal
    return None


def _team(policy: str | os.PathLike[str] | Team, envs: Any, seed: int) -> Team:
    return policy if callable(policy) else load_policy(policy, envs, seed=seed)


def _play_batches(
    policy: str | os.PathLike[str] | Team, episodes: int, seed: int, threads: int | None, env_options: dict[str, Any]
) -> Iterator[NDArray[np.float64]]:
    from boxjump.vector_env import BoxJumpVectorEnv

    for first in range(0, episodes, _BATCH_WORLDS):
        with closing(BoxJumpVectorEnv(min(_BATCH_WORLDS, episodes - first), threads=threads, **env_options)) as envs:
            yield _play_batch(_team(policy, envs, seed + first), envs, seed + first)


def _play_batch(team: Team, envs: Any, seed: int) -> NDArray[np.float64]:
    """Each world's first episode: a row for each of MEASURES, and a column for each world."""
    scores = np.zeros((len(MEASURES), envs.num_envs))
    best_height, best_stable_height, falls, team_return = scores
    observations, _ = envs.reset(seed=seed)
    if hasattr(team, "reset"):
        team.reset()
    playing = np.ones(envs.num_envs, np.bool_)
    while playing.any():
        observations, reward, terminated, truncated, info = envs.step(team(observations))
        standing = stable_heights(envs.config, observations).max(axis=1)
        np.maximum(best_stable_height, standing, out=best_stable_height, where=playing)
        team_return[playing] += reward[playing]
        ending = playing & (terminated | truncated)
        best_height[ending] = info["best_height"][ending]
        falls[ending] = fallen(envs.config, observations[ending]).sum(axis=1)
        playing &= ~ending
    return scores
