import json
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world_strategies import small_worlds

from boxesworld import BoxWorld, load_world, save_world, standard_example
from boxesworld.worldfile import MAX_FILE_BYTES, to_json, to_toml

ROOT = Path(__file__).parents[2]
CASES = ROOT.parent / "shared/reference/boxesworld/cases.json"
WORLD = standard_example()
JSON, TOML = to_json(WORLD), to_toml(WORLD)


@given(world=small_worlds(), name=st.text(), suffix=st.sampled_from([".json", ".toml", ".TOML"]))
def test_a_saved_world_loads_exactly(tmp_path_factory, world, name, suffix):
    path = tmp_path_factory.mktemp("worlds") / f"world{suffix}"
    save_world(BoxWorld(**world.to_dict(), name=name), path)
    assert load_world(path) == world
    assert load_world(path).name == name


@pytest.mark.skipif(not CASES.exists(), reason="the reference worlds are not beside the repository")
def test_the_reference_worlds_survive_a_round_trip():
    for case in json.loads(CASES.read_text("utf-8")):
        world = BoxWorld(**case["world"])
        assert BoxWorld.from_dict(tomllib.loads(to_toml(world))) == world, case["name"]


def test_the_examples_load():
    assert load_world(ROOT / "examples/three-boxes.json") == WORLD
    assert load_world(ROOT / "examples/orchard.toml").initial_belief().marginals()[1::2, 0].tolist() == [0, 0, 0]
    assert load_world(ROOT / "examples/signpost.toml").initial_belief().marginals()[1, 3] == pytest.approx(0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize(("name", "text"), [("w.JSON", JSON), ("w.json.txt", JSON), ("w.Toml", TOML), ("w", TOML)])
def test_encodings_line_ends_and_suffixes_do_not_matter(tmp_path, encoding, newline, name, text):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert load_world(tmp_path / name) == WORLD


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_another_encoding_is_refused_with_the_cause(tmp_path, encoding):
    (tmp_path / "w.json").write_text('{"name": "caf\u00e9"}', encoding)
    with pytest.raises(ValueError, match=r"w\.json.*save it as UTF-8"):
        load_world(tmp_path / "w.json")


def test_capitals_and_quoted_numbers_do_not_matter():
    typed = {
        "Format": "1",
        "ITEMS": ["lemon"],
        "Rewards ": {"Lemon": "\N{MINUS SIGN}4"},
        "Boxes": [["1", " 2.5 "]],
        "Spawn": {"X": 0, "Y": "0"},
        "Take at spawn": "End",
    }
    clean = BoxWorld(items=["lemon"], rewards={"lemon": -4}, boxes=[(1, 2.5)], spawn=(0, 0), take_at_spawn="end")
    assert BoxWorld.from_dict(typed) == clean


REFUSALS = [
    ("w.json", "", "the file is empty"),
    ("w.json", "[1]", "is not a table"),
    ("w.json", JSON.replace("discount", "discont"), "unknown key 'discont'; did you mean 'discount'"),
    ("w.json", JSON.replace('"spawn": [1.0, 1.0],', ""), "the key 'spawn' is missing"),
    ("w.json", JSON.replace('"format": 1', '"format": 2, "walls": []'), "format: 2 is unknown"),
    ("w.json", JSON.replace('"format": 1', '"discount": 0.5'), "'discount' is given twice"),
    ("w.json", JSON.replace('"format": 1', '"Discount": 0.5'), "'discount' is given twice"),
    ("w.json", JSON.replace("0.95", '"0,95"'), "discount: '0,95' .* decimal point"),
    ("w.json", JSON.replace("0.95", "NaN"), "discount: nan"),
    ("w.json", JSON.replace("0.95", "9" * 5000), "discount: inf"),
    ("w.json", JSON.replace("0.95,", "0.95"), "line 8, column 3"),
    ("w.json", "[" * 1_000_000, "nested too deeply"),
    ("w.toml", "discount = 0.5\n" + TOML, "'discount = 0.95' .* Cannot overwrite a value"),
    ("w.toml", "[rewards]\na = 1\nboxes = [[1, 2]]", r"boxes: below the heading \[rewards\]"),
    ("w.toml", "a = " + "[" * 1_000_000, "nested too deeply"),
    ("w.toml", "a." * 500_000 + "a = 1", "nested too deeply"),
    ("w.toml", "[" + '"a" . ' * 500_000 + "a]", "nested too deeply"),
]


@pytest.mark.parametrize(("name", "text", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_a_bad_file_is_refused_at_once_by_file_and_key(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    started = time.process_time()
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        load_world(tmp_path / name)
    assert time.process_time() - started < 1


def test_unreadable_files_are_refused(tmp_path):
    path = tmp_path / "w.json"
    with pytest.raises(FileNotFoundError, match=r"Cannot read .*w\.json"):
        load_world(path)
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        load_world(path)


_KEYS = [*WORLD.to_dict(), "priors", "joint_prior", "format"]
_JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(WORLD.items),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["x", "y", "contents", "probability", *WORLD.items]), inner, max_size=3)
    ),
)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.sampled_from(_KEYS), _JUNK)
def test_any_value_gives_a_world_or_a_refusal(key, junk):
    try:
        world = BoxWorld.from_dict(WORLD.to_dict() | {key: junk})
    except ValueError as error:
        refusal = str(error)
    else:
        assert BoxWorld.from_dict(world.to_dict()) == world
        return
    assert refusal.startswith((key, "rewards", "boxes"))  # new items or a new spawn can clash with those


@pytest.mark.parametrize("name", ["a." * 40, "1" * 5000, "[[x]]\n= True", '"""\\'])
def test_a_name_that_looks_like_toml_is_saved_as_text(tmp_path, name):
    world = BoxWorld.from_dict(standard_example().to_dict() | {"name": name})
    save_world(world, tmp_path / "world.toml")
    assert load_world(tmp_path / "world.toml") == world
