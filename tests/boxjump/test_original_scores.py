"""The native engine under v0's rules, against mean scores measured on the original."""

import pytest
from original_scores import ROWS, allowance, describe, play

ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="needs the scores and networks in ../shared"))


@pytest.mark.parametrize("row", ROWS or [ABSENT], ids=lambda row: row and describe(row))
def test_mean_height_and_team_return_match_the_original(row):
    for name, ours in play(row, row["episodes"]).items():
        assert abs(ours.mean() - row[name]["mean"]) <= allowance(row[name], ours), name
