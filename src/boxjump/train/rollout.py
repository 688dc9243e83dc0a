"""One round of play: an episode in every world, recorded at each decision."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.policies.features import View
from boxjump.policies.policy import Actions, Policy
from boxjump.vector_env import BoxJumpVectorEnv

SEED_LIMIT = 10**9  # worlds from this seed up are kept for evaluation


class Episodes(NamedTuple):
    """Axes are decisions, worlds, agents and values. After a world's last decision, its rows are padding."""

    observations: NDArray[np.float32]  # one row more than the rest: a decision leads from row t to row t + 1
    features: NDArray[np.float32]  # likewise
    choices: NDArray[np.int32]  # (decisions, worlds, agents), as the network sees them
    rewards: NDArray[np.float32]  # (decisions, worlds, agents), summed over the steps that a choice is held for
    played: NDArray[np.bool_]  # (decisions, worlds): False for padding
    final: NDArray[np.bool_]  # (decisions, worlds): nothing can be earned after this decision
    best_heights: NDArray[np.float32]  # (worlds,)
    team_returns: NDArray[np.float64]  # (worlds,)
    advice: NDArray[np.int32] | None = None  # the choices that a teacher would have made


def play_round(
    envs: BoxJumpVectorEnv,
    view: View,
    choose: Callable[[NDArray[np.float32]], Actions],
    hold: int,
    generator: np.random.Generator,
    teacher: Policy | None = None,
    taught_worlds: int = 0,
) -> Episodes:
    """`choose` maps features to choices. A `teacher` gives advice everywhere, and itself plays the first
    `taught_worlds`. A world that ends early plays on, unrecorded, until the last one ends.
    """
    config, worlds = envs.config, envs.num_envs
    observation, _ = envs.reset(seed=int(generator.integers(SEED_LIMIT - worlds)))
    observations, seen = [observation.copy()], [view.features(observation)]
    rows: list[tuple[NDArray[Any], ...]] = []
    advice: list[Actions] = []
    playing = np.ones(worlds, np.bool_)
    best_heights, team_returns = np.zeros(worlds, np.float32), np.zeros(worlds)
    while playing.any():
        choices = choose(seen[-1])
        if teacher:
            advice.append(view.translate(observation, teacher(observation)))
            choices[:taught_worlds] = advice[-1][:taught_worlds]
        actions = view.translate(observation, choices)
        played, final, rewards = playing.copy(), np.zeros(worlds, np.bool_), np.zeros(choices.shape, np.float32)
        reached = observations[-1].copy()
        for held in range(1, hold + 1):
            observation, reward, terminated, truncated, info = envs.step(actions)
            rewards += info["agent_rewards"] * playing[:, None]
            team_returns += reward * playing
            if (ended := playing & (terminated | truncated)).any():
                # To agents who see the clock, time running out is the end of the task. To others it is an
                # interruption, and the value of the last observation stands in for what would have followed.
                final |= ended & (terminated | config.include_time)
                reached[ended], best_heights[ended] = observation[ended], info["best_height"][ended]
                playing &= ~ended
            if held == hold or not playing.any():
                reached[playing] = observation[playing]
                break
        observations.append(reached)
        seen.append(view.features(reached))
        rows.append((choices.astype(np.int32), rewards, played, final))
    choices_made, rewards, played, final = (np.stack(column) for column in zip(*rows, strict=True))
    return Episodes(
        np.stack(observations),
        np.stack(seen),
        choices_made,
        rewards,
        played,
        final,
        best_heights,
        team_returns,
        np.array(advice, np.int32) if teacher else None,
    )
