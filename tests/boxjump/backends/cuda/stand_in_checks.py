"""What only the stand-in driver can show. test_without_gpu.py runs these."""

import re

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
