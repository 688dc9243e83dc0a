"""Faults that users of other environments run into."""

import copy
import gc
import hashlib
import multiprocessing
import pickle
import random
import subprocess
import sys
import threading
import weakref

import numpy as np
import psutil
import pytest
from helpers import (
    BEST,
    CAN_JUMP,
    HEIGHT,
    JUMP,
    NOTHING,
    RIGHT,
    TIME_LEFT,
    Game,
    as_bytes,
    in_rows,
    random_actions,
    step_in_arrays,
)
from numpy.testing import assert_array_equal

import boxjump
from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv
from boxjump.backends.cpu import ROWS_PER_THREAD
from boxjump.kernels.simd import LANES

HANG_SECONDS = 120


def play(env, actions):
    return as_bytes([(step_in_arrays(env, row), env.state()) for row in actions])


def test_kept_arrays_do_not_change(engine):
    env = BoxJumpEnvironment(engine=engine)
    kept = [env.reset(seed=0), env.step(dict.fromkeys(env.agents, JUMP)), env.state()]
    before = as_bytes(kept)
    play(env, random_actions(3, 4))
    env.reset()
    assert as_bytes(kept) == before


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_kept_arrays_of_a_batch_do_not_change(engine, mode):
    envs = BoxJumpVectorEnv(3, engine=engine, max_cycles=2, autoreset_mode=mode)
    kept = [envs.reset(seed=0)]
    before = as_bytes(kept)
    for actions in random_actions(6, 3, 4):
        kept += [envs.step(actions), envs.state()]
        before += as_bytes(kept[-2:])
    envs.reset()
    assert as_bytes(kept) == before


@pytest.mark.parametrize("fixed_rotation", [False, True])
def test_a_pickle_and_a_deep_copy_continue_bit_for_bit(engine, fixed_rotation):
    env = Game(engine, 8, spacing=1.1, random_spacing=0.2, fixed_rotation=fixed_rotation).env
    before, after = random_actions(2, 50, 8)
    play(env, before)
    envs = env, pickle.loads(pickle.dumps(env)), copy.deepcopy(env)
    original, pickled, copied = ([play(each, after), as_bytes(each.reset()), play(each, before)] for each in envs)
    assert original == pickled == copied


@pytest.mark.parametrize("fixed_rotation", [False, True])
def test_an_episode_leaves_no_trace_on_the_next(engine, fixed_rotation):
    options = {"spacing": 1.1, "arena_width": 9.2, "reward_mode": "dense_height", "reward_only_biggest_tower": True}
    used, new = (BoxJumpEnvironment(8, engine=engine, fixed_rotation=fixed_rotation, **options) for _ in range(2))
    actions = random_actions(20, 8).repeat(8, axis=0)
    used.reset(seed=1)
    play(used, actions)
    assert -1 in used.state()[HEIGHT:-2:11], "a box should have fallen"
    assert as_bytes(used.reset(seed=0)) == as_bytes(new.reset(seed=0))
    assert play(used, actions) == play(new, actions)


@pytest.mark.parametrize("make", [BoxJumpEnvironment, BoxJumpVectorEnv])
def test_the_seeded_stream_and_the_global_ones_leave_each_other_alone(make):
    def two_starts(global_seed):
        env = make()
        first = as_bytes(env.reset(seed=1))
        np.random.seed(global_seed)  # noqa: NPY002
        return first, as_bytes(env.reset())

    def global_states():
        return random.getstate(), as_bytes(np.random.get_state())  # noqa: NPY002

    first, second = two_starts(10)
    assert two_starts(20) == (first, second)
    assert first != second
    before, env = global_states(), make()
    env.reset()
    env.reset(seed=2)
    assert global_states() == before


def test_the_last_step_is_truncated_not_terminated(engine):
    played = Game(engine, 4, max_cycles=5).play(NOTHING, 9)
    assert played.truncated.tolist() == [False] * 4 + [True]
    assert not played.terminated.any()


def test_next_step_autoreset_ignores_the_action_and_pays_nothing(engine):
    envs, twin = (BoxJumpVectorEnv(2, engine=engine, max_cycles=2, reward_mode="dense_height") for _ in range(2))
    envs.reset(seed=0)
    twin.reset(seed=0)
    _, second, third = (envs.step(np.full((2, 4), JUMP)) for _ in range(3))
    assert second[1].all()
    assert second[3].all()
    assert_array_equal(third[0], twin.reset()[0])
    assert not np.any(third[1:4])


def test_same_step_autoreset_reports_the_single_environments_last_observation(engine):
    envs = BoxJumpVectorEnv(2, engine=engine, max_cycles=3, autoreset_mode="same_step")
    env = BoxJumpEnvironment(engine=engine, max_cycles=3)
    envs.reset(seed=0)
    env.reset(seed=1)
    for actions in random_actions(3, 2, 4):
        (obs, *_, info), last = envs.step(actions), step_in_arrays(env, actions[1])
    assert as_bytes(info["final_obs"][1]) == as_bytes(last.obs)
    assert_array_equal(obs[1], in_rows(env.reset()[0]))


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
@pytest.mark.parametrize("steps", [2, 4], ids=["mid-episode", "just ended"])
def test_a_manual_reset_starts_afresh(engine, mode, steps):
    envs, jumps = BoxJumpVectorEnv(2, engine=engine, max_cycles=4, autoreset_mode=mode), np.full((2, 4), JUMP)
    envs.reset(seed=0)
    for _ in range(steps):
        envs.step(jumps)
    obs, _ = envs.reset()
    assert (obs[..., [CAN_JUMP, BEST, TIME_LEFT]] == [1, 0, 1]).all()
    obs, reward, *_ = envs.step(jumps)
    assert (obs[..., TIME_LEFT] == 0.75).all()
    assert reward == pytest.approx(0.15, abs=1e-6)


