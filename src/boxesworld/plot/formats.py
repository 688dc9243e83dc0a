"""What can be asked of a picture, checked without loading Matplotlib."""

import os
from pathlib import Path

from _boxcommon.files import check_writable

STILL = (".png", ".svg")
ANIMATED = (*STILL, ".gif")
MOST_DEPTH = 20  # levels of a decision tree


def check_picture_path(path: str | os.PathLike[str], suffixes: tuple[str, ...]) -> str:
    """Return the suffix in lower case, or raise if it is not one of `suffixes` or the file cannot be written."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        reason = "only a trajectory can be a GIF" if suffix == ".gif" else "its suffix names no picture format"
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise ValueError(f"Cannot draw {os.fspath(path)!r}: {reason}; end the name in {choices}.")
    check_writable(path)
    return suffix
