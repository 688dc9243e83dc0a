"""Users' names and paths in a line of output."""

import re
from typing import TextIO

# Control characters, line separators, overrides of the text's direction, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With whatever would break the line or drive a terminal written as in a Python string."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_line(text: str, file: TextIO | None = None) -> None:
    """Print one line that may hold a name or a path."""
    print(printable(text), file=file, flush=True)
