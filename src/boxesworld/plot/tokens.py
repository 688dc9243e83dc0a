"""How each item looks: a drawing of a fruit, or a coloured disc with an initial."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count, cycle, islice, product
from string import ascii_uppercase
from typing import NamedTuple

from matplotlib.transforms import Affine2D

from boxesworld.plot.fruit import FRUITS, Fruit
from boxesworld.plot.lettering import legible
from boxesworld.plot.sheet import PAPER, Sheet

# Dark enough for white letters. The first four are unlike any fruit.
_COLOURS = ("#3f7fbf", "#8a5cc0", "#1a9690", "#7b6453", "#d1603d", "#c9529a", "#6b8e23", "#b8860b", "#44506b")


class Token(NamedTuple):
    name: str
    colour: str
    initials: str
    fruit: Fruit | None

    def draw(self, sheet: Sheet, x: float, y: float, radius: float) -> None:
        if self.fruit is None:
            sheet.disc(x, y, 0.95 * radius, self.colour)
            size = radius * (1.1, 0.85, 0.62)[min(len(self.initials), 3) - 1]
            sheet.text(x, y, self.initials, size, colour=PAPER, align="center", bold=True)
        else:
            placing = Affine2D().scale(radius).translate(x, y)
            outlines, fills = zip(*self.fruit.layers, strict=True)
            sheet.shapes([outline.transformed(placing) for outline in outlines], fills)


def item_tokens(items: Sequence[str]) -> list[Token]:
    """A token for each item; no two have the same name or the same look."""
    names = [legible(item) for item in items]
    uses = Counter(names)
    names = [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    colours, unused = cycle(_COLOURS), dict(FRUITS)
    tokens = []
    for name, initials in zip(names, _initials(names), strict=True):
        fruit = unused.pop(name.lower(), None)
        tokens.append(Token(name, fruit.colour if fruit else next(colours), initials, fruit))
    return tokens


def _initials(names: list[str]) -> list[str]:
    """One letter each if that tells the names apart, or two, or else A, B, C in order: digits would pass for boxes."""
    if not any(name.startswith("U+") for name in names):
        for length in (1, 2):
            initials = [name[:length].title() for name in names]
            if len(set(initials)) == len(names):
                return initials
    codes = chain.from_iterable(product(ascii_uppercase, repeat=length) for length in count(1))
    return ["".join(code) for code in islice(codes, len(names))]
