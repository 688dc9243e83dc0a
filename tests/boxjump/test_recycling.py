import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxjump import BoxJumpVectorEnv
from boxjump.recycling import Recycler

SHAPE = (64, 16, 13)
HOLDS = [
    lambda array: array,
    lambda array: array[3:, ::2],
    lambda array: array.reshape(-1).view(np.uint32).view(np.float32),
    lambda array: array.T[1][2],
    memoryview,
    np.from_dlpack,
]


def address(array):
    return array.__array_interface__["data"][0]


@given(st.lists(st.tuples(st.sampled_from(HOLDS), st.lists(st.integers(0, 29), max_size=3)), max_size=30))
def test_what_is_still_held_in_any_way_is_never_overwritten(script):
    recycler, held = Recycler(SHAPE, np.float32), {}
    for number, (hold, dropped) in enumerate(script):
        array = recycler.take()
        array[:] = number
        held[number] = hold(array)
        del array
        for old in dropped:
            held.pop(old, None)
        assert all((np.asarray(kept) == value).all() for value, kept in held.items())


def test_a_tensor_keeps_its_memory():
    torch = pytest.importorskip("torch", reason="needs the sb3 or torchrl extra")
    recycler = Recycler(SHAPE, np.float32)
    tensor = torch.from_numpy(recycler.take())[1:]
    assert not np.shares_memory(recycler.take(), tensor.numpy())


def test_a_loop_over_a_batch_needs_no_new_memory_and_kept_results_stay_as_they_were():
    envs = BoxJumpVectorEnv(256, num_boxes=16, fixed_rotation=True)
    first = envs.reset(seed=0)[0][5]
    expected, addresses, decoys = first.copy(), set(), []
    for _ in range(12):
        obs = envs.step(np.full((256, 16), 1))[0]
        decoys.append(np.empty_like(obs))  # would take the place of a freed array
        addresses.add(address(obs))
    assert len(addresses) <= 3
    assert obs.flags.writeable
    assert obs.flags.c_contiguous
    np.testing.assert_array_equal(first, expected)
