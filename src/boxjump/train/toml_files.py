"""TOML as people type it: any encoding, line ending and letter case, and numbers in quotes. Also writes flat tables."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from boxjump.config import read_value

MAX_FILE_BYTES = 1_000_000
_TOO_DEEP = "it is nested too deeply."
# Deep brackets stop the parser quickly, but it takes quadratic time and memory over a key such as a.a.a.a...
_DEEP_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_STRING_COMMENT_OR_FLAG = re.compile(
    r'''"""[\s\S]*?"""|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'|#.*|\b(true|false)\b''', re.IGNORECASE
)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's tables, with `plain_keys`. Raises ValueError or OSError, naming the file."""
    text = _read_text(path)
    with faults_of(path):
        return plain_keys(_unquoted(_parse(text)))


@contextmanager
def faults_of(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report a ValueError in the block under the file's name."""
    try:
        yield
    except RecursionError:
        raise ValueError(f"{os.fspath(path)}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which every key, at any depth, is in lower case with underscores: Learning-Rate is learning_rate."""
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = re.sub(r"[-\s]", "_", str(key).strip().lower())
        if name in plain:
            raise ValueError(f"the key {name!r} is given twice; keep one.")
        plain[name] = plain_keys(value) if isinstance(value, Mapping) else value
    return plain


def toml_text(table: Mapping[str, Any]) -> str:
    """Plain values, then a heading for each table of them. TOML has no None, so those are left out."""
    tables = {key: value for key, value in table.items() if isinstance(value, Mapping)}
    lines = [
        f"{key} = " + json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f") + "\n"
        for key, value in table.items()
        if value is not None and key not in tables
    ]
    return "".join(lines + [f"\n[{key}]\n{toml_text(value)}" for key, value in tables.items()])


def _unquoted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unquoted(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_unquoted(each) for each in value]
    return read_value(value) if isinstance(value, str) else value


def _read_text(path: str | os.PathLike[str]) -> str:
    shown = repr(os.fspath(path))
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise type(error)(f"Cannot read {shown}: {error.strerror}; check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"Cannot read {shown}: it is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ValueError(f"Cannot read {shown}: byte {error.start:,} is not Unicode text; save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def _parse(text: str) -> dict[str, Any]:
    if not text.strip():
        raise ValueError("the file is empty; give at least one setting.")
    if _DEEP_DOTTED_KEY.search(text):
        raise ValueError(_TOO_DEEP)
    try:
        return tomllib.loads(_STRING_COMMENT_OR_FLAG.sub(lambda found: (found[1] or "").lower() or found[0], text))
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
        cause = str(error).replace("Cannot overwrite a value", "a key is given twice")
        hint = " Put text in straight quotes." if "Invalid value" in cause else ""
        raise ValueError(f"the line {line.strip()[:60]!r} is not valid TOML: {cause}.{hint}") from None