def test_a_reset_mask_leaves_the_other_worlds_and_the_callers_dict_alone(engine):
    envs, twin = (BoxJumpVectorEnv(4, engine=engine, spacing=1.1) for _ in range(2))
    before, after = random_actions(2, 20, 4, 4)
    for each in (envs, twin):
        each.reset(seed=0)
        last_obs = [each.step(actions)[0] for actions in before][-1]
    options, others = {"reset_mask": np.array([False, True, False, False])}, [0, 2, 3]
    given = as_bytes(options)
    obs, _ = envs.reset(options=options)
    assert as_bytes(options) == given
    assert obs[1, 0, TIME_LEFT] == 1
    assert as_bytes(obs[others]) == as_bytes(last_obs[others])
    for actions in after:
        assert as_bytes(envs.step(actions)[0][others]) == as_bytes(twin.step(actions)[0][others])
    assert as_bytes(envs.reset()[0][others]) == as_bytes(twin.reset()[0][others])


@pytest.mark.parametrize(
    ("actions", "falls"),
    [(np.full((400, 1), JUMP), False), (random_actions(400, 32), False), (np.tile([NOTHING, RIGHT], (400, 1)), True)],
    ids=["always jumping", "32 at random", "walking off"],
)
def test_everything_is_in_its_space_and_every_agent_in_every_dict(engine, actions, falls):
    env = BoxJumpEnvironment(actions.shape[1], engine=engine)
    env.reset(seed=0)
    for row in actions:
        obs, *_ = results = env.step(dict(zip(env.agents, row, strict=True)))
        assert [list(by_agent) for by_agent in results] == [env.possible_agents] * 5
        assert all(env.observation_space(agent).contains(seen) for agent, seen in obs.items())
        assert env.state_space.contains(env.state())
    assert (in_rows(obs)[-1, HEIGHT] == -1) == falls


def _memory_gained(work, times):
    """Bytes, after a warm-up in which caches and the allocator's pools fill."""

    def memory_after(times):
        for _ in range(times):
            work()
        gc.collect()
        return psutil.Process().memory_info().rss

    before = memory_after(times // 10)
    return memory_after(times) - before


def test_memory_is_flat_over_5000_resets(engine):
    env = BoxJumpEnvironment(engine=engine)
    assert _memory_gained(env.reset, 5000) < 4e6  # under 1 KB a reset; a world is several times that


@pytest.mark.slow
def test_memory_is_flat_over_2000_environments(engine):
    alive = weakref.WeakSet()

    def use_one():
        env = Game(engine, 2).env
        step_in_arrays(env, JUMP)
        env.observation_space("box_0"), env.action_space("box_0")
        alive.update([env, env._simulation])

    assert _memory_gained(use_one, 2000) < 8e6  # under 4 KB each
    assert not alive


@pytest.mark.parametrize("make", [boxjump.parallel_env, boxjump.env, boxjump.raw_env])
def test_agents_is_a_list_before_the_first_reset(make):
    assert make().agents == []


def _threaded_batch(threads):
    return BoxJumpVectorEnv(4 * LANES * ROWS_PER_THREAD // 16, num_boxes=16, threads=threads)


def _digest(envs):
    digest = hashlib.sha256(envs.reset(seed=0)[0])
    for actions in random_actions(15, envs.num_envs, envs.num_boxes):
        obs, reward, *_ = envs.step(actions)
        digest.update(obs.tobytes() + reward.tobytes())
    return digest.hexdigest()


def test_any_number_of_threads_gives_the_same_bytes():
    assert len({_digest(_threaded_batch(threads)) for threads in (1, 2, None, 64)}) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_plays_the_same_bytes_on_threads_of_its_own():
    envs, context = _threaded_batch(2), multiprocessing.get_context("fork")
    expected = _digest(envs)  # the parent's threads are now running
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send([_digest(envs), _digest(_threaded_batch(2)), _workers() > 0]))
    child.start()
    sender.close()
    try:
        assert receiver.poll(HANG_SECONDS), "the child hangs"
        assert receiver.recv() == [expected, expected, True]
    finally:
        child.kill()
        child.join()
    assert _digest(envs) == expected


def _workers():
    return sum(thread.name.startswith("boxjump") for thread in threading.enumerate())


def test_threads_still_work_after_the_main_thread_has_ended():
    script = """
import threading, boxjump
def train():
    threading.main_thread().join()
    envs.step(envs.action_space.sample())
    print("stepped")
envs = boxjump.BoxJumpVectorEnv(2048, num_boxes=16, fixed_rotation=True, threads=2)
envs.reset()
threading.Thread(target=train).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=False)
    assert done.stdout == "stepped\n", done.stderr
