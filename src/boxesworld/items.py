"""The names of a world's items, and when two spellings are one item."""

import unicodedata
from typing import Any

from boxesworld.checks import listing, shown

_WITHOUT_VARIATION_SELECTORS = {0xFE0E: None, 0xFE0F: None}


def _identity(name: str) -> str:
    return unicodedata.normalize("NFC", name.translate(_WITHOUT_VARIATION_SELECTORS))


def text(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{where}: {shown(value)} is not a string; put it in quotes.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{where}: {shown(value)} holds half of a Unicode character; type it again.") from None
    return str(value)


class Items:
    """Numbers the items from 0, in the order given."""

    def __init__(self, names: Any) -> None:
        listed = listing(names, "items", 'names, as in ["lemon", "kiwi"]')
        if not listed:
            raise ValueError("items: the list is empty; name at least one item.")
        self.names = tuple(text(name, f"items, item {count}") for count, name in enumerate(listed, 1))
        self._numbers: dict[str, int] = {}
        self._caseless: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            identity = _identity(name)
            if not identity:
                raise ValueError(f"items, item {index + 1}: the name is empty; give it at least one character.")
            if identity in self._numbers:
                raise ValueError(f"items: {shown(name)} repeats item {self._numbers[identity] + 1}; list it once.")
            self._numbers[name] = self._numbers[identity] = index
            self._caseless.setdefault(identity.casefold().strip(), []).append(index)

    def index(self, name: Any, where: str, *, any_case: bool = False) -> int:
        """With `any_case`, capitals and outer spaces do not matter, unless they tell two items apart."""
        if isinstance(name, str):
            if name in self._numbers:
                return self._numbers[name]
            identity = _identity(name)
            if identity in self._numbers:
                return self._numbers[identity]
            if any_case and len(matches := self._caseless.get(identity.casefold().strip(), [])) == 1:
                return matches[0]
        raise ValueError(f"{where}: {shown(name)} is not an item; use one of {shown(list(self.names))}.")
