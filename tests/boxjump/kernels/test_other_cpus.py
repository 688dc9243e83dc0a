"""The engine for other CPUs: Numba is aimed at one in a new process, which runs the tests that matter."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from boxjump.kernels.simd.target import CPU_FEATURES, INSTRUCTION_SET

HERE = Path(__file__).parent
TARGETS = {
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
    "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}
CHECKS = [
    "physics/test_fidelity.py::test_one_step_from_box2ds_state_lands_beside_box2d",
    "physics/test_fidelity.py::test_a_box_pushed_over_the_edge_tips_and_falls_as_in_box2d",
    "physics/test_fidelity.py::test_a_landing_box_stops_at_the_surface_as_in_box2d",
    "physics/test_soundness.py",
    "game/test_observation.py",
    "game/test_rays.py",
    "game/test_rewards.py",
    "game/test_spawn.py",
    "../test_vector_env.py::test_a_world_plays_the_same_bits_in_any_batch_on_any_threads_and_alone",
]


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_the_engine_is_right_when_compiled_for(target):
    if target == "AVX2" and not {"+avx2", "+fma"} <= set(CPU_FEATURES.split(",")):
        pytest.skip("this CPU cannot run AVX2 code")

    checks = [name for name in CHECKS if find_spec("Box2D") or "test_fidelity" not in name]

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=os.environ | TARGETS[target], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    described = run("-c", "import json, boxjump.benchmark.sections as s; print(json.dumps(s.machine()))")
    assert json.loads(described)["instruction_set"] == target
    run("-m", "pytest", "-q", "-x", "--slow", "-p", "no:cacheprovider", *(str(HERE / name) for name in checks))


DIGEST = """
import hashlib, sys
from boxjump.kernels.cpus import Cpu
Cpu.instruction_set = sys.argv[1]
from boxjump import BoxJumpVectorEnv, load_policy
from boxjump.kernels.simd import LANES
envs = BoxJumpVectorEnv(19, num_boxes=16, fixed_rotation=sys.argv[2] == "fixed")
play, obs, digest = load_policy("crowd", envs, seed=0), envs.reset(seed=0)[0], hashlib.md5()
for _ in range(420):
    obs, *results, info = envs.step(play(obs))
    digest.update(b"".join(array.tobytes() for array in (obs, *results, info["agent_rewards"])))
print(LANES, digest.hexdigest())
"""


@pytest.mark.slow
@pytest.mark.parametrize("rotation", ["rotating", "fixed"])
def test_the_code_for_16_lanes_and_mask_registers_plays_the_same_bytes_as_that_for_8(rotation, tmp_path):
    """LLVM can make either run on any CPU, so both are tested whichever this one has."""

    def play(form):
        own = {} if form == INSTRUCTION_SET else {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", DIGEST, form, rotation]
        done = subprocess.run(command, env=os.environ | own, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    (wide, first), (narrow, second) = play("AVX-512"), play("AVX2")
    assert (wide, narrow, first) == ("16", "8", second)
