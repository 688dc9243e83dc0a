"""Tables as CSV, as Markdown and on a terminal."""

import csv
import io
from collections.abc import Container, Iterable, Mapping, Sequence

_WIDEST_TABLE = 10_000  # characters


def csv_text(rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None) -> str:
    """By default the columns are the first row's. A row may leave some out."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def markdown_text(rows: Sequence[Sequence[str]], figures: Container[int], *, padded: bool = False) -> str:
    """The first row is the headings. The columns in `figures` are set to the right; `padded` lines them all up."""
    columns, rules = [], []
    for index, cells in enumerate(zip(*rows, strict=True)):
        width = max(map(len, cells)) if padded else 0
        pad, end = (str.rjust, ":") if index in figures else (str.ljust, "-")
        columns.append([pad(cell, width) for cell in cells])
        rules.append(f" {end.rjust(width, '-')} " if padded else f"--{end}")
    headings, *lines = (f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    return "\n".join([headings, f"|{'|'.join(rules)}|", *lines])


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], title: str = "", caption: str = "") -> None:
    """Names in the first column, and figures in the rest. No cell is read as markup, or cut short to fit."""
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
