"""The rewards that learners are trained on: the game's, plus bonuses that fade. No score ever includes these."""

import numpy as np
from numpy.typing import NDArray

from boxjump.policies.readings import HEIGHT, STABLE, offsets
from boxjump.train.rollout import Episodes
from boxjump.train.settings import TrainSettings


def training_rewards(episodes: Episodes, settings: TrainSettings, progress: float) -> NDArray[np.float32]:
    """Each agent's reward, (decisions, worlds, agents), when `progress` (0 to 1) of the run is over."""
    env = settings.env
    # v0 and v1 divide rewards among agents and substeps. Undoing that lets one set of settings serve every version.
    sharers = env.num_boxes * env.physics_steps_per_action if env.rules.rewards_are_shares else 1
    tower = standing_heights(episodes.observations).max(axis=-1, keepdims=True)
    merit = settings.stable_bonus * tower - settings.middle_bonus * np.abs(offsets(env, episodes.observations))
    strength = max(0.0, 1 - progress / settings.bonus_fade)
    paid = settings.reward_scale * sharers * episodes.rewards
    return np.asarray(paid + strength * np.diff(merit, axis=0), np.float32)


def standing_heights(observations: NDArray[np.float32]) -> NDArray[np.float32]:
    """The height at which each box was last stable, or any lower that it has dropped to since. A jump leaves it be."""
    heights, stable = np.maximum(observations[..., HEIGHT], 0), observations[..., STABLE] == 1
    for now in range(1, len(heights)):
        heights[now] = np.where(stable[now], heights[now], np.minimum(heights[now], heights[now - 1]))
    return heights
