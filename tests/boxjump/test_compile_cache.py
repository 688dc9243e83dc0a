import shutil
import subprocess
import sys
from pathlib import Path

import boxjump

SCRIPT = """
import boxjump
envs = boxjump.BoxJumpVectorEnv(1, num_boxes=1, fixed_rotation=True)
envs.reset(seed=0)
print(envs.step([[3]])[0][0, 0, 10])
"""


def test_the_first_compile_is_announced_and_cached_but_never_stale(tmp_path, monkeypatch):
    shutil.copytree(Path(boxjump.__file__).parent, tmp_path / "boxjump", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)

    def start():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", SCRIPT], cwd=tmp_path, **pipes)

    for can_jump, said in [process.communicate() for process in (start(), start())]:
        assert can_jump == "0.0\n"
        assert said.count("compiling") == 1
        assert "upright" in said
    assert start().communicate() == ("0.0\n", "")

    # Numba's own cache would miss this edit, which is far from the file that holds the entry point.
    rules = tmp_path / "boxjump/game/rules.py"
    rules.write_text(rules.read_text().replace("CALM_SPEED = 0.5", "CALM_SPEED = 50.0"))
    assert start().communicate()[0] == "1.0\n"
