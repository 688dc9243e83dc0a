"""Checks of single values. Each refusal names the value and what is allowed."""

import difflib
import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


def check_whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if not _is_number(value) or not low <= value <= high or value % 1 != 0:
        allowed = f"from {low} to {high}" if high < math.inf else f"of at least {low}"
        raise ValueError(f"{name}={value!r} is not allowed; use a whole number {allowed}.")
    return int(value)


def check_seed(seed: Any) -> int | None:
    return None if seed is None else check_whole("seed", seed, 0)


def check_real(name: str, value: Any, low: float, high: float) -> float:
    if not _is_number(value) or not low <= value <= high:
        raise ValueError(f"{name}={value!r} is not allowed; use a number from {low:g} to {high:g}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name}={value!r} is not allowed; use True or False.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is not allowed.{_suggest(str(value), choices)} Use one of {listed}.")
    return str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def describe_unknown(kind: str, name: str, known: Collection[str], also_suggest: Collection[str] = ()) -> str:
    return f"Unknown {kind} {name!r}.{_suggest(name, [*known, *also_suggest])} The {kind}s: {', '.join(known)}."


def _suggest(word: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
