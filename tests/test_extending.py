"""Carries out the edits of docs/extending.md on a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from pages import blocks

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/extending.md"


def apply_edits(package):
    """Each hunk opens with `@@ FILE`, and one that only adds lines makes that file. Returns the files that changed."""
    changed = set()
    for hunk in re.split(r"^@@ ", "".join(blocks(PAGE, "diff")), flags=re.M)[1:]:
        name, *lines = hunk.splitlines(keepends=True)
        before, after = ("\n" + "".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        path = package / name.strip()
        changed.add(path)
        if before == "\n":
            assert not path.exists()
            path.write_text(after.lstrip(), "utf-8")
            continue
        source = path.read_text("utf-8")
        assert source.count(before) == 1, f"docs/extending.md expects {name.strip()} to have, once:{before}"
        path.write_text(source.replace(before, after), "utf-8")
    return changed


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(ROOT / "src/boxjump", tmp_path / "boxjump", ignore=shutil.ignore_patterns("__pycache__"))


def test_every_edit_fits_the_source(package):
    changed = apply_edits(package)
    assert {package / "game/observation.py", package / "train/learners/statevdn.py"} <= changed
    for path in changed:
        compile(path.read_text("utf-8"), path, "exec")


@pytest.mark.skipif(not os.environ.get("SLOW_TESTS"), reason="compiles the engine again; set SLOW_TESTS=1 to run it")
def test_the_edited_package_passes_the_pages_checks(package):
    """In one process, and all with upright boxes, so that only the cheapest form of the engine is compiled."""
    apply_edits(package)
    reward_check, sensor_check, learner_check = blocks(PAGE, "py")
    can_train = all(map(find_spec, ("jax", "optax", "tensorboardX")))
    (package.parent / "torch.py").write_text("raise ImportError")  # tensorboardX would take seconds to load it
    subprocess.run(
        [sys.executable, "-c", reward_check + sensor_check + learner_check * can_train],
        cwd=package.parent,
        env=os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"},
        check=True,
    )
    if not can_train:
        pytest.skip("the reward mode and the sensor passed, but the learner needs the train extra")
