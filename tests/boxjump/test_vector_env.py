import copy
import math
import pickle

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers import vector as wrappers
from helpers import JUMP, TIME_LEFT, as_bytes, in_rows, random_actions, step_in_arrays
from numpy.testing import assert_allclose, assert_array_equal

from boxjump import BoxJumpEnvironment, BoxJumpVectorEnv, load_policy
from boxjump.backends.cpu import ROWS_PER_THREAD
from boxjump.kernels.simd import LANES

every_mode = pytest.mark.parametrize("mode", AutoresetMode)
IDLE = np.zeros((3, 2), int)
SECOND_JUMPS = np.array([[0, 0], [JUMP, 0], [0, 0]])


def started(num_envs=3, num_boxes=2, seed=0, **options):
    envs = BoxJumpVectorEnv(num_envs, num_boxes=num_boxes, **options)
    envs.reset(seed=seed)
    return envs


def play(envs, actions):
    return as_bytes([envs.step(row) for row in actions])


def test_spaces_shapes_and_types():
    envs = BoxJumpVectorEnv(3, num_boxes=2, reward_mode="height_sq")
    assert isinstance(envs, VectorEnv)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    assert (envs.single_observation_space.shape, envs.single_action_space.shape) == ((2, 13), (2,))
    assert (envs.observation_space.shape, envs.action_space.shape) == ((3, 2, 13), (3, 2))
    _, first_info = envs.reset(seed=0)
    obs, reward, terminated, truncated, info = envs.step(SECOND_JUMPS)
    assert envs.observation_space.contains(obs)
    assert (envs.state().shape, envs.state().dtype) == ((3, 24), np.float32)
    assert as_bytes([terminated, truncated]) == as_bytes([np.zeros(3, bool)] * 2)
    assert info.keys() == first_info.keys()
    assert_allclose(info["best_height"], [0, 0.15, 0], atol=1e-6)
    assert_allclose(info["agent_rewards"], (SECOND_JUMPS == JUMP) * 0.15**2 / 400, atol=1e-9)
    assert_array_equal(reward, info["agent_rewards"].mean(axis=1))


@every_mode
def test_each_batch_reports_its_own_mode(mode):
    batches = [BoxJumpVectorEnv(autoreset_mode=name) for name in (mode, mode.value, mode.name.lower())]
    BoxJumpVectorEnv()
    assert [envs.metadata["autoreset_mode"] for envs in batches] == [mode] * 3


@pytest.mark.parametrize(
    "convert",
    [np.uint8, np.uint64, np.float32, np.ndarray.tolist, np.asfortranarray, lambda rows: rows[..., None]],
    ids=["uint8", "uint64", "float32", "lists", "column order", "trailing axis"],
)
def test_every_form_of_actions_plays_alike(convert):
    actions = random_actions(4, 3, 2)
    assert play(started(), map(convert, actions)) == play(started(), actions)


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        *[([[3, 3], [3, 3], [3, bad]], "box 1 of world 2") for bad in (4, -1, 1.5, math.nan, 2**32, 2**70, "1", None)],
        (np.ones((3, 2), bool), "box 0 of world 0"),
        *[(np.full(shape, 3), r"shape \(3, 2\)") for shape in [(), (2,), (6,), (2, 3), (1, 2), (3, 2, 2)]],
        ([[3, 3], [3], [3, 3]], r"shape \(3, 2\)"),
        ({"box_0": 3}, r"shape \(3, 2\)"),
    ],
)
def test_bad_actions_are_refused_with_nothing_changed(actions, message):
    envs = started()
    with pytest.raises(ValueError, match=message):
        envs.step(actions)
    assert play(envs, [IDLE]) == play(started(), [IDLE])


@pytest.mark.parametrize(
    "arguments",
    [
        *[{"seed": seed} for seed in (-1, 0.5, [1, 2], [1, 2, -3], "0")],
        *[{"seed": 5, "options": {"reset_mask": mask}} for mask in ([True], [0, 1, 2], True, "all")],
    ],
    ids=repr,
)
def test_a_bad_reset_is_refused_with_nothing_changed(arguments):
    envs = started()
    with pytest.raises(ValueError, match=r"^(seed|reset_mask)"):
        envs.reset(**arguments)
    assert as_bytes([envs.state(), envs.reset()]) == as_bytes([started().state(), started().reset()])


def test_use_before_reset_says_to_reset():
    envs = BoxJumpVectorEnv(3, num_boxes=2)
    partly = {"reset_mask": np.array([True, False, True])}
    for use in (lambda: envs.step(IDLE), envs.state, envs.snapshot, lambda: envs.reset(options=partly)):
        with pytest.raises(RuntimeError, match=r"Call reset\(\)"):
            use()


