"""The GPU's batch against the CPU's. Without a GPU, test_without_gpu.py runs these in other ways."""

import ctypes
import pickle
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from fidelity import place
from helpers import as_bytes, random_actions
from sample_tasks import Counting, Obstacles

from boxjump import BoxJumpVectorEnv, Start, TaskError, load_policy
from boxjump._checks import ResetNeededError

pytestmark = pytest.mark.usefixtures("gpu")

# A step from the same state differs only by rounding, which the solver's iterations magnify.
ROUNDING = 1e-3
SMALL = {"num_boxes": 2, "fixed_rotation": True}


def on_both_devices(worlds, **options):
    return [BoxJumpVectorEnv(worlds, device=device, **options) for device in ("cuda", "cpu")]


def on_host(results):
    if isinstance(results, dict):
        return {key: on_host(value) for key, value in results.items()}
    return tuple(map(on_host, results)) if isinstance(results, tuple) else np.asarray(results)


def assert_alike(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = tuple(ours[key] for key in theirs), tuple(theirs.values())
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        np.testing.assert_allclose(np.asarray(ours), theirs, atol=ROUNDING, strict=True)


class ByInterface:
    """Another library's GPU array: `select` of `values`, with the strides that NumPy would give it."""

    def __init__(self, gpu, values, select=lambda values: values):
        self.memory, chosen = gpu.upload(values), select(values)
        start = gpu.address(self.memory) + chosen.ctypes.data - values.ctypes.data
        self.__cuda_array_interface__ = chosen.__array_interface__ | {"data": (start, False)}


class ByDLPack:
    def __init__(self, gpu, values, select=lambda values: values, number=0):
        self.gpu, self.array, self.device = gpu, ByInterface(gpu, values, select), (gpu.CUDA, number)
        self.streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream, max_version=None):
        self.streams.append(stream)
        return self.gpu.dlpack_exporter(self.array.__cuda_array_interface__, self).__dlpack__(max_version=max_version)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"reward_only_biggest_tower": True, "agent_one_hot": True, "include_num_boxes": True},
        {"version": "v1"},
        {"version": "v0"},
    ],
    ids=["v2", "v1", "v0"],
)
def test_a_step_from_the_cpus_state_lands_beside_the_cpus(fixed, options):
    ours, theirs = on_both_devices(2, num_boxes=4, fixed_rotation=fixed, **options)
    obs, _ = theirs.reset(seed=0)
    policy, heights = load_policy("crowd", theirs), []
    for step, noise in enumerate(random_actions(120, 2, 4)):
        actions = np.where(random_actions(2, 4, seed=step) == 0, noise, policy(obs))
        if step % 20 == 19:
            ours.restore(theirs.snapshot())
        results = theirs.step(actions)
        obs = results[0]
        if step % 20 == 19:
            assert_alike(ours.step(actions), results)
            heights.append(obs[..., 1].max())
    assert max(heights) > 0.5, "the steps compared should include some in the air or in a pile"
    assert_alike(ours.state(), theirs.state())


def test_a_step_with_crates_platforms_and_the_newer_options_lands_beside_the_cpus(gpu):
    options = {"neighbours": 2, "include_body": True, "continuous_actions": True, "include_num_boxes": True}
    ours, theirs = both = on_both_devices(2, num_boxes=4, task=Obstacles(), **options)
    start = Start(width=np.linspace(0.6, 1, 6), strength=1.1, present=np.arange(6) != 1, gravity=[9, 12])
    assert_alike(*(envs.reset(seed=0, options={"start": start}) for envs in both))
    for step, actions in enumerate(np.random.default_rng(0).uniform(-1, 1, (48, 2, 4, 2))):
        if step % 6 == 5:
            ours.restore(theirs.snapshot())
        results = theirs.step(actions)
        if step % 6 == 5:
            assert_alike(ours.step(ByInterface(gpu, actions) if step % 12 == 5 else actions), results)
    assert (theirs.worlds.stable & (theirs.worlds.y > 1)).any(), "some should have come to rest on a platform"
    assert_alike(ours.action_masks(), theirs.action_masks())
    with pytest.raises(ValueError, match="box 0 of world 0 is not allowed"):
        ours.step(ByInterface(gpu, np.full((2, 4, 2), 1.5)))


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_tasks_episodes_begin_as_on_the_cpu(mode):
    both = on_both_devices(2, num_boxes=2, task=Obstacles(), autoreset_mode=mode, max_timestep=2)
    assert_alike(*(envs.reset(seed=0)[0] for envs in both))
    for actions in random_actions(5, 2, 2):
        ours, theirs = (envs.step(actions) for envs in both)
        assert_alike(
            (*ours[:4], ours[4]["score"], ours[4]["present"]), (*theirs[:4], theirs[4]["score"], theirs[4]["present"])
        )


