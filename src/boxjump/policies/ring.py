"""PairVDN's ring: the team's value is a sum of tables, one for each agent i and the next, i + 1.

Tables have shape (worlds, agents, 4, 4), by agent i's action and then the next agent's. Arrays are NumPy's or JAX's.
"""

from typing import Any


def ring_pairs(features: Any) -> Any:
    """Each agent's features (worlds, agents, values), followed by those of the next agent round the ring."""
    xp = features.__array_namespace__()
    return xp.concat([features, xp.roll(features, -1, axis=1)], axis=-1)


def ring_value(tables: Any, actions: Any) -> Any:
    """The value (worlds,) of the joint actions (worlds, agents)."""
    xp = tables.__array_namespace__()
    chosen = actions[..., None] == xp.arange(tables.shape[-1])
    return xp.sum(tables * (chosen[..., :, None] & xp.roll(chosen, -1, axis=1)[..., None, :]), axis=(1, 2, 3))


def best_round_the_ring(tables: Any) -> Any:
    """The joint actions of the greatest value, exactly, in time linear in the number of agents. NumPy only.

    Fixing the first agent's action cuts the ring into a chain, which dynamic programming solves.
    """
    xp = tables.__array_namespace__()
    worlds, agents = xp.arange(len(tables)), tables.shape[1]
    tables = tables.transpose(1, 2, 3, 0).copy()  # with worlds last, each maximum runs over whole rows
    best = [tables[0]]  # best[i][a, b]: the first i + 1 tables' greatest sum, if agent 0 takes a and agent i + 1, b
    for agent in range(1, agents):
        best.append((best[-1][:, :, None] + tables[agent]).max(axis=1))
    actions = xp.empty((len(worlds), agents), xp.int64)
    actions[:, 0] = first = following = best[-1].diagonal().argmax(axis=1)  # the chain ends at the agent that began it
    for agent in range(agents - 1, 0, -1):
        sums = best[agent - 1][first, :, worlds] + tables[agent][:, following, worlds].T
        actions[:, agent] = following = sums.argmax(axis=1)
    return actions
