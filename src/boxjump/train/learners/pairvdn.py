"""PairVDN (Buzzard, 2025): the team's value is the sum, round a ring, of a table for each agent and the next.

A table scores the pair's 4 x 4 actions from their two observations, so it can say "jump only if you do".
`policies/ring.py` finds the best joint action.
"""

import numpy as np
from jax import Array

from boxjump.policies.network import pair_tables
from boxjump.policies.ring import ring_value
from boxjump.train.learner import Parameters
from boxjump.train.q_learning import QLearner

_SHARED, _ADVANTAGES = QLearner.basis[:1], QLearner.basis[1:]


class PairVDN(QLearner):
    pairwise = True
    # A table is a shared value, plus an advantage for each row, for each column and for each entry.
    basis = np.vstack([np.kron(first, second) for first in (_SHARED, _ADVANTAGES) for second in (_SHARED, _ADVANTAGES)])

    def values(self, parameters: Parameters, features: Array, choices: Array) -> Array:
        values: Array = ring_value(pair_tables(self.layers(parameters), features), choices)
        return values[:, None]


LEARNER = PairVDN
