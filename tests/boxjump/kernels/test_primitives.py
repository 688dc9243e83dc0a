"""The primitives that cross lanes, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxjump.kernels.simd import (
    FLOATS,
    LANES,
    allocate,
    entry_point,
    lane_bits,
    layout,
    roll,
    store_lanes,
    table,
)

lane_values = st.lists(st.integers(-3, 3), min_size=LANES, max_size=LANES)


def cross_lanes(rows, up, rolled, signs, start):
    values = table(rows, 0)[0].value
    store_lanes(rolled, start, roll(values, up))
    store_lanes(signs, start, values > 0)
    return lane_bits(values > 0)


def run(values, *arguments):
    rows = allocate(layout(value=FLOATS), 1)
    rows["value"] = values
    return entry_point(cross_lanes, "crossing lanes", rows, *arguments).call(rows, *arguments)


@pytest.mark.parametrize("up", [True, False])
@given(values=lane_values, start=st.integers(0, 3), room=st.integers(1, LANES + 2))
def test_lanes_roll_round_a_ring_and_are_stored_only_as_far_as_the_array_goes(up, values, start, room):
    rolled, signs = np.full(2 * LANES, 9, np.float32), np.ones(2 * LANES, bool)
    expected_rolled, expected_signs, stored = rolled.copy(), signs.copy(), min(room, LANES)
    expected_rolled[start : start + stored] = np.roll(values, 1 if up else -1)[:stored]
    expected_signs[start : start + stored] = np.greater(values, 0)[:stored]
    bits = run(values, up, rolled[: start + room], signs[: start + room], start)
    assert (rolled.tolist(), signs.tolist()) == (expected_rolled.tolist(), expected_signs.tolist())
    assert bits == sum(1 << lane for lane, value in enumerate(values) if value > 0)
