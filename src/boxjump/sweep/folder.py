"""A sweep's folder: which runs it holds already, and the report on them."""

from pathlib import Path

from _boxcommon.files import check_writable, make_folder, write_text
from boxjump.sweep.curves import draw_curves
from boxjump.sweep.grid import Grid, Run
from boxjump.sweep.results import ERROR, Ending, Result, read_result, run_folder
from boxjump.sweep.tables import runs_csv, summary_table

RUNS_CSV, SUMMARY = "results.csv", "summary.md"


class SweepFolder:
    def __init__(self, path: Path, grid: Grid) -> None:
        self._path, self._grid = path, grid
        self._results: dict[str, Result] = {}
        self.failed: set[str] = set()
        self.pending = [run for run in grid.runs if not self._collect(run)]

    def create(self) -> None:
        """Refuses a folder that no sweep has used, if the report would replace a file in it."""
        if not (self._path / "runs").is_dir():
            for clash in (path for name in (RUNS_CSV, SUMMARY, "curves*.png") for path in self._path.glob(name)):
                raise ValueError(f"The sweep would replace {str(clash)!r}; choose another folder with --output.")
        make_folder(self._path / "runs")
        check_writable(self._path / RUNS_CSV)

    def record(self, ending: Ending) -> str:
        """Take note of a run that has ended, and return a line that says how it went."""
        run, folder = ending.run, run_folder(self._path, ending.run)
        title = self._grid.title(run)
        if ending.error is None and self._collect(run):
            (folder / ERROR).unlink(missing_ok=True)
            return f"{title}: best height {self._results[run.name].scores['best_height']:.2f}"
        self.failed.add(run.name)
        error = (ending.error or "It left no result.").strip()
        if not folder.is_file():
            folder.mkdir(exist_ok=True)
            write_text(folder / ERROR, error + "\n")
        return f"{title}: FAILED. {error.splitlines()[-1]}"

    def report(self) -> tuple[str, list[Path]]:
        """Write the CSV, the table and the curves. Returns the table, and the files' paths."""
        table = summary_table(self._grid, self._results)
        write_text(self._path / RUNS_CSV, runs_csv(self._grid, self._results, self.failed))
        write_text(self._path / SUMMARY, table)
        return table, [self._path / RUNS_CSV, self._path / SUMMARY, *draw_curves(self._path, self._grid, self._results)]

    def _collect(self, run: Run) -> bool:
        if result := read_result(run_folder(self._path, run), run):
            self._results[run.name] = result
        return result is not None
