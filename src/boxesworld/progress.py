"""Progress bars, on standard error."""

import math
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

PATIENCE = 0.5  # seconds before a bar is worth drawing


@contextmanager
def solving_bar(wanted: bool | None, time_limit: float) -> Iterator[Callable[[str], None]]:
    """Yield a function that takes the latest news. The bar shows the share of the time used."""
    if not _shown(wanted):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("Solving"), BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_interactive)
    task, began = bar.add_task("", total=time_limit if time_limit < math.inf else None), time.perf_counter()
    next_line = 0.0

    def report(news: str) -> None:
        nonlocal next_line
        elapsed = time.perf_counter() - began
        if console.is_interactive and elapsed > PATIENCE:
            bar.start()
            bar.update(task, completed=elapsed, description=news)
        elif not console.is_interactive and elapsed >= next_line:  # a log gets ever fewer lines instead
            console.out(f"Solving, {elapsed:.0f} s: {news}", highlight=False)
            next_line = 2 * elapsed + 1

    try:
        yield report
    finally:
        if console.is_interactive:
            bar.stop()


def counted_episodes(wanted: bool | None, episodes: int) -> Generator[int, None, None]:
    if not _shown(wanted):
        yield from range(episodes)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Playing", total=episodes)
        for episode in range(episodes):
            yield episode
            bar.advance(task)


def _shown(wanted: bool | None) -> bool:
    """By default, on a terminal. A program with no console, such as pythonw, has no standard error at all."""
    return sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted
