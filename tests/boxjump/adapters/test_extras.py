import importlib
import sys
from importlib.util import find_spec

import pytest
from boxjump.benchmark.adapters import adapters_section

from boxjump.benchmark.sections import Effort

LIBRARIES = {"sb3": "stable_baselines3", "torchrl": "torchrl"}


@pytest.mark.parametrize(
    ("extra", "needed"), [("sb3", "stable_baselines3.common.vec_env.base_vec_env"), ("torchrl", "torch")]
)
def test_a_missing_library_names_the_extra(extra, needed, monkeypatch):
    monkeypatch.setitem(sys.modules, needed, None)
    monkeypatch.delitem(sys.modules, f"boxjump.adapters.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        importlib.import_module(f"boxjump.adapters.{extra}")


def test_the_benchmark_sets_each_installed_adapter_beside_the_batch():
    _, jobs = adapters_section(Effort(worlds=2, rounds=1))
    row = jobs[0]()
    for extra, library in LIBRARIES.items():
        speed = row[f"{extra}_steps_per_s"]
        expected = pytest.approx(speed / row["batch_steps_per_s"]) if find_spec(library) else None
        assert row[f"{extra}_share"] == expected