class TestSeeding:
    def test_a_list_seeds_each_world_and_none_continues_its_stream(self):
        obs, _ = started().reset(seed=[9, None, 4])
        assert_array_equal(obs[[0, 2]], started().reset(seed=np.array([9, 0, 4]))[0][[0, 2]])
        assert_array_equal(obs[1], started().reset()[0][1])
        assert_array_equal(obs[2], started().reset(seed=2)[0][2])

    def test_unseeded_worlds_all_differ(self):
        states = np.concatenate([started(20, 8, seed=None).state() for _ in range(2)])
        assert len(np.unique(states, axis=0)) == 40

    def test_a_masked_reset_seeds_world_i_with_seed_plus_i(self, engine):
        obs, info = started(engine=engine).reset(seed=10, options={"reset_mask": np.array([False, False, True])})
        assert_array_equal(obs[2], in_rows(BoxJumpEnvironment(2).reset(seed=12)[0]))
        assert info["_best_height"].tolist() == [False, False, True]


class TestAutoreset:
    """World 1 terminates on its first step, by jumping; the others go on."""

    @pytest.fixture
    def ended(self, engine):
        def make(mode):
            envs = started(engine=engine, termination_max_height=0.1, autoreset_mode=mode, max_cycles=4)
            return envs, envs.step(SECOND_JUMPS)

        return make

    @pytest.fixture
    def second_start(self):
        return started().reset()[0][1]

    def test_next_step(self, ended, second_start):
        envs, (obs, reward, terminated, _, info) = ended("next_step")
        assert terminated.tolist() == [False, True, False]
        assert (obs[1, 0, TIME_LEFT], reward[1]) == (0.75, pytest.approx(15))
        obs, reward, terminated, truncated, info = envs.step(SECOND_JUMPS)
        assert_array_equal(obs[1], second_start)
        assert obs[:, 0, TIME_LEFT].tolist() == [0.5, 1, 0.5]
        assert not np.any([reward[1], terminated[1], truncated[1], info["best_height"][1], *info["agent_rewards"][1]])

    def test_same_step(self, ended, second_start):
        envs, (obs, reward, terminated, _, info) = ended("same_step")
        last_obs, last_reward, _, _, last_info = ended("next_step")[1]
        assert_array_equal(obs, [last_obs[0], second_start, last_obs[2]])
        assert_array_equal([terminated, info["_final_obs"], info["_final_info"]], [[False, True, False]] * 3)
        assert as_bytes(info["final_obs"]) == as_bytes([None, last_obs[1], None])
        assert_array_equal(reward, last_reward)
        assert_array_equal(info["agent_rewards"], last_info["agent_rewards"])
        assert (info["best_height"][1], info["final_info"]["best_height"][1]) == (0, last_info["best_height"][1])
        obs, *_, info = envs.step(IDLE)
        assert obs[:, 0, TIME_LEFT].tolist() == [0.5, 0.75, 0.5]
        assert "final_obs" not in info

    def test_disabled(self, ended, second_start):
        envs, (last_obs, _, terminated, _, _) = ended("disabled")
        with pytest.raises(RuntimeError, match=r"world 1 is over.*reset_mask"):
            envs.step(IDLE)
        obs, _ = envs.reset(options={"reset_mask": terminated})
        assert_array_equal(obs, [last_obs[0], second_start, last_obs[2]])
        assert envs.step(IDLE)[0][:, 0, TIME_LEFT].tolist() == [0.5, 0.75, 0.5]

    def test_a_pending_reset_outlasts_looking_and_resetting_other_worlds(self, ended, second_start):
        envs, (last_obs, *_) = ended("next_step")
        assert_array_equal(envs.state()[1, :22], last_obs[1, :, :11].ravel())
        assert_array_equal(envs.reset(options={"reset_mask": np.array([True, False, False])})[0][1], last_obs[1])
        assert_array_equal(envs.step(IDLE)[0][1], second_start)

    def test_a_new_episode_length_reaches_each_world_at_its_own_reset(self, ended):
        envs, _ = ended("next_step")
        envs.max_cycles = 2
        envs.step(IDLE)
        assert envs.step(IDLE)[0][:, 0, TIME_LEFT].tolist() == [0.25, 0.5, 0.25]


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_without_copies_the_values_are_the_same_and_the_arrays_are_reused(mode):
    reusing, copying = (started(copy=copies, autoreset_mode=mode, max_cycles=3) for copies in (False, True))
    for actions in random_actions(8, 3, 2):
        assert as_bytes(reusing.step(actions)) == as_bytes(copying.step(actions))
    reusing.reset()
    assert np.shares_memory(reusing.step(IDLE)[0], reusing.step(IDLE)[0])


