"""Progress bars. They go to standard error, so that results can be piped."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")


@contextmanager
def tracked(items: Iterable[_Item], description: str, total: int) -> Iterator[Iterable[_Item]]:
    """Yield the items again, with a bar that moves as they are taken and is gone when the block ends."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not console.is_interactive:  # a log gets a line instead
        console.out(f"{description} ...", highlight=False)
        yield items
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)

        def counted() -> Iterator[_Item]:
            for item in items:
                yield item
                progress.advance(task)

        yield counted()
