"""Where the commands send an episode: to a window, a GIF or the terminal."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from _boxcommon.progress import tracked

if TYPE_CHECKING:
    from boxjump.render.scene import Scene
    from boxjump.render.viewer import Viewer

IDLE_SECONDS = 0.04  # between looks at the keyboard while nothing moves
_WIDEST_TABLE = 10_000  # characters


@contextmanager
def screen_viewer() -> Iterator["Viewer"]:
    """A viewer that is sure of a display, so that the lack of one shows before the engine compiles."""
    from boxjump.render.viewer import Viewer
    from boxjump.render.window import NoDisplayError, require_display

    try:
        require_display()
    except NoDisplayError:
        raise RuntimeError(
            "There is no display to open a window on. `boxjump watch --record episode.gif` needs none."
        ) from None
    with closing(Viewer()) as viewer:
        yield viewer


def record_gif(path: Path, scenes: Iterable["Scene"], total: int, caption: str) -> None:
    from boxjump.render.gif import write_gif
    from boxjump.render.readouts import Overlay

    with tracked(scenes, "Drawing the GIF", total) as counted_scenes:
        write_gif(path, counted_scenes, Overlay(caption=caption))


def print_result(episode: int, best_height: float) -> None:
    print(f"Episode {episode}: best height {best_height:.2f}", flush=True)


def print_table(title: str, headings: list[str], rows: list[list[str]], caption: str) -> None:
    """Names in the first column, and figures in the rest. A long line wraps, so that no figure is cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(headings[0], title=title, caption=caption, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.measure(table, options=console.options.update_width(_WIDEST_TABLE)).maximum
    console.print(table)
