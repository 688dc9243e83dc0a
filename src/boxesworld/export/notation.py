"""Numbers and names, spelled so that the strictest parser reads them."""

import json
import re
from collections.abc import Iterable

import numpy as np


def number(value: float) -> str:
    """The shortest decimal that reads back as the same float, with no exponent."""
    plain = repr(float(value) + 0.0)  # float() sheds NumPy's repr, and the sum turns -0.0 into 0.0
    return np.format_float_positional(value, trim="0") if "e" in plain else plain


def numbers(values: Iterable[float]) -> str:
    return " ".join(map(number, values))


def quoted(name: str) -> str:
    """A user's name as a JSON string in printable ASCII, which can end neither a `#` comment nor an XML one."""
    return re.sub(r"[<>&\x7f]|-(?=-)", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(name))
