"""Atomic writes, and reads within a size limit."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise OSError, saying why, if `atomic_write(path)` could not start. Leaves nothing behind."""
    temporary, file = _open_temporary(path)
    file.close()
    temporary.unlink()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` when the block ends. If the block fails, `path` stays as it was."""
    temporary, file = _open_temporary(path)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(os.path.realpath(path))
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """As UTF-8. A file name that is not Unicode may be in the text, and is then escaped."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes, with or without a byte order mark."""
    shown = repr(os.fspath(path))
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which only reading can measure
            data = file.read(limit + 1) if size <= limit else b""
    except OSError as error:
        raise type(error)(f"Cannot read {shown}: {error.strerror}; check the path.") from None
    if max(size, len(data)) > limit:
        raise ValueError(f"Cannot read {shown}: it is larger than the limit of {limit:,} bytes; use a smaller file.")
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:  # UTF-16 without a byte order mark would decode
            return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    raise ValueError(f"Cannot read {shown}: its encoding is not UTF-8; save it as UTF-8 text.")


@contextmanager
def errors_in(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before a ValueError that the block raises."""
    try:
        yield
    except RecursionError:  # the parsers' answer to deep brackets or keys
        raise ValueError(f"{os.fspath(path)}: it is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """By tomli, the upstream of `tomllib`, whose older copy takes quadratic time over a key such as a.a.a.a..."""
    import tomli

    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()[:60]
        hint = " Put text in straight quotes, and write true and false in lower case." * (error.msg == "Invalid value")
        raise ValueError(f"the line {line!r} is not valid TOML: {error}.{hint}") from None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot create {str(path)!r}: {error.strerror}; choose another folder.") from None


def _open_temporary(path: str | os.PathLike[str]) -> tuple[Path, BinaryIO]:
    """Create a hidden file beside the target, since only a rename within one file system is atomic."""
    shown = repr(os.fspath(path))
    target = Path(os.path.realpath(path))  # write through a link, rather than replacing it
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"Cannot write {shown}: it is a folder; add a file name.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {shown}: it is a device or a pipe; name an ordinary file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {shown}: there is no folder {str(target.parent)!r}; create it first.")
    temporary = target.with_name(f".boxjump-{secrets.token_hex(8)}.part")
    try:
        return temporary, temporary.open("xb")  # unlike tempfile's files, this gets the usual permissions
    except OSError as error:
        raise type(error)(f"Cannot write {shown}: {error.strerror}; choose another folder.") from None
