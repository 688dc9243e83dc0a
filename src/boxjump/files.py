"""Write files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise OSError, saying why, if `atomic_write(path)` could not start. Leaves nothing behind."""
    draft, file = _open_draft(path)
    file.close()
    draft.unlink()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` when the block ends. If the block fails, `path` stays as it was."""
    draft, file = _open_draft(path)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(os.path.realpath(path))
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """As UTF-8. A file name that is not Unicode may be in the text, and is then escaped."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise type(error)(f"Cannot create {str(path)!r}: {error.strerror}; choose another folder.") from None


def _open_draft(path: str | os.PathLike[str]) -> tuple[Path, BinaryIO]:
    """Create a hidden file beside the target, since only a rename within one file system is atomic."""
    shown = repr(os.fspath(path))
    target = Path(os.path.realpath(path))  # write through a link, rather than replacing it
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"Cannot write {shown}: it is a folder; add a file name.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {shown}: it is a device or a pipe; name an ordinary file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {shown}: there is no folder {str(target.parent)!r}; create it first.")
    draft = target.with_name(f".boxjump-{secrets.token_hex(8)}.part")
    try:
        return draft, draft.open("xb")  # unlike tempfile's files, this gets the usual permissions
    except OSError as error:
        raise type(error)(f"Cannot write {shown}: {error.strerror}; choose another folder.") from None
