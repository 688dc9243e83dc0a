"""Runs the examples in the README and the docs, and follows their links.

A `python` block runs as it stands. A `py` block needs a GPU, Slurm or the edits that test_extending.py makes.
"""

import re
import shlex
import shutil
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import typer
from pages import blocks

from boxesworld import load_world
from boxjump.sweep.grid import read_grid

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TOML_READERS = {"sweeps.md": read_grid, "world-files.md": load_world}

# Added to a command, to make it quick. The last use of a flag is the one that counts.
SHRINKING = {
    "boxjump demo": "--worlds 2 --steps 4",
    "boxjump watch": "--episodes 1 --steps 4",
    "boxjump eval": "--episodes 2 --steps 4",
    "boxjump train": "--world-steps 1 --steps 4 --set worlds=2 --set hidden=4 --no-pictures",
    "boxjump sweep": "--dry-run",  # each run would start a process; tests/boxjump/sweep runs small grids
}
# These have no quick size, or wait for a person. They are only parsed here, and their own tests run them.
NOT_RUN = {"boxjump bench", "boxjump play", "boxesworld bench", "boxesworld demo"}


def each_block(language, wanted=lambda block: True):
    return [
        pytest.param(page, block, id=f"{page.relative_to(ROOT)}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page, language), 1)
        if wanted(block)
    ]


def commands(block, *programs):
    """The words of each command in a shell block that starts one of `programs`."""
    every = [shlex.split(part.strip().removeprefix(".venv/bin/"), comments=True) for part in re.split("&&|\n", block)]
    return [words for words in every if words and words[0] in programs]


def our_commands(block):
    return commands(block, "boxjump", "boxesworld")


@pytest.fixture
def _in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.mark.usefixtures("_in_a_clone")
@pytest.mark.parametrize(("page", "code"), each_block("python"))
def test_a_python_example_runs(page, code):
    try:
        exec(compile(code, page.name, "exec"), {"__name__": "example"})
    except ImportError as error:
        if " extra" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize(("page", "code"), each_block("py"))
def test_an_example_that_cannot_run_here_is_python(page, code):
    assert page.name in ("cuda.md", "extending.md", "sweeps.md"), "mark it `python`, so that it is run"
    compile(code, page.name, "exec")


@pytest.mark.usefixtures("_in_a_clone")
@pytest.mark.parametrize(("page", "block"), each_block("sh", our_commands))
def test_a_blocks_commands_run_in_turn(page, block, request):
    if "boxjump train" in block:
        request.getfixturevalue("quick_jax")
    if "box2d" in block:
        pytest.importorskip("Box2D", reason="needs the box2d extra")
    for program, command, *arguments in our_commands(block):
        cli, name = import_module(f"{program}.cli"), f"{program} {command}"
        typer.main.get_command(cli.app).commands[command].make_context(command, arguments.copy())
        if name not in NOT_RUN:
            with pytest.raises(SystemExit) as ending:
                cli.main([command, *arguments, *SHRINKING.get(name, "").split()])
            assert ending.value.code == 0, shlex.join([program, command, *arguments])


@pytest.mark.parametrize(("page", "block"), each_block("sh", lambda block: commands(block, "dask")))
def test_dask_takes_its_commands(page, block):
    pytest.importorskip("distributed", reason="needs the cluster extra")
    for _, command, *arguments in commands(block, "dask"):
        options = import_module(f"distributed.cli.dask_{command}").main.make_context(command, arguments).params
        assert options["host"] == "127.0.0.1"


@pytest.mark.parametrize(("page", "block"), each_block("toml"))
def test_a_file_in_the_docs_loads(page, block, tmp_path):
    path = tmp_path / "example.toml"
    path.write_text(block, "utf-8")
    assert TOML_READERS[page.name](path)


def test_the_sweep_in_the_docs_is_the_example():
    (shown,) = blocks(ROOT / "docs/sweeps.md", "toml")
    assert tomllib.loads(shown) == tomllib.loads((ROOT / "examples/sweep.toml").read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_extras_and_files_that_a_page_names_exist(page):
    text, project = page.read_text("utf-8"), tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = {name for names in re.findall(r'"\.\[(.*?)\]"', text) for name in names.split(",")}
    assert extras <= set(project["optional-dependencies"])
    paths = re.findall(r"(?<![\w/])(?:examples|tests|benchmarks)/[\w/-]+(?:\.\w+)?", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
