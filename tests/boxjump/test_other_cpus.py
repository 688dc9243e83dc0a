"""The engine without AVX-512: Numba is aimed at another CPU in a new process, which runs the tests that matter."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from boxjump.lanes.target import CPU_FEATURES

HERE = Path(__file__).parent
TARGETS = {
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
    "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}


@pytest.mark.parametrize("target", TARGETS)
def test_the_engine_is_right_when_compiled_for(target):
    if target == "AVX2" and not {"+avx2", "+fma"} <= set(CPU_FEATURES.split(",")):
        pytest.skip("this CPU cannot run AVX2 code")

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=os.environ | TARGETS[target], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    described = run("-c", "import json, boxjump.benchmark.sections as s; print(json.dumps(s.machine()))")
    assert json.loads(described)["instruction_set"] == target
    paths = [str(HERE / name) for name in ("physics", "game", "test_vector_env.py")]
    run(
        "-m",
        "pytest",
        "-q",
        "-x",
        "-p",
        "no:cacheprovider",
        *paths,
        "-k",
        "not mean_best_height and not survive_jumping",
    )
