"""The elements of the model's spaces, and a sequence that lists a space without building it."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, overload

from boxesworld._model.formatting import format_count, short_repr

_Element = TypeVar("_Element")
_SHORT = 64  # digits; longer numbers are split in halves, as digit-by-digit work is quadratic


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
            raise ValueError(f"The contents {short_repr(contents)} are one string; give a list, one item per box.")
        if location is not None and not isinstance(location, Point):
            try:
                x, y = location
                location = Point(float(x), float(y))
            except (TypeError, ValueError):
                raise ValueError(f"The location {short_repr(location)} is not a point; give (x, y).") from None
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


def from_digits(digits: Sequence[int], base: int) -> int:
    """The number whose digits these are, least significant first."""
    if len(digits) > _SHORT:
        half = len(digits) // 2
        return from_digits(digits[:half], base) + from_digits(digits[half:], base) * int(base**half)
    total = 0
    for digit in reversed(digits):
        total = total * base + digit
    return total


def to_digits(total: int, base: int, length: int) -> list[int]:
    """The inverse of `from_digits`."""
    if length > _SHORT:
        half = length // 2
        high, low = divmod(total, base**half)
        return to_digits(low, base, half) + to_digits(high, base, length - half)
    digits = []
    for _ in range(length):
        total, digit = divmod(total, base)
        digits.append(digit)
    return digits


class LazySequence(Sequence[_Element], Generic[_Element]):
    """Like a range, it may be longer than `len` can say, and a slice of it is lazy too."""

    def __init__(self, indices: range, element_at: Callable[[int], _Element], index_of: Callable[[Any], int]) -> None:
        self._indices, self._element_at, self._index_of = indices, element_at, index_of

    @property
    def _size(self) -> int:
        return self._indices.index(self._indices[-1]) + 1 if self._indices else 0

    def __len__(self) -> int:
        if self._size > sys.maxsize:
            raise OverflowError(f"len() cannot count {format_count(self._size)} states; use world.num_states.")
        return self._size

    def __bool__(self) -> bool:
        return bool(self._indices)

    @overload
    def __getitem__(self, index: int) -> _Element: ...
    @overload
    def __getitem__(self, index: slice) -> "LazySequence[_Element]": ...
    def __getitem__(self, index: int | slice) -> "_Element | LazySequence[_Element]":
        if isinstance(index, slice):
            return LazySequence(self._indices[index], self._element_at, self._index_of)
        try:
            position = self._indices[index]
        except IndexError:
            asked, size = format_count(operator.index(index)), format_count(self._size)
            raise IndexError(f"There is no state {asked}; there are {size}, numbered from 0.") from None
        return self._element_at(position)

    def __iter__(self) -> Iterator[_Element]:
        return map(self._element_at, self._indices)

    def __reversed__(self) -> Iterator[_Element]:
        return map(self._element_at, reversed(self._indices))

    def __contains__(self, value: object) -> bool:
        try:
            return self._index_of(value) in self._indices
        except ValueError:
            return False

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        position = self._index_of(value)
        if position not in self._indices[start:stop]:
            raise ValueError("The state lies outside this slice of the states.")
        return self._indices.index(position)

    def count(self, value: Any) -> int:
        return int(value in self)

    def __repr__(self) -> str:
        return f"<{format_count(self._size)} states>"
