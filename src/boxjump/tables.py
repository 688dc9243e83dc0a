"""Tables as text: CSV and Markdown."""

import csv
import io
from collections.abc import Container, Mapping, Sequence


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