def test_hooks_that_cannot_run_on_a_gpu_are_refused_by_name():
    with pytest.raises(TaskError, match="'Counting' defines reward, terminated, observe, score"):
        BoxJumpVectorEnv(task=Counting(), device="cuda")


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_episodes_end_and_begin_as_on_the_cpu(gpu, mode, copy):
    ours, theirs = both = on_both_devices(3, autoreset_mode=mode, copy=copy, max_timestep=3, **SMALL)
    assert_alike(*(envs.reset(seed=5) for envs in both))
    endings = 0
    for step, actions in enumerate(random_actions(8, 3, 2)):
        if step == 1:  # so that the worlds end at different times
            ours.max_timestep = theirs.max_timestep = 2
            assert_alike(*(envs.reset(options={"reset_mask": np.array([True, False, False])}) for envs in both))
            ours.max_timestep = theirs.max_timestep = 4
            assert_alike(*(envs.reset(seed=9, options={"reset_mask": np.arange(3) == 2}) for envs in both))
        got, expected = ours.step(actions), theirs.step(actions)
        ended = expected[2] | expected[3]
        endings += ended.any() and not ended.all()
        if "final_obs" in expected[4]:
            dense = [np.zeros_like(expected[0][0]) if last is None else last for last in expected[4]["final_obs"]]
            expected[4]["final_obs"] = np.array(dense)
        elif mode == "same_step":
            finals = [on_host(got[4].pop(key)) for key in ("final_obs", "_final_obs", "final_info", "_final_info")]
            assert not any(array.any() for array in (finals[0], finals[1], finals[3], *finals[2].values()))
        assert_alike(got, expected)
        if mode == "disabled" and ended.any():
            with pytest.raises(ResetNeededError, match=f"world {ended.argmax()} is over"):
                ours.step(actions)
            masks = ByDLPack(gpu, ended), ended
            assert_alike(*(envs.reset(options={"reset_mask": mask}) for envs, mask in zip(both, masks, strict=True)))
    assert endings >= 2


def test_a_world_plays_the_same_in_any_thread(gpu, monkeypatch):
    """With one block of threads, the last worlds are a second turn for the first threads."""
    monkeypatch.setattr(gpu, "blocks_for", lambda threads: 1)
    monkeypatch.setattr(gpu, "_configure", gpu._configure.__wrapped__)  # which caches each grid's size
    count = gpu.THREADS_PER_BLOCK + 3
    (many, cpu), alone = on_both_devices(count, **SMALL), BoxJumpVectorEnv(1, device="cuda", **SMALL)
    first = np.asarray(many.reset(seed=0)[0])
    np.testing.assert_allclose(first, cpu.reset(seed=0)[0], atol=1e-6)  # the same random draws
    alone.reset(seed=count - 1)
    for actions in random_actions(2, count, 2):
        results = many.step(actions)
        assert_alike(results, cpu.step(actions))
        assert as_bytes(np.asarray(results[0])[-1:]) == as_bytes(alone.step(actions[-1:])[0])


