"""World files: the constructor's keywords, as JSON or TOML."""

import json
import os
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from _boxcommon.files import atomic_write, check_writable, read_text
from boxesworld.checks import shown
from boxesworld.world import FORMAT, BoxWorld

MAX_FILE_BYTES = 64_000_000  # room for 100,000 boxes with priors, indented, in UTF-16
_TOO_DEEP = "it is nested too deeply; a world has at most four levels."
# Deep brackets stop both parsers quickly, but TOML's takes quadratic time and memory over a key such as a.a.a.a...
_DEEP_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def load_world(path: str | os.PathLike[str]) -> BoxWorld:
    """Read a world file. Raises ValueError, naming the file and the key, if it does not describe a world."""
    text, suffix = read_text(path, MAX_FILE_BYTES), Path(path).suffix.lower()
    is_json = suffix == ".json" or (suffix != ".toml" and text.lstrip().startswith("{"))
    try:
        if not text.strip():
            raise ValueError("the file is empty; `boxesworld generate` writes one to start from.")
        return BoxWorld.from_dict(_parse_json(text) if is_json else _parse_toml(text))
    except RecursionError:
        raise ValueError(f"{os.fspath(path)}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def save_world(world: BoxWorld, path: str | os.PathLike[str]) -> None:
    """Write a .json or .toml file that loads as exactly this world."""
    check_world_path(path)
    data = world_text(world, toml=Path(path).suffix.lower() == ".toml").encode()
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(
            f"Cannot write {os.fspath(path)!r}: {len(data):,} bytes exceed a world file's limit of "
            f"{MAX_FILE_BYTES:,}; use fewer boxes, items or listed contents."
        )
    with atomic_write(path) as file:
        file.write(data)


def check_world_path(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".json", ".toml"):
        raise ValueError(f"Cannot write {os.fspath(path)!r}: a world file's name must end in .json or .toml.")
    check_writable(path)


def world_text(world: BoxWorld, *, toml: bool) -> str:
    """The file's text, with a line for each box and each prior."""
    entries = []
    for key, value in {"format": FORMAT, **world.to_dict()}.items():
        if key in ("boxes", "priors", "joint_prior"):
            written = "[\n  " + ",\n  ".join(_inline(row, toml) for row in value) + "\n]"
        else:
            written = _inline(value, toml)
        entries.append(f"{key} = {written}" if toml else f'  "{key}": ' + written.replace("\n", "\n  "))
    return "\n".join(entries) + "\n" if toml else "{\n" + ",\n".join(entries) + "\n}\n"


def _inline(value: Any, toml: bool) -> str:
    """On one line, TOML differs from JSON only in its "=" and in having to escape DEL."""
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = " if toml else ": ")).replace("\x7f", "\\u007f")


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_int=_integer)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 12, 0) : error.pos + 12]
        raise ValueError(
            f"line {error.lineno}, column {error.colno}, near {near!r}, is not valid JSON: {error.msg}. "
            "JSON needs straight double quotes, and allows no comments or trailing commas."
        ) from None


def _integer(digits: str) -> float:
    """int() refuses thousands of digits without saying where; a float is refused later, under its key."""
    return int(digits) if len(digits) < 20 else float(digits)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shown(key)} is given twice in one table; keep one.")
    return table


def _parse_toml(text: str) -> dict[str, Any]:
    if _DEEP_DOTTED_KEY.search(text):
        raise ValueError(_TOO_DEEP)
    try:
        description = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
        cause = str(error).replace("Cannot overwrite a value", "a key is given twice")
        raise ValueError(f"the line {line.strip()[:60]!r} is not valid TOML: {cause}.") from None
    for heading, table in description.items():
        for key in ("items", "boxes", "spawn"):
            if isinstance(table, dict) and isinstance(table.get(key), list):
                raise ValueError(f"{key}: below the heading [{heading}], TOML makes it part of that table; move it up.")
    return description
