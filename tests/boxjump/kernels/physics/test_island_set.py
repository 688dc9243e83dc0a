"""An island's bit is in a word for each run of 16 ranks that it crosses. Where those runs end must change no result."""

import numpy as np
import pytest
from fidelity import hold, place

from boxjump import BoxJumpVectorEnv

BOXES, ROW = 70, 52


@pytest.mark.parametrize("struck", [0, ROW // 2, ROW - 1])
def test_a_long_row_converges_as_one_island_at_any_ranks(struck):
    """Only the contacts near the struck box are unconverged at first, so the other words must hear of it."""

    def row_after_a_blow(boxes_before):
        envs = BoxJumpVectorEnv(1, num_boxes=BOXES, fixed_rotation=True, spacing=3, friction=0)
        envs.reset(seed=0)
        lone = np.arange(BOXES - ROW)
        x = np.concatenate([60 + 1.015 * np.arange(ROW), 2 + 2 * lone + 130 * (lone >= boxes_before)])
        place(envs, x=x, y=0.515)
        hold(envs, 0, 3)
        envs._simulation.state.set_box_fields(0, vx=(np.arange(BOXES) == struck) * (3.0 if struck < ROW - 1 else -3.0))
        hold(envs, 0, 1)
        return envs._simulation.state.box_fields(0, "vx")[0][:ROW]

    expected = row_after_a_blow(0)
    assert np.count_nonzero(abs(expected) > 1e-6) > 16
    for boxes_before in (2, 6, 10, 14):  # even, as the order of the contacts goes by a rank's parity
        assert row_after_a_blow(boxes_before).tobytes() == expected.tobytes()
