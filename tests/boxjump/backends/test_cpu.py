"""Threads share a step's blocks, and tiles a long row. Neither may change a result."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fidelity import contact_rows, hold, place

from boxjump import BoxJumpVectorEnv, load_policy
from boxjump.backends import cpu
from boxjump.kernels.simd import LANES

WORLDS = 5 * LANES + 3


@pytest.fixture(autouse=True)
def _threads_for_small_batches(monkeypatch):
    monkeypatch.setattr(cpu, "ROWS_PER_THREAD", 1)


def started(threads, **options):
    envs = BoxJumpVectorEnv(WORLDS, threads=threads, **{"num_boxes": 6} | options)
    envs.reset(seed=0)
    return envs


def played(envs, convert=np.asarray):
    actions = np.random.default_rng(0).integers(0, 4, (30, *envs.action_space.shape))
    return b"".join(envs.step(convert(step))[0].tobytes() for step in actions)


@pytest.mark.parametrize(
    "convert",
    [
        np.int32,
        np.uint8,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a.astype(">i8"),
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_actions_mean_the_same_in_any_type_and_order(convert):
    assert played(started(5), convert) == played(started(1))


@pytest.mark.parametrize(("kind", "bad"), [(np.int32, 4), (np.int32, -1), (np.int64, 2**32), (np.int64, -(2**63))])
@pytest.mark.parametrize("world", [0, WORLDS - 1])
def test_a_bad_action_in_any_threads_share_moves_no_world(kind, bad, world):
    envs = started(5)
    actions = np.ones(envs.action_space.shape, kind)
    actions[world, 5] = bad
    with pytest.raises(ValueError, match=f"{bad} for box 5 of world {world} "):
        envs.step(actions)
    assert played(envs) == played(started(1))


def test_a_pile_up_in_one_threads_share_is_finished_without_replaying_the_others():
    def play(threads):
        envs, rng = started(threads, num_boxes=20, physics_steps_per_action=3), np.random.default_rng(0)
        place(envs, 3 * LANES, x=15 + rng.uniform(-0.4, 0.4, 20), y=np.linspace(3, 3.8, 20))
        obs = hold(envs, 2, 5)
        assert contact_rows(envs) > 190
        return obs

    calm = hold(started(1, num_boxes=20, physics_steps_per_action=3), 2, 5)
    assert play(5).tobytes() == play(1).tobytes()
    assert np.flatnonzero((play(5) != calm).any(axis=(1, 2))).tolist() == [3 * LANES]


def test_a_step_given_up_during_a_pile_up_asks_for_a_reset(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    envs = started(2, num_boxes=20)
    place(envs, 0, x=15 + np.linspace(-0.4, 0.4, 20), y=np.linspace(3, 3.8, 20))
    with monkeypatch.context() as patch:
        patch.setattr(cpu, "allocate", interrupt)
        with pytest.raises(KeyboardInterrupt):
            hold(envs, 0, 1)
    with pytest.raises(RuntimeError, match="reset"):
        hold(envs, 0, 1)
    envs.reset(seed=0)
    assert played(envs) == played(started(1, num_boxes=20))


def test_several_python_threads_can_each_step_a_threaded_batch():
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: played(started(3)), range(6))) == {played(started(1))}


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("policy", ["random", "crowd"])
def test_a_long_row_plays_the_same_wherever_other_worlds_let_it_be_cut(fixed, policy):
    options = {"num_boxes": 70, "fixed_rotation": fixed, "spacing": 1.1, "random_spacing": 0.04}
    batch, alone = BoxJumpVectorEnv(LANES, **options), BoxJumpVectorEnv(1, **options)
    play, obs = load_policy(policy, batch, seed=0), batch.reset(seed=0)[0]
    alone.reset(seed=0)
    for _ in range(150):
        actions = play(obs)
        obs = batch.step(actions)[0]
        assert obs[0].tobytes() == alone.step(actions[:1])[0].tobytes()


def test_the_threads_runs_keep_each_block_once_as_they_steal_from_each_other():
    envs, seen = started(3), set()
    for _ in range(200):
        hold(envs, 0, 1)
        (scratch,) = envs._simulation.backend.idle_scratch[3]
        runs = scratch.queues[:, :2].tolist()
        assert sorted(block % 6 for first, length in runs for block in range(first, first + length)) == [*range(6)]
        seen.add(str(runs))
    assert len(seen) > 1
