"""`boxesworld bench`: the solver's gaps, time and memory on a ladder of worlds, beside Storm."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from _boxcommon.files import atomic_write, check_writable

REPORT_FORMAT = 1


def bench(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]", help="A JSON list of objects with a name and a world, to run instead of generated worlds."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Run only this world, or pattern: hard-20, 'easy-*', '*-6'. May be repeated."
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Seed of the generated worlds.  [default: 0]")
    ] = None,
    storm: Annotated[
        bool | None, typer.Option(help="Compare with Storm, up to 6 boxes.  [default: if it is installed]")
    ] = None,
    json_path: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Also write the figures here.")
    ] = None,
) -> None:
    """Measure the solver on easy and hard worlds of 3 to 1000 boxes.

    Takes a few minutes, and needs a quiet machine. Each world is solved in a fresh process, to its target gap or time
    limit; compiling is not counted. The comparison with Storm needs the storm extra.
    """
    if file is not None and seed is not None:
        raise ValueError(f"--seed {seed} is for generated worlds, not those of {file}; give one or the other.")
    if json_path is not None:
        check_writable(json_path)

    from boxesworld.benchmark.ladder import choose, generated_ladder, read_ladder
    from boxesworld.benchmark.measure import compile_kernels, machine, measure_solver, measure_storm
    from boxesworld.benchmark.storm import suits_storm

    ladder = choose(generated_ladder(seed or 0) if file is None else read_ladder(file), only or ["*"])
    with_storm = storm is not False and _storm_is_there(required=bool(storm))
    source = {"seed": seed or 0} if file is None else {"file": file.name}
    report: dict[str, Any] = {"format": REPORT_FORMAT, "machine": machine(), **source, "solver": [], "storm": []}
    print(", ".join(f"{name}: {value or 'absent'}" for name, value in report["machine"].items()), flush=True)
    print("Compiling the solver, if that has not been done ...", file=sys.stderr)
    compile_kernels()

    width = max(len("world"), *(len(rung.name) for rung in ladder))
    print(f"\n{'world':{width}}{'lower':>13}{'upper':>13}{'gap':>9}{'seconds':>9}{'peak MB':>9}  target")
    for rung in ladder:
        row = measure_solver(rung)
        report["solver"].append(row)
        print(_solver_line(row, width), flush=True)
        if with_storm and suits_storm(rung.world.arrays):
            report["storm"].append(measure_storm(rung, row))
    print(f"Targets met: {sum(row['met'] for row in report['solver'])} of {len(ladder)}.")
    if report["storm"]:
        _print_storm(report["storm"], width)
    if json_path is not None:
        with atomic_write(json_path) as output:
            output.write(json.dumps(report, indent=2).encode() + b"\n")
        print(f"Wrote {json_path}.")


def _storm_is_there(required: bool) -> bool:
    from boxesworld.benchmark.storm import import_stormpy

    try:
        import_stormpy()
    except ImportError as error:
        if required:
            raise
        print(error)
        return False
    return True


def _solver_line(row: dict[str, Any], width: int) -> str:
    return (
        "{name:{width}} {lower:12.7f} {upper:12.7f} {gap:8.1e} {seconds:8.4f} {peak_mb:8.0f}  "
        "{target_gap:g} in {target_seconds:g} s: {verdict}"
    ).format(width=width, verdict="met" if row["met"] else "MISSED", **row)


def _print_storm(rows: list[dict[str, Any]], width: int) -> None:
    print("\nStorm. The ratio is its solving time, without building, over our whole time.")
    print(f"{'world':{width}}{'value':>13}{'from ours':>11}{'build s':>9}{'solve s':>9}{'peak MB':>9}{'ratio':>10}")
    for row in rows:
        print(
            f"{row['name']:{width}} {row['value']:12.7f} {row['difference']:10.1e} {row['build_seconds']:8.3f} "
            f"{row['solve_seconds']:8.3f} {row['peak_mb']:8.0f} {row['times_faster']:9,.1f}"
        )
