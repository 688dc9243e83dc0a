import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_core_plays_without_box2d_and_loads_no_drawing_library():
    script = """
import sys
sys.modules["Box2D"] = None
import boxjump
assert "numba" not in sys.modules
env = boxjump.BoxJumpEnvironment(2, fixed_rotation=True)
env.reset(seed=0)
env.step({"box_0": 3, "box_1": 1})
assert not {"pygame", "PIL", "matplotlib"} & set(sys.modules)
try:
    boxjump.BoxJumpEnvironment(engine="box2d")
except ImportError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "[box2d]" in done.stdout, done.stderr
    assert "engine='native'" in done.stdout


def test_the_citation_is_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"version: {version}" in (ROOT / "CITATION.cff").read_text("utf-8").splitlines()
