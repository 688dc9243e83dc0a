"""The plain exact solver: list every reachable belief, then solve that MDP by policy iteration.

It knows nothing of the problem's structure, which makes it slow, and a fair check on `solve`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from boxesworld.belief import Belief
from boxesworld.checks import shown
from boxesworld.world import Action, BoxWorld, Move

MAX_BELIEFS = 200_000  # admits 6 boxes of 4 items
_ROUNDING = 1e-13  # a gain below this fraction of the largest value is no reason to change an action


class ExactSolution(NamedTuple):
    value: float
    q_values: dict[Action, float]


def solve_exactly(world: BoxWorld, belief: Belief | None = None) -> ExactSolution:
    """The optimal value and Q-values at a belief, by default the initial one.

    Raises ValueError at once if more than MAX_BELIEFS beliefs might be reachable.
    """
    belief = world.initial_belief() if belief is None else belief
    if not isinstance(belief, Belief) or belief.world != world:
        raise ValueError(f"belief={shown(belief)} is not a belief in this world; start from world.initial_belief().")
    if belief.is_terminal:
        return ExactSolution(0.0, dict.fromkeys(world.actions, 0.0))
    if _most_beliefs(world, belief) > MAX_BELIEFS:
        raise ValueError(
            f"With {len(world.boxes):,} boxes and {len(world.items):,} items, this world may have more than "
            f"{MAX_BELIEFS:,} beliefs, the most that solve_exactly lists; use solve instead."
        )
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


def _most_beliefs(world: BoxWorld, belief: Belief) -> int:
    """Each closed box stays closed or shows one of its items; with a joint prior, one row fixes all that are shown."""
    closed = [action for action in world.actions if isinstance(action, Move) and action.box not in belief.seen]
    sights = math.prod(1 + len(belief.observation_probabilities(move)) for move in closed)
    if world.arrays.joint_contents is not None:
        sights = min(sights, len(world.arrays.joint_contents) << len(closed))
    return sights * len(world.locations)


def _belief_mdp(world: BoxWorld, start: Belief) -> tuple[NDArray[np.float64], sparse.csr_array]:
    """Rewards (beliefs, actions) and transitions (beliefs * actions, beliefs). Terminal beliefs are left out."""
    beliefs, numbers = [start], {start: 0}
    rewards: list[float] = []
    chances, rows, columns = [], [], []
    for belief in beliefs:  # which grows meanwhile
        for action in world.actions:
            for observation, chance in belief.observation_probabilities(action).items():
                after = belief.update(action, observation)
                if after.is_terminal:
                    continue
                number = numbers.setdefault(after, len(beliefs))
                if number == len(beliefs):
                    beliefs.append(after)
                chances.append(chance)
                rows.append(len(rewards))
                columns.append(number)
            rewards.append(belief.expected_reward(action))
    transitions = sparse.csr_array((chances, (rows, columns)), shape=(len(rewards), len(beliefs)))
    return np.reshape(rewards, (len(beliefs), -1)), transitions
