"""The benchmark's cases: worlds, each with the gap and the time that the solver aims for."""

import json
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from _boxcommon.files import read_text
from boxesworld._model.formatting import short_repr
from boxesworld.generate import generate_world
from boxesworld.world import BoxWorld

SIZES = (3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 30, 50, 100, 1000)
_MAX_FILE_BYTES = 50_000_000


class Target(NamedTuple):
    gap: float
    seconds: float
    megabytes: float = 2000.0


class Case(NamedTuple):
    name: str
    world: BoxWorld

    @property
    def target(self) -> Target:
        """A world counts as hard if its name starts so."""
        boxes = len(self.world.boxes)
        if boxes <= 16:
            return Target(1e-6, 10.0)
        if not self.name.lower().startswith("hard"):
            return Target(1e-3, 10.0)
        return Target(1e-6 if boxes <= 20 else 0.05 if boxes < 1000 else 0.01, 60.0)


def generated_cases(seed: int) -> list[Case]:
    return [
        Case(f"{family}-{size}", generate_world(size, family, seed)) for family in ("easy", "hard") for size in SIZES
    ]


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Read a JSON list of objects that each have a `name` and a `world`. Their other keys are ignored."""
    text = read_text(path, _MAX_FILE_BYTES)
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON that can be read ({error}); correct the file.") from None
    if not isinstance(entries, list) or not entries:
        raise ValueError(f'{path} holds no list of worlds; write [{{"name": ..., "world": ...}}, ...].')
    return [_read_case(entry, f"{path}, entry {number}") for number, entry in enumerate(entries, 1)]


def select_cases(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases whose names match any of the shell-style patterns, in either case."""
    chosen: set[str] = set()
    for pattern in patterns:
        names = {case.name for case in cases if fnmatchcase(case.name.lower(), pattern.lower())}
        if not names:
            known = ", ".join(case.name for case in cases)
            raise ValueError(f"No world is named {short_repr(pattern)}; choose from {known}.")
        chosen |= names
    return [case for case in cases if case.name in chosen]


def _read_case(entry: Any, where: str) -> Case:
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str) or "world" not in entry:
        raise ValueError(
            f'{where}: {short_repr(entry)} lacks a name or a world; write {{"name": "...", "world": ...}}.'
        )
    try:
        return Case(entry["name"], BoxWorld.from_dict(entry["world"]))
    except ValueError as error:
        raise ValueError(f"{where} ({entry['name']}): {error}") from None
