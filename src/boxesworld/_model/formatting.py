"""Numbers and users' names as text. It loads no NumPy, so that the command line may import it."""

import json
import math
import re
import reprlib
from collections.abc import Iterable
from decimal import Decimal


def format_count(count: int) -> str:
    """A count of any size; Python refuses to write out an integer of more than 4300 digits."""
    if abs(count) < 10**15:
        return f"{count:,}"
    return f"about {'-' * (count < 0)}10^{round(math.log10(abs(count)))}"


def short_repr(value: object) -> str:
    """A user's value, short enough for a message."""
    return format_count(value) if type(value) is int and abs(value) >= 10**15 else reprlib.repr(value)


def pluralise(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def format_decimal(value: float) -> str:
    """The shortest decimal that reads back as the same float, with no exponent: solvers' parsers misread one."""
    plain = repr(float(value) + 0.0)  # float() sheds NumPy's repr, and the sum turns -0.0 into 0.0
    return format(Decimal(plain), ".1f" if "e+" in plain else "f") if "e" in plain else plain


def format_decimals(values: Iterable[float]) -> str:
    return " ".join(map(format_decimal, values))


def escape_for_comment(name: str) -> str:
    """A user's name as a JSON string in printable ASCII, which can end neither a `#` comment nor an XML one."""
    return re.sub(r"[<>&\x7f]|-(?=-)", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(name))
