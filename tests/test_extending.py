"""Carries out the edits of docs/extending.md on a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/extending.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def apply_edits(package):
    """Each hunk opens with `@@ FILE`. Returns the files that changed."""
    changed = set()
    for hunk in re.split(r"^@@ ", "".join(blocks("diff")), flags=re.M)[1:]:
        name, *lines = hunk.splitlines(keepends=True)
        before, after = ("\n" + "".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        path = package / name.strip()
        source = path.read_text("utf-8")
        assert source.count(before) == 1, f"docs/extending.md expects {name.strip()} to have, once:{before}"
        path.write_text(source.replace(before, after), "utf-8")
        changed.add(path)
    return changed


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(ROOT / "src/boxjump", tmp_path / "boxjump", ignore=shutil.ignore_patterns("__pycache__"))


def test_every_edit_fits_the_source(package):
    changed = apply_edits(package)
    assert package / "game/observation.py" in changed
    for path in changed:
        compile(path.read_text("utf-8"), path, "exec")


@pytest.mark.skipif(not os.environ.get("SLOW_TESTS"), reason="compiles the engine again; set SLOW_TESTS=1 to run it")
def test_the_edited_package_passes_the_pages_checks(package):
    apply_edits(package)
    reward_check, sensor_check = blocks("py")
    subprocess.run([sys.executable, "-c", reward_check + sensor_check], cwd=package.parent, check=True)
