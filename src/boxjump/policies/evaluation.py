"""Score a team on fixed seeds."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from boxjump.config import Config, check_whole, make_config
from boxjump.policies.estimates import Estimate, estimate_mean
from boxjump.policies.loading import load_policy
from boxjump.policies.readings import HEIGHT, STABLE, VY, X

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
    episodes, seed = check_whole("episodes", episodes, 1, MAX_EPISODES), check_whole("seed", seed, 0)
    config = make_config(**env_options)
    scores = np.concatenate(list(_play_batches(policy, episodes, seed, threads, env_options)), axis=1)
    estimates = dict(zip(MEASURES, map(estimate_mean, scores), strict=True))
    return Evaluation(config=config, episodes=episodes, seed=seed, **estimates)


def _play_batches(
    policy: str | os.PathLike[str] | Team, episodes: int, seed: int, threads: int | None, env_options: dict[str, Any]
) -> Iterator[NDArray[np.float64]]:
    from boxjump.vector_env import BoxJumpVectorEnv

    for first in range(0, episodes, _BATCH_WORLDS):
        with closing(BoxJumpVectorEnv(min(_BATCH_WORLDS, episodes - first), threads=threads, **env_options)) as envs:
            team = policy if callable(policy) else load_policy(policy, envs, seed=seed + first)
            yield _play_batch(team, envs, seed + first)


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
        np.maximum(best_stable_height, _stable_height(envs.config, observations), out=best_stable_height, where=playing)
        team_return[playing] += reward[playing]
        ending = playing & (terminated | truncated)
        best_height[ending] = info["best_height"][ending]
        falls[ending] = _fallen(envs.config, observations[ending]).sum(axis=1)
        playing &= ~ending
    return scores


def _stable_height(config: Config, observations: NDArray[np.float32]) -> NDArray[np.float32]:
    from boxjump.game.rules import VY_UNIT  # this loads Numba

    heights = observations[..., HEIGHT]
    if config.rules.judged_before_move:  # so a box may have jumped since: take that move back. Down is positive
        heights = heights + observations[..., VY] * (VY_UNIT * config.substep_seconds / config.box_height)
    highest: NDArray[np.float32] = (heights * observations[..., STABLE]).max(axis=1)
    return highest


def _fallen(config: Config, observations: NDArray[np.float32]) -> NDArray[np.bool_]:
    if config.rules.fallen_when == "past the ends":
        return np.abs(observations[..., X]) > 1
    return observations[..., HEIGHT] <= -1
