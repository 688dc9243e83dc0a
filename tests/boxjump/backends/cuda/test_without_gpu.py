"""As much of the CUDA path as runs with no GPU. The simulator and the stand-in each need a whole process."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from boxjump import BoxJumpVectorEnv

HERE = Path(__file__).parent
needs_extra = pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the cuda extra")


def python(*arguments, **variables):
    path = os.pathsep.join(filter(None, [str(HERE.parents[2] / "support"), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": path} | variables
    return subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True, check=False)


def assert_all_pass(*arguments, **variables):
    done = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout, done.stdout


@pytest.mark.slow
@needs_extra
def test_the_kernels_match_the_cpu_in_the_simulator():
    assert_all_pass("-p", "simulated_gpu", HERE / "test_against_cpu.py", NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.slow
@needs_extra
def test_the_kernels_compile_and_link_and_their_compiled_code_matches_the_cpu():
    assert_all_pass("-p", "stand_in_gpu", HERE / "test_against_cpu.py", HERE / "stand_in_checks.py")


@needs_extra
def test_without_a_gpu_the_benchmark_says_what_to_check():
    done = python("-m", "boxjump", "bench", "--only", "cuda", CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (1, "")
    assert "nvidia-smi" in done.stderr
    assert "Traceback" not in done.stderr


@needs_extra
def test_numbas_simulator_is_refused_by_name():
    done = python("-m", "boxjump", "bench", "--only", "cuda", NUMBA_ENABLE_CUDASIM="1")
    assert "unset NUMBA_ENABLE_CUDASIM" in done.stderr


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(ImportError, match=r"\.\[cuda\].*device='cpu'"):
        BoxJumpVectorEnv(device="cuda")


@needs_extra
@pytest.mark.parametrize("release", ["2.5.0rc1", "2.10.1", "3.0.0"])
def test_a_numpy_too_new_for_numba_cuda_is_named(release):
    script = f"import numba.cuda, numpy, boxjump.cli; numpy.__version__ = {release!r}; boxjump.cli.main()"
    done = python("-c", script, "bench", "--only", "cuda")
    assert f'this is NumPy {release}; run `pip install "numpy<2.5"`' in done.stderr
    assert "Traceback" not in done.stderr


@needs_extra
def test_the_extra_works_from_a_folder_on_pythonpath_where_no_pth_file_runs():
    script = """
import contextlib, boxjump.backends.cuda
with contextlib.suppress(RuntimeError):
    boxjump.backends.cuda.require_gpu()
import numba.cuda
print(numba.cuda.implementation)
"""
    assert python("-S", "-c", script, PYTHONPATH=os.pathsep.join(sys.path)).stdout == "NVIDIA\n"


def test_box2d_is_refused_on_the_gpu():
    with pytest.raises(ValueError, match="engine='native'"):
        BoxJumpVectorEnv(device="cuda", engine="box2d")


def test_the_cpu_path_loads_nothing_of_cuda():
    script = """
import sys, boxjump
envs = boxjump.BoxJumpVectorEnv(num_boxes=2, fixed_rotation=True)
envs.reset()
envs.step([[3, 3]])
print([name for name in sys.modules if name.startswith(("numba.cuda", "numba_cuda", "cuda.core", "cuda.bindings"))])
"""
    assert python("-c", script).stdout == "[]\n"
