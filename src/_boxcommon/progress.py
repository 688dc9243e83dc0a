"""Progress bars. They go to standard error, so that results can be piped. A log gets lines instead."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")
_LOG_SECONDS = 15  # between lines of news


def is_wanted(progress: bool | None) -> bool:
    """A library function's `progress` argument: None means on a terminal. Under pythonw there is no standard error."""
    return sys.stderr is not None and sys.stderr.isatty() if progress is None else progress


@contextmanager
def tracked(items: Iterable[_Item], description: str, total: int) -> Iterator[Iterable[_Item]]:
    """Yield the items again, with a bar that moves as they are taken and is gone when the block ends."""
    with _bar(percentage=True) as bar:
        if bar is None:
            print(f"{description} ...", file=sys.stderr, flush=True)
            yield items
            return
        task = bar.add_task(description, total=total)

        def counted() -> Iterator[_Item]:
            for item in items:
                yield item
                bar.advance(task)

        yield counted()


@contextmanager
def reported(total: int) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes how much of `total` is done, and the latest news."""
    logged_at = -math.inf

    def log(done: int, news: str) -> None:
        nonlocal logged_at
        if done == total or time.monotonic() - logged_at > _LOG_SECONDS:
            print(news, file=sys.stderr, flush=True)
            logged_at = time.monotonic()

    with _bar(percentage=False) as bar:
        if bar is None:
            yield log
            return
        task = bar.add_task("Starting", total=None)

        def show(done: int, news: str) -> None:
            if bar.tasks[0].total is None:  # work from before a resume must not count towards the speed
                bar.reset(task, total=total, completed=done)
            bar.update(task, description=news, completed=done)

        yield show


@contextmanager
def _bar(percentage: bool) -> Iterator["Progress | None"]:
    """None without a terminal. A disabled bar will not do: older releases of Rich end one with an empty line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not console.is_interactive:
        yield None
        return
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), *[TaskProgressColumn()] * percentage]
    with Progress(*columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False) as bar:
        yield bar
