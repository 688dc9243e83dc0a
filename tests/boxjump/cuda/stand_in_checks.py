"""What only the stand-in driver can show. test_without_gpu.py runs these."""

import re

import numpy as np
import pytest
from stand_in_gpu import calls

from boxjump import BoxJumpVectorEnv, lanes


def started(gpu, **options):
    """A batch that has all the memory it needs, and actions for it on the GPU."""
    envs = BoxJumpVectorEnv(2, num_boxes=2, max_timestep=3, device="cuda", **options)
    actions = gpu.upload(np.ones((2, 2), np.int32))
    envs.reset(seed=0)
    envs.step(actions)
    calls.clear()
    return envs, actions


def test_every_primitive_has_both_one_lane_forms():
    from boxjump.kernels.simd.single import compiled, simulated

    primitives = {name for name in lanes.__all__ if name.islower()} - {"allocate", "entry_point", "layout"}
    assert primitives - set(vars(compiled)) == primitives - set(vars(simulated)) == set()


@pytest.mark.parametrize("fixed", [False, True])
def test_the_step_compiles_to_ptx_with_its_contacts_in_float32(gpu, fixed):
    from boxjump.backends.cuda import kernels

    envs, _ = started(gpu, fixed_rotation=fixed)
    (kernel,) = envs._simulation.engine._launchers[kernels.run].dispatcher.overloads.values()
    ptx = kernel._codelibrary.get_asm_str()
    assert re.search(r"\.target sm_90", ptx)
    assert f".minnctapersm {gpu.BLOCKS_PER_PROCESSOR}" in ptx
    assert "fma.rn.f32" in ptx
    contacts = r"^define .*7physics(7turning|7upright|8clipping)"
    solver = "".join(code for code in kernel._codelibrary.llvm_strs if re.search(contacts, code, re.M))
    assert "fmul float" in solver
    assert "fpext" not in solver


def test_a_kernel_loaded_from_the_cache_plays_the_same(gpu, monkeypatch, capsys):
    from boxjump.backends.cuda import compiling

    envs, actions = started(gpu, fixed_rotation=True)
    capsys.readouterr()
    monkeypatch.setattr(compiling, "_loaded", {})
    again, _ = started(gpu, fixed_rotation=True)
    (dispatcher,) = compiling._loaded.values()
    assert dispatcher.stats.cache_hits
    assert capsys.readouterr().err == ""
    np.testing.assert_array_equal(again.step(actions)[0], envs.step(actions)[0])


@pytest.mark.parametrize(("mode", "launches"), [("next_step", 1), ("disabled", 1), ("same_step", 3)])
def test_a_step_waits_only_for_the_check_of_its_actions(gpu, mode, launches):
    envs, actions = started(gpu, autoreset_mode=mode, fixed_rotation=True)
    for _ in range(2):  # the second ends the episode
        envs.step(actions)
        assert calls == [("launch", 1), ("download", 1), ("wait", 1)] + [("launch", 1)] * launches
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
    assert calls[2:4] == [("wait for all", None), ("launch", 1)]


def test_actions_are_read_after_the_stream_that_their_interface_names(gpu):
    envs, actions = started(gpu, fixed_rotation=True)
    envs.step(type("Actions", (), {"__cuda_array_interface__": actions.__cuda_array_interface__ | {"stream": 55}})())
    assert calls[:2] == [("wait", 55), ("launch", 1)]


def test_nvidias_own_reader_understands_our_capsules(gpu):
    from cuda.core.utils import StridedMemoryView

    envs, actions = started(gpu, fixed_rotation=True)
    for array in envs.step(actions)[:3]:
        view = StridedMemoryView.from_dlpack(array, stream_ptr=-1)
        assert (view.ptr, view.shape, view.dtype) == (gpu.address(array.memory), array.shape, array.dtype)
        assert (view.is_device_accessible, view.device_id) == (True, 0)
