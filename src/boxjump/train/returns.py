"""The targets that values learn from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def lambda_returns(
    rewards: NDArray[Any],
    next_values: NDArray[Any],
    played: NDArray[np.bool_],
    final: NDArray[np.bool_],
    discount: float,
    trace: float,
) -> NDArray[np.float32]:
    """G[t] = r[t] + discount ((1 - trace) V[t + 1] + trace G[t + 1]), as in Sutton and Barto, chapter 12.

    Rewards and next values have shape (decisions, worlds, values), and the flags (decisions, worlds). Nothing follows
    a `final` decision. One that ends its episode without being final is followed by V[t + 1] alone.
    Less V[t], these are PPO's generalised advantages; with V the greatest Q, they are Peng's Q(lambda).
    """
    returns = np.zeros(rewards.shape, np.float32)
    for now in reversed(range(len(rewards))):
        future = next_values[now]
        if now + 1 < len(rewards):
            future = future + trace * played[now + 1, :, None] * (returns[now + 1] - future)
        returns[now] = rewards[now] + discount * ~final[now, :, None] * future
    return returns
