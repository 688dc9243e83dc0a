"""Calls on one environment from several threads take turns."""

import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import RIGHT, TIME_LEFT, as_bytes, random_actions

from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv


def batch():
    envs = BoxJumpVectorEnv(512, num_boxes=8, threads=2)
    envs.reset(seed=0)
    return envs


@pytest.mark.parametrize("read", [BoxJumpVectorEnv.state, BoxJumpVectorEnv.snapshot, pickle.dumps])
def test_reading_from_another_thread_changes_nothing(read):
    envs, alone, finished = batch(), batch(), threading.Event()

    def keep_reading():
        while not finished.wait(1e-4):
            read(envs)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(keep_reading)
        try:
            for actions in random_actions(40, 512, 8):
                assert as_bytes(envs.step(actions)) == as_bytes(alone.step(actions))
        finally:
            finished.set()
        reader.result()


def test_every_step_of_several_threads_counts_once():
    envs, alone, actions = batch(), batch(), np.full((512, 8), RIGHT)
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: envs.step(actions)[0], range(60)))
    seen.sort(key=lambda obs: -obs[0, 0, TIME_LEFT])
    assert as_bytes(seen) == as_bytes([alone.step(actions)[0] for _ in range(60)])


def test_so_does_every_step_of_a_single_environment(engine):
    env = BoxJumpEnvironment(engine=engine)
    env.reset(seed=0)
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: env.step(dict.fromkeys(env.agents, RIGHT))[0]["box_0"][TIME_LEFT], range(200))
    assert sorted(round(400 * left) for left in seen) == list(range(200, 400))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork.*:RuntimeWarning")
def test_a_child_forked_during_another_threads_call_asks_for_a_reset():
    envs, context = BoxJumpVectorEnv(1), multiprocessing.get_context("fork")
    envs.reset(seed=0)

    def in_child():
        with pytest.raises(RuntimeError, match="reset"):
            envs.state()
        envs.reset()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(envs._simulation.lock.acquire).result()
        child = context.Process(target=in_child)
        child.start()
        child.join(60)
        child.kill()
        pool.submit(envs._simulation.lock.release).result()  # older Gymnasium closes a batch when it is collected
    assert child.exitcode == 0
