"""The native engine under v0's rules, against mean scores measured on the original."""

import itertools

import numpy as np
import pytest
from original_scores import ROWS, allowance, best_round_the_ring, describe, play

ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="needs the scores and networks in ../shared"))


@pytest.mark.parametrize("row", ROWS or [ABSENT], ids=lambda row: row and describe(row))
def test_mean_height_and_team_return_match_the_original(row):
    for name, ours in play(row, row["episodes"]).items():
        assert abs(ours.mean() - row[name]["mean"]) <= allowance(row[name], ours), name


def test_the_ring_is_maximised_exactly():
    tables = np.random.default_rng(0).normal(size=(20, 5, 4, 4))
    joint = np.array(list(itertools.product(range(4), repeat=5)))
    totals = tables[:, np.arange(5), joint, np.roll(joint, -1, axis=1)].sum(-1)
    np.testing.assert_array_equal(best_round_the_ring(tables), joint[totals.argmax(1)])
