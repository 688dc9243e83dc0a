"""What only the stand-in driver can show. test_without_gpu.py runs these."""

import math
import re
from importlib.metadata import version

import numpy as np
import pytest
from stand_in_gpu import calls

from boxjump import BoxJumpVectorEnv
from boxjump.kernels import simd


def started(gpu, **options):
    """A batch that has all the memory it needs, and actions for it on the GPU."""
    envs = BoxJumpVectorEnv(2, num_boxes=2, max_timestep=3, device="cuda", **options)
    actions = gpu.upload(np.ones((2, 2), np.int32))
    envs.reset(seed=0)
    envs.step(actions)
    calls.clear()
    return envs, actions


def test_every_primitive_has_both_one_lane_forms():
    import simulated_primitives as simulated

    from boxjump.kernels.cuda import compiling
    from boxjump.kernels.cuda import primitives as compiled

    primitives = {name for name in simd.__all__ if name.islower()} - set(compiling.HOST_FUNCTIONS)
    assert primitives - set(vars(compiled)) == primitives - set(vars(simulated)) == set()


@pytest.mark.parametrize("fixed", [False, True])
def test_the_step_compiles_to_ptx_with_its_contacts_in_float32(gpu, fixed):
    envs, _ = started(gpu, fixed_rotation=fixed)
    (kernel,) = envs._simulation.backend.kernel.overloads.values()
    ptx = kernel._codelibrary.get_asm_str()
    assert re.search(r"\.target sm_90", ptx)
    assert f".minnctapersm {gpu.BLOCKS_PER_PROCESSOR}" in ptx
    assert "fma.rn.f32" in ptx
    contacts = r"^define .*7physics(8rotating|5fixed|12narrow_phase)"
    solver = "".join(code for code in kernel._codelibrary.llvm_strs if re.search(contacts, code, re.M))
    assert "fmul float" in solver
    assert "fpext" not in solver


@pytest.mark.parametrize("fixed", [False, True])
def test_the_step_links_to_machine_code(gpu, fixed):
    envs, _ = started(gpu, fixed_rotation=fixed)
    (kernel,) = envs._simulation.backend.kernel.overloads.values()
    cubin = kernel._codelibrary.get_cubin().code
    assert cubin.startswith(b"\x7fELF")
    assert f".text.{kernel.entry_name}".encode() in cubin


def test_a_linker_older_than_the_compiler_is_named_with_the_remedy(gpu, monkeypatch):
    from cuda.bindings import nvjitlink

    major, minor = map(int, version("nvidia-nvvm").split(".")[:2])
    monkeypatch.setattr(nvjitlink, "version", lambda: (major, minor))
    BoxJumpVectorEnv(device="cuda")
    monkeypatch.setattr(nvjitlink, "version", lambda: (12, 9))
    with pytest.raises(RuntimeError, match=rf"nvJitLink 12\.9.*NVVM {major}\.{minor}.*nvjitlink>={major}\.{minor}"):
        BoxJumpVectorEnv(device="cuda")


@pytest.mark.parametrize("num_boxes", [16, 128])
def test_the_memory_check_counts_what_a_batch_allocates(gpu, monkeypatch, num_boxes):
    monkeypatch.setattr("boxjump.backends.cuda.backend.SCRATCH_SHARE", 0)
    sizes, allocate = [], gpu.allocate

    def counting(shape, dtype):
        sizes.append(math.prod(shape) * np.dtype(dtype).itemsize)
        return allocate(shape, dtype)

    monkeypatch.setattr(gpu, "allocate", counting)
    envs = BoxJumpVectorEnv(64, num_boxes=num_boxes, fixed_rotation=True, device="cuda")
    _held = envs.reset(seed=0), envs.step(np.zeros((64, num_boxes), int))
    monkeypatch.setattr(gpu, "free_bytes", lambda: 1.02 * sum(sizes))
    envs._simulation.backend.check_memory(64)
    monkeypatch.setattr(gpu, "free_bytes", lambda: 0.98 * sum(sizes))
    with pytest.raises(MemoryError, match="on the GPU"):
        envs._simulation.backend.check_memory(64)


