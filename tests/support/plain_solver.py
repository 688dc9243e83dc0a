"""The plain exact solver: list every reachable belief, then solve that MDP by policy iteration.

It knows nothing of the problem's structure, which makes it slow, and a fair check on `solve`.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

_ROUNDING = 1e-13  # a gain below this fraction of the largest value is no reason to change an action


class ExactSolution(NamedTuple):
    value: float
    q_values: dict


def solve_exactly(belief):
    """The optimal value and Q-values at a belief that is not terminal."""
    world = belief.world
    rewards, transitions = _belief_mdp(world, belief)
    beliefs, actions = rewards.shape
    every, policy = np.arange(beliefs), rewards.argmax(axis=1)
    tried = set()  # rounding could make two equally good policies each seem the better
    while True:
        system = sparse.eye_array(beliefs) - world.discount * transitions[every * actions + policy]
        values = spsolve(system.tocsc(), rewards[every, policy], permc_spec="NATURAL")
        q = rewards + world.discount * (transitions @ values).reshape(rewards.shape)
        improves = q.max(axis=1) > q[every, policy] + _ROUNDING * np.abs(values).max()
        tried.add(policy.tobytes())
        policy[improves] = q.argmax(axis=1)[improves]
        if policy.tobytes() in tried:
            return ExactSolution(float(q[0].max()), dict(zip(world.actions, q[0].tolist(), strict=True)))


def _belief_mdp(world, start):
    """Rewards (beliefs, actions) and transitions (beliefs * actions, beliefs). Terminal beliefs are left out."""
    beliefs, numbers = [start], {start: 0}
    rewards, probs, rows, columns = [], [], [], []
    for belief in beliefs:  # which grows meanwhile
        for action in world.actions:
            for observation, prob in belief.observation_probabilities(action).items():
                after = belief.update(action, observation)
                if after.is_terminal:
                    continue
                number = numbers.setdefault(after, len(beliefs))
                if number == len(beliefs):
                    beliefs.append(after)
                probs.append(prob)
                rows.append(len(rewards))
                columns.append(number)
            rewards.append(belief.expected_reward(action))
    transitions = sparse.csr_array((probs, (rows, columns)), shape=(len(rewards), len(beliefs)))
    return np.reshape(rewards, (len(beliefs), -1)), transitions
