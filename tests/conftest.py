import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, so that a failure repeats; no deadline, as the first example may wait for the compiler.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("repeatable")

_NEEDS_BOX2D = pytest.mark.skipif(find_spec("Box2D") is None, reason="Box2D is missing; install the box2d extra")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("slow; run it with --slow")


@pytest.fixture(scope="session", params=["native", pytest.param("box2d", marks=_NEEDS_BOX2D)])
def engine(request):
    """The name of each engine in turn."""
    return request.param


@pytest.fixture(scope="module")
def quick_jax():
    """JAX, compiling without optimisation: these networks are so small that compiling is nearly all of the time."""
    jax, *_ = (pytest.importorskip(name, reason="needs the train extra") for name in ("jax", "optax", "tensorboardX"))
    jax.config.update("jax_disable_most_optimizations", True)
    yield jax
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def open_elsewhere(monkeypatch):
    """A set of patterns. As on Windows while it is open, a file that matches one cannot be replaced or removed."""
    patterns = set()

    def refusing(function):
        def call(*paths, **keywords):
            if os.path.exists(paths[-1]) and any(map(Path(paths[-1]).match, patterns)):
                raise PermissionError(13, "Access is denied")
            return function(*paths, **keywords)

        return call

    monkeypatch.setattr("_boxcommon.files._RETRY_SECONDS", ())
    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return patterns