def test_a_pile_up_gets_more_rows_and_drops_no_contact(monkeypatch):
    options = {"num_boxes": 7, "fixed_rotation": True, "physics_steps_per_action": 2}
    roomy, cpu = on_both_devices(2, **options)
    monkeypatch.setattr("boxjump.backends.cuda.backend.SCRATCH_SHARE", 0)
    monkeypatch.setattr("boxjump.backends.cuda.backend.CONTACTS_PER_BOX", 2)
    cramped, results = BoxJumpVectorEnv(2, device="cuda", **options), []
    for envs in (roomy, cramped, cpu):
        envs.reset(seed=0)
        place(envs, 1, x=15 + 0.07 * np.arange(7), y=0.515 + 0.03 * np.arange(7))  # every pair overlaps
        results.append(on_host(envs.step(random_actions(2, 7))))
    assert cramped._simulation.state.workspaces.contacts.shape[1] > 2 * 7
    assert as_bytes(results[0]) == as_bytes(results[1])
    assert_alike(*results[1:])


def test_a_batch_pickled_by_the_first_release_opens_on_the_gpu():
    stored = pickle.loads((Path(__file__).parents[3] / "compat/ebe31d8/gpu-batch.pickle").read_bytes())
    cpu = BoxJumpVectorEnv(2, **asdict(stored.config))
    cpu.reset(seed=1)
    cpu.step([[3, 1, 2]] * 2)
    results = stored.step([[0, 2, 1]] * 2)
    assert type(results[0]).__name__ == "DeviceArray"
    assert_alike(results, cpu.step([[0, 2, 1]] * 2))


def test_snapshots_and_pickles_move_between_devices():
    ours, theirs = on_both_devices(2, max_timestep=2, **SMALL)
    ours.reset(seed=1)
    first, *later = random_actions(4, 2, 2)
    ours.step(first)
    copied = pickle.loads(pickle.dumps(ours))
    theirs.restore(ours.snapshot())
    assert as_bytes(theirs.snapshot().fields) == as_bytes(ours.snapshot().fields)
    for actions in later:  # through an autoreset, which draws from the stream
        results = on_host(ours.step(actions))
        assert as_bytes(on_host(copied.step(actions))) == as_bytes(results)
        assert_alike(results, theirs.step(actions))
    one = theirs.snapshot(world=1)
    assert_alike(ours.restore(one), theirs.restore(one))


@pytest.mark.parametrize("protocol", [ByInterface, ByDLPack])
@pytest.mark.parametrize(
    ("dtype", "select"),
    [
        (np.int64, lambda values: values[:, :2, :1]),
        (np.uint8, lambda values: values[::-1, 1, 1:]),
        (np.float32, lambda values: values[0].T[:, :2]),
    ],
)
def test_actions_on_the_gpu_are_read_in_place(gpu, protocol, dtype, select):
    ours, theirs = on_both_devices(3, **SMALL)
    ours.restore((theirs.reset(seed=0), theirs.snapshot())[1])
    values = random_actions(3, 3, 3, seed=3).astype(dtype)
    actions = protocol(gpu, values, select)
    assert_alike(ours.step(actions), theirs.step(select(values)))
    assert protocol is ByInterface or actions.streams == [gpu.STREAM]


def test_bad_input_is_refused_with_nothing_changed(gpu):
    envs = BoxJumpVectorEnv(2, device="cuda", **SMALL)
    with pytest.raises(ResetNeededError, match="every world"):
        envs.reset(options={"reset_mask": ByDLPack(gpu, np.array([True, False]))})
    envs.reset(seed=0)
    before, good = as_bytes(envs.snapshot().fields), np.full((2, 2), 3)
    for value in (4, -1, 2**32, 1.5, np.nan):
        actions = np.array([[3, 3], [3, value]])
        for given, world in ((actions, 1), (ByDLPack(gpu, actions, lambda values: values[::-1]), 0)):
            with pytest.raises(ValueError, match=f"action {value} for box 1 of world {world}"):
                envs.step(given)
    for given, message in (
        (ByDLPack(gpu, good[:1]), r"got shape \(1, 2\)"),
        (ByInterface(gpu, good > 0), "not bool"),
        (ByDLPack(gpu, good.astype(np.float16)), "not float16"),
        (ByDLPack(gpu, good, number=99), "on GPU 99"),
    ):
        with pytest.raises(ValueError, match=message):
            envs.step(given)
    with pytest.raises(ValueError, match="2 booleans"):
        envs.reset(options={"reset_mask": ByInterface(gpu, np.ones(3, bool))})
    assert as_bytes(envs.snapshot().fields) == before
    envs.step(good)
    assert as_bytes(envs.snapshot().fields) != before


