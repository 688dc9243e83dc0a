"""A backend keeps no state: it steps whichever one it is handed, from any thread."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import as_bytes, random_actions

from boxjump import BoxJumpVectorEnv
from boxjump.backends import make_backend
from boxjump.kernels.step import make_params


@pytest.mark.parametrize("threads", [1, 2])
def test_one_backend_steps_several_states_at_once_as_their_own_batches_would(engine, threads):
    sizes = [1, 3, 2, 5] if engine == "box2d" else [1, 530, 530, 530, 37]
    options = {"num_boxes": 8, "spacing": 1.1, "max_timestep": 25, "engine": engine}
    batches = [BoxJumpVectorEnv(size, threads=1, **options) for size in sizes]
    backend, params = make_backend(batches[0].config, threads, "cpu"), make_params(batches[0].config)

    def compare(seed, envs):
        shape = envs.reset(seed=1000 * seed)[0].shape
        snapshot, state = envs.snapshot(), backend.new_state(envs.num_envs)
        state.load(snapshot.fields, snapshot.histories)
        out, handed, own = backend.arrays.new_outputs(shape), [], []
        script = random_actions(40, *shape[:2], seed=seed).astype(np.int32)  # through an autoreset
        for actions in script:
            backend.step(state, params, actions, out)
            handed.append(as_bytes((out.obs, out.team_reward, out.terminated, out.truncated)))
        own += [as_bytes(envs.step(actions)[:4]) for actions in script]
        return handed == own

    with ThreadPoolExecutor(len(batches)) as pool:
        assert list(pool.map(compare, range(len(batches)), batches)) == [True] * len(batches)