@pytest.mark.parametrize("worlds", [65_536, 10**7])
def test_a_batch_whose_scratch_does_not_fit_is_refused_with_a_size_that_does(gpu, monkeypatch, worlds):
    monkeypatch.setattr(gpu.cuda.get_current_device(), "MULTIPROCESSOR_COUNT", 132)  # an H100's
    monkeypatch.setattr(gpu, "free_bytes", lambda: 40 * 10**9)
    monkeypatch.setattr("boxjump.backends.base.available_memory", lambda: math.inf)
    backend = BoxJumpVectorEnv(1, num_boxes=512, device="cuda")._simulation.backend
    assert backend.bytes_needed(65_536) < 20e9, "all but the scratch should fit"
    with pytest.raises(MemoryError, match=r"on the GPU, and 40\.0 GB is available") as refusal:
        backend.check_memory(worlds)
    most = int(re.search(r"at most about (\d+) worlds", str(refusal.value))[1])
    backend.check_memory(most)
    with pytest.raises(MemoryError):
        backend.check_memory(most + 1)


def test_a_kernel_loaded_from_the_cache_plays_the_same(gpu, monkeypatch, capsys):
    from boxjump.kernels.cuda import compiling

    envs, actions = started(gpu, fixed_rotation=True)
    capsys.readouterr()
    monkeypatch.setattr(compiling, "_loaded", {})
    again, _ = started(gpu, fixed_rotation=True)
    (dispatcher,) = compiling._loaded.values()
    assert dispatcher.stats.cache_hits
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(again.step(actions)[0], envs.step(actions)[0])


@pytest.mark.parametrize(("mode", "checks", "launches"), [("next_step", 1, 1), ("disabled", 2, 1), ("same_step", 1, 4)])
def test_a_step_waits_only_for_its_checks(gpu, mode, checks, launches):
    envs, actions = started(gpu, autoreset_mode=mode, fixed_rotation=True)
    for _ in range(2):  # the second ends the episode
        envs.step(actions)
        assert calls == [("launch", 1), ("download", 1), ("wait", 1)] * checks + [("launch", 1)] * launches
        calls.clear()


def test_another_stream_follows_ours_and_is_waited_for_before_memory_is_reused(gpu):
    envs, actions = started(gpu, fixed_rotation=True)
    obs = envs.step(actions)[0]
    calls.clear()
    obs.__dlpack__(stream=1)
    assert calls == []
    obs.__dlpack__(stream=77)
    assert calls == [("record event", 1), ("follow event", 77)]
    del obs
    envs.step(actions)
    assert calls[-2:] == [("wait for all", None), ("launch", 1)]


@pytest.mark.parametrize(
    ("stream", "ordering"), [(1, []), (77, [("record event", 1), ("follow event", 77)]), (-1, [("wait", 1)])]
)
def test_a_copy_is_made_before_its_consumer_reads_it(gpu, stream, ordering):
    envs, actions = started(gpu, fixed_rotation=True)
    obs = envs.step(actions)[0]
    calls.clear()
    obs.__dlpack__(stream=stream, copy=True)
    assert [call for call in calls if call[0] != "allocate"] == [("copy", 1), *ordering]


def test_actions_are_read_after_the_stream_that_their_interface_names(gpu):
    envs, actions = started(gpu, fixed_rotation=True)
    envs.step(type("Actions", (), {"__cuda_array_interface__": actions.__cuda_array_interface__ | {"stream": 55}})())
    assert calls[:2] == [("wait", 55), ("launch", 1)]


def test_a_capsule_describes_its_result(gpu):
    from cuda.core.utils import StridedMemoryView

    envs, actions = started(gpu, fixed_rotation=True)
    for array in envs.step(actions)[:3]:
        view = StridedMemoryView.from_dlpack(array, stream_ptr=-1)
        assert (view.ptr, view.shape, view.dtype) == (gpu.address(array.memory), array.shape, array.dtype)
