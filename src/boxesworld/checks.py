"""Checks of single values. Each refusal names the place, the value and the remedy."""

import math
import numbers
import reprlib
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

MAX_MAGNITUDE = 1e12  # of coordinates and rewards; beyond it, a float loses the cost of a step beside them


def describe_count(count: int) -> str:
    """A count of any size; Python refuses to write out an integer of more than 4300 digits."""
    if abs(count) < 10**15:
        return f"{count:,}"
    return f"about {'-' * (count < 0)}10^{round(math.log10(abs(count)))}"


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    return describe_count(value) if type(value) is int and abs(value) >= 10**15 else reprlib.repr(value)


def number(value: Any, where: str) -> float:
    """A finite number, which may be given as text."""
    if type(value) is float and abs(value) <= MAX_MAGNITUDE:
        return value + 0.0  # turns -0.0 into 0.0
    try:
        if isinstance(value, bool | np.bool_ | bytes):
            raise TypeError
        result = float(value.replace("\N{MINUS SIGN}", "-") if isinstance(value, str) else value)
    except OverflowError:
        result = math.inf
    except (TypeError, ValueError):
        hint = "with a decimal point and no commas" if isinstance(value, str) and "," in value else "such as 0.5"
        raise ValueError(f"{where}: {shown(value)} is not a number; write one {hint}.") from None
    if not abs(result) <= MAX_MAGNITUDE:
        raise ValueError(f"{where}: {shown(value)} is not allowed; give a finite number within +-{MAX_MAGNITUDE:g}.")
    return result + 0.0


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name}={shown(value)} is not allowed; give a whole number {span}.")
    return int(value)


def optional_seed(seed: Any) -> int | None:
    return None if seed is None else whole_number(seed, "seed", 0)


def listing(value: Any, where: str, wanted: str) -> Sequence[Any]:
    """An ordered collection. A string or a set is not one."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple) or (isinstance(value, Sequence) and not isinstance(value, str | bytes)):
        return value
    raise ValueError(f"{where}: {shown(value)} is not a list; give {wanted}.")


def record(value: Any, where: str, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
    """A table with known keys, which may be capitalised or have spaces or hyphens for underscores."""
    prefix, known = f"{where}: " if where else "", [*required, *optional]
    if not isinstance(value, Mapping):
        raise ValueError(f"{prefix}{shown(value)} is not a table; give one with the keys {', '.join(required)}.")
    key_for = {key.replace("_", ""): key for key in known}
    fields: dict[str, Any] = {}
    for written, field in value.items():
        letters = "".join(str(written).casefold().replace("_", "").replace("-", "").split())
        key = key_for.get(letters)
        if key is None:
            close = get_close_matches(letters[:100], known, n=1, cutoff=0.75)
            remedy = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}."
            raise ValueError(f"{prefix}unknown key {shown(written)}; {remedy}")
        if key in fields:
            raise ValueError(f"{prefix}the key {key!r} is given twice, once as {shown(written)}; keep one.")
        fields[key] = field
    for key in required:
        if key not in fields:
            raise ValueError(f"{prefix}the key {key!r} is missing; {', '.join(required)} are all needed.")
    return fields
