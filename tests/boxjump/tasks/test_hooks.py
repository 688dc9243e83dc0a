"""A task's hooks in the batch: autoreset, snapshots, and mistakes."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import RIGHT, as_bytes, random_actions
from numpy.testing import assert_allclose
from pages import ROOT
from sample_tasks import Counting, Obstacles

from boxjump import BoxJumpVectorEnv, Start, Task, TaskError, check_task, make_task
from boxjump._checks import ResetNeededError
from boxjump.tasks.lookup import record_of

GATHER = f"{ROOT / 'examples/gather.py'}:Gather"


def task_with(**hooks):
    return type("Mine", (Task,), hooks)()


def test_gather_rewards_progress_and_ends_at_the_goal(engine):
    envs = BoxJumpVectorEnv(2, num_boxes=2, task=GATHER, engine=engine)
    obs, _ = envs.reset(seed=0, options={"start": Start(x=[10, 12], data={"goal": [14, 24]})})
    assert_allclose(obs[..., -1], np.array([[4, 2], [14, 12]]) / 30, rtol=1e-6)
    assert envs.observation_names[-2:] == ["time", "task_0"]
    total, terminated = 0, [False]
    while not terminated[0]:
        _, reward, terminated, _, info = envs.step(np.full((2, 2), RIGHT))
        total += reward
    assert terminated.tolist() == [True, False]
    assert 11 < envs.worlds.x[0, 0] < 11.06
    assert_allclose(total, (envs.worlds.x - [10, 12]).mean(axis=1), rtol=1e-5)
    assert info["score"].tolist() == info["best_height"].tolist()


def test_the_task_tower_is_the_plain_game():
    plain, tower = (BoxJumpVectorEnv(3, max_timestep=5, task=task) for task in (None, "tower"))
    assert "score" not in plain.reset(seed=0)[1]
    tower.reset(seed=0)
    assert tower.observation_space == plain.observation_space
    for actions in random_actions(14, 3, 4):
        assert as_bytes(tower.step(actions)[:4]) == as_bytes(plain.step(actions)[:4])


def first_transitions(envs, seed, world, count):
    """What one world gives, with the steps that only reset it left out. It acts by its own clock."""
    mode, (obs, info) = envs.autoreset_mode.name, envs.reset(seed=seed)
    found, was_done = [obs[world], info["score"][world]], False
    while len(found) < count:
        obs, reward, terminated, truncated, info = envs.step(envs.worlds.clock[:, None] + np.arange(3) & 3)
        done = terminated | truncated
        final = info["final_info"] if mode == "SAME_STEP" and done[world] else info
        if mode == "NEXT_STEP" and was_done:
            assert (reward[world], done[world]) == (0, False)
        else:
            found += [reward[world], terminated[world], final["agent_rewards"][world], final["present"][world]]
            found += [(obs if final is info else info["final_obs"])[world], final["score"][world]]
        if mode == "DISABLED" and done.any():
            obs, info = envs.reset(options={"reset_mask": done})
        if was_done if mode == "NEXT_STEP" else done[world]:
            found += [obs[world], info["score"][world]]
        was_done = done[world]
    return as_bytes(found[:count])


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
@pytest.mark.parametrize("world", [0, 18])
def test_a_world_plays_alike_in_any_batch_and_autoreset_mode(mode, world):
    options = {"num_boxes": 3, "task": Counting(), "max_timestep": 6}
    batch, alone = BoxJumpVectorEnv(19, autoreset_mode=mode, **options), BoxJumpVectorEnv(1, **options)
    assert first_transitions(batch, 5, world, 200) == first_transitions(alone, 5 + world, 0, 200)


@pytest.mark.parametrize("task", [Counting(), Obstacles()], ids=lambda task: task.name)
def test_snapshots_pickles_and_copies_carry_the_task(engine, task):
    envs, other = (BoxJumpVectorEnv(3, num_boxes=3, task=task, engine=engine, max_timestep=12) for _ in "ab")
    envs.reset(seed=0)
    obs = [envs.step(actions)[0] for actions in random_actions(5, 3, 3)][-1]
    envs.state(), envs.action_masks()  # looking must not call a hook
    copies = [pickle.loads(pickle.dumps(envs)), copy.deepcopy(envs), other]
    assert as_bytes(other.restore(pickle.loads(pickle.dumps(envs.snapshot())))[0]) == as_bytes(obs)
    for actions in random_actions(20, 3, 3):
        expected = as_bytes(envs.step(actions))
        assert [as_bytes(each.step(actions)) for each in copies] == [expected] * 3
    other.restore(envs.snapshot(world=1))
    assert as_bytes(other.step(np.ones((3, 3)))[0][2]) == as_bytes(envs.step(np.ones((3, 3)))[0][1])


def test_a_snapshot_names_no_module_of_its_task_and_fits_only_that_task():
    envs = BoxJumpVectorEnv(task=Counting(longest=5))
    envs.reset(seed=0)
    assert b"sample_tasks" not in pickle.dumps(envs.snapshot())
    for task, theirs in [(None, "no task"), (Counting(), r"the task Counting-v1 \(longest=9\)")]:
        with pytest.raises(ValueError, match=rf"Counting-v1 \(longest=5\) and this environment has {theirs}"):
            BoxJumpVectorEnv(task=task).restore(envs.snapshot())


def test_the_global_state_has_each_agents_own_values_once():
    envs = BoxJumpVectorEnv(2, num_boxes=2, task=GATHER, include_body=True, neighbours=1)
    obs, _ = envs.reset(seed=0)
    expected = np.hstack([obs[..., :11].reshape(2, -1), obs[:, 0, 11:13], obs[..., 20:].reshape(2, -1)])
    assert as_bytes(envs.state()) == as_bytes(expected)
    assert envs.state() in envs.state_space


def test_draws_come_from_numpys_stream_for_each_seed():
    def start(self, draw, config):
        return Start(
            data={"u": draw.uniform(2, [3, 4], 2), "i": draw.integers(-2, 3, 500), "n": draw.normal(1, 2, 50, 80)}
        )

    envs = BoxJumpVectorEnv(20, num_boxes=3, task=task_with(start=start))
    envs.reset(seed=7)
    data = envs.worlds.data
    assert_allclose(data["u"], [2 + np.random.default_rng(7 + world).random(5)[3:] * [1, 2] for world in range(20)])
    assert_allclose(np.bincount(data["i"].ravel() + 2) / 10_000, [0.2] * 5, atol=0.015)
    assert_allclose([data["n"].mean(), data["n"].std(), (data["n"] > 5).mean() * 10], [1, 2, 0.228], atol=0.025)


def write_wrongly(key, value):
    return {"start": lambda *_: Start(data={"count": 0}), "score": lambda _, worlds: worlds.data.update({key: value})}


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        (
            {"reward": lambda *_: np.zeros(4)},
            r"reward\(\).*shape \(4,\); return \(E,\) = \(3,\) or \(E, n\) = \(3, 4\)",
        ),
        ({"reward": lambda *_: None}, r"reward\(\).*the result is None"),
        ({"reward": lambda _, before, after: after.x * np.nan}, r"reward\(\).*NaN at \(0, 0\).*\(3, 4\)"),
        ({"observe": lambda _, worlds: worlds.x}, r"observe\(\).*return \(E, n, k\) = \(11, 4, k\)"),
        (
            {"observe": lambda _, worlds: np.where(worlds.clock, np.inf, worlds.x.T).T[..., None]},
            r"observe\(\).*infinity",
        ),
        (
            {"observe": lambda _, worlds: worlds.x[..., None], "observation_names": ["a", "b"]},
            r"observe\(\).*\(3, 4, 2\)",
        ),
        ({"terminated": lambda _, worlds: worlds.x > 0}, r"terminated\(\).*return \(E,\) = \(3,\)"),
        ({"terminated": lambda _, worlds: worlds.x[:, 0]}, r"terminated\(\).*True or False"),
        ({"score": lambda *_: 1.0}, r"score\(\).*shape \(\)"),
        ({"start": lambda *_: None}, r"start\(\).*Start is needed"),
        ({"start": lambda *_: Start(x=3)}, r"start\(\).*buried"),
        ({"start": lambda _, draw, config: draw.uniform([1, 2], 3)}, r"start\(\).*do not broadcast"),
        (write_wrongly("cuont", 1), r"score\(\).*data has no 'cuont'"),
        (write_wrongly("count", 0.5), r"score\(\).*holds int64"),
    ],
)
def test_a_mistake_names_the_task_the_hook_and_the_remedy(hooks, message):
    def play():
        envs = BoxJumpVectorEnv(3, task=task_with(**hooks))
        envs.reset(seed=0)
        envs.step(np.zeros((3, 4)))

    with pytest.raises(TaskError, match=message) as raised:
        play()
    assert "of the task 'Mine'" in str(raised.value)


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
@pytest.mark.parametrize("hook", ["start", "reward", "terminated", "observe", "score"])
def test_a_hook_that_raises_leaves_the_environment_able_to_reset(monkeypatch, mode, hook):
    envs, fresh = (BoxJumpVectorEnv(3, task=Counting(), autoreset_mode=mode) for _ in "ab")
    envs.reset(seed=0)
    with monkeypatch.context() as patch:
        patch.setattr(Counting, hook, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError, match=rf"{hook}\(\) of the task 'Counting'"):
            [envs.step(actions) for actions in random_actions(12, 3, 4)]
    if hook != "start":
        with pytest.raises(ResetNeededError):
            envs.step(np.zeros((3, 4)))
    assert as_bytes(envs.reset(seed=1)) == as_bytes(fresh.reset(seed=1))
    for actions in random_actions(12, 3, 4):
        assert as_bytes(envs.step(actions)) == as_bytes(fresh.step(actions))


class Remembers(Task):
    def start(self, draw, config):
        return Start(data={"unused": 0})

    def reward(self, before, after):
        self.total = np.where(before.clock == 0, 0, getattr(self, "total", 0)) + after.x[:, 0]
        return self.total


@pytest.mark.parametrize(
    "task", [GATHER, Counting(), Obstacles(), "tower"], ids=["gather", "counting", "obstacles", "tower"]
)
def test_check_task_passes_sound_tasks(task):
    assert check_task(task, max_timestep=20) is None


def test_check_task_takes_a_batchs_options():
    assert check_task(GATHER, max_timestep=5, copy=False, autoreset_mode="disabled") is None


def test_reading_a_missing_key_names_those_that_there_are():
    envs = BoxJumpVectorEnv(task=task_with(start=lambda *_: Start(data={"goal": 1}), score=lambda _, w: w.data["gaol"]))
    with pytest.raises(KeyError, match=r"(?s)no 'gaol', only \['goal'\]; give it.*score\(\) of the task 'Mine'"):
        envs.reset()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (task_with(start=lambda *_: Start(vx=np.random.default_rng().random())), r"start\(\) .* same seed; .* `draw`"),
        (task_with(reward=lambda _, a, b: np.random.default_rng().random(len(a.x))), r"reward\(\) .* same seed"),
        (task_with(reward=lambda _, a, b: b.x - b.x.mean()), r"reward\(\) .* alone and in a batch; never reduce"),
        (task_with(observe=lambda _, worlds: worlds.x[::-1, :, None]), r"observe\(\) .* alone and in a batch"),
        (task_with(start=lambda _, draw, config: Start(vx=draw.uniform()[0])), r"start\(\) .* alone and in a batch"),
        (task_with(observe=lambda _, w: w.x[..., None], observation_bounds=(0, 1)), r"observe\(\).*task_0 reads 1\d"),
        (task_with(marks=lambda _, worlds: np.zeros((len(worlds.x), 4))), r"marks\(\).*\(E, m, 4\)"),
        (task_with(done=lambda _, worlds: worlds.clock > 3), r"done\(\) is not a hook; rename it terminated\(\)"),
        (task_with(start=lambda _, draw, config: Start(y=draw.uniform(0.49, 2, 1))), r"start\(\).*deep in the floor"),
        (Remembers(), r"reward\(\) .* after a snapshot; keep what changes in worlds.data"),
    ],
)
def test_check_task_finds_what_one_step_cannot(task, message):
    with pytest.raises(TaskError, match=message):
        check_task(task, max_timestep=20)


def test_a_task_is_found_by_name_module_or_file(tmp_path):
    for folder, version in (("a", 3), ("b", 4)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "my_own.py").write_text(
            f"import boxjump\nclass Own(boxjump.Task):\n    version = {version}"
        )
        assert make_task(f"{tmp_path / folder / 'my_own.py'}:Own").version == version
    assert {make_task(name).name for name in ("tower", "Tower", "tower-v1", "boxjump.suite.tower:Tower")} == {"tower"}
    assert make_task("sample_tasks:Counting", longest=4).longest == 4


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("legde", "Did you mean 'ledge'"),
        ("tower-v7", "this release has tower-v1"),
        ("sample_tasks:Nothing", "has no task 'Nothing'"),
        ("sample_tasks:np", "use a subclass of boxjump.Task"),
        (3, "task=3 is not allowed"),
        (task_with(observation_names=["goal"]), r"no observe\(\); define it"),
        (task_with(num_crates=-1), "Mine.num_crates=-1"),
        (task_with(observe=lambda *_: 0, observation_names=["x"]), "all different, and none of x, height"),
        (task_with(observe=lambda *_: 0, observation_names=["a"], observation_bounds=(1, 0)), r"use \(low, high\)"),
    ],
)
def test_a_bad_task_is_refused_when_the_environment_is_made(task, message):
    with pytest.raises(ValueError, match=message):
        BoxJumpVectorEnv(task=task)


def test_a_record_has_the_constructors_arguments_as_json():
    @dataclass(frozen=True)
    class Frozen(Task):
        size: float = 2.0
        places: object = None

    class Open(Task):
        def __init__(self, first, **others):
            self.doubled = 2 * first

    assert record_of(Frozen(places=np.arange(2))) == {
        "name": "Frozen",
        "version": 1,
        "parameters": {"size": 2, "places": [0, 1]},
    }
    assert record_of(copy.deepcopy(Open(3, pick=max)))["parameters"] == {"first": 3, "pick": "<max>"}
    with pytest.raises(TaskError, match="'Open' cannot be made"):
        make_task(Open)


@dataclass(frozen=True, slots=True)
class Slotted(Task):
    size: float = 2.0


def test_a_frozen_dataclass_with_slots_keeps_its_parameters_in_a_pickle():
    envs = BoxJumpVectorEnv(task=Slotted(3))
    envs.reset(seed=0)
    assert record_of(pickle.loads(pickle.dumps(envs)).task)["parameters"] == {"size": 3}


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_start_that_first_sets_sizes_in_an_autoreset_leaves_other_worlds_alone(engine, mode):
    def play(later):
        task = task_with(start=lambda self, *_: self.next, terminated=lambda _, w: w.gravity < 9, next=Start())
        envs = BoxJumpVectorEnv(2, task=task, autoreset_mode=mode, engine=engine)
        envs.reset(seed=0, options={"start": Start(gravity=[8, 10])})
        task.next = later
        return [envs.step(actions)[0][1] for actions in random_actions(20, 2, 4)], envs.worlds.width[:, 0].tolist()

    (expected, _), (got, widths) = play(Start()), play(Start(width=0.5))
    assert widths == [0.5, 1]
    assert as_bytes(got) == as_bytes(expected)


def test_data_given_to_reset_takes_the_shape_and_type_of_the_tasks():
    data = {"goal": np.zeros((1, 1), np.float32), "done": False, "places": np.zeros((1, 3))}
    envs = BoxJumpVectorEnv(2, task=task_with(start=lambda *_: Start(data=data)))
    envs.reset(options={"start": Start(data={"goal": [5, 6], "done": 1, "places": [[1, 2, 3]]})})
    envs.reset(options={"start": Start(data={"goal": 7.5}), "reset_mask": np.array([False, True])})
    expected = [np.float32([[5], [7.5]]), np.array([True, False]), np.float64([[1, 2, 3], [0, 0, 0]])]
    for key, array in zip(data, expected, strict=True):
        np.testing.assert_array_equal(envs.worlds.data[key], array, strict=True)
    for wrong in ({"done": 0.5}, {"places": [[1, 2]]}, {"goal": np.zeros((2, 1, 1))}):
        with pytest.raises(TaskError, match=r"start given to reset: data\[.*the task's own"):
            envs.reset(options={"start": Start(data=wrong)})
    assert envs.worlds.data["goal"].tolist() == [[5], [7.5]]


@pytest.mark.parametrize("continuous", [False, True])
def test_hooks_see_no_action_of_an_absent_agent(continuous):
    task = task_with(
        start=lambda *_: Start(present=[True, False, True]),
        reward=lambda _, before, after: after.actions.reshape(2, -1).sum(axis=1),
    )
    envs = BoxJumpVectorEnv(2, num_boxes=3, task=task, continuous_actions=continuous)
    envs.reset(seed=0)
    assert envs.step(np.ones(envs.action_space.shape, int))[1].tolist() == [4 if continuous else 2] * 2


@pytest.mark.parametrize(
    ("worlds", "hooks", "message"),
    [
        (4, {"start": lambda _, draw, config: Start(strength=draw.uniform())}, r"strength has shape.*\[:, None\]"),
        (
            3,
            {"start": lambda _, draw, config: Start(platforms=draw.uniform([1, 3, 0, 2], [2, 4, 1, 3], 4))},
            "platforms",
        ),
        (4, {"start": lambda *_: Start(data={"targets": np.arange(4)})}, "a first axis of 1"),
        (
            4,
            {
                "start": lambda _, draw, config: Start(data={"goal": draw.uniform()}),
                "observe": lambda _, worlds: (worlds.data["goal"] - worlds.x)[..., None],
                "observation_names": ["to_goal"],
            },
            r"(?s)broadcast.*observe\(\)",
        ),
    ],
)
def test_an_axis_of_worlds_never_passes_for_one_of_boxes_or_platforms(worlds, hooks, message):
    with pytest.raises(ValueError, match=message):
        BoxJumpVectorEnv(worlds, num_boxes=4, task=task_with(**hooks))
