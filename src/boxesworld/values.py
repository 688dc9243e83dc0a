"""Positions, states and actions."""

import operator
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    x: float
    y: float


class Box(Point):
    """Where a box stands. It equals the Point with the same coordinates."""

    __slots__ = ()


@dataclass(frozen=True, init=False, repr=False)
class State:
    """Where the agent is, which it always knows, and what each box holds, which is hidden.

    The terminal state has the location None and no contents.
    """

    location: Point | None
    contents: tuple[str, ...]

    def __init__(self, location: tuple[float, float] | None, contents: Iterable[str]) -> None:
        if isinstance(contents, str):
            raise ValueError(f"The contents {reprlib.repr(contents)} are one string; give a list, one item per box.")
        if location is not None and not isinstance(location, Point):
            try:
                x, y = location
                location = Point(float(x), float(y))
            except (TypeError, ValueError):
                raise ValueError(f"The location {reprlib.repr(location)} is not a point; give (x, y).") from None
        object.__setattr__(self, "location", location)
        object.__setattr__(self, "contents", tuple(contents))

    def __repr__(self) -> str:
        listed = [repr(item) for item in self.contents[:20]] + ["..."] * (len(self.contents) > 20)
        return f"State({self.location!r}, [{', '.join(listed)}])"


TERMINAL = State(None, ())


@dataclass(frozen=True, repr=False, slots=True)
class Move:
    """Walk to a box, numbered from 1, and see its item."""

    box: int

    def __post_init__(self) -> None:
        if isinstance(self.box, bool) or not hasattr(self.box, "__index__") or self.box < 1:
            raise ValueError(f"Move({self.box!r}) names no box; boxes have whole numbers, starting at 1.")
        object.__setattr__(self, "box", operator.index(self.box))

    def __repr__(self) -> str:
        return f"Move({self.box})"

    def __str__(self) -> str:
        return f"move {self.box}"


@dataclass(frozen=True, slots=True)
class Take:
    """Take the item of the box at which the agent stands, which ends the episode."""

    def __str__(self) -> str:
        return "take"


Action = Move | Take
Observation = str | None