def test_render_gives_a_picture_of_each_world():
    single = BoxJumpEnvironment(2, render_mode="rgb_array")
    single.reset(seed=2)
    pictures = started(render_mode="rgb_array").render()
    assert [np.array_equal(picture, single.render()) for picture in pictures] == [False, False, True]
    assert started().render() is None


CROWDED = {"num_boxes": 6, "spacing": 1.1, "max_cycles": 45}
BEFORE, AFTER = random_actions(2, 30, 3, 6)


class TestSnapshots:
    @pytest.fixture
    def envs(self, engine):
        envs = started(engine=engine, **CROWDED)
        play(envs, BEFORE)
        return envs

    def test_a_restored_batch_repeats_itself_through_an_autoreset(self, envs):
        snapshot, state, expected = envs.snapshot(), envs.state(), play(envs, AFTER)
        fresh = BoxJumpVectorEnv(3, engine=envs.config.engine, **CROWDED)
        for target, saved in [(envs, snapshot), (envs, snapshot), (fresh, pickle.loads(pickle.dumps(snapshot)))]:
            obs, _ = target.restore(saved)
            assert_array_equal(obs[:, :, :11].reshape(3, -1), state[:, :-2])
            assert play(target, AFTER) == expected

    def test_one_world_fills_a_batch_of_any_size_or_a_single_environment(self, envs):
        snapshot, count = envs.snapshot(world=1), LANES + 1
        wider = BoxJumpVectorEnv(count, engine=envs.config.engine, **CROWDED)
        single = BoxJumpEnvironment(engine=envs.config.engine, **CROWDED)
        wider.restore(snapshot)
        single.restore(snapshot)
        for actions in AFTER:
            expected = envs.step(actions)[0][1]
            assert as_bytes(list(wider.step(np.tile(actions[1], (count, 1)))[0])) == as_bytes([expected] * count)
            if single.agents:
                assert as_bytes(step_in_arrays(single, actions[1]).obs) == as_bytes(expected)

    def test_the_copies_of_one_world_are_independent(self, envs):
        snapshot = envs.snapshot(world=0)
        envs.restore(snapshot)
        together = [envs.step(actions)[0][2] for actions in AFTER]
        envs.restore(snapshot)
        assert as_bytes([envs.step(actions[[2, 2, 2]])[0][0] for actions in AFTER]) == as_bytes(together)

    @pytest.mark.parametrize("steps", [5, 15], ids=["mid-episode", "reset pending"])
    def test_copies_and_pickles_continue(self, envs, steps):
        play(envs, AFTER[:steps])
        clones = copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))
        assert [play(clone, AFTER) for clone in clones] == [play(envs, AFTER)] * 2

    def test_a_snapshot_brings_its_episode_length_and_bounds(self):
        envs, longer = started(max_cycles=2), started(max_cycles=50)
        envs.restore(longer.snapshot())
        assert (envs.max_cycles, envs.observation_space) == (50, longer.observation_space)

    def test_a_snapshot_that_does_not_fit_is_refused_with_nothing_changed(self):
        envs = started()
        for snapshot, message in [
            (started(2).snapshot(), "holds 2 worlds"),
            (started(num_boxes=3).snapshot(), "num_boxes=3"),
            (started(gravity=5, max_cycles=1).snapshot(), "gravity=5"),
            (envs.state(), "not a ndarray"),
        ]:
            with pytest.raises(ValueError, match=message):
                envs.restore(snapshot)
        assert play(envs, [SECOND_JUMPS]) == play(started(), [SECOND_JUMPS])

    @pytest.mark.parametrize("world", [-1, 3, 0.5])
    def test_a_world_that_is_not_there_is_refused(self, world):
        with pytest.raises(ValueError, match=r"^world=.*from 0 to 2"):
            started().snapshot(world=world)


class TestGymnasiumsWrappers:
    def test_episode_statistics(self):
        envs = wrappers.RecordEpisodeStatistics(BoxJumpVectorEnv(3, num_boxes=2, max_cycles=30))
        envs.reset(seed=0)
        infos = [envs.step(SECOND_JUMPS)[4] for _ in range(61)]
        assert [step for step, info in enumerate(infos, 1) if "episode" in info] == [30, 61]
        assert_allclose(infos[-1]["episode"]["r"], [0, 1.875, 0], atol=1e-5)
        assert infos[-1]["episode"]["l"].tolist() == [30] * 3

    def test_normalising_and_flattening(self):
        envs = BoxJumpVectorEnv(3, num_boxes=2, max_cycles=10)
        envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.FlattenObservation(envs)))
        envs.reset(seed=0)
        for actions in random_actions(25, 3, 2):
            obs, reward, *_ = envs.step(actions)
            assert (obs.shape, reward.shape) == ((3, 26), (3,))
            assert np.isfinite([obs.sum(), reward.sum()]).all()

    def test_infos_as_a_list(self):
        envs = BoxJumpVectorEnv(3, num_boxes=2, termination_max_height=0.1, autoreset_mode="same_step")
        envs = wrappers.DictInfoToList(envs)
        envs.reset(seed=0)
        infos = envs.step(SECOND_JUMPS)[4]
        assert ["final_obs" in info for info in infos] == [False, True, False]
        assert infos[1]["final_info"]["best_height"] == pytest.approx(0.15)