def test_a_result_is_not_overwritten_while_another_library_holds_it(gpu):
    envs = BoxJumpVectorEnv(1, device="cuda", **SMALL)
    obs = envs.reset(seed=0)[0]
    first, capsule, interface = np.asarray(obs), obs.__dlpack__(), obs.__cuda_array_interface__
    del obs
    assert all(envs.step([[3, 3]])[0].__cuda_array_interface__["data"] != interface["data"] for _ in range(2))
    np.testing.assert_array_equal(gpu.download_strided(gpu.view(interface, capsule)), first)
    del capsule
    assert envs.step([[3, 3]])[0].__cuda_array_interface__["data"] == interface["data"]


class Request:
    """Asks for an array's capsule with these keywords, whatever its consumer asks for."""

    def __init__(self, array, **keywords):
        self.__dlpack_device__ = array.__dlpack_device__
        self.capsule = array.__dlpack__(**keywords)

    def __dlpack__(self, **_):
        return self.capsule

    def is_marked_as_copied(self):
        get = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)
        _version, _context, _deleter, flags = get(("PyCapsule_GetPointer", ctypes.pythonapi))(
            self.capsule, b"dltensor_versioned"
        )[:4]
        return bool(flags & 1 << 1)


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0)])
@pytest.mark.parametrize("copy", [None, False, True])
def test_dlpack_copies_on_the_gpu_only_if_asked(gpu, copy, max_version):
    from cuda.core.utils import StridedMemoryView

    envs = BoxJumpVectorEnv(2, device="cuda", copy=False, **SMALL)  # so each step overwrites the last one's results
    envs.reset(seed=0)
    obs = envs.step([[3, 3]] * 2)[0]
    first = np.asarray(obs)
    request = Request(obs, copy=copy, max_version=max_version, dl_device=obs.__dlpack_device__())
    assert max_version != (1, 0) or request.is_marked_as_copied() == bool(copy)
    taken = StridedMemoryView.from_dlpack(request, gpu.NO_ORDERING)
    envs.step([[3, 3]] * 2)
    obs.__dlpack__(copy=True)  # must not be given the first copy's memory
    assert as_bytes(obs) != as_bytes(first)
    interface = {"version": 3, "data": (taken.ptr, False), "typestr": taken.dtype.str, "shape": taken.shape}
    assert as_bytes(gpu.download(gpu.view(interface, taken))) == as_bytes(first if copy else obs)


@pytest.mark.parametrize("copy", [None, True])
def test_dlpack_copies_every_result_to_the_cpu(gpu, copy):
    envs = BoxJumpVectorEnv(2, device="cuda", **SMALL)
    envs.reset(seed=0)
    for array in envs.step([[3, 3]] * 2)[:4]:
        expected, taken = as_bytes(array), np.from_dlpack(array, device="cpu", copy=copy)
        assert as_bytes(taken) == expected
        taken.fill(7)
        assert as_bytes(array) == expected
        assert Request(array, dl_device=(gpu.CPU, 0), max_version=(1, 0), copy=copy).is_marked_as_copied()


def test_dlpack_refuses_the_cpu_without_a_copy_and_other_gpus(gpu):
    obs = BoxJumpVectorEnv(2, device="cuda", **SMALL).reset(seed=0)[0]
    with pytest.raises(BufferError, match="leave out copy=False"):
        np.from_dlpack(obs, device="cpu", copy=False)
    with pytest.raises(BufferError, match=r"device \(2, 99\)"):
        obs.__dlpack__(dl_device=(gpu.CUDA, 99), copy=True)
