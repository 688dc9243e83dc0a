"""The solver's progress bar."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 0.5  # seconds before a bar is worth drawing


@contextmanager
def progress_bar(wanted: bool | None, time_limit: float) -> Iterator[Callable[[str], None]]:
    """Yield a function that takes the latest news. The bar, on standard error, shows the share of the time used."""
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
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
