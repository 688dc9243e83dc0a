import shlex

import pytest

from boxjump.cli import main


@pytest.fixture
def boxjump(capsys, monkeypatch, tmp_path):
    """Runs a command line in a temporary folder, and returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return ending.value.code, *capsys.readouterr()

    return run