@pytest.mark.parametrize("fixed_rotation", [False, True], ids=["rotating", "fixed"])
@pytest.mark.parametrize("policy", ["random", "crowd"])
@pytest.mark.parametrize(
    "rules",
    [
        {"max_cycles": 100},
        {
            "max_cycles": 40,
            "physics_steps_per_action": 3,
            "arena_width": 24,
            "termination_on_fall": True,
            "termination_max_height": 2.4,
            "penalty_fall": 3,
            "reward_mode": "height_sq",
            "reward_only_biggest_tower": True,
        },
    ],
    ids=["default", "ending early"],
)
def test_a_world_plays_the_same_bits_in_any_batch_on_any_threads_and_alone(fixed_rotation, policy, rules):
    options = rules | {"num_boxes": 16, "fixed_rotation": fixed_rotation, "autoreset_mode": "same_step"}
    count = 3 * ROWS_PER_THREAD // 16 * LANES + 5  # enough for three threads, and a last block with spare lanes
    envs = BoxJumpVectorEnv(count, threads=1, **options)
    threaded = started(count, seed=7, threads=3, **options)
    assert threaded._simulation.backend.threads_for(threaded._simulation.state) == 3
    few = slice(LANES - 3, 2 * LANES + 2)  # each in another lane, among other neighbours
    smaller = started(few.stop - few.start, seed=7 + few.start, **options)
    del options["autoreset_mode"]
    singles = {world: BoxJumpEnvironment(**options) for world in (0, LANES + 1, count - 1)}
    for world, single in singles.items():
        single.reset(seed=7 + world)

    def results(step, worlds=slice(None)):
        return as_bytes([array[worlds] for array in (*step[:4], step[4]["agent_rewards"], step[4]["best_height"])])

    act, (obs, _), terminations = load_policy(policy, envs, seed=0), envs.reset(seed=7), 0
    for _ in range(rules["max_cycles"] + 5):
        actions = act(obs)
        obs, _, terminated, truncated, info = step = envs.step(actions)
        terminations += terminated.sum()
        assert results(threaded.step(actions)) == results(step)
        assert results(smaller.step(actions[few])) == results(step, few)
        for world, single in singles.items():
            alone = step_in_arrays(single, actions[world])
            seen = alone.obs if single.agents else in_rows(single.reset()[0])
            expected = obs[world], info["agent_rewards"][world], terminated[world], truncated[world]
            assert as_bytes([seen, *alone[1:4]]) == as_bytes(expected)
    assert (terminations > 0) == ("termination_on_fall" in rules)


def test_a_world_plays_the_same_in_a_batch_and_alone_on_either_engine(engine):
    count = LANES + 1
    envs, single = started(count, engine=engine, **CROWDED), BoxJumpEnvironment(engine=engine, **CROWDED)
    single.reset(seed=count - 1)
    for actions in random_actions(45, count, 6):
        assert as_bytes(envs.step(actions)[0][-1]) == as_bytes(step_in_arrays(single, actions[-1]).obs)


def test_a_finished_world_restored_in_same_step_mode_begins_anew():
    finished = BoxJumpVectorEnv(1, max_timestep=1)
    finished.reset(seed=0)
    finished.step([[0] * 4])
    envs = BoxJumpVectorEnv(2, max_timestep=1, autoreset_mode="same_step")
    obs, _ = envs.restore(finished.snapshot())
    assert (obs == finished.reset()[0]).all()
    assert envs.step([[0] * 4] * 2)[3].all()


def test_an_assigned_generator_reaches_autoresets_and_leaves_the_episode_under_way(engine):
    def play(seed, generator):
        envs = BoxJumpVectorEnv(2, max_timestep=2, engine=engine)
        envs.reset(seed=seed)
        if generator:
            envs.np_random = np.random.default_rng(generator)
        envs.restore(envs.snapshot())
        return [envs.step(np.zeros((2, 4)))[0].tobytes() for _ in range(3)]

    assert play(0, 5)[:2] == play(0, None)[:2]
    assert play(0, 5)[2] == play(1, 5)[2] != play(0, 6)[2]


def test_no_one_seed_replays_a_batch_that_was_seeded_in_part():
    envs = BoxJumpVectorEnv(2)
    envs.reset(seed=0)
    envs.reset(seed=3, options={"reset_mask": np.array([True, False])})
    assert envs.np_random_seed == -1
