"""One round of play: an episode in every world, recorded at each decision."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boxjump.policies.evaluation import EVALUATION_SEED
from boxjump.policies.policy import Actions, Policy
from boxjump.train.settings import TrainSettings
from boxjump.vector_env import BoxJumpVectorEnv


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
    settings: TrainSettings,
    choose: Callable[[NDArray[np.float32]], Actions],
    generator: np.random.Generator,
    teacher: Policy | None = None,
    taught_worlds: int = 0,
) -> Episodes:
    """`choose` maps features to choices. A `teacher` gives advice everywhere, and itself plays the first
    `taught_worlds`. A world that ends early plays on, unrecorded, so that every round has one shape.
    """
    worlds, view = envs.num_envs, settings.view
    observation, _ = envs.reset(seed=int(generator.integers(EVALUATION_SEED - worlds)))
    observations, seen = [observation.copy()], [view.features(observation)]
    rows: list[tuple[NDArray[Any], ...]] = []
    advice: list[Actions] = []
    playing = np.ones(worlds, np.bool_)
    best_heights, team_returns = np.zeros(worlds, np.float32), np.zeros(worlds)
    for _ in range(settings.decisions):
        choices = choose(seen[-1])
        if teacher:
            advice.append(view.translate(observation, teacher(observation)))
            choices[:taught_worlds] = advice[-1][:taught_worlds]
        actions = view.translate(observation, choices)
        played, final, rewards = playing.copy(), np.zeros(worlds, np.bool_), np.zeros(choices.shape, np.float32)
        reached = observations[-1].copy()
        for _ in range(settings.hold):
            observation, reward, terminated, truncated, info = envs.step(actions)
            rewards += info["agent_rewards"] * playing[:, None]
            team_returns += reward * playing
            if (ended := playing & (terminated | truncated)).any():
                # To agents who see the clock, time running out is the end of the task. To others it is an
                # interruption, and the value of the last observation stands in for what would have followed.
                final |= ended & (terminated | envs.config.include_time)
                reached[ended], best_heights[ended] = observation[ended], info["best_height"][ended]
                playing &= ~ended
        reached[playing] = observation[playing]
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
