"""Runs every Python example in the README and the docs, and follows their links."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import typer

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.relative_to(ROOT)}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1)
]
COMMANDS = [
    shlex.split(command, comments=True)
    for page in PAGES
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for command in re.findall(r"(?:^|&& )(?:\.venv/bin/)?((?:boxjump|boxesworld) [a-z][^&|>\n]*)", block, re.M)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    try:
        exec(compile(code, "example", "exec"), {"__name__": "example"})
    except ImportError as error:
        if " extra" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_a_command_in_the_docs_is_one_that_its_program_takes(words):
    """Most would run for minutes; each command's own tests run it at a small size."""
    program = typer.main.get_command(import_module(f"{words[0]}.cli").app)
    program.commands[words[1]].make_context(words[1], words[2:])
    assert [word for word in words if word.startswith("examples/") and not (ROOT / word).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
