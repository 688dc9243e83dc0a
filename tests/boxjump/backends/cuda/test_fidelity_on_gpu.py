"""Every test of the native engine against Box2D, with that engine on the GPU."""

import runpy
from pathlib import Path

import pytest

from boxjump import BoxJumpVectorEnv

_suite = runpy.run_path(str(Path(__file__).parents[2] / "kernels" / "physics" / "test_fidelity.py"))
globals().update({name: test for name, test in _suite.items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def _native_engine_on_gpu(gpu, monkeypatch):
    construct, devices = BoxJumpVectorEnv.__init__, []

    def construct_on_gpu(envs, *arguments, engine="native", **options):
        devices.append("cuda" if engine == "native" else "cpu")
        construct(envs, *arguments, engine=engine, device=devices[-1], **options)

    monkeypatch.setattr(BoxJumpVectorEnv, "__init__", construct_on_gpu)
    yield
    assert "cuda" in devices
