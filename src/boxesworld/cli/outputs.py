"""What several commands print."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from boxesworld.wording import counted, printable

if TYPE_CHECKING:
    from boxesworld.solver import Solution
    from boxesworld.world import BoxWorld

_WHY_STOPPED = {
    "time": "The time limit stopped the search; raise --time-limit for closer bounds.",
    "memory": "The memory limit stopped the search; raise --memory-limit for closer bounds.",
    "interrupt": "These are the best bounds found before Ctrl-C.",
}


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is set to the left and the others to the right. No cell is read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for column, heading in enumerate(headings):
        table.add_column(heading, justify="right" if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_world(world: "BoxWorld") -> None:
    from boxesworld.checks import describe_count

    print(
        f"{printable(world.name or 'World')}: {counted(len(world.boxes), 'box', 'boxes')}, "
        f"{counted(len(world.items), 'item', 'items')}, {describe_count(world.num_states)} states, "
        f"discount {world.discount}"
    )


def print_solution(solution: "Solution") -> None:
    print(f"Optimal value: {bounds_text(solution.lower, solution.upper)}, found in {solution.seconds:.2f} s")
    if solution.stopped in _WHY_STOPPED:
        print(_WHY_STOPPED[solution.stopped])


def bounds_text(lower: float, upper: float) -> str:
    low, high = f"{lower:.6f}", f"{upper:.6f}"
    return low if low == high else f"from {low} to {high} (gap {upper - lower:.2g})"
